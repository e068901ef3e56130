"""Runs launches on floats, and looks for faults that need no formula.

A value that nobody gave (a masked lane with no `other`, or memory that nothing wrote) is taken as 0. A program that
meets one is run again with other values there. If it then stores something else, that value has reached a result.
"""

import io
from collections.abc import Collection, Iterator, Sequence
from contextlib import redirect_stdout
from typing import NamedTuple

import numpy as np

from ..errors import Location, OutOfBounds, SimulationError, Unsupported
from ..numbers.floats import Floats
from ..running.atomics import Update
from ..running.audit import Audit, Gap
from ..running.executor import Executable
from ..running.ir import Array, Type
from ..running.machine import Machine
from ..running.memory import Buffer, Kind, Memory
from .blank import Blanks, is_blank
from .faults import Findings
from .races import Races, element

LIMIT = 2**31
"""Elements that one launch may move: a minute or two."""
_OVERHEAD = 4096  # what an access or a program costs besides, in elements


class _Garbage(Audit):
    """Fills the `chosen` gaps with +∞ or -∞, or for integers 1 or -1, and the others with 0."""

    def __init__(self, chosen: Collection[Gap] = (), sign: int = 0) -> None:
        super().__init__({}, trusts_hints=False)
        self._chosen, self._sign = chosen, sign

    def fill(self, gap: Gap, shape: tuple[int, ...]) -> np.ndarray:
        self.gaps[gap] = None
        return np.full((1,) * len(shape), self._sign * (np.inf if gap.is_float else 1) if gap in self._chosen else 0)


class _Step(NamedTuple):
    """An access, with the bits that a store or an atomic found there."""

    kind: Kind
    buffer: Buffer
    offsets: np.ndarray
    where: Location | None
    update: Update | None
    before: np.ndarray | None


def _bits(buffer: Buffer) -> np.ndarray:
    return buffer.raw.view(f"i{buffer.dtype.itemsize}")


class _Journal(Memory):
    """Memory that can take back what the running program has done."""

    def __init__(self, grid: tuple[int, int, int], limit: int) -> None:
        super().__init__(grid, _Garbage())
        self.limit, self.spent = limit, 0
        self.steps: list[_Step] = []
        self.blanks: dict[Gap, tuple[Buffer, int]] = {}
        """The first element that nothing wrote, for each line that read one."""
        self.collision: tuple[_Step, int] | None = None
        """A store whose lanes gave one element different values, and that element."""

    def foresee(self, work: float) -> None:
        """Refuse a launch that is heading for more work than the limit."""
        if work > self.limit:
            raise Unsupported(
                f"this launch is too large to simulate: with the grid {self.grid} it would move about {work:,.0f} "
                f"elements, counting {_OVERHEAD:,} more for each program, access or pass of a loop. "
                f"The limit is {self.limit:,}: use smaller sizes, or raise it"
            )

    def begin_loop(self, passes: int) -> None:
        self.foresee(passes * _OVERHEAD)

    def resolve(
        self, kind: Kind, addresses: Array, pointer: Type, where: Location | None, update: Update | None = None
    ) -> tuple[Array, Array]:
        data, offsets = super().resolve(kind, addresses, pointer, where, update)
        buffer = self.owner(addresses[0])
        self.spent += offsets.size + _OVERHEAD
        self.foresee(self.spent)
        found = _bits(buffer)[offsets]
        self.steps.append(_Step(kind, buffer, offsets, where, update, None if kind == "load" else found))
        if kind == "store" or not (blank := is_blank(found, buffer.tensor.dtype)).any():
            return data, offsets
        assert self.audit
        gap = Gap("unwritten", where, pointer.is_float)
        self.blanks.setdefault(gap, (buffer, offsets[blank.argmax()]))
        if kind == "load":
            data, offsets = data[offsets], np.arange(offsets.size)
        data[offsets[blank]] = self.audit.fill(gap, (1,))
        return data, offsets

    def write(self, data: Array, offsets: Array, values: Array) -> None:
        data[offsets] = values
        if (lost := data[offsets].view(bits := f"i{values.itemsize}") != values.view(bits)).any():
            self.collision = self.collision or (self.steps[-1], offsets[lost.argmax()])

    def take_back(self) -> list[tuple[_Step, np.ndarray]]:
        """Undo the program. Returns each of its stores and atomics, with the bits that the program left there."""
        left = [(step, _bits(step.buffer)[step.offsets]) for step in self.steps if step.kind != "load"]
        for step, _ in reversed(left):
            _bits(step.buffer)[step.offsets] = step.before
        self.steps = []
        return left


class WatchedMachine(Machine):
    """Adds what it finds to `findings`. An access out of bounds also ends the launch."""

    def __init__(self, findings: Findings, blanks: Blanks, limit: int) -> None:
        super().__init__(Floats())
        self._findings, self._blanks, self._limit = findings, blanks, limit

    def _memory(self, grid: tuple[int, int, int]) -> Memory:
        return _Journal(grid, self._limit)

    def _run_programs(self, kernel: str, executable: Executable, memory: Memory, arguments: Sequence[Array]) -> None:
        assert isinstance(memory, _Journal)
        count, findings = int(np.prod(memory.grid, dtype=float)), self._findings
        memory.foresee(count * _OVERHEAD)
        findings.launches += 1
        races = Races(kernel, memory.buffers, bool(executable.order_dependent), findings)
        probed: set[int] = set()
        for buffer in memory.buffers:
            self._blanks.stored_by[buffer.tensor.untyped_storage()] = f"{buffer.name} of {kernel}"
        for done, program in enumerate(memory.programs(), 1):
            memory.steps, memory.blanks, memory.collision, memory.audit = [], {}, None, (audit := _Garbage())
            try:
                executable.run(memory, arguments)
            except OutOfBounds as error:
                findings.add("out of bounds", f"in {kernel}, program {program}: {error.args[0]}", error.location)
                raise
            memory.spent += _OVERHEAD
            memory.foresee(memory.spent / done * count)
            races.begin_program()
            for step in memory.steps:
                changed = _bits(step.buffer)[step.offsets] != step.before if step.kind == "store" else None
                races.access(program, step.kind, step.buffer, step.offsets, step.where, step.update, changed)
            if memory.collision:
                step, offset = memory.collision
                lanes = f"two lanes of program {program} store different values in {element(step.buffer, offset)}"
                findings.add("race", f"in {kernel}, {lanes}", step.where)
            for where, claim in audit.hints.false.items():
                findings.add("false hint", f"in {kernel}, program {program}: {claim}", where)
            outline = hash((*audit.gaps, *((step.where, step.offsets.size) for step in memory.steps)))
            if audit.gaps and outline not in probed:  # of the programs that go one way, the first stands for all
                probed.add(outline)
                self._probe(kernel, executable, memory, arguments, list(audit.gaps))

    def _probe(
        self, kernel: str, executable: Executable, memory: _Journal, arguments: Sequence[Array], gaps: list[Gap]
    ) -> None:
        """Report the gaps on which the results of the program that has just run depend."""
        spent, blanks, results = memory.spent, dict(memory.blanks), memory.take_back()

        def effects(chosen: Collection[Gap]) -> Iterator[str]:
            for sign in (1, -1):
                memory.audit, memory.spent, stopped = _Garbage(chosen, sign), 0, False
                try:
                    with redirect_stdout(io.StringIO()):
                        executable.run(memory, arguments)
                except SimulationError:
                    stopped = True
                others = memory.take_back()
                if effect := "an address or an assertion" if stopped else _difference(results, others):
                    yield effect

        if together := next(effects(gaps), None):
            alone = {gap: effect for gap in gaps if (effect := next(effects([gap]), None))}
            for gap, effect in (alone or {gaps[0]: together}).items():
                start = f"in {kernel}, program {memory.program}: {effect}"
                if gap.kind == "masked":
                    self._findings.add("masked lanes", f"{start}\ndepends on a load with no `other`", gap.location)
                else:
                    message = f"{start}\ndepends on {element(*blanks[gap])}, which nothing wrote. It is read"
                    self._findings.add("unwritten memory", message, gap.location)
        for step, bits in results:
            _bits(step.buffer)[step.offsets] = bits
        memory.spent = spent


def _difference(first: list[tuple[_Step, np.ndarray]], second: list[tuple[_Step, np.ndarray]]) -> str | None:
    """Something that two runs of a program store differently."""
    for (step, ours), (other, theirs) in zip(first, second, strict=False):
        if step.buffer is not other.buffer or not np.array_equal(step.offsets, other.offsets):
            return f"the place that is written at {step.where}"
        a, b = ours.view(step.buffer.dtype), theirs.view(step.buffer.dtype)
        if (differs := (a != b) & ((a == a) | (b == b))).any():
            return f"{element(step.buffer, step.offsets[differs.argmax()])}, written at {step.where}"
    return None if len(first) == len(second) else "whether a store happens"
