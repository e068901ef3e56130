"""Finds races while a launch runs, in memory that grows with its tensors and not with its accesses."""

from collections import defaultdict

import numpy as np

from ..errors import Location
from ..running.atomics import Update, commute
from ..running.memory import Buffer, Kind
from ..traces.recording import Layout, Program
from .faults import Findings

_CONFLICTS: dict[Kind, tuple[Kind, ...]] = {
    "load": ("store", "atomic"),
    "store": ("store", "load", "atomic"),
    "atomic": ("store", "load", "atomic"),
}


class Races:
    """Programs run one after another, so it is enough to know the first access of each kind to each element."""

    def __init__(self, kernel: str, buffers: list[Buffer], has_locks: bool, findings: Findings) -> None:
        self._kernel, self._has_locks, self._findings = kernel, has_locks, findings
        self._accesses: list[tuple[Program, Location | None, Update | None]] = [((0, 0, 0), None, None)]
        self._own = 1  # the number of the running program's first access
        self._may_hold_a_lock = False
        self._firsts: dict[Buffer, tuple[dict[Kind, np.ndarray], int, int]] = {}
        """For each buffer: the tables of those that share its storage, its place in them, and their length."""
        groups = defaultdict(list)
        for buffer in buffers:
            groups[buffer.tensor.untyped_storage()._cdata, buffer.dtype.itemsize].append(buffer)
        for group in groups.values():
            starts = [int(buffer.tensor.storage_offset()) for buffer in group]
            size = max(start + buffer.span for start, buffer in zip(starts, group, strict=True)) - min(starts)
            tables: dict[Kind, np.ndarray] = {}
            self._firsts |= {b: (tables, start - min(starts), size) for start, b in zip(starts, group, strict=True)}

    def begin_program(self) -> None:
        """Whatever has been done so far was another program's doing."""
        self._own, self._may_hold_a_lock = len(self._accesses), False

    def access(
        self,
        program: Program,
        kind: Kind,
        buffer: Buffer,
        offsets: np.ndarray,
        where: Location | None,
        update: Update | None,
        changed: np.ndarray | None,
    ) -> None:
        """Take in an access. For a store, `changed` says which lanes gave their element another value."""
        tables, start, size = self._firsts[buffer]
        places = offsets + start if start else offsets
        self._may_hold_a_lock |= self._has_locks and kind == "atomic"
        for other in (other for other in _CONFLICTS[kind] if other in tables):
            first = tables[other][places]
            foreign = (first > 0) & (first < self._own)
            if changed is not None and other == "store" and foreign.any() and not (foreign := foreign & changed).any():
                self._findings.note(f"programs of {self._kernel} store to one element, so far equal values, at {where}")
            if foreign.any():
                lane = int(foreign.argmax())
                self._report(program, kind, buffer, offsets[lane], where, update, other, first[lane])
        if kind not in tables:
            tables[kind] = np.zeros(size, np.int32)
        tables[kind][places[tables[kind][places] == 0]] = len(self._accesses)
        self._accesses.append((program, where, update and Update(update.name, update.operands[:1].copy())))

    def _report(
        self,
        program: Program,
        kind: Kind,
        buffer: Buffer,
        offset: int,
        where: Location | None,
        update: Update | None,
        other: Kind,
        number: int,
    ) -> None:
        rival, there, theirs = self._accesses[number]
        if self._may_hold_a_lock:
            self._findings.note(f"{self._kernel} orders its programs by atomics, and only one order was run")
        elif not self._findings.has("race", where) and not (update and theirs and commute(update, theirs)):
            mine, earlier = (f"an atomic {u.name}" if u else f"a {k}" for k, u in ((kind, update), (other, theirs)))
            message = f"in {self._kernel}, {element(buffer, offset)} gets {earlier} by program {rival}\nat {there}"
            self._findings.add("race", f"{message}\nand {mine} by program {program}", where)


def element(buffer: Buffer, offset: int) -> str:
    """Such as `X[2, 5]`."""
    layout = Layout(buffer.name, tuple(buffer.tensor.shape), buffer.tensor.stride(), buffer.dtype.itemsize, 0)
    return f"{buffer.name}{layout.indices(np.asarray(offset)).tolist()}"
