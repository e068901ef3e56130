"""What a mask or a bias costs, beside the peers that take one."""

from collections.abc import Iterator
from functools import partial

import torch

from paper2kernel.bench.case import Case

from .. import attention

CLAIMS: list[str] = []


def cases() -> Iterator[Case]:
    N = 4096
    inputs = attention.normal_inputs(4, 16, N, 128)
    visible = torch.rand(N, N, device="cuda") < 0.9
    masks = {"bool": visible, "additive": torch.zeros_like(visible, dtype=torch.bfloat16).masked_fill(~visible, -1e4)}
    for kind, mask in masks.items():
        peers = attention.pick("ours", "cuDNN", "efficient backend")
        contestants = {name: partial(attend, attn_mask=mask) for name, attend in peers.items()}
        for which in ("forward", "backward"):
            yield attention.case({"pass": which, "mask": kind}, inputs, contestants, visible=visible)
