"""From the portable forward kernel to FlashAttention-3's, one idea at a time; and the same kernels in fp16."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor

from paper2kernel.bench.case import Case

from ...impl.attention.options import Options
from .. import attention

CLAIMS: list[str] = []


def rung(q: Tensor, k: Tensor, v: Tensor, is_causal: bool, **design: Any) -> Tensor:
    from ...impl.flash_attention_3.launch import forward

    return forward(q, k, v, Options(q.shape[3] ** -0.5, "top_left" if is_causal else None), **design).o


def cases() -> Iterator[Case]:
    if not attention.on_hopper():
        return
    ladder: dict[str, attention.Attend] = {
        **attention.pick("ours, portable"),
        "ours, pipelined": partial(rung, reference="running", ping_pong=False),
        "ours, ping-pong": partial(rung, reference="running"),
        **attention.pick("ours", "cuDNN"),
    }
    for shape, (q, k, v) in attention.grid(lengths=(4096,)):
        yield attention.case({"pass": "forward", "dtype": "bf16", **shape}, (q, k, v), ladder)
        halves = q.to(torch.float16), k.to(torch.float16), v.to(torch.float16)
        yield attention.case({"pass": "forward", "dtype": "fp16", **shape}, halves, attention.pick("ours", "cuDNN"))
