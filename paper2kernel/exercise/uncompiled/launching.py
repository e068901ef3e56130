"""`kernel[grid](...)`: read the kernel for these kinds of argument, then run its programs one after another."""

import itertools
import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any

import numpy as np

from paper2kernel.simulator import Launch, SimulationError, Trace

from .blocks import INT64, Block, DType, type_of
from .memory import Memory
from .program import CompileError, Program, lacking
from .source import Source
from .statements import Function
from .tensors import Tensor

_OPTIONS = ("num_warps", "num_stages", "num_ctas", "maxnreg", "enable_fp_fusion")  # they change only the speed
_record: ContextVar[Trace | None] = ContextVar("the launches so far", default=None)


@contextmanager
def recording(record: Trace) -> Iterator[None]:
    token = _record.set(record)
    try:
        yield
    finally:
        _record.reset(token)


def _type(name: str, value: Any) -> DType:
    if isinstance(value, Tensor):
        return DType(INT64.numpy, DType(value._array.dtype))
    if isinstance(value, tuple):
        raise lacking(f"a kernel whose argument {name} is a tuple")
    if not isinstance(value, int | float):
        raise TypeError(f"a kernel takes tensors and Python's numbers, but {name} is a {type(value).__name__}")
    return type_of(0.0 if isinstance(value, float) else value)


class Kernel(Source):
    """What `@triton.jit` makes."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._variants: dict[str, Callable[..., None]] = {}

    def __call__(self, *arguments: Any, **keywords: Any) -> None:
        raise RuntimeError("Cannot call @triton.jit'd outside of the scope of a kernel")

    def __getitem__(self, grid: Any) -> Callable[..., None]:
        return partial(self._launch, grid)

    def _variant(self, bound: dict[str, Any], variables: list[str]) -> Callable[..., None]:
        """The program for these types of the `variables`, and these values of the other arguments."""
        program = Program()
        scope = bound | {name: Block(program.variable(), _type(name, bound[name]), ()) for name in variables}
        if (key := repr(scope)) not in self._variants:
            with program.writing():
                Function(self, dict(scope)).read()
            self._variants[key] = program.function([scope[name].variable for name in variables])
        return self._variants[key]

    def _launch(self, grid: Any, /, *arguments: Any, **keywords: Any) -> None:
        bound = self.bind(*arguments, **{name: x for name, x in keywords.items() if name not in _OPTIONS})
        variables = [name for name, x in bound.items() if name not in self.constants and x is not None]
        # Triton makes a constant of an integer that is 1. The kernel must survive that, and may even rely on it.
        not_one = [name for name in variables if type(bound[name]) is not int or bound[name] != 1]
        program = self._variant(bound, not_one)
        try:
            program = self._variant(bound, variables)
        except CompileError:
            variables = not_one
        memory = Memory(Launch(self.name, self._programs(grid(bound) if callable(grid) else grid), []))
        values = [
            memory.add(name, x._array) if isinstance(x := bound[name], Tensor) else _type(name, x).numpy.type(x)
            for name in variables
        ]
        if record := _record.get():
            record.launches.append(memory.launch)
        try:
            with np.errstate(all="ignore"):
                for z, y, x in itertools.product(*map(range, reversed(memory.grid))):
                    memory.program = (x, y, z)
                    program(memory, *values)
        except SimulationError as error:
            error.kernel, error.program = self.name, memory.program
            raise

    def _programs(self, grid: Any) -> tuple[int, int, int]:
        try:
            x, y, z = (*map(operator.index, grid), 1, 1)[:3]
        except TypeError:
            raise TypeError(f"a grid is a tuple of integers, such as (3,), but {self.name} got {grid!r}") from None
        if min(x, y, z) < 0 or x >= 2**31 or max(y, z) > 65_535:
            raise SimulationError(f"{self.name} has the grid {(x, y, z)}; a GPU's limit is (2147483647, 65535, 65535)")
        return x, y, z
