"""Each kernel against the reference, under the accuracy rule, and the gradients against PyTorch's autograd."""

from contextlib import contextmanager

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from paper2kernel import ops
from paper2kernel.testing import assert_matches, assert_rms_matches, device, nan_filled_buffers
from paper2kernel.testing.compare import as_float64
from paper2kernel.workspace.impl.online_softmax import backward, forward, printed, reference, rounding, topk
from paper2kernel.workspace.impl.online_softmax.plans import Plan
from paper2kernel.workspace.ops.devices import device_of
from paper2kernel.workspace.tests.online_softmax.cases import PLANS, batches, rows_of

matrices = batches(layouts=("dense", "strided"))
paths = st.sampled_from(sorted(PLANS))


@contextmanager
def launching(x):
    with device_of(x), nan_filled_buffers():
        yield


@pytest.mark.claim("online_softmax.algorithm_2", "online_softmax.overflow")
@given(matrices)
def test_the_safe_kernel_equals_algorithm_2(batch):
    x = rows_of(batch.x)
    with launching(batch.x):
        y = printed.safe_softmax(batch.x, block=8)
    assert_matches(y, np.stack([reference.safe_softmax(row) for row in x]), rounding.softmax_bound(x, 8, batch.format))


@pytest.mark.claim("online_softmax.algorithm_3", "online_softmax.theorem_1", "online_softmax.masked_inputs")
@given(matrices, st.sampled_from([4, 16]))
def test_the_online_kernel_equals_the_reference_at_any_block_size(batch, block):
    x = rows_of(batch.x)
    with launching(batch.x):
        y = printed.online_softmax(batch.x, block)
    assert_matches(y, reference.softmax(x), rounding.softmax_bound(x, block, batch.format))


@pytest.mark.parametrize(
    "path",
    [
        pytest.param("on_chip", marks=pytest.mark.claim("online_softmax.shift_invariance")),
        pytest.param("online", marks=pytest.mark.claim("online_softmax.algorithm_3")),
        pytest.param("split", marks=pytest.mark.claim("online_softmax.merge")),
    ],
)
@given(batches())
def test_each_fast_path_equals_the_reference(path, batch):
    x, plan = rows_of(batch.x), PLANS[path]
    with launching(batch.x):
        y = forward.softmax(batch.x, 1, plan)
    assert_matches(rows_of(y), reference.softmax(x), rounding.softmax_bound(x, plan.block, batch.format))


@pytest.mark.claim("online_softmax.algorithm_3")
@given(matrices)
def test_peeling_off_the_ends_of_a_row_changes_nothing(batch):
    x, plan = rows_of(batch.x), Plan("peeled", 16, lanes=2, run=4)
    with launching(batch.x):
        y = forward.softmax(batch.x, 1, plan)
    assert_matches(y, reference.softmax(x), rounding.softmax_bound(x, plan.block, batch.format))


@pytest.mark.claim("online_softmax.log_softmax")
@given(batches(), paths)
def test_the_logarithmic_kernels_equal_the_reference(batch, path):
    x, plan = rows_of(batch.x), PLANS[path]
    with launching(batch.x):
        y, L = forward.log_softmax(batch.x, 1, plan), forward.logsumexp(batch.x, 1, plan)
    assert_matches(rows_of(y), reference.log_softmax(x), rounding.log_softmax_bound(x, plan.block, batch.format))
    assert_matches(L, reference.logsumexp(x), rounding.logsumexp_bound(x, plan.block, batch.format))


@pytest.mark.claim("online_softmax.algorithm_4", "online_softmax.equation_5")
@pytest.mark.parametrize("plan", [Plan("online", 8), Plan("split", 8, part=16)], ids=["whole", "split"])
@given(matrices, st.sampled_from([3, 4, 20]))
def test_the_topk_kernel_equals_algorithm_4(plan, batch, k):
    batch.x[0] = batch.x[0].flip(0)
    x = rows_of(batch.x)[[0, 1, 4]]  # falling, a late peak, ties: each row is a program, and the simulator is slow
    k = min(k, x.shape[1])
    with launching(batch.x):
        v, z = topk.softmax_topk(batch.x[[0, 1, 4]], k, plan)
    best = np.argsort(-x, kind="stable")[:, :k]
    assert z.tolist() == best.tolist()
    expected, bound = reference.softmax(x), rounding.softmax_bound(x, plan.block, batch.format)
    assert_matches(v, np.take_along_axis(expected, best, 1), np.take_along_axis(bound, best, 1))


@pytest.mark.parametrize(
    "log",
    [
        pytest.param(False, marks=pytest.mark.claim("online_softmax.gradient"), id="softmax"),
        pytest.param(True, marks=pytest.mark.claim("online_softmax.log_softmax_gradient"), id="log_softmax"),
    ],
)
@given(batches(), st.sampled_from(["split", "on_chip"]))
def test_the_backward_kernels_equal_the_formula_and_autograd(log, batch, path):
    x, dy, plan = rows_of(batch.x), rows_of(batch.dy), PLANS[path]
    exact = batch.x.double().requires_grad_()
    y = exact.log_softmax(1) if log else exact.softmax(1)
    formula = (reference.log_softmax_gradient if log else reference.softmax_gradient)(rows_of(y), dy)
    assert_matches(formula, rows_of(*torch.autograd.grad(y, exact, batch.dy.double())), scale=1)
    with launching(batch.x):
        dx = backward.softmax_backward(y.detach().to(batch.x.dtype), batch.dy, 1, log, plan)
    assert_matches(rows_of(dx), formula, rounding.gradient_bound(x, dy, plan.block, batch.format, log))


@pytest.mark.claim("online_softmax.logsumexp_gradient")
@given(batches(), paths)
def test_the_gradient_of_logsumexp_equals_autograd(batch, path):
    exact, dL, plan = batch.x.double().requires_grad_(), batch.dy[:, 0], PLANS[path]
    (expected,) = torch.autograd.grad(exact.logsumexp(1), exact, dL.double())
    with launching(batch.x):
        dx = forward.weighted_softmax(batch.x, dL, 1, plan)
    bound = np.abs(as_float64(dL))[..., None] * rounding.softmax_bound(rows_of(batch.x), plan.block, batch.format)
    assert_matches(rows_of(dx), rows_of(expected), bound + batch.format.tiny)


@pytest.mark.claim("online_softmax.rounding_error")
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=str)
def test_long_rows_are_as_accurate_as_pytorch(dtype):
    x, dy = torch.randn(2, 3, 40_001, generator=torch.Generator().manual_seed(0)).to(device(), dtype)

    def both_passes(function, x):
        x = x.detach().requires_grad_()
        y = function(x, -1)
        return y, *torch.autograd.grad(y, x, dy.to(x.dtype))

    runs = both_passes(ops.softmax, x), both_passes(torch.softmax, x.double()), both_passes(torch.softmax, x)
    for ours, exact, plain in zip(*runs, strict=True):
        assert_rms_matches(ours, exact, plain)
