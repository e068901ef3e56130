"""Judges a launcher under everything that its autotuners could do on a GPU."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from .coverage import Coverage
from .judgement import Judgement, judge
from .report import Mode, Verdict, worst
from .runs import Case
from .search import Search

_TIMING = (
    "That is on the first call, when the autotuner times its configurations on your tensors: "
    "see its `reset_to_zero` and `restore_value`"
)


def with_every_configuration(
    first: Judgement, case: Case, mode: Mode, coverage: Coverage
) -> tuple[dict[str, Verdict], list[str]]:
    """The worst verdicts, and all the notes. `first` is the judgement on each autotuner's first configuration."""
    chooser = first.run.chooser
    plans = chooser.plans()
    verdicts, notes, sparsest, always_fails = _labelled(first), [*first.notes], first, _fails(first.verdicts)
    for plan in plans[1:]:
        other = judge(replace(case, plan=plan), mode, coverage)
        verdicts = worst(verdicts, _labelled(other))
        notes += other.notes
        always_fails &= _fails(other.verdicts)
        sparsest = min(sparsest, other, key=lambda judged: judged.run.trace.elements("store"))
    if not _fails(verdicts):
        verdicts = worst(verdicts, dict(_after_timing(first, sparsest)))
    if chooser.pruning_error and not always_fails:
        unknown = f"That may never run: the function that prunes configurations raised {chooser.pruning_error!r}"
        failed = {name: v for name, v in verdicts.items() if v.status == "failed"}
        verdicts |= {name: replace(_extended(v, unknown), status="undecided") for name, v in failed.items()}
    if chooser.combines_all:
        notes.append(f"autotuning: every distinct choice was run, {len(plans)} in all")
    else:
        notes.append("autotuning: each kernel ran with each of its configurations, but not in all combinations")
    return verdicts, notes


def _after_timing(first: Judgement, sparsest: Judgement) -> Iterator[tuple[str, Verdict]]:
    """Timing leaves every configuration's work in the tensors, and the one that stores least covers least of it up.

    How many launches it takes is open, so an odd and an even number are both tried.
    """
    for judged, extra in (first, 1), (sparsest, 2):
        timed = replace(judged.case, plan=judged.case.plan._replace(extra_timings=extra))
        search = Search(timed, judged.run, Coverage())
        search.attempt_all(islice(timed.draws.generic(), 2))
        yield from ((name, _extended(verdict, _TIMING)) for name, verdict in search.failures.items())


def _fails(verdicts: dict[str, Verdict]) -> bool:
    return any(verdict.status == "failed" for verdict in verdicts.values())


def _labelled(judged: Judgement) -> dict[str, Verdict]:
    label = f"The autotuner chose {'; '.join(judged.run.chooser.launched)}"
    return {name: v if v.status == "passed" else _extended(v, label) for name, v in judged.verdicts.items()}


def _extended(verdict: Verdict, line: str) -> Verdict:
    return replace(verdict, message=f"{verdict.message}\n{line}")
