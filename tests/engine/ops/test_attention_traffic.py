"""What the kernels read and write, as the simulator traces it."""

from functools import partial

import pytest
import torch

from paper2kernel import ops
from paper2kernel.simulator import trace
from paper2kernel.workspace.oracles.attention import Attention
from paper2kernel.workspace.oracles.attention_cases import run_attention
from paper2kernel.workspace.tests.engine.ops.attention_variants import each_function

N, E = 128, 16


def problem_of(heads=1, key_heads=1):
    torch.manual_seed(0)
    return Attention(*(torch.randn(1, H, N, E) for H in (heads, key_heads, key_heads, heads)))


def traced(attention, problem, **arguments):
    return trace(partial(run_attention, attention, problem, **arguments))


def loads(launch, *tensors):
    """How many elements a launch loads from these tensors' own memory."""
    addresses = [X.data_ptr() for X in tensors]
    return sum(access.offsets.size for access in launch.accesses if access.buffer.address in addresses)


@each_function("portable", "printed")
def test_a_skipped_block_is_never_loaded_in_either_pass(attention):
    problem = problem_of()
    inputs = problem.Q, problem.K, problem.V, problem.dO

    def loads_of_each_launch(kept):
        record = traced(attention, problem, block_mask=torch.arange(16).view(4, 4) * 5 % 16 < kept, block_size=(32, 32))
        return torch.tensor([loads(launch, *inputs) for launch in record.launches if loads(launch, *inputs)])

    none, some, every = map(loads_of_each_launch, (0, 5, 16))
    assert len(none) == 3 and (none == 2 * N * E).sum() >= 2 and (every - none >= N * E * 4).all()
    assert torch.equal(16 * (some - none), 5 * (every - none))


def test_a_causal_mask_skips_the_tiles_above_the_diagonal():
    problem = problem_of()
    full, causal = (traced(ops.flash_attention, problem, is_causal=flag).launches for flag in (False, True))
    swept = [(problem.K, problem.V), (problem.K, problem.V), (problem.Q, problem.dO)]  # forward, dQ, dK and dV
    for all_tiles, lower_tiles, tensors in zip(full, causal, swept, strict=True):
        assert 0 < loads(lower_tiles, *tensors) <= 0.75 * loads(all_tiles, *tensors)


@each_function()
def test_grouped_heads_read_the_callers_keys_and_values(attention):
    problem = problem_of(heads=4, key_heads=2)
    launches = traced(attention, problem, enable_gqa=True).launches
    buffers = [b for launch in launches for b in launch.buffers if {"K", "V"} & set(b.name.split("."))]
    assert {buffer.address for buffer in buffers} == {problem.K.data_ptr(), problem.V.data_ptr()}


def test_a_long_row_goes_through_several_chunks_and_their_merge():
    problem = problem_of()
    chunked = partial(ops.memory_efficient_attention, query_chunk_size=64, key_chunk_size=32)
    launches = trace(lambda: chunked(problem.Q, problem.K, problem.V)).launches
    assert [launch.kernel for launch in launches] == ["summarize_kernel", "merge_kernel"] * 2
    assert launches[0].grid[0] == 4 * launches[1].grid[0]


@pytest.mark.parametrize("asked_by", ["nothing", "argument", "torch"])
def test_no_two_programs_add_to_one_address_in_a_deterministic_backward_pass(asked_by):
    bias = torch.zeros(N, requires_grad=True)  # every query adds to each entry of its gradient
    torch.use_deterministic_algorithms(asked_by == "torch")
    try:
        record = traced(ops.flash_attention, problem_of(), attn_mask=bias, deterministic=asked_by == "argument")
    finally:
        torch.use_deterministic_algorithms(False)
    added_to = [offset for access in record.accesses("atomic") for offset in access.offsets.tolist()]
    assert (len(set(added_to)) == len(added_to)) == (asked_by != "nothing")
    assert not any(launch.race() for launch in record.launches)
