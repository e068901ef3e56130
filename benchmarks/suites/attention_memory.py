"""Memory beyond inputs and outputs, against length: one head of width 64, as in Rabe and Staats's Tables 2 and 3."""

from collections.abc import Iterator

from paper2kernel.bench.case import Case

from .. import attention

CLAIMS = ["memory_efficient_attention.memory_overhead", "flash_attention.linear_memory"]


def cases() -> Iterator[Case]:
    for N in (2**8, 2**10, 2**12, 2**14, 2**16, 2**18):
        inputs = attention.normal_inputs(1, 1, N, 64)
        contestants = attention.pick("ours", "ours, portable", "ours, chunked", "standard")
        for which in ("forward", "both"):
            yield attention.case({"pass": which, "N": N}, inputs, contestants, unit="bytes", rounds=1)
