"""Checks what a kernel tells the compiler: `tl.assume`, `tl.multiple_of`, `tl.max_contiguous` and `tl.max_constancy`.

The last three speak of aligned groups along each axis. Contiguity c: each group of c counts up by one. Constancy c:
each group of c is one value. Divisibility d: the first of each contiguous group is a multiple of d, for a pointer in
bytes.
"""

from collections.abc import Iterator

import numpy as np

from ..errors import Location
from .integers import expand
from .ir import Array

_VECTOR = 16  # bytes in the widest access, beyond which a pointer's alignment gains nothing


class Hints:
    """The false hints of one run.

    Kernels often claim contiguity for indices that wrap around at a ragged edge. That does harm only where the
    compiler could turn it into one vector access, so it is `idle` until such an access is seen.
    """

    def __init__(self) -> None:
        self.false: dict[Location | None, str] = {}
        self.idle: dict[Location | None, str] = {}
        self._broken: dict[tuple[Location | None, bytes], tuple[np.ndarray, int]] = {}

    def begin_program(self) -> None:
        """Forget the values of the last program."""
        self._broken.clear()

    def assume(self, holds: Array, where: Location | None) -> None:
        """Check a `tl.assume`."""
        if not np.all(holds):
            self.false.setdefault(where, "the condition of tl.assume is false")

    def check(
        self, claims: dict[str, list[int]], values: np.ndarray, itemsize: int | None, where: Location | None
    ) -> None:
        """Check claims about integers, or about addresses of elements of `itemsize` bytes."""
        unit, values = itemsize or 1, np.atleast_1d(values).astype(np.int64)
        for axis, length in enumerate(claims.get("constancy", ())):
            if np.diff(_groups(values, axis, length)).any():
                self.false.setdefault(where, f"tl.max_constancy says that groups of {length} are equal; they are not")
        lengths = claims.get("contiguity") or [_contiguity(values, axis, unit) for axis in range(values.ndim)]
        for axis, length in enumerate(lengths):
            if (np.diff(_groups(values, axis, length)) != unit).any():
                self.idle.setdefault(where, f"tl.max_contiguous says that groups of {length} count up; they do not")
                for steps in np.unique(np.diff(_groups(values, axis, values.shape[axis])) // unit, axis=0):
                    self._broken[where, steps.tobytes()] = steps, length
        firsts = values[tuple(slice(None, None, length) for length in lengths)]
        for divisor in claims.get("divisibility", ()):
            if (stray := firsts[firsts % (min(divisor, _VECTOR) if itemsize else divisor) != 0]).size:
                found = f"an address that is {stray[0] % _VECTOR} past a multiple of {_VECTOR}"
                found = found if itemsize else str(stray[0])
                self.false.setdefault(where, f"tl.multiple_of says {divisor} of {found}")

    def access(self, addresses: Array, mask: Array | None, shape: tuple[int, ...], itemsize: int) -> None:
        """See whether a load or store could be vectorised on the word of a false `tl.max_contiguous`."""
        for (where, _), (steps, length) in self._broken.items():
            for axis in (axis for axis, size in enumerate(shape) if size == len(steps) + 1):
                lines = _groups(expand(addresses, shape), axis, shape[axis])
                active = _groups(expand(np.True_ if mask is None else mask, shape), axis, shape[axis])
                follows_the_hinted = (np.diff(lines) == steps * itemsize).all(1).any()
                if follows_the_hinted and any(_torn_vectors(lines, active, length, itemsize)):
                    self.false.setdefault(where, f"{self.idle[where]}, and an access may be vectorised across the gap")


def _groups(values: np.ndarray, axis: int, length: int) -> np.ndarray:
    """The aligned groups along an axis, one a row. A length that is no power of two counts for the one in it."""
    return np.moveaxis(values, axis, -1).reshape(-1, np.gcd(length, values.shape[axis]))


def _contiguity(values: np.ndarray, axis: int, unit: int) -> int:
    length = values.shape[axis]
    while (np.diff(_groups(values, axis, length)) != unit).any():
        length //= 2
    return length


def _torn_vectors(lines: np.ndarray, active: np.ndarray, length: int, itemsize: int) -> Iterator[bool]:
    """For each width that alignment and the mask would allow, whether some vector's lanes are not adjacent."""
    for width in (2, 4, 8, 16):
        if width <= min(length, lines.shape[1], _VECTOR // itemsize):
            vectors, used = lines.reshape(-1, width), active.reshape(-1, width)
            if (used == used[:, :1]).all() and not (lines[:, ::length] % (width * itemsize)).any():
                yield bool((np.diff(vectors[used[:, 0]]) != itemsize).any())
