"""FlashAttention's minimal kernels."""

from paper2kernel.bench.conditions import condition
from paper2kernel.bench.records import Record


@condition("flash_attention.speed_minimal", above=1)
def against_standard_attention(record: Record) -> float:
    """The least speed-up of the minimal kernels over standard attention."""
    return min(row.ratio("ours, minimal", "standard") for row in record.rows if row.ran("standard"))
