"""The rules that unfold a definition and certify a loop, on enumerated small ones."""

from contextlib import suppress
from functools import partial
from itertools import product
from random import Random

import pytest

from paper2kernel.proof import (
    BigMax,
    ForAll,
    Max,
    ProofError,
    Sum,
    Undefined,
    define,
    exp,
    inf,
    log,
    loop,
    where,
)
from paper2kernel.proof.core import rules
from paper2kernel.proof.core.terms import assign
from paper2kernel.workspace.tests.engine.proof.enumeration import (
    CONTEXTS,
    A,
    N,
    World,
    a,
    b,
    d,
    guarded,
    harmonic,
    i,
    j,
    k,
    lagging,
    latest,
    m,
    n,
    peeking,
    share,
    solved,
    swallowing,
    too_far,
    value,
    x,
    y,
)


def test_a_loop_is_unfolded_only_where_it_looks_back(sweep):
    entries = [f[at] for f in (solved, peeking, guarded, too_far) for at in (0, 1, 2, 3, n, n + 1)]
    sweep(rules.unfold, product(CONTEXTS[:3], entries), 72)
    for entry, context in product((peeking[2], peeking[n + 1], too_far[1], too_far[n + 1]), CONTEXTS[:3]):
        with pytest.raises(ProofError):  # the evaluator gives these no value, so the sweep cannot call them false
            rules.unfold(context, entry)


def test_unfold(sweep):
    defined = (m, d, lagging, harmonic, latest, swallowing, share)
    entries = [f[at] for f in defined for at in (0, 1, 2, 3, n, n + 1, n - 1, k, b[n])]
    sweep(rules.unfold, product([*CONTEXTS, (n >= 2,), (n >= 3,), (Sum(i, 0, N, A[i] * exp(x[i])) > 0,)], entries), 400)


class StrictWorld(World):
    """Minus infinity is allowed as a start, and as no pass."""

    def compute(self, symbol, position):
        result = super().compute(symbol, position)
        if symbol.is_loop and position[0] > 0 and not abs(result) < inf:
            raise Undefined("a pass is not a number")
        return result


def small_loops():
    """Steps that divide, take logs, read other loops and other rows, and swallow operands in each way that there is."""
    renamed = define("M", j, m[j])
    reads = [x[j], y, 1 / y, 1 / (j - 1), 1 / (j + 1), 1 / (k - j), 1 / i, log(x[j]), BigMax(a, 0, j, x[a])]
    reads += [m[j], m[j + 1], m[j - 1], m[i], m[0], renamed[j], d[j], lagging[j], harmonic[j + 1], swallowing[j]]
    reads += [where(j >= 1, m[j], 0), where(j >= 1, m[j - 1], 0), Sum(a, 0, j, m[a + 1]), Sum(a, 0, j, 1 / a)]
    steps = [
        lambda f, u: f[j, i] + u,
        lambda f, u: f[j, i - 1] + u,
        lambda f, u: Sum(a, 0, 2, f[j, a]) + u,
        lambda f, u: Sum(a, 0, j, f[a, i]) + u,
        lambda f, u: f[j - 1, i] + u,
        lambda f, u: Max(f[j, i], u),
        lambda f, u: exp(f[j, i] - u),
        lambda f, u: exp(m[j] - u),
        lambda f, u: exp(m[j] * exp(u)),
        lambda f, u: where(j < 1, exp(m[j] - u), 1 / f[j, i]),
    ]
    for start, step, read in product((0, -inf, 1 / i, m[i]), steps, reads):
        yield partial(loop, "f", (j, i), start=start, step=partial(step, u=assign(read, [k.value], [N])))


def test_a_loop_that_is_certified_has_a_value_in_every_pass(request):
    contexts = [(n >= 0,), (n >= 1,), (n >= 1, k >= 1, y > 0), (n >= 1, n <= 1, k >= 1, ForAll(a, 0, n, x[a] > 0))]
    worlds = [StrictWorld(*point) for point in product((0, 1, 2, 3), (-1, 0, 1, 2), (0, 1, 2))]
    cases, accepted = list(product(small_loops(), contexts)), 0
    deep = request.config.getoption("--hypothesis-profile") == "deep"
    for make, context in cases if deep else Random(0).sample(cases, 350):
        entry = make()[n, k]
        with suppress(ProofError):
            rules.certify(context, entry <= entry, rules.arithmetic(context, entry <= entry))
            accepted += 1
            for world in worlds:
                assert not all(map(world, context)) or value(world, entry) is not None, (context, entry.value)
    assert accepted >= 40
