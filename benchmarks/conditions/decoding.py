"""Splitting the keys, beside the portable kernel, which does not."""

from paper2kernel.bench.conditions import condition
from paper2kernel.bench.records import Record


@condition("flash_decoding.speed", above=1)
def split_against_one_program_a_head(record: Record) -> float:
    """The least speed-up over one program for each head."""
    return min(row.ratio("ours", "ours, portable") for row in record.rows)
