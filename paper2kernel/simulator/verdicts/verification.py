"""Runs a launcher on unknown inputs and compares what it returns with a formula."""

from collections.abc import Callable, Mapping
from typing import Any, get_args

import numpy as np
import torch

from paper2kernel.witness import witnessed

from ..errors import Unsupported
from .configurations import with_every_configuration
from .coverage import Coverage
from .draws import Draws
from .judgement import judge
from .report import Mode, Report
from .runs import Case


@witnessed
def verify(
    launcher: Callable[..., Any],
    formula: Callable[..., Any],
    *inputs: Any,
    mode: Mode = "exact",
    seed: int = 0,
    domains: Mapping[int, str] | None = None,
) -> Report:
    """Check that `launcher(*inputs)` computes `formula(*inputs)` over the reals, safely.

    Args:
        launcher: Launches Triton kernels, and returns a tensor, or a tuple or dict of tensors.
        formula: Returns the same, computed with numpy's notation. It gets arrays of unknowns for the float tensors.
        *inputs: A float tensor stands for all real tensors of its shape and strides; infinite entries stay, and
            its own values are among those tried. A `Scalar` is an unknown number. Anything else, integer and bool
            tensors included, is fixed.
        mode: `"exact"` proves equality for all real inputs, at small shapes. `"field"` is a randomised test with no
            rounding, at real tile sizes.
        seed: Of the random draws.
        domains: For a float tensor that takes only some values, by its position among the inputs: `"nonpositive"`,
            `"positive"`, or an interval such as `"(0, 1]"`. The verdicts are then about those values alone.

    The launcher and the formula are called several times. Your tensors are left as they were.
    Triton's compilation errors, and exceptions from the Python of the launcher or the formula, are raised as usual.
    """
    return judged(Case(launcher, formula, inputs, seed, Draws(inputs, seed, domains)), mode)


def judged(case: Case, mode: Mode) -> Report:
    """The report on a case."""
    if mode not in get_args(Mode):
        raise ValueError(f"mode must be 'exact' or 'field', not {mode!r}")
    if any(isinstance(x, torch.Tensor) and not x.is_cpu for x in case.inputs):
        raise ValueError("verify takes CPU tensors")

    coverage = Coverage()
    with np.errstate(all="ignore"):
        first = judge(case, mode, coverage)
        verdicts, notes = first.verdicts, first.notes
        if first.run.chooser.counts and not isinstance(first.run.error, Unsupported):
            verdicts, notes = with_every_configuration(first, case, mode, coverage)
    notes = [*coverage.overwritten.values(), *notes]
    notes += [f"{name} was kept to {e[0]}{a:g}, {b:g}{e[1]}" for name, (a, b, e) in case.draws.limits.items()]
    if mode == "field" and not first.run.obstacle and verdicts["equal"].status != "failed":
        notes += coverage.never_taken()
    return Report(mode, verdicts, first.run.trace, tuple(dict.fromkeys(notes)), tuple(sorted(coverage.overwritten)))
