"""Roles that take turns on the CPU, and what each of them knows to have happened.

Every event is one bit, so a set of events is an integer. A role learns of events only through barriers and waits.
Checks ask what a role knows, not what ran first, so they do not depend on the order in which the roles take turns.
"""

import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np

_running = threading.local()

Task = tuple[Callable[..., object], Sequence[object]]
"""A role's function and its arguments."""


class Fault(AssertionError):
    """The kernel does something whose result a GPU does not define."""


class _Cancelled(Exception):
    """Another role has failed."""


class Launch:
    """What the programs of one launch share."""

    def __init__(self, grid: tuple[int, ...], counts: Counter[str]) -> None:
        self.grid, self.counts, self._events = grid, counts, 0

    def event(self) -> int:
        """A new event. The bit above it is left free to mean: and a fence has followed."""
        self._events += 2
        return 1 << self._events


class Program:
    def __init__(self, launch: Launch, number: int) -> None:
        self.launch, self.number = launch, number
        self.memories: list[Any] = []  # shared
        self.barriers: dict[int, Barrier] = {}  # in shared memory, by address
        self.named_barriers: dict[int, Barrier] = defaultdict(partial(Barrier, 256))  # counted in threads
        self.has_forked = False


class Role:
    """Warps that run one function. They act as one, but each knows only its own share until they meet at a barrier."""

    def __init__(self, program: Program, name: str, warps: int, known: int = 0) -> None:
        self.program, self.name, self.warps = program, name, warps
        self.known = known  # to all its warps
        self.shares = 0  # events of which each warp knows its own part
        self.unfenced = 0  # ordinary accesses to shared memory since the last fence
        self.products: list[Any] = []  # under way, oldest first
        self.copies: list[Any] = []  # the same
        self.ready: Callable[[], bool] = lambda: True
        self.team: Team | None = None

    def event(self) -> int:
        return self.program.launch.event()

    def witness(self, events: int) -> None:
        if self.warps == 1:
            self.known |= events
        self.shares |= events

    def meet(self) -> None:
        self.known |= self.shares

    def fence(self) -> None:
        self.witness(self.unfenced << 1)
        self.unfenced = 0

    def knows(self, events: int) -> bool:
        return self.known & events == events

    def wait_until(self, ready: Callable[[], bool]) -> None:
        if not ready():
            if self.team is None:
                raise Fault(f"deadlock: {self.name} waits, and no other role runs")
            self.team.suspend(self, ready)

    def run(self, function: Callable[..., object], arguments: Sequence[object]) -> None:
        _running.role = self
        with np.errstate(all="ignore"):
            function(*arguments)


def current() -> Role:
    return _running.role


class Team:
    """The roles of one `warp_specialize`. Each has a thread, and runs until it must wait."""

    def __init__(self, roles: Sequence[Role]) -> None:
        self._unfinished = list(roles)
        self._turn: Role | None = roles[0]
        self._error: Exception | None = None
        self._changed = threading.Condition()
        for role in roles:
            role.team = self

    def run(self, tasks: Sequence[Task]) -> None:
        with ThreadPoolExecutor(len(tasks)) as threads:
            for role, task in zip(list(self._unfinished), tasks, strict=True):
                threads.submit(self._run_role, role, *task)
        if self._error:
            raise self._error

    def _run_role(self, role: Role, function: Callable[..., object], arguments: Sequence[object]) -> None:
        with self._changed:
            try:
                self._await_turn(role)
                role.run(function, arguments)
                self._unfinished.remove(role)
                self._pass_turn()
            except Exception as error:
                self._error = self._error or error
                self._changed.notify_all()

    def suspend(self, role: Role, ready: Callable[[], bool]) -> None:
        role.ready = ready
        self._pass_turn()
        self._await_turn(role)

    def _pass_turn(self) -> None:
        self._turn = next((role for role in self._unfinished if role.ready()), None)
        if self._unfinished and not self._turn:
            raise Fault(f"deadlock: {', '.join(role.name for role in self._unfinished)} would wait for ever")
        self._changed.notify_all()

    def _await_turn(self, role: Role) -> None:
        self._changed.wait_for(lambda: self._turn is role or self._error)
        if self._error:
            raise _Cancelled


class Barrier:
    """A phase ends when `count` arrivals and all expected bytes are in. Waiters then learn what the arrivals knew.

    The hardware keeps one bit of the phase's number. So it is a fault if, at another pace, an arrival or a wait could
    have fallen into another phase.
    """

    def __init__(self, count: int) -> None:
        self.count = self.missing = count
        self.phase = self.bytes = 0
        self._gathered = self._published = self._waits = 0
        self._ends = (0, 0)  # the events that ended the last phase but one, and the last

    def arrive(self, role: Role, count: int = 1) -> None:
        if count > self.missing or not role.knows(self._ends[1]):
            raise Fault(f"{role.name} arrives at a barrier whose previous phase need not have ended")
        self.missing -= count
        self.deliver(role, role.known, 0)

    def deliver(self, role: Role, events: int, size: int) -> None:
        self._gathered |= events
        self.bytes -= size
        if self.missing == self.bytes == 0:
            if self._waits & ~self._gathered:
                raise Fault(f"{role.name} ends a barrier's phase, though a waiter may yet have to see the one before")
            self._ends = (self._ends[1], role.event())
            self._published, self._gathered, self._waits = self._gathered | self._ends[1], 0, 0
            self.phase, self.missing = self.phase + 1, self.count

    def wait(self, role: Role, parity: int) -> None:
        role.wait_until(lambda: self.phase % 2 != parity)
        if not role.knows(self._ends[0]):
            raise Fault(f"{role.name} waits at a barrier that could still be two phases behind")
        role.known |= self._published

    def watch(self, role: Role, parity: int) -> None:
        """A wait that is no arrival, so the next phase could end without it."""
        self.wait(role, parity)
        seen = role.event()
        self._waits |= seen
        role.witness(seen)
