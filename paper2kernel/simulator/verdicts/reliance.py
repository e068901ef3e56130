"""Whether a result rests on what a GPU is free to do otherwise. That is done otherwise, and the results compared."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ..errors import Unsupported
from ..numbers.balls import Balls
from ..running.audit import Filler, Gap
from .differences import first_difference
from .draws import Draw
from .runs import Case, Run, element


def zeros(gaps: Sequence[Gap]) -> dict[Gap, Filler]:
    """Fillers that put 0 in each."""
    return dict.fromkeys(gaps, np.zeros)


def _garbage(seed: int) -> Iterator[Filler]:
    random = np.random.default_rng(seed)
    yield np.ones
    yield lambda shape: -np.ones(shape)  # as an integer, every bit
    yield lambda shape: random.integers(-(2**15), 2**15, shape).astype(float)
    yield lambda shape: np.full(shape, np.nan)


def first_to_reach(case: Case, gaps: Sequence[Gap], draws: Sequence[Draw]) -> tuple[Gap, str] | None:
    """A gap whose contents change an output on one of these inputs, or stop the run; and what they change."""
    case = replace(case, fillers={**case.fillers, **zeros(gaps)})

    def effect(some: Sequence[Gap], filler: Filler, draw: Draw, baseline: Run) -> str | None:
        return _change(baseline, replace(case, fillers={**case.fillers, **dict.fromkeys(some, filler)}), draw)

    for draw in draws if gaps else ():
        baseline = _run(case, draw)
        for filler in _garbage(case.seed):
            if together := effect(gaps, filler, draw, baseline):
                alone = ((gap, effect([gap], filler, draw, baseline)) for gap in gaps)
                return next(((gap, what) for gap, what in alone if what), (gaps[0], together))
    return None


def vectorising_changes(case: Case) -> str | None:
    """What changes if the compiler believes every `tl.max_contiguous`."""
    draw = case.draws.ordinary
    return _change(_run(case, draw), replace(case, trusts_hints=True), draw)


def _run(case: Case, draw: Draw, like: Run | None = None) -> Run:
    return Run(replace(case, formula=None), Balls(draw.values, strict=False, like=like.domain if like else None))


def _change(before: Run, case: Case, draw: Draw) -> str | None:
    after = _run(case, draw, like=before)
    if before.error or after.error:
        return None if before.error or isinstance(after.error, Unsupported) else "whether the run stays in bounds"
    found = first_difference(after.results, before.results, {})
    return element(found.name, found.place) if found else None
