"""What one GPU can show of Ring Attention: a ring of one rank on NCCL, and the blocks of a larger ring."""

from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial

import pytest
import torch
import torch.distributed as dist

from paper2kernel import ops
from paper2kernel.workspace.impl.ring_attention import layout, passes
from paper2kernel.workspace.impl.ring_attention.ring import GRADIENTS, Ring
from paper2kernel.workspace.ops.attention_operator import attend, differentiate
from paper2kernel.workspace.ops.devices import device_of
from paper2kernel.workspace.oracles.attention_cases import AttentionCase, run_attention

CASE = AttentionCase(L=300, S=300, E=64, heads=2, group=2, dtype=torch.bfloat16, pattern="normal", causal="top_left")


@dataclass(frozen=True)
class Replayed(Ring):
    """A rank that finds the other ranks' keys in a list, and adds its share of their gradients to another."""

    keys: tuple = ()
    gradients: tuple = ()

    def pass_on(self, held, step, tag):
        if tag != GRADIENTS:
            return lambda: self.keys[self.source(step + 1)]
        self.gradients[self.source(step)].add_(held)
        return lambda: torch.zeros_like(self.gradients[self.source(step + 1)])


def two_ranks_in_turn(problem, lengths=(170, 130)):
    tokens = [[i for part in layout.parts(rank, lengths, "zigzag") for i in part] for rank in range(2)]
    keys = [torch.cat([problem.K, problem.V], 3)[:, :, mine] for mine in tokens]
    gradients = [torch.zeros_like(kv, dtype=torch.float32) for kv in keys]
    O, dQ = [], []
    for rank, mine in enumerate(tokens):
        q, k, v, do = (X[:, :, mine] for X in (problem.Q, problem.K, problem.V, problem.dO))
        settings = problem.tau, "zigzag", Replayed(rank, lengths, keys=keys, gradients=gradients)
        with device_of(q):
            result = passes.forward(q, k, v, *settings, attend)
            dQ.append(passes.backward(do, q, k, v, result, *settings, differentiate)[0])
        O.append(result.o)
    order = torch.tensor(tokens[0] + tokens[1]).argsort()
    O, dQ, dKV = (torch.cat(shards, 2)[:, :, order] for shards in (O, dQ, gradients))
    return {"O": O, "dQ": dQ, "dK": dKV[..., : CASE.E], "dV": dKV[..., CASE.E :]}


@pytest.mark.gpu
def test_a_ring_of_one_rank_on_nccl(monkeypatch):
    monkeypatch.setenv("NCCL_SOCKET_IFNAME", "lo")
    problem, _ = CASE.build()
    dist.init_process_group("nccl", store=dist.HashStore(), rank=0, world_size=1, timeout=timedelta(seconds=60))
    try:
        attend = partial(ops.ring_attention, is_causal=True, layout="zigzag", enable_gqa=True)
        problem.assert_within_bounds(run_attention(attend, problem))
        assert torch.equal(ops.unshard_sequence(ops.shard_sequence(problem.Q, "zigzag"), "zigzag"), problem.Q)
        with pytest.raises(ValueError, match="cannot send tensors on cpu"):
            attend(problem.Q.cpu(), problem.K.cpu(), problem.V.cpu())
    finally:
        dist.destroy_process_group()


@pytest.mark.gpu
def test_the_blocks_of_two_ranks_on_one_gpu():
    problem, _ = replace(CASE, seed=1).build()
    results = two_ranks_in_turn(problem)
    problem.assert_within_bounds(results)
    problem.assert_as_accurate_as_pytorch(results)
