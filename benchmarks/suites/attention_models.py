"""Attention as models call it, beside every peer that can run each call."""

from collections.abc import Iterator

from paper2kernel.bench.case import Case

from ..model_calls import CALLS

CLAIMS: list[str] = []


def cases() -> Iterator[Case]:
    for name, make in CALLS.items():
        call = make()
        for which in ("forward", "backward") if call.L > 1 else ("forward",):
            yield call.case(name, which)
