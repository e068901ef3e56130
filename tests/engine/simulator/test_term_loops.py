"""`Terms` computes loops and products as the proofs' own evaluator does."""

import numpy as np
import pytest

from paper2kernel.proof import (
    Abs,
    Axis,
    Edges,
    Matrix,
    Max,
    Prod,
    Size,
    Sum,
    block,
    cos,
    evaluate,
    exp,
    identity,
    indices,
    inf,
    inverse,
    loop,
    sigmoid,
    sin,
    sqrt,
    tanh,
    tril,
    where,
)
from paper2kernel.simulator import Terms
from paper2kernel.simulator.numbers.balls import Balls
from paper2kernel.simulator.numbers.reals import Reals

i, j, f, t = indices("i j f t")
N, b = Size("N"), Edges("b")
rows, columns = Axis(i, N), Axis(j, Size("d"))
K, x = Matrix("K", rows, columns), Matrix("x", rows)
m = loop("m", t, start=-inf, step=lambda m: Max(m[t], x[t]))
d = loop("d", t, start=0, step=lambda d: d[t] * exp(m[t] - m[t + 1]) + exp(x[t] - m[t + 1]))
S = loop("S", t, shape=(columns, columns), start=0, step=lambda S: S[t] + K[t].T @ (K[t] - K[t] @ S[t]) / 8)
solved = loop("u", t, start=0, step=lambda u: x[t] - Sum(f, 0, t, x[f] * u[f + 1]) / 9)
chunk = K[block(b, t)]
T = inverse("T", identity(chunk.axes[0]) + tril(chunk @ chunk.T, -1), per=t)
CASES = {
    "from minus infinity": (d[i + 1], {i: 40}),
    "a matrix whose entry reads a whole column": (S[40, 1, j], {j: 3}),
    "every pass of a matrix": (S[t, i, j], {t: 5, i: 3, j: 3}),
    "every earlier pass": (solved[i + 1], {i: 20}),
    "the inverse of each block": (T[t, b[t] + i, b[t] + j], {t: 2, i: 3, j: 3}),
    "a product that may be empty": (Prod(f, j, i, x[f]), {i: 4, j: 4}),
    "a condition that guards an index": (where(i >= 1, x[i - 1], 0), {i: 4}),
    "each function": (sqrt(Abs(x[i])) + tanh(x[i]) * sin(x[i]) - sigmoid(x[i]) * cos(x[i]) + 3**i, {i: 4}),
}


def on_balls(term, over):
    random, balls = np.random.default_rng(0), Balls(None, strict=False)
    floats = {K: random.normal(size=(40, 3)), x: random.normal(size=40)}
    others = {N: 40, columns.high: 3, b: [0, 3, 7]}
    terms = Terms({key: Reals(balls, balls.numbers(value)) for key, value in floats.items()} | others)
    return balls.opened(terms(term, over).values)["value"], floats | others


@pytest.mark.parametrize(("term", "over"), CASES.values(), ids=CASES)
def test_it_agrees_with_evaluate(term, over):
    found, values = on_balls(term, over)
    np.testing.assert_allclose(found, evaluate(term, values, over), rtol=1e-6, atol=1e-9)


def test_a_loop_of_many_passes_does_not_exhaust_the_stack():
    halving = loop("h", t, start=0, step=lambda h: h[t] / 2 + x[t % 40])
    found, values = on_balls(halving[1500], {})
    assert found == pytest.approx(evaluate(halving[1500], values))


def test_a_loop_that_reads_ahead_is_refused():
    with pytest.raises(IndexError, match="still to come"):
        on_balls(loop("a", t, start=0, step=lambda a: a[2 * t])[3], {})
