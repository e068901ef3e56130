"""Memory beyond inputs and outputs."""

from paper2kernel.bench.conditions import condition
from paper2kernel.bench.records import Record


@condition("memory_efficient_attention.memory_overhead", above=50)  # our reading of "far less"
def chunked_against_standard(record: Record) -> float:
    """From 16,384 tokens up, the least ratio of standard attention's memory to chunked attention's."""
    rows = (row for row in record.rows if row.shape["N"] >= 16_384 and row.ran("standard"))
    return min(row.ratio("ours, chunked", "standard") for row in rows)


@condition("flash_attention.linear_memory", below=1.1)
def memory_for_each_token(record: Record) -> float:
    """The greatest growth in memory for each token, from the shortest length to a longer one."""
    growth = []
    for name in ("ours", "ours, portable"):
        for which in ("forward", "both"):
            rows = sorted(record.where(**{"pass": which}), key=lambda row: row.shape["N"])
            shortest, *longer = (row.median(name) / row.shape["N"] for row in rows)
            growth.append(max(longer) / shortest)
    return max(growth)
