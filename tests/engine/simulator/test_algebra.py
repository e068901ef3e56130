"""The canonical form is sound: random expressions keep their value, and unequal ones are never called equal."""

import math

from hypothesis import assume, example, given, settings
from hypothesis import strategies as st

from paper2kernel.simulator.numbers import algebra, stability

POINT = {"x": 0.7, "y": -1.3, "z": 0.2}
UNARY = {
    "exp": (algebra.exp, math.exp),
    "log": (algebra.log, math.log),
    "inverse": (algebra.inverse, lambda a: 1 / a),
    "neg": (lambda a: -a, lambda a: -a),
    "sqrt": (lambda a: algebra.power(algebra.atom("sqrt", a)), math.sqrt),
}
BINARY = {
    "add": (lambda a, b: a + b,) * 2,
    "mul": (lambda a, b: a * b,) * 2,
    "max": (lambda a, b: algebra.maximum([a, b]), max),
}
expressions = st.recursive(
    st.sampled_from([*POINT, 2, -1, 0.5]),
    lambda inner: (
        st.tuples(st.sampled_from(list(UNARY)), inner) | st.tuples(st.sampled_from(list(BINARY)), inner, inner)
    ),
    max_leaves=8,
)


def build(expression):
    """The expression's form, and its value at POINT computed directly."""
    if isinstance(expression, str):
        return algebra.power(algebra.atom("unknown", expression)), POINT[expression]
    if not isinstance(expression, tuple):
        return algebra.rational(expression), expression
    name, *operands = expression
    forms, values = zip(*map(build, operands), strict=True)
    assume(
        {"log": values[0], "sqrt": values[0], "inverse": abs(values[0]), "exp": 3 - abs(values[0])}.get(name, 1) > 0.1
    )
    on_forms, on_floats = (UNARY | BINARY)[name]
    return on_forms(*forms), on_floats(*values)


def value(number):
    return sum(
        c * math.prod(atom_value(atom) ** float(n) for atom, n in monomial) for monomial, c in number.terms.items()
    )


def atom_value(atom):
    match atom.kind:
        case "unknown":
            return POINT[atom.argument]
        case "exp":
            return math.exp(value(algebra.Number({atom.argument: 1})))
        case "max":
            return max(map(value, atom.argument))
    return {"sum": float, "log": math.log, "sqrt": math.sqrt}[atom.kind](value(atom.argument))


MANY = settings(max_examples=12 * settings().max_examples)


@MANY
@given(expressions)
@example(("log", ("add", ("exp", "x"), ("exp", "y"))))
@example(("log", ("inverse", ("add", ("exp", "x"), 2))))
@example(("exp", ("mul", -1, ("log", ("add", "x", 2)))))
@example(("max", ("mul", -1, ("max", "x", "y")), "y"))
@example(("mul", ("add", "x", "y"), ("mul", "z", ("inverse", ("add", "x", "y")))))
def test_a_form_has_the_value_and_the_sign_of_its_expression(expression):
    form, expected = build(expression)
    assert math.isclose(value(form), expected, rel_tol=1e-6, abs_tol=1e-8)
    assert form.sign is None or form.sign * expected > 0 or abs(expected) < 1e-9


@MANY
@given(expressions, expressions)
def test_the_zero_test(first, second):
    (a, a_value), (b, b_value) = build(first), build(second)
    assert not algebra.is_zero(a - b) or math.isclose(a_value, b_value, abs_tol=1e-9)
    assume(min(abs(a_value), abs(b_value)) > 0.1)
    assert algebra.is_zero(algebra.inverse(a) + algebra.inverse(b) - (a + b) * algebra.inverse(a * b))


def test_only_a_covering_maximum_certifies_an_exponent():
    x, y, z = (build(name)[0] for name in POINT)
    m, two = algebra.maximum([x, y]), algebra.rational(2)

    def certified(exponent):
        return stability.cannot_overflow(exponent, algebra.exp(exponent))

    assert all(map(certified, [x - m, two * (y - m), m - algebra.maximum([m, z])]))
    assert not any(map(certified, [x, m - x, z - m, x - two * m, z * (x - m), algebra.maximum([m, z]) - m]))
