"""The gated delta rule is linear attention with corrected values, and a triangular solve gives a chunk of them."""

from typing import Any

from paper2kernel.proof import (
    Eq,
    Matrix,
    Proof,
    Sum,
    as_matrix,
    decide,
    define,
    diag,
    exp,
    loop,
    split,
    theorem,
    tril,
)

from ..linear_attention.decays import (
    Gamma,
    K,
    Q,
    V,
    a,
    b,
    c,
    chunk,
    gamma,
    gamma_C,
    i,
    in_chunk,
    initial,
    j,
    keys,
    n,
    one_more_decay,
    rho,
    s,
    t,
    tokens,
    values,
)
from ..linear_attention.forms import P, held, leaving, see, seen, unroll

beta = Matrix(r"\beta", tokens)


def _next(S: Any) -> Any:
    decayed = exp(a[t]) * S[t]
    return decayed + K[t].T @ (beta[t] * (V[t] - K[t] @ decayed))


S = loop("S", t, shape=(keys, values), start=initial, step=_next)
O = as_matrix(define("O", i, Q[i] @ S[i + 1]), tokens, values)
decayed = define(r"\bar S", t, exp(a[t]) * S[t])
D = as_matrix(define("D", i, beta[i] * (V[i] - K[i] @ decayed[i])), tokens, values)


@theorem("gated_delta_rule.triangular_solve", Eq(S[t + 1], exp(a[t]) * S[t] + K[t].T @ D[t]), given=[t >= 0])
def corrected_values(proof: Proof) -> None:
    """A step of the delta rule is a step of linear attention, with D in place of V."""
    proof.conclude("D is what the step writes.", by=[S, D, decayed])


_lacks = Eq(V[t] - K[t] @ S[t + 1], (1 - beta[t] * (K[t] @ K[t].T)) * (V[t] - K[t] @ decayed[t]))


@theorem("gated_delta_rule.overwriting", _lacks, given=[t >= 0])
def what_is_lacking(proof: Proof) -> None:
    """A step makes up a share of what its key lacks: β times the key's squared length."""
    proof.conclude("The key reads its own write, times its dot product with itself.", by=[S, decayed])


@theorem("", Eq(S[t], held(S, D, t)), given=[s >= 0, s <= t])
def state(proof: Proof) -> None:
    """The state holds an earlier state and the corrected values since, under all the decays since."""
    unroll(proof, S, D, corrected_values.at({t: t}))


@theorem("", seen(S, D), given=[n >= 0, in_chunk.covers(i)])
def state_in_chunk(proof: Proof) -> None:
    """A query reads the state that entered its chunk, and what the chunk has written so far."""
    see(proof, state)


below = tril(Gamma, -1)
_met = gamma[n, i] * S[b[n]] + Sum(j, b[n], b[n + 1], below[i, j] * (K[j].T @ D[j]))


@theorem("", Eq(decayed[i], _met), given=[n >= 0, in_chunk.covers(i)])
def decayed_in_chunk(proof: Proof) -> None:
    """A key reads the same, but for what its own token writes."""
    by = [decayed, state.at({s: b[n], t: i}), gamma, split(i), Gamma, decide, decide, one_more_decay.at({t: i})]
    proof.conclude("Unroll from the chunk's start, and decay once more.", by=by)


lookups = diag(beta[chunk]) @ (K[chunk] @ K[chunk].T * Gamma[chunk, chunk])
A = define("A^{(@)}", n, tril(lookups, -1))


def residual(entering: Any) -> Any:
    """What each value lacks in the state that enters chunk n."""
    return V[chunk] - diag(gamma[n]) @ K[chunk] @ entering


R = define("R^{(@)}", n, residual(S[b[n]]))
_system = Eq(D[chunk] + A[n] @ D[chunk], diag(beta[chunk]) @ R[n])


@theorem("gated_delta_rule.triangular_solve", _system, given=[n >= 0, *_system.ranges])
def triangular_system(proof: Proof) -> None:
    """A chunk's corrected values obey linear equations, in which each depends only on those before it."""
    proof.conclude("Put in the state that each key reads.", by=[D[i, c], decayed_in_chunk, A, R])


_output = Eq(O[chunk], diag(gamma[n]) @ Q[chunk] @ S[b[n]] + P[n] @ D[chunk])


@theorem("gated_delta_rule.chunkwise", _output, given=[n >= 0, *_output.ranges])
def chunk_output(proof: Proof) -> None:
    """A chunk's outputs come from the state that enters it, and from attention to its corrected values."""
    proof.conclude("Multiply each query by the state that it reads.", by=[O, state_in_chunk, P])


@theorem("gated_delta_rule.chunkwise", Eq(S[b[n + 1]], leaving(S[b[n]], D[chunk])), given=[n >= 0])
def chunk_state(proof: Proof) -> None:
    """One matrix product takes the state across a whole chunk."""
    proof.conclude("Unroll from the chunk's start to its end.", by=[state.at({s: b[n], t: b[n + 1]}), gamma_C, rho])
