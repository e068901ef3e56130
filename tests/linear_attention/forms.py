"""What the tests of both recurrences share: the oracle for one head, and the kernels as `verify` takes them."""

from dataclasses import replace

import numpy as np
import torch

from paper2kernel.simulator import Scalar, padded, verify
from paper2kernel.workspace.impl.recurrence import backward, forward, layout, steps
from paper2kernel.workspace.oracles.recurrences import recurrence


def by_autograd(case):
    """One head's output and final state, and then its gradients, from the recurrence in PyTorch."""
    exact = replace(case, dtype=torch.float64).build().run(lambda **inputs: recurrence(**inputs, scale=1.0), "cpu")
    O, S, *gradients = (x[0, 0] if "state" in name else x[0, :, 0] for name, x in exact.items())
    return (O, S), tuple(gradients)


def unknowns(T, K, V, *, delta, batch=1, key_heads=1, group=1, gradients=False):
    """The scale, q, k, v, log α, β for the delta rule, and the state; then dO and the final state's gradient."""
    tokens, state = (batch, T, key_heads * group), (batch, key_heads * group, K, V)
    shapes = [(batch, T, key_heads, K)] * 2 + [(*tokens, V), tokens] + [tokens] * delta + [state]
    shapes += [(*tokens, V), state] * gradients
    return Scalar(0.5), *(padded(*shape, gap=1 + n % 3) for n, shape in enumerate(shapes))


def _inputs(scale, q, k, v, log_decay, *rest):
    return layout.Inputs(q, k, v, log_decay, rest[0] if len(rest) == 2 else None, rest[-1], scale)


def chunkwise_kernels(plan):
    return lambda *x: forward.forward(_inputs(*x), plan)


def steps_kernel(BV):
    return lambda *x: steps.steps(_inputs(*x), BV)


def backward_kernels(plan):
    return lambda *x: tuple(dx for dx in backward.backward(_inputs(*x[:-2]), *x[-2:], plan) if dx is not None)


def _each_head(function, scale, q, k, v, rest, states):
    """The function's results for all heads. `states` says where in `rest` the states are, counted from its end."""
    group = v.shape[2] // k.shape[2]

    def head(b, h):
        others = (x[b, h] if n - len(rest) in states else x[b, :, h] for n, x in enumerate(rest))
        return function(scale * q[b, :, h // group], k[b, :, h // group], v[b, :, h], *others)

    found = [[head(b, h) for h in range(v.shape[2])] for b in range(len(v))]
    *of_tokens, state = (np.stack([np.stack([x[n] for x in row]) for row in found]) for n in range(len(found[0][0])))
    return *(x.swapaxes(1, 2) for x in of_tokens), state


def forward_formula(one_head):
    """One head's outputs and final state, in the kernels' layout."""
    return lambda scale, q, k, v, *rest: _each_head(one_head, scale, q, k, v, rest, states=[-1])


def backward_formula(one_head):
    """One head's gradients, in the kernels' layout."""

    def formula(scale, q, k, v, *rest):
        dq, *others = _each_head(one_head, scale, q, k, v, rest, states=[-3, -1])
        return scale * dq, *others

    return formula


def require(kernels, formula, *inputs):
    """Every verdict, for log decays that are not positive. Under positive ones the state does overflow."""
    report = verify(kernels, formula, *inputs, domains={4: "nonpositive"})
    assert all(verdict.status == "passed" for verdict in report.verdicts.values()), str(report)
