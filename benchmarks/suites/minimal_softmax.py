"""The minimal kernels of online softmax and of chunked attention, beside the ones that users call and PyTorch's."""

from collections.abc import Callable, Iterator
from functools import partial

import torch
from torch import Tensor

from paper2kernel import ops
from paper2kernel.bench.case import Call, Case

from ...impl.memory_efficient_attention import minimal as minimal_attention
from ...impl.online_softmax import forward
from ...impl.online_softmax import minimal as minimal_softmax
from ...impl.online_softmax.plans import Plan
from .. import attention, softmax

CLAIMS: list[str] = []

Softmax = Callable[[Tensor], Tensor]
MINIMAL: dict[str, Softmax] = {"ours, minimal": minimal_softmax.softmax}
TORCH: dict[str, Softmax] = {"torch.softmax": partial(torch.softmax, dim=-1)}


def softmax_backward(rows: int, V: int) -> Case:
    x, dy = (torch.randn(rows, V, dtype=torch.bfloat16, device="cuda") for _ in range(2))
    x.requires_grad_()

    def prepare(function: Softmax) -> Call:
        return partial(torch.autograd.grad, function(x), x, dy, retain_graph=True)

    def error(result: tuple[Tensor]) -> float:
        y = x.detach()[-8:].double().softmax(-1)
        dx = y * (dy[-8:] - (y * dy[-8:]).sum(-1, keepdim=True))
        return float((result[0][-8:] - dx).norm() / dx.norm())

    shape = {"function": "softmax", "pass": "backward", "dtype": "bf16", "rows": rows, "V": V}
    prepared = {name: partial(prepare, function) for name, function in (MINIMAL | TORCH).items()}
    return Case(shape, prepared, error, tolerance=2 * torch.finfo(x.dtype).eps, work=3 * x.nbytes)


def chunked(q: Tensor, k: Tensor, v: Tensor, is_causal: bool) -> Tensor:
    return minimal_attention.attention(q, k, v, is_causal)


def one_chunk(q: Tensor, k: Tensor, v: Tensor, is_causal: bool) -> Tensor:
    n = q.shape[2]
    return minimal_attention.forward(q[0], k[0], v[0], is_causal, query_chunk=n, key_chunk=n)[0][None]


def cases() -> Iterator[Case]:
    # The plan of `ops.softmax` for long rows, less the state for each thread.
    wide = {"ours, large blocks": partial(forward.softmax, plan=Plan("online", 32_768, warps=32))}
    for rows, V, steps in ((4000, 4096, {}), (4000, 128_256, wide), (10, 1_000_000, {})):
        shape = {"function": "softmax", "pass": "forward", "dtype": "bf16", "rows": rows, "V": V}
        yield softmax.case(shape, {**MINIMAL, **steps, "ours": ops.softmax, **TORCH})
    yield softmax_backward(4000, 32_000)

    shape = {"function": "attention", "heads": 16, "N": 16_384, "d": 64}
    inputs, ends = attention.normal_inputs(1, 16, 16_384, 64), {"ours, minimal": chunked, **attention.pick("standard")}
    between = {"ours, minimal, one chunk": one_chunk, **attention.pick("ours, chunked", "flash backend")}
    yield attention.case({**shape, "pass": "forward"}, inputs, ends | between)
    yield attention.case(
        {**shape, "pass": "backward"}, inputs, {"ours, minimal": chunked, **attention.pick("flash backend")}
    )
    shape, inputs = {"function": "attention memory", "N": 16_384}, attention.normal_inputs(1, 1, 16_384, 64)
    for which in ("forward", "both"):
        yield attention.case({**shape, "pass": which}, inputs, ends, unit="bytes", rounds=1)
