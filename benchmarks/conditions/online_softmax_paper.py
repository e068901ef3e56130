"""The paper says "up to", so its figure must be reached on some shape."""

from paper2kernel.bench.conditions import condition
from paper2kernel.bench.records import Record


@condition("online_softmax.speed_online", above=1.25)  # 1.3, to the paper's one decimal
def online_against_safe(record: Record) -> float:
    """The greatest speed-up over safe softmax on rows of 4,000 or more."""
    rows = (row for row in record.where(function="softmax") if row.shape["V"] >= 4000)
    return max(row.ratio("ours, online", "ours, safe") for row in rows)


@condition("online_softmax.speed_topk", above=5)
def fused_against_two_steps(record: Record) -> float:
    """The greatest speed-up over safe softmax followed by top-k."""
    return max(row.ratio("ours, fused", "ours, safe, then topk") for row in record.where(function="top-k"))
