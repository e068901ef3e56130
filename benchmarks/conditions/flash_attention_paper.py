"""FlashAttention's own experiments."""

from itertools import pairwise

from paper2kernel.bench.conditions import condition
from paper2kernel.bench.records import Record


@condition("flash_attention.speed_standard", above=3)
def against_standard_attention(record: Record) -> float:
    """The greatest speed-up over standard attention, forward and backward together."""
    rows = record.where(table="time", **{"pass": "both"})
    return max(row.ratio("ours, portable", "standard") for row in rows if row.ran("standard"))


@condition("flash_attention.speed_block_sparse", above=1)
def time_falls_with_density(record: Record) -> float:
    """The least speed-up from one share of blocks to the next smaller."""
    rows = sorted(record.where(table="block-sparse"), key=lambda row: row.shape["density"])
    times = [row.median("ours, block-sparse") for row in rows]
    return min(denser / sparser for sparser, denser in pairwise(times))
