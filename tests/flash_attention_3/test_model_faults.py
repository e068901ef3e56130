"""Mistakes planted in the real sources. On a GPU many would hang, or give a wrong result only at times."""

from collections import Counter
from contextlib import contextmanager
from functools import partial
from unittest.mock import patch

import pytest
import torch

from paper2kernel import ops
from paper2kernel.simulator import SimulationError
from paper2kernel.workspace.impl.flash_attention_3 import calls
from paper2kernel.workspace.oracles.attention_cases import AttentionCase, run_attention
from paper2kernel.workspace.planted.planting import replaced
from paper2kernel.workspace.tests.flash_attention.packed import check_packed
from paper2kernel.workspace.tests.flash_attention_3.cases import KEY, assert_keeps_to_its_window, with_scores

if obstacle := calls.triton_obstacle():
    pytest.skip(obstacle, allow_module_level=True)

from paper2kernel.simulator.hopper import Fault, ordering
from paper2kernel.workspace.tests.flash_attention_3.modelled import on_the_model

attention = partial(ops.flash_attention, kernel="hopper")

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
    "the logsumexp is not masked": ("forward", "lse, rows < tile.L", "lse, rows <= tile.L", "bounds|race in LSE"),
}
WIDE_MISTAKES = {
    "one warp hands over P for all four": (
        "wide",
        "publish(shared.p_ring, p_slot)",
        "mbarrier.arrive(shared.p_ring.full.index(p_slot))",
        "race in shared",
    ),
    "P is never handed over": ("wide", "pipe.publish(shared.p_ring, p_slot)", "", "deadlock"),
    "P is read without a wait": ("wide", "pipe.receive(shared.p_ring, n)", "n % 2", "race in shared"),
    "P's slot is never freed": ("wide", "pipe.release(shared.p_ring, p_slot)", "", "deadlock"),
    "Q is freed by one group": ("wide", "WRITERS=2, READERS=2", "WRITERS=2, READERS=1", "race in shared|phase"),
    "dK leaves through dV's buffer": ("wide", "out.index(1)", "out.index(0)", "race in shared"),
    "Q is freed after its first block": ("forward", "key == low, DESIGN", "key == high - BC, DESIGN", "race in shared"),
    "Q is scaled in place with no fence": ("forward", "pipe.announce()", "pipe.thread_barrier()", "no fence orders"),
    "a panel too many is expected": ("pipeline", "WIDTH // 64 * X", "(WIDTH // 64 + 1) * X", "deadlock"),
}
PACKED_MISTAKES = {
    "a sequence ends a row late": ("sequences", "length, FAR - length", "length + 1, FAR - length - 1", "race in O"),
    "the first axis does not step back": ("descriptors", "FAR.value - token,", "FAR.value,", "outside its tensor"),
    "it steps back by a negative stride": ("descriptors", "2**64 // FAR.value - token", "-token", "cannot reach"),
    "the last sequence cannot end": ("descriptors", "run + tokens + 1", "run + tokens", "is wrong"),
    "a sequence starts at place 0": ("sequences", "FAR - length + row", "row", "outside its tensor"),
    "the table lacks room for short tiles": ("launch", "tokens // rows + sequences", "tokens // rows", "bounds"),
    "two sequences share a block of sums": ("rows", " + (b - batch)", "", "is wrong"),
}
WINDOW_MISTAKES = {  # the last is the pass that goes wrong
    "a query sees one key too many": ("scores", "i) - x.before, 0", "i) - x.before - 1, 0", "forward"),
    "a key is seen by one query too few": ("scores", "+ x.before + 1, 0", "+ x.before, 0", "backward"),
    "only the first row asks for a mask": ("forward", "tile, row + ROWS - 1):", "tile, row):", "forward"),
    "a later block is taken to be whole": ("forward", "key + BC >= whole", "False", "forward"),
    "the last key decides what is whole": (
        "blocks",
        "tile, key) // BR, start",
        "tile, key + 63) // BR, start",
        "backward",
    ),
    "the first key decides what is skipped": ("blocks", "key + BC - 1), tile.L", "key), tile.L", "backward"),
}


@pytest.fixture(autouse=True)
def on_the_cpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)


@contextmanager
def planted(file, old, new):
    """The public functions run the edited source, on the model."""
    with (
        replaced(f"flash_attention_3/{file}.py", old, new),
        patch.object(calls, "_launchers", calls._launchers.__wrapped__),
        on_the_model(),
    ):
        yield


def two_sweeps():
    problem, arguments = with_scores(300.0 * (KEY == 3), 64, torch.bfloat16, "top_left", batch=1, heads=2)
    run_attention(attention, problem, **arguments)


def wide_heads():
    problem, arguments = AttentionCase(200, 200, 192, 256, heads=3, dtype=torch.bfloat16, pattern="normal").build()
    problem.Q[..., 0], problem.K[..., 3, 0] = 8, 300  # for a careful sweep
    run_attention(attention, problem, **arguments)


def packed_sequences():
    check_packed([(70, 70), (3, 3), (66, 66)], 0, torch.bfloat16, key_heads=2, E=64, Ev=64, deterministic=False)


def a_window():
    assert_keeps_to_its_window(attention, 250, 256, 128, (70, 3), "bottom_right")


@pytest.mark.parametrize("call", [two_sweeps, wide_heads, packed_sequences, a_window])
def test_the_calls_pass_without_a_mistake(call):
    with planted("pipeline", "lap ^ 1", "1 ^ lap"):
        call()


@pytest.mark.parametrize("name", MISTAKES | WIDE_MISTAKES)
def test_the_model_reports(name):
    *edit, complaint = (MISTAKES | WIDE_MISTAKES)[name]
    with planted(*edit), pytest.raises(Fault, match=complaint):
        two_sweeps() if name in MISTAKES else wide_heads()


@pytest.mark.parametrize("name", PACKED_MISTAKES)
def test_packed_sequences_show(name):
    *edit, complaint = PACKED_MISTAKES[name]
    with planted(*edit), pytest.raises((AssertionError, SimulationError), match=complaint):
        packed_sequences()


def test_key_lengths_show_a_batch_in_the_wrong_run_of_tokens():
    case = AttentionCase(70, 70, 64, batch=(2,), dtype=torch.float16, key_lengths=True)
    with (
        planted("sequences", "X.shape[0] - FAR - 1", "X.shape[0] - FAR - 2"),
        pytest.raises(AssertionError, match="is wrong"),
    ):
        case.check(attention)


@pytest.mark.parametrize("name", WINDOW_MISTAKES)
def test_the_edges_of_a_window_show(name):
    *edit, which = WINDOW_MISTAKES[name]
    with planted(*edit), pytest.raises(AssertionError, match=f"the {which} pass uses other weights"):
        a_window()


def test_a_wait_that_could_have_passed_two_phases_early_is_reported():
    program = ordering.Program(ordering.Launch((1,), Counter()), 0)
    writer, reader = (ordering.Role(program, name, warps=1) for name in ("writer", "reader"))
    barrier = ordering.Barrier(1)
    for phase in range(3):
        barrier.arrive(writer)
        barrier.wait(writer, phase % 2)
    with pytest.raises(Fault, match="two phases behind"):
        barrier.wait(reader, 0)  # it has seen neither of the first two
