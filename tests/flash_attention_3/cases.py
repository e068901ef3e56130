"""Inputs that are hard for these kernels. The same ones go to a GPU and to the model."""

import torch
from hypothesis import strategies as st

from paper2kernel.testing import assert_matches, device
from paper2kernel.workspace.oracles.attention import Attention
from paper2kernel.workspace.oracles.attention_cases import AttentionCase
from paper2kernel.workspace.tests.flash_attention.weights import weights_used

OPTIONS = {
    "batch": st.sampled_from([(1,), (3,)]),
    "heads": st.integers(1, 2),
    "group": st.integers(1, 3),
    "layout": st.sampled_from(["contiguous", "heads_last"]),
    "causal": st.sampled_from([None, "top_left"]),
    "scale": st.sampled_from([None, 0.03, 1.5]),
}
AROUND_A_TILE = [(1, 1), (1, 300), (300, 1), (64, 128), (65, 129), (127, 256), (128, 63), (129, 385), (385, 127)]

KEY = torch.arange(640)
HARD_SCORES = {  # of each key. The kernel's first block is the last 128.
    "rising by 300 a block": 300.0 * (KEY // 128),
    "falling by 300 a block": -300.0 * (KEY // 128),
    "a very negative first block": -3e4 * (KEY >= 512),
    "a late peak that passes the guard": 40.0 * (KEY == 3),
    "a late peak that only just fails it": 48.0 * (KEY == 3),
    "a sum that overflows though no weight does": 86.0 * (KEY < 512) - 2,
}
HUGE = [(torch.float16, 3e2), (torch.float16, 6e4), *((torch.bfloat16, size) for size in (3e4, 1e12, 5e18))]


def with_scores(scores, E, dtype, causal, batch=4, heads=20):
    """Normal scores, to which every ninth head adds `scores`: most programs then have good and bad tiles."""
    case = AttentionCase(640, 640, E, None, (batch,), heads, dtype=dtype, causal=causal, pattern="normal", scale=0.125)
    problem, arguments = case.build()
    problem.Q[..., 0], problem.K[..., 0] = 8, 0
    problem.K[:, ::9, :, 0] = scores.to(problem.K)
    return problem, arguments


def single_overflows():
    """Problems of one query, so that no other row can get the tile repeated."""
    for scores, size in [
        (86.0 * (KEY < 512), 1e-30),  # the row sum overflows, and the accumulator does not
        (40.0 * (KEY == 3), 1e30),  # one column of the accumulator overflows
        (40.0 * (KEY == 3), -1e30),
    ]:
        problem, _ = with_scores(scores, 64, torch.bfloat16, None, batch=1, heads=1)
        V = problem.V * min(abs(size), 1)
        V[..., 0] = size
        yield Attention(problem.Q[:, :, :1], problem.K, V, problem.dO[:, :, :1], problem.scale)


def with_odd_strides_on_axes_of_length_one():
    problem, _ = AttentionCase(1, 70, 64, dtype=torch.bfloat16).build()
    Q, dO = (X.as_strided(X.shape, (3, 5, 7, 1)) for X in (problem.Q, problem.dO))
    K, V = (X.as_strided(X.shape, (3, 5, 64, 1)) for X in (problem.K, problem.V))
    return Attention(Q, K, V, dO)


def with_scores_below_those_of_missing_keys():
    """Keys past the end read as zeros, and so score 0. Unless they are masked, their dS = -D overflows fp16."""
    problem, _ = AttentionCase(70, 130, 64, dtype=torch.float16, pattern="normal").build()
    problem.Q[..., 0], problem.K[..., 0] = 8, -20
    return Attention(problem.Q, problem.K, torch.full_like(problem.V, 64), torch.full_like(problem.dO, 32))


CORNERS = [with_odd_strides_on_axes_of_length_one, with_scores_below_those_of_missing_keys]


def assert_picks_the_winners_value(attention, dtype, size, winner):
    """The rounding bound allows anything here, so ask for one key's value. At 5e18, Q Kᵀ overflows until scaled."""
    torch.manual_seed(0)
    q = (size * (0.5 + 0.5 * torch.rand(2, 2, 200, 64, device=device()))).to(dtype)
    k, v = torch.randn(2, 2, 2, 300, 64, dtype=dtype, device=device())
    k[:, :, winner] = size
    value, info = v[:, :, winner, None].expand_as(q).double(), torch.finfo(dtype)
    for sign in (1, -1):  # with -1 every score is hugely negative, and the winner's the least so
        keys = k if sign == 1 else torch.where(k == k[0, 0, winner, 0], -size / 2, -size).to(dtype)
        assert_matches(attention(q, keys, v), value, info.eps * (value.abs() + info.tiny) / 2)


def assert_keeps_to_its_window(attention, L, S, width, window, alignment):
    """Both passes use the weights inside the window, and no other."""
    left, right = (L + S if limit is None else limit for limit in window)
    place = S - L if alignment == "bottom_right" else 0
    band = torch.ones(1, 1, L, S, dtype=torch.bool, device=device()).tril(place + right).triu(place - left)
    forward, backward = weights_used(attention, band.shape, width, window=window, causal_alignment=alignment)
    assert torch.equal(forward, band), "the forward pass uses other weights"
    assert torch.equal(backward, band), "the backward pass uses other weights"
