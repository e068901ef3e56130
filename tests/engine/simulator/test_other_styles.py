"""Verdicts on kernels written unlike ours, and on broken copies of them. `BUG` chooses the copy."""

import math

import numpy as np
import pytest
import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

from paper2kernel.simulator import Scalar, verify


@triton.jit
def layer_norm_kernel(X, Y, W, B, Mean, stride, N, eps, BLOCK: tl.constexpr, BUG: tl.constexpr):
    """Pointers advanced in place, lane-wise accumulators and three passes."""
    X += tl.program_id(0) * stride
    Y += tl.program_id(0) * N
    sums = tl.zeros([BLOCK], tl.float32)
    for offset in range(0, N, BLOCK):
        columns = offset + tl.arange(0, BLOCK)
        if BUG == "no other":
            sums += tl.load(X + columns, mask=columns < N)
        else:
            sums += tl.load(X + columns, mask=columns < N, other=0.0)
    mean = tl.sum(sums) / N
    squares = tl.zeros([BLOCK], tl.float32)
    for offset in range(0, N, BLOCK):
        columns = offset + tl.arange(0, BLOCK)
        centred = tl.load(X + columns, mask=columns < N, other=0.0) - mean
        if BUG != "padding in the variance":
            centred = tl.where(columns < N, centred, 0.0)
        squares += centred * centred
    rstd = tl.rsqrt(tl.sum(squares) / N + eps)
    tl.store(Mean + (0 if BUG == "one slot" else tl.program_id(0)), mean)
    for offset in range(0, N, BLOCK):
        columns = offset + tl.arange(0, BLOCK)
        x, w, b = (
            tl.load(X + columns, columns < N),
            tl.load(W + columns, columns < N),
            tl.load(B + columns, columns < N),
        )
        tl.store(Y + columns, (x - mean) * rstd * w + b, mask=columns < N)


def layer_norm(bug, size):
    def launcher(x, w, b):
        y, mean = torch.empty(x.shape), torch.empty(len(x))
        layer_norm_kernel[(len(x),)](x, y, w, b, mean, x.stride(0), x.shape[1], 1e-5, 2 * size, bug)
        return y, mean

    def formula(x, w, b):
        centred = x - x.mean(1, keepdims=True)
        return centred / np.sqrt((centred**2).mean(1, keepdims=True) + 1e-5) * w + b, x.mean(1)

    N = 4 * size + 1
    return launcher, formula, torch.zeros(2, N + 3)[:, :N], torch.zeros(N), torch.zeros(N)


@triton.jit
def matmul_kernel(A, B, C, M, N, K, a_m, a_k, b_k, b_n, TILE: tl.constexpr, DEPTH: tl.constexpr, BUG: tl.constexpr):
    """A grid of two axes and a third that splits K, indices that wrap around, and an atomic sum."""
    m, n = tl.program_id(0) * TILE + tl.arange(0, TILE), tl.program_id(1) * TILE + tl.arange(0, TILE)
    k = tl.program_id(2) * DEPTH + tl.arange(0, DEPTH)
    a_pointers = A + (m if BUG == "no wrap" else m % M)[:, None] * a_m + k[None, :] * a_k
    b_pointers = B + k[:, None] * b_k + (n % N)[None, :] * b_n
    step = DEPTH * tl.num_programs(2)
    total = tl.zeros((TILE, TILE), tl.float32)
    for done in range(0, K, step):
        a = tl.load(a_pointers, mask=k[None, :] < K - done, other=0.0)
        total += tl.dot(a, tl.load(b_pointers, mask=k[:, None] < K - done, other=0.0))
        a_pointers += step * a_k
        if BUG != "B stands still":
            b_pointers += step * b_k
    c_pointers, inside = C + m[:, None] * N + n[None, :], (m[:, None] < M) & (n[None, :] < N)
    if BUG == "not atomic":
        tl.store(c_pointers, tl.load(c_pointers, inside) + total, inside)
    else:
        tl.atomic_add(c_pointers, total, inside)


def matmul(bug, size):
    def launcher(a, b):
        (M, K), N = a.shape, b.shape[1]
        c = torch.empty(M, N) if bug == "not zeroed" else torch.zeros(M, N)

        def grid(meta):
            return triton.cdiv(M, meta["TILE"]), triton.cdiv(N, meta["TILE"]), 2

        matmul_kernel[grid](a, b, c, M, N, K, *a.stride(), *b.stride(), TILE=2 * size, DEPTH=size, BUG=bug)
        return c.half()

    M, N, K = 4 * size + 1, 3 * size, 5 * size + 1
    return launcher, np.matmul, torch.zeros(M, K, dtype=torch.float16), torch.zeros(N, K, dtype=torch.float16).T


@triton.jit
def attention_kernel(Q, K, V, Out, N, scale_log2, M: tl.constexpr, B: tl.constexpr, D: tl.constexpr, BUG: tl.constexpr):
    """Tensor descriptors, an early return, a while loop, and a maximum taken after scaling."""
    first = tl.program_id(0) * M
    if first + (M if BUG == "returns too early" else 1) > N:
        return
    q = Q.load([first, 0])
    top, weight, total = (
        tl.full([M], -float("inf"), tl.float32),
        tl.zeros([M], tl.float32),
        tl.zeros([M, D], tl.float32),
    )
    start = 0
    while start < first + M:
        scores = tl.dot(q, K.load([start, 0]).T)
        seen = (first + tl.arange(0, M))[:, None] >= (start + tl.arange(0, B))[None, :]
        scores = tl.where(seen, scores, -float("inf"))
        new_top = tl.max(scores, 1) * scale_log2
        if BUG != "tile maximum":
            new_top = tl.maximum(top, new_top)
        else:
            new_top = tl.where(new_top == -float("inf"), top, new_top)
        p, alpha = tl.math.exp2(scores * scale_log2 - new_top[:, None]), tl.math.exp2(top - new_top)
        total = tl.dot(p.to(tl.float16), V.load([start, 0]), total if BUG == "no rescale" else total * alpha[:, None])
        top, weight = new_top, weight * alpha + tl.sum(p, 1)
        start += B
    tl.make_tensor_descriptor(Out, [N, D], [D, 1], [M, D]).store([first, 0], (total / weight[:, None]).to(tl.float16))


def attention(bug, size):
    N, D, M, B = 3 * size + 1, 8, 2 * size, size

    def launcher(q, k, v, scale):
        out = torch.empty_like(q)
        descriptors = [TensorDescriptor.from_tensor(x, [rows, D]) for x, rows in ((q, M), (k, B), (v, B))]
        attention_kernel[(triton.cdiv(N, M) + 1,)](*descriptors, out, N, scale * math.log2(math.e), M, B, D, bug)
        return out

    def formula(q, k, v, scale):
        weights = np.where(np.tri(N, dtype=bool), np.exp(q @ k.T * scale), 0)
        return weights @ v / weights.sum(1, keepdims=True)

    return launcher, formula, *torch.zeros(3, N, D, dtype=torch.float16), Scalar(D**-0.5)


@pytest.mark.parametrize(("mode", "size"), [("exact", 2), ("field", 32)])
@pytest.mark.parametrize(
    ("kernel", "bug", "failed", "words"),
    [
        (layer_norm, None, [], ""),
        (layer_norm, "padding in the variance", ["equal"], "output 0[0, 0] is"),
        (layer_norm, "no other", [], "sums += tl.load(X + columns, mask=columns < N)"),
        (layer_norm, "one slot", ["equal", "written", "race_free"], "output 1[1] is never written"),
        (matmul, None, [], ""),
        (matmul, "B stands still", ["equal"], "tl.atomic_add(c_pointers"),
        (matmul, "no wrap", ["in_bounds"], "program (2, 0, 0)"),
        (matmul, "not atomic", ["race_free"], "C[0, 0] is raced for"),
        (matmul, "not zeroed", ["equal", "written"], "never written"),
        (attention, None, [], ""),
        (attention, "no rescale", ["equal"], "but the formula gives"),
        (attention, "returns too early", ["equal", "written"], "never written"),
    ],
)
def test_verdicts(kernel, bug, failed, words, mode, size):
    report = verify(*kernel(bug, size), mode=mode)
    assert (report.failed, bool(report)) == (failed, bug is None), report
    assert words in str(report)


def test_a_kernel_that_is_right_over_the_reals_can_still_overflow():
    report = verify(*attention("tile maximum", 2))
    assert (report.verdicts["equal"].status, report.failed) == ("passed", ["stable"])
    assert "may overflow" in str(report) and "tl.math.exp2(top - new_top)" in str(report)
