"""The gradients of attention (Appendix B.2). By the chain rule, any loss acts like phi, the sum of dO times O."""

from paper2kernel.proof import (
    Eq,
    Matrix,
    Proof,
    Sum,
    Symbol,
    Term,
    Theorem,
    delta,
    diff,
    differentiate,
    exp,
    named,
    rowsum,
    theorem,
    within,
)

from .attention import K, L, N, N_q, O, P, Q, S, V, c, d, d_v, f, i, j, k, queries, tau, value_features

dO = Matrix("dO", queries, value_features)
phi = named(r"\phi", Sum(i, 0, N_q, Sum(c, 0, d_v, dO[i, c] * O[i, c])))

dV = named("dV", P.T @ dO)
dP = named("dP", dO @ V.T)
D = named("D", rowsum(dO * O))
dS = named("dS", P * (dP - D))
dQ = named("dQ", tau * dS @ K)
dK = named("dK", tau * dS.T @ Q)

query, key = within(i, N_q), within(j, N)


@theorem("flash_attention.gradient_v", Eq(diff(phi, V), dV), given=[key, within(c, d_v)])
def gradient_v(proof: Proof) -> None:
    """A value reaches every output row, with its probability as the weight."""
    proof.equals(Sum(i, 0, N_q, dO[i, c] * diff(O[i, c], V[j, c])), "The chain rule, through O.", by=differentiate)
    proof.equals(dV[j, c], "V[j, c] enters O[i, c] with the factor P[i, j].", by=[differentiate, dV])


@theorem("flash_attention.gradient_p", Eq(diff(phi, P), dP), given=[query, key])
def gradient_p(proof: Proof) -> None:
    """A probability reaches every feature of its own row."""
    proof.equals(Sum(c, 0, d_v, dO[i, c] * diff(O[i, c], P[i, j])), "The chain rule, through O.", by=differentiate)
    proof.equals(dP[i, j], "P[i, j] enters O[i, c] with the factor V[j, c].", by=[differentiate, dP])


@theorem("flash_attention.softmax_jacobian", Eq(diff(P[i, k], S[i, j]), P[i, k] * (delta(k, j) - P[i, j])), given=[key])
def softmax_jacobian(proof: Proof) -> None:
    """Raising a score raises its own probability, and lowers its whole row through the denominator."""
    proof.equals(
        exp(S[i, k]) * delta(k, j) / L[i] - exp(S[i, k]) * exp(S[i, j]) / L[i] ** 2,
        "The quotient rule.",
        by=differentiate,
    )
    proof.equals(P[i, k] * (delta(k, j) - P[i, j]), "Each quotient is a probability.", by=P)


@theorem("flash_attention.row_term", Eq(rowsum(P * dP), D))
def row_term(proof: Proof) -> None:
    """A sum over all N keys equals a sum over d features, which needs no row of P."""
    proof.equals(rowsum(P * (dO @ V.T)), "Put in dP.", by=dP)
    proof.equals(rowsum(dO * (P @ V)), "Swap the sum over keys with the sum over features.")
    proof.equals(D, "P V is the output.", by=[D, O])


@theorem("flash_attention.gradient_s", Eq(diff(phi, S), dS), given=[query, key])
def gradient_s(proof: Proof) -> None:
    """Each entry of dS needs only its own probability, its own dP and the row's D."""
    proof.equals(
        Sum(k, 0, N, diff(phi, P[i, k]) * diff(P[i, k], S[i, j])),
        "The chain rule, through row i of P.",
        by=differentiate,
    )
    proof.equals(
        Sum(k, 0, N, dP[i, k] * P[i, k] * (delta(k, j) - P[i, j])),
        "Put in dP and the Jacobian.",
        by=[gradient_p, softmax_jacobian],
    )
    proof.equals(P[i, j] * (dP[i, j] - Sum(k, 0, N, P[i, k] * dP[i, k])), "The delta picks out one term.")
    proof.equals(dS, "The sum that is left is D.", by=[row_term, dS])


@theorem("flash_attention.gradient_q", Eq(diff(phi, Q), dQ), given=[query, within(f, d)])
def gradient_q(proof: Proof) -> None:
    """A query reaches the loss through its row of scores."""
    proof.equals(
        Sum(j, 0, N, diff(phi, S[i, j]) * diff(S[i, j], Q[i, f])),
        "The chain rule, through row i of S.",
        by=differentiate,
    )
    proof.equals(dQ[i, f], "Q[i, f] enters S[i, j] with the factor τ K[j, f].", by=[gradient_s, differentiate, dQ])


@theorem("flash_attention.gradient_k", Eq(diff(phi, K), dK), given=[key, within(f, d)])
def gradient_k(proof: Proof) -> None:
    """A key reaches the loss through its column of scores."""
    proof.equals(
        Sum(i, 0, N_q, diff(phi, S[i, j]) * diff(S[i, j], K[j, f])),
        "The chain rule, through column j of S.",
        by=differentiate,
    )
    proof.equals(dK[j, f], "K[j, f] enters S[i, j] with the factor τ Q[i, f].", by=[gradient_s, differentiate, dK])


def back_through_the_product(
    proof: Proof, loss: Term, scores: Symbol, gradient: Theorem, dQ: Symbol, dK: Symbol
) -> None:
    """The steps of the last two theorems, for a variant whose scores have the `gradient` that this theorem gives."""
    proof.start(diff(loss, Q[i, f]))
    row = Sum(j, 0, N, diff(loss, scores[i, j]) * tau * K[j, f])
    proof.equals(row, "The chain rule, through row i of S.", by=differentiate)
    proof.equals(dQ[i, f], "Put in dS.", by=[gradient, dQ])
    proof.start(diff(loss, K[j, f]))
    column = Sum(i, 0, N_q, diff(loss, scores[i, j]) * tau * Q[i, f])
    proof.equals(column, "The chain rule, through column j of S.", by=differentiate)
    proof.equals(dK[j, f], "Put in dS.", by=[gradient, dK])
