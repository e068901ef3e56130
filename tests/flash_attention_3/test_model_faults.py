"""Mistakes of ordering, planted in the real sources. On a GPU they would hang, or give a wrong result only at times."""

from collections import Counter

import pytest
import torch

from paper2kernel.workspace.impl.flash_attention_3.calls import triton_obstacle
from paper2kernel.workspace.planted.planting import replaced
from paper2kernel.workspace.tests.flash_attention_3.cases import KEY, with_scores

if obstacle := triton_obstacle():
    pytest.skip(obstacle, allow_module_level=True)

from paper2kernel.simulator.hopper import Fault, hopper_model, ordering

MISTAKES = {  # the file, what it says, what it says instead, and the model's complaint
    "no fence before Q is overwritten": ("forward", "fence_async_shared()  #", "#", "no fence orders the write"),
    "no fence before dS is multiplied": ("pipeline", "fence_async_shared()  #", "#", "no fence orders the read"),
    "one warp frees a slot for all four": ("pipeline", "thread_barrier()  # one", "# one", "race in shared"),
    "a buffer is refilled while it is sent": ("pipeline", "tma.store_wait(IN_FLIGHT)", "", "race in shared"),
    "a second attempt may land first": ("forward", "pipe.finish_sending()", "pipe.tma.store_wait(0)", "race in O"),
    "a program ends while it is sending": ("forward", "pipe.finish_sending()", "", "still be under way"),
    "dQ is stored and not added": ("backward", "async_atomic_add(x", "pipe.async_store(x", "race in SUMS"),
    "a product is used too early": ("backward", "(1, deps=[kq])", "(2, deps=[kq])", "may still be running"),
    "a ring counts one reader of two": ("backward", "WRITERS=3, READERS=2", "WRITERS=3, READERS=1", "previous phase"),
    "a second producer warp may lag": ("forward", "num_warps=[4, 1]", "num_warps=[4, 2]", "may yet have to see"),
    "the first lap waits too": ("pipeline", "lap ^ 1", "lap", "deadlock"),
    "nobody has the first turn": ("forward", "pipe.open_turns(GROUP, PING_PONG)", "", "deadlock"),
    "a turn is left over": ("forward", "pipe.close_turns(GROUP, PING_PONG)", "", "still holds an arrival"),
    "a ring is not closed": ("forward", "pipe.close_ring(q_ring)", "", "barriers in it are still valid"),
    "a barrier is not initialised": ("pipeline", "mbarrier.init(free", "dict(at=free", "not initialised"),
    "a slot too many": ("pipeline", "n % ring.full.shape[0]", "n % (ring.full.shape[0] + 1)", "outside axis 0"),
    "the logsumexp is not masked": (
        "forward",
        "lse, rows < tile.L)",
        "lse, rows < tile.L + 1)",
        "out of bounds|race in LSE",
    ),
}


@pytest.mark.parametrize("name", MISTAKES)
def test_the_model_reports(name):
    file, old, new, complaint = MISTAKES[name]
    problem, _ = with_scores(300.0 * (KEY == 3), 64, torch.bfloat16, "top_left", batch=1, heads=2)
    Q, K, V, dO = (X.cpu() for X in (problem.Q, problem.K, problem.V, problem.dO))

    with replaced(f"flash_attention_3/{file}.py", old, new), hopper_model(), pytest.raises(Fault, match=complaint):
        from paper2kernel.workspace.impl.attention.options import Options
        from paper2kernel.workspace.impl.flash_attention_3.launch import backward, forward

        options = Options(0.125, "top_left")
        backward(dO, Q, K, V, forward(Q, K, V, options), options)


def test_a_wait_that_could_have_passed_two_phases_early_is_reported():
    program = ordering.Program(ordering.Launch((1,), Counter()), 0)
    writer, reader = (ordering.Role(program, name, warps=1) for name in ("writer", "reader"))
    barrier = ordering.Barrier(1)
    for phase in range(3):
        barrier.arrive(writer)
        barrier.wait(writer, phase % 2)
    with pytest.raises(Fault, match="two phases behind"):
        barrier.wait(reader, 0)  # it has seen neither of the first two
