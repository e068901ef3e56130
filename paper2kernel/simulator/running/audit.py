"""What a run relied on besides its arguments: values that nobody gave, hints to the compiler, and its branches."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple

import numpy as np

from ..errors import Location
from .hints import Hints


class Gap(NamedTuple):
    """A place where values are read that could be anything: memory that nothing wrote, or masked lanes."""

    kind: Literal["unwritten", "masked"]
    location: Location | None
    is_float: bool


Filler = Callable[[tuple[int, ...]], np.ndarray]
"""Makes float64 values of a shape."""


class Audit:
    """Kept during one run of a launcher. A gap with no filler holds undefined floats, or integers that are 0."""

    def __init__(self, fillers: Mapping[Gap, Filler], trusts_hints: bool, compares_stores: bool = False) -> None:
        self._fillers = fillers
        self.stores_agree = compares_stores
        """Whether programs of a launch that stored to one element are known to have stored one value."""
        self.gaps: dict[Gap, None] = {}
        """Those met so far, in order."""
        self.hints = Hints(trusts_hints)
        self.branches: defaultdict[Location | None, set[bool]] = defaultdict(set)
        """What the condition of each `if` has been."""

    def fill(self, gap: Gap, shape: tuple[int, ...]) -> np.ndarray | None:
        """Note the gap, and return what it holds in this run, if that was chosen."""
        self.gaps[gap] = None
        if gap not in self._fillers:
            return None
        values = self._fillers[gap](shape)
        return values if gap.is_float else np.nan_to_num(values).astype(np.int64)
