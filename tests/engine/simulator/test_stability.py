"""The verdict `stable`: a certificate passes it, only an input that does harm fails it, and the rest is undecided."""

import numpy as np
import pytest
import torch
import triton
import triton.language as tl

from paper2kernel.simulator import simulate, verify
from paper2kernel.workspace.tests.engine.simulator.elementwise import softmax


def kernel_of(name):
    def launcher(x):
        named[(1,)](x, y := torch.empty(4), name)
        return y

    return launcher


@triton.jit
def named(X, Y, NAME: tl.constexpr):
    x = tl.load(X + tl.arange(0, 4))
    if NAME == "silu":
        y = x * tl.sigmoid(x)
    elif NAME == "tanh":
        y = 1 - 2 / (tl.exp(2 * x) + 1)
    elif NAME == "laplace":
        y = tl.exp(-tl.abs(x))
    elif NAME == "gauss":
        y = tl.exp(-x * x)
    elif NAME == "decay":
        y = tl.exp(tl.minimum(x, 0.0))
    elif NAME == "exp":
        y = tl.exp(x)
    elif NAME == "sigmoid as a ratio":
        y = tl.exp(x) / (1 + tl.exp(x))
    elif NAME == "log of sigmoid":
        y = tl.log(tl.sigmoid(x))
    elif NAME == "normalised sigmoids":
        y = tl.sigmoid(x) / tl.sum(tl.sigmoid(x))
    elif NAME == "softplus":
        y = tl.log(1 + tl.exp(x))
    elif NAME == "log of softmax":
        e = tl.exp(x - tl.max(x))
        y = tl.log(e / tl.sum(e))
    tl.store(Y + tl.arange(0, 4), y)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


@pytest.mark.parametrize(
    ("name", "formula", "status"),
    [
        ("silu", lambda x: x * sigmoid(x), "passed"),
        ("tanh", lambda x: 2 * sigmoid(2 * x) - 1, "passed"),
        ("laplace", lambda x: np.exp(-abs(x)), "passed"),
        ("gauss", lambda x: np.exp(-x * x), "passed"),
        ("decay", lambda x: np.exp(np.minimum(x, 0)), "passed"),
        ("exp", np.exp, "undecided"),  # it overflows only where the result must
        ("sigmoid as a ratio", sigmoid, "failed"),
        ("log of sigmoid", lambda x: np.log(sigmoid(x)), "failed"),
        ("normalised sigmoids", lambda x: sigmoid(x) / sigmoid(x).sum(), "failed"),
        ("softplus", lambda x: np.log(1 + np.exp(x)), "failed"),
        ("log of softmax", lambda x: np.log(softmax(x)), "failed"),
    ],
)
def test_verdicts(name, formula, status):
    report = verify(kernel_of(name), formula, torch.zeros(4))
    assert (report.verdicts["equal"].status, report.verdicts["stable"].status) == ("passed", status), report
    if status == "failed":
        with simulate():
            assert not kernel_of(name)(*report.verdicts["stable"].inputs).isfinite().all()
