"""The recurrence itself, a token at a time, for decoding. It reads the state once and writes it once."""

import triton
import triton.language as tl
from torch import Tensor

from ..attention.matrices import Strided, load_column, load_tile, matrix, store_tile, strided
from ..launch import launch
from .layout import Inputs, Sizes, by_head, columns_from, empty_state, grid, key_rows, locate, sizes_of, value_rows


@triton.jit
def steps_kernel(
    Q: Strided,
    K: Strided,
    V: Strided,
    LogDecay: Strided,
    Beta: Strided,
    O: Strided,
    Initial: Strided,
    Final: Strided,
    sizes: Sizes,
    scale: tl.tensor,
    BK: tl.constexpr,
    BV: tl.constexpr,
) -> None:
    """One program for BV channels of one head's values."""
    b, h, task = locate(sizes, tl.cdiv(V.width, BV))
    channel = task * BV
    S = tl.zeros([BK, BV], tl.float32)
    if Initial is not None:
        S = load_tile(columns_from(matrix(Initial, b, h, 0, K.width), channel), 0, BK, BV).to(tl.float32)
    for t in range(sizes.T):
        q = load_tile(key_rows(Q, sizes, b, h), t, 1, BK).to(tl.float32)  # [1, BK]
        k = load_tile(key_rows(K, sizes, b, h), t, 1, BK).to(tl.float32)
        d = load_tile(columns_from(value_rows(V, sizes, b, h), channel), t, 1, BV).to(tl.float32)  # [1, BV]
        S *= tl.exp(load_column(value_rows(LogDecay, sizes, b, h), t).to(tl.float32))
        if Beta is not None:  # write only a share of what the state lacks under this key
            d = load_column(value_rows(Beta, sizes, b, h), t) * (d - tl.sum(k.T * S, axis=0, keep_dims=True))
        S += k.T * d
        o = scale * tl.sum(q.T * S, axis=0, keep_dims=True)
        store_tile(columns_from(value_rows(O, sizes, b, h), channel), t, o)
    store_tile(columns_from(matrix(Final, b, h, 0, K.width), channel), 0, S)


def steps(x: Inputs, BV: int = 32) -> tuple[Tensor, Tensor]:
    """The output, and the final state in fp32."""
    o, final = x.v.new_empty(x.v.shape), empty_state(x.k, x.v)
    tensors = *by_head(x.q, x.k, x.v, x.log_decay, x.beta, o), strided(x.state), strided(final)
    BK = triton.next_power_of_2(x.k.shape[3])
    launch(steps_kernel, grid(x, triton.cdiv(x.v.shape[3], BV)), *tensors, sizes_of(x), x.scale, BK, BV)
    return o, final
