"""The calls that Flash-Decoding takes."""

from ..attention.calls import DROPOUT, Kernel

DECODING = Kernel("decoding", {"causal", "mask", "key_lengths", *DROPOUT})
FEW_QUERIES, MANY_KEYS = 16, 512  # from where splitting the keys is tried
