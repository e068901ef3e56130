"""Theorems 2 and 5 and Proposition 4, with constants in place of Θ. M is the on-chip memory, in elements."""

from paper2kernel.proof import All, Eq, ForAll, Min, Proof, Size, Sum, Term, ceil_div, decide, named, theorem

from .attention import N, d, r, t
from .counts import (
    B_c,
    B_r,
    T_c,
    T_r,
    all_columns,
    all_tiles,
    kept,
    printed_accesses,
    printed_backward,
    printed_backward_accesses,
    printed_loads,
    printed_stores,
    rows,
    sparse_accesses,
    standard_backward,
    standard_forward,
)

M = Size("M")
key_block = Eq(B_c, ceil_div(M, 4 * d))  # line 1 of Algorithm 1
query_block = Eq(B_r, Min(B_c, d))
regime = [key_block, d <= M, N * d >= M]

sweeps = N * d / M
law = N**2 * d**2 / M


@theorem(
    "flash_attention.block_sizes",
    All(4 * B_c * d < M + 4 * d, B_r * d <= B_c * d, B_r * B_c <= B_c * d),
    given=[key_block, query_block],
)
def tiles_fit(proof: Proof) -> None:
    """A block of keys takes less than M/4 + d elements. A block of queries and a tile of scores take no more."""
    proof.have(4 * B_c * d < M + 4 * d, "Rounding up adds less than one key.")
    proof.conclude("There are at most as many rows as keys, and at most d.")


@theorem("flash_attention.theorem_2", (4 * sweeps <= 5 * T_c) & (T_c <= 5 * sweeps), given=regime)
def number_of_sweeps(proof: Proof) -> None:
    """The number of key blocks is within a constant of Nd/M."""
    proof.have((4 * d * B_c >= M) & (4 * d * B_c <= 5 * M), "A block is M/4d rounded up, and d is at most M.")
    proof.have((T_c * B_c >= N) & ((T_c - 1) * B_c <= N) & (T_c >= 1), "The blocks just cover the keys.")
    proof.start(4 * N * d)
    proof.at_most(T_c * (4 * d * B_c), "They cover them,")
    proof.at_most(5 * T_c * M, "and each is small.")
    proof.start(T_c * M)
    proof.at_most((T_c - 1) * (4 * d * B_c) + M, "Each is large,")
    proof.at_most(5 * N * d, "and all but the last fit in the keys.")
    proof.conclude("Divide by M.")


@theorem("flash_attention.access_counts", Eq(standard_forward, 4 * N**2 + 4 * N * d))
def standard_traffic(proof: Proof) -> None:
    """Standard attention writes S and P, and reads both back."""
    proof.conclude("Add up its three steps.", by=standard_forward)


@theorem("flash_attention.theorem_2", Eq(standard_forward / (N * d + N**2), 4))
def standard_law(proof: Proof) -> None:
    """So its accesses are in a fixed proportion to Nd + N²."""
    proof.conclude("Take out the factor.", by=standard_traffic)


def _between(proof: Proof, count: Term, *, fixed: int, least: int, most: int) -> None:
    """Take a count between `least` T_c Nd and (`fixed` + `most` T_c) Nd to the goal's multiples of the law."""
    (low, _), (_, high) = (bound.args for bound in proof.goal.args)
    proof.start(count)
    proof.at_least(least * T_c * (N * d), "Keep only the matrices in the sweeps.")
    proof.at_least(least * (4 * sweeps / 5) * (N * d), "Bound the blocks from below.")
    proof.at_least(low, "That is a multiple of the law.")
    proof.start(count)
    proof.at_most((fixed + most * T_c) * (N * d), "N is at most Nd.")
    proof.at_most((fixed + 5 * most) * sweeps * (N * d), "Bound the blocks from above, and use that M is at most Nd.")
    proof.equals(high, "That is a multiple of the law.")


flash_forward = named(r"\mathrm{flash}", N * d + 2 * N + printed_loads + printed_stores)  # with line 2's first stores
flash_backward = named(r"\mathrm{flash'}", 3 * N * d + printed_backward)


@theorem("flash_attention.theorem_2", (2 * law <= flash_forward) & (flash_forward <= 40 * law), given=regime)
def flash_traffic(proof: Proof) -> None:
    """Algorithm 1 makes between 2 and 40 times N²d²/M accesses."""
    proof.recall(number_of_sweeps, "There are between 4/5 and 5 times Nd/M blocks of keys.")
    exact = 3 * N * d + 2 * N + T_c * (3 * N * d + 4 * N)
    proof.have(Eq(flash_forward, exact), "The exact count.", by=[flash_forward, printed_accesses])
    _between(proof, flash_forward, fixed=5, least=3, most=7)


@theorem("flash_attention.theorem_5", Eq(standard_backward, 7 * N**2 + 8 * N * d))
def standard_backward_traffic(proof: Proof) -> None:
    """The standard backward pass moves P, dP and dS."""
    proof.conclude("Add up its five steps.", by=standard_backward)


@theorem("flash_attention.theorem_5", (4 * law <= flash_backward) & (flash_backward <= 42 * law), given=regime)
def flash_backward_traffic(proof: Proof) -> None:
    """Algorithm 4 makes between 4 and 42 times N²d²/M accesses."""
    proof.recall(number_of_sweeps, "There are between 4/5 and 5 times Nd/M blocks of keys.")
    exact = 7 * N * d + T_c * (5 * N * d + 2 * N)
    proof.have(Eq(flash_backward, exact), "The exact count.", by=[flash_backward, printed_backward_accesses])
    _between(proof, flash_backward, fixed=7, least=5, most=7)


tiles_kept = Sum(t, 0, T_c, Sum(r, 0, T_r, kept[r, t]))
share = named("s", tiles_kept / (T_r * T_c))
whole_blocks = Eq(T_r * B_r, N)


@theorem(
    "flash_attention.proposition_4",
    Eq(sparse_accesses, 2 * N * d + share * T_c * (3 * N * d + 4 * N)),
    given=[whole_blocks],
)
def sparse_count(proof: Proof) -> None:
    """Keeping a share s of the tiles keeps that share of the sweeps' traffic."""
    full = proof.have(ForAll(r, 0, T_r, Eq(rows[r], B_r)), "Every block of queries is full.", by=[rows, decide])
    proof.equals(2 * d * all_columns + tiles_kept * (3 * d + 4) * B_r, "Gather the tiles.", by=[sparse_accesses, full])
    proof.equals(2 * N * d + share * T_c * (3 * d + 4) * (T_r * B_r), "Write them as a share.", by=[all_tiles, share])
    proof.conclude("The blocks of queries add up to N.", by=whole_blocks)


@theorem(
    "flash_attention.proposition_4",
    (2 * N * d + 2 * share * law <= sparse_accesses) & (sparse_accesses <= 2 * N * d + 35 * share * law),
    given=[*regime, whole_blocks],
)
def sparse_traffic(proof: Proof) -> None:
    """Beyond reading K and V, the loops of Algorithm 5 make between 2 and 35 times s N²d²/M accesses."""
    proof.recall(number_of_sweeps, "There are between 4/5 and 5 times Nd/M blocks of keys.")
    dense = T_c * (3 * N * d + 4 * N)
    proof.start(dense)
    proof.at_least(T_c * (3 * N * d), "Leave out the statistics.")
    proof.at_least(2 * sweeps * (N * d), "Bound the blocks from below.")
    proof.equals(2 * law, "That is the law.")
    proof.start(dense)
    proof.at_most(T_c * (7 * N * d), "N is at most Nd.")
    proof.at_most(5 * sweeps * (7 * N * d), "Bound the blocks from above.")
    proof.equals(35 * law, "That is the law.")
    proof.have(share >= 0, "A share is not negative.", by=share)
    proof.conclude("Multiply both bounds by it.", by=sparse_count)
