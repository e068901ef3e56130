"""Symbolic contents for a launcher's tensors, kept beside their real storage."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.utils._python_dispatch import _disable_current_modes

from ..errors import Location, Unsupported
from ..numbers.reals import Reals
from ..numbers.symbolic import Symbolic
from ..running.atomics import Update
from ..running.audit import Audit, Gap
from ..running.memory import Buffer, Kind, Observer, element_offsets
from .undo import Undo

_NOBODY, _CALLER, _PYTORCH = range(3)  # writers; each greater number is a program's store


@dataclass
class _Storage:
    owner: torch.UntypedStorage  # held so that its address is not used again
    dtype: torch.dtype
    numbers: np.ndarray | None  # None for integers, which stay in the real storage
    writers: np.ndarray  # of each element, the last
    open: np.ndarray | None = None  # for integers that depend on the inputs, in exact mode


class Storages:
    """What each element stands for, and who wrote it."""

    def __init__(self, domain: Symbolic, audit: Audit, undo: Undo) -> None:
        super().__init__()
        self._domain, self._audit, self._undo = domain, audit, undo
        self._storages: dict[int, _Storage] = {}
        self._stores: list[tuple[str, Any, Location | None]] = []

    def _storage(self, tensor: torch.Tensor, blank: bool = False) -> _Storage:
        """The shadow of a tensor's storage. A new one is blank, or else holds the real contents as constants."""
        owner = tensor.untyped_storage()
        size = owner.nbytes() // tensor.element_size()
        if owner._cdata not in self._storages:
            if size > 1 << 26:
                raise Unsupported(f"a storage of {size:,} elements is too large to verify")
            numbers, writers = None, np.full(size, _NOBODY if blank else _PYTORCH, np.int32)
            if tensor.is_floating_point():
                numbers = np.empty(size, self._domain.dtype)
                if blank:
                    numbers[...] = self._domain.undefined(np.dtype("f4"), "memory that was never written", None)
                else:
                    numbers[...] = self._domain.constant(_concrete(_whole(tensor)))
            self._storages[owner._cdata] = _Storage(owner, tensor.dtype, numbers, writers)
        storage = self._storages[owner._cdata]
        if storage.dtype.itemsize != tensor.element_size() and storage.numbers is None and storage.writers.all():
            storage = _Storage(owner, tensor.dtype, None, np.full(size, storage.writers.max(initial=_CALLER)))
        if storage.dtype == tensor.dtype and len(storage.writers) != size:
            raise Unsupported("the simulator cannot follow a tensor that is resized")
        is_same_kind = storage.numbers is None and not tensor.is_floating_point() and len(storage.writers) == size
        if (storage.dtype != tensor.dtype and not is_same_kind) or (
            storage.numbers is None
        ) == tensor.is_floating_point():
            raise Unsupported(f"a storage of {storage.dtype} cannot also be verified as {tensor.dtype}")
        return storage

    def read(self, tensor: torch.Tensor) -> Reals:
        """The tensor's contents."""
        storage = self._storage(tensor)
        if (numbers := storage.open if storage.numbers is None else storage.numbers) is None:
            return Reals(self._domain, self._domain.numbers(_concrete(tensor)))
        return Reals(self._domain, numbers[_places(tensor)])

    def give(self, tensor: torch.Tensor, contents: Reals | None) -> None:
        """Take in an input. One of integers keeps its real contents."""
        self._storage(tensor, blank=contents is not None)
        self._write(tensor, contents, _CALLER)

    def _write(self, tensor: torch.Tensor, contents: Any, writers: Any = _PYTORCH) -> None:
        storage, places = self._storage(tensor, blank=True), _places(tensor).reshape(-1)
        if storage.numbers is not None:
            storage.numbers[places] = np.broadcast_to(Reals.of(self._domain, contents).values, tensor.shape).ravel()
        storage.writers[places] = np.broadcast_to(writers, tensor.shape).ravel()

    def _writers(self, tensor: torch.Tensor) -> np.ndarray:
        return self._storage(tensor).writers[_places(tensor).reshape(-1)].reshape(tensor.shape)

    def unwritten(self, tensor: torch.Tensor) -> np.ndarray:
        """Which elements nothing has written, or are copies of such."""
        return self._writers(tensor) == _NOBODY

    def storer(self, tensor: torch.Tensor, index: tuple[int, ...]) -> str | None:
        """The program that last stored an element, through any copies."""
        return self._store(self._writers(tensor)[index])

    def overwriter(self, tensor: torch.Tensor) -> str | None:
        """Somebody who has written to an input."""
        writers = self._writers(tensor)
        return (self._store(writers.max()) or "the launcher") if (writers != _CALLER).any() else None

    def _store(self, writer: int) -> str | None:
        if writer <= _PYTORCH:
            return None
        kernel, program, location = self._stores[writer - _PYTORCH - 1]
        return f"program {program} of {kernel} at {location}"

    def contents(self, tensor: torch.Tensor, count: int) -> np.ndarray:
        """See `memory.Contents`."""
        numbers = self._storage(tensor).numbers
        if numbers is None:
            raise Unsupported(f"a tensor of {tensor.dtype} cannot be verified as floats")
        return numbers[tensor.storage_offset() :][:count]

    def watch(self, kernel: str, grid: tuple[int, int, int], buffers: list[Buffer]) -> Observer:
        """Note who writes what in one launch, and what is read that nobody wrote."""
        for buffer in buffers:
            self.settle(buffer.tensor)
        writers = {b: self._storage(b.tensor).writers[b.tensor.storage_offset() :] for b in buffers}

        def observe(
            program: Any, kind: Kind, buffer: Buffer, offsets: np.ndarray, where: Location | None, update: Update | None
        ) -> None:
            is_float = buffer.data is not buffer.raw
            if kind != "store" and not (known := writers[buffer][offsets] != _NOBODY).all():
                blank = offsets[~known]
                values = self._audit.fill(Gap("unwritten", where, is_float), blank.shape)
                if not is_float:
                    buffer.raw[blank] = 0 if values is None else values
                elif values is not None:
                    buffer.data[blank] = self._domain.constant(values)
                offsets = offsets if update and update.name == "exch" else offsets[known]  # garbage plus 1 is garbage
            if kind != "load":
                if not is_float:
                    self._undo.save(buffer.tensor)
                self._stores.append((kernel, program, where))
                writers[buffer][offsets] = _PYTORCH + len(self._stores)

        return observe

    def is_symbolic(self, x: torch.Tensor) -> bool:
        storage = self._storages.get(x.untyped_storage()._cdata)
        return storage is not None and (storage.numbers is not None or storage.open is not None)

    def _fill_integers(self, x: torch.Tensor) -> None:
        """PyTorch is about to read x. Any integers in it that nobody wrote get the audit's values."""
        storage = self._storages.get(x.untyped_storage()._cdata)
        if storage and storage.numbers is None and not storage.writers.all():
            blank = torch.from_numpy(_places(x)[self.unwritten(x)])
            if len(blank):
                values = self._audit.fill(Gap("unwritten", None, False), (len(blank),))
                whole = x.as_strided((len(storage.writers),), (1,), 0)
                whole[blank] = 0 if values is None else torch.from_numpy(values).to(x.dtype)

    def _put(self, tensor: torch.Tensor, contents: Any, writers: Any = _PYTORCH) -> None:
        """Write an operator's result. Integers that depend on the inputs are left open, where the domain can."""
        contents = Reals.of(self._domain, contents)
        if contents.values.size == tensor.numel() and contents.ndim != tensor.ndim:  # as `keepdim` has it
            contents = contents.reshape(tensor.shape)
        if tensor.is_floating_point():
            return self._write(tensor, contents, writers)
        if tensor.is_complex():
            raise Unsupported("the simulator cannot follow complex numbers")
        contents = Reals.of(self._domain, contents != 0) if tensor.dtype == torch.bool else contents
        self._write(tensor, None, writers)
        storage = self._storage(tensor)
        if storage.open is None:
            storage.open = self._domain.numbers(_concrete(_whole(tensor)))
        storage.open[_places(tensor).ravel()] = np.broadcast_to(contents.values, tensor.shape).ravel()
        if not self._domain.defers or self._domain.fixed(storage.open) is not None:
            self.settle(tensor)

    def settle(self, tensor: torch.Tensor) -> None:
        """Put real integers in place of open ones. That takes an outcome for each comparison that they depend on."""
        storage = self._storages.get(tensor.untyped_storage()._cdata)
        if storage and storage.open is not None:
            values, storage.open = self._domain.concrete(storage.open, np.dtype(float)), None
            if (abs(values) > 2**24).any():
                raise Unsupported("the simulator cannot follow integers beyond 2²⁴ that depend on unknown numbers")
            with _disable_current_modes(), torch.no_grad():
                _whole(tensor).data.copy_(torch.from_numpy(values))


def _whole(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.detach().as_strided((tensor.untyped_storage().nbytes() // tensor.element_size(),), (1,), 0)


def _places(tensor: torch.Tensor) -> np.ndarray:
    return np.asarray(tensor.storage_offset() + element_offsets(tensor.shape, tensor.stride()))


def _concrete(tensor: torch.Tensor) -> np.ndarray:
    return np.array(tensor.tolist(), np.float64).reshape(tensor.shape)
