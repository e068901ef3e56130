"""From standard attention, through FlashAttention's minimal kernels, to the public function: one step at a time."""

from collections.abc import Iterator
from functools import partial

from torch import Tensor

from paper2kernel.bench.case import Case

from ...impl.flash_attention import climb, minimal
from .. import attention

CLAIMS = ["flash_attention.speed_minimal"]


def lifted(q: Tensor, k: Tensor, v: Tensor, is_causal: bool) -> Tensor:
    return minimal.attention(q, k, v, is_causal)


def climbed(step: climb.Step, q: Tensor, k: Tensor, v: Tensor, is_causal: bool) -> Tensor:
    return climb.forward(q, k, v, q.shape[3] ** -0.5, is_causal, step)[0]


def cases() -> Iterator[Case]:
    inputs, shape = attention.normal_inputs(4, 32, 4096, 64), {"d": 64, "N": 4096}
    start: dict[str, attention.Attend] = {**attention.pick("standard"), "ours, minimal": lifted}
    steps = {f"ours, {name}": partial(climbed, step) for name, step in climb.STEPS.items()}
    finish = attention.pick("ours, portable", "ours", "cuDNN")
    yield attention.case({"pass": "forward", "causal": True, **shape}, inputs, start | steps | finish)
    yield attention.case({"pass": "backward", "causal": True, **shape}, inputs, start | finish)
    yield attention.case({"pass": "forward", "causal": False, **shape}, inputs, start | attention.pick("cuDNN"))
