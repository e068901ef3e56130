"""Softmax beside PyTorch's."""

from paper2kernel.bench.conditions import condition
from paper2kernel.bench.records import Record


@condition("online_softmax.speed", above=1)
def faster_on_wide_rows(record: Record) -> float:
    """The least speed-up over torch.softmax on rows of 4,000 or more."""
    return min(row.ratio("ours", "torch.softmax") for row in record.where(function="softmax") if row.shape["V"] >= 4000)
