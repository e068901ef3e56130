"""Whether values that nobody gave reach a result: each gap is filled in several ways, and the results are compared."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ..errors import Unsupported
from ..numbers.balls import Balls
from ..running.audit import Filler, Gap
from .differences import first_difference
from .draws import Draw
from .runs import Case, Run


def zeros(gaps: Sequence[Gap]) -> dict[Gap, Filler]:
    """Fillers that put 0 in each."""
    return dict.fromkeys(gaps, np.zeros)


def _garbage(seed: int) -> Iterator[Filler]:
    random = np.random.default_rng(seed)
    yield np.ones
    yield lambda shape: -np.ones(shape)  # as an integer, every bit
    yield lambda shape: random.integers(-(2**15), 2**15, shape).astype(float)
    yield lambda shape: np.full(shape, np.nan)


def first_to_reach(case: Case, gaps: Sequence[Gap], draw: Draw) -> tuple[Gap, str] | None:
    """A gap whose contents change an output on this input, or stop the run; and what they change."""
    case = replace(case, formula=None, fillers={**case.fillers, **zeros(gaps)})

    def run(fillers: dict[Gap, Filler]) -> Run:
        return Run(replace(case, fillers={**case.fillers, **fillers}), Balls(draw.values, strict=False))

    def effect(some: Sequence[Gap], filler: Filler) -> str | None:
        other = run(dict.fromkeys(some, filler))
        if other.error:
            return None if isinstance(other.error, Unsupported) else "whether the run stays in bounds"
        found = first_difference(other.results, baseline.results, {})
        return f"{found.name}{list(found.place)}" if found else None

    if not gaps or (baseline := run({})).error:
        return None
    for filler in _garbage(case.seed):
        if together := effect(gaps, filler):
            return next(((gap, alone) for gap in gaps if (alone := effect([gap], filler))), (gaps[0], together))
    return None
