"""A record of every load, store and atomic that a launcher's kernels make."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations, product
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import Location
from ..running.atomics import Update, commute
from ..running.integers import element_offsets

if TYPE_CHECKING:  # the records need only numpy: the exercises make them in a browser too
    from ..running.memory import Buffer, Kind, Observer

Program = tuple[int, int, int]


@dataclass(frozen=True)
class Layout:
    """A tensor argument of a launch. A member of a tuple is named like `problem.mask.data`."""

    name: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    itemsize: int
    address: int = field(repr=False)

    def indices(self, offsets: np.ndarray) -> np.ndarray:
        """The index of the element at each offset, one a row. Of an element that is broadcast, the first."""
        ordered, places = self._elements
        return np.stack(np.unravel_index(places[np.searchsorted(ordered, offsets)], self.shape or (1,)), axis=-1)

    @cached_property
    def _elements(self) -> tuple[np.ndarray, np.ndarray]:
        return np.unique(element_offsets(self.shape, self.strides), return_index=True)


@dataclass(frozen=True, eq=False)
class Access:
    """One `tl.load`, `tl.store` or `tl.atomic_*` by one program."""

    program: Program
    kind: Kind
    buffer: Layout
    offsets: np.ndarray = field(repr=False)
    """In elements from the buffer's first, one for each lane that the mask let through."""
    location: Location | None
    update: Update | None = field(default=None, repr=False)
    """For an atomic, its operation and operands."""

    @cached_property
    def tile(self) -> tuple[range, ...]:
        """The smallest box of the buffer that holds the elements touched: a range for each axis."""
        return tuple(range(axis.min(), axis.max() + 1) for axis in self.buffer.indices(self.offsets).T)

    def __str__(self) -> str:
        article = "an" if self.kind == "atomic" else "a"
        return f"{article} {self.kind} by program {self.program} at {self.location}"


@dataclass(frozen=True)
class Launch:
    """One `kernel[grid](...)`. Its accesses are in program order, one program after another."""

    kernel: str
    grid: Program
    buffers: list[Layout]
    accesses: list[Access] = field(default_factory=list, repr=False)

    def race(self, among_stores: bool = True) -> str | None:
        """A description of two accesses whose order on a GPU is open and matters, or None if there are none.

        Without `among_stores`, programs may share an element that they all only store to, through one argument.
        """
        changed = {access.buffer for access in self.accesses if access.kind != "load"}
        relevant = {buffer for buffer in self.buffers if any(_overlap(buffer, other) for other in changed)}
        accesses = [access for access in self.accesses if access.buffer in relevant]
        if not accesses:
            return None
        addresses = np.concatenate([a.buffer.address + a.offsets * a.buffer.itemsize for a in accesses])
        order = np.argsort(addresses, kind="stable")
        addresses = addresses[order]
        owner = np.repeat(np.arange(len(accesses)), [a.offsets.size for a in accesses])[order]
        program = np.ravel_multi_index(tuple(np.array([a.program for a in accesses]).T), self.grid)[owner]
        kind = np.array([{"load": 1, "atomic": 2, "store": 4}[a.kind] for a in accesses])[owner]

        first = np.r_[True, addresses[1:] != addresses[:-1]]
        starts = np.flatnonzero(first)
        shared = np.minimum.reduceat(program, starts) != np.maximum.reduceat(program, starts)
        contested = shared & (np.bitwise_or.reduceat(kind, starts) > 2)  # neither all loads nor all atomics
        if not among_stores:
            argument = np.array([self.buffers.index(a.buffer) for a in accesses])[owner]
            has_aliases = np.minimum.reduceat(argument, starts) != np.maximum.reduceat(argument, starts)
            contested &= has_aliases | (np.bitwise_or.reduceat(kind, starts) != 4)
        twice = np.r_[False, owner[1:] == owner[:-1]] & ~first & (kind == 4)
        if not (contested.any() or twice.any()):
            return self._clash(accesses)
        address = addresses[starts[contested][0]] if contested.any() else addresses[twice][0]
        involved = [accesses[i] for i in owner[addresses == address]]
        buffer = involved[0].buffer
        element = _element(buffer, address)
        if not contested.any():
            return f"{element} is written by two lanes of {accesses[owner[twice][0]]}"
        pairs = ((a, b) for a in involved if a.kind != "load" for b in involved if a.program != b.program)
        a, b = next((a, b) for a, b in pairs if not a.kind == b.kind == "atomic")
        return f"{element} is raced for in {self.kernel} by\n{a}\nand {b}"

    def _clash(self, accesses: list[Access]) -> str | None:
        """Two programs' atomics on one element that give another result in the other order."""
        atomics = [(access, access.update) for access in accesses if access.update]
        if len({update.name for _, update in atomics}) < 2:
            return None
        lanes: defaultdict[int, defaultdict[str, list[tuple[Access, Any]]]] = defaultdict(lambda: defaultdict(list))
        for access, (name, operands) in atomics:
            addresses = access.buffer.address + access.offsets * access.buffer.itemsize
            for address, operand in zip(addresses.tolist(), operands, strict=True):
                lanes[address][name].append((access, operand))
        for address, by_name in lanes.items():
            for f, g in combinations(by_name, 2):
                if commute(*(Update(name, np.array([x for _, x in by_name[name]])) for name in (f, g))):
                    continue
                for (a, x), (b, y) in product(by_name[f], by_name[g]):
                    if a.program != b.program and not commute(Update(f, x), Update(g, y)):
                        heading = f"{_element(a.buffer, address)} gets atomics that do not commute, {f} and {g}"
                        return f"{heading}, in {self.kernel}:\n{a}\nand {b}"
        return None


def _element(buffer: Layout, address: Any) -> str:
    return f"{buffer.name}{buffer.indices((address - buffer.address) // buffer.itemsize).tolist()}"


def _overlap(a: Layout, b: Layout) -> bool:
    def end(x: Layout) -> int:
        return x.address + x.itemsize * (1 + sum((n - 1) * s for n, s in zip(x.shape, x.strides, strict=True)))

    return a.address < end(b) and b.address < end(a)


@dataclass(frozen=True)
class Trace:
    """The launches that a launcher made, in order. Counts are of what kernels request: caches are not modelled."""

    launches: list[Launch] = field(default_factory=list)

    def accesses(self, kind: Kind | None = None, buffer: str | None = None) -> Iterator[Access]:
        """The accesses of every launch: all, or those of one kind, or to one argument (or to any of its members)."""
        names = {layout.name for launch in self.launches for layout in launch.buffers}
        chosen = {name for name in names if buffer is None or f"{name}.".startswith(f"{buffer}.")}
        if buffer is not None and not chosen:
            raise KeyError(f"no launch has a buffer {buffer!r}; there are: {', '.join(sorted(names))}")
        everything = (access for launch in self.launches for access in launch.accesses)
        return (access for access in everything if kind in (None, access.kind) and access.buffer.name in chosen)

    def elements(self, kind: Kind | None = None, buffer: str | None = None) -> int:
        """How many elements those accesses move."""
        return sum(access.offsets.size for access in self.accesses(kind, buffer))

    def bytes(self, kind: Kind | None = None, buffer: str | None = None) -> int:
        """How many bytes those accesses move."""
        return sum(access.offsets.size * access.buffer.itemsize for access in self.accesses(kind, buffer))

    def _record(self, kernel: str, grid: Program, buffers: list[Buffer]) -> Observer:
        layouts = {
            b: Layout(b.name, tuple(b.tensor.shape), b.tensor.stride(), b.dtype.itemsize, b.tensor.data_ptr())
            for b in buffers
        }
        launch = Launch(kernel, grid, list(layouts.values()))
        self.launches.append(launch)

        def observe(program: Program, kind: Kind, buffer: Buffer, *details: Any) -> None:
            launch.accesses.append(Access(program, kind, layouts[buffer], *details))

        return observe


def trace(launcher: Callable[[], object]) -> Trace:
    """Call `launcher()` as under `simulate`, and return what its kernels did to memory."""
    from ..running.machine import FLOAT_MACHINE

    result = Trace()
    with FLOAT_MACHINE.running(result._record):
        launcher()
    return result
