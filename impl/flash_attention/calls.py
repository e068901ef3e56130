"""The calls that FlashAttention's kernels take. The backward kernels serve every forward kernel's calls."""

from ..attention.calls import BLOCKS, DROPOUT, PACKING, WINDOW, Kernel

PORTABLE = Kernel(
    "portable", {"causal", "mask", "key_lengths", "softcap", "sinks", *WINDOW, *DROPOUT, *BLOCKS, *PACKING}
)
PRINTED = Kernel("printed", {"causal", "mask", "key_lengths", "softcap", "sinks", *WINDOW, *DROPOUT, *BLOCKS, *PACKING})
BACKWARD = Kernel(
    "portable backward", {"causal", "mask", "key_lengths", "softcap", "sinks", *WINDOW, *DROPOUT, *BLOCKS, *PACKING}
)
