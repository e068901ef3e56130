"""What a beginner writes first: each slip gets advice that is true of it, and no advice that is not."""

import pytest

from paper2kernel.exercise.verdict import Finding

GRID = "scaled_add", "triton.cdiv(len(x), block)"
LOAD = "scaled_add", "tl.load(X + i, mask=i < N)"
STORE = "scaled_add", "tl.store(Z + i, a * x + y, mask=i < N)"
ALLOCATE = "scaled_add", "torch.empty_like(x)"
LAUNCH = "scaled_add", "kernel[(programs,)](x, y, z, a, len(x), BLOCK=block)"
MAXIMUM = "online_softmax", "tl.maximum(m, tl.max(x, axis=0))"
SOFTMAX = "safe_softmax", "m = x.max(axis=1, keepdims=True)"

ADVICE = [
    (*GRID, "0", "has the grid (0, 1, 1), so no program runs"),
    (*GRID, "len(x) / block + 1", "`/` gives a float"),
    (*GRID, "(1,)", "a grid is a tuple of integers, such as (3,), but kernel got ((1,),)"),
    (*GRID, "tl.cdiv(len(x), block)", "`tl.cdiv` is `triton.cdiv`"),
    (*LOAD, "X[i]", "Add offsets to it, and load"),
    (*LOAD, "X[0]", "Add offsets to it, and load"),
    (*LOAD, "X + i", "Get the numbers with `tl.load`"),
    (*LOAD, "tl.load(X, i)", "Add the offsets to the pointer"),
    (*LOAD, "tl.load(X + i)", "`mask=` says which"),
    (*LOAD, "tl.load(X + i, mask=N)", "must be a comparison"),
    (*LOAD, "tl.load(X + i, mask=i < len(X))", "It has no length or shape"),
    (*LOAD, "tl.load(X + i, mask=0 <= i < N)", "join them with `&`"),
    (*STORE, "Z[i] = a * x + y", "It writes with `tl.store"),
    (*STORE, "return a * x + y", "only through `tl.store`"),
    (*STORE, "tl.store(a * x + y, Z + i)", "The first argument"),
    (*STORE, "if i < N: tl.store(Z + i, a * x + y)", "use `mask=` or `tl.where`"),
    (*STORE, "tl.store(Z + i, torch.add(a * x, y))", "Triton's own functions"),
    (*ALLOCATE, "torch.empty_like(x); assert x.is_cuda", "runs your kernel on the CPU"),
    (*LAUNCH, "pass", "starts no kernel"),
    ("scaled_add", "@triton.jit\n", "", "Only a function under `@triton.jit`"),
    ("scaled_add", "kernel[(programs,)]", "kernel", "launched with a grid"),
    ("scaled_add", "tl.arange(0, BLOCK)", "range(BLOCK)", "A block of indices"),
    ("scaled_add", "program_id(0)", "program_id", "Write `tl.program_id(0)`"),
    ("row_dots", "total = 0.0", "total = 0", "Start a float at `0.0`"),
    ("row_dots", "tl.sum(a * b, axis=0)", "sum(a * b)", "Triton's own functions"),
    (*MAXIMUM, "tl.max(m, tl.max(x, axis=0))", "The larger of two values is `tl.maximum"),
    (*SOFTMAX, "m = x.max(dim=1)", "PyTorch's word"),
    ("squared_distances", "difference**2", "difference ^ 2", "a power is `x ** 2`"),
    ("online_normalizer", "        yield m, d", "    return m, d", "should `yield`"),
]

RIGHT_ONLY_BY_LUCK = [
    (*GRID, "6", "here N = 33. Does a fixed number"),
    (*GRID, "300", "here N = 1201. Does a fixed number"),
    ("row_dots", "range(0, columns,", "range(0, 1024,", "here columns = 1025. Does a fixed number"),
    ("row_dots", "arange(0, BLOCK)", "arange(0, 4)", "block = 2"),
    ("scores", "tau * acc", "0.5 * acc", "tau = 0.25"),
    ("flash_forward", "s = tau *", "s = 0.5 *", "tau = 0.25"),
    ("scaled_add", "a * x + y", "a * x + y.to(tl.int32)", "It passes on whole numbers"),
    (*SOFTMAX, f"x = x.astype(int); {SOFTMAX[1]}", "It passes on whole numbers"),
]

TRIAL = '\nif __name__ == "__main__":\n    for v in (0.0, 1e3):\n        print(safe_softmax(np.full((1, 2), v)))\n'
RIGHT = [
    (*GRID, "len(x) // block + 1"),
    (*ALLOCATE, "torch.empty_like(x); x = x.contiguous().reshape(-1).float()"),
    ("scaled_add", "    return z\n", "    return z\n\nprint(scaled_add(torch.ones(3), torch.ones(3), 2.0))\n"),
    ("safe_softmax", "e.sum(axis=1, keepdims=True)\n", f"e.sum(axis=1, keepdims=True)\n{TRIAL}"),
    ("safe_softmax", "def safe", "def my_test():\n    return [safe_softmax(np.eye(n)) for n in (1, 2)]\n\ndef safe"),
]


@pytest.mark.parametrize(("name", "old", "new", "says"), ADVICE)
def test_a_slip_gets_its_advice(name, old, new, says, graded):
    verdict = graded(name, (old, new))
    assert verdict.finding != Finding.PASSED
    assert says in verdict.report
    assert "Did you forget" not in verdict.report and "Your code printed" not in verdict.report


@pytest.mark.parametrize(("name", "old", "new", "says"), RIGHT_ONLY_BY_LUCK)
def test_an_answer_that_suits_only_some_inputs_is_wrong(name, old, new, says, graded):
    verdict = graded(name, (old, new))
    assert verdict.finding == Finding.WRONG
    assert says in verdict.report and len(verdict.report) < 2000


def test_fractions_are_not_blamed_for_a_length_that_fails(graded):
    verdict = graded("scaled_add", (GRID[1], f"{GRID[1]} - (len(x) % 4 == 3 and len(x) != 11)"))
    assert verdict.finding == Finding.WRONG and "whole numbers" not in verdict.report


@pytest.mark.parametrize(("name", "old", "new"), RIGHT)
def test_a_learners_own_habits_fail_no_right_answer(name, old, new, graded):
    verdict = graded(name, (old, new))
    assert verdict.finding == Finding.PASSED, verdict.report


def test_a_loop_in_a_helper_is_still_a_loop(graded):
    helper = "def largest(x):\n    return np.array([[row.max()] for row in x])\n\ndef safe"
    assert graded("safe_softmax", ("def safe", helper), (SOFTMAX[1], "m = largest(x)")).finding == Finding.RULE
