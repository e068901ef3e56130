"""Attention's contestants, and the cases that compare them. Every suite on attention is made of these."""

from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, flex_attention, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

from paper2kernel import ops
from paper2kernel.bench.case import Call, Case
from paper2kernel.bench.records import Shape

from .peers import compiled

Attend = Callable[..., Tensor]  # (q, k, v, is_causal=...)
Inputs = tuple[Tensor, Tensor, Tensor]


def sdpa(backend: SDPBackend, q: Tensor, k: Tensor, v: Tensor, **options: Any) -> Tensor:
    with sdpa_kernel(backend):
        return scaled_dot_product_attention(q, k, v, **options)


def standard(q: Tensor, k: Tensor, v: Tensor, is_causal: bool = False) -> Tensor:
    """Algorithm 0 in PyTorch: S and P are written out."""
    s = (q * q.shape[-1] ** -0.5) @ k.mT
    if is_causal:
        positions = torch.arange(q.shape[-2], device=q.device)
        s = s.masked_fill(positions[:, None] < positions, float("-inf"))
    return s.softmax(-1) @ v


def flex(q: Tensor, k: Tensor, v: Tensor, is_causal: bool = False) -> Tensor:
    return compiled(flex_attention.flex_attention)(q, k, v, block_mask=_causal(q.shape[2]) if is_causal else None)


@cache
def _causal(length: int) -> flex_attention.BlockMask:
    return flex_attention.create_block_mask(lambda b, h, i, j: i >= j, None, None, length, length)


BACKENDS = {
    "cuDNN": SDPBackend.CUDNN_ATTENTION,
    "flash backend": SDPBackend.FLASH_ATTENTION,
    "efficient backend": SDPBackend.EFFICIENT_ATTENTION,
}
CONTESTANTS: dict[str, Attend] = {
    "ours": ops.flash_attention,
    "ours, portable": partial(ops.flash_attention, kernel="portable"),
    "ours, chunked": ops.memory_efficient_attention,
    **{name: partial(sdpa, backend) for name, backend in BACKENDS.items()},
    "FlexAttention": flex,
    "torch.compile": lambda *inputs, **options: compiled(standard)(*inputs, **options),
    "standard": standard,
}


def pick(*names: str) -> dict[str, Attend]:
    return {name: CONTESTANTS[name] for name in names}


def on_hopper() -> bool:
    """Whether "ours" is FlashAttention-3 on this machine."""
    return ops.attention_kernel(*normal_inputs(1, 1, 128, 64)) == "hopper"


def grid(lengths: tuple[int, ...] = (1024, 4096, 16384)) -> Iterator[tuple[Shape, Inputs]]:
    """FlashAttention-2's shapes: about 16,384 tokens and a hidden size of 2,048."""
    for d in (64, 128):
        for causal in (False, True):
            for N in lengths:
                yield {"d": d, "causal": causal, "N": N}, normal_inputs(max(16384 // N, 1), 2048 // d, N, d)


def normal_inputs(*shape: int, dtype: torch.dtype = torch.bfloat16) -> Inputs:
    q, k, v = (torch.randn(shape, dtype=dtype, device="cuda") for _ in range(3))
    return q, k, v


def case(
    shape: Shape,
    inputs: Inputs,
    contestants: Mapping[str, Attend],
    *,
    visible: Tensor | None = None,
    **settings: Any,
) -> Case:
    """`shape["pass"]` is "forward", "backward" or "both". Results are checked on the last head of the last sequence."""
    which, causal = shape["pass"], bool(shape.get("causal"))
    inputs_with_gradients = [x.detach().requires_grad_(which != "forward") for x in inputs]
    do = torch.randn_like(inputs[0])

    def prepare(attend: Attend) -> Call:
        forward = partial(attend, *inputs_with_gradients, is_causal=causal)
        if which == "forward":
            return lambda: (forward(),)
        if which == "backward":
            return partial(torch.autograd.grad, forward(), inputs_with_gradients, do, retain_graph=True)
        return lambda: ((o := forward()).detach(), *torch.autograd.grad(o, inputs_with_gradients, do))

    @cache
    def expected() -> list[Tensor]:
        exact = _exact([x[-1, -1] for x in (*inputs, do)], causal, visible, gradients=which != "forward")
        return exact[1:] if which == "backward" else exact

    def error(results: tuple[Tensor, ...]) -> float:
        errors = [(x[-1, -1] - y).norm() / y.norm() for x, y in zip(results, expected(), strict=True)]
        return float(torch.stack(errors).max())

    B, H, L, d = inputs[0].shape
    products = {"forward": 2, "backward": 5, "both": 7}[which]
    work = 2 * products * B * H * L * inputs[1].shape[2] * d / (2 if causal else 1)
    prepared = {name: partial(prepare, attend) for name, attend in contestants.items()}
    return Case(shape, prepared, error, tolerance=3 * torch.finfo(do.dtype).eps, work=work, **settings)


def _exact(head: list[Tensor], causal: bool, visible: Tensor | None, *, gradients: bool) -> list[Tensor]:
    """One head's O, and its dQ, dK and dV, in float64, a few queries at a time."""
    q, k, v, do = (x.detach().double() for x in head)
    q, k, v = (x.requires_grad_(gradients) for x in (q, k, v))
    keys, outputs = torch.arange(len(k), device=k.device), []
    for rows in torch.arange(len(q), device=q.device).split(max(2**28 // len(k), 1)):
        s = (q[rows] * q.shape[1] ** -0.5) @ k.T
        if causal:
            s = s.masked_fill(rows[:, None] < keys, float("-inf"))
        if visible is not None:
            s = s.masked_fill(~visible[rows], float("-inf"))
        o = s.softmax(-1) @ v
        if gradients:
            o.backward(do[rows])
        outputs.append(o.detach())
    return [torch.cat(outputs), *(x.grad for x in (q, k, v) if x.grad is not None)]
