"""Looks for a real input on which a kernel fails: among hard ones, and on both sides of everything that it compares."""

import math
from collections.abc import Iterable

import numpy as np

from ..errors import Unsupported
from ..numbers.balls import Balls
from ..numbers.exact import Exact
from ..numbers.margins import Margins, Side, Site
from ..running.audit import Gap
from ..traces.recording import Trace
from .coverage import Coverage
from .differences import comparable, failure, first_difference, refutation, typical_size
from .draws import Draw, Family
from .report import Verdict
from .runs import Case, Run
from .safety import safety

_CONSTANTS = 16  # to go around
_AIMED = 64  # runs in search of the outcomes that are left
_SMALL_WORK = 3e6  # in all, after which only a constant other than 0 is still aimed at
_STEPS = 8


class Search:
    """One case, run on balls at input after input until something fails."""

    def __init__(self, case: Case, known: Run, coverage: Coverage) -> None:
        """`known` is a run that has been judged already."""
        self._case, self._known, self._coverage = case, known, coverage
        self._margins = Margins()
        self._seen: dict[int, Margins] = {}
        self._sizes: dict[str, float] = {}
        self._work = 0
        self.failures: dict[str, Verdict] = {}
        self.witness: Draw | None = None
        self.gaps: dict[Gap, Draw] = {}
        """Each with the first input on which it was met."""
        self.compared: dict[str, np.ndarray] = {}
        """For each element of each output, on how many inputs it was seen to agree with the formula."""
        self.count = 0
        self.abandoned: list[str] = []
        """A note on each input that the simulator could not run to the end."""
        self.has_rounded_constant = False

    def explore(self, ordinary: Run | None = None) -> None:
        """Try the hard inputs, then aim at each constant and at each outcome that has not been seen.

        An ordinary input goes first, unless the field has passed one in the run given.
        """
        draws = self._case.draws
        if ordinary:
            self._sizes = typical_size(ordinary.expected)
        self.attempt_all(draws.hard() if ordinary else [draws.ordinary, *draws.hard()])
        constants = self._margins.constants()
        for c in [c for c in constants if c][:_CONSTANTS]:  # the hard inputs have been around 0
            reach = min([abs(c) / 2, *(abs(c - other) for other in constants if other != c)])
            self.attempt_all(draws.around(c, reach))
        self._aim_at_the_rest()

    def attempt_all(self, draws: Iterable[Draw]) -> None:
        """Run on each input, unless something has failed."""
        for draw in draws:
            self._attempt(draw)

    def _attempt(self, draw: Draw) -> Margins:
        key = hash(tuple(values.tobytes() for values in draw.values.values()))
        if key in self._seen or self.witness:
            return self._seen.get(key, Margins())
        like = None if self._case.plan.extra_timings else self._known.domain  # timing takes many more steps
        domain = Balls(draw.values, strict=not draw.is_ordinary, like=like)
        run = Run(self._case, domain)
        self._seen[key], self._work = domain.margins, self._work + domain.work
        self.has_rounded_constant |= domain.has_rounded_constant
        self.gaps = dict.fromkeys(run.audit.gaps, draw) | self.gaps
        if isinstance(run.error, Unsupported):
            self.abandoned.append(f"not tested on {draw.name}: {run.error}")
        elif not domain.is_blurred:
            self.count += 1
            self._margins.absorb(domain.margins)
            self._coverage.absorb(run)
            self._judge(run, draw)
        return domain.margins

    def _judge(self, run: Run, draw: Draw) -> None:
        is_assumed = isinstance(self._known.domain, Exact) and self._known.domain.facts  # its path may not exist
        if is_assumed or not _same_accesses(run.trace, self._known.trace) or run.error or run.audit.hints.false:
            for name, verdict in safety(run).items():
                if verdict.status == "failed":
                    self.failures.setdefault(name, failure(run, f"on {draw.name}, {verdict.message}"))
        if run.obstacle:
            return
        self._sizes = self._sizes or typical_size(run.expected)
        if difference := first_difference(run.results, run.expected, self._sizes):
            self.failures["equal"], self.witness = refutation(run, draw, difference), draw
        for name, expected in run.expected.items():
            self.compared[name] = self.compared.get(name, 0) + comparable(run.results[name], expected).astype(int)

    def _aim_at_the_rest(self) -> None:
        done: set[tuple[Site, Side]] = set()
        last = len(self._seen) + _AIMED
        while goals := [goal for goal in self._margins.missed() if goal not in done]:  # a new branch may hold new sites
            site, side = goal = max(goals, key=lambda goal: bool(goal[0].constant) and goal[1] != "at")
            done.add(goal)
            for family in self._case.draws.families(level=side == "at"):
                is_affordable = self._work < _SMALL_WORK or (site.constant and side != "at")
                is_open = goal in self._margins.missed() and math.isfinite(site.constant or 0)
                if is_affordable and is_open and len(self._seen) < last:
                    self._aim(site, side, family)

    def _aim(self, site: Site, side: Side, family: Family) -> None:
        """The secant method on the size of the input, towards a point a little past the boundary."""
        beyond = {"below": -1, "at": 0, "above": 1}[side] * (abs(site.constant or 0) / 8 or 1 / 8)
        points: list[tuple[float, float]] = []
        t = 1.0
        for _ in range(_STEPS):
            margin = self._attempt(family(t)).get(site)
            if margin is None or margin.reaches(side):
                return
            points.append((t, getattr(margin, side) - beyond))
            if len(points) == 1:
                t = 2.0
                continue
            (s, before), (_, now) = points[-2:]
            if not abs(now - before) > 1e-9 * min(abs(now), 1):  # the size makes no difference
                return
            t -= now * (t - s) / (now - before)


def _same_accesses(a: Trace, b: Trace) -> bool:
    first, second = list(a.accesses()), list(b.accesses())
    return len(first) == len(second) and all(
        (x.program, x.location) == (y.program, y.location) and np.array_equal(x.offsets, y.offsets)
        for x, y in zip(first, second, strict=True)
    )
