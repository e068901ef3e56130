"""Checks what a kernel tells the compiler: `tl.assume`, `tl.multiple_of`, `tl.max_contiguous` and `tl.max_constancy`.

The last three speak of aligned groups along each axis. Contiguity c: each group of c counts up by one. Constancy c:
each group of c is one value. Divisibility d: the first of each contiguous group is a multiple of d, for a pointer in
bytes.
"""

import numpy as np

from ..errors import Location
from .integers import expand
from .ir import Array

_VECTOR = 16  # bytes in the widest access, beyond which a pointer's alignment gains nothing


class Hints:
    """The false hints of one run.

    Kernels often claim contiguity for indices that wrap around at a ragged edge, and then discard those lanes. So such
    a claim is only `doubtful`. In a `trusting` run, accesses are vectorised on its word, to see if that does harm.
    """

    def __init__(self, trusting: bool) -> None:
        self._trusting = trusting
        self.false: dict[Location | None, str] = {}
        self.doubtful: dict[Location | None, str] = {}
        self.exploitable: dict[Location | None, None] = {}
        """The doubtful ones that let an access be vectorised across a break."""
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
                self.doubtful.setdefault(where, f"tl.max_contiguous says that groups of {length} count up; they do not")
                for steps in np.unique(np.diff(_groups(values, axis, values.shape[axis])) // unit, axis=0):
                    self._broken[where, steps.tobytes()] = steps, length
        firsts = values[tuple(slice(None, None, length) for length in lengths)]
        for divisor in claims.get("divisibility", ()):
            if (stray := firsts[firsts % (min(divisor, _VECTOR) if itemsize else divisor) != 0]).size:
                found = f"an address that is {stray[0] % _VECTOR} past a multiple of {_VECTOR}"
                found = found if itemsize else str(stray[0])
                self.false.setdefault(where, f"tl.multiple_of says {divisor} of {found}")

    def accessed(self, addresses: Array, mask: Array | None, shape: tuple[int, ...], itemsize: int) -> Array:
        """The addresses that a load or store touches."""
        for (where, _), (steps, length) in self._broken.items():
            for axis in (axis for axis, size in enumerate(shape) if size == len(steps) + 1):
                lines = _groups(expand(addresses, shape), axis, shape[axis])
                active = _groups(expand(np.True_ if mask is None else mask, shape), axis, shape[axis])
                follows_the_hinted = (np.diff(lines) == steps * itemsize).all(1).any()
                if follows_the_hinted and ((vectors := _vectorised(lines, active, length, itemsize)) != lines).any():
                    self.exploitable[where] = None
                    if self._trusting:
                        return np.moveaxis(vectors.reshape(*shape[:axis], *shape[axis + 1 :], -1), -1, axis)
        return addresses


def _groups(values: np.ndarray, axis: int, length: int) -> np.ndarray:
    """The aligned groups along an axis, one a row. A length that is no power of two counts for the one in it."""
    return np.moveaxis(values, axis, -1).reshape(-1, np.gcd(length, values.shape[axis]))


def _contiguity(values: np.ndarray, axis: int, unit: int) -> int:
    length = values.shape[axis]
    while (np.diff(_groups(values, axis, length)) != unit).any():
        length //= 2
    return length


def _vectorised(lines: np.ndarray, active: np.ndarray, length: int, itemsize: int) -> np.ndarray:
    """The addresses in the widest vectors that the claim, the alignment and the mask allow."""
    width = min(np.gcd(length, lines.shape[1]), _VECTOR // itemsize)
    while width > 1 and (np.diff(active.reshape(-1, width)).any() or (lines[:, ::length] % (width * itemsize)).any()):
        width //= 2
    return (lines[:, ::width, None] + np.arange(width) * itemsize).reshape(lines.shape)
