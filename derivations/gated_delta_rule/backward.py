"""The same gradients a chunk at a time, as the kernels compute them."""

from paper2kernel.proof import Eq, Proof, Sum, decide, define, diag, exp, rowsum, split, theorem, tril

from ..linear_attention.backpropagation import dO
from ..linear_attention.backward import across, whole
from ..linear_attention.decays import (
    Gamma,
    K,
    Q,
    b,
    c,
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
from ..linear_attention.forms import P
from .forms import A, D, R, S, below, beta, decayed_in_chunk, state, state_in_chunk
from .gradients import G, Z, da, dbeta, dK, dQ, dS, dV, read, state_gradient
from .solving import X, inverts

_asked = Sum(i, b[n], b[n + 1], Gamma[i, j] * (Q[i].T @ dO[i]) - below[i, j] * (K[i].T @ dV[i]))


@theorem("", Eq(G[j], rho[n, j] * dS[b[n + 1]] + _asked), given=[*whole, in_chunk.covers(j)])
def gradient_in_chunk(proof: Proof) -> None:
    """What a token writes is read by its own query, by the chunk's later queries and keys, and by later chunks."""
    by = [G, state_gradient.at({s: j + 1, t: b[n + 1]}), rho]
    later = Sum(i, j + 1, b[n + 1], exp(g[i + 1] - g[j + 1]) * read(i))
    proof.equals(rho[n, j] * dS[b[n + 1]] + Q[j].T @ dO[j] + later, "Unroll to the chunk's end.", by=by)
    proof.conclude("The masks are 0 for earlier tokens.", by=[split(j), split(j + 1), Gamma, decide, decide])


dD = define("dD^{(@)}", n, diag(rho[n]) @ K[chunk] @ dS[b[n + 1]] + P[n].T @ dO[chunk])
_system = Eq(Z[chunk] + A[n].T @ Z[chunk], dD[n])


@theorem("gated_delta_rule.gradients", _system, given=[*whole, *_system.ranges])
def transposed_system(proof: Proof) -> None:
    """Z obeys the forward pass's equations, transposed: each row depends only on those after it."""
    proof.conclude("Put in the gradient of what each token writes.", by=[Z[i, c], gradient_in_chunk, dV, A, dD, P])


_solved = Eq(X[n].T @ dD[n], Z[chunk])


@theorem("gated_delta_rule.gradients", _solved, given=[*whole, *_solved.ranges])
def transposed_solution(proof: Proof) -> None:
    """The transpose of the forward pass's inverse solves them."""
    proof.equals(X[n].T @ (Z[chunk] + A[n].T @ Z[chunk]), "Put in the system.", by=transposed_system)
    proof.equals(X[n].T @ Z[chunk] + (A[n] @ X[n]).T @ Z[chunk], "Regroup.")
    proof.conclude("X is the inverse.", by=inverts)


_through = (diag(gamma[n]) @ Q[chunk]).T @ dO[chunk] - (diag(gamma[n]) @ K[chunk]).T @ dV[chunk]


@theorem("gated_delta_rule.gradients", Eq(dS[b[n]], gamma_C[n] * dS[b[n + 1]] + _through), given=whole)
def chunk_state_gradient(proof: Proof) -> None:
    """Two matrix products take the state's gradient back across a whole chunk."""
    proof.conclude("Unroll over the chunk.", by=[state_gradient.at({s: b[n], t: b[n + 1]}), gamma_C, gamma])


E = define("E^{(@)}", n, dO[chunk] @ D[chunk].T * Gamma[chunk, chunk])
F = define("F^{(@)}", n, -tril(Z[chunk] @ D[chunk].T * Gamma[chunk, chunk], -1))
dQ_state = define(r"\widetilde{dQ}^{(@)}", n, diag(gamma[n]) @ dO[chunk] @ S[b[n]].T)
dK_state = define(r"\widetilde{dK}^{(@)}", n, diag(rho[n]) @ D[chunk] @ dS[b[n + 1]].T)
dK_old = define(r"dK^{\mathrm{old}\,(@)}", n, -(diag(gamma[n]) @ dV[chunk] @ S[b[n]].T))
_scaled, _overlaps = diag(beta[chunk]) @ F[n], K[chunk] @ K[chunk].T

_q = Eq(dQ[chunk], dQ_state[n] + E[n] @ K[chunk])
_k = Eq(dK[chunk], dK_state[n] + dK_old[n] + E[n].T @ Q[chunk] + (_scaled + _scaled.T) @ K[chunk])
_beta = Eq(dbeta[chunk], rowsum(Z[chunk] * R[n]) + rowsum(F[n] * _overlaps))


@theorem("gated_delta_rule.gradients", _q, given=[*whole, *_q.ranges])
def chunk_gradient_q(proof: Proof) -> None:
    """A query's gradient has a part that goes through the entering state, and a part from within the chunk."""
    proof.conclude("Put in the state that each query reads.", by=[dQ, state_in_chunk, dQ_state, E])


@theorem("gated_delta_rule.gradients", _k, given=[*whole, *_k.ranges])
def chunk_gradient_k(proof: Proof) -> None:
    """A key's gradient has two parts that go through a state, and three from within the chunk."""
    by = [dK, gradient_in_chunk, decayed_in_chunk, dK_state, dK_old, E, F, dV]
    proof.conclude("Put in the gradient of what each key writes, and the state that it reads.", by=by)


@theorem("gated_delta_rule.gradients", _beta, given=[*whole, *_beta.ranges])
def chunk_gradient_beta(proof: Proof) -> None:
    """β's gradient has a part from R, and a part from what the key looks up within the chunk."""
    proof.conclude("Put in the state that each key reads.", by=[dbeta, decayed_in_chunk, R, F])


H = define("H^{(@)}", n, E[n] * (Q[chunk] @ K[chunk].T) + _scaled * _overlaps)
dlog_gamma = define(r"u^{(@)}", n, rowsum(Q[chunk] * dQ_state[n] + K[chunk] * dK_old[n]))
dlog_rho = define(r"w^{(@)}", n, rowsum(K[chunk] * dK_state[n]))
_a = Eq(da[t], across(S, dS, H[n], dlog_gamma[n], dlog_rho[n]))


@theorem("gated_delta_rule.gradients", _a, given=[*whole, in_chunk.covers(t)])
def chunk_decay_gradient(proof: Proof) -> None:
    """A decay's gradient adds up every path from a write before it to a read at or after it."""
    unrolled = [state.at({s: b[n], t: t}), state_gradient.at({s: t, t: b[n + 1]})]
    names = [H, E, F, dlog_gamma, dlog_rho, dQ_state, dK_state, dK_old, dV, gamma, rho, gamma_C, Gamma]
    proof.conclude("Unroll the state and its gradient, and multiply out.", by=[da, *unrolled, *names, decide, decide])
