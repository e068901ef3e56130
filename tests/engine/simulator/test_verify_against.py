"""`verify_against`: a PyTorch reference, gradients, the sweep, and failures that are small and can be reproduced."""

import pytest
import torch
import triton
import triton.language as tl

from paper2kernel.simulator import Scalar, verify_against
from paper2kernel.workspace.tests.engine.simulator.elementwise import MODES, unpassed


@triton.jit
def forward(X, W, Y, n, row, step, BUG: tl.constexpr):
    i, j = tl.program_id(0), tl.arange(0, 8)
    x = tl.load(X + i * row + j * step, mask=j < (n + n % 2 if BUG == "odd" else n), other=0)
    y = tl.maximum(x, 0) * tl.load(W + j, mask=j < n, other=0) * (1 / 3)
    tl.store(Y + i * n + j, tl.where(j >= 4, 0.0, y) if BUG == "long" else y, mask=j < n)


@triton.jit
def backward(X, W, DY, DX, DW, n, BUG: tl.constexpr):
    i, j = tl.program_id(0), tl.arange(0, 8)
    x, dy = tl.load(X + i * n + j, mask=j < n, other=0), tl.load(DY + i * n + j, mask=j < n, other=0) / 3
    dx = dy * tl.load(W + j, mask=j < n, other=0)
    tl.store(DX + i * n + j, dx if BUG == "ungated" else tl.where(x >= 0, dx, 0.0), mask=j < n)
    tl.atomic_add(DW + j, dy * tl.maximum(x, 0), mask=j < n)


def make(bug=None):
    class Gate(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x, w):
            assert x.is_cuda and (bug != "refuses" or x.is_contiguous())
            y, w = torch.empty(x.shape, device="cuda"), w.contiguous()
            step = 1 if bug == "strides" else x.stride(1)
            forward[(len(x),)](x, w, y, x.shape[1], x.stride(0), step, bug if bug in ("odd", "long") else None)
            ctx.save_for_backward(x.contiguous(), w)
            return y

        @staticmethod
        def backward(ctx, dy):
            x, w = ctx.saved_tensors
            if bug == "ones" and torch.equal(dy[0, 0], torch.tensor(1.0, device="cuda")):
                dy = dy * 2
            dx, dw, dy = torch.empty_like(x), torch.zeros_like(w), dy if bug == "broadcast" else dy.contiguous()
            backward[(len(x),)](x, w, dy, dx, dw, x.shape[1], bug if bug == "ungated" else None)
            return dx, None if bug == "forgets" else dw

    return Gate.apply


def gate(x, w):
    return x.relu() * w / 3


def inputs(n=4):
    return torch.zeros(2, n), torch.zeros(n)


@MODES
def test_a_right_function_passes_though_its_gradient_at_the_kink_is_not_pytorchs(mode):
    verify_against(make(), gate, *inputs(), mode=mode).require()
    assert not torch.cuda.is_available() or torch.ones(1).device.type == "cpu"


@MODES
def test_a_wrong_gradient_fails_at_the_smallest_size_unless_gradients_are_left_out(mode):
    report = verify_against(make("ungated"), gate, *inputs(), mode=mode)
    assert report.failed == ["equal"] and "the gradient of input 0, at [0, 0]," in str(report)
    assert [x.shape for x in report.verdicts["equal"].inputs] == [(1, 1), (1,), (1, 1)]
    assert verify_against(make("ungated"), gate, *inputs(), mode=mode, gradients=False)


def test_a_branch_for_a_gradient_of_one_is_checked():
    assert verify_against(make("ones"), gate, *inputs(1)).failed == ["equal"]


def test_a_missing_gradient_is_no_pass_unless_it_is_not_asked_for():
    x, w = inputs(2)
    assert unpassed(verify_against(make("forgets"), gate, x, w)) == {"gradients": "undecided"}
    assert verify_against(make("forgets"), gate, x.requires_grad_(), w)
    assert verify_against(make("forgets"), gate, x, w.requires_grad_()).failed == ["equal"]
    assert x.grad is None and w.grad is None


def test_a_plain_launcher_has_no_gradient_to_check():
    def launcher(x, w):
        y = torch.empty(x.shape)
        forward[(len(x),)](x, w, y, x.shape[1], *x.stride(), None)
        return y

    report = verify_against(launcher, gate, *inputs())
    assert report and "no gradient was checked" in report.notes[0]
    x, w = inputs()
    assert unpassed(verify_against(launcher, gate, x.requires_grad_(), w)) == {"gradients": "undecided"}


@pytest.mark.parametrize(
    ("bug", "words"),
    [("odd", "size 5 in place of 4"), ("strides", "gaps between"), ("broadcast", "padded rows"), ("long", "size 5")],
)
def test_the_sweep_finds_what_tidy_inputs_hide_and_its_lines_reproduce_it(bug, words):
    assert verify_against(make(bug), gate, *inputs(), mode="field")
    report = verify_against(make(bug), gate, *inputs(), mode="field", sweep=True)
    assert report.failed and words in report.notes[0] and report.reproduction.splitlines()[-1] in str(report)
    names = {"torch": torch, "verify_against": verify_against, "gate": gate, "Gate": make(bug).__self__}
    with pytest.raises(AssertionError, match=f"{report.failed[0]} failed"):
        exec(report.reproduction, names)
    assert names["x0"].numel() <= 5


def test_a_gradient_of_stride_0_can_be_given():
    report = verify_against(make("broadcast"), gate, *inputs(), gradients=torch.ones(()).expand(2, 4))
    assert report.failed == ["in_bounds"] and "strides (0, 0)" in str(report)


def test_the_sweep_says_what_it_tried_and_what_was_refused():
    report = verify_against(make("refuses"), gate, *inputs(), mode="field", sweep=True)
    notes = "\n".join(report.notes)
    assert report and "a gradient of stride 0" in notes and "size 1 in place of 4" in notes
    assert "not tried with padded rows, on which the function raises AssertionError" in notes


def test_launchers_may_use_matrix_products_and_scalars():
    def function(x, w, a, c):
        return make()(x @ a, w).logsumexp(0) * c

    def reference(x, w, a, c):
        return c * gate(torch.einsum("ij,jk", x, a), w).exp().sum(0).log()

    verify_against(function, reference, *inputs(2), torch.zeros(2, 2), Scalar(0.3), mode="field").require()


def test_an_operator_that_is_not_followed_is_named():
    report = verify_against(make(), lambda x, w: gate(x, w).digamma(), *inputs(), gradients=False)
    assert not report.failed and "the reference calls torch's digamma" in report.verdicts["equal"].message


@pytest.mark.parametrize(
    ("reference", "options", "error", "words"),
    [
        (lambda x, w: gate(x, w)[0], {}, ValueError, r"shape \(2, 4\), but the reference's \(4,\)"),
        (lambda x, w: (x, w), {}, ValueError, "1 outputs, but the reference 2"),
        (lambda x, w: 0.0, {}, TypeError, "the reference must return a tensor"),
        (gate, {"gradients": torch.ones(3)}, ValueError, r"shapes are \(2, 4\)"),
        (gate, {"mode": "fast"}, ValueError, "mode must be"),
    ],
)
def test_bad_input_is_named(reference, options, error, words):
    with pytest.raises(error, match=words):
        verify_against(make(), reference, *inputs(), **options)


@triton.jit
def everybody_stores(X, Y, OWN: tl.constexpr):
    tl.store(Y, tl.load(X + (1 - tl.program_id(0) if OWN else 0)))


@MODES
@pytest.mark.parametrize(("own", "status"), [(False, "undecided"), (True, "failed")])
def test_programs_that_store_one_value_are_not_failed(own, status, mode):
    def launcher(x):
        everybody_stores[(2,)](x, y := torch.empty(1), own)
        return y

    assert unpassed(verify_against(launcher, lambda x: x[:1], torch.zeros(2), mode=mode)) == {"race_free": status}
