"""All the gradients that autograd asks for: those of Q, K and V, and those of the options that have one."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from ..attention.matrices import Strided, load_column, matrix, strided
from ..attention.options import Options, Result
from ..attention.scores import finite
from ..launch import launch
from .backward import Gradients


@triton.jit
def sinks_kernel(
    dSinks: tl.tensor, Sinks: tl.tensor, LSE: Strided, Residual: Strided, D: Strided, B: tl.tensor, L: tl.tensor,
    ROWS: tl.constexpr,
) -> None:  # fmt: skip
    """dσ = -Σ exp(σ - logsumexp) D over all of one head's queries, in a fixed order (flash_attention.sinks)."""
    h, total = tl.program_id(0), tl.zeros([ROWS], tl.float32)
    sink = tl.load(Sinks + h).to(tl.float32)
    for b in range(B):
        for i in range(0, L, ROWS):
            rows = i + tl.arange(0, ROWS)
            exponent = sink - finite(load_column(matrix(LSE, b, h, 0, L), rows))
            if Residual is not None:
                exponent -= load_column(matrix(Residual, b, h, 0, L), rows)
            total -= tl.where(rows < L, tl.exp(exponent) * load_column(matrix(D, b, h, 0, L), rows), 0.0)
    tl.store(dSinks + h, tl.sum(total))


def sinks_gradient(sinks: Tensor, result: Result, D: Tensor, rows: int = 2048) -> Tensor:
    (B, H, L), dsinks = D.shape, sinks.new_empty(sinks.shape)
    launch(sinks_kernel, (H,), dsinks, sinks, *map(strided, (result.logsumexp, result.residual, D)), B, L, rows)
    return dsinks


def gradients(
    backward: Callable[..., Gradients], do: Tensor, dlogsumexp: Tensor | None, q: Tensor, k: Tensor, v: Tensor,
    result: Result, options: Options, wanted: Sequence[str], deterministic: bool,
) -> list[Tensor]:  # fmt: skip
    """dQ, dK and dV by this backward pass, and then the gradient of each option that is `wanted`."""
    mask, sinks = options.mask if "mask" in wanted else None, options.sinks if "sinks" in wanted else None
    outputs: dict[str, Any] = {}
    if mask is not None:
        # With an entry for every score no two atomic additions meet, and torch sums them in a fixed order.
        outputs["dbias"] = q.new_zeros((*q.shape[:3], k.shape[2]) if deterministic else mask.shape, dtype=torch.float32)
    if sinks is not None:
        outputs["D"] = q.new_empty(q.shape[:3], dtype=torch.float32)
    of_inputs = backward(do, q, k, v, result, options, dlogsumexp=dlogsumexp, **outputs)
    of_options = {}
    if mask is not None:
        of_options["mask"] = outputs["dbias"].sum_to_size(mask.shape).to(mask.dtype)
    if sinks is not None:
        of_options["sinks"] = sinks_gradient(sinks, result, outputs["D"])
    return [*of_inputs, *(of_options[name] for name in wanted)]
