"""The gradients with a bias, a mask and dropout, and the tiled loops that add them up (Algorithm 4).

No theorem here asks that a row have a visible key.
"""

from paper2kernel.proof import (
    Eq,
    ForAll,
    Matrix,
    Proof,
    Sum,
    diag,
    diff,
    differentiate,
    exp,
    loop,
    named,
    rowsum,
    split,
    theorem,
    within,
)

from .attention import (
    K,
    N_q,
    Q,
    T_c,
    T_r,
    V,
    a,
    b,
    c,
    d,
    d_v,
    f,
    features,
    i,
    j,
    keys,
    keys_covered,
    queries,
    queries_covered,
    r,
    row_tile,
    t,
    tau,
    tile,
    value_features,
)
from .gradients import dO, key, query
from .masked import A, B, L, O, P, S, Z, logsumexp, normalizer_is_positive

phi = named(r"\phi", Sum(i, 0, N_q, Sum(c, 0, d_v, dO[i, c] * O[i, c])))

dV = named("dV", (P * Z).T @ dO)
dP = named("dP", Z * (dO @ V.T))
D = named("D", rowsum(dO * O))
dS = named("dS", P * (dP - D))
dQ = named("dQ", tau * dS @ K)
dK = named("dK", tau * dS.T @ Q)


def rows_are_sound(proof: Proof) -> None:
    proof.have(ForAll(i, 0, N_q, L[i] > 0), "No row divides by zero.", by=normalizer_is_positive)


@theorem("flash_attention.row_term_dropout", Eq(rowsum(P * dP), D))
def row_term(proof: Proof) -> None:
    """D keeps its short form, if O is the output after dropout and dP includes dropout's factor."""
    proof.recall(normalizer_is_positive, "The row is defined.")
    proof.equals(rowsum(dO * ((P * Z) @ V)), "Put in dP, and swap the sums.", by=dP)
    proof.equals(D, "The factor has moved from dP to the output.", by=[D, O])


@theorem("flash_attention.gradient_s", Eq(diff(phi, S), dS), given=[query, key])
def gradient_s(proof: Proof) -> None:
    """dS keeps its form. It is 0 at a masked key, because P is."""
    rows_are_sound(proof)
    proof.equals(P * (dP - rowsum(P * dP)), "The quotient rule.", by=[differentiate, dP, P])
    proof.equals(dS, "The sum is D.", by=[row_term, dS])


@theorem("flash_attention.gradient_bias", Eq(diff(phi, B), dS), given=[query, key])
def gradient_bias(proof: Proof) -> None:
    """The gradient of the bias is dS."""
    rows_are_sound(proof)
    proof.equals(diff(phi, S[i, j]), "The bias is added to one score.", by=differentiate)
    proof.equals(dS, "That gradient is known.", by=gradient_s)


dLambda = Matrix(r"d\Lambda", queries)


@theorem(
    "flash_attention.gradient_bias",
    Eq(diff(phi + dLambda.T @ logsumexp, S), P * (dP - (D - dLambda))),
    given=[query, key],
)
def gradient_through_logsumexp(proof: Proof) -> None:
    """If the loss also uses the logsumexp, only D changes."""
    rows_are_sound(proof)
    proof.equals(diff(phi, S) + diag(dLambda) @ P, "The logsumexp's gradient is P.", by=[differentiate, P])
    proof.conclude("P is a common factor.", by=[gradient_s, dS])


@theorem("flash_attention.gradient_v", Eq(diff(phi, V), dV), given=[key, within(c, d_v)])
def gradient_v(proof: Proof) -> None:
    """dV uses the probabilities after dropout."""
    rows_are_sound(proof)
    proof.conclude("V[j, c] enters O[i, c] with its probability after dropout as the factor.", by=[differentiate, dV])


@theorem("flash_attention.gradient_q", Eq(diff(phi, Q), dQ), given=[query, within(f, d)])
def gradient_q(proof: Proof) -> None:
    """Under a mask and dropout, dQ keeps its form."""
    rows_are_sound(proof)
    proof.equals(tau * diff(phi, S) @ K, "The chain rule, through the rows of S.", by=differentiate)
    proof.equals(dQ[i, f], "Put in dS.", by=[gradient_s, dQ])


@theorem("flash_attention.gradient_k", Eq(diff(phi, K), dK), given=[key, within(f, d)])
def gradient_k(proof: Proof) -> None:
    """Under a mask and dropout, dK keeps its form."""
    rows_are_sound(proof)
    proof.equals(tau * diff(phi, S).T @ Q, "The chain rule, through the columns of S.", by=differentiate)
    proof.equals(dK[j, f], "Put in dS.", by=[gradient_s, dK])


# The tiled loops see no stored P. They recompute it from the scores and the saved logsumexp.
P_again = named(r"\hat P", A * exp(S - logsumexp))
dS_again = named(r"d\hat S", P_again * (dP - D))

_for_dQ = tau * dS_again[:, tile] @ K[tile]
_for_dK = tau * dS_again[row_tile].T @ Q[row_tile]
_for_dV = (P_again[row_tile] * Z[row_tile]).T @ dO[row_tile]
dQ_run = loop("dQ^{(@)}", t, shape=(queries, features), start=0, step=lambda dQ: dQ[t] + _for_dQ)
dK_run = loop("dK^{(@)}", r, shape=(keys, features), start=0, step=lambda dK: dK[r] + _for_dK)
dV_run = loop("dV^{(@)}", r, shape=(keys, value_features), start=0, step=lambda dV: dV[r] + _for_dV)


@theorem("flash_attention.logsumexp", Eq(P_again, P) & Eq(dS_again, dS))
def recomputation(proof: Proof) -> None:
    """The recomputed tile is the one that the forward pass used."""
    proof.recall(normalizer_is_positive, "The logsumexp is defined.")
    proof.conclude("Subtracting a log divides.", by=[dS_again, dS, P_again, P, logsumexp])


@theorem("flash_attention.algorithm_4", Eq(dQ_run[t], tau * dS[:, : b[t]] @ K[: b[t]]), given=[t >= 0])
def query_loop(proof: Proof) -> None:
    """After t key blocks, dQ holds the share of those keys."""
    proof.recall(normalizer_is_positive, "The row is defined.")
    base, step = proof.induction(t)
    base.conclude("It starts at 0.", by=dQ_run)
    step.conclude("The new block joins the sum.", by=[dQ_run, recomputation, step.hypothesis, split(b[t])])


@theorem(
    "flash_attention.algorithm_4",
    Eq(dK_run[r], tau * dS[: a[r]].T @ Q[: a[r]]) & Eq(dV_run[r], (P * Z)[: a[r]].T @ dO[: a[r]]),
    given=[r >= 0],
)
def key_loop(proof: Proof) -> None:
    """After r query blocks, dK and dV hold the shares of those queries."""
    proof.have(ForAll(i, 0, a[r], L[i] > 0), "No row divides by zero.", by=normalizer_is_positive)
    base, step = proof.induction(r)
    base.conclude("Both start at 0.", by=[dK_run, dV_run])
    step.have(ForAll(i, 0, a[r + 1], L[i] > 0), "Nor does a new one.", by=normalizer_is_positive)
    step.conclude("The new block joins the sums.", by=[dK_run, dV_run, recomputation, step.hypothesis, split(a[r])])


@theorem(
    "flash_attention.backward",
    Eq(dQ_run[T_c], diff(phi, Q)) & Eq(dK_run[T_r], diff(phi, K)) & Eq(dV_run[T_r], diff(phi, V)),
    given=[keys_covered, queries_covered, query, key, within(f, d), within(c, d_v)],
)
def tiled_backward(proof: Proof) -> None:
    """A loop over keys for dQ and a loop over queries for dK and dV give the gradients. Neither needs the other."""
    rows_are_sound(proof)
    (for_q, for_k), for_v = proof.goal.args[0].args, proof.goal.args[1]
    proof.have(for_q, "The first loop ends with every key.", by=[query_loop, gradient_q, dQ, keys_covered])
    proof.have(for_k, "The second ends with every query,", by=[key_loop, gradient_k, dK, queries_covered])
    proof.have(for_v, "for both of its results.", by=[key_loop, gradient_v, dV, queries_covered])
