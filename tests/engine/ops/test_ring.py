"""`ops.ring_attention` as its users meet it: under torchrun, with ranks that disagree, and with one that dies."""

import os
import re
import signal
import sys
from contextlib import nullcontext
from datetime import timedelta
from functools import partial

import pytest
import torch
import torch.distributed as dist
from torch.autograd import forward_ad

from paper2kernel import ops, workspace
from paper2kernel.workspace.ops import ring
from paper2kernel.workspace.tests.ring_attention.ranks import TIMEOUT, on_ranks, run

X = torch.zeros(1, 2, 5, 16)
USUAL = {"query": X, "key": X, "value": X, "is_causal": True, "layout": "zigzag", "enable_gqa": True}


def all_three(x):
    return {"query": x, "key": x, "value": x}


ODD_ONE_OUT = {  # what rank 1 passes instead, and what every rank must then say
    "width": (
        all_three(X[..., :8]),
        r"query's shape, but rank 0 has \(1, 2, length, 16\) and rank 1 has \(1, 2, length, 8\)",
    ),
    "batch": (all_three(X.expand(3, -1, -1, -1)), "agree on query's shape"),
    "key heads": ({"key": X[:, :1], "value": X[:, :1]}, "agree on key's shape"),
    "value width": ({"value": X[..., :8]}, "agree on value's shape"),
    "dtype": (all_three(X.half()), "agree on the dtype, but rank 0 has torch.float32 and rank 1 has torch.float16"),
    "causal": ({"is_causal": False}, "agree on is_causal"),
    "layout": ({"layout": "contiguous"}, "agree on layout"),
    "scale": ({"scale": 0.5}, "agree on scale"),
    "gradients": ({"key": X.clone().requires_grad_()}, "agree on whether gradients are needed"),
    "no tensor": ({"query": None}, "query must be a torch.Tensor"),
    "float64": (all_three(X.double()), "query must be float32, float16 or bfloat16"),
    "no layout": ({"layout": None}, "layout must be one of 'contiguous', 'zigzag', not None"),
    "few queries": ({"query": X[:, :, :3]}, "needs as many keys as queries"),
    "meta": (all_three(X.to("meta")), "cannot send tensors on meta"),
}
SHARDED = [(n, layout) for n in (0, 2, 12, 13) for layout in ("contiguous", "zigzag")]


def complaint(function, *arguments, **keywords):
    try:
        function(*arguments, **keywords)
    except (TypeError, ValueError, RuntimeError) as error:
        return str(error)
    return "no error"


def story(rank):
    """One group goes through every mistake, and is still of use."""
    seen = {}
    for name, (odd, _) in ODD_ONE_OUT.items():
        seen[name] = complaint(ops.ring_attention, **USUAL | (odd if rank == 1 else {}))
    seen["function"] = complaint(
        partial(ops.unshard_sequence, X, "zigzag") if rank else partial(ops.ring_attention, **USUAL)
    )
    seen["axis"] = complaint(ops.unshard_sequence, X, "zigzag", dim=7 if rank == 1 else 2)
    x = X.clone().requires_grad_()
    (dq,) = torch.autograd.grad(ops.ring_attention(x, X, X).sum(), x, create_graph=True)
    seen["second"] = complaint((dq.sum() + x.sum()).backward)
    total = lambda q: ops.ring_attention(q, X, X).sum()  # noqa: E731
    seen["transform"] = complaint(torch.func.grad(total) if rank == 1 else total, X)
    with forward_ad.dual_level():
        seen["dual"] = complaint(total, forward_ad.make_dual(X, X))
    for n, layout in SHARDED:
        with torch.inference_mode() if n == 12 else nullcontext():
            shard = ops.shard_sequence(torch.arange(n)[None], layout, dim=1)
            seen[n, layout] = shard[0].tolist(), ops.unshard_sequence(shard, layout, dim=-1)[0].tolist()

    with torch.inference_mode(), torch.autocast("cpu", torch.bfloat16):  # rank r has r queries, and 3 values of r
        seen["mean"] = ops.ring_attention(X[0, 0, :rank], X[0, 0, :3], X[0, 0, :3] + rank)

    pair = dist.new_group([0, 1], timeout=TIMEOUT)
    if rank == 0:
        pair.set_timeout(timedelta(seconds=1))
    if rank != 1:  # which never makes the call
        seen["absent"] = complaint(ops.ring_attention, **USUAL, group=pair)
    dist.barrier()

    return seen


def story_then_a_death(rank):
    everyone = [None] * dist.get_world_size()
    dist.all_gather_object(everyone, story(rank))
    if rank == 1:  # it dies after the ranks have agreed, where its first kernel would run
        ring.attend = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
    x = X[:, :1].bfloat16().requires_grad_()
    return everyone, complaint(lambda: ops.ring_attention(x, x, x).sum().backward())


@pytest.fixture(scope="module")
def survivors(tmp_path_factory):
    return on_ranks(story_then_a_death, 3, tmp_path_factory.mktemp("ring"))


@pytest.fixture
def ranks(survivors):
    return survivors[0][0]


@pytest.mark.parametrize("name", ODD_ONE_OUT)
def test_one_odd_rank_gives_every_rank_the_error(ranks, name):
    for rank, seen in enumerate(ranks):
        assert re.search(ODD_ONE_OUT[name][1], seen[name])
        assert rank == 1 or "rank 1" in seen[name]


def test_unsharding_has_the_same_guard(ranks):
    for seen in ranks:
        assert "rank 0 has ring_attention and rank 1 has unshard_sequence" in seen["function"]
        assert "dim must be an axis of x" in seen["axis"]


def test_other_derivatives_are_errors_on_every_rank(ranks):
    for seen in ranks:
        assert "does not support double backward" in seen["second"]
        assert "cannot run under torch.func" in seen["transform"]
        assert "does not support forward mode" in seen["dual"]


def test_shards_are_even_and_join_again(ranks):
    assert [seen[12, "zigzag"][0] for seen in ranks] == [[0, 1, 10, 11], [2, 3, 8, 9], [4, 5, 6, 7]]
    assert [seen[2, "contiguous"][0] for seen in ranks] == [[], [0], [1]]
    for n, layout in SHARDED:
        assert all(seen[n, layout][1] == list(range(n)) for seen in ranks)


def test_the_group_still_works_with_two_axes_other_lengths_and_autocast(ranks):
    for rank, seen in enumerate(ranks):
        torch.testing.assert_close(seen["mean"], torch.ones(rank, 16, dtype=torch.bfloat16), rtol=0, atol=0)


def test_a_rank_that_never_calls_is_an_error_after_the_timeout(ranks):
    assert "rank 0 could not reach the rest of its ring" in ranks[0]["absent"]
    assert "Timed out" in ranks[0]["absent"]


def test_a_group_of_other_ranks_is_refused(ranks):
    assert "a ProcessGroup that this process belongs to" in ranks[2]["absent"]


def test_a_rank_that_dies_is_an_error_without_waiting_for_the_timeout(survivors):
    (_, first), dead, (_, last) = survivors
    assert dead is None
    for said in (first, last):
        assert "could not reach the rest of its ring" in said
        assert "Timed out" not in said


def test_without_a_process_group_the_error_says_how_to_start():
    with pytest.raises(RuntimeError, match="start with torchrun"):
        ops.ring_attention(X, X, X)


def test_the_example_runs_under_torchrun():
    loopback = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    example = workspace.root() / "docs/papers/ring_attention/example.py"
    output = run([sys.executable, "-m", "torch.distributed.run", *loopback, "--nproc-per-node=2", str(example)])
    errors = dict(re.findall(r"(\w+) on 2 ranks: at most (\S+) from", output))
    assert errors.keys() == {"output", "gradients"}
    assert all(float(error) < 1e-4 for error in errors.values()), output
