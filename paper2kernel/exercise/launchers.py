"""What a learner's launcher may ask of PyTorch."""

import traceback
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from .running import not_for_a_launcher
from .verdict import Rejected

_EMPTY = {"empty", "empty_like", "empty_strided", "new_empty"}
_HARMLESS = {
    *("zeros", "zeros_like", "new_zeros", "zero_", "full", "full_like", "new_full", "ones", "ones_like", "new_ones"),
    *("__get__", "__len__", "__repr__", "__format__", "size", "stride", "dim", "numel", "data_ptr", "element_size"),
    *("is_contiguous", "is_floating_point", "__getitem__", "view", "t", "transpose", "squeeze", "unsqueeze", "expand"),
    *("permute", "device", "fill_", "nelement", "view_as", "detach", "storage_offset"),
}
_VIEW_OR_COPY = {"contiguous", "reshape", "reshape_as", "flatten", "ravel", "to", "float", "cpu"}


class OnlyLaunching(TorchFunctionMode):
    """PyTorch may allocate, and describe or view a tensor. It may not read one, so only kernels can do the work."""

    def __init__(self, file: Path) -> None:
        super().__init__()
        self.file = file

    def __torch_function__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        name = getattr(func, "__name__", str(func))
        if name not in _EMPTY | _HARMLESS | _VIEW_OR_COPY:
            raise self._refusal(f"`{name}`")
        result = func(*args, **(kwargs or {}))
        if name in {*_VIEW_OR_COPY, "__getitem__"} and not _shares_memory(result, args[0]):
            raise self._refusal(f"`{name}`, which here makes a copy")
        if name in _EMPTY and result.is_floating_point():
            result.fill_(torch.nan)  # fresh memory may hold zeros, or an earlier right answer
        return result

    def _refusal(self, call: str) -> Rejected:
        return not_for_a_launcher(call, self.file, traceback.extract_stack())


def _shares_memory(a: torch.Tensor, b: torch.Tensor) -> bool:
    return a.untyped_storage().data_ptr() == b.untyped_storage().data_ptr()
