"""What the tests of `verify` share: a kernel that applies any function to four numbers."""

import numpy as np
import pytest
import torch
import triton
import triton.language as tl

from paper2kernel.simulator import verify

MODES = pytest.mark.parametrize("mode", ["exact", "field"])


@triton.jit
def apply(X, Y, c, F: tl.constexpr):
    i = tl.arange(0, 4)
    tl.store(Y + i, F(tl.load(X + i), c))


def launcher_of(function):
    def launcher(x, c=0.0):
        y = torch.empty(4)
        apply[(1,)](x, y, c, function)
        return y

    return launcher


def unpassed(report):
    return {name: verdict.status for name, verdict in report.verdicts.items() if verdict.status != "passed"}


def statuses(function, formula, *inputs, mode="exact"):
    return unpassed(verify(launcher_of(function), formula, torch.zeros(4), *inputs, mode=mode))


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)
