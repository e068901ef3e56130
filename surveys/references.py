"""What the surveyed kernels should compute, in plain PyTorch. Sequences are (batch, length, heads, width)."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor


def rms(x: Tensor, eps: float) -> Tensor:
    return x * torch.rsqrt(x.square().mean(-1, keepdim=True) + eps)


def poly_norm(x: Tensor, w: Tensor, b: Tensor) -> Tensor:
    return w[0] * rms(x**3, 1e-6) + w[1] * rms(x**2, 1e-6) + w[2] * rms(x, 1e-6) + b


def rotated(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    """Each entry of the first half turns with its partner in the second."""
    a, b = x.chunk(2, -1)
    return torch.cat([a * cos - b * sin, b * cos + a * sin], -1)


def smoothed_loss(x: Tensor, target: Tensor) -> Tensor:
    """Cross-entropy with smoothed labels and a penalty on the logsumexp, over the rows that are not ignored."""
    return F.cross_entropy(x, target, label_smoothing=0.1) + 0.01 * x.logsumexp(-1)[target != -100].square().mean()


def jensen_shannon(log_q: Tensor, log_p: Tensor) -> Tensor:
    p, q = log_p.exp(), log_q.exp()
    log_m = ((p + q) / 2).log()
    return (p * (log_p - log_m) + q * (log_q - log_m)).sum() / (2 * len(p))


def sparsemax(x: Tensor) -> Tensor:
    """The threshold is the largest of (the sum of the k largest, less 1) / k."""
    sums = x.sort(-1, descending=True).values.cumsum(-1)
    return (x - ((sums - 1) / torch.arange(1, x.shape[-1] + 1)).amax(-1, keepdim=True)).relu()


def token_shift(x: Tensor) -> Tensor:
    return F.pad(x, (0, 0, 1, -1)) - x


def causal_convolution(x: Tensor, w: Tensor, b: Tensor) -> Tensor:
    return F.conv1d(F.pad(x.mT, (w.shape[1] - 1, 0)), w[:, None], b, groups=len(w)).mT


def gated_sum(x: Tensor, log_decay: Tensor) -> Tensor:
    states = [x[:, 0]]
    for t in range(1, x.shape[1]):
        states.append(states[-1] * log_decay[:, t].exp() + x[:, t])
    return torch.stack(states, 1)


def recurrence(q: Tensor, k: Tensor, v: Tensor, log_decay: Any = None, beta: Any = None) -> Tensor:
    """Linear attention at the scale 1/2, with a decay for each head or each key's entry, and the delta rule."""
    state, outputs = q.new_zeros(len(q), q.shape[2], q.shape[3], v.shape[3]), []
    for t in range(q.shape[1]):
        if log_decay is not None:
            state = state * log_decay[:, t].exp().reshape(*state.shape[:2], -1, 1)
        new = v[:, t]
        if beta is not None:
            new = beta[:, t, :, None] * (new - torch.einsum("bhk,bhkv->bhv", k[:, t], state))
        state = state + k[:, t, :, :, None] * new[:, :, None]
        outputs.append(torch.einsum("bhk,bhkv->bhv", q[:, t] / 2, state))
    return torch.stack(outputs, 1)


def causal_attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    q, k, v = (x.transpose(1, 2) for x in (q, k, v))
    return F.scaled_dot_product_attention(q, k, v, is_causal=True, scale=0.5).transpose(1, 2)
