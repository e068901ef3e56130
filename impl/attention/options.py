"""What a caller asks of attention besides Q, K and V, and the tensors that it gets back. Needs no Triton.

An option is declared here and nowhere else: as a field of `Options`, with a reader that checks the public arguments
which it comes from. A reader's parameters name those arguments. Without them, the option keeps its default.
"""

from typing import Annotated, Literal, NamedTuple

import torch
from torch import Tensor

from . import checks

Alignment = Literal["top_left", "bottom_right"]  # the corner that a causal mask's diagonal starts from
DIFFERENTIABLE = "the option can receive a gradient"
BATCHED = "the tensor's first axis is B, or 1"  # a tensor that is not so costs vmap a launch for each sample
NO_LIMIT = 2**62


class Call(NamedTuple):
    """What a reader knows of a call."""

    q: Tensor  # (B, H, L, E)
    k: Tensor  # (B, H / group, S, E)
    leading: tuple[int, ...]  # the caller's axes that B and H were folded from


def _scale(call: Call, scale: float | None) -> float:
    if scale is None:
        return max(int(call.q.shape[3]), 1) ** -0.5
    checks.require_number("scale", scale)
    if not abs(scale) < 1e38:
        raise ValueError(f"scale must be finite and below 1e38 in size, not {scale}")
    return float(scale)


def _causal(
    call: Call, is_causal: bool, causal_alignment: Alignment = "top_left", window: object = None
) -> Alignment | None:
    if not isinstance(is_causal, bool):
        raise TypeError(f"is_causal must be True or False, not {is_causal!r}")
    checks.require_choice("causal_alignment", causal_alignment, ("top_left", "bottom_right"))
    if not is_causal and window is None and causal_alignment != "top_left":
        raise ValueError(f"causal_alignment={causal_alignment!r} needs is_causal=True or a window")
    return causal_alignment if is_causal else None


def _mask(call: Call, attn_mask: Tensor | None, is_causal: bool) -> Tensor | None:
    if attn_mask is None:
        return None
    if is_causal:
        raise ValueError("attn_mask must be None when is_causal=True; to have both, put the causal mask in attn_mask")
    scores = (*call.leading, call.q.shape[2], call.k.shape[2])
    return checks.checked_mask("attn_mask", attn_mask, call.q, scores, additive=True)


def _dropout_p(call: Call, dropout_p: float) -> float:
    checks.require_number("dropout_p", dropout_p)
    if not 0 <= dropout_p <= 1:
        raise ValueError(f"dropout_p must be between 0 and 1, not {dropout_p}")
    return float(dropout_p)


def _block_mask(call: Call, block_mask: Tensor | None, block_size: tuple[int, int]) -> Tensor | None:
    if block_mask is None:
        return None
    rows, columns = _block_size(call, block_mask, block_size)
    blocks = (*call.leading, -(-call.q.shape[2] // rows), -(-call.k.shape[2] // columns))
    return checks.checked_mask("block_mask", block_mask, call.q, blocks, additive=False)


def _block_size(call: Call, block_mask: Tensor | None, block_size: tuple[int, int]) -> tuple[int, int]:
    if block_mask is None:
        return 128, 128
    pair = tuple(block_size) if isinstance(block_size, (tuple, list)) else ()
    if len(pair) != 2 or not all(isinstance(side, int) and side > 0 and side % 16 == 0 for side in pair):
        raise ValueError(f"block_size must be (queries, keys), both positive multiples of 16, not {block_size!r}")
    return pair[0], pair[1]


def _query_offsets(call: Call, query_offsets: Tensor) -> Tensor:
    return checks.checked_offsets("query_offsets", query_offsets, call.q)


def _key_offsets(call: Call, key_offsets: Tensor, query_offsets: Tensor) -> Tensor:
    key_offsets = checks.checked_offsets("key_offsets", key_offsets, call.q)
    if key_offsets.shape != query_offsets.shape:
        raise ValueError(f"key_offsets must be as long as query_offsets, {len(query_offsets)}, not {len(key_offsets)}")
    return key_offsets


def _longest(call: Call, max_query_length: int, max_key_length: int) -> tuple[int, int]:
    checks.require_count("max_query_length", max_query_length, 0)
    checks.require_count("max_key_length", max_key_length, 0)
    return min(max_query_length, call.q.shape[2]), min(max_key_length, call.k.shape[2])


def _key_lengths(call: Call, key_lengths: Tensor | None) -> Tensor | None:
    if key_lengths is None:
        return None
    checks.require_integers("key_lengths", key_lengths, call.q)
    if key_lengths.shape != (batch := call.leading[:-1]):
        raise ValueError(f"key_lengths must have one entry for each sequence, {batch}, not {tuple(key_lengths.shape)}")
    return key_lengths.reshape(-1).contiguous()


def _window(call: Call, window: tuple[int | None, int | None] | None) -> tuple[int, int] | None:
    if window is None:
        return None
    if not isinstance(window, (tuple, list)) or len(window) != 2:
        raise TypeError(f"window must be (left, right), each a number of keys or None, not {window!r}")
    for limit in window:
        if limit is not None:
            checks.require_count("a limit of window (None lifts one)", limit, 0)
    left, right = (NO_LIMIT if limit is None else min(limit, NO_LIMIT) for limit in window)
    return left, right


def _window_alignment(call: Call, window: object, causal_alignment: Alignment = "top_left") -> Alignment:
    return "top_left" if window is None else causal_alignment


def _softcap(call: Call, softcap: float | None) -> float | None:
    if softcap is None:
        return None
    checks.require_number("softcap", softcap)
    if not 1e-18 <= softcap <= 1e18:
        raise ValueError(f"softcap must be from 1e-18 to 1e18, or None for no cap, not {softcap}")
    return float(softcap)


def _sinks(call: Call, sinks: Tensor | None) -> Tensor | None:
    if sinks is None:
        return None
    if not isinstance(sinks, Tensor) or sinks.dtype not in checks.FLOATS:
        raise TypeError(f"sinks must be a float32, float16 or bfloat16 tensor, not {getattr(sinks, 'dtype', sinks)!r}")
    checks.require_dense("sinks", sinks)
    checks.require_device("sinks", sinks, call.q)
    if sinks.shape != (call.q.shape[1],):
        raise ValueError(f"sinks must have a logit for each query head, ({call.q.shape[1]},), not {tuple(sinks.shape)}")
    return sinks.contiguous()


class Options(NamedTuple):
    """O = dropout(softmax(mask(cap(scale · Q Kᵀ)))) V. Masks have four axes, and one of length 1 broadcasts."""

    scale: Annotated[float, _scale]
    causal: Annotated[Alignment | None, _causal] = None
    # (B, H, L, S): bool (True attends), or a float bias added to the scores
    mask: Annotated[Tensor | None, _mask, BATCHED, DIFFERENTIABLE] = None
    dropout_p: Annotated[float, _dropout_p] = 0.0
    seed: Tensor | None = None  # one int64, drawn for each call; None means no dropout
    block_mask: Annotated[Tensor | None, _block_mask, BATCHED] = None  # (B, H, query blocks, key blocks), bool
    block_size: Annotated[tuple[int, int], _block_size] = (128, 128)  # multiples of 16
    # Packed sequences: B = 1, and sequence b holds the rows from offsets[b] up to offsets[b + 1].
    query_offsets: Annotated[Tensor | None, _query_offsets] = None
    key_offsets: Annotated[Tensor | None, _key_offsets] = None
    longest: Annotated[tuple[int, int], _longest] = (0, 0)  # no packed sequence has more queries, or more keys
    key_lengths: Annotated[Tensor | None, _key_lengths, BATCHED] = None  # (B,): sequence b has only so many keys
    window: Annotated[tuple[int, int] | None, _window] = None  # the keys seen before and after a query's own place
    window_alignment: Annotated[Alignment, _window_alignment] = "top_left"  # counts only where `causal` is None
    softcap: Annotated[float | None, _softcap] = None  # c: a scaled score s becomes c · tanh(s / c), before any mask
    sinks: Annotated[Tensor | None, _sinks, DIFFERENTIABLE] = None  # (H,): one more score in each row, with no value

    @property
    def bias(self) -> Tensor | None:
        """The mask, if it is additive."""
        return self.mask if self.mask is not None and self.mask.is_floating_point() else None


class Result(NamedTuple):
    """A forward pass: the output, and all that the backward pass needs to recompute P."""

    o: Tensor  # (B, H, L, value width)
    logsumexp: Tensor  # (B, H, L), fp32; -inf for a row that sees no key
    # What rounding m + log ℓ to fp32 dropped. It is kept only under a bias, where a row masked by -1e9 has m = -1e9
    # and the sum loses log ℓ altogether.
    residual: Tensor | None = None


def empty_like(x: Tensor) -> Tensor:
    """A new tensor with its axes in x's order, so that (B, L, H, E) storage gives (B, L, H, E) storage."""
    return torch.empty_like(x) if x.stride(-1) == 1 and 0 not in x.stride() else x.new_empty(x.shape)


def empty_result(q: Tensor, v: Tensor, options: Options) -> Result:
    """The tensors that a forward kernel fills."""
    o = empty_like(q) if q.shape[3] == v.shape[3] else q.new_empty((*q.shape[:3], v.shape[3]))
    logsumexp = q.new_empty(q.shape[:3], dtype=torch.float32)
    return Result(o, logsumexp, None if options.bias is None else torch.empty_like(logsumexp))
