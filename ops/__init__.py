"""Drop-in replacements for PyTorch's softmax and attention functions, on GPU and CPU tensors."""

from .attention import attention_kernel, flash_attention, flash_attention_packed, memory_efficient_attention
from .huggingface import register_transformers
from .recurrences import gated_delta_rule, linear_attention
from .ring import ring_attention
from .ring_shards import shard_sequence, unshard_sequence
from .softmax_family import log_softmax, logsumexp, softmax, softmax_topk

__all__ = [
    "attention_kernel",
    "flash_attention",
    "flash_attention_packed",
    "gated_delta_rule",
    "linear_attention",
    "log_softmax",
    "logsumexp",
    "memory_efficient_attention",
    "register_transformers",
    "ring_attention",
    "shard_sequence",
    "softmax",
    "softmax_topk",
    "unshard_sequence",
]
