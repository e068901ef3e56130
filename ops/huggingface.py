"""Our attention as an `attn_implementation` of Hugging Face transformers."""

from typing import Any

import torch
from torch import Tensor

from .attention import flash_attention

# Arguments with which a model changes what attention computes. Ignoring one would give wrong logits silently.
_UNSUPPORTED = {
    "softcap": "soft-capped scores",
    "s_aux": "attention sinks",
    "indices": "keys selected by index",
    "block_indices": "blocks of keys selected by index",
}


def register_transformers() -> None:
    """Make `attn_implementation="paper2kernel"` available to transformers' models."""
    try:
        from transformers import AttentionInterface, AttentionMaskInterface
        from transformers.masking_utils import sdpa_mask
    except ImportError as error:
        raise ImportError("register_transformers needs transformers 5 or later: pip install transformers") from error
    AttentionInterface.register("paper2kernel", _attend)
    AttentionMaskInterface.register("paper2kernel", sdpa_mask)  # without this, models drop the padding mask


def _attend(
    module: torch.nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    dropout: float = 0.0,
    scaling: float | None = None,
    is_causal: bool | None = None,
    position_bias: Tensor | None = None,
    **others: Any,
) -> tuple[Tensor, None]:
    for name, feature in _UNSUPPORTED.items():
        if others.get(name) is not None:
            raise ValueError(f"paper2kernel's attention has no {feature} ({name}); use attn_implementation='eager'")
    # transformers leaves out a mask that is only causal. A single query is the newest token, and sees every key.
    causal = False
    if attention_mask is None and query.shape[2] > 1:
        causal = bool(getattr(module, "is_causal", True) if is_causal is None else is_causal)
    if position_bias is not None:
        if causal:
            attention_mask = query.new_ones((query.shape[2], key.shape[2]), dtype=torch.bool).tril()
        attention_mask, causal = _with_bias(attention_mask, position_bias), False
    output = flash_attention(query, key, value, attention_mask, dropout, causal, scale=scaling, enable_gqa=True)
    return output.transpose(1, 2).contiguous(), None


def _with_bias(mask: Tensor | None, bias: Tensor) -> Tensor:
    if mask is None:
        return bias
    return bias.masked_fill(~mask, float("-inf")) if mask.dtype == torch.bool else bias + mask
