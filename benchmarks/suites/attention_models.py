"""Attention as models call it, beside every peer that can run each call."""

from collections.abc import Iterator
from functools import partial

from torch.nn.functional import scaled_dot_product_attention

from paper2kernel import ops
from paper2kernel.bench.case import Case

from ..model_calls import CALLS, ModelCall

CLAIMS: list[str] = []


def cases() -> Iterator[Case]:
    for name, make in CALLS.items():
        call = make()
        for which in ("forward", "backward") if call.L > 1 else ("forward",):
            yield call.case(name, which)

    # The GPU finishes this one before the host has asked for the next. To choose a backend would cost the peer time.
    contestants = {
        "ours": partial(ops.flash_attention, enable_gqa=True),
        "SDPA": partial(scaled_dot_product_attention, enable_gqa=True),
    }
    short = ModelCall(1, 32, 8, 1, 2048, 128, causal=False)
    yield short.case("one token, short cache", "eager", contestants, unit="host_seconds")
