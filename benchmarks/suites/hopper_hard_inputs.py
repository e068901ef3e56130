"""Scores that move by 300 from one block of keys to the next, which a frozen reference cannot follow."""

from collections.abc import Iterator

import torch

from paper2kernel.bench.case import Case

from .. import attention

CLAIMS: list[str] = []

# The kernel sweeps the keys from last to first, so a step of -300 is a climb.
INPUTS = {"normal": (0, 16), "falling": (300, 16), "climbing in one head": (-300, 1), "climbing everywhere": (-300, 16)}


def cases() -> Iterator[Case]:
    if not attention.on_hopper():
        return
    N, d = 4096, 128
    block = torch.arange(N, device="cuda") // 128
    for name, (step, heads) in INPUTS.items():
        q, k, v = attention.normal_inputs(4, 16, N, d)
        if step:
            q[:, -heads:, :, 0] = 8
            k[:, -heads:, :, 0] = step * block * d**0.5 / 8
        contestants = attention.pick("ours", "ours, portable", "cuDNN")
        yield attention.case({"pass": "forward", "scores": name}, (q, k, v), contestants)
