"""A launcher may write to its inputs. The report says so, and the caller's tensors are put back."""

import numpy as np
import pytest
import torch
import triton
import triton.language as tl

from paper2kernel import ops
from paper2kernel.simulator import verify
from paper2kernel.workspace.tests.engine.simulator.elementwise import MODES, softmax


@triton.jit
def relu(X, Y, Count, CLOBBER: tl.constexpr):
    i = tl.arange(0, 4)
    tl.store(Y + i, tl.maximum(tl.load(X + i), 0.0))
    tl.atomic_add(Count, 1)
    if CLOBBER:
        tl.store(X + i, 0.0)


@MODES
@pytest.mark.parametrize(
    ("output", "clobber", "words"),
    [
        (torch.empty_like, False, None),
        (lambda x: x, False, "input 0 is overwritten in place"),
        (torch.empty_like, True, "input 0 is overwritten and is not among the outputs"),
    ],
)
def test_it_is_reported_without_failing(output, clobber, words, mode):
    def launcher(x):
        relu[(1,)](x, y := output(x), torch.zeros(1, dtype=torch.int32), clobber)
        return y

    report = verify(launcher, lambda x: np.maximum(x, 0), torch.zeros(4), mode=mode)
    assert report and report.overwritten == ((0,) if words else ())
    assert f"note: {words}" in str(report) if words else not report.notes
    assert ("tl.store(X + i, 0.0)" in str(report)) == clobber


def test_every_run_starts_from_the_callers_tensors():
    x, count, captured = torch.ones(4), torch.tensor([7], dtype=torch.int32), torch.zeros(1, dtype=torch.int32)

    def launcher(x, count):
        relu[(1,)](x.mul_(2), y := torch.empty(4), count, False)
        relu[(1,)](x, y, captured, False)
        return y, count, captured

    report = verify(launcher, lambda x, count: (np.maximum(2 * x, 0), count + 1, [1]), x, count, mode="field")
    assert report and report.overwritten == (0, 1) and "written by the launcher" in str(report)
    assert (x.tolist(), count.item(), captured.item()) == ([1] * 4, 7, 0)


def test_gradients_do_not_add_up_over_runs():
    def launcher(x, dy):
        ops.softmax(x).backward(dy)
        return x.grad

    def formula(x, dy):
        return softmax(x) * (dy - (dy * softmax(x)).sum())

    x = torch.zeros(5, requires_grad=True)
    assert verify(launcher, formula, x, torch.zeros(5), mode="field") and x.grad is None
