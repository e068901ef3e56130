"""Runs a launcher on unknown inputs and compares what it returns with a formula."""

from collections.abc import Callable
from dataclasses import replace
from itertools import islice
from typing import Any, get_args

import numpy as np
import torch

from paper2kernel.witness import witnessed

from ..errors import Unsupported
from .draws import Draws
from .judgement import Judgement, judge
from .report import Mode, Report, Verdict, worst
from .runs import Case
from .search import Coverage, Search


@witnessed
def verify(
    launcher: Callable[..., Any], formula: Callable[..., Any], *inputs: Any, mode: Mode = "exact", seed: int = 0
) -> Report:
    """Check that `launcher(*inputs)` computes `formula(*inputs)` over the reals, safely.

    Args:
        launcher: Launches Triton kernels, and returns a tensor, or a tuple or dict of tensors.
        formula: Returns the same, computed with numpy's notation. It gets arrays of unknowns for the float tensors.
        *inputs: A float tensor stands for all real tensors of its shape and strides; of its values only infinite ones
            are kept. A `Scalar` is an unknown number. Anything else, integer and bool tensors included, is fixed.
        mode: `"exact"` proves equality for all real inputs, at small shapes. `"field"` is a randomised test with no
            rounding, at real tile sizes.
        seed: Of the random draws.

    The launcher and the formula are called several times. Your tensors are left as they were.
    Triton's compilation errors, and exceptions from the Python of the launcher or the formula, are raised as usual.
    """
    if mode not in get_args(Mode):
        raise ValueError(f"mode must be 'exact' or 'field', not {mode!r}")
    if any(isinstance(x, torch.Tensor) and x.device.type != "cpu" for x in inputs):
        raise ValueError("verify takes CPU tensors")

    case, coverage = Case(launcher, formula, inputs, seed, Draws(inputs, seed)), Coverage()
    with np.errstate(all="ignore"):
        first = judge(case, mode, coverage)
        verdicts, notes = first.verdicts, first.notes
        if first.run.chooser.counts and not isinstance(first.run.error, Unsupported):
            verdicts, notes = _with_every_configuration(first, case, mode, coverage)
    if mode == "field" and not first.run.obstacle and verdicts["equal"].status != "failed":
        notes += coverage.never_taken()
    return Report(mode, verdicts, first.run.trace, tuple(dict.fromkeys(notes)), tuple(first.run.overwritten))


def _with_every_configuration(
    first: Judgement, case: Case, mode: Mode, coverage: Coverage
) -> tuple[dict[str, Verdict], list[str]]:
    """The worst verdicts, and all the notes, over what the autotuners could do."""
    chooser = first.run.chooser
    plans = chooser.plans()
    verdicts, notes, always_fails = _labelled(first), first.notes, _fails(first)
    sparsest = first
    for plan in plans[1:]:
        other = judge(replace(case, plan=plan), mode, coverage)
        verdicts, notes, always_fails = (
            worst(verdicts, _labelled(other)),
            notes + other.notes,
            always_fails and _fails(other),
        )
        sparsest = min(sparsest, other, key=lambda judged: judged.run.trace.elements("store"))

    # Timing leaves every configuration's work in the tensors. The one that stores least covers least of it up, and
    # an odd and an even number of launches are both tried.
    for judged, extra in (first, 1), (sparsest, 2):
        if not any(verdict.status == "failed" for verdict in verdicts.values()):
            timed = replace(judged.case, plan=judged.case.plan._replace(extra_timings=extra))
            search = Search(timed, judged.run, Coverage())
            search.attempt_all(islice(case.draws.generic(), 2))
            advice = "\nThat is on the first call, when the autotuner times its configurations on your tensors"
            advice += ": see its `reset_to_zero` and `restore_value`"
            verdicts = worst(verdicts, {name: _extended(v, advice) for name, v in search.failures.items()})

    if chooser.pruning_error and not always_fails:
        unknown = f"\nThat may never run: the function that prunes configurations raised {chooser.pruning_error!r}"
        doubted = {name: v for name, v in verdicts.items() if v.status == "failed"}
        verdicts |= {name: replace(_extended(v, unknown), status="undecided") for name, v in doubted.items()}
    if chooser.combines_all:
        return verdicts, [*notes, f"autotuning: every distinct choice was run, {len(plans)} in all"]
    return verdicts, [
        *notes,
        "autotuning: each kernel ran with each of its configurations, but not in all combinations",
    ]


def _fails(judged: Judgement) -> bool:
    return any(verdict.status == "failed" for verdict in judged.verdicts.values())


def _labelled(judged: Judgement) -> dict[str, Verdict]:
    label = f"\nThe autotuner chose {'; '.join(judged.run.chooser.launched)}"
    return {name: v if v.status == "passed" else _extended(v, label) for name, v in judged.verdicts.items()}


def _extended(verdict: Verdict, words: str) -> Verdict:
    return replace(verdict, message=verdict.message + words)
