"""Which weights an attention function uses, read off exactly. The accuracy rule could miss one in a long row."""

import torch

from paper2kernel.testing import device
from paper2kernel.workspace.oracles.attention import Attention
from paper2kernel.workspace.oracles.attention_cases import run_attention


def weights_used(function, shape, width, **arguments):
    """Whether each weight of `shape`, (B, H, L, S), is not zero: in the forward pass, and in the backward pass.

    With V = I the output is the weights, and with dO = I, dV is their transpose. A call shows `width` columns.
    """
    *leading, L, S = shape
    like = {"dtype": torch.float16, "device": device()}
    Q, K = (torch.zeros(*leading, n, width, **like) for n in (L, S))
    calls = []
    for columns in torch.eye(-(-max(L, S) // width) * width, **like).split(width, dim=1):
        V, dO = (columns[:n].repeat(*leading, 1, 1) for n in (S, L))
        torch.manual_seed(0)
        calls.append(run_attention(function, Attention(Q, K, V, dO), **arguments))
    O, dV = (torch.cat([results[name] for results in calls], -1) for name in ("O", "dV"))
    assert O.isfinite().all() and dV.isfinite().all()
    return O[..., :S] != 0, dV[..., :L].mT != 0
