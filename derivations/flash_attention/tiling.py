"""Algorithm 1 and Theorem 1. A row of the state after t key blocks does not involve any other row."""

from paper2kernel.proof import (
    Eq,
    ForAll,
    MatrixTerm,
    Max,
    Proof,
    Sum,
    Term,
    define,
    diag,
    exp,
    inf,
    loop,
    rowmax,
    rowsum,
    split,
    theorem,
)

from ..memory_efficient_attention.streams import rescale_weighted
from ..online_softmax.normalizer import rescale
from .attention import (
    O,
    S,
    T_c,
    V,
    b,
    c,
    i,
    j,
    keys_covered,
    output_as_quotient,
    queries,
    quotient,
    r,
    sum_over,
    t,
    tile,
    value_features,
    values_over,
)

# Line 10: the tile's own statistics.
m_tile = define(r"\tilde m^{(@)}", t, rowmax(S[:, tile]))
P_tile = define(r"\tilde P^{(@)}", t, exp(S[:, tile] - m_tile[t]))
l_tile = define(r"\tilde\ell^{(@)}", t, rowsum(P_tile[t]))

# Lines 11 and 12.
m = loop("m^{(@)}", t, shape=queries, start=-inf, step=lambda m: Max(m[t], m_tile[t]))
old_factor, tile_factor = exp(m[t] - m[t + 1]), exp(m_tile[t] - m[t + 1])
l = loop(r"\ell^{(@)}", t, shape=queries, start=0, step=lambda l: old_factor * l[t] + tile_factor * l_tile[t])
tile_output = diag(tile_factor) @ P_tile[t] @ V[tile]


def normalized(output: MatrixTerm) -> MatrixTerm:
    """Divided row by row by the new ℓ."""
    return diag(l[t + 1]) ** -1 @ output


O_run = loop(
    "O^{(@)}",
    t,
    shape=(queries, value_features),
    start=0,
    step=lambda O: normalized(diag(l[t] * old_factor) @ O[t] + tile_output),
)
so_far, with_tile = slice(b[t]), slice(b[t + 1])  # the keys before block t, and those up to its end


def total(end: Term, shift: Term) -> Term:
    """Entry i of `sum_over` the keys before `end`."""
    return Sum(j, 0, end, exp(S[i, j] - shift))


def weighted(end: Term, shift: Term) -> Term:
    """Entry (i, c) of `values_over` them."""
    return Sum(j, 0, end, exp(S[i, j] - shift) * V[j, c])


def no_pass_divides_by_zero(proof: Proof, passes: Term | int) -> None:
    """What gives the output's loop a value after so many blocks."""
    proof.have(ForAll(r, 1, passes + 1, l[r] > 0), "Each normalizer is a sum of exponentials.", by=running_sum)


top_of_two = Max(m_tile[0], m_tile[1])


@theorem(
    "flash_attention.two_blocks",
    Eq(top_of_two, rowmax(S[:, : b[2]]))
    & Eq(
        exp(m_tile[0] - top_of_two) * l_tile[0] + exp(m_tile[1] - top_of_two) * l_tile[1],
        sum_over(slice(b[2]), top_of_two),
    ),
)
def two_blocks(proof: Proof) -> None:
    """The statistics of two blocks give those of both together."""
    maximum, normalizer = proof.goal.args
    proof.have(maximum, "The maximum is the greater of the two.", by=[m_tile, split(b[1])])
    proof.have(normalizer, "Both sums move to it, and join.", by=[l_tile, P_tile, rescale, split(b[1])])


@theorem("flash_attention.two_blocks", Eq(diag(exp(m_tile[t] - top_of_two)) @ P_tile[t], exp(S[:, tile] - top_of_two)))
def two_blocks_exponentials(proof: Proof) -> None:
    """The same factor takes each block's own exponentials to those of both together."""
    proof.conclude("The block's maximum cancels.", by=P_tile)


@theorem("flash_attention.block_invariant", Eq(m[t], rowmax(S[:, so_far])), given=[t >= 1])
def running_maximum(proof: Proof) -> None:
    """After t blocks, m is the greatest score so far."""
    base, step = proof.induction(t, start=1)
    base.conclude("The first tile beats minus infinity.", by=[m, m_tile])
    step.conclude("The new tile joins the maximum.", by=[m, m_tile, step.hypothesis, split(b[t])])


@theorem("flash_attention.block_invariant", Eq(l[t], sum_over(so_far, m[t])), given=[t >= 1])
def running_sum(proof: Proof) -> None:
    """After t blocks, ℓ is the sum of the exponentials so far, shifted by that maximum."""
    base, step = proof.induction(t, start=1)
    base.conclude("Only the first tile is left.", by=[l, l_tile, P_tile])

    step.equals(
        old_factor * sum_over(so_far, m[t]) + tile_factor * sum_over(tile, m_tile[t]),
        "The update of ℓ, and the induction hypothesis.",
        by=[l, step.hypothesis, l_tile, P_tile],
    )
    step.equals(sum_over(so_far, m[t + 1]) + sum_over(tile, m[t + 1]), "Both sums move to the new maximum.", by=rescale)
    step.equals(sum_over(with_tile, m[t + 1]), "They join.", by=split(b[t]))


@theorem("flash_attention.block_invariant", Eq(O_run[t], diag(l[t]) ** -1 @ values_over(so_far, m[t])), given=[t >= 1])
def running_output(proof: Proof) -> None:
    """After t blocks, O is attention over the keys so far."""
    no_pass_divides_by_zero(proof, t)
    base, step = proof.induction(t, start=1)
    base.have(l[1] > 0, "So the first division is sound.", by=running_sum)
    base.conclude("Only the first tile is left.", by=[O_run, P_tile])

    step.have((l[t] > 0) & (l[t + 1] > 0), "So are the later ones.", by=running_sum)
    step.equals(normalized(diag(l[t] * old_factor) @ O_run[t] + tile_output), "The update of O.", by=O_run)
    step.equals(
        normalized(diag(old_factor) @ values_over(so_far, m[t]) + tile_output),
        "Multiplying by the old ℓ undoes the old division.",
        by=step.hypothesis,
    )
    step.equals(
        normalized(values_over(so_far, m[t + 1]) + values_over(tile, m[t + 1])),
        "Both sums move to the new maximum.",
        by=[P_tile, rescale_weighted],
    )
    step.equals(normalized(values_over(with_tile, m[t + 1])), "They join.", by=split(b[t]))


@theorem("flash_attention.theorem_1", Eq(O_run[T_c], O), given=[keys_covered])
def theorem_1(proof: Proof) -> None:
    """Algorithm 1 returns attention, for key blocks of any sizes."""
    no_pass_divides_by_zero(proof, T_c)
    proof.equals(quotient(m[T_c]), "The last state covers every key.", by=[running_output, running_sum, keys_covered])
    proof.equals(O, "The shift cancels.", by=output_as_quotient)
