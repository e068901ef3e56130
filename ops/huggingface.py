"""Our attention as an `attn_implementation` of Hugging Face transformers. What is right is what `"eager"` gives."""

import functools
import sys
import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ..impl.launch import remembered
from .attention import flash_attention, is_plain
from .attention_inputs import prepare, unfold
from .attention_operator import attend
from .huggingface_arguments import require_understood, take_variants
from .huggingface_masks import Mask, make_mask
from .huggingface_patterns import CAUSAL, EVERY_KEY, Pattern

NAME = "paper2kernel"


def register_transformers() -> None:
    """Make `attn_implementation="paper2kernel"` available to transformers' models.

    It also wraps `PreTrainedModel.get_correct_attn_implementation`, to tell you of a model that cannot use ours.
    """
    try:
        from transformers import AttentionInterface, AttentionMaskInterface, PreTrainedModel
    except ImportError as error:
        raise ImportError("register_transformers needs transformers 5 or later: pip install transformers") from error
    if NAME not in AttentionInterface():
        PreTrainedModel.get_correct_attn_implementation = _vetting(PreTrainedModel.get_correct_attn_implementation)
    AttentionInterface.register(NAME, _attend)
    AttentionMaskInterface.register(NAME, make_mask)


def _vetting(choose: Callable[..., str]) -> Callable[..., str]:
    """A model calls `choose` before it builds its layers. transformers offers no other hook there."""

    @functools.wraps(choose)
    def vetted(model: Any, *args: Any, **kwargs: Any) -> str:
        if (chosen := choose(model, *args, **kwargs)) == NAME:
            _vet(model)
        return chosen

    return vetted


def _vet(model: Any) -> None:
    def refuse(*args: Any, **kwargs: Any) -> None:
        raise ValueError(f"{own_code}, and cannot be built with {NAME!r}; use attn_implementation='eager'")

    own_code = f"{model.config.model_type} has attention code of its own"
    for base in type(model).__mro__:  # such a model looks our name up in a table of its attention classes
        for name, table in vars(sys.modules.get(base.__module__, object)).items():
            if name.endswith("ATTENTION_CLASSES") and isinstance(table, dict):
                table.setdefault(NAME, refuse)
    if not model._can_set_attn_implementation():
        warnings.warn(f"{own_code}, which runs in the place of {NAME}'s kernels", stacklevel=1)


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
    deterministic: bool | None = None,
    **others: Any,
) -> tuple[Tensor, None]:
    variants = take_variants(module, others)
    require_understood(module, others)
    pattern = _pattern(module, attention_mask, is_causal, query.shape[2], key.shape[2])
    dropout = dropout if module.training else 0.0
    if is_plain(query, key, value) and pattern is EVERY_KEY and position_bias is None and not (dropout or variants):
        return _to_every_key(query, key, value, scaling), None
    options: dict[str, Any] = {
        "dropout_p": dropout, "scale": scaling, "enable_gqa": True,
        "deterministic": bool(deterministic), **variants,
    }  # fmt: skip
    training = dropout or query.requires_grad or key.requires_grad
    if training and pattern is not None and pattern.blind is not None:
        pattern = None  # only eager's own mask gives those queries the same gradients
    if pattern is not None and position_bias is None:
        return pattern.attend(query, key, value, **options).contiguous(), None
    if isinstance(attention_mask, Mask):
        attention_mask = attention_mask.entries()
    elif pattern is CAUSAL:
        attention_mask = query.new_ones((query.shape[2], key.shape[2]), dtype=torch.bool).tril()
    output = flash_attention(query, key, value, _with_bias(attention_mask, position_bias), **options)
    return output.transpose(1, 2).contiguous(), None


@remembered
def _to_every_key(query: Tensor, key: Tensor, value: Tensor, scale: float | None) -> Tensor:
    """Each layer's call for each token that is generated, where the host is what takes the time."""
    q, k, v, options, leading = prepare(query, key, value, True, scale=scale)
    return unfold(attend(q, k, v, options, plain=True).o, leading).transpose(1, 2).contiguous()


def _pattern(module: torch.nn.Module, mask: Tensor | None, is_causal: bool | None, L: int, S: int) -> Pattern | None:
    """Which keys each query sees, or None if only the mask's entries tell."""
    if mask is not None:  # one that was made for other lengths broadcasts, or is an error
        return mask.pattern if isinstance(mask, Mask) and mask.lengths == (L, S) else None
    if not (getattr(module, "is_causal", False) if is_causal is None else is_causal) or L == 1:
        return EVERY_KEY
    if not type(module).__module__.startswith("transformers."):  # a user's own layer, whose word is all that we have
        return CAUSAL
    if L == S:
        raise ValueError(
            f"{type(module).__name__} is marked causal but has no mask, so 'sdpa' would hide later tokens and 'eager' "
            f"would not. {NAME} does not guess: pass an attention_mask, or use one of those as attn_implementation"
        )
    return EVERY_KEY  # as in eager attention: some models mark their cross-attention causal


def _with_bias(mask: Tensor | None, bias: Tensor | None) -> Tensor | None:
    if mask is None or bias is None:
        return bias if mask is None else mask
    return bias.masked_fill(~mask, float("-inf")) if mask.dtype == torch.bool else bias + mask
