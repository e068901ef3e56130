"""A ball holds the true value of its expression, so that a counterexample is never the work of rounding."""

import operator

import mpmath
import numpy as np
from hypothesis import example, given, settings
from hypothesis import strategies as st

from paper2kernel.simulator.numbers.balls import Balls

TRUE = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "neg", "abs")},
    **{name: getattr(mpmath, name) for name in ("exp", "log", "sqrt", "tanh")},
    "div": operator.truediv,
    "max": max,
    "min": min,
}
UNARY, BINARY = ("neg", "abs", "exp", "log", "sqrt", "tanh"), ("add", "sub", "mul", "div", "max", "min")
expressions = st.recursive(
    st.sampled_from([0.0, 1.0, -1.0, 3.0, 0.1, 1e-20, -40.0, -800.0, 800.0, 1e30]),
    lambda inner: st.tuples(st.sampled_from(UNARY), inner) | st.tuples(st.sampled_from(BINARY), inner, inner),
    max_leaves=6,
)


def evaluate(domain, expression):
    """The ball, and the true value or None."""
    if isinstance(expression, float):
        return domain.numbers(np.array(expression)), mpmath.mpf(expression)
    name, *operands = expression
    balls, values = zip(*(evaluate(domain, operand) for operand in operands), strict=True)
    ball = domain.function(name, None)(*balls)
    if None in values or {"div": values[-1] == 0, "log": values[0] <= 0, "sqrt": values[0] < 0}.get(name):
        return ball, None
    is_beyond_our_digits = name in ("exp", "tanh") and abs(values[0]) > 1000
    return ball, None if is_beyond_our_digits else TRUE[name](*values)


@settings(max_examples=12 * settings().max_examples)
@given(expressions)
@example(("log", ("add", 1.0, ("exp", -40.0))))
@example(("div", ("sub", ("exp", 1e-20), 1.0), 1e-20))
@example(("log", ("exp", -800.0)))
@example(("div", 1.0, ("mul", ("exp", -800.0), 1e-20)))
@example(("div", ("exp", 800.0), ("exp", 800.0)))
@example(("sqrt", ("sub", ("mul", 3.0, ("div", 0.1, 3.0)), 0.1)))
@example(("div", 1.0, ("sub", ("tanh", -40.0), -1.0)))
def test_the_true_value_is_inside(expression):
    domain = Balls({}, strict=False)
    with np.errstate(all="ignore"), mpmath.workdps(2000):
        ball, true = evaluate(domain, expression)
        value, radius = (float(domain.opened(ball)[part]) for part in ("value", "radius"))
        assert true is None or abs(true - value) <= radius * (1 + 1e-9) + mpmath.mpf(10) ** -1500


def test_a_well_conditioned_result_is_tight():
    domain = Balls({}, strict=False)
    ball, true = evaluate(domain, ("div", ("exp", 3.0), ("add", ("exp", 0.1), ("exp", 3.0))))
    assert domain.opened(ball)["radius"] < 1e-14 * true
