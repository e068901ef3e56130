"""The calls that chunked attention takes."""

from ..attention.calls import DROPOUT, Kernel

CHUNKED = Kernel("chunked", {"causal", "mask", "key_lengths", *DROPOUT})
