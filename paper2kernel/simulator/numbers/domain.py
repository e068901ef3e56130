"""The kind of number that stands for a kernel's floats. Integers, masks and pointers are always concrete."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from ..errors import Location
from ..running.ir import Array


class Domain(Protocol):
    """Arithmetic on numpy arrays of some kind of number. Operands broadcast as they do in numpy."""

    defers: bool
    """Whether a comparison's outcome can be left open. Then there are also the functions `open eq`, `open lt` and so
    on, whose masks only the function `where` can take."""

    def constant(self, values: Array) -> Array:
        """The numbers that these concrete floats stand for."""

    def undefined(self, dtype: np.dtype, reason: str, location: Location | None) -> Array:
        """A number that could be anything, and spoils whatever is computed from it."""

    def concrete(self, x: Array, dtype: np.dtype) -> Array:
        """`x` as concrete floats, for an operation that needs their bits or their integer part."""

    def convert(self, x: Array, dtype: np.dtype, toward_zero: bool) -> Array:
        """`x` cast to another float type."""

    def function(self, name: str, location: Location | None) -> Callable[..., Array]:
        """An elementwise function or comparison, named as in `floats.FUNCTIONS`."""

    def reduction(self, name: str, location: Location | None) -> Callable[[Array, int], Array]:
        """What folds an array along an axis by `add`, `max` or `maximum`."""

    def dot(self, a: Array, b: Array, c: Array, tf32: bool) -> Array:
        """a @ b + c."""
