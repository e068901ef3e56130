"""The backward pass. It keeps nothing of the forward pass but the inputs, and takes three launches.

The first recomputes `Chunks`. The second, here, has two walks side by side: the forward one again, for the states, and
one from the last chunk to the first, for their gradients. The third, in gradients.py, does every chunk at once.
"""

import triton
import triton.language as tl
from torch import Tensor

from ..attention.matrices import Strided, load_tile, matmul, store_tile
from ..launch import launch
from .chunks import Chunks, first_slot, load_row, prepare, square
from .forward import forward_kernel
from .gradients import gradients
from .layout import (
    Inputs,
    Sizes,
    by_head,
    columns_from,
    empty_state,
    empty_states,
    fixed,
    grid,
    key_rows,
    locate,
    sizes_of,
    state_at,
    transposed,
    value_rows,
)
from .tiles import Plan, choose_plan, launch_options


@triton.jit
def in_registers(x: tl.tensor) -> tl.tensor:
    """x I, which is x. On Hopper this is the quickest way to get a transposed tile from shared memory to registers."""
    i, j = tl.arange(0, x.shape[1])[:, None], tl.arange(0, x.shape[1])[None, :]
    return matmul(x, (i == j).to(x.dtype))


@triton.jit
def walk_back(
    Q: Strided,
    K: Strided,
    dO: Strided,
    dFinal: Strided,
    dStates: Strided,
    Z: Strided,
    dInitial: Strided,
    chunks: Chunks,
    sizes: Sizes,
    scale: tl.tensor,
    C: tl.constexpr,
    BK: tl.constexpr,
    BV: tl.constexpr,
    STAGES: tl.constexpr,
) -> None:
    """Writes dS', the gradient of the state that leaves each chunk, and Z = Xᵀ dD. In linear attention, Z = dD = dV."""
    b, h, task = locate(sizes, tl.cdiv(dO.width, BV))
    channel, count = task * BV, tl.cdiv(sizes.T, C)
    queries, keys = key_rows(Q, sizes, b, h), key_rows(K, sizes, b, h)
    dsT = tl.zeros([BV, BK], tl.float32)
    if dFinal is not None:
        dsT = load_tile(state_at(dFinal, b, h, 0, dO.width), channel, BV, BK).to(tl.float32)

    for done in tl.range(count, num_stages=STAGES):
        n = count - 1 - done
        slot = first_slot(sizes, b, h, n, C)
        gamma_C = tl.load(chunks.gamma + slot + C - 1)
        q, k = load_tile(queries, n * C, C, BK), load_tile(keys, n * C, C, BK)
        doT = load_tile(columns_from(value_rows(dO, sizes, b, h), channel), n * C, C, BV).T  # [BV, C]
        store_tile(state_at(dStates, b, h, n, dO.width), channel, dsT.to(k.dtype))

        zT = matmul(dsT, k.T) * load_row(chunks.rho, slot, C)
        zT = matmul(doT, tl.load(square(chunks.P, slot, C)), zT).to(k.dtype)  # dD = ρ K dS' + Pᵀ dO
        if chunks.X is not None:
            zT = matmul(zT, tl.load(square(chunks.X, slot, C)))
        store_tile(columns_from(value_rows(Z, sizes, b, h), channel), n * C, zT.to(k.dtype).T)

        gamma, dsT = load_row(chunks.gamma, slot, C), gamma_C * dsT  # dS = γ_C dS'
        if chunks.X is not None:
            dsT = matmul(zT * (-gamma * load_row(chunks.beta, slot, C)), k, dsT)  # − (γ K)ᵀ β Z
        scaled = in_registers(doT) * (scale * gamma)
        dsT = matmul(scaled, q, dsT)  # + (γ Q)ᵀ dO
        if dInitial is not None and k.dtype != tl.float32:
            dsT = matmul(scaled - scaled.to(k.dtype), q, dsT)  # what rounding took: dInitial has the bits to show it

    if dInitial is not None:
        store_tile(state_at(dInitial, b, h, 0, dO.width), channel, dsT)


@triton.jit
def walks_kernel(
    Q: Strided,
    K: Strided,
    V: Strided,
    dO: Strided,
    D: Strided,
    Z: Strided,
    Initial: Strided,
    dInitial: Strided,
    dFinal: Strided,
    States: Strided,
    dStates: Strided,
    chunks: Chunks,
    sizes: Sizes,
    scale: tl.tensor,
    C: tl.constexpr,
    BK: tl.constexpr,
    BV: tl.constexpr,
    STAGES: tl.constexpr,
) -> None:
    """Neither walk needs the other's results, and one alone may have too few programs to fill the GPU."""
    if tl.program_id(1) == 0:
        walk_back(Q, K, dO, dFinal, dStates, Z, dInitial, chunks, sizes, scale, C, BK, BV, STAGES)
    else:
        forward_kernel(Q, K, V, Initial, None, None, States, D, chunks, sizes, scale, C, BK, BV, STAGES)


def backward(x: Inputs, do: Tensor, dfinal: Tensor | None, plan: Plan | None = None) -> tuple[Tensor | None, ...]:
    """The gradients of q, k, v, log α, β and the initial state; None for an input that is None.

    dQ and dK have a head for each value head. Those that share a key head are still to be added up.
    """
    plan = plan or choose_plan(x)
    chunks, options = prepare(x, plan, for_backward=True), launch_options(plan, plan.walks, x)
    S, dS = empty_states(x, plan.C), empty_states(x, plan.C)
    d, z = None if x.beta is None else x.v.new_empty(x.v.shape), x.v.new_empty(x.v.shape)
    dinitial = None if x.state is None else empty_state(x.k, x.v, x.state.dtype)
    tensors = *by_head(x.q, x.k, x.v, do, d, z), *map(transposed, (x.state, dinitial, dfinal)), fixed(S), fixed(dS)
    programs = *grid(x, triton.cdiv(x.v.shape[3], options["BV"])), 2
    launch(walks_kernel, programs, *tensors, chunks, sizes_of(x), x.scale, STAGES=plan.walks.stages, **options)
    return *gradients(x, do, S, dS, x.v if d is None else d, z, chunks, plan), dinitial
