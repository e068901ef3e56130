"""The kernels make exactly the loads and stores that the derivation counts."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from paper2kernel.proof import evaluate
from paper2kernel.simulator import Trace, trace
from paper2kernel.workspace.derivations.flash_attention import counts
from paper2kernel.workspace.impl.flash_attention import minimal, traced
from paper2kernel.workspace.impl.flash_attention.reference import block_sizes

Br, Bc = 16, 32
sizes = given(N=st.integers(1, 100), d=st.integers(1, 16))
fewer = settings(max_examples=max(settings().max_examples // 3, 1))


def derived(terms, N, d, Br=Br, Bc=Bc, kept=None):
    values = {counts.N: N, counts.d: d, counts.B_r: Br, counts.B_c: Bc, counts.kept: kept}
    return [evaluate(term, values) for term in terms]


def counted(result):
    """Each launch's loads, then its stores."""
    return [Trace([launch]).elements(kind) for launch in result.launches for kind in ("load", "store")]


@pytest.mark.claim("flash_attention.access_counts")
@fewer
@sizes
def test_algorithm_1(N, d):
    expected = derived([counts.printed_loads, counts.printed_stores], N, d)
    assert counted(trace(lambda: traced.algorithm_1(N, d, Br, Bc))) == expected


@pytest.mark.claim("flash_attention.linear_memory")
def test_algorithm_1_keeps_two_numbers_a_row_besides_its_inputs_and_output():
    (launch,) = trace(lambda: traced.algorithm_1(40, 3, Br, Bc)).launches
    assert [buffer.shape for buffer in launch.buffers] == [(1, 1, 40, 3)] * 4 + [(1, 1, 40)] * 2


@pytest.mark.claim("flash_attention.theorem_2")
def test_with_the_papers_block_sizes_traffic_follows_the_law(record_property):
    """Besides K and V once, Algorithm 1 moves (12 + 16 / d) N² d² / M elements, and the kernel exactly as many."""
    N, d = 128, 16
    for M in 1024, 2048, 4096:
        rows, columns = block_sizes(M, d)
        result = trace(lambda: traced.algorithm_1(N, d, rows, columns))  # noqa: B023
        assert counted(result) == derived([counts.printed_loads, counts.printed_stores], N, d, rows, columns)
        assert result.elements() - 2 * N * d == (12 + 16 / d) * N**2 * d**2 / M
    record_property("detail", f"the kernel's loads and stores, counted at N = {N}, d = {d}, M = 1024, 2048, 4096")


@pytest.mark.claim("flash_attention.proposition_4")
@pytest.mark.parametrize("period", [1, 2, 3])
def test_a_block_mask_saves_the_traffic_of_the_blocks_that_it_drops(period):
    N, d = 90, 5
    kept = np.indices((-(-N // Br), -(-N // Bc))).sum(0) % period == 0
    result = trace(lambda: traced.block_sparse(N, d, Br, Bc, period))
    assert result.elements(buffer="problem.block_mask") == kept.size
    assert [result.elements() - kept.size] == derived([counts.sparse_accesses], N, d, kept=kept)


@pytest.mark.claim("flash_attention.query_outer_accesses")
@fewer
@sizes
def test_the_portable_kernels(N, d):
    forward = derived([counts.forward_loads, counts.forward_stores], N, d)
    backward = derived([counts.dq_loads, counts.dq_stores, counts.dkdv_loads, counts.dkdv_stores], N, d)
    assert counted(trace(lambda: traced.forward(N, d, Br, Bc))) == forward
    assert counted(trace(lambda: traced.backward(N, d, Br, Bc))) == backward


@pytest.mark.claim("flash_attention.query_outer_accesses")
@pytest.mark.parametrize("N", [1, 32, 75])
def test_the_minimal_forward_kernel(N):
    Q, K, V = (torch.zeros(1, 1, N, 16) for _ in range(3))
    result = trace(lambda: minimal.forward(Q, K, V, 1.0, False, Br, Bc))
    assert counted(result) == derived([counts.forward_loads, counts.forward_stores], N, 16)


@pytest.mark.claim("flash_attention.causal_blocks")
def test_a_causal_mask_leaves_hidden_tiles_unread():
    N, d = 96, 4
    tiles_seen = [(i, j) for i in range(0, N, Br) for j in range(0, N, Bc) if j < i + Br]
    forward = trace(lambda: traced.forward(N, d, Br, Bc, causal=True))
    backward = trace(lambda: traced.backward(N, d, Br, Bc, causal=True))
    dq, dkdv = (Trace([launch]) for launch in backward.launches)
    assert forward.elements("load", "K") == dq.elements("load", "saved.K") == len(tiles_seen) * Bc * d
    assert dkdv.elements("load", "saved.Q") == len(tiles_seen) * Br * d
