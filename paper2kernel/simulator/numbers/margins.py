"""How near a run came to each point at which its behaviour changes, so that another input can be aimed past it."""

import math
from typing import Literal, NamedTuple

import numpy as np

from ..errors import Location

Side = Literal["below", "at", "above"]

_OUTCOMES: dict[str, tuple[tuple[Side, ...], ...]] = {
    **dict.fromkeys(("lt", "ge"), (("below",), ("above", "at"))),
    **dict.fromkeys(("le", "gt"), (("below", "at"), ("above",))),
    "eq": (("at",), ("above", "below")),
    "extreme": (("below",), ("above",)),
    "divisor": (("at",),),
    "argument": (("below",),),
}
MIRRORED = {"lt": "gt", "le": "ge", "gt": "lt", "ge": "le"}


class Site(NamedTuple):
    """A place where a number that depends on the inputs is compared with `constant`, or with another such number."""

    location: Location | None
    test: str
    """A comparison; `extreme` for a maximum or minimum; `divisor`; or the `argument` of a logarithm or a root."""
    constant: float | None
    in_formula: bool

    @property
    def is_branch(self) -> bool:
        """Whether each side gives a value."""
        return self.test not in ("divisor", "argument")


class Margin(NamedTuple):
    """Of the differences between the number and what it is compared with: the least, the nearest to 0, the greatest."""

    below: float
    at: float
    above: float

    def reaches(self, side: Side) -> bool:
        """Whether some number was on that side."""
        return {"below": self.below < 0, "at": self.at == 0, "above": self.above > 0}[side]


class Margins(dict[Site, Margin]):
    """Each site's margin, over one run or several."""

    def note(self, site: Site, differences: np.ndarray) -> None:
        """Take in more differences."""
        if differences.size:
            self._widen(site, Margin(differences.min(), differences.flat[abs(differences).argmin()], differences.max()))

    def absorb(self, other: "Margins") -> None:
        """Take in another run's."""
        for site, margin in other.items():
            self._widen(site, margin)

    def _widen(self, site: Site, new: Margin) -> None:
        old = self.get(site, new)
        self[site] = Margin(min(old.below, new.below), min(old.at, new.at, key=abs), max(old.above, new.above))

    def missed(self) -> list[tuple[Site, Side]]:
        """For each outcome that was never seen, a side that would give it."""
        return [
            (site, sides[0])
            for site, margin in self.items()
            for sides in _OUTCOMES[site.test]
            if not any(map(margin.reaches, sides))
        ]

    def constants(self) -> list[float]:
        """The finite constants that something was compared with."""
        return sorted({site.constant for site in self if site.constant is not None and math.isfinite(site.constant)})
