"""The twelve shapes of FlashAttention-2's benchmark, forward and backward, beside every peer."""

from collections.abc import Iterator

from paper2kernel.bench.case import Case

from .. import attention

CLAIMS = ["flash_attention.speed", "flash_attention_3.speed"]


def cases() -> Iterator[Case]:
    for shape, inputs in attention.grid():
        names = ["ours", "ours, portable", "cuDNN", "flash backend", "efficient backend", "FlexAttention"]
        if shape["N"] != 16384:  # it writes out S and P, which there take 17 GB each
            names.append("torch.compile")
        for which in ("forward", "backward"):
            yield attention.case({"pass": which, **shape}, inputs, attention.pick(*names))
