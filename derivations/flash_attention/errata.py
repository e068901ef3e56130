"""What FlashAttention (arXiv v2), FlashAttention-2 (v1) and FlashAttention-3 (as first posted) print wrongly.

Each printed form is laid out as its paper has it, and the checker finds where it fails.
"""

from paper2kernel.proof import (
    Eq,
    Matrix,
    Proof,
    Sum,
    block,
    define,
    diag,
    diff,
    differentiate,
    erratum,
    exp,
    named,
    rowmax,
    rowsum,
    softmax,
    split,
    theorem,
)

from .attention import N, S, V, a, b, d, i, j, over_block, r, sum_over, t, values_over
from .causal import below_the_diagonal, g, in_row_block, masked_tile
from .counts import B_c, B_r, backward_flops, backward_operations, forward_flops, forward_operations
from .portable import O_late, new_values, unnormalized_output
from .tiling import O_run, l, m, no_pass_divides_by_zero, normalized, old_factor, running_output, so_far, with_tile

_ISSUES = "https://github.com/Dao-AILab/flash-attention/issues/"

proof_inverse = erratum(
    "flash_attention.erratum_proof_inverse",
    Eq(O_run[t], diag(l[t]) @ values_over(so_far, m[t])),
    given=[t >= 1],
    correction=running_output,
    description="One line of the proof writes out the old output in this way. It multiplies by ℓ where it must divide. "
    "The theorem stands.",
    report=_ISSUES + "273",
)


@theorem(
    "flash_attention.late_division",
    Eq(diag(old_factor) @ O_late[t] + new_values, values_over(with_tile, m[t + 1])),
    given=[t >= 1],
)
def rescaled_output(proof: Proof) -> None:
    """The old output is multiplied by the rescale factor, not by its inverse."""
    proof.equals(O_late[t + 1], "This is one round of the loop,", by=O_late)
    proof.conclude("which keeps the weighted sum.", by=unnormalized_output)


# FlashAttention-2 counts its blocks j from 1. Õ is what its Algorithm 1 calls O: the sum that has yet to be divided.
V_j = define("V_{@}", j, V[block(b, j - 1)])
P_j = define(r"\tilde P^{(@)}", j, exp(S[:, block(b, j - 1)] - m[j]))
_factor = diag(exp(m[j - 1] - m[j]))


@theorem("flash_attention.late_division", Eq(O_late[j], _factor @ O_late[j - 1] + P_j[j] @ V_j[j]), given=[j >= 2])
def line_10(proof: Proof) -> None:
    """Line 10 of FlashAttention-2's Algorithm 1, without the inverse, is the loop that keeps the weighted sum."""
    proof.conclude("This is one round of that loop.", by=[O_late[j], P_j, V_j])


_inverted = Eq(O_late[j], _factor**-1 @ O_late[j - 1] + P_j[j] @ V_j[j])
rescale_inverse = erratum(
    "flash_attention.erratum_rescale_inverse",
    _inverted,
    given=[j >= 2],
    correction=line_10,
    description="The rescale factor is inverted, so old terms grow when they should shrink. After the first block, "
    "where it gives 0/0, the error shows only when a block raises the maximum. Õ is the output before its division, "
    "which the paper's algorithm calls O.",
    report=_ISSUES + "991",
)
fa3_rescale_inverse = erratum(
    "flash_attention.erratum_fa3_rescale_inverse",
    _inverted,
    given=[j >= 2],
    correction=line_10,
    description="The same inverse, carried over from FlashAttention-2, whose letters we keep. "
    "One of the authors has accepted the report.",
    report=_ISSUES + "1303",
)


@theorem(
    "flash_attention.two_blocks",
    Eq(diag(l[t] * old_factor) @ O_run[t] + new_values, values_over(with_tile, m[t + 1])),
    given=[t >= 1],
)
def unscaled_update(proof: Proof) -> None:
    """To continue from a normalized output, multiply it by its ℓ and by the rescale factor."""
    no_pass_divides_by_zero(proof, t)
    proof.equals(
        diag(old_factor) @ O_late[t] + new_values,
        "Multiplying by ℓ undoes the division.",
        by=[running_output, unnormalized_output],
    )
    proof.conclude("The rest is the undivided loop.", by=rescaled_output)


@theorem(
    "flash_attention.two_blocks",
    Eq(diag(l[t] / l[t + 1] * old_factor) @ O_run[t] + normalized(new_values), O_run[t + 1]),
    given=[t >= 1],
)
def normalized_update(proof: Proof) -> None:
    """The old output is scaled by the old ℓ over the new, and by the rescale factor."""
    no_pass_divides_by_zero(proof, t + 1)
    proof.equals(normalized(diag(l[t] * old_factor) @ O_run[t] + new_values), "Take out the new ℓ.")
    proof.conclude("What is left is the weighted sum.", by=[unscaled_update, running_output])


_first, _second = (values_over(span, m[2]) for span in (slice(b[1]), block(b, 1)))


@theorem("flash_attention.two_blocks", Eq(diag(l[2]) ** -1 @ (_first + _second), O_run[2]))
def two_block_attention(proof: Proof) -> None:
    """The normalizer divides the terms of both blocks."""
    no_pass_divides_by_zero(proof, 2)
    proof.conclude("The two sums join.", by=[running_output, split(b[1])])


# FlashAttention-2's example of two blocks. Each state is defined by what it must be, not by the update in question.
_one, _two, _both = slice(b[1]), block(b, 1), slice(b[2])
S_1, S_2 = named("S^{(1)}", S[:, _one]), named("S^{(2)}", S[:, _two])
V_1, V_2 = named("V^{(1)}", V[_one]), named("V^{(2)}", V[_two])
m_1, m_2 = named("m^{(1)}", rowmax(S_1)), named("m^{(2)}", rowmax(S[:, _both]))
l_1, l_2 = named(r"\ell^{(1)}", rowsum(exp(S_1 - m_1))), named(r"\ell^{(2)}", sum_over(_both, m_2))
O_1 = named("O^{(1)}", diag(l_1) ** -1 @ exp(S_1 - m_1) @ V_1)
O_2_late = named(r"\tilde O^{(2)}", values_over(_both, m_2))
O_2 = named("O^{(2)}", diag(l_2) ** -1 @ O_2_late)
P_2 = named(r"\tilde P^{(2)}", diag(l_2) ** -1 @ exp(S_2 - m_2))
_old, _new = exp(S_1 - m_2) @ V_1, exp(S_2 - m_2) @ V_2


def _both_sums_are_positive(proof: Proof) -> None:
    proof.have((l_1 > 0) & (l_2 > 0), "Both are sums of exponentials.", by=[l_1, l_2])


@theorem("flash_attention.two_blocks", Eq(O_2, diag(l_2) ** -1 @ (_old + _new)))
def example_standard(proof: Proof) -> None:
    """In the example of two blocks, the normalizer divides the terms of both."""
    _both_sums_are_positive(proof)
    proof.conclude("Cut the keys in two.", by=[O_2, O_2_late, split(b[1]), S_1, S_2, V_1, V_2])


@theorem("flash_attention.two_blocks", Eq(O_2_late, diag(l_1 * exp(m_1 - m_2)) @ O_1 + _new))
def example_unscaled(proof: Proof) -> None:
    """In the example of two blocks, the first output is multiplied by its ℓ and by the rescale factor."""
    _both_sums_are_positive(proof)
    proof.equals(_old + _new, "Cut the keys in two.", by=[O_2_late, split(b[1]), S_1, S_2, V_1, V_2])
    proof.conclude("ℓ undoes the first division, and the factor moves the shift.", by=O_1)


@theorem("flash_attention.two_blocks", Eq(O_2, diag(l_1 / l_2 * exp(m_1 - m_2)) @ O_1 + P_2 @ V_2))
def example_normalized(proof: Proof) -> None:
    """In the example of two blocks, the first output is scaled by the old ℓ over the new, and by the rescale factor."""
    _both_sums_are_positive(proof)
    proof.conclude("Divide the unscaled form by the new ℓ.", by=[O_2, example_unscaled, P_2])


two_block_output = erratum(
    "flash_attention.erratum_two_block_output",
    Eq(O_2, diag(l_1 / l_2) ** -1 @ O_1 + P_2 @ V_2),
    correction=example_normalized,
    description="The old output must be scaled by the old ℓ over the new, not by its inverse. The change of maximum is "
    "missing too.",
    report=_ISSUES + "897",
)
unscaled_output = erratum(
    "flash_attention.erratum_unscaled_output",
    Eq(O_2_late, diag(l_1) ** -1 @ O_1 + _new),
    correction=example_unscaled,
    description="The old output is divided by its ℓ a second time, and the change of maximum is missing.",
    report=_ISSUES + "1349",
)
standard_output = erratum(
    "flash_attention.erratum_standard_output",
    Eq(O_2, diag(l_2) ** -1 @ _old + _new),
    correction=example_standard,
    description="A pair of brackets is missing, so the second block is not normalized. The paper writes O, m and ℓ "
    "here, for the state after both blocks.",
)

# Q dSᵀ exists only if N = d, so every matrix here is N × N. Section 2.2 has no scale.
Q, K, V_square, dO = (Matrix(name, N, N) for name in ("Q", "K", "V", "dO"))
S_square = named("S", Q @ K.T)
O = named("O", softmax(S_square) @ V_square)
phi = named(r"\phi", Sum(i, 0, N, dO[i] @ O[i].T))
dS, dK = named("dS", diff(phi, S_square)), named("dK", diff(phi, K))


@theorem("flash_attention.gradient_k", Eq(dK, dS.T @ Q), given=dK.ranges)
def square_gradient_k(proof: Proof) -> None:
    """Even for square matrices, the gradient of the keys is dSᵀ Q."""
    proof.conclude("The chain rule, through the columns of S.", by=[dK, dS, differentiate])


key_gradient = erratum(
    "flash_attention.erratum_key_gradient",
    Eq(dK, Q @ dS.T),
    correction=square_gradient_k,
    description="The factors are in the wrong order. Their product exists only when N = d, and is wrong even then.",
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
