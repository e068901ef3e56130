"""Symbolic contents for a launcher's tensors, kept beside their real storage and carried through its PyTorch calls."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from ..errors import Location, Unsupported
from ..numbers.reals import Reals
from ..numbers.symbolic import Symbolic
from ..running.atomics import Update
from ..running.audit import Audit, Gap
from ..running.memory import Buffer, Kind, Observer, element_offsets
from .undo import Undo

_UNINITIALISED = {"empty", "empty_like", "empty_strided", "empty_permuted", "new_empty", "new_empty_strided"}
_FILLED = {"zeros_like", "ones_like", "full_like", "new_zeros", "new_ones", "new_full", "_unsafe_view"}
_COPIES = {"clone": 0, "_to_copy": 0, "copy_": 1}  # which argument is the source
_ARITHMETIC: dict[str, Callable[..., Any]] = {
    "add": lambda a, b, alpha=1: a + b * alpha,
    "sub": lambda a, b, alpha=1: a - b * alpha,
    "mul": lambda a, b: a * b,
    "div": lambda a, b: a / b,
    "neg": lambda x: -x,
    "sum": lambda x, dim=None, keepdim=False, dtype=None: x.sum(tuple(dim) if dim else None, keepdim),
    "cat": lambda parts, dim=0: np.concatenate(parts, dim),
    "stack": lambda parts, dim=0: np.stack(parts, dim),
    "fill": lambda x, value: value,
    "zero": lambda x: 0,
}
_OVERWRITING = {"copy_", "fill_", "zero_"}  # these do not read their first argument
_NOBODY, _CALLER, _PYTORCH = range(3)  # writers; each greater number is a program's store


@dataclass
class _Storage:
    owner: torch.UntypedStorage  # held so that its address is not used again
    dtype: torch.dtype
    numbers: np.ndarray | None  # None for integers, which stay in the real storage
    writers: np.ndarray  # of each element, the last


class Shadow(TorchDispatchMode):
    """While active, follows the PyTorch calls that allocate, copy or add up symbolic tensors, and refuses the rest."""

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # which would import all of torch.compile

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
                    numbers[...] = self._domain.constant(_concrete(tensor.detach().as_strided((size,), (1,), 0)))
            self._storages[owner._cdata] = _Storage(owner, tensor.dtype, numbers, writers)
        storage = self._storages[owner._cdata]
        if storage.dtype.itemsize != tensor.element_size() and storage.numbers is None and storage.writers.all():
            storage = _Storage(owner, tensor.dtype, None, np.full(size, storage.writers.max(initial=_CALLER)))
        is_same_kind = storage.numbers is None and not tensor.is_floating_point() and len(storage.writers) == size
        if (storage.dtype != tensor.dtype and not is_same_kind) or (
            storage.numbers is None
        ) == tensor.is_floating_point():
            raise Unsupported(f"a storage of {storage.dtype} cannot also be verified as {tensor.dtype}")
        return storage

    def read(self, tensor: torch.Tensor) -> Reals:
        """The tensor's contents."""
        numbers = self._storage(tensor).numbers
        if numbers is None:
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

    def _is_symbolic(self, x: torch.Tensor) -> bool:
        return x.is_floating_point() and x.untyped_storage()._cdata in self._storages

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, name = kwargs or {}, func.overloadpacket.__name__
        if func.namespace != "aten":  # a registered operator: follow what it does inside
            with self:
                return func.redispatch(torch._C.DispatchKeySet(torch._C.DispatchKey.CPU), *args, **kwargs)
        tensors = [x for x in tree_leaves((args, kwargs)) if isinstance(x, torch.Tensor)]
        reads_values = not (func.is_view or torch.Tag.inplace_view in func.tags or name in _UNINITIALISED | _FILLED)
        written = list(_written_by(func, args, kwargs)) if reads_values else []
        for x in written:
            self._undo.save(x)
        for x in tensors[name in _OVERWRITING :] if reads_values else ():
            self._fill_integers(x)
        if reads_values and any(map(self._is_symbolic, tensors)):
            result = self._follow(func, name, args, kwargs)
        else:
            result = func(*args, **kwargs)
            if name in _UNINITIALISED:
                self._storage(result, blank=True)
            for x in written:
                if x.untyped_storage()._cdata in self._storages:
                    self._write(x, None)
        old = set() if name == "lift_fresh" else {x.untyped_storage()._cdata for x in tensors}
        for x in tree_leaves(result):
            if isinstance(x, torch.Tensor) and x.untyped_storage()._cdata not in old:
                self._undo.ignore(x)
        return result

    def _fill_integers(self, x: torch.Tensor) -> None:
        """PyTorch is about to read x. Any integers in it that nobody wrote get the audit's values."""
        storage = self._storages.get(x.untyped_storage()._cdata)
        if storage and storage.numbers is None and not storage.writers.all():
            blank = torch.from_numpy(_places(x)[self.unwritten(x)])
            if len(blank):
                values = self._audit.fill(Gap("unwritten", None, False), (len(blank),))
                whole = x.as_strided((len(storage.writers),), (1,), 0)
                whole[blank] = 0 if values is None else torch.from_numpy(values).to(x.dtype)

    def _follow(self, func: Any, name: str, args: Any, kwargs: Any) -> torch.Tensor:
        compute = _ARITHMETIC.get(name.removesuffix("_"))
        if not (compute or name in _COPIES) or kwargs.keys() & {"out", "rounding_mode"}:
            raise Unsupported(f"the launcher calls torch's {name} on unknown numbers, and the simulator cannot follow")
        operands, options = tree_map_only(torch.Tensor, self.read, (args, kwargs))
        result = func(*args, **kwargs)
        if not result.is_floating_point():
            raise Unsupported(f"the launcher turns unknown numbers into {result.dtype}")
        if compute:
            self._write(result, compute(*operands, **options))
        else:
            self._write(result, operands[_COPIES[name]], self._writers(args[_COPIES[name]]))
        return result


def _places(tensor: torch.Tensor) -> np.ndarray:
    return np.asarray(tensor.storage_offset() + element_offsets(tensor.shape, tensor.stride()))


def _concrete(tensor: torch.Tensor) -> np.ndarray:
    return np.array(tensor.tolist(), np.float64).reshape(tensor.shape)


def _written_by(func: Any, args: Any, kwargs: Any) -> Iterator[torch.Tensor]:
    for position, parameter in enumerate(func._schema.arguments):
        if parameter.alias_info and parameter.alias_info.is_write:
            value = args[position] if position < len(args) else kwargs.get(parameter.name)
            yield from filter(torch.is_tensor, tree_leaves(value))
