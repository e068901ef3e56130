"""What PyTorch asks of a caller under NCCL, checked on a mock of the transport. It needs no GPU and no second rank."""

from contextlib import contextmanager
from itertools import product
from unittest.mock import patch

import pytest
import torch
import torch.distributed as dist
from torch._subclasses import FakeTensorMode

from paper2kernel import ops
from paper2kernel.workspace.impl.attention.options import Result
from paper2kernel.workspace.impl.ring_attention import passes
from paper2kernel.workspace.impl.ring_attention.ring import Ring


def batches_of_a_backward_pass(rank, lengths):
    """Each batch that the rank posts, as the (shape, dtype) that it sends and receives."""
    batches, q, k = [], torch.zeros(1, 1, 1, 2).half(), torch.zeros(1, 1, lengths[rank], 2).half()
    with (
        patch.object(dist, "P2POp", lambda operation, x, **_: (operation, (x.shape, x.dtype))),
        patch.object(dist, "batch_isend_irecv", lambda batch: batches.append(dict(batch)) or []),
    ):
        passes.backward(q, q, k, k, Result(q, q[..., 0]), 1.0, None, Ring(rank, lengths), lambda _, *qkv: qkv[:3])
    return batches


@pytest.mark.parametrize("size", [2, 3])
def test_every_rank_joins_every_batch_and_messages_pair_up_without_tags(size):
    for lengths in product((0, 1, 2), repeat=size):
        ranks = [batches_of_a_backward_pass(rank, lengths) for rank in range(size)]
        for mine, next_ranks in zip(ranks, ranks[1:] + ranks[:1], strict=True):
            assert len(mine) == 2 * size - 1, lengths
            assert [batch[dist.isend] for batch in mine] == [batch[dist.irecv] for batch in next_ranks], lengths


CALLS = {
    "attention": lambda x: ops.ring_attention(x, x, x),
    "a bad argument": lambda x: ops.ring_attention(None, x, x),
    "unsharding": lambda x: ops.unshard_sequence(x, "zigzag"),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_the_ranks_agree_on_the_tensors_gpu_and_not_the_current_one(call):
    current = [torch.device("cuda:0")]

    @contextmanager
    def switched(device):
        current.append(device)
        yield
        current.pop()

    def gather(*_):
        raise InterruptedError(f"sent from {current[-1]}")

    group = {"is_initialized": lambda: True, "get_rank": lambda _: 0, "get_world_size": lambda _: 2}
    with (
        patch.multiple(dist, **group, get_backend_config=lambda _: "cuda:nccl", all_gather_object=gather),
        FakeTensorMode(),
    ):
        x = torch.empty(1, 1, 4, 8, device="cuda:1")
        with patch.object(torch.cuda, "device", switched), pytest.raises(InterruptedError, match="sent from cuda:1"):
            call(x)
