"""What a GPU leaves open: memory that nothing wrote, masked lanes, false hints and the order of atomics."""

import numpy as np
import pytest
import torch
import triton
import triton.language as tl

from paper2kernel.simulator import trace, verify
from paper2kernel.workspace.tests.engine.simulator.elementwise import MODES, unpassed


@triton.jit
def with_scratch(X, Scratch, Y, USE: tl.constexpr):
    i = tl.arange(0, 4)
    x, garbage = tl.load(X + i), tl.load(Scratch + i)
    if USE == "added":
        x += garbage
    elif USE == "compared":
        x = tl.where(garbage > 0, 0.0, x)
    elif USE == "as an index":
        x = tl.load(X + i + garbage.to(tl.int32))
    elif USE == "discarded":
        x = tl.where(i < Y.to(tl.int64), x, garbage.to(tl.float32))
    tl.store(Y + i, x)


def scratched(use, scratch, mode):
    def launcher(x):
        with_scratch[(1,)](x, scratch(), y := torch.empty(4), use)
        return y

    return verify(launcher, lambda x: x, torch.zeros(4), mode=mode)


@pytest.mark.parametrize("use", ["added", "compared", "as an index", "discarded"])
@pytest.mark.parametrize(("dtype", "mode"), [(torch.int32, "exact"), (torch.int32, "field"), (torch.float32, "field")])
def test_memory_that_nothing_wrote(use, dtype, mode):
    assert scratched(use, lambda: torch.zeros(4, dtype=dtype), mode)
    report = scratched(use, lambda: torch.empty(4, dtype=dtype), mode)
    assert unpassed(report) == ({} if use == "discarded" else {"equal": "failed"})
    assert use == "discarded" or ("nothing wrote" in str(report) and "tl.load(Scratch + i)" in str(report))


@pytest.mark.parametrize(
    ("prepare", "right"),
    [
        (lambda x: x.long(), False),
        (lambda x: x.clamp_(0, 1), False),
        (lambda x: x.index_fill_(0, torch.tensor([0, 1, 2]), 0), False),
        (lambda x: x.index_fill_(0, torch.tensor([0, 1, 2, 3]), 0), True),
        (lambda x: torch.zeros(4, dtype=x.dtype, out=x), True),
        (lambda x: x.zero_().view(torch.int8), True),
    ],
)
def test_integers_that_pass_through_pytorch(prepare, right):
    report = scratched("added", lambda: prepare(torch.empty(4, dtype=torch.int32)), "exact")
    assert unpassed(report) == ({} if right else {"equal": "failed"})


@triton.jit
def fold(X, Y, n, LARGEST: tl.constexpr):
    i = tl.arange(0, 8)
    harmless = tl.where(i < n, tl.load(X + n - 1 - i, i < n), 0)
    x = tl.load(X + i, mask=i < n)
    tl.store(Y, tl.max(x) if LARGEST else tl.sum(x) + 0 * tl.sum(harmless))


@MODES
@pytest.mark.parametrize("x", [torch.zeros(5), -torch.arange(1, 6)], ids=["floats", "integers"])
@pytest.mark.parametrize("largest", [False, True])
def test_masked_lanes_with_no_other_are_a_finding_of_their_own(x, largest, mode):
    def launcher(x):
        fold[(1,)](x, y := x.new_empty(()), len(x), largest)
        return y

    report = verify(launcher, lambda x: x.max() if largest else x.sum(), x, mode=mode)
    assert unpassed(report) == {"masked_lanes": "undecided"} | ({"equal": "failed"} if largest else {})
    assert "x = tl.load(X + i, mask=i < n)" in report.verdicts["masked_lanes"].message


@triton.jit
def hinted(X, Y, n, stride, HINT: tl.constexpr):
    row, i = tl.program_id(0), tl.arange(0, 8)
    start, mask = row * stride, i < n
    if HINT == "assume":
        tl.assume(stride % 8 == 0)
    elif HINT == "multiple_of":
        start = tl.multiple_of(start, 8)
    elif HINT == "max_constancy":
        mask = tl.max_constancy(mask, 4)
    pointers = X + start + i
    if HINT == "aligned pointer":
        pointers = tl.multiple_of(pointers, 16)
    elif HINT == "max_contiguous":
        pointers = X + start + tl.max_contiguous(tl.multiple_of(i % n, 8), 8)
        mask = i < 8
    tl.store(Y + row * 8 + i, tl.load(pointers, mask, 0.0))


@MODES
@pytest.mark.parametrize(
    ("hint", "true", "false"),
    [
        ("assume", (8, 16, 0), (8, 9, 0)),
        ("multiple_of", (8, 16, 0), (8, 12, 0)),
        ("max_constancy", (4, 8, 0), (6, 8, 0)),
        ("aligned pointer", (8, 12, 4), (8, 12, 1)),
        ("max_contiguous", (8, 8, 0), (6, 8, 0)),
    ],
)
def test_hints(hint, true, false, mode):
    def check(n, stride, offset):
        def launcher(x):
            hinted[(2,)](x, y := torch.empty(2, 8), n, stride, hint)
            return y

        def formula(x):
            wrapped = x[:, np.arange(8) % n]
            return wrapped if hint == "max_contiguous" else np.where(np.arange(8) < n, wrapped, 0)

        return verify(launcher, formula, torch.zeros(40).as_strided((2, n), (stride, 1), offset), mode=mode)

    report = check(*true)
    assert report and "hints" not in report.verdicts
    report = check(*false)
    assert unpassed(report) == {"hints": "failed"} and f"{__file__}:" in report.verdicts["hints"].message


@triton.jit
def ragged_copy(X, Y, rows, columns):
    """As matrix products do it: indices past the edge become 0, and those lanes are not stored."""
    i, j = tl.arange(0, 8), tl.arange(0, 8)
    safe_i = tl.max_contiguous(tl.multiple_of(tl.where(i < rows, i, 0), 8), 8)
    safe_j = tl.max_contiguous(tl.multiple_of(tl.where(j < columns, j, 0), 8), 8)
    x = tl.load(tl.multiple_of(X + safe_i[:, None] * columns, [4, 4]) + safe_j[None, :])
    tl.store(Y + i[:, None] * columns + j[None, :], x, (i < rows)[:, None] & (j < columns)[None, :])


@pytest.mark.parametrize("columns", [4, 5, 6])
def test_a_false_hint_that_does_no_harm_is_a_note(columns):
    def launcher(x):
        ragged_copy[(1,)](x, y := torch.empty_like(x), *x.shape)
        return y

    report = verify(launcher, lambda x: x, torch.zeros(3, columns))
    assert report and len(report.notes) == 2 and all("tl.max_contiguous" in note for note in report.notes)


@triton.jit
def update(Y, operand, NAME: tl.constexpr):
    if NAME == "add":
        tl.atomic_add(Y, operand)
    elif NAME == "max":
        tl.atomic_max(Y, operand)
    elif NAME == "min":
        tl.atomic_min(Y, operand)
    elif NAME == "or":
        tl.atomic_or(Y, operand)
    else:
        tl.atomic_and(Y, operand)


@triton.jit
def two_updates(Y, a, b, FIRST: tl.constexpr, SECOND: tl.constexpr, second_program):
    if tl.program_id(0) == 0:
        update(Y, a, FIRST)
    if tl.program_id(0) == second_program:
        update(Y, b, SECOND)


@pytest.mark.parametrize(
    ("first", "a", "second", "b", "commute"),
    [
        ("add", 5, "add", 3, True),
        ("add", 5, "max", 3, False),
        ("max", 5, "min", 3, False),
        ("max", 3, "min", 5, True),
        ("or", 6, "and", ~8, True),
        ("or", 6, "and", ~2, False),
        ("max", 2.0, "max", -3.0, True),  # on floats that is two operations on their bits
        ("add", 2.0, "max", 3.0, False),
    ],
)
def test_atomics_of_different_programs_must_commute(first, a, second, b, commute):
    def race(second_program):
        y = torch.zeros((), dtype=torch.float32 if isinstance(a, float) else torch.int32)
        return trace(lambda: two_updates[(2,)](y, a, b, first, second, second_program)).launches[0].race()

    assert race(0) is None
    assert race(1) is None if commute else "do not commute" in race(1)


def test_atomics_that_do_not_commute_fail_verify():
    def launcher():
        two_updates[(2,)](y := torch.zeros((), dtype=torch.int32), 5, 3, "add", "max", 1)
        return y

    assert unpassed(verify(launcher, lambda: np.array(5))) == {"race_free": "failed"}
