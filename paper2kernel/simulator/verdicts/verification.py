"""Runs a launcher on unknown inputs and compares what it returns with a formula."""

import gc
from collections.abc import Callable, Iterator
from typing import Any, get_args

import numpy as np
import torch

from paper2kernel.witness import witnessed

from ..errors import Unsupported
from ..numbers import algebra
from ..numbers.exact import Exact, Undefined, same
from ..numbers.field import Field, residues_agree, samples_agree
from ..numbers.symbolic import Symbolic
from .report import Mode, Report, Verdict
from .runs import Run

_ATTEMPTS = 16  # random inputs on which to look for a counterexample
_FOLDED = "A constant may be rounded differently on the two sides."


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
        seed: The field's random draw.

    Triton's compilation errors, and exceptions from the Python of the launcher or the formula, are raised as usual.
    """
    if mode not in get_args(Mode):
        raise ValueError(f"mode must be 'exact' or 'field', not {mode!r}")
    if any(isinstance(x, torch.Tensor) and x.device.type != "cpu" for x in inputs):
        raise ValueError("verify takes CPU tensors")

    def run(domain: Symbolic) -> Run:
        return Run(domain, launcher, formula, inputs)

    collecting = gc.isenabled()
    gc.disable()  # it would spend a quarter of the time looking for cycles among terms, which have none
    with np.errstate(all="ignore"):
        try:
            first = run(Exact(guarded=True) if mode == "exact" else Field(seed))
            if mode == "exact":
                samples = (run(Field(seed + attempt)) for attempt in range(_ATTEMPTS))
                values = _exact_verdicts(first, lambda: run(Exact(guarded=False)), samples)
            else:
                values = {"equal": _field_verdict(first)}
            return Report(mode, {**values, **_safety_verdicts(first)}, first.trace)
        finally:
            algebra.forget()
            if collecting:
                gc.enable()


def _safety_verdicts(run: Run) -> dict[str, Verdict]:
    race = next(filter(None, (launch.race() for launch in run.trace.launches)), None)
    if run.error:
        stopped = Verdict("undecided", "the run stopped early")
        in_bounds = stopped if isinstance(run.error, Unsupported) else Verdict("failed", str(run.error))
        return {"in_bounds": in_bounds, "written": stopped, "race_free": Verdict("failed", race) if race else stopped}
    written = Verdict("passed", "every element of every output is written")
    for name, tensor in run.outputs.items():
        if len(missing := np.argwhere(~run.shadow.writers(tensor).astype(bool))):
            written = Verdict("failed", f"{name}{missing[0].tolist()} is never written ({len(missing)} in all)")
    race_free = (
        Verdict("failed", race)
        if race
        else Verdict("passed", "programs share an element only to read it or add to it atomically")
    )
    if locations := run.machine.order_dependent():
        race_free = Verdict(
            "undecided", f"only one order of programs was run, and the order decides the atomic at {locations[0]}"
        )
    in_bounds = Verdict("passed", "every access is to an element of its own tensor")
    return {"in_bounds": in_bounds, "written": written, "race_free": race_free}


def _exact_verdicts(run: Run, unguarded: Callable[[], Run], samples: Iterator[Run]) -> dict[str, Verdict]:
    assert isinstance(run.domain, Exact)
    run.domain.guarded = False  # the formula is mathematics, and may exponentiate what it likes
    if obstacle := run.obstacle():
        return {"equal": obstacle, "stable": Verdict("undecided", "the run stopped early")}
    stable = Verdict("passed", "no exponential can overflow, and no sum of them that is divided by can underflow to 0")
    for name, index, actual, _ in run.elements():
        if isinstance(actual, Undefined) and actual.is_unstable:
            stable = Verdict("failed", run.describe(name, index, f"depends on {actual}"))
            break
        if isinstance(actual, Undefined):
            stable = Verdict("undecided", f"{name}{list(index)} is undefined")
    if (doubt := run.domain.doubt) and doubt.is_unstable and stable.status == "passed":
        stable = Verdict("undecided", f"a comparison depends on {doubt}")
    if stable.status == "failed" or (doubt and doubt.is_unstable):
        run = unguarded()
    return {"equal": run.obstacle() or _exact_equality(run, samples), "stable": stable}


def _exact_equality(run: Run, samples: Iterator[Run]) -> Verdict:
    assert isinstance(run.domain, Exact)
    for name, index, actual, expected in run.elements():
        if isinstance(expected, Undefined):
            return Verdict("undecided", f"the formula for {name}{list(index)} holds {expected}")
        if isinstance(actual, Undefined):
            return Verdict("failed", run.describe(name, index, f"depends on {actual}"))
        if not same(actual, expected):  # different forms can still be one function: look for a counterexample
            for verdict in map(_field_verdict, samples):
                if verdict.status == "failed":
                    return verdict
            problem = f"is not shown equal to the formula, though it is close on random inputs. {_FOLDED}"
            return Verdict("undecided", run.describe(name, index, problem))
    if run.domain.doubt:
        return Verdict("undecided", f"a comparison depends on {run.domain.doubt}")
    return Verdict("passed", "equal to the formula for all real inputs at which both are defined, at these shapes")


def _field_verdict(run: Run) -> Verdict:
    if obstacle := run.obstacle():
        return obstacle
    for name, actual, expected in run.pairs:
        if len(wrong := np.argwhere(np.isnan(expected["sample"]))):
            return Verdict("undecided", f"the formula for {name}{wrong[0].tolist()} is undefined on a random input")
        if len(wrong := np.argwhere(~samples_agree(actual, expected))):
            index = tuple(wrong[0].tolist())
            got, wanted = actual[index]["sample"], expected[index]["sample"]
            values = f"is {got:.7g} on a random input, but the formula gives {wanted:.7g}"
            return Verdict("failed", run.describe(name, index, f"{values} ({len(wrong)} of {actual.size} differ)"))
    for name, actual, expected in run.pairs:
        if len(wrong := np.argwhere(~residues_agree(actual, expected))):
            problem = f"is close to the formula on a random input, but not shown equal. {_FOLDED}"
            return Verdict("undecided", run.describe(name, tuple(wrong[0].tolist()), problem))
    return Verdict("passed", "equal to the formula in a randomised test with no rounding, at these shapes")
