"""What FlashAttention (arXiv v2), FlashAttention-2 (v1) and FlashAttention-3 (as first posted) print wrongly.

Each printed form is put where the right one stands in a proved theorem, and the checker finds where it fails.
"""

from paper2kernel.proof import Eq, Erratum, Proof, Sum, diff, erratum, exp, split, theorem, within

from .attention import K, N, N_q, Q, S, V, a, b, c, d, f, i, j, k, over_block, r, t, tau
from .causal import below_the_diagonal, g, in_row_block, masked_tile
from .counts import B_c, B_r, backward_flops, backward_operations, forward_flops, forward_operations
from .gradients import dS, gradient_k, key, phi
from .portable import O_late, new_values, unnormalized_output
from .tiling import O_run, l, m, no_pass_divides_by_zero, old_factor, running_output, weighted

_ISSUES = "https://github.com/Dao-AILab/flash-attention/issues/"
_later_block = [t >= 1, i >= 0, c >= 0]

proof_inverse = erratum(
    "flash_attention.erratum_proof_inverse",
    Eq(O_run[t, i, c], l[t, i] * weighted(b[t], m[t, i])),
    given=_later_block,
    correction=running_output,
    description="A line of the proof multiplies by ℓ where it must divide. The theorem stands.",
    report=_ISSUES + "273",
)


def _inverted(claim: str, description: str, report: str) -> Erratum:
    printed = Eq(O_late[t, i, c] / old_factor + new_values, weighted(b[t + 1], m[t + 1, i]))
    return erratum(
        claim, printed, given=_later_block, correction=rescaled_output, description=description, report=report
    )


@theorem(
    "flash_attention.late_division",
    Eq(old_factor * O_late[t, i, c] + new_values, weighted(b[t + 1], m[t + 1, i])),
    given=[t >= 1],
)
def rescaled_output(proof: Proof) -> None:
    """The old output is multiplied by the rescale factor, not by its inverse."""
    proof.equals(O_late[t + 1, i, c], "This is one pass of the loop,", by=O_late)
    proof.conclude("which keeps the weighted sum.", by=unnormalized_output)


rescale_inverse = _inverted(
    "flash_attention.erratum_rescale_inverse",
    "The rescale factor is inverted, so old terms grow when they should shrink. After the first block, where it gives "
    "0/0, the error shows only when a block raises the maximum.",
    _ISSUES + "991",
)
fa3_rescale_inverse = _inverted(
    "flash_attention.erratum_fa3_rescale_inverse",
    "The same inverse, carried over from FlashAttention-2. One of the authors has accepted the report.",
    _ISSUES + "1303",
)


@theorem(
    "flash_attention.two_blocks",
    Eq(l[t, i] * old_factor * O_run[t, i, c] + new_values, weighted(b[t + 1], m[t + 1, i])),
    given=[t >= 1],
)
def unscaled_update(proof: Proof) -> None:
    """To continue from a normalized output, multiply it by its ℓ and by the rescale factor."""
    no_pass_divides_by_zero(proof, t)
    proof.equals(
        old_factor * O_late[t, i, c] + new_values,
        "Multiplying by ℓ undoes the division.",
        by=[running_output, unnormalized_output],
    )
    proof.conclude("The rest is the undivided loop.", by=rescaled_output)


@theorem(
    "flash_attention.two_blocks",
    Eq(l[t, i] / l[t + 1, i] * old_factor * O_run[t, i, c] + new_values / l[t + 1, i], O_run[t + 1, i, c]),
    given=[t >= 1],
)
def normalized_update(proof: Proof) -> None:
    """The old output is scaled by the old ℓ over the new, and by the rescale factor."""
    no_pass_divides_by_zero(proof, t + 1)
    proof.equals((l[t, i] * old_factor * O_run[t, i, c] + new_values) / l[t + 1, i], "Take out the new ℓ.")
    proof.conclude("What is left is the weighted sum.", by=[unscaled_update, running_output])


two_block_output = erratum(
    "flash_attention.erratum_two_block_output",
    Eq(O_run[t, i, c] / (l[t, i] / l[t + 1, i]) + new_values / l[t + 1, i], O_run[t + 1, i, c]),
    given=_later_block,
    correction=normalized_update,
    description="The ratio of the normalizers is upside down, and the change of maximum is missing.",
    report=_ISSUES + "897",
)
unscaled_output = erratum(
    "flash_attention.erratum_unscaled_output",
    Eq(O_run[t, i, c] / l[t, i] + new_values, weighted(b[t + 1], m[t + 1, i])),
    given=_later_block,
    correction=unscaled_update,
    description="The old output is divided by its ℓ a second time, and the change of maximum is missing.",
    report=_ISSUES + "1349",
)

_first, _second = weighted(b[1], m[2, i]), Sum(j, b[1], b[2], exp(S[i, j] - m[2, i]) * V[j, c])


@theorem("flash_attention.two_blocks", Eq((_first + _second) / l[2, i], O_run[2, i, c]))
def two_block_attention(proof: Proof) -> None:
    """The normalizer divides the terms of both blocks."""
    no_pass_divides_by_zero(proof, 2)
    proof.conclude("The two sums join.", by=[running_output, split(b[1])])


standard_output = erratum(
    "flash_attention.erratum_standard_output",
    Eq(_first / l[2, i] + _second, O_run[2, i, c]),
    given=[i >= 0, c >= 0],
    correction=two_block_attention,
    description="A pair of brackets is missing, so the second block is not normalized.",
)

key_gradient = erratum(
    "flash_attention.erratum_key_gradient",
    Eq(diff(phi, K[j, f]), tau * Sum(k, 0, d, Q[j, k] * dS[f, k])),
    given=[Eq(N_q, N), Eq(d, N), key, within(f, d)],
    correction=gradient_k,
    description="It has Q dSᵀ where dSᵀ Q is meant. That product exists only when N = d, and is wrong even then.",
    report=_ISSUES + "373",
)

causal_blocks = erratum(
    "flash_attention.erratum_causal_blocks",
    Eq(masked_tile, over_block(g[j])),
    given=[in_row_block, a[r + 1] <= b[t], r >= 0],
    correction=below_the_diagonal,
    description="A tile whose rows all come before its columns is said to need no mask. It is wholly masked. "
    "The correction changes the hypothesis: a tile needs no mask if none of its columns comes after any of its rows.",
)

# Figure 2 is for N = 1024 and d = 64, with 16 heads and a batch of 64. The tiles' sizes make no difference.
_figure_2 = [Eq(N, 1024), Eq(d, 64), Eq(B_r, 64), Eq(B_c, 256)]
_both_passes = 16 * 64 * (forward_flops + backward_flops)


@theorem("flash_attention.backward_flops", Eq(_both_passes, 962_072_674_304), given=_figure_2)
def figure_2_operations(proof: Proof) -> None:
    """At the shape of Figure 2, the matrix products of both passes take 962 GFLOPs."""
    proof.conclude("That is 14N²d for each head.", by=[forward_operations, backward_operations, *_figure_2[:2]])


figure_2_flops = erratum(
    "flash_attention.erratum_figure_2_flops",
    _both_passes <= 75_200_000_000,
    given=_figure_2,
    correction=figure_2_operations,
    description="The table gives FlashAttention 75.2 GFLOPs in all, which is less than its matrix products alone take. "
    "They are counted here, forward and backward, for 16 heads in a batch of 64: that is the factor 1024.",
    report=_ISSUES + "741",
)
