"""Inputs of the kinds that have broken other softmax kernels."""

import numpy as np
import pytest
import torch

from paper2kernel import ops
from paper2kernel.testing import assert_matches, device, nan_filled_buffers
from paper2kernel.testing.compare import as_float64
from paper2kernel.workspace.impl.hardware import hardware
from paper2kernel.workspace.impl.online_softmax import forward, reference, rounding, topk
from paper2kernel.workspace.impl.online_softmax.plans import Plan, plan_softmax
from paper2kernel.workspace.impl.online_softmax.tiles import as_rows
from paper2kernel.workspace.ops.devices import device_of

INF, NAN = torch.inf, torch.nan
PLANS = [
    Plan("on_chip", 32, 4),
    Plan("peeled", 4, run=4),
    Plan("online", 4, 4, lanes=2),
    Plan("split", 4, 4, part=8, lanes=2),
]


def normal(*shape, dtype=torch.float32):
    return torch.randn(shape, generator=torch.Generator(device()).manual_seed(0), device=device(), dtype=dtype)


def assert_is_softmax(y, x):
    output, x = rounding.FORMATS[str(x.dtype).removeprefix("torch.")], as_float64(x)
    assert_matches(y, reference.softmax(x), rounding.softmax_bound(x, 4096, output))


@pytest.mark.parametrize("kernel", ["auto", "safe", "online"])
def test_leading_blocks_of_minus_infinity(kernel):
    x = torch.full((100_000,), -INF, device=device())
    x[50_000] = 10
    assert torch.equal(ops.softmax(x, kernel=kernel), (x == 10).float())
    assert ops.logsumexp(x).item() == 10


@pytest.mark.parametrize("plan", PLANS, ids=lambda plan: plan.path)
@pytest.mark.parametrize("background", [0.0, -INF, 1e30])
def test_a_special_value_in_any_block(plan, background):
    """With a background of -inf, most merges are of two empty states, and the last row's are all."""
    x = torch.full((13, 21), background, device=device())
    for row, (value, column) in enumerate((v, j) for v in (INF, NAN, -INF, 5) for j in (0, 10, 20)):
        x[row, column] = value
    with device_of(x), nan_filled_buffers():
        y, L = forward.softmax(x, -1, plan), forward.logsumexp(x, -1, plan)
    assert_matches(y, x.double().softmax(-1), bound=2.0**-24)
    assert_matches(L, x.double().logsumexp(-1), bound=2.0**-23 * np.abs(np.nan_to_num(as_float64(L))))


@pytest.mark.parametrize("plan", [Plan("online", 4), Plan("split", 4, part=4)], ids=lambda plan: plan.path)
@pytest.mark.parametrize("k", [1, 6, 11])
def test_topk_indices_are_distinct_whatever_the_values(plan, k):
    values = torch.tensor([-INF, -INF, -INF, torch.finfo(torch.float32).min, 0.0, -0.0, 1.0, INF, NAN])
    choices = torch.rand(20, 11, generator=torch.Generator().manual_seed(k)) * torch.arange(20)[:, None] * 9 / 19
    x = torch.cat([values[choices.long()], torch.full((1, 11), NAN)]).to(device())
    with device_of(x), nan_filled_buffers():
        v, z = topk.softmax_topk(x, k, plan)
    ranked = x.nan_to_num(nan=-INF, posinf=INF, neginf=-INF).cpu().numpy()
    assert z.tolist() == np.argsort(-ranked, kind="stable")[:, :k].tolist()
    assert_matches(v, x.double().softmax(-1).gather(1, z), bound=2.0**-24)


@pytest.mark.parametrize(("V", "k"), [(64, 64), (20_001, 64), (1500, 1024)])
def test_topk_with_a_large_k_and_many_ties(V, k):
    x = normal(1, V, dtype=torch.bfloat16)
    assert torch.equal(ops.softmax_topk(x, k)[1], x.sort(descending=True, stable=True).indices[:, :k])


@pytest.mark.parametrize(("path", "waves"), [("split", 0), ("online", 1)])
def test_wide_rows_take_several_blocks(path, waves):
    gpu = hardware(torch.device(device()))
    x = normal(1 + waves * gpu.multiprocessors, 140_000)
    x[:, -1] += 10  # a kernel that stopped after one block, or did not rescale, would be far off
    plan = plan_softmax(as_rows(x, -1)[1], x.element_size(), gpu)
    assert plan.path == path
    assert plan.block < 140_000 / 2
    assert_is_softmax(ops.softmax(x)[-2:], x[-2:])


@pytest.mark.parametrize("V", [5000, 20_000])
@pytest.mark.parametrize("transposed", [False, True])
def test_a_long_axis_that_is_not_the_last(V, transposed):
    x = normal(9, V).T if transposed else normal(V, 9)
    assert_is_softmax(ops.softmax(x, 0).T, x.T)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize("V", [16_392, 32_772, 50_257, 65_544])
def test_widths_just_past_where_the_plan_changes(dtype, V):
    x = normal(2, V, dtype=dtype)
    assert_is_softmax(ops.softmax(x), x)


def test_more_than_65535_rows():
    x = normal(70_000, 3)
    assert_is_softmax(ops.softmax(x), x)


@pytest.mark.gpu
def test_more_than_65535_programs():
    x = normal(70_000, 1025)
    for kernel in ("auto", "safe", "online"):
        assert_is_softmax(ops.softmax(x, kernel=kernel)[-5:], x[-5:])
    assert torch.equal(ops.softmax_topk(x, 1)[1][:, 0], x.argmax(-1))


@pytest.mark.parametrize("strides", [(2**30, 1), (1, 2**30)], ids=["between rows", "along a row"])
def test_offsets_past_2_to_the_31(strides):
    """The storage is 4 GiB of address space, of which nine elements are touched."""
    x = torch.empty_strided((3, 3), strides, dtype=torch.float16, device=device()).copy_(normal(3, 3))
    for kernel in ("auto", "safe", "online"):
        assert_is_softmax(ops.softmax(x, kernel=kernel), x)
    assert torch.equal(ops.softmax_topk(x, 1)[1][:, 0], x.argmax(-1))


@pytest.mark.gpu
@pytest.mark.parametrize("shape", [(530_000, 4096), (17_000, 128_256), (1, 2**31 + 4096)], ids=str)
def test_tensors_of_more_than_2_to_the_31_elements(shape):
    if torch.cuda.mem_get_info()[0] < 20 * 2**30:
        pytest.skip("needs 20 GiB of free GPU memory")
    x = torch.full(shape, -INF, dtype=torch.bfloat16, device="cuda")
    x[-1, -2:] = 0
    y = ops.softmax(x.requires_grad_())
    assert y[-1, -3:].tolist() == [0, 0.5, 0.5]
    assert ops.softmax_topk(x, 2)[1][-1].tolist() == [shape[1] - 2, shape[1] - 1]
    dy = torch.zeros_like(y)
    dy[-1, -1] = 1
    assert torch.autograd.grad(y, x, dy)[0][-1, -3:].tolist() == [0, -0.25, 0.25]


@pytest.mark.gpu
def test_every_call_gives_the_same_bits():
    x, dy = normal(2, 10, 1_000_000)
    x.requires_grad_()
    first, *later = (torch.autograd.grad(ops.softmax(x), x, dy)[0] for _ in range(30))
    assert all(torch.equal(first, dx) for dx in later)


@pytest.mark.gpu
@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
def test_a_tensor_on_another_device_than_the_current_one():
    x = normal(3, 100).to("cuda:1")
    with torch.cuda.device(0):
        assert_is_softmax(ops.softmax(x), x)


@pytest.mark.gpu
def test_a_remembered_variant_is_not_used_for_another_alignment():
    storage = normal(4 * 64 + 1)
    for offset in (0, 0, 1, 1, 0):
        x = storage[offset : offset + 4 * 64].view(4, 64)
        assert_is_softmax(ops.softmax(x), x)
