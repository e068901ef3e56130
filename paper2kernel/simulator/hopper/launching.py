"""Catches launches of Gluon kernels, and runs their functions with the model's names in place of Gluon's."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from types import FunctionType, ModuleType, SimpleNamespace
from typing import Any
from unittest.mock import patch

import torch
import triton.language as tl
from triton.experimental.gluon._runtime import GluonJITFunction
from triton.experimental.gluon.nvidia.hopper import TensorDescriptor
from triton.runtime.jit import JITCallable

from ..running.machine import simulate
from . import language, units
from .memory import Descriptor, Pointer
from .ordering import Launch, Program, Role
from .values import Tensor

_UNITS: tuple[str, ...] = (
    "mbarrier",
    "tma",
    "warpgroup_mma",
    "warpgroup_mma_wait",
    "fence_async_shared",
    "thread_barrier",
)
_UNITS += ("async_load", "async_store", "async_atomic_add", "reinterpret")
STAND_INS = {"gl": language, "tl": language} | {name: getattr(units, name) for name in _UNITS}

Namespace = dict[str, Any]


def _loop(*bounds: Any) -> Iterator[Tensor]:
    """A loop's index is a tensor."""
    return map(language.to_tensor, range(*bounds))


def _translate(value: Any, namespaces: dict[int, Namespace]) -> Any:
    """A kernel or a global of its module, as plain Python. `namespaces` keeps the modules translated so far."""
    if isinstance(value, tl.constexpr):
        return value.value
    if isinstance(value, JITCallable):
        return FunctionType(
            value.fn.__code__, _namespace(value.fn.__globals__, namespaces), None, value.fn.__defaults__
        )
    if isinstance(value, ModuleType) and value.__name__.startswith("paper2kernel."):
        return SimpleNamespace(**_namespace(vars(value), namespaces))
    return value


def _namespace(original: Namespace, namespaces: dict[int, Namespace]) -> Namespace:
    if id(original) not in namespaces:
        namespace: Namespace = {"__kernel__": True, "range": _loop}
        namespaces[id(original)] = namespace
        for name, value in original.items():
            namespace[name] = STAND_INS.get(name) or _translate(value, namespaces)
    return namespaces[id(original)]


def _argument(parameter: Any, value: Any) -> Any:
    if isinstance(value, TensorDescriptor):
        return Descriptor(parameter.name, value)
    if isinstance(value, torch.Tensor):
        return Pointer.to(parameter.name, value)
    return value if parameter.is_constexpr or value is None else language.to_tensor(value)


@contextmanager
def hopper_model() -> Iterator[Counter[str]]:
    """Gluon kernels run in the model, and ordinary ones in the simulator. Yields counts of what the model did."""
    counts: Counter[str] = Counter()

    def run(kernel: Any, *values: Any, grid: tuple[int, ...], warmup: bool, num_warps: int, **options: Any) -> None:
        launch, function = Launch(grid, counts), _translate(kernel, {})
        arguments = [_argument(*pair) for pair in zip(kernel.params, values, strict=True)]
        for number in range(*grid):
            Role(Program(launch, number), kernel.__name__, num_warps).run(function, arguments)

    with simulate(), patch.object(GluonJITFunction, "run", run):
        yield counts
