"""Finds the comparisons of floats whose masks only choose between floats. Those need no outcome in exact mode.

A mask may get there by way of integers, as in `x * tl.where(x > 0, 1, 0)`.
"""

from .ir import Operation

_SHAPES = {"tt.splat", "tt.broadcast", "tt.expand_dims", "tt.reshape", "tt.trans"}
_LOGIC = {"arith.andi", "arith.ori", "arith.xori"}


def deferrable(function: Operation) -> set[int]:
    """The ids of those comparisons, and of every operation that could take their masks or such integers."""
    needs_integer: set[str] = set()  # values that some later operation must have in full
    needs_mask: set[str] = set()
    comparisons, others = set(), set()
    for op in reversed(list(function.walk())):
        becomes_floats = bool(op.results) and op.results[0] not in needs_integer
        may_stay_open = bool(op.results) and op.results[0] not in needs_mask
        adds = op.name in ("arith.addi", "arith.subi") and _is_wide_integer(op) and becomes_floats
        chooses = _takes_a_mask(op) and (op.types[-1].is_float or (_is_wide_integer(op) and becomes_floats))
        if not (adds or op.name == "arith.sitofp" or (op.name in _SHAPES and becomes_floats)):
            needs_integer.update(op.operands)
        if not (chooses or (op.name in _SHAPES | _LOGIC and may_stay_open)):
            needs_mask.update(op.operands)
        if adds or chooses or op.name == "arith.sitofp":
            others.add(id(op))
        elif op.name == "arith.cmpf" and may_stay_open:
            comparisons.add(id(op))
    return comparisons | others if comparisons else set()


def _takes_a_mask(op: Operation) -> bool:
    if op.name in ("arith.uitofp", "arith.extui"):
        return op.types[0].element == "i1"
    return op.name == "arith.select" and not op.types[-1].is_pointer


def _is_wide_integer(op: Operation) -> bool:
    return op.types[-1].element in ("i32", "i64")
