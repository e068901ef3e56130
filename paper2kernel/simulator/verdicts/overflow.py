"""The verdict `stable`. It passes by a certificate, and fails by an input on which fp32's range spoils a result."""

from dataclasses import replace

import numpy as np

from ..numbers.balls import Balls
from ..numbers.exact import Exact, Undefined
from .differences import cause, failure, first_difference, shown, typical_size
from .report import Verdict
from .runs import Case, Run
from .safety import STOPPED

_SIZES = (20.0, 300.0, 1e4)  # of inputs: products of two, then single ones, then small multiples pass fp32's range
_CERTIFIED = "no exponential can overflow to any harm, and no sum of them that is divided by can underflow to 0"


def is_spoilt(run: Run) -> bool:
    """Whether the guard hid a result or a comparison, so that `equal` needs a run with none."""
    assert isinstance(run.domain, Exact)
    values = [run.domain.doubt, *(x for result in run.results.values() for x in result.flat)]
    return any(isinstance(x, Undefined) and x.is_unstable for x in values)


def stability(case: Case, run: Run) -> Verdict:
    """The verdict on a run in the guarded exact domain."""
    domain = run.domain
    assert isinstance(domain, Exact)
    if run.obstacle:
        return STOPPED
    elements = ((name, place, x) for name, result in run.results.items() for place, x in np.ndenumerate(result))
    undefined = [(name, place, x) for name, place, x in elements if isinstance(x, Undefined)]
    if (is_spoilt(run) or domain.faint) and (failed := _witness(case)):
        return failed
    unproved = "No input that was tried shows any harm"
    for name, place, x in undefined:
        if x.is_unstable:
            return Verdict("undecided", run.describe(name, place, f"depends on {x}\n{unproved}"))
    if undefined:
        return Verdict("undecided", f"{undefined[0][0]}{list(undefined[0][1])} is undefined")
    if domain.doubt and domain.doubt.is_unstable:
        return Verdict("undecided", f"a comparison depends on {domain.doubt}")
    if domain.faint and domain.has_saturated:
        return Verdict("undecided", f"the kernel divides by, or takes the logarithm of, {domain.faint}\n{unproved}")
    return Verdict("passed", _CERTIFIED)


def _witness(case: Case) -> Verdict | None:
    case = replace(case, formula=None)
    sizes = typical_size(Run(case, Balls(case.draws.ordinary.values, strict=False)).results)
    for draw in (family(sign * t) for t in _SIZES for family in case.draws.families(level=False) for sign in (1, -1)):
        narrow, wide = (Balls(draw.values, strict=False, narrow=narrow) for narrow in (True, False))
        run = Run(case, narrow)
        if run.error or not narrow.has_left_range or narrow.is_blurred:
            continue
        truth = Run(case, wide)
        if not (truth.error or wide.is_blurred) and (found := first_difference(run.results, truth.results, sizes)):
            name, place, _ = found
            values = f"is {shown(run.results[name][place])} in fp32 on {draw.name}, but"
            problem = f"{values} {shown(truth.results[name][place])} over the reals"
            problem += f"\nIt depends on {reason}" if (reason := cause(run, found)) else ""
            return failure(run, run.describe(name, place, problem), found)
    return None
