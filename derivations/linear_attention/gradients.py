"""The gradients of linear attention, a token at a time, from the recurrence itself."""

from typing import Any

from paper2kernel.proof import Eq, Proof, Term, as_matrix, define, diff, differentiate, exp, theorem

from .backpropagation import (
    Backpropagation,
    backwards,
    dfinal,
    dO,
    loss,
    overlap,
    owed,
    start_backwards,
    unroll_backwards,
)
from .decays import (
    K,
    Q,
    T,
    V,
    a,
    c,
    f,
    i,
    initial,
    keys,
    s,
    t,
    tokens,
    values,
)
from .forms import O, S

share, phi = loss(S, O)


def read(t: Term) -> Any:
    """What token t's output asks of the state that it reads."""
    return Q[t].T @ dO[t]


walk, dS = backwards(lambda dS, t: exp(a[t]) * (dS + read(t)))
G = define("G", t, dS[t + 1] + read(t))
dQ = as_matrix(define("dQ", i, dO[i] @ S[i + 1].T), tokens, keys)
dK = as_matrix(define("dK", i, V[i] @ G[i].T), tokens, keys)
dV = as_matrix(define("dV", i, K[i] @ G[i]), tokens, values)
da = as_matrix(define("da", i, overlap(dS[i], S[i])), tokens)


@theorem("", Eq(dS[T], dfinal))
def last_gradient(proof: Proof) -> None:
    """The walk backwards starts from the final state's gradient."""
    start_backwards(proof, walk, dS)


@theorem("", Eq(dS[t], exp(a[t]) * (dS[t + 1] + read(t))), given=[t < T])
def step_back(proof: Proof) -> None:
    """Going back over a token adds what its output asks for, and applies its decay."""
    proof.conclude("This is one pass of the loop.", by=[dS, walk[T - t]])


@theorem("", Eq(dS[s], owed(dS, read, t)), given=[s >= 0, s <= t, t <= T])
def state_gradient(proof: Proof) -> None:
    """A state's gradient holds a later state's, and what each output between asks for, under the decays between."""
    unroll_backwards(proof, dS, read, step_back)


_argument = Backpropagation(S, dS, share, last_gradient, step_back, ())
_q, _k, _v, _a = Eq(diff(phi, Q), dQ), Eq(diff(phi, K), dK), Eq(diff(phi, V), dV), Eq(diff(phi, a), da)
_initial = Eq(diff(phi, initial), dS[0])


@theorem("linear_attention.gradients", _q, given=_q.ranges)
def gradient_q(proof: Proof) -> None:
    """A query changes only its own output."""
    proof.conclude("No state depends on it.", by=[differentiate, dQ])


@theorem("linear_attention.gradients", _v, given=_v.ranges)
def gradient_v(proof: Proof) -> None:
    """A value's gradient is what its key reads from the state's gradient."""
    _argument.prove(proof, V[i, c], lambda t: dV[t, c], by=[dV, G])


@theorem("linear_attention.gradients", _k, given=_k.ranges)
def gradient_k(proof: Proof) -> None:
    """A key's gradient is the same, with keys and values exchanged."""
    _argument.prove(proof, K[i, f], lambda t: dK[t, f], by=[dK, G])


@theorem("linear_attention.gradients", _a, given=_a.ranges)
def gradient_a(proof: Proof) -> None:
    """A log decay's gradient is the overlap of the state that it scales with that state's gradient."""
    _argument.prove(proof, a[i], lambda t: da[t], by=[da, step_back.at({t: t})])


_shortcut = Eq(da[t], da[t + 1] + Q[t] @ dQ[t].T - K[t] @ dK[t].T)


@theorem("linear_attention.gradients", _shortcut, given=[t >= 0, t < T])
def decay_shortcut(proof: Proof) -> None:
    """From one log decay's gradient to the one before, add the query's paths and take away the key's."""
    proof.conclude("Take one step of each loop, and multiply out.", by=[da, dQ, dK, G, step_back.at({t: t}), S])


@theorem("linear_attention.gradients", _initial, given=_initial.ranges)
def gradient_initial(proof: Proof) -> None:
    """The walk backwards ends with the initial state's gradient."""
    _argument.prove(proof, initial[f, c])
