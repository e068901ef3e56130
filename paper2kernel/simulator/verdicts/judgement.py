"""All the verdicts on one case, with one choice of configurations."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from itertools import islice

from ..numbers import algebra, conditions
from ..numbers.field import Field
from . import reliance
from .coverage import Coverage
from .equality import equality, run_in_the_field
from .overflow import is_spoilt, stability
from .paths import every_path, has_forked, safety_on_paths
from .report import Mode, Verdict, first_unpassed, worst
from .runs import Case, Run
from .search import Search


@dataclass
class Judgement:
    """With the run that it rests on, and the search that followed."""

    case: Case
    run: Run
    search: Search
    verdicts: dict[str, Verdict]
    notes: list[str]


def judge(case: Case, mode: Mode, coverage: Coverage) -> Judgement:
    """All the verdicts. `coverage` takes in the branches of every run."""
    judged = _with_gaps(case, mode, coverage)
    hints = judged.run.audit.hints
    if hints.exploitable and "hints" not in judged.verdicts and (what := reliance.vectorising_changes(judged.case)):
        claims = "\n".join(f"{hints.doubtful[where]}, at {where}" for where in hints.exploitable)
        judged.verdicts["hints"] = Verdict("failed", f"{claims}\nAn access vectorised on that word changes {what}")
    elif "hints" not in judged.verdicts:
        judged.notes += [f"{claim}, at {where}\nNo harm was seen" for where, claim in hints.doubtful.items()]
    return judged


def _with_gaps(case: Case, mode: Mode, coverage: Coverage) -> Judgement:
    """Judge the case with its gaps undefined; then, if their contents may matter, find out which do."""
    first = _judge(case, mode, coverage)
    run, equal = first.run, first.verdicts["equal"]
    met = first.search.gaps | dict.fromkeys(run.audit.gaps)
    # An undefined float spoils whatever it reaches, unless it is compared. An integer cannot be undefined.
    floats_escape = equal.status != "passed" or (isinstance(run.domain, Field) and run.domain.has_doubt)
    suspects = [gap for gap in met if floats_escape or not gap.is_float]
    if run.obstacle or not suspects:
        return first
    masked, unwritten = ([gap for gap in suspects if gap.kind == kind] for kind in ("masked", "unwritten"))
    special = [first.search.witness, *(met[gap] for gap in suspects)]  # some gaps are met only in a rare branch
    draws = list({draw.name: draw for draw in [*special, *islice(case.draws.generic(), 2)] if draw}.values())
    zeroed = replace(case, fillers=reliance.zeros(masked))

    result = first
    reached = reliance.first_to_reach(replace(case, fillers=reliance.zeros(unwritten)), masked, draws)
    if reached:
        result = _judge(zeroed, mode, coverage)
        gap, what = reached
        result.verdicts["masked_lanes"] = Verdict(
            "undecided",
            f"{what} depends on masked lanes of a load with no `other`, at {gap.location}\n"
            "Triton leaves them undefined, though its code for NVIDIA zeroes them. The other verdicts take them as 0",
        )
    if reached := reliance.first_to_reach(zeroed, unwritten, draws):
        gap, what = reached
        reader = f"at {gap.location}" if gap.location else "by the launcher"
        result.verdicts["equal"] = Verdict("failed", f"{what} depends on memory that nothing wrote, read {reader}")
    return result


def _judge(case: Case, mode: Mode, coverage: Coverage) -> Judgement:
    with _terms() if mode == "exact" else nullcontext():
        guarded = runs = every_path(case, guarded=True) if mode == "exact" else [run_in_the_field(case)]
        for run in guarded:
            coverage.absorb(run)
        if mode == "exact" and any(map(is_spoilt, guarded)):
            runs = every_path(case, guarded=False)
        search = Search(case, guarded[0], coverage)
        verdicts = {"equal": equality(case, runs, search)}
        if mode == "exact":
            verdicts["stable"] = first_unpassed(stability(case, run) for run in guarded)
        verdicts |= safety_on_paths([*guarded, *(run for run in runs if has_forked(run))], search)
    return Judgement(case, guarded[0], search, worst(verdicts, search.failures), search.abandoned)


@contextmanager
def _terms() -> Iterator[None]:
    """The lifetime of exact numbers."""
    collecting = gc.isenabled()
    gc.disable()  # it would spend a quarter of the time looking for cycles among terms, which have none
    try:
        yield
    finally:
        algebra.forget()
        conditions.forget()
        if collecting:
            gc.enable()
