"""The number subtracted from a row's scores need not be their maximum. We call it the reference.

Block t is shifted by r[t + 1], so that r[t] is the reference of the state after t blocks.
"""

from paper2kernel.proof import (
    Eq,
    Matrices,
    Matrix,
    Proof,
    Real,
    Sum,
    diag,
    exp,
    log,
    loop,
    rowsum,
    split,
    theorem,
    where,
)
from paper2kernel.proof.lemmas import a, f, k, n, sum_of_blocks, term_below_maximum

from ..flash_attention.attention import (
    L,
    N,
    O,
    S,
    T_c,
    V,
    b,
    c,
    i,
    j,
    keys_covered,
    logsumexp,
    output_as_quotient,
    queries,
    quotient,
    sum_over,
    t,
    tile,
    value_features,
    values_over,
)
from ..flash_attention.tiling import m_tile, so_far, total, weighted, with_tile
from ..memory_efficient_attention.streams import rescale_weighted
from ..online_softmax.normalizer import rescale

output = (queries, value_features)


def sums(r: Matrices, mark: str = "") -> tuple[Matrices, Matrices]:
    """FlashAttention-2's two running sums, with the references r where it has the maxima."""
    factor, weight = exp(r[t] - r[t + 1]), exp(S[:, tile] - r[t + 1])
    l = loop(mark + r"\ell^{(@)}", t, shape=queries, start=0, step=lambda l: factor * l[t] + rowsum(weight))
    A = loop(mark + " A^{(@)}", t, shape=output, start=0, step=lambda A: diag(factor) @ A[t] + weight @ V[tile])
    return l, A


r = Matrix("r^{(@)}", queries, per=t)
l, A = sums(r)


@theorem("flash_attention_3.any_reference", Eq(l[t], sum_over(so_far, r[t])), given=[t >= 0])
def sum_at_reference(proof: Proof) -> None:
    """After t blocks, ℓ is the sum of the exponentials so far, shifted by whatever the reference is now."""
    base, step = proof.induction(t)
    base.conclude("The sum of nothing is 0.", by=l)
    new = sum_over(tile, r[t + 1])
    step.equals(exp(r[t] - r[t + 1]) * sum_over(so_far, r[t]) + new, "One more block.", by=[l, step.hypothesis])
    step.equals(sum_over(so_far, r[t + 1]) + new, "The factor moves the sum, up or down.", by=rescale)
    step.equals(sum_over(with_tile, r[t + 1]), "The new block joins it.", by=split(b[t]))


@theorem("flash_attention_3.any_reference", Eq(A[t], values_over(so_far, r[t])), given=[t >= 0])
def accumulator_at_reference(proof: Proof) -> None:
    """The accumulator is the same sum, weighting the values."""
    base, step = proof.induction(t)
    base.conclude("The sum of nothing is 0.", by=A)
    step.conclude("Move the sum, and add the new block.", by=[A, step.hypothesis, split(b[t])])


@theorem(
    "flash_attention_3.any_reference",
    Eq(diag(l[T_c]) ** -1 @ A[T_c], O) & Eq(r[T_c] + log(l[T_c]), logsumexp),
    given=[keys_covered],
)
def any_reference(proof: Proof) -> None:
    """Whatever the references, the loop gives attention and its logsumexp."""
    output, saved = proof.goal.args
    proof.have(l[T_c] > 0, "The normalizer is a sum of exponentials.", by=sum_at_reference)
    proof.start(output.args[0])
    proof.equals(
        quotient(r[T_c]),
        "The last state covers every key.",
        by=[accumulator_at_reference, sum_at_reference, keys_covered],
    )
    proof.equals(O, "The reference cancels.", by=output_as_quotient)
    proof.have(saved, "It cancels in the logsumexp too.", by=[sum_at_reference, logsumexp, L, keys_covered])


frozen = Real("r")


@theorem(
    "flash_attention_3.any_reference",
    Eq(
        Sum(t, 0, T_c, values_over(tile, frozen)) / Sum(t, 0, T_c, sum_over(tile, frozen)),
        O,
    ),
    given=[keys_covered],
)
def frozen_reference(proof: Proof) -> None:
    """With one reference for all blocks there is nothing to rescale: each block only adds."""
    blocks = Sum(t, 0, T_c, sum_over(tile, frozen))
    proof.have(blocks > 0, "The normalizer is a sum of exponentials.", by=sum_of_blocks)
    proof.equals(quotient(frozen), "The blocks join.", by=[sum_of_blocks, keys_covered])
    proof.equals(O, "The reference cancels.", by=output_as_quotient)


# Algorithm 2. While block t's product runs, block t + 1's softmax chooses r[t + 2]; the rescale comes after both.
late = values_over(tile, r[t + 1])
B = loop("B^{(@)}", t, shape=output, start=0, step=lambda B: (B[t] + late) * exp(r[t + 1] - r[t + 2]))


@theorem("flash_attention_3.algorithm_2", Eq(B[t], values_over(so_far, r[t + 1])), given=[t >= 0])
def pipelined_accumulator(proof: Proof) -> None:
    """The pipelined accumulator holds t blocks, already at the reference of the next."""
    base, step = proof.induction(t)
    base.conclude("The sum of nothing is 0.", by=B)
    factor = exp(r[t + 1] - r[t + 2])
    step.equals((values_over(so_far, r[t + 1]) + late) * factor, "One more step.", by=[B, step.hypothesis])
    step.equals(values_over(with_tile, r[t + 1]) * factor, "The product has the same reference.", by=split(b[t]))
    step.equals(values_over(with_tile, r[t + 2]), "Then both move together.", by=rescale_weighted)
    step.conclude("That is the next block's reference.")


no_last_rescale = Eq(r[T_c + 1, i], r[T_c, i])


@theorem("flash_attention_3.algorithm_2", Eq(B[T_c, i, c] / l[T_c, i], O[i, c]), given=[keys_covered, no_last_rescale])
def pipelined(proof: Proof) -> None:
    """No softmax follows the last product, so the reference stays, and the result is attention."""
    proof.have(l[T_c, i] > 0, "The normalizer is a sum of exponentials.", by=sum_at_reference)
    proof.equals(
        weighted(N, r[T_c, i]) / total(N, r[T_c, i]),
        "Both sums cover every key, at one reference.",
        by=[pipelined_accumulator, sum_at_reference, no_last_rescale, keys_covered],
    )
    proof.equals(O[i, c], "It cancels.", by=output_as_quotient)


# FlashAttention-4's Equation 6. Its threshold is τ, which here is the scale.
theta = Real(r"\theta")
stale = loop(
    r"\bar r^{(@)}",
    t,
    shape=queries,
    start=m_tile[0],
    step=lambda r: where(m_tile[t] - r[t] > theta, m_tile[t], r[t]),
)
l_stale, A_stale = sums(stale, r"\bar")


@theorem(
    "flash_attention_3.conditional_rescaling",
    Eq(l_stale[t], sum_over(so_far, stale[t])) & Eq(A_stale[t], values_over(so_far, stale[t])),
    given=[t >= 0],
)
def stale_sums(proof: Proof) -> None:
    """Both sums are at the stale reference, as they would be at any other."""
    base, step = proof.induction(t)
    base.conclude("The sums of nothing are 0.", by=[l_stale, A_stale])
    step.conclude("Move the sums, and add the new block.", by=[l_stale, A_stale, step.hypothesis, split(b[t])])


@theorem(
    "flash_attention_3.conditional_rescaling", Eq(diag(l_stale[T_c]) ** -1 @ A_stale[T_c], O), given=[keys_covered]
)
def conditional_rescaling(proof: Proof) -> None:
    """A stale reference needs no correction at the end, provided that both sums use it."""
    last = proof.recall(stale_sums.at({t: T_c}), "The last state covers every key.")
    proof.equals(quotient(stale[T_c]), "Put in the sums.", by=[last, keys_covered])
    proof.equals(O, "The reference cancels.", by=output_as_quotient)


@theorem(
    "flash_attention_3.conditional_rescaling",
    exp(S[i, j] - stale[t + 1, i]) <= exp(theta),
    given=[theta >= 0, t >= 0, (b[t] <= j) & (j < b[t + 1])],
)
def stale_weights(proof: Proof) -> None:
    """No weight exceeds the threshold's exponential."""
    below = term_below_maximum.at({f: lambda j: S[i, j], k: j, a: b[t], n: b[t + 1]})
    proof.have(S[i, j] <= m_tile[t, i], "No score exceeds its block's maximum.", by=[m_tile, below])
    proof.have(m_tile[t, i] <= stale[t + 1, i] + theta, "That is within θ of the reference, or becomes it.", by=stale)
    proof.conclude("The exponential is increasing.")
