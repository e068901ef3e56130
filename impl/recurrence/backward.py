"""The backward pass. It keeps nothing of the forward pass but the inputs, and takes four launches.

The first two recompute `Chunks` and the states. The third, here, walks the chunks from the last to the first, with the
state's gradient on chip, transposed as in the forward pass. The fourth, in gradients.py, does every chunk at once.
"""

import triton
import triton.language as tl
from torch import Tensor

from ..attention.matrices import Strided, load_tile, matmul, store_tile
from ..launch import launch
from .chunks import Chunks, first_slot, load_row, prepare, square
from .forward import states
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
def state_gradients_kernel(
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
        gamma = load_row(chunks.gamma, slot, C)
        dsT = matmul(doT * (scale * gamma), q, gamma_C * dsT)  # dS = γ_C dS' + (γ Q)ᵀ dO
        if chunks.X is not None:
            zT = matmul(zT, tl.load(square(chunks.X, slot, C)))
            dsT = matmul(zT * (-gamma * load_row(chunks.beta, slot, C)), k, dsT)  # − (γ K)ᵀ β Z
        store_tile(columns_from(value_rows(Z, sizes, b, h), channel), n * C, zT.to(k.dtype).T)

    if dInitial is not None:
        store_tile(state_at(dInitial, b, h, 0, dO.width), channel, dsT)


def state_gradients(
    x: Inputs, do: Tensor, dfinal: Tensor | None, chunks: Chunks, plan: Plan
) -> tuple[Tensor, Tensor, Tensor | None]:
    """Each chunk's dS', Z, and the initial state's gradient."""
    dS, z = empty_states(x, plan.C), x.v.new_empty(x.v.shape)
    dinitial = None if x.state is None else empty_state(x.k, x.v, x.state.dtype)
    options = launch_options(plan, plan.state_gradients, x.k)
    tensors = *by_head(x.q, x.k, do), transposed(dfinal), fixed(dS), *by_head(z), transposed(dinitial)
    programs = grid(x, triton.cdiv(x.v.shape[3], options["BV"]))
    launch(
        state_gradients_kernel,
        programs,
        *tensors,
        chunks,
        sizes_of(x),
        x.scale,
        STAGES=options["num_stages"],
        **options,
    )
    return dS, z, dinitial


def backward(x: Inputs, do: Tensor, dfinal: Tensor | None, plan: Plan | None = None) -> tuple[Tensor | None, ...]:
    """The gradients of q, k, v, log α, β and the initial state; None for an input that is None.

    dQ and dK have a head for each value head. Those that share a key head are still to be added up.
    """
    plan = plan or choose_plan(x.k)
    chunks = prepare(x, plan, for_backward=True)
    S, d = states(x, chunks, plan)
    dS, z, dinitial = state_gradients(x, do, dfinal, chunks, plan)
    return *gradients(x, do, S, dS, d, z, chunks, plan), dinitial
