"""What an atomic does to memory, and whether two of them give the same in either order."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .integers import INTEGER_OPERATIONS
from .ir import Array

ON_INTEGERS: dict[str, Callable[..., Array]] = {
    **{name: INTEGER_OPERATIONS[f"arith.{name}i"] for name in ("add", "and", "or", "xor")},
    **{name: INTEGER_OPERATIONS[f"arith.{name}si"] for name in ("max", "min")},
    **{f"u{name}": INTEGER_OPERATIONS[f"arith.{name}ui"] for name in ("max", "min")},
}


class Update(NamedTuple):
    """An atomic's operation, as the IR names it, and its operand in each lane that the mask let through."""

    name: str
    operands: Array


def commute(first: Update, second: Update) -> bool:
    """Whether updates of one element commute, whatever it holds, for every pair of their operands.

    Equal operations do. Others may: `or` and `and` on different bits, or the `max` and `umin` that make up a maximum
    of floats. An exchange has no answer here, since the order of programs decides it in any case.
    """
    if first.name == second.name or {first.name, second.name} & {"exch", "cas"}:
        return True
    if first.name not in ON_INTEGERS or second.name not in ON_INTEGERS:
        return False
    f, g = ON_INTEGERS[first.name], ON_INTEGERS[second.name]
    a, b = np.broadcast_arrays(np.unique(first.operands)[:, None], np.unique(second.operands))
    limits = np.iinfo(a.dtype)
    states = [a, b, a - b, b - a, *(np.full_like(a, value) for value in (0, -1, limits.min, limits.max))]
    return all(np.array_equal(g(f(state, a), b), f(g(state, b), a)) for state in states)
