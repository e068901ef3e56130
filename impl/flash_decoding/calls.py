"""The calls that Flash-Decoding takes."""

from ..attention.calls import DROPOUT, WINDOW, Kernel

DECODING = Kernel("decoding", {"causal", "mask", "key_lengths", "softcap", "sinks", *WINDOW, *DROPOUT})
FEW_QUERIES, MANY_KEYS = 16, 512  # from where splitting the keys is tried
