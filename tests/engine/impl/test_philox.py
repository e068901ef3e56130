"""Dropout's random bits: our Philox is Triton's, and each of the eight weights of one call gets 16 bits of its own."""

from contextlib import nullcontext
from itertools import combinations

import pytest
import torch
import triton
import triton.language as tl

from paper2kernel.simulator import simulate
from paper2kernel.testing import device
from paper2kernel.workspace.impl.attention.dropout import kept, philox
from paper2kernel.workspace.tests.engine.ops.test_attention_dropout import is_share_of

N = 1024  # a head of N × N weights holds each 16-bit number 16 times, on average
SEED = 0x2F3E_4D5C_8B7A_6901


@triton.jit
def words_kernel(Words, Counters, Seed, OURS: tl.constexpr, BLOCK: tl.constexpr):
    at = 4 * (tl.program_id(0) * BLOCK + tl.arange(0, BLOCK))
    c0, c1 = tl.load(Counters + at), tl.load(Counters + at + 1)
    c2, c3 = tl.load(Counters + at + 2), tl.load(Counters + at + 3)
    words = philox(tl.load(Seed), c0, c1, c2, c3) if OURS else tl.philox(tl.load(Seed), c0, c1, c2, c3, 7)
    for i in tl.static_range(4):
        tl.store(Words + at + i, words[i])


@triton.jit(do_not_specialize=["b", "h"])
def kept_kernel(Kept, Seed, p, b, h, N: tl.constexpr):
    rows, columns = tl.program_id(0) * 16 + tl.arange(0, 16)[:, None], tl.arange(0, N)[None, :]
    tl.store(Kept + rows * N + columns, kept(Seed, p, b, h, rows, columns))


@pytest.fixture(autouse=True)
def anywhere():
    with simulate() if device() == "cpu" else nullcontext():
        yield


def words_of(counters, seed, ours):
    words = torch.empty(counters.shape, dtype=torch.int64, device=device())
    words_kernel[(len(counters) // 4096,)](words, counters.int(), torch.tensor([seed], device=device()), ours, 4096)
    return words


def mask(p, b=0, h=0, seed=SEED):
    result = torch.empty(N, N, dtype=torch.bool, device=device())
    kept_kernel[(N // 16,)](result, torch.tensor([seed], device=device()), p, b, h, N)
    return result


def by_call(x):
    """[N²/8, 8]: the weights in rows i and i + 8, and columns j, j + 1, j + 8 and j + 9."""
    return x.reshape(N // 16, 2, 8, N // 16, 2, 4, 2).permute(0, 2, 3, 5, 1, 4, 6).reshape(-1, 8)


@pytest.mark.parametrize("seed", [0, 1, 2**32, SEED, 2**62 - 1])
def test_our_philox_is_tritons_at_seven_rounds(seed):
    torch.manual_seed(0)
    counters = torch.randint(-(2**31), 2**31, (4096, 4), device=device())
    counters[0], counters[1] = 0, -1
    ours = words_of(counters, seed, ours=True)
    assert torch.equal(ours, words_of(counters, seed, ours=False)) and len(ours.unique()) > 16_000


def test_the_probability_is_right_to_16_bits():
    """No sample could show that. But each weight has a uniform 16-bit number, and just those under p · 2¹⁶ drop."""
    first = by_call(torch.arange(N * N, device=device()))[:, 0]
    counters = torch.stack([first % N, first // N, torch.full_like(first, 3), torch.full_like(first, 5)], 1)
    words = words_of(counters, SEED, ours=False)
    numbers = torch.stack([words & 0xFFFF, words >> 16], -1).flatten(1)
    assert len(numbers.unique()) == 2**16
    for p in (1e-6, 2.0**-16, 1e-4, 0.1, 1 / 3, 0.5, 0.9999, 1 - 1e-6):
        keep = by_call(mask(p, b=5, h=3))
        lowest = numbers[keep].min().item()
        assert torch.equal(keep, numbers >= lowest) and abs(lowest / 2**16 - p) <= 2.0**-16


def test_the_eight_weights_of_one_call_are_independent():
    """At p = 1/2 all 256 patterns are equally likely. At another p, lower bits decide too."""
    patterns = (by_call(mask(0.5)).long() << torch.arange(8, device=device())).sum(1)
    assert all(is_share_of(patterns == pattern, 1 / 256) for pattern in range(256))
    dropped = ~by_call(mask(0.1)).T
    assert all(is_share_of(one, 0.1) for one in dropped)
    assert all(is_share_of(one & other, 0.01) for one, other in combinations(dropped, 2))


def test_heads_sequences_and_seeds_are_independent():
    places = [(0, 0), (0, 1), (1, 0), (0, 8), (8, 0), (2**16, 0)]
    masks = [mask(0.5, b, h) for b, h in places] + [mask(0.5, seed=SEED + step) for step in (1, 2**32)]
    assert all(is_share_of(one == other, 0.5) for one, other in combinations(masks, 2))
