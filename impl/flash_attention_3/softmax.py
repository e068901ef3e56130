"""The softmax of the forward pass, one block of scores at a time, with three choices of the reference m.

"running"  m is the largest score so far, as in the paper.
"frozen"   m is the largest score of the first block, and nothing is ever rescaled (flash_attention_3.any_reference).
"careful"  m runs, and is subtracted before scaling. It costs one more instruction a score, and needs no guard.

The first two keep m already multiplied by c = scale · log2(e), so that a weight is one multiply-add and one exp2.
"""

from triton.experimental import gluon
from triton.experimental.gluon import language as gl

from .products import by_row

INF = gl.constexpr(float("inf"))
LOG2E = gl.constexpr(1.4426950408889634)
LN2 = gl.constexpr(0.6931471805599453)
SMALLEST_SUM = gl.constexpr(2.0**-2)
LARGEST_SUM = gl.constexpr(2.0**64)
UNSET = gl.constexpr(-(2.0**127))  # the fast rules' m until a row sees a key; -inf would give inf - inf


@gluon.jit
def by_thread(x: gl.tensor) -> gl.tensor:
    """A product as [row, pair, thread, 2]. Only a reduction over axis 2 needs an exchange between threads."""
    return x.reshape([x.shape[0], x.shape[1] // 8, 4, 2])


@gluon.jit
def partial_sums(p: gl.tensor) -> gl.tensor:
    """Each thread's share of the row sums, [rows, 4]. The shares are added once, at the end of the tile."""
    return gl.sum(gl.sum(by_thread(p), 3), 1)


@gluon.jit
def row_maximum(s: gl.tensor, c: gl.tensor, REFERENCE: gl.constexpr) -> gl.tensor:
    m = gl.max(gl.max(gl.max(by_thread(s), 1), 2), 1)
    m = gl.convert_layout(m, gl.SliceLayout(1, s.type.layout), assert_trivial=True)
    return m if REFERENCE == "careful" else gl.maximum(m * c, UNSET)


@gluon.jit
def weights(s: gl.tensor, m: gl.tensor, c: gl.tensor, REFERENCE: gl.constexpr) -> gl.tensor:
    if REFERENCE == "careful":
        shift = gl.where(m == -INF, 0.0, m)  # infinite inputs can hide a whole block
        exponent = (s - shift[:, None]) * c
    else:
        exponent = gl.fma(s, c, -m[:, None])
    # exp2, marked impure so that the compiler does not put it off until after the wait that it is meant to fill.
    return gl.inline_asm_elementwise("ex2.approx.ftz.f32 $0, $1;", "=r,r", [exponent], gl.float32, False, 1)


@gluon.jit
def first_block(s: gl.tensor, c: gl.tensor, REFERENCE: gl.constexpr) -> tuple[gl.tensor, gl.tensor, gl.tensor]:
    """The weights p of a tile's first block, its reference m and its sums l."""
    m = row_maximum(s, c, REFERENCE)
    p = weights(s, m, c, REFERENCE)
    return p, m, partial_sums(p)


@gluon.jit
def adopt_reference(s: gl.tensor, m: gl.tensor, c: gl.tensor, REFERENCE: gl.constexpr) -> gl.tensor:
    """A row that has seen no key yet has nothing to rescale, so its frozen reference can still be chosen."""
    return gl.where(m == UNSET, row_maximum(s, c, REFERENCE), m) if REFERENCE == "frozen" else m


@gluon.jit
def next_block(
    s: gl.tensor, m: gl.tensor, l: gl.tensor, c: gl.tensor, REFERENCE: gl.constexpr
) -> tuple[gl.tensor, gl.tensor, gl.tensor, gl.tensor]:
    """The same for a later block, and the factor that brings the accumulator to the new reference."""
    if REFERENCE == "frozen":
        rescale = gl.full_like(m, 1.0)  # the compiler drops the multiplications by this
    else:
        m_new = gl.maximum(m, row_maximum(s, c, REFERENCE))
        change = gl.where(m == m_new, 0.0, m - m_new)  # both may be -inf
        rescale = gl.exp2(change * c if REFERENCE == "careful" else change)
        m = m_new
    p = weights(s, m, c, REFERENCE)
    return p, m, l * by_row(rescale, l) + partial_sums(p), rescale


@gluon.jit
def normalize(
    acc: gl.tensor, m: gl.tensor, l: gl.tensor, scale: gl.tensor, sink: gl.tensor, factor: gl.tensor,
    REFERENCE: gl.constexpr,
) -> tuple[gl.tensor, gl.tensor, gl.tensor]:  # fmt: skip
    """The output times a factor, the logsumexp, and the rows that can be trusted (flash_attention_3.guard)."""
    l = gl.convert_layout(gl.sum(l, 1), m.type.layout, assert_trivial=True)
    lse = m * scale + gl.log(l) if REFERENCE == "careful" else gl.where(m == UNSET, -INF, (m + gl.log2(l)) * LN2)
    factor /= l
    if sink is not None:  # it takes a share of the weights (flash_attention.sinks)
        top = gl.maximum(gl.maximum(lse, sink), UNSET)
        of_keys = gl.exp(lse - top)
        total = of_keys + gl.exp(sink - top)
        lse, factor = top + gl.log(total), gl.where(total > 0, factor * of_keys / total, 0.0)
    o = acc * by_row(factor, acc)
    # An overflow anywhere leaves inf or NaN in the row of o, and so in its sum. NaN fails every comparison.
    finite = gl.convert_layout(gl.abs(gl.sum(o, 1)) < INF, m.type.layout, assert_trivial=True)
    return o, lse, (l >= SMALLEST_SUM) & (l <= LARGEST_SUM) & finite
