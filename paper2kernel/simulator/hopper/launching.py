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

_UNITS = ("mbarrier", "tma", "warpgroup_mma", "warpgroup_mma_wait", "fence_async_shared", "async_add_shared_to_global")
STAND_INS = {"gl": language} | {name: getattr(units, name) for name in _UNITS}

Namespace = dict[str, Any]


def _translate(value: Any, namespaces: dict[int, Namespace]) -> Any:
    """A kernel or a global of its module, as plain Python. `namespaces` keeps the modules translated so far."""
    if isinstance(value, tl.constexpr):
        return value.value
    if isinstance(value, JITCallable):
        return FunctionType(value.fn.__code__, _namespace(value.fn.__globals__, namespaces))
    if isinstance(value, ModuleType) and value.__name__.startswith("paper2kernel."):
        return SimpleNamespace(**_namespace(vars(value), namespaces))
    return value


def _namespace(original: Namespace, namespaces: dict[int, Namespace]) -> Namespace:
    if id(original) not in namespaces:
        namespace: Namespace = {"__kernel__": True}
        namespaces[id(original)] = namespace
        for name, value in original.items():
            namespace[name] = STAND_INS.get(name) or _translate(value, namespaces)
    return namespaces[id(original)]


def _argument(parameter: Any, value: Any) -> Any:
    if isinstance(value, TensorDescriptor):
        return Descriptor(parameter.name, value)
    if isinstance(value, torch.Tensor):
        return Pointer.to(parameter.name, value)
    return value if parameter.is_constexpr else language.to_tensor(value)


@contextmanager
def hopper_model() -> Iterator[Counter[str]]:
    """Gluon kernels run in the model, and ordinary ones in the simulator. Yields counts of what the model did."""
    counts: Counter[str] = Counter()

    def run(kernel: Any, *values: Any, grid: tuple[int, ...], warmup: bool, num_warps: int, maxnreg: int = 0) -> None:
        launch, function = Launch(grid, counts), _translate(kernel, {})
        arguments = [_argument(*pair) for pair in zip(kernel.params, values, strict=True)]
        for number in range(*grid):
            Role(Program(launch, number), kernel.__name__, num_warps).run(function, arguments)

    with simulate(), patch.object(GluonJITFunction, "run", run):
        yield counts
