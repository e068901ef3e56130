"""The simulated GPU: it runs the programs of each launch one after another."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import lru_cache

import numpy as np

from ..compiler import _triton
from ..compiler._autotuner import Tuned
from ..errors import Location, SimulationError
from ..numbers.domain import Domain
from ..numbers.floats import Floats
from .audit import Audit
from .executor import Executable
from .ir import Array, parse
from .memory import Buffer, Contents, Memory, Observer

Watcher = Callable[[str, tuple[int, int, int], list[Buffer]], Observer]
"""Told of each launch (the kernel's name, the grid, the buffers); returns the observer of that launch's accesses."""

_parse = lru_cache(maxsize=256)(parse)


class Machine:
    """Runs launches on the numbers of one domain."""

    def __init__(self, domain: Domain, contents: Contents | None = None, audit: Audit | None = None) -> None:
        self._domain, self._contents, self._audit = domain, contents, audit
        self._executables: dict[str, Executable] = {}

    def order_dependent(self) -> list[Location | None]:
        """The atomics, in the kernels run so far, whose effect depends on the order in which programs run."""
        return [where for executable in self._executables.values() for where in executable.order_dependent]

    def running(
        self, *watchers: Watcher, choose: Callable[[Tuned], None] | None = None
    ) -> AbstractContextManager[None]:
        """A context in which this thread's launches run here. For `choose`, see `intercept`."""
        return _triton.intercept(lambda launch: self._run(launch, watchers), choose)

    def _run(self, launch: _triton.Launch, watchers: tuple[Watcher, ...]) -> None:
        text, grid, parameters = launch.lower()
        memory = self._memory(grid)
        try:
            with np.errstate(all="ignore"):
                if text not in self._executables:
                    self._executables[text] = Executable(_parse(text), self._domain)
                executable = self._executables[text]
                arguments: list[Array] = []
                for (name, value), kind in zip(parameters, executable.parameter_types, strict=True):
                    if kind.is_pointer:
                        arguments.append(memory.add(Buffer(name, value, kind, self._contents)))
                    else:
                        scalar = np.array(value).astype(kind.dtype)[()]
                        arguments.append(self._domain.constant(scalar) if kind.is_float else scalar)
                memory.observers += [watch(launch.name, grid, memory.buffers) for watch in watchers]
                self._run_programs(launch.name, executable, memory, arguments)
        except SimulationError as error:
            error.kernel, error.program = launch.name, memory.program if memory.has_started else None
            raise

    def _memory(self, grid: tuple[int, int, int]) -> Memory:
        return Memory(grid, self._audit)

    def _run_programs(self, kernel: str, executable: Executable, memory: Memory, arguments: Sequence[Array]) -> None:
        for _ in memory.programs():
            if self._audit:
                self._audit.hints.begin_program()
            executable.run(memory, arguments)


FLOAT_MACHINE = Machine(Floats())


def simulate() -> AbstractContextManager[None]:
    """A context in which this thread's `kernel[grid](...)` launches run on the CPU, in place on CPU tensors.

    Inside another of the simulator's contexts it changes nothing, so a function that calls it can itself be traced
    or verified.
    """
    return nullcontext() if _triton.intercepting() else FLOAT_MACHINE.running()
