"""A sink σ is one more score in every row of a head. It takes part in the softmax, but it has no value.

The scores have a bias, a mask and dropout, as in `masked.py`. No row needs a guard, because each sees its sink.
"""

from paper2kernel.proof import (
    Eq,
    Max,
    Proof,
    Real,
    Sum,
    define,
    diff,
    differentiate,
    exp,
    log,
    loop,
    named,
    rowmax,
    split,
    theorem,
    within,
)

from .attention import K, N, N_q, Q, T_c, V, b, c, d, d_v, f, i, j, keys_covered, queries, t, tau
from .backward import dLambda, dP
from .gradients import back_through_the_product, dO, key, query
from .masked import A, S, Z, running_sums
from .skipping import score

sigma = Real(r"\sigma")
L = define("L", i, exp(sigma) + Sum(j, 0, N, A[i, j] * exp(S[i, j])))
P = define("P", (i, j), A[i, j] * exp(S[i, j]) / L[i])
O = define("O", (i, c), Sum(j, 0, N, P[i, j] * Z[i, j] * V[j, c]))
logsumexp = define(r"\Lambda", i, log(L[i]))
P_sink = define("p", i, exp(sigma - logsumexp[i]))


@theorem("flash_attention.sinks", Eq(Sum(j, 0, N, P[i, j]), 1 - P_sink[i]))
def sink_takes_a_share(proof: Proof) -> None:
    """The keys share what the sink leaves."""
    proof.equals((L[i] - exp(sigma)) / L[i], "Their exponentials are all of the normalizer but the sink's.", by=[P, L])
    proof.equals(1 - P_sink[i], "Subtracting a log divides.", by=[P_sink, logsumexp])


# The masked loop, but from the state (σ, 1, 0) in place of (-∞, 0, 0).
m = loop("m^{(@)}", t, shape=queries, start=sigma, step=lambda m: Max(m[t], rowmax(score)))
l, O_late = running_sums(m, (r"\ell^{(@)}", r"\tilde O^{(@)}"), start=1)
_weight = A[i, j] * exp(S[i, j] - m[t, i])


@theorem(
    "flash_attention.sinks",
    Eq(l[t, i], exp(sigma - m[t, i]) + Sum(j, 0, b[t], _weight))
    & Eq(O_late[t, i, c], Sum(j, 0, b[t], _weight * Z[i, j] * V[j, c])),
    given=[t >= 0],
)
def sums_with_a_sink(proof: Proof) -> None:
    """The 1 that the normalizer starts with is the sink's exponential, and each rescaling keeps it so."""
    base, step = proof.induction(t)
    base.conclude("At first the maximum is the sink, and e⁰ = 1.", by=[l, O_late, m])
    step.conclude("Rescale, and add the new block.", by=[l, O_late, step.hypothesis, split(b[t])])


@theorem(
    "flash_attention.sinks",
    Eq(O_late[T_c, i, c] / l[T_c, i], O[i, c]) & Eq(m[T_c, i] + log(l[T_c, i]), logsumexp[i]),
    given=[keys_covered],
)
def forward_with_a_sink(proof: Proof) -> None:
    """From the state (σ, 1, 0), the unchanged loop gives attention with a sink. Its logsumexp includes the sink."""
    (output, saved), scale = proof.goal.args, exp(-m[T_c, i])
    last = proof.recall(sums_with_a_sink.at({t: T_c}), "The last state covers every key.")
    total = proof.have(Eq(l[T_c, i], scale * L[i]), "Its normalizer has the sink too,", by=[last, L, keys_covered])
    values = Eq(O_late[T_c, i, c], scale * L[i] * O[i, c])
    proof.have(values, "and its output has the keys alone.", by=[last, O, P, keys_covered])
    proof.have(output, "The shift cancels in the quotient,", by=[total, values])
    proof.have(saved, "and in the logsumexp.", by=[total, logsumexp])


# The loss may use the logsumexp too. Its gradient dΛ comes off D, as it does without a sink.
phi = named(r"\phi", Sum(i, 0, N_q, Sum(c, 0, d_v, dO[i, c] * O[i, c]) + dLambda[i] * logsumexp[i]))
D = define("D", i, Sum(c, 0, d_v, dO[i, c] * O[i, c]) - dLambda[i])
dS = define("dS", (i, j), P[i, j] * (dP[i, j] - D[i]))
dQ = define("dQ", (i, f), tau * Sum(j, 0, N, dS[i, j] * K[j, f]))
dK = define("dK", (j, f), tau * Sum(i, 0, N_q, dS[i, j] * Q[i, f]))
dV = define("dV", (j, c), Sum(i, 0, N_q, P[i, j] * Z[i, j] * dO[i, c]))
dsigma = named(r"d\sigma", -Sum(i, 0, N_q, P_sink[i] * D[i]))
_row_term = Sum(j, 0, N, P[i, j] * dP[i, j]) - dLambda[i]


@theorem("flash_attention.sinks", Eq(_row_term, D[i]))
def row_term_with_a_sink(proof: Proof) -> None:
    """D keeps its short form: the sink has no value, so it adds nothing to either side."""
    proof.conclude("Swap the sums. The inner one is the output.", by=[dP, D, O])


@theorem("flash_attention.sinks", Eq(diff(phi, S[i, j]), dS[i, j]), given=[query, key])
def gradient_s_with_a_sink(proof: Proof) -> None:
    """dS keeps its form, if P and O are the ones with the sink."""
    proof.equals(P[i, j] * (dP[i, j] - _row_term), "The quotient rule.", by=[differentiate, dP, P])
    proof.equals(dS[i, j], "What is subtracted is D.", by=[row_term_with_a_sink, dS])


@theorem("flash_attention.sinks", Eq(diff(phi, sigma), dsigma))
def gradient_of_the_sink(proof: Proof) -> None:
    """The sink's gradient is dS for a key whose dP is 0, summed over all the rows that share it."""
    proof.equals(
        -Sum(i, 0, N_q, exp(sigma) / L[i] * _row_term),
        "The sink is in each denominator only.",
        by=[differentiate, dP, P],
    )
    proof.equals(dsigma, "The factors are its share, and D.", by=[row_term_with_a_sink, dsigma, P_sink, logsumexp])


@theorem(
    "flash_attention.sinks",
    Eq(diff(phi, Q[i, f]), dQ[i, f]) & Eq(diff(phi, K[j, f]), dK[j, f]) & Eq(diff(phi, V[j, c]), dV[j, c]),
    given=[query, key, within(f, d), within(c, d_v)],
)
def gradients_with_a_sink(proof: Proof) -> None:
    """With a sink, dQ, dK and dV keep their form."""
    back_through_the_product(proof, phi, S, gradient_s_with_a_sink, dQ, dK)
    proof.have(proof.goal.args[1], "V[j, c] enters O[i, c] with the factor P[i, j].", by=[differentiate, dV])
