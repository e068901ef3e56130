"""Algorithm 1 and Theorem 1. The state of row i after t key blocks does not involve any other row."""

from paper2kernel.proof import (
    BigMax,
    Eq,
    ForAll,
    Max,
    Proof,
    Sum,
    Term,
    define,
    exp,
    inf,
    loop,
    split,
    theorem,
)

from ..memory_efficient_attention.streams import rescale_weighted
from ..online_softmax.normalizer import rescale
from .attention import N, O, S, T_c, V, b, c, i, j, keys_covered, output_as_quotient, over_block, r, t

# Line 10: the tile's own statistics.
m_tile = define(r"\tilde m^{(@)}", (t, i), BigMax(j, b[t], b[t + 1], S[i, j]))
P_tile = define(r"\tilde P^{(@)}", (t, i, j), exp(S[i, j] - m_tile[t, i]))
l_tile = define(r"\tilde\ell^{(@)}", (t, i), over_block(P_tile[t, i, j]))

# Lines 11 and 12.
m = loop("m^{(@)}", (t, i), start=-inf, step=lambda m: Max(m[t, i], m_tile[t, i]))
old_factor, tile_factor = exp(m[t, i] - m[t + 1, i]), exp(m_tile[t, i] - m[t + 1, i])
l = loop(r"\ell^{(@)}", (t, i), start=0, step=lambda l: old_factor * l[t, i] + tile_factor * l_tile[t, i])
tile_output = tile_factor * over_block(P_tile[t, i, j] * V[j, c])
O_run = loop(
    "O^{(@)}", (t, i, c), start=0, step=lambda O: (l[t, i] * old_factor * O[t, i, c] + tile_output) / l[t + 1, i]
)


def total(end: Term, shift: Term) -> Term:
    """The sum of the shifted exponentials of the keys before `end`."""
    return Sum(j, 0, end, exp(S[i, j] - shift))


def weighted(end: Term, shift: Term) -> Term:
    """Their values, weighted by those exponentials."""
    return Sum(j, 0, end, exp(S[i, j] - shift) * V[j, c])


def no_pass_divides_by_zero(proof: Proof, passes: Term | int) -> None:
    """What gives the output's loop a value after so many blocks."""
    proof.have(ForAll(r, 1, passes + 1, l[r, i] > 0), "Each normalizer is a sum of exponentials.", by=running_sum)


top_of_two = Max(m_tile[0, i], m_tile[1, i])


@theorem(
    "flash_attention.two_blocks",
    Eq(top_of_two, BigMax(j, 0, b[2], S[i, j]))
    & Eq(
        exp(m_tile[0, i] - top_of_two) * l_tile[0, i] + exp(m_tile[1, i] - top_of_two) * l_tile[1, i],
        total(b[2], top_of_two),
    ),
)
def two_blocks(proof: Proof) -> None:
    """The statistics of two blocks give those of both together."""
    maximum, normalizer = proof.goal.args
    proof.have(maximum, "The maximum is the greater of the two.", by=[m_tile, split(b[1])])
    proof.have(normalizer, "Both sums move to it, and join.", by=[l_tile, P_tile, rescale, split(b[1])])


@theorem("flash_attention.two_blocks", Eq(exp(m_tile[t, i] - top_of_two) * P_tile[t, i, j], exp(S[i, j] - top_of_two)))
def two_blocks_exponentials(proof: Proof) -> None:
    """The same factor takes each block's own exponentials to those of both together."""
    proof.conclude("The block's maximum cancels.", by=P_tile)


@theorem("flash_attention.block_invariant", Eq(m[t, i], BigMax(j, 0, b[t], S[i, j])), given=[t >= 1])
def running_maximum(proof: Proof) -> None:
    """After t blocks, m is the greatest score so far."""
    base, step = proof.induction(t, start=1)
    base.conclude("The first tile beats minus infinity.", by=[m, m_tile])
    step.conclude("The new tile joins the maximum.", by=[m, m_tile, step.hypothesis, split(b[t])])


@theorem("flash_attention.block_invariant", Eq(l[t, i], total(b[t], m[t, i])), given=[t >= 1])
def running_sum(proof: Proof) -> None:
    """After t blocks, ℓ is the sum of the exponentials so far, shifted by that maximum."""
    base, step = proof.induction(t, start=1)
    base.conclude("Only the first tile is left.", by=[l, l_tile, P_tile])

    step.equals(
        old_factor * total(b[t], m[t, i]) + tile_factor * over_block(exp(S[i, j] - m_tile[t, i])),
        "Line 11, and the induction hypothesis.",
        by=[l, step.hypothesis, l_tile, P_tile],
    )
    step.equals(
        total(b[t], m[t + 1, i]) + over_block(exp(S[i, j] - m[t + 1, i])),
        "Both sums move to the new maximum.",
        by=rescale,
    )
    step.equals(total(b[t + 1], m[t + 1, i]), "They join.", by=split(b[t]))


@theorem("flash_attention.block_invariant", Eq(O_run[t, i, c], weighted(b[t], m[t, i]) / l[t, i]), given=[t >= 1])
def running_output(proof: Proof) -> None:
    """After t blocks, O is attention over the keys so far."""
    no_pass_divides_by_zero(proof, t)
    base, step = proof.induction(t, start=1)
    base.have(l[1, i] > 0, "So the first division is sound.", by=running_sum)
    base.conclude("Only the first tile is left.", by=[O_run, P_tile])

    step.have((l[t, i] > 0) & (l[t + 1, i] > 0), "So are the later ones.", by=running_sum)
    step.equals((l[t, i] * old_factor * O_run[t, i, c] + tile_output) / l[t + 1, i], "Line 12.", by=O_run)
    step.equals(
        (old_factor * weighted(b[t], m[t, i]) + tile_output) / l[t + 1, i],
        "Multiplying by the old ℓ undoes the old division.",
        by=step.hypothesis,
    )
    step.equals(
        (weighted(b[t], m[t + 1, i]) + over_block(exp(S[i, j] - m[t + 1, i]) * V[j, c])) / l[t + 1, i],
        "Both sums move to the new maximum.",
        by=[P_tile, rescale_weighted],
    )
    step.equals(weighted(b[t + 1], m[t + 1, i]) / l[t + 1, i], "They join.", by=split(b[t]))


@theorem("flash_attention.theorem_1", Eq(O_run[T_c, i, c], O[i, c]), given=[keys_covered])
def theorem_1(proof: Proof) -> None:
    """Algorithm 1 returns attention, for key blocks of any sizes."""
    no_pass_divides_by_zero(proof, T_c)
    proof.equals(
        weighted(N, m[T_c, i]) / total(N, m[T_c, i]),
        "The last state covers every key.",
        by=[running_output, running_sum, keys_covered],
    )
    proof.equals(O[i, c], "The shift cancels.", by=output_as_quotient)
