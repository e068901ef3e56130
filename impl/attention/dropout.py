"""Which weights dropout keeps: a function of a seed and a position, so every pass and every tiling draws the same."""

import triton
import triton.language as tl

ROUNDS = tl.constexpr(7)  # the fewest that passed the statistical tests of Philox's authors


@triton.jit
def philox(seed: tl.tensor, c0: tl.tensor, c1: tl.tensor, c2: tl.tensor, c3: tl.tensor) -> tuple[tl.tensor, ...]:
    """Four random words for a counter of four. It equals `tl.philox`, but one instruction gives a whole product."""
    k0, k1 = seed.to(tl.uint32), (seed >> 32).to(tl.uint32)
    c0, c1, c2, c3 = c0.to(tl.uint32), c1.to(tl.uint32), c2.to(tl.uint32), c3.to(tl.uint32)
    for _ in tl.static_range(ROUNDS):
        a, b = c0.to(tl.uint64) * 0xD2511F53, c2.to(tl.uint64) * 0xCD9E8D57
        c0, c2 = (b >> 32).to(tl.uint32) ^ c1 ^ k0, (a >> 32).to(tl.uint32) ^ c3 ^ k1
        c1, c3 = b.to(tl.uint32), a.to(tl.uint32)
        k0, k1 = k0 + 0x9E3779B9, k1 + 0xBB67AE85
    return c0, c1, c2, c3


@triton.jit
def kept(Seed: tl.tensor, p: tl.tensor, b: tl.tensor, h: tl.tensor, rows: tl.tensor, columns: tl.tensor) -> tl.tensor:
    """True with probability 1 - p, to within 2⁻¹⁶, for each query in `rows` and key in `columns` of head (b, h).

    One call of Philox gives 128 bits, which decide eight weights: those in rows i and i + 8, and columns j, j + 1,
    j + 8 and j + 9. On the tensor cores one thread holds just these, so the compiler merges its eight equal calls.
    """
    w0, w1, w2, w3 = philox(tl.load(Seed), columns & ~9, rows & ~8, h, b)
    right = columns & 8 != 0
    word = tl.where(rows & 8 != 0, tl.where(right, w3, w2), tl.where(right, w1, w0))
    threshold = tl.minimum(p * 65536 + 0.5, 65535.0).to(tl.uint32) << 16  # so only the upper 16 bits count
    return tl.where(columns & 1 != 0, word, word << 16) >= threshold
