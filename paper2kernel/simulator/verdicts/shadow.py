"""Symbolic contents for a launcher's tensors, kept beside their real storage and carried through its PyTorch calls."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from ..errors import Location, Unsupported
from ..numbers.reals import Reals
from ..numbers.symbolic import Symbolic
from ..running.memory import Buffer, Kind, Observer, element_offsets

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
_BY_PYTORCH = ("PyTorch", None, None)


@dataclass
class _Storage:
    owner: torch.UntypedStorage  # held so that its address is not used again
    dtype: torch.dtype
    numbers: np.ndarray | None  # None for integers, which stay in the real storage
    writers: np.ndarray  # (kernel, program, location) of each element's last store; None before the first


class Shadow(TorchDispatchMode):
    """While active, follows the PyTorch calls that allocate, copy or add up symbolic tensors, and refuses the rest."""

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # which would import all of torch.compile

    def __init__(self, domain: Symbolic) -> None:
        super().__init__()
        self._domain = domain
        self._storages: dict[int, _Storage] = {}

    def _storage(self, tensor: torch.Tensor, blank: bool = False) -> _Storage:
        """The shadow of a tensor's storage. A new one is blank, or else holds the real contents as constants."""
        owner = tensor.untyped_storage()
        if owner._cdata not in self._storages:
            size = owner.nbytes() // tensor.element_size()
            if size > 1 << 26:
                raise Unsupported(f"a storage of {size:,} elements is too large to verify")
            numbers, writers = None, np.full(size, None)
            if tensor.is_floating_point():
                numbers = np.empty(size, self._domain.dtype)
                numbers[...] = self._domain.undefined(np.dtype("f4"), "memory that was never written", None)
            if not blank:
                writers.fill(_BY_PYTORCH)
                if numbers is not None:
                    numbers[...] = self._domain.constant(_concrete(tensor.detach().as_strided((size,), (1,), 0)))
            self._storages[owner._cdata] = _Storage(owner, tensor.dtype, numbers, writers)
        storage = self._storages[owner._cdata]
        if storage.dtype != tensor.dtype and (storage.numbers is not None or tensor.is_floating_point()):
            raise Unsupported(f"a storage of {storage.dtype} cannot also be verified as {tensor.dtype}")
        return storage

    def read(self, tensor: torch.Tensor) -> Reals:
        """The tensor's contents."""
        numbers = self._storage(tensor).numbers
        if numbers is None:
            return Reals(self._domain, self._domain.numbers(_concrete(tensor)))
        return Reals(self._domain, numbers[_places(tensor)])

    def write(self, tensor: torch.Tensor, contents: Any, writers: Any = None) -> None:
        """Replace the tensor's contents."""
        storage, places = self._storage(tensor, blank=True), _places(tensor).reshape(-1)
        if storage.numbers is not None:
            storage.numbers[places] = np.broadcast_to(Reals.of(self._domain, contents).values, tensor.shape).ravel()
        writers = _boxed(_BY_PYTORCH) if writers is None else writers
        storage.writers[places] = np.broadcast_to(writers, tensor.shape).ravel()

    def writers(self, tensor: torch.Tensor) -> np.ndarray:
        """Who last wrote each element, through any copies: (kernel, program, location), or None for nobody."""
        return self._storage(tensor).writers[_places(tensor).reshape(-1)].reshape(tensor.shape)

    def contents(self, tensor: torch.Tensor, count: int) -> np.ndarray:
        """See `memory.Contents`."""
        numbers = self._storage(tensor).numbers
        if numbers is None:
            raise Unsupported(f"a tensor of {tensor.dtype} cannot be verified as floats")
        return numbers[tensor.storage_offset() :][:count]

    def watch(self, kernel: str, grid: tuple[int, int, int], buffers: list[Buffer]) -> Observer:
        """Note who writes what in one launch."""
        writers = {b: self._storage(b.tensor).writers[b.tensor.storage_offset() :] for b in buffers}

        def observe(program: Any, kind: Kind, buffer: Buffer, offsets: np.ndarray, where: Location | None) -> None:
            if kind == "store":
                writers[buffer][offsets] = _boxed((kernel, program, where))
            elif kind == "atomic":  # adding to garbage leaves garbage
                writers[buffer][offsets[writers[buffer][offsets].astype(bool)]] = _boxed((kernel, program, where))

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
        if reads_values and any(map(self._is_symbolic, tensors)):
            return self._follow(func, name, args, kwargs)
        result = func(*args, **kwargs)
        if name in _UNINITIALISED:
            self._storage(result, blank=True)
        elif reads_values and name.endswith("_") and not result.is_floating_point():
            self._storage(result).writers[_places(result).reshape(-1)] = _boxed(_BY_PYTORCH)
        return result

    def _follow(self, func: Any, name: str, args: Any, kwargs: Any) -> torch.Tensor:
        compute = _ARITHMETIC.get(name.removesuffix("_"))
        if not (compute or name in _COPIES) or kwargs.keys() & {"out", "rounding_mode"}:
            raise Unsupported(f"the launcher calls torch's {name} on unknown numbers, and the simulator cannot follow")
        operands, options = tree_map_only(torch.Tensor, self.read, (args, kwargs))
        result = func(*args, **kwargs)
        if not result.is_floating_point():
            raise Unsupported(f"the launcher turns unknown numbers into {result.dtype}")
        if compute:
            self.write(result, compute(*operands, **options))
        else:
            self.write(result, operands[_COPIES[name]], self.writers(args[_COPIES[name]]))
        return result


def _places(tensor: torch.Tensor) -> np.ndarray:
    return np.asarray(tensor.storage_offset() + element_offsets(tensor.shape, tensor.stride()))


def _concrete(tensor: torch.Tensor) -> np.ndarray:
    return np.array(tensor.tolist(), np.float64).reshape(tensor.shape)


def _boxed(writer: object) -> np.ndarray:
    box = np.empty((), object)
    box[()] = writer
    return box
