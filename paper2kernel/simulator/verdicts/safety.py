"""The verdicts that need no formula: on a run's accesses, and on its hints to the compiler."""

import numpy as np

from ..errors import Unsupported
from .report import Verdict
from .runs import Run, element

STOPPED = Verdict("undecided", "the run stopped early")


def safety(run: Run) -> dict[str, Verdict]:
    """`in_bounds`, `written`, `race_free`, and `hints` if one is false."""
    verdicts = {"in_bounds": _in_bounds(run), "written": _written(run), "race_free": _race_free(run)}
    if false := run.audit.hints.false:
        verdicts["hints"] = Verdict("failed", "\n".join(f"{claim}, at {where}" for where, claim in false.items()))
    return verdicts


def _in_bounds(run: Run) -> Verdict:
    if run.error is None:
        return Verdict("passed", "every access is to an element of its own tensor")
    return STOPPED if isinstance(run.error, Unsupported) else Verdict("failed", str(run.error))


def _written(run: Run) -> Verdict:
    if run.error:
        return STOPPED
    for name, tensor in run.outputs.items():
        if len(missing := np.argwhere(run.shadow.unwritten(tensor))):
            return Verdict("failed", f"{element(name, missing[0].tolist())} is never written ({len(missing)} in all)")
    return Verdict("passed", "every element of every output is written")


def _race_free(run: Run) -> Verdict:
    if not run.error and (locations := run.machine.order_dependent()):  # a lock may guard what looks like a race
        reason = f"only one order of programs was run, and the order decides the atomic at {locations[0]}"
        return Verdict("undecided", reason)
    if race := next(filter(None, (launch.race() for launch in run.trace.launches)), None):
        if run.audit.stores_agree and not any(launch.race(among_stores=False) for launch in run.trace.launches):
            return Verdict("undecided", f"{race}\nOver the reals they store one value, so it may do no harm")
        return Verdict("failed", race)
    passed = Verdict("passed", "programs share an element only to read it, or for atomics that commute")
    return STOPPED if run.error else passed
