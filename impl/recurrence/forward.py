"""The forward pass: a walk over the chunks, with the state on chip.

Each channel of the values has its own column of the state, so a program takes BV channels of one head. It holds
every matrix transposed. Then what it has just computed is always the left factor of the next product, which the tensor
cores take straight from registers, and the right factor is always a tile that could be fetched ahead.
"""

import triton
import triton.language as tl
from torch import Tensor

from ..attention.matrices import Strided, load_tile, matmul, store_tile
from ..launch import launch
from .chunks import Chunks, first_slot, load_row, prepare, square
from .layout import (
    Inputs,
    Sizes,
    by_head,
    columns_from,
    empty_state,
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
def forward_kernel(
    Q: Strided,
    K: Strided,
    V: Strided,
    Initial: Strided,
    O: Strided,
    Final: Strided,
    States: Strided,
    D: Strided,
    chunks: Chunks,
    sizes: Sizes,
    scale: tl.tensor,
    C: tl.constexpr,
    BK: tl.constexpr,
    BV: tl.constexpr,
    STAGES: tl.constexpr,
) -> None:
    """Writes O and the final state; or, for the backward pass, the state that enters each chunk, and D."""
    b, h, task = locate(sizes, tl.cdiv(V.width, BV))
    channel = task * BV
    keys, values = key_rows(K, sizes, b, h), columns_from(value_rows(V, sizes, b, h), channel)
    sT = tl.zeros([BV, BK], tl.float32)
    if Initial is not None:
        sT = load_tile(state_at(Initial, b, h, 0, V.width), channel, BV, BK).to(tl.float32)

    for n in tl.range(tl.cdiv(sizes.T, C), num_stages=STAGES):  # all of the next chunks' tiles are loaded early
        slot = first_slot(sizes, b, h, n, C)
        gamma_C, gamma = tl.load(chunks.gamma + slot + C - 1), load_row(chunks.gamma, slot, C)
        k = load_tile(keys, n * C, C, BK)
        dT = load_tile(values, n * C, C, BV).T  # [BV, C]: what each token writes. In linear attention, D = V.
        if States is not None:
            store_tile(state_at(States, b, h, n, V.width), channel, sT.to(k.dtype))
        if chunks.Xbeta is not None:  # D = X β V − X β (γ K S)
            XbetaT = tl.load(square(chunks.Xbeta, slot, C)).T
            dT = matmul(-gamma * matmul(sT, k.T), XbetaT, matmul(dT, XbetaT))
        if D is not None:
            store_tile(columns_from(value_rows(D, sizes, b, h), channel), n * C, dT.to(k.dtype).T)
        if O is not None:  # O = γ Q S + P D
            q = load_tile(key_rows(Q, sizes, b, h), n * C, C, BK)
            oT = matmul(dT, tl.load(square(chunks.P, slot, C)).T, scale * gamma * matmul(sT, q.T))
            store_tile(columns_from(value_rows(O, sizes, b, h), channel), n * C, oT.to(k.dtype).T)
        sT = matmul(dT * load_row(chunks.rho, slot, C), k, gamma_C * sT)  # S' = γ_C S + (ρ K)ᵀ D

    if Final is not None:
        store_tile(state_at(Final, b, h, 0, V.width), channel, sT)


def forward(x: Inputs, plan: Plan | None = None) -> tuple[Tensor, Tensor]:
    """The output, and the final state in fp32."""
    plan = plan or choose_plan(x)
    chunks, options = prepare(x, plan), launch_options(plan, plan.outputs, x)
    o, final = x.v.new_empty(x.v.shape), empty_state(x.k, x.v)
    tensors = *by_head(x.q, x.k, x.v), transposed(x.state), *by_head(o), transposed(final), None, None
    programs = grid(x, triton.cdiv(x.v.shape[3], options["BV"]))
    launch(forward_kernel, programs, *tensors, chunks, sizes_of(x), x.scale, STAGES=plan.outputs.stages, **options)
    return o, final
