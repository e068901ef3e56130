"""Memory that nothing wrote. `torch.empty` fills it with a pattern of bits, which copies carry along by themselves."""

import traceback
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from ..errors import Location
from ..operators import UNINITIALISED, look_inside
from .faults import Findings

# For floats, a NaN that no arithmetic makes. Among narrower integers every pattern is likely to be somebody's data.
_PATTERNS = {
    torch.float16: 0x7FA5,
    torch.bfloat16: 0x7FE5,
    **dict.fromkeys((torch.float32, torch.int32), 0x7FF4_A5A5),
    **dict.fromkeys((torch.float64, torch.int64), 0x7FFE_94B4_A5A5_A5A5),
}
_BITS = {2: torch.int16, 4: torch.int32, 8: torch.int64}
_LARGEST = 2**30  # bytes that are worth touching
_READ_ALL = {"equal", "allclose", "_local_scalar_dense", "mm", "bmm", "addmm", "sum", "mean", "max", "min", "amax"}
_READ_SOME = {"where", "masked_fill", "masked_fill_", "clone"}


def is_blank(values: np.ndarray, dtype: torch.dtype) -> np.ndarray:
    """Which of these elements, from a tensor of that type, nothing wrote."""
    return values.view(f"i{values.itemsize}") == _PATTERNS[dtype] if dtype in _PATTERNS else np.zeros(0, bool)


class Blanks(TorchDispatchMode):
    """Fills new tensors, and notices when PyTorch computes with an element that a kernel should have written."""

    def __init__(self, findings: Findings) -> None:
        super().__init__()
        self._findings = findings
        self.stored_by: WeakKeyDictionary[torch.UntypedStorage, str] = WeakKeyDictionary()
        """The argument and the kernel that each storage was last passed as."""

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, name = kwargs or {}, func.overloadpacket.__name__
        if func.namespace != "aten":
            return look_inside(self, func, args, kwargs)
        if name in _READ_ALL or (torch.Tag.pointwise in func.tags and name not in _READ_SOME):
            for x in filter(_is_watched, tree_leaves(args)):
                self._check(name, x)
        result = func(*args, **kwargs)
        if name in UNINITIALISED and _is_watched(result) and result.nbytes <= _LARGEST:
            whole = result.as_strided((result.untyped_storage().nbytes() // result.itemsize,), (1,), 0)
            whole.view(_BITS[result.itemsize]).fill_(_PATTERNS[result.dtype])
        return result

    def _check(self, name: str, x: torch.Tensor) -> None:
        if argument := self.stored_by.get(x.untyped_storage()):
            blank = x.detach().view(_BITS[x.itemsize]) == _PATTERNS[x.dtype]
            if blank.any():
                del self.stored_by[x.untyped_storage()]
                first, count = blank.nonzero()[0].tolist(), int(blank.sum())
                message = f"torch's {name} reads element {first} of {argument}, which nothing wrote ({count} in all)"
                self._findings.add("unwritten memory", message, _calling_line())


def _is_watched(x: Any) -> bool:
    plain = type(x) in (torch.Tensor, torch.nn.Parameter) and x.layout == torch.strided and not x.is_nested
    return plain and x.is_cpu and x.dtype in _PATTERNS


def _calling_line() -> Location | None:
    for frame, line in traceback.walk_stack(None):
        if not f"{frame.f_globals.get('__name__')}.".startswith(("torch.", "paper2kernel.simulator.")):
            return Location(frame.f_code.co_filename, line)
    return None
