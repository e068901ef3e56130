"""Puts back what one run of a launcher changed in its caller's tensors, so that the next starts from the same."""

import ctypes
from collections.abc import Iterable
from typing import Any

import torch


class Undo:
    """The first contents of each storage that is older than the run, and the inputs' gradients."""

    def __init__(self, inputs: Iterable[Any]) -> None:
        self._new: set[int] = set()
        self._saved: dict[int, tuple[torch.UntypedStorage, bytes]] = {}
        self._gradients = [(x, x.grad) for x in inputs if torch.is_tensor(x) and x.is_leaf and x.requires_grad]

    def ignore(self, tensor: torch.Tensor) -> None:
        """The run made this one."""
        self._new.add(tensor.untyped_storage()._cdata)

    def save(self, tensor: torch.Tensor) -> None:
        """This one is about to be written to."""
        storage = tensor.untyped_storage()
        if storage._cdata not in self._new and storage._cdata not in self._saved:
            self._saved[storage._cdata] = storage, ctypes.string_at(storage.data_ptr(), storage.nbytes())

    def restore(self) -> None:
        """Put everything back."""
        for storage, contents in self._saved.values():
            ctypes.memmove(storage.data_ptr(), contents, min(len(contents), storage.nbytes()))
        for x, gradient in self._gradients:
            x.grad = gradient
