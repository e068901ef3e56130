"""The gradients of the gated delta rule, a token at a time, from the recurrence itself."""

from typing import Any

from paper2kernel.proof import Eq, Proof, Term, as_matrix, define, diff, differentiate, exp, theorem

from ..linear_attention.backpropagation import (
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
from ..linear_attention.decays import (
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
from .forms import D, O, S, beta, decayed

share, phi = loss(S, O)


def _back(dS: Any, t: Term) -> Any:
    G = dS + Q[t].T @ dO[t]
    return exp(a[t]) * (G - K[t].T @ (beta[t] * (K[t] @ G)))


walk, dS = backwards(_back)
G = define("G", t, dS[t + 1] + Q[t].T @ dO[t])
Z = as_matrix(define("Z", i, K[i] @ G[i]), tokens, values)
dQ = as_matrix(define("dQ", i, dO[i] @ S[i + 1].T), tokens, keys)
dV = as_matrix(define("dV", i, beta[i] * Z[i]), tokens, values)
dK = as_matrix(define("dK", i, D[i] @ G[i].T - dV[i] @ decayed[i].T), tokens, keys)
dbeta = as_matrix(define(r"d\beta", i, Z[i] @ (V[i] - K[i] @ decayed[i]).T), tokens)
da = as_matrix(define("da", i, overlap(dS[i], S[i])), tokens)


def read(t: Term) -> Any:
    """What token t asks of the state: through its query, and through the key that looks up the old value."""
    return Q[t].T @ dO[t] - K[t].T @ dV[t]


@theorem("", Eq(dS[T], dfinal))
def last_gradient(proof: Proof) -> None:
    """The walk backwards starts from the final state's gradient."""
    start_backwards(proof, walk, dS)


@theorem("", Eq(dS[t], exp(a[t]) * (dS[t + 1] + read(t))), given=[t < T])
def step_back(proof: Proof) -> None:
    """Going back over a token adds what its query and its key ask for, and applies its decay."""
    proof.conclude("This is one pass of the loop.", by=[dV, Z, G, dS, walk[T - t]])


@theorem("", Eq(dS[s], owed(dS, read, t)), given=[s >= 0, s <= t, t <= T])
def state_gradient(proof: Proof) -> None:
    """A state's gradient holds a later state's, and what each token between asks for, under the decays between."""
    unroll_backwards(proof, dS, read, step_back)


_argument = Backpropagation(S, dS, share, last_gradient, step_back, (dV, Z, G))
_q, _k, _v, _a = Eq(diff(phi, Q), dQ), Eq(diff(phi, K), dK), Eq(diff(phi, V), dV), Eq(diff(phi, a), da)
_beta, _initial = Eq(diff(phi, beta), dbeta), Eq(diff(phi, initial), dS[0])


@theorem("gated_delta_rule.gradients", _q, given=_q.ranges)
def gradient_q(proof: Proof) -> None:
    """A query changes only its own output."""
    proof.conclude("No state depends on it.", by=[differentiate, dQ])


@theorem("gated_delta_rule.gradients", _v, given=_v.ranges)
def gradient_v(proof: Proof) -> None:
    """A share β of the value is written, so it gets that share of the gradient."""
    _argument.prove(proof, V[i, c], lambda t: dV[t, c])


@theorem("gated_delta_rule.gradients", _k, given=_k.ranges)
def gradient_k(proof: Proof) -> None:
    """A key's gradient has a term for writing, and one for looking up the old value."""
    _argument.prove(proof, K[i, f], lambda t: dK[t, f], by=[dK, D, decayed])


@theorem("gated_delta_rule.gradients", _beta, given=_beta.ranges)
def gradient_beta(proof: Proof) -> None:
    """β's gradient is the dot product of the error that it scales with the gradient of what is written."""
    _argument.prove(proof, beta[i], lambda t: dbeta[t], by=[dbeta, decayed])


@theorem("gated_delta_rule.gradients", _a, given=_a.ranges)
def gradient_a(proof: Proof) -> None:
    """A log decay's gradient is the overlap of the state that it scales with that state's gradient."""
    _argument.prove(proof, a[i], lambda t: da[t], by=[da, step_back.at({t: t})])


@theorem("gated_delta_rule.gradients", _initial, given=_initial.ranges)
def gradient_initial(proof: Proof) -> None:
    """The walk backwards ends with the initial state's gradient."""
    _argument.prove(proof, initial[f, c])
