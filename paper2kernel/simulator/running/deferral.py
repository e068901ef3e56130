"""Finds the comparisons of floats whose masks only choose between floats. Those need no outcome in exact mode."""

from collections import defaultdict
from functools import cache

from .ir import Operation

_CARRIERS = {"arith.andi", "arith.ori", "arith.xori"}
_CARRIERS |= {"tt.splat", "tt.broadcast", "tt.expand_dims", "tt.reshape", "tt.trans"}


def deferrable(function: Operation) -> set[int]:
    """The ids of those comparisons, and of every operation that could take their masks."""
    users = defaultdict(list)
    for op in function.walk():
        for name in op.operands:
            users[name].append(op)

    @cache
    def may_stay_open(name: str) -> bool:
        return all(_chooses(op) or (op.name in _CARRIERS and may_stay_open(op.results[0])) for op in users[name])

    if not any(op.name == "arith.cmpf" for op in function.walk()):
        return set()
    return {
        id(op) for op in function.walk() if _chooses(op) or (op.name == "arith.cmpf" and may_stay_open(op.results[0]))
    }


def _chooses(op: Operation) -> bool:
    if op.name == "arith.uitofp":
        return op.types[0].element == "i1"
    return op.name == "arith.select" and op.types[-1].is_float and not op.types[-1].is_pointer
