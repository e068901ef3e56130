"""The twelve shapes again, on the newest Triton that the Hopper kernels are written for. On another it has no case."""

from collections.abc import Iterator

import triton

from paper2kernel.bench.case import Case

from .. import attention

CLAIMS: list[str] = []


def cases() -> Iterator[Case]:
    for shape, inputs in attention.grid() if triton.__version__.startswith("3.9.") else ():
        for which in ("forward", "backward"):
            yield attention.case({"pass": which, **shape}, inputs, attention.pick("ours", "cuDNN"))
