"""The same gradients a chunk at a time, as the kernels compute them."""

from typing import Any

from paper2kernel.proof import Eq, Proof, Sum, Term, decide, define, diag, exp, rowsum, split, theorem

from .backpropagation import dO, overlap
from .decays import (
    Gamma,
    K,
    Q,
    T,
    V,
    b,
    chunk,
    g,
    gamma,
    gamma_C,
    i,
    in_chunk,
    j,
    n,
    rho,
    s,
    t,
)
from .forms import P, S, state, state_in_chunk
from .gradients import G, da, dK, dQ, dS, dV, read, state_gradient

whole = [n >= 0, b[n + 1] <= T]  # the chunk is part of the sequence
E = define("E^{(@)}", n, dO[chunk] @ V[chunk].T * Gamma[chunk, chunk])
H = define("H^{(@)}", n, E[n] * (Q[chunk] @ K[chunk].T))
dQ_state = define(r"\widetilde{dQ}^{(@)}", n, diag(gamma[n]) @ dO[chunk] @ S[b[n]].T)
dK_state = define(r"\widetilde{dK}^{(@)}", n, diag(rho[n]) @ V[chunk] @ dS[b[n + 1]].T)

_state = Eq(dS[b[n]], gamma_C[n] * dS[b[n + 1]] + (diag(gamma[n]) @ Q[chunk]).T @ dO[chunk])


@theorem("linear_attention.gradients", _state, given=whole)
def chunk_state_gradient(proof: Proof) -> None:
    """One matrix product takes the state's gradient back across a whole chunk."""
    proof.conclude("Unroll over the chunk.", by=[state_gradient.at({s: b[n], t: b[n + 1]}), gamma_C, gamma])


_asked = rho[n, j] * dS[b[n + 1]] + Sum(i, b[n], b[n + 1], Gamma[i, j] * read(i))


@theorem("", Eq(G[j], _asked), given=[*whole, in_chunk.covers(j)])
def gradient_in_chunk(proof: Proof) -> None:
    """What a token writes is read by its own output, by the chunk's later ones, and through the state that leaves."""
    by = [G, state_gradient.at({s: j + 1, t: b[n + 1]}), rho]
    later = Sum(i, j + 1, b[n + 1], exp(g[i + 1] - g[j + 1]) * read(i))
    proof.equals(rho[n, j] * dS[b[n + 1]] + read(j) + later, "Unroll to the chunk's end.", by=by)
    proof.conclude("The mask is 0 for earlier tokens.", by=[split(j), split(j + 1), Gamma, decide])


_q = Eq(dQ[chunk], dQ_state[n] + E[n] @ K[chunk])
_k = Eq(dK[chunk], dK_state[n] + E[n].T @ Q[chunk])
_v = Eq(dV[chunk], diag(rho[n]) @ K[chunk] @ dS[b[n + 1]] + P[n].T @ dO[chunk])


@theorem("linear_attention.gradients", _q & _k & _v, given=[*whole, *(_q & _v).ranges])
def chunk_gradients(proof: Proof) -> None:
    """Each gradient has a part that goes through a state, and a part from within the chunk."""
    proof.have(_q, "Put in the state that each token reads.", by=[dQ, state_in_chunk, dQ_state, E])
    proof.have(_k, "Put in the gradient of what each token writes.", by=[dK, gradient_in_chunk, dK_state, E])
    proof.have(_v, "The same.", by=[dV, gradient_in_chunk, P])


def across(S: Any, dS: Any, H: Any, dlog_gamma: Any, dlog_rho: Any) -> Term:
    """The gradient of a[t]: those of the logs of all the decays that α[t] is a factor of."""
    pairs = Sum(i, t, b[n + 1], Sum(j, b[n], t, H[i, j]))
    ends = Sum(i, t, b[n + 1], dlog_gamma[i]) + Sum(j, b[n], t, dlog_rho[j])
    return pairs + ends + gamma_C[n] * overlap(dS[b[n + 1]], S[b[n]])


dlog_gamma = define(r"u^{(@)}", n, rowsum(Q[chunk] * dQ_state[n]))
dlog_rho = define(r"w^{(@)}", n, rowsum(K[chunk] * dK_state[n]))
_a = Eq(da[t], across(S, dS, H[n], dlog_gamma[n], dlog_rho[n]))


@theorem("linear_attention.gradients", _a, given=[*whole, in_chunk.covers(t)])
def chunk_decay_gradient(proof: Proof) -> None:
    """A decay's gradient adds up every path from a write before it to a read at or after it."""
    unrolled = [state.at({s: b[n], t: t}), state_gradient.at({s: t, t: b[n + 1]})]
    names = [H, E, dlog_gamma, dlog_rho, dQ_state, dK_state, gamma, rho, gamma_C, Gamma, decide]
    proof.conclude("Unroll the state and its gradient to the chunk's edges, and multiply out.", [da, *unrolled, *names])
