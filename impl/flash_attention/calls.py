"""The calls that FlashAttention's kernels take. The backward kernels serve every forward kernel's calls."""

from ..attention.calls import BLOCKS, DROPOUT, PACKING, Kernel

PORTABLE = Kernel("portable", {"causal", "mask", "key_lengths", *DROPOUT, *BLOCKS, *PACKING})
BACKWARD = Kernel("portable backward", {"causal", "mask", "key_lengths", *DROPOUT, *BLOCKS, *PACKING})
PRINTED = Kernel("printed", {"causal", "mask", "key_lengths", *DROPOUT, *BLOCKS, *PACKING})
