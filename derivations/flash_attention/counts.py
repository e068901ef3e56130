"""Exact counts of loads, stores and operations, tile by tile, for N queries and N keys of d features.

Tiles are B_r by B_c, but for the last of each kind, which takes what is left.
"""

from paper2kernel.proof import (
    All,
    Array,
    Eq,
    Min,
    Proof,
    Size,
    Sum,
    Term,
    ceil_div,
    define,
    indices,
    lemmas,
    named,
    theorem,
)

from .attention import N, d, f, i, j, r, t

B_r, B_c, B = Size("B_r"), Size("B_c"), Size("B")
T_r, T_c = named("T_r", ceil_div(N, B_r)), named("T_c", ceil_div(N, B_c))


def _length(tile: Term, size: Term) -> Term:
    return Min(N, (tile + 1) * size) - Min(N, tile * size)


rows, columns = define("R", r, _length(r, B_r)), define("C", t, _length(t, B_c))


@theorem("flash_attention.access_counts", Eq(Sum(t, 0, ceil_div(N, B), _length(t, B)), N))
def tiles_cover(proof: Proof) -> None:
    """The lengths of the tiles add up to N."""
    ends = lemmas.telescope.at({lemmas.f: lambda t: Min(N, t * B)})
    proof.equals(Min(N, ceil_div(N, B) * B) - Min(N, 0 * B), "Each tile starts where the last one ended.", by=ends)
    proof.equals(N, "The first starts at 0, and the last reaches N.")


@theorem("flash_attention.access_counts", Eq(Sum(r, 0, T_r, rows[r]), N) & Eq(Sum(t, 0, T_c, columns[t]), N))
def all_tiles(proof: Proof) -> None:
    """That holds for rows and for columns."""
    proof.conclude("Both are such tilings.", by=[rows, columns, T_r, T_c, tiles_cover])


def _count(name: str, total: Term) -> Term:
    return named(rf"\mathrm{{{name}}}", total)


def _each_tile(name: str, per_tile: Term) -> Term:
    return _count(name, Sum(t, 0, T_c, Sum(r, 0, T_r, per_tile)))


def _keys_outside(name: str, per_column: Term, per_tile: Term) -> Term:
    return _count(name, Sum(t, 0, T_c, per_column * columns[t] + Sum(r, 0, T_r, per_tile)))


def _queries_outside(name: str, per_row: Term, per_tile: Term) -> Term:
    return _count(name, Sum(r, 0, T_r, per_row * rows[r] + Sum(t, 0, T_c, per_tile)))


all_rows, all_columns = Sum(r, 0, T_r, rows[r]), Sum(t, 0, T_c, columns[t])


def _add_up(proof: Proof, gathered: dict[Term, Term]) -> None:
    """Take each count to its closed form, by way of a form in which the lengths of the tiles are gathered."""
    closed = {equation.args[0]: equation.args[1] for equation in proof.goal.walk() if equation.op == "eq"}
    for count, form in gathered.items():
        proof.start(count)
        proof.equals(form, "Gather the lengths of the tiles.", by=count)
        proof.equals(closed[count], "They add up to N.", by=all_tiles)


# Algorithm 0 reads or writes each matrix once in each of its three steps, and Algorithm 3 in each of its five.
_thin, _square = N * d, N * N
standard_forward = _count("standard", (2 * _thin + _square) + 2 * _square + (_square + 2 * _thin))
standard_backward = _count("standard'", 4 * (_square + 2 * _thin) + 3 * _square)

# Algorithm 1 loads K and V once. For each tile it loads Q, O, l and m, and stores the last three.
printed_loads = _keys_outside("loads", 2 * d, (2 * d + 2) * rows[r])
printed_stores = _each_tile("stores", (d + 2) * rows[r])


@theorem(
    "flash_attention.access_counts",
    Eq(printed_loads, 2 * N * d + T_c * (2 * N * d + 2 * N)) & Eq(printed_stores, T_c * (N * d + 2 * N)),
)
def printed_accesses(proof: Proof) -> None:
    """Algorithm 1 sweeps the queries and the output once for each block of keys."""
    loads = 2 * d * all_columns + T_c * (2 * d + 2) * all_rows
    _add_up(proof, {printed_loads: loads, printed_stores: T_c * (d + 2) * all_rows})


@theorem("flash_attention.access_counts", Eq(printed_loads + printed_stores, 2 * N * d + T_c * (3 * N * d + 4 * N)))
def printed_total(proof: Proof) -> None:
    """The loops of Algorithm 1 make this many accesses in all."""
    proof.conclude("Add the loads and the stores.", by=printed_accesses)


# Algorithm 4 loads K and V and stores dK and dV once. For each tile it loads Q, O, dO, dQ, l and m, and stores dQ.
printed_backward = _keys_outside("backward", 4 * d, (5 * d + 2) * rows[r])


@theorem("flash_attention.access_counts", Eq(printed_backward, 4 * N * d + T_c * (5 * N * d + 2 * N)))
def printed_backward_accesses(proof: Proof) -> None:
    """Algorithm 4 also sweeps the queries once for each block of keys, with more to carry."""
    _add_up(proof, {printed_backward: 4 * d * all_columns + T_c * (5 * d + 2) * all_rows})


# Algorithm 5 makes the accesses of Algorithm 1 for the tiles that its block mask keeps.
kept = Array(r"\kappa", 2, "bit")
sparse_accesses = _keys_outside("sparse", 2 * d, kept[r, t] * (3 * d + 4) * rows[r])

# The portable forward kernel loads Q, and stores O and the logsumexp, once. For each tile it loads K and V.
forward_loads = _queries_outside("loads", d, 2 * d * columns[t])
forward_stores = _count("stores", Sum(r, 0, T_r, (d + 1) * rows[r]))


@theorem(
    "flash_attention.query_outer_accesses", Eq(forward_loads, N * d + 2 * N * d * T_r) & Eq(forward_stores, N * d + N)
)
def forward_accesses(proof: Proof) -> None:
    """With the queries outside, it is K and V that are swept, and each output is stored once."""
    _add_up(proof, {forward_loads: d * all_rows + 2 * d * T_r * all_columns, forward_stores: (d + 1) * all_rows})


# The kernel for dQ loads Q, O, dO and the logsumexp, and stores dQ and D. That for dK and dV loads D again.
dq_loads = _queries_outside("loads_{dQ}", 3 * d + 1, 2 * d * columns[t])
dq_stores = _count("stores_{dQ}", Sum(r, 0, T_r, (d + 1) * rows[r]))
dkdv_loads = _keys_outside("loads_{dK,dV}", 2 * d, (2 * d + 2) * rows[r])
dkdv_stores = _count("stores_{dK,dV}", Sum(t, 0, T_c, 2 * d * columns[t]))


@theorem(
    "flash_attention.query_outer_accesses",
    All(
        Eq(dq_loads, 3 * N * d + N + 2 * N * d * T_r),
        Eq(dq_stores, N * d + N),
        Eq(dkdv_loads, 2 * N * d + T_c * (2 * N * d + 2 * N)),
        Eq(dkdv_stores, 2 * N * d),
    ),
)
def backward_accesses(proof: Proof) -> None:
    """With a kernel for dQ and another for dK and dV, each gradient is stored once too."""
    gathered = {
        dq_loads: (3 * d + 1) * all_rows + 2 * d * T_r * all_columns,
        dq_stores: (d + 1) * all_rows,
        dkdv_loads: 2 * d * all_columns + T_c * (2 * d + 2) * all_rows,
        dkdv_stores: 2 * d * all_columns,
    }
    _add_up(proof, gathered)


def product(height: Term, inner: Term, width: Term) -> Term:
    """The operations in the product of a matrix of height × inner with one of inner × width."""
    return 2 * height * inner * width


_sides = _height, _inner, _width = indices("m k n")


@theorem(
    "flash_attention.flops",
    Eq(Sum(i, 0, _height, Sum(j, 0, _width, Sum(f, 0, _inner, 2))), product(*_sides)),
    given=[side >= 0 for side in _sides],
)
def one_product(proof: Proof) -> None:
    """Each entry of a product of m × k by k × n takes k multiplications, and as many additions to an accumulator."""
    proof.conclude("Each sum adds up a constant.")


# The products on one tile, by their shapes.
_R, _C = rows[r], columns[t]
_S, _PV = product(_R, d, _C), product(_R, _C, d)  # Q Kᵀ, and P V
_dV, _dP = product(_C, _R, d), product(_R, d, _C)  # Pᵀ dO, and dO Vᵀ
_dQ, _dK = product(_R, _C, d), product(_C, _R, d)  # dS K, and dSᵀ Q

forward_flops = _each_tile("flops", _S + _PV)
backward_flops = _each_tile("flops'", _S + _dV + _dP + _dQ + _dK)
dq_flops, dkdv_flops = _each_tile("flops_{dQ}", _S + _dP + _dQ), _each_tile("flops_{dK,dV}", _S + _dP + _dV + _dK)


@theorem("flash_attention.flops", Eq(forward_flops, 4 * N**2 * d))
def forward_operations(proof: Proof) -> None:
    """Tiling adds no arithmetic to the two matrix products."""
    _add_up(proof, {forward_flops: 4 * all_rows * all_columns * d})


@theorem("flash_attention.backward_flops", Eq(backward_flops, 10 * N**2 * d))
def backward_operations(proof: Proof) -> None:
    """The backward pass has five products, one of them to recompute the scores."""
    _add_up(proof, {backward_flops: 10 * all_rows * all_columns * d})


@theorem("flash_attention.backward_flops", Eq(dq_flops, 6 * N**2 * d) & Eq(dkdv_flops, 8 * N**2 * d))
def two_kernels_operations(proof: Proof) -> None:
    """Our two backward kernels take 14N²d between them, because each computes S and dP for itself."""
    _add_up(proof, {dq_flops: 6 * all_rows * all_columns * d, dkdv_flops: 8 * all_rows * all_columns * d})
