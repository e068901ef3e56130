"""The verdict `stable`. It passes by a certificate, and fails by an input on which fp32's range spoils a result."""

import math
from dataclasses import replace
from itertools import product

import numpy as np

from ..numbers.balls import Balls
from ..numbers.exact import Exact, Undefined
from .differences import cause, failure, first_difference, shown, typical_size
from .draws import Draw
from .report import Verdict
from .runs import Case, Run, element
from .safety import STOPPED

_HARM = 1e-2  # a relative error
_REPRESENTABLE = 1e30
_LARGE, _BISECTIONS = 1e4, 8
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
    unproved = "No input that was tried spoils a result that fp32 could hold"
    for name, place, x in undefined:
        if x.is_unstable:
            return Verdict("undecided", run.describe(name, place, f"depends on {x}\n{unproved}"))
    if undefined:
        return Verdict("undecided", f"{element(*undefined[0][:2])} is undefined")
    if domain.doubt and domain.doubt.is_unstable:
        return Verdict("undecided", f"a comparison depends on {domain.doubt}")
    if domain.faint and domain.has_saturated:
        return Verdict("undecided", f"the kernel divides by, or takes the logarithm of, {domain.faint}\n{unproved}")
    return Verdict("passed", _CERTIFIED)


def _witness(case: Case) -> Verdict | None:
    """Make the input large; and if it is then too large for float64 to tell the truth, bisect."""
    case = replace(case, formula=None)
    sizes = typical_size(Run(case, Balls(case.draws.ordinary.values, strict=False)).results)
    for family, sign in product(case.draws.families(level=False), (1, -1)):
        low, high, size = 1.0, _LARGE, _LARGE
        for _ in range(_BISECTIONS):
            failed, is_too_large = _harm(case, family(sign * size), sizes)
            if failed:
                return failed
            low, high = (low, size) if is_too_large else (size, high)
            if low == high:
                break
            size = math.sqrt(low * high)
    return None


def _harm(case: Case, draw: Draw, sizes: dict[str, float]) -> tuple[Verdict | None, bool]:
    """The failure on this input, if there is one, and whether the true results were out of reach."""
    narrow, wide = (Balls(draw.values, strict=False, narrow=narrow) for narrow in (True, False))
    run = Run(case, narrow)
    if run.error or not narrow.has_left_range:
        return None, False
    truth = Run(case, wide)
    if truth.error or narrow.is_blurred or wide.is_blurred:
        return None, True
    floats = [x for x in truth.results.values() if x.dtype.names]
    if any((np.nan_to_num(abs(x["value"]), posinf=0) > _REPRESENTABLE).any() for x in floats):  # no kernel could do it
        return None, True
    if not (found := first_difference(run.results, truth.results, sizes, _HARM)):
        return None, any(np.isinf(x["radius"]).any() for x in floats)
    name, place, _ = found
    problem = f"is {shown(run.results[name][place])} in fp32 on {draw.name}"
    problem += f", but {shown(truth.results[name][place])} over the reals"
    problem += f"\nIt depends on {reason}" if (reason := cause(run, found)) else ""
    return failure(run, run.describe(name, place, problem), found), False
