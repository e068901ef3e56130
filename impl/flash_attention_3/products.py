"""Matrix products on Hopper's tensor cores. A warp group (four warps) starts one, does other work, and then waits."""

from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia.hopper import warpgroup_mma

from .pipeline import Buffer

ROWS = gl.constexpr(64)  # of one warp group's product


@gluon.constexpr_function
def product_layout(columns: int) -> gl.NVMMADistributedLayout:
    """How a warp group holds a product: 16 rows a warp, and each row dealt to four threads, two columns at a time."""
    return gl.NVMMADistributedLayout(version=[3, 0], warps_per_cta=[4, 1], instr_shape=[16, columns, 16])


@gluon.constexpr_function
def operand_layout(columns: int) -> gl.DotOperandLayout:
    """How it holds the left operand of such a product. A product converts to this without moving any number."""
    return gl.DotOperandLayout(operand_index=0, parent=product_layout(columns), k_width=2)


@gluon.jit
def zeros(COLUMNS: gl.constexpr) -> gl.tensor:
    return gl.full([ROWS, COLUMNS], 0.0, gl.float32, product_layout(COLUMNS))


@gluon.jit
def start_product(a: gl.tensor, b: Buffer) -> gl.tensor:
    """Start to compute a b, where a is in registers or shared memory. `warpgroup_mma_wait` gives the result."""
    return warpgroup_mma(a, b, zeros(b.shape[1]), use_acc=False, is_async=True)


@gluon.jit
def start_adding(acc: gl.tensor, a: gl.tensor, b: Buffer) -> gl.tensor:
    """Start to compute acc + a b. The wait must name a too, or its registers could be reused too early."""
    return warpgroup_mma(a, b, acc, is_async=True)


@gluon.jit
def pieces(a: Buffer, WIDTH: gl.constexpr) -> gl.tuple:
    """The first WIDTH columns of a, in pieces whose widths are powers of two."""
    if WIDTH == 192:
        return a.slice(0, 128, dim=1), a.slice(128, 64, dim=1)
    else:
        return (a.slice(0, WIDTH, dim=1),)


@gluon.jit
def in_registers(a: gl.tuple, factor: gl.tensor, COLUMNS: gl.constexpr) -> gl.tuple:
    """Those pieces as left operands of a product with so many columns, times a factor unless that is None."""
    loaded = ()
    for i in gl.static_range(len(a)):
        piece = a[i].load(operand_layout(COLUMNS))
        loaded += (piece if factor is None else (piece * factor).to(piece.dtype),)  # type: ignore[assignment]
    return loaded


@gluon.jit
def start_scores(a: gl.tuple, b: Buffer) -> gl.tensor:
    """Start to compute a bᵀ, with a product for each piece of a."""
    s = start_product(a[0], transposed(b.slice(0, a[0].shape[1], dim=1)))
    if len(a) == 2:
        s = start_adding(s, a[1], transposed(b.slice(a[0].shape[1], a[1].shape[1], dim=1)))
    return s


@gluon.jit
def transposed(a: Buffer) -> Buffer:
    return a.permute((1, 0))


@gluon.jit
def by_row(x: gl.tensor, like: gl.tensor) -> gl.tensor:
    """One number a row, as a column that broadcasts against the matrix `like`."""
    return gl.convert_layout(x, gl.SliceLayout(1, like.type.layout), assert_trivial=True)[:, None]


@gluon.jit
def from_column(x: gl.tensor, first: gl.tensor) -> gl.tensor:
    """Whether each element of the product x lies in or after the column `first` [ROWS] of its row."""
    columns = gl.arange(0, x.shape[1], gl.SliceLayout(0, x.type.layout))[None, :]
    # Bits 1 and 2 of a column name its thread. With them moved to the right, the left is a constant in each register.
    return columns & -7 >= by_row(first, x) - (columns & 6)


@gluon.jit
def pack(x: gl.tensor, DTYPE: gl.constexpr) -> gl.tensor:
    """Round to 16 bits, two numbers to a word. The compiler would take a 16-bit tensor apart between two loops."""
    CONVERT: gl.constexpr = "cvt.rn.f16x2.f32" if DTYPE.is_fp16() else "cvt.rn.bf16x2.f32"
    return gl.inline_asm_elementwise(CONVERT + " $0, $3, $2; mov.b32 $1, 0;", "=r,=r,r,r", [x], gl.int32, True, 2)


@gluon.jit
def unpack(words: gl.tensor, right: Buffer) -> gl.tensor:
    """What `pack` made, as the left operand for `right`. This costs no instruction."""
    x = gl.inline_asm_elementwise("mov.b32 $0, $1;", "=r,r,r", [words], right.dtype, True, 2)
    return gl.convert_layout(x, operand_layout(right.shape[1]), assert_trivial=True)
