"""The references and the kernels do exactly the matrix products that the derivation counts."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.utils._python_dispatch import TorchDispatchMode

from paper2kernel.proof import evaluate
from paper2kernel.simulator import trace
from paper2kernel.simulator.numbers.floats import Floats
from paper2kernel.workspace.derivations.flash_attention import counts
from paper2kernel.workspace.impl.flash_attention import reference, traced

sizes = given(N=st.integers(1, 20), d=st.integers(1, 5), Br=st.integers(1, 8), Bc=st.integers(1, 8))


def derived(term, N, d, Br=1, Bc=1):
    return evaluate(term, {counts.N: N, counts.d: d, counts.B_r: Br, counts.B_c: Bc})


def counting(log):
    """A kind of array whose products, and those of whatever is computed from it, log their operations."""

    class Counting(np.ndarray):
        __array_priority__ = 1

        def __array_ufunc__(self, function, method, *inputs, out=(), **options):
            plain = [np.asarray(x) for x in inputs]
            result = getattr(function, method)(*plain, **options, **({"out": np.asarray(out[0])} if out else {}))
            if function is np.matmul:
                log.append(2 * result.size * plain[0].shape[-1])
            return np.asarray(result).view(Counting)

    return Counting


@pytest.mark.claim("flash_attention.flops")
@sizes
def test_algorithm_1_for_any_blocks(N, d, Br, Bc):
    log = []
    X = np.ones((N, d)).view(counting(log))
    reference.flash_attention(X, X, X, Br, Bc)
    assert sum(log) == derived(counts.forward_flops, N, d, Br, Bc) == 4 * N**2 * d


@pytest.mark.claim("flash_attention.backward_flops")
@sizes
def test_algorithm_4_for_any_blocks(N, d, Br, Bc):
    log, everywhere = [], np.ones((N, N))
    X = np.ones((N, d)).view(counting(log))
    *_, saved = reference.masked_steps(X, X, X, Br, Bc, 1.0, everywhere > 0, everywhere)
    log.clear()
    list(reference.backward_steps(X, X, X, X, saved, Br, Bc, 1.0, everywhere > 0, everywhere))
    assert sum(log) == derived(counts.backward_flops, N, d, Br, Bc) == 10 * N**2 * d


@pytest.mark.parametrize(
    ("launcher", "count"),
    [
        pytest.param(traced.algorithm_1, counts.forward_flops, marks=pytest.mark.claim("flash_attention.flops")),
        pytest.param(traced.forward, counts.forward_flops, marks=pytest.mark.claim("flash_attention.flops")),
        pytest.param(
            traced.backward,
            counts.dq_flops + counts.dkdv_flops,
            marks=pytest.mark.claim("flash_attention.backward_flops"),
        ),
    ],
    ids=["printed", "forward", "backward"],
)
def test_the_kernels_where_the_tiles_are_whole(launcher, count, monkeypatch):
    N, d, Br, Bc, log, dot = 96, 16, 16, 32, [], Floats.dot

    def logged(self, a, b, c, tf32):
        log.append(2 * a.size * b.shape[-1])
        return dot(self, a, b, c, tf32)

    monkeypatch.setattr(Floats, "dot", logged)
    trace(lambda: launcher(N, d, Br, Bc))
    assert sum(log) == derived(count, N, d, Br, Bc)


@pytest.mark.claim("flash_attention.access_counts")
@given(N=st.integers(1, 20), d=st.integers(1, 5))
def test_algorithm_0_moves_the_operands_and_results_of_pytorchs_three_kernels(N, d):
    log, X = [], torch.ones(N, d)

    class Counting(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, arguments=(), options=None):
            result = function(*arguments, **(options or {}))
            if not function.is_view:
                log.append(sum(x.numel() for x in (*arguments, result) if isinstance(x, torch.Tensor)))
            return result

    with Counting():
        torch.softmax(X @ X.T, dim=1) @ X
    assert (len(log), sum(log)) == (3, derived(counts.standard_forward, N, d))
