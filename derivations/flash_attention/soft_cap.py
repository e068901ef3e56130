"""A soft cap C turns each score S into C · tanh(S / C), before any bias or mask.

The proof core has no tanh, so it is written with exponentials.
"""

from paper2kernel.proof import (
    Array,
    Eq,
    Proof,
    Sum,
    define,
    diff,
    differentiate,
    exp,
    log,
    named,
    split,
    theorem,
    within,
)

from .attention import K, N, N_q, Q, S, T_c, V, b, c, d, dot, f, i, j, keys_covered, t, tau
from .gradients import back_through_the_product, key, query
from .portable import gamma, kernel_loop, s, scale_is_split

C = Array("C", 0, "positive")[()]
U = named("U", S / C)
T = named("T", (exp(2 * U) - 1) / (exp(2 * U) + 1))  # tanh U
S_capped = named("S'", C * T)


@theorem("flash_attention.soft_cap", (S_capped[i, j] > -C) & (S_capped[i, j] < C))
def cap_bounds_the_score(proof: Proof) -> None:
    """A capped score lies strictly between the cap and its negative, however large the score was."""
    proof.have((T[i, j] > -1) & (T[i, j] < 1), "The numerator is smaller in size than the denominator.", by=T)
    proof.conclude("Multiply by the cap.", by=S_capped)


@theorem("flash_attention.soft_cap", Eq(U[i, j], s[i, j] * gamma * (1 / C)), given=[scale_is_split])
def gain_goes_inside(proof: Proof) -> None:
    """The whole scale must be applied before the tanh, so the gain cannot wait."""
    proof.conclude("The two parts of the scale meet again.", by=[U, S, dot, s, scale_is_split])


m_capped, l_capped, O_capped = kernel_loop(T, C)


_weight = exp(S_capped[i, j] - C * m_capped[t, i])
L = define("L'", i, Sum(j, 0, N, exp(S_capped[i, j])))
O = define("O'", (i, c), Sum(j, 0, N, exp(S_capped[i, j]) * V[j, c]) / L[i])


@theorem(
    "flash_attention.soft_cap",
    Eq(l_capped[t, i], Sum(j, 0, b[t], _weight)) & Eq(O_capped[t, i, c], Sum(j, 0, b[t], _weight * V[j, c])),
    given=[t >= 1],
)
def capped_sums(proof: Proof) -> None:
    """With T as its scores and the cap as its gain, the kernel's loop keeps the two sums of the capped scores."""
    base, step = proof.induction(t, start=1)
    base.conclude("Only the first tile is left.", by=[l_capped, O_capped, S_capped])
    step.conclude("Rescale, and add the new block.", by=[l_capped, O_capped, step.hypothesis, split(b[t]), S_capped])


@theorem(
    "flash_attention.soft_cap",
    Eq(O_capped[T_c, i, c] * (1 / l_capped[T_c, i]), O[i, c])
    & Eq(m_capped[T_c, i] * C + log(l_capped[T_c, i]), log(L[i])),
    given=[keys_covered],
)
def capped_forward(proof: Proof) -> None:
    """The loop on T gives attention over the capped scores, and their logsumexp."""
    output, saved = proof.goal.args
    sums = proof.recall(capped_sums.at({t: T_c}), "The last state covers every key.")
    proof.have(output, "The shift cancels in the quotient,", by=[sums, O, L, keys_covered])
    proof.have(saved, "and in the logsumexp.", by=[sums, L, keys_covered])


@theorem("flash_attention.soft_cap", Eq(diff(S_capped[i, j], S[i, j]), 1 - T[i, j] ** 2))
def cap_slope(proof: Proof) -> None:
    """The cap's slope needs only the tanh that the score was made from."""
    e = exp(2 * U[i, j])
    proof.equals(4 * e / (e + 1) ** 2, "The quotient rule. The C outside cancels the 1/C inside.", by=differentiate)
    proof.equals(1 - T[i, j] ** 2, "Put both over one denominator.", by=T)


# Whatever follows the cap (a bias, a mask, softmax, dropout) hands back a gradient for each capped score.
dS_capped = Array("dS'", 2)
phi = named(r"\phi", Sum(i, 0, N_q, Sum(j, 0, N, dS_capped[i, j] * S_capped[i, j])))
dS = define("dS", (i, j), dS_capped[i, j] * (1 - T[i, j] ** 2))
dQ = define("dQ", (i, f), tau * Sum(j, 0, N, dS[i, j] * K[j, f]))
dK = define("dK", (j, f), tau * Sum(i, 0, N_q, dS[i, j] * Q[i, f]))


@theorem("flash_attention.soft_cap", Eq(diff(phi, S[i, j]), dS[i, j]), given=[query, key])
def through_the_cap(proof: Proof) -> None:
    """A score's gradient is that of its capped score, times the slope."""
    proof.equals(dS_capped[i, j] * diff(S_capped[i, j], S[i, j]), "A score reaches one capped score.", by=differentiate)
    proof.equals(dS[i, j], "The slope is known.", by=[cap_slope, dS])


@theorem(
    "flash_attention.soft_cap",
    Eq(diff(phi, Q[i, f]), dQ[i, f]) & Eq(diff(phi, K[j, f]), dK[j, f]),
    given=[query, key, within(f, d)],
)
def capped_gradients(proof: Proof) -> None:
    """Under a cap, dQ and dK keep their form, if dS includes the slope."""
    back_through_the_product(proof, phi, S, through_the_cap, dQ, dK)
