"""On two and on three real processes, the ring equals attention in one process, outputs and gradients."""

from dataclasses import replace
from functools import partial
from itertools import chain, product
from unittest.mock import patch

import pytest
import torch
import torch.distributed as dist

from paper2kernel import ops
from paper2kernel.workspace.impl.attention.options import Result
from paper2kernel.workspace.impl.ring_attention import layout, passes, ring
from paper2kernel.workspace.oracles.attention import Attention
from paper2kernel.workspace.oracles.attention_cases import run_attention
from paper2kernel.workspace.tests.ring_attention.ranks import TIMEOUT, on_ranks

FP32, BF16 = torch.float32, torch.bfloat16
CASES = [  # the shards' lengths, the layout if causal, and the dtype
    *product([(37, 22), (37, 6, 22), (22, 0, 37)], [None, "contiguous", "zigzag"], [FP32]),
    *product([(0, 22), (3, 1, 0)], ["zigzag"], [FP32]),
    *product([(150, 141)], [None, "zigzag"], [BF16]),
]
PAIR = [0, 2]  # the processes that make the ring of two


def whole(lengths, causal, dtype):
    """Two sequences, in which four heads of queries share two of keys."""
    n, generator = sum(lengths), torch.Generator().manual_seed(sum(lengths))
    shapes = [(2, 4, n, 16), (2, 2, n, 16), (2, 2, n, 32), (2, 4, n, 32)]
    tensors = (torch.randn(shape, generator=generator).to(dtype) for shape in shapes)
    return Attention(*tensors, scale=0.4, visible=torch.ones(n, n, dtype=torch.bool).tril() if causal else None)


def tokens(rank, lengths, causal):
    return list(chain(*layout.parts(rank, lengths, causal or "contiguous")))


def run_case(group, lengths, causal, dtype):
    problem, mine = whole(lengths, causal, dtype), tokens(dist.get_rank(group), lengths, causal)
    shard = replace(problem, **{name: getattr(problem, name)[:, :, mine] for name in ("Q", "K", "V", "dO")})
    attend = partial(ops.ring_attention, is_causal=bool(causal), layout=causal, scale=problem.scale, enable_gqa=True)
    return run_attention(attend, shard, group=group)


def events(rank):
    """The order in which a rank starts transfers, runs a block's kernels and waits, in each pass."""
    log, start = [], dist.batch_isend_irecv

    class Logged:
        def __init__(self, transfers):
            self.what = "keys" if transfers[0].tag == ring.KEYS else "gradients"
            self.requests = start(transfers)
            log.append(f"start {self.what}")

        def wait(self):
            log.append(f"wait {self.what}")
            for request in self.requests:
                request.wait()

    x, here = torch.zeros(1, 1, 2, 16), ring.Ring(rank, [2] * dist.get_world_size())
    result = Result(x, x[..., 0])
    with patch.object(dist, "batch_isend_irecv", lambda transfers: [Logged(transfers)]):
        with patch.object(passes, "merge_into"):
            passes.forward(x, x, x, 1.0, None, here, lambda *_: log.append("kernel") or result)
        forward = log.copy()
        passes.backward(x, x, x, x, result, 1.0, None, here, lambda *_: log.append("kernel") or (x, x, x))
    return forward, log[len(forward) :]


def every_case(rank):
    groups = {3: None, 2: dist.new_group(PAIR, timeout=TIMEOUT)}
    mine = [case for case in CASES if len(case[0]) == 3 or rank in PAIR]
    return {case: run_case(groups[len(case[0])], *case) for case in mine} | {"events": events(rank)}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    return on_ranks(every_case, 3, tmp_path_factory.mktemp("ring"))


@pytest.mark.claim("ring_attention.forward", "ring_attention.backward")
@pytest.mark.parametrize("case", CASES, ids=str)
def test_the_ring_equals_attention_in_one_process(results, case, record_property):
    lengths, causal, _ = case
    shards = [of_rank[case] for of_rank in results if case in of_rank]
    order = torch.tensor([i for rank in range(len(lengths)) for i in tokens(rank, lengths, causal)]).argsort()
    joined = {name: torch.cat([shard[name] for shard in shards], 2)[:, :, order] for name in ("O", "dQ", "dK", "dV")}
    whole(*case).assert_within_bounds(joined)
    if sum(lengths) > 50:
        whole(*case).assert_as_accurate_as_pytorch(joined)
    record_property("detail", f"{len(lengths)} processes, gloo")


@pytest.mark.claim("ring_attention.overlap", "ring_attention.steps")
def test_each_transfer_is_under_way_while_a_kernel_runs(results):
    for forward, backward in (of_rank["events"] for of_rank in results):
        assert forward == ["start keys", "kernel", "wait keys"] * 2 + ["kernel"]
        assert backward == [
            *("start keys", "kernel", "start gradients", "wait keys"),
            *("start keys", "kernel", "wait gradients", "start gradients", "wait keys"),
            *("kernel", "wait gradients", "start gradients"),
            "wait gradients",  # the only transfer with no kernel to hide it
        ]
