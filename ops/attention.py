"""The public attention functions."""

import inspect
from typing import Any

import torch
from torch import Tensor

from ..impl.attention.checks import require_choice, require_count
from ..impl.attention.options import Alignment
from ..impl.launch import remembered
from .attention_inputs import prepare, unfold
from .attention_operator import KERNELS, attend, choose_kernel
from .devices import require_float_tensor
from .registration import route_for


def flash_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
    causal_alignment: Alignment = "top_left",
    block_mask: Tensor | None = None,
    block_size: tuple[int, int] = (128, 128),
    key_lengths: Tensor | None = None,
    window: tuple[int | None, int | None] | None = None,
    softcap: float | None = None,
    sinks: Tensor | None = None,
    return_logsumexp: bool = False,
    deterministic: bool = False,
    kernel: str = "auto",
) -> Any:
    """What `scaled_dot_product_attention` computes under its MATH backend, without ever storing the scores.

    Args:
        query: (..., H, L, E), in float32, float16 or bfloat16, with any strides. E is at most 256.
        key: (..., H, S, E). Leading axes broadcast.
        value: (..., H, S, Ev). Ev is at most 256.
        attn_mask: Broadcasts to (..., H, L, S). In a bool mask True attends. A float mask is added to the scaled
            scores, and can receive a gradient. A query that sees no key gives zeros.
        dropout_p: The probability of dropping a weight. Each call draws a new mask from torch's generator.
        is_causal: Query i sees the keys up to i. It excludes `attn_mask`.
        scale: Multiplies the scores; 1/√E by default.
        enable_gqa: Allow fewer key and value heads: query head h uses key head h // (H / key heads).
        causal_alignment: With `"bottom_right"` query i sees the keys up to i + S - L, as with a key-value cache.
        block_mask: Bool, broadcasting to (..., H, ⌈L / block_size[0]⌉, ⌈S / block_size[1]⌉). A False block of scores
            is hidden, and never computed (the paper's Algorithm 5).
        block_size: The queries and the keys in one block of `block_mask`, both multiples of 16.
        key_lengths: Int32 or int64, with the shape of the axes before H. Each sequence has only its first so many keys,
            clamped to 0..S, and the rest of its cache is never read. Bottom-right alignment follows these lengths.
        window: (left, right): a query sees only the keys from `left` before its own place to `right` after it. Its
            place follows `causal_alignment`, and None lifts a limit. Tiles outside the window are never computed.
        softcap: c > 0: each scaled score s becomes c · tanh(s / c), before any mask or bias, as in Gemma 2.
        sinks: (H,), float, and differentiable: a logit for each query head, as in gpt-oss. It joins the softmax and
            the logsumexp, has no value, and is neither scaled, capped, masked nor dropped.
        return_logsumexp: Also return each query's log Σ exp(score): (..., H, L), in float32, and differentiable.
        deterministic: Make the gradients bitwise repeatable, as `torch.use_deterministic_algorithms(True)` does too.
        kernel: `"auto"`, or one to force: `"decoding"` (Flash-Decoding), `"hopper"` (FlashAttention-3), `"portable"`,
            or `"printed"` (Algorithm 1 as the paper has it, which is slow).

    Returns:
        The output, (..., H, L, Ev); with `return_logsumexp`, the pair (output, logsumexp).
    """
    return _attention(
        query, key, value, enable_gqa, kernel, return_logsumexp, deterministic,
        attn_mask=attn_mask, dropout_p=dropout_p, is_causal=is_causal, scale=scale, causal_alignment=causal_alignment,
        block_mask=block_mask, block_size=block_size, key_lengths=key_lengths,
        window=window, softcap=softcap, sinks=sinks,
    )  # fmt: skip


def is_plain(query: Tensor, *others: Any) -> bool:
    """Whether a call with these arguments needs nothing of PyTorch's. Then it is remembered whole, checks included."""
    return route_for((query, *others)) == "plain" and not torch.is_autocast_enabled("cuda") and type(query) is Tensor


def _attention(query: Tensor, *settings: Any, **arguments: Any) -> Any:
    plain = is_plain(query, *settings, *arguments.values())
    return (_remembered if plain else _checked)(query, *settings, plain=plain, **arguments)


def _checked(
    query: Tensor, key: Tensor, value: Tensor, enable_gqa: bool, kernel: str, return_logsumexp: bool,
    deterministic: bool, *, plain: bool, **arguments: Any,
) -> Any:  # fmt: skip
    require_choice("kernel", kernel, KERNELS)
    q, k, v, options, leading = prepare(query, key, value, enable_gqa, **arguments)
    o, logsumexp, _ = attend(q, k, v, options, kernel, deterministic=deterministic, plain=plain)
    return (unfold(o, leading), unfold(logsumexp, leading)) if return_logsumexp else unfold(o, leading)


_remembered = remembered(_checked)


def attention_kernel(*args: Any, **kwargs: Any) -> str:
    """The name of the forward kernel that `flash_attention` would run with these arguments. It launches nothing."""
    call = _SIGNATURE.bind(*args, **kwargs)
    call.apply_defaults()
    del call.arguments["return_logsumexp"], call.arguments["deterministic"]
    require_choice("kernel", kernel := call.arguments.pop("kernel"), KERNELS)
    q, k, v, options, _ = prepare(**call.arguments)
    return choose_kernel(kernel, q, k, v, options)


_SIGNATURE = inspect.signature(flash_attention)
attention_kernel.__signature__ = _SIGNATURE.replace(return_annotation=str)  # type: ignore[attr-defined]


def memory_efficient_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
    query_chunk_size: int = 1024,
    key_chunk_size: int = 4096,
) -> Tensor:
    """The same attention as `flash_attention`, by Rabe and Staats's chunk summaries.

    Args:
        query: As in `flash_attention`, like the arguments up to `enable_gqa`.
        key: (..., H, S, E).
        value: (..., H, S, Ev).
        attn_mask: A bool or additive mask that broadcasts to (..., H, L, S).
        dropout_p: The probability of dropping a weight.
        is_causal: Query i sees the keys up to i.
        scale: Multiplies the scores; 1/√E by default.
        enable_gqa: Allow fewer key and value heads.
        query_chunk_size: The queries whose summaries exist at one time.
        key_chunk_size: The keys in one summary. Neither size need divide its length.
    """
    require_count("query_chunk_size", query_chunk_size, 1)
    require_count("key_chunk_size", key_chunk_size, 1)
    q, k, v, options, leading = prepare(
        query, key, value, enable_gqa, attn_mask=attn_mask, dropout_p=dropout_p, is_causal=is_causal, scale=scale
    )
    return unfold(attend(q, k, v, options, "chunked", chunks=(query_chunk_size, key_chunk_size)).o, leading)


def flash_attention_packed(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    query_offsets: Tensor,
    key_offsets: Tensor,
    max_query_length: int,
    max_key_length: int,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
    causal_alignment: Alignment = "top_left",
    window: tuple[int | None, int | None] | None = None,
    softcap: float | None = None,
    sinks: Tensor | None = None,
    return_logsumexp: bool = False,
    deterministic: bool = True,
) -> Any:
    """`flash_attention` within each of several sequences of different lengths, laid end to end without padding.

    The offsets are checked on the host, which waits for the GPU. That is skipped for tensors that were checked before
    and that PyTorch has not changed since, and while a CUDA graph is being captured.

    Args:
        query: (query tokens, H, E).
        key: (key tokens, H, E).
        value: (key tokens, H, Ev).
        query_offsets: Int32 or int64, on query's device, rising from 0 to the number of query tokens: sequence n has
            the queries from `query_offsets[n]` up to `query_offsets[n + 1]`.
        key_offsets: The same for keys and values.
        max_query_length: No sequence has more queries than this.
        max_key_length: No sequence has more keys than this.
        dropout_p: The probability of dropping a weight.
        is_causal: Query i of a sequence sees that sequence's keys up to i.
        scale: Multiplies the scores; 1/√E by default.
        enable_gqa: Allow fewer key and value heads.
        causal_alignment: As in `flash_attention`, with each sequence's own lengths.
        window: As in `flash_attention`, within each sequence.
        softcap: As in `flash_attention`.
        sinks: As in `flash_attention`.
        return_logsumexp: Also return the logsumexp, (query tokens, H).
        deterministic: Make the gradients bitwise repeatable. On Hopper, False allows a faster backward pass.

    Returns:
        The output, (query tokens, H, Ev); with `return_logsumexp`, the pair (output, logsumexp).
    """
    for name, x in (("query", query), ("key", key), ("value", value)):
        require_float_tensor(name, x)
        if x.dim() != 3:
            raise ValueError(f"{name} must have three axes, (tokens, heads, width), not shape {tuple(x.shape)}")
    q, k, v, options, _ = prepare(
        query.transpose(0, 1), key.transpose(0, 1), value.transpose(0, 1), enable_gqa,
        dropout_p=dropout_p, is_causal=is_causal, scale=scale, causal_alignment=causal_alignment,
        query_offsets=query_offsets, key_offsets=key_offsets,
        max_query_length=max_query_length, max_key_length=max_key_length, window=window, softcap=softcap, sinks=sinks,
    )  # fmt: skip
    o, logsumexp = (x.squeeze(0).transpose(0, 1) for x in attend(q, k, v, options, deterministic=deterministic)[:2])
    return (o, logsumexp) if return_logsumexp else o
