"""The gradients with a bias, a mask and dropout, and the tiled loops that add them up (Algorithm 4).

No theorem here asks that a row have a visible key.
"""

from paper2kernel.proof import (
    Array,
    Eq,
    ForAll,
    Proof,
    Sum,
    Term,
    define,
    diff,
    differentiate,
    exp,
    loop,
    named,
    split,
    theorem,
    within,
)

from .attention import (
    K,
    N,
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
    i,
    j,
    keys_covered,
    over_block,
    queries_covered,
    r,
    t,
    tau,
)
from .gradients import dO, key, query
from .masked import A, B, L, O, P, S, Z, logsumexp, normalizer_is_positive

phi = named(r"\phi", Sum(i, 0, N_q, Sum(c, 0, d_v, dO[i, c] * O[i, c])))

dV = define("dV", (j, c), Sum(i, 0, N_q, P[i, j] * Z[i, j] * dO[i, c]))
dP = define("dP", (i, j), Z[i, j] * Sum(c, 0, d_v, dO[i, c] * V[j, c]))
D = define("D", i, Sum(c, 0, d_v, dO[i, c] * O[i, c]))
dS = define("dS", (i, j), P[i, j] * (dP[i, j] - D[i]))
dQ = define("dQ", (i, f), tau * Sum(j, 0, N, dS[i, j] * K[j, f]))
dK = define("dK", (j, f), tau * Sum(i, 0, N_q, dS[i, j] * Q[i, f]))


def rows_are_sound(proof: Proof) -> None:
    proof.have(ForAll(i, 0, N_q, L[i] > 0), "No row divides by zero.", by=normalizer_is_positive)


@theorem("flash_attention.row_term_dropout", Eq(Sum(j, 0, N, P[i, j] * dP[i, j]), D[i]))
def row_term(proof: Proof) -> None:
    """D keeps its short form, if O is the output after dropout and dP includes dropout's factor."""
    proof.recall(normalizer_is_positive, "The row is defined.")
    proof.equals(
        Sum(c, 0, d_v, dO[i, c] * Sum(j, 0, N, P[i, j] * Z[i, j] * V[j, c])), "Put in dP, and swap the sums.", by=dP
    )
    proof.equals(D[i], "The factor has moved from dP to the output.", by=[D, O])


@theorem("flash_attention.gradient_s", Eq(diff(phi, S[i, j]), dS[i, j]), given=[query, key])
def gradient_s(proof: Proof) -> None:
    """dS keeps its form. It is 0 at a masked key, because P is."""
    rows_are_sound(proof)
    proof.equals(
        P[i, j] * (dP[i, j] - Sum(j, 0, N, P[i, j] * dP[i, j])), "The quotient rule.", by=[differentiate, dP, P]
    )
    proof.equals(dS[i, j], "The sum is D.", by=[row_term, dS])


@theorem("flash_attention.gradient_bias", Eq(diff(phi, B[i, j]), dS[i, j]), given=[query, key])
def gradient_bias(proof: Proof) -> None:
    """The gradient of the bias is dS."""
    rows_are_sound(proof)
    proof.equals(diff(phi, S[i, j]), "The bias is added to one score.", by=differentiate)
    proof.equals(dS[i, j], "That gradient is known.", by=gradient_s)


dLambda = Array(r"d\Lambda")


@theorem(
    "flash_attention.gradient_bias",
    Eq(diff(phi + Sum(i, 0, N_q, dLambda[i] * logsumexp[i]), S[i, j]), P[i, j] * (dP[i, j] - (D[i] - dLambda[i]))),
    given=[query, key],
)
def gradient_through_logsumexp(proof: Proof) -> None:
    """If the loss also uses the logsumexp, only D changes."""
    rows_are_sound(proof)
    proof.equals(diff(phi, S[i, j]) + dLambda[i] * P[i, j], "The logsumexp's gradient is P.", by=[differentiate, P])
    proof.conclude("P is a common factor.", by=[gradient_s, dS])


@theorem("flash_attention.gradient_v", Eq(diff(phi, V[j, c]), dV[j, c]), given=[key, within(c, d_v)])
def gradient_v(proof: Proof) -> None:
    """dV uses the probabilities after dropout."""
    rows_are_sound(proof)
    proof.conclude("O is linear in V.", by=[differentiate, dV])


@theorem("flash_attention.gradient_q", Eq(diff(phi, Q[i, f]), dQ[i, f]), given=[query, within(f, d)])
def gradient_q(proof: Proof) -> None:
    """Under a mask and dropout, dQ keeps its form."""
    rows_are_sound(proof)
    proof.equals(
        Sum(j, 0, N, diff(phi, S[i, j]) * tau * K[j, f]), "The chain rule, through row i of S.", by=differentiate
    )
    proof.equals(dQ[i, f], "Put in dS.", by=[gradient_s, dQ])


@theorem("flash_attention.gradient_k", Eq(diff(phi, K[j, f]), dK[j, f]), given=[key, within(f, d)])
def gradient_k(proof: Proof) -> None:
    """Under a mask and dropout, dK keeps its form."""
    rows_are_sound(proof)
    proof.equals(
        Sum(i, 0, N_q, diff(phi, S[i, j]) * tau * Q[i, f]), "The chain rule, through column j of S.", by=differentiate
    )
    proof.equals(dK[j, f], "Put in dS.", by=[gradient_s, dK])


# The tiled loops see no stored P. They recompute it from the scores and the saved logsumexp.
P_again = define(r"\hat P", (i, j), A[i, j] * exp(S[i, j] - logsumexp[i]))
dS_again = define(r"d\hat S", (i, j), P_again[i, j] * (dP[i, j] - D[i]))


def _over_rows(body: Term) -> Term:
    return Sum(i, a[r], a[r + 1], body)


dQ_run = loop("dQ^{(@)}", (t, i, f), start=0, step=lambda dQ: dQ[t, i, f] + tau * over_block(dS_again[i, j] * K[j, f]))
dK_run = loop("dK^{(@)}", (r, j, f), start=0, step=lambda dK: dK[r, j, f] + tau * _over_rows(dS_again[i, j] * Q[i, f]))
dV_run = loop(
    "dV^{(@)}", (r, j, c), start=0, step=lambda dV: dV[r, j, c] + _over_rows(P_again[i, j] * Z[i, j] * dO[i, c])
)


@theorem("flash_attention.logsumexp", Eq(P_again[i, j], P[i, j]) & Eq(dS_again[i, j], dS[i, j]))
def recomputation(proof: Proof) -> None:
    """The recomputed tile is the one that the forward pass used."""
    proof.recall(normalizer_is_positive, "The logsumexp is defined.")
    proof.conclude("Subtracting a log divides.", by=[dS_again, dS, P_again, P, logsumexp])


@theorem("flash_attention.algorithm_4", Eq(dQ_run[t, i, f], tau * Sum(j, 0, b[t], dS[i, j] * K[j, f])), given=[t >= 0])
def query_loop(proof: Proof) -> None:
    """After t key blocks, dQ holds the share of those keys."""
    proof.recall(normalizer_is_positive, "The row is defined.")
    base, step = proof.induction(t)
    base.conclude("It starts at 0.", by=dQ_run)
    step.conclude("The new block joins the sum.", by=[dQ_run, recomputation, step.hypothesis, split(b[t])])


@theorem(
    "flash_attention.algorithm_4",
    Eq(dK_run[r, j, f], tau * Sum(i, 0, a[r], dS[i, j] * Q[i, f]))
    & Eq(dV_run[r, j, c], Sum(i, 0, a[r], P[i, j] * Z[i, j] * dO[i, c])),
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
    Eq(dQ_run[T_c, i, f], diff(phi, Q[i, f]))
    & Eq(dK_run[T_r, j, f], diff(phi, K[j, f]))
    & Eq(dV_run[T_r, j, c], diff(phi, V[j, c])),
    given=[keys_covered, queries_covered, query, key, within(f, d), within(c, d_v)],
)
def tiled_backward(proof: Proof) -> None:
    """A loop over keys for dQ and a loop over queries for dK and dV give the gradients. Neither needs the other."""
    rows_are_sound(proof)
    (for_q, for_k), for_v = proof.goal.args[0].args, proof.goal.args[1]
    proof.have(for_q, "The first loop ends with every key.", by=[query_loop, gradient_q, dQ, keys_covered])
    proof.have(for_k, "The second ends with every query,", by=[key_loop, gradient_k, dK, queries_covered])
    proof.have(for_v, "for both of its results.", by=[key_loop, gradient_v, dV, queries_covered])
