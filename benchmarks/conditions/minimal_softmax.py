"""The minimal kernels of online softmax and of chunked attention."""

from itertools import pairwise

from paper2kernel.bench.conditions import condition
from paper2kernel.bench.records import Record


@condition("online_softmax.speed_minimal", above=1)
def against_pytorch(record: Record) -> float:
    """The least speed-up of the minimal kernels over torch.softmax on 4,000 rows."""
    return min(row.ratio("ours, minimal", "torch.softmax") for row in record.where(function="softmax", rows=4000))


@condition("online_softmax.speed_additions", above=1)
def each_addition(record: Record) -> float:
    """The least speed-up from one measured step to the next."""
    steps = ("ours, minimal", "ours, large blocks", "ours")
    rows = record.where(function="softmax", **{"pass": "forward"})
    return min(row.ratio(new, old) for row in rows for old, new in pairwise(filter(row.ran, steps)))


@condition("memory_efficient_attention.minimal_memory", above=100)
def against_standard_attention(record: Record) -> float:
    """The least ratio of standard attention's memory to that of the minimal kernels."""
    return min(row.ratio("ours, minimal", "standard") for row in record.where(function="attention memory"))
