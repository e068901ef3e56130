"""Lengths that are no multiple of any tile."""

from collections.abc import Iterator

from paper2kernel.bench.case import Case

from .. import attention

CLAIMS: list[str] = []


def cases() -> Iterator[Case]:
    contestants = attention.pick("ours", "ours, portable", "cuDNN", "flash backend")
    for shape, inputs in attention.grid(lengths=(1000, 4097)):
        for which in ("forward", "backward"):
            yield attention.case({"pass": which, **shape}, inputs, contestants)
