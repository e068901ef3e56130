"""Attention beside its peers, on every shape, forward and backward."""

from paper2kernel.bench.conditions import condition
from paper2kernel.bench.records import Record


@condition("flash_attention.speed", above=1)
def portable_against_the_flash_backend(record: Record) -> float:
    """The portable kernels' least speed-up over the flash backend."""
    return min(row.ratio("ours, portable", "flash backend") for row in record.rows)


@condition("flash_attention_3.speed", above=0.9)  # our reading of "competitive"
def hopper_against_cudnn(record: Record) -> float | None:
    """On a Hopper GPU, the least speed relative to cuDNN's."""
    is_hopper = record.card["major"] == 9 if record.card else "H100" in record.gpu or "H200" in record.gpu
    return min(row.ratio("ours", "cuDNN") for row in record.rows) if is_hopper else None
