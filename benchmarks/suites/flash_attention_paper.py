"""FlashAttention's own experiments: Tables 18, 20 and 21, and Figure 2's block-sparse panel."""

from collections.abc import Iterator
from functools import partial

import torch

from paper2kernel import ops
from paper2kernel.bench.case import Case

from .. import attention

CLAIMS = ["flash_attention.speed_standard", "flash_attention.speed_block_sparse"]


def cases() -> Iterator[Case]:
    contestants = attention.pick("ours, portable", "standard")
    for N in (128, 256, 512, 1024, 2048, 4096):
        inputs = attention.normal_inputs(16, 8, N, 64, dtype=torch.float16)
        for which in ("forward", "both"):
            yield attention.case({"table": "time", "pass": which, "N": N}, inputs, contestants)
        yield attention.case({"table": "memory", "pass": "both", "N": N}, inputs, contestants, unit="bytes", rounds=1)

    blocks = 4096 // 128
    for density in (0.125, 0.25, 0.5, 0.75, 1.0):
        kept = torch.rand(blocks, blocks, device="cuda").argsort(dim=1) < density * blocks
        visible = kept.repeat_interleave(128, 0).repeat_interleave(128, 1)
        sparse = {"ours, block-sparse": partial(ops.flash_attention, block_mask=kept)}
        dense = attention.case({"pass": "both"}, inputs, contestants).contestants["ours, portable"]()
        shape = {"table": "block-sparse", "pass": "both", "density": density}
        yield attention.case(shape, inputs, sparse, visible=visible, unchecked={"dense": dense})
