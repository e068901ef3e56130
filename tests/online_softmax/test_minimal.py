"""The minimal softmax kernels: equal to the derivation, within the accuracy rule, and whole in their one file."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from paper2kernel.simulator import compile_for, simulate, trace, verify
from paper2kernel.testing import assert_matches, assert_rms_matches, device, nan_filled_buffers
from paper2kernel.testing.compare import as_float64
from paper2kernel.testing.strategies import HOLES, PATTERNS, patterned_row, seeds, visible_row
from paper2kernel.workspace.impl.online_softmax import minimal, reference, rounding
from paper2kernel.workspace.ops.devices import device_of
from paper2kernel.workspace.tests.online_softmax.exact_cases import Case
from paper2kernel.workspace.tests.online_softmax.lifting import lift

FORWARD, BACKWARD = "online_softmax.minimal_forward", "online_softmax.minimal_backward"
BLOCK = 2048


def both_passes(function, x, dy):
    x = x.detach().requires_grad_()
    with device_of(x), nan_filled_buffers():
        y = function(x)
        return y, *torch.autograd.grad(y, x, dy.to(x.dtype))


def torch_softmax(x):
    return x.softmax(-1)


@pytest.mark.parametrize(
    "function",
    [
        pytest.param("softmax", marks=pytest.mark.claim(FORWARD, kind="kernel")),
        pytest.param("gradient", marks=pytest.mark.claim(BACKWARD, kind="kernel")),
    ],
)
def test_equal_for_all_real_inputs(function, record_property):
    def launcher(x, dy):
        y = minimal.forward(x, block=4)
        return y if function == "softmax" else minimal.backward(y, dy, block=4)

    for V, masked in ((1, 0), (3, 0), (4, 0), (5, 4), (13, 0), (13, 9)):
        case = Case(function, V, rows=2, masked=masked)
        verify(launcher, case.formula, *case.inputs()).require()
    record_property("detail", "2 rows of V = 1, 3, 4, 5, 13, in blocks of 4, with up to two blocks masked")


@pytest.mark.claim(FORWARD, BACKWARD)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@given(st.integers(1, 400), seeds(), st.booleans())
def test_both_kernels_equal_the_reference(dtype, sixteens, seed, masked):
    V, rng = 16 * sixteens + 5, np.random.default_rng(seed)  # a GPU compiles again for 1 and for multiples of 16
    rows = np.stack([patterned_row(rng, V, pattern) for pattern in PATTERNS])
    if masked:
        rows[~np.stack([visible_row(rng, V, rng.choice(HOLES)) for _ in rows])] = -np.inf
    x, dy = (torch.from_numpy(values).to(device(), dtype) for values in (rows, rng.standard_normal(rows.shape)))

    y, dx = both_passes(minimal.softmax, x, dy)

    x, dy, form = as_float64(x), as_float64(dy), rounding.FORMATS[str(dtype).removeprefix("torch.")]
    expected = reference.softmax(x)
    assert_matches(y, expected, rounding.softmax_bound(x, BLOCK, form))
    assert_matches(dx, reference.softmax_gradient(expected, dy), rounding.gradient_bound(x, dy, BLOCK, form))


@pytest.mark.claim(FORWARD, BACKWARD)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=str)
def test_a_copy_of_the_file_is_as_accurate_as_pytorch(dtype, tmp_path):
    x, dy = torch.randn(2, 9001, 3, 2, generator=torch.Generator().manual_seed(0)).to(device(), dtype).movedim(1, -1)
    ours = both_passes(lift(minimal, tmp_path).softmax, x, dy)
    exact, plain = both_passes(torch_softmax, x.double(), dy), both_passes(torch_softmax, x, dy)
    for results in zip(ours, exact, plain, strict=True):
        assert_rms_matches(*results)


@pytest.mark.claim(FORWARD)
def test_it_reads_each_input_twice_and_writes_each_output_once():
    x = torch.zeros(2, 5000)
    counted = trace(lambda: minimal.softmax(x))
    assert (counted.elements("load"), counted.elements("store")) == (2 * x.numel(), x.numel())


@pytest.mark.parametrize(
    ("x", "error", "words"),
    [
        (torch.zeros(3, dtype=torch.float64), TypeError, "not torch.float64"),
        (torch.zeros(3, dtype=torch.int32), TypeError, "not torch.int32"),
        (torch.zeros(()), ValueError, "at least one row"),
        (torch.zeros(3, 0), ValueError, "at least one row"),
        (torch.zeros(1).expand(2**30 + 1), ValueError, r"2\*\*30"),
    ],
)
def test_other_inputs_are_refused(x, error, words):
    with pytest.raises(error, match=words):
        minimal.softmax(x)


def test_a_second_derivative_is_refused():
    x = torch.ones(3, requires_grad=True)
    with simulate(), pytest.raises(NotImplementedError, match="second derivative"):
        torch.autograd.grad(minimal.softmax(x)[0], x, create_graph=True)


@pytest.mark.skipif(device() == "cuda", reason="the other tests compile it for this GPU")
def test_both_kernels_compile_for_hopper():
    x = torch.zeros(2, 4096, dtype=torch.bfloat16)
    compiled = compile_for("sm_90", lambda: minimal.backward(minimal.forward(x), x))
    assert [launch.shared_memory <= 1024 for launch in compiled] == [True, True]
