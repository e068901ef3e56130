"""Compile the kernels for Hopper, with no GPU, and read what came out."""

import re

import pytest
import torch

from paper2kernel.simulator import compile_for
from paper2kernel.workspace.impl.flash_attention_3.calls import triton_obstacle

if obstacle := triton_obstacle():
    pytest.skip(obstacle, allow_module_level=True)

from paper2kernel.workspace.impl.flash_attention_3 import launch, reference, softmax

SHARED_MEMORY = 232_448  # the most that one program may use on Hopper
REGISTERS = 65_536  # the same; a thread gets them eight at a time


def assert_asynchronous(kernel, spills):
    assert kernel.shared_memory <= SHARED_MEMORY
    (threads,) = re.findall(r"\.reqntid (\d+)", kernel.assembly)
    assert -(-kernel.registers // 8) * 8 * int(threads) <= REGISTERS
    for instruction in ("cp.async.bulk.tensor", "cp.async.bulk.wait_group 0", "wgmma.mma_async", "setmaxnreg"):
        assert instruction in kernel.assembly
    assert "Performance Loss" not in kernel.log  # how ptxas says that it serialised wgmma or ignored setmaxnreg
    assert kernel.spills <= spills


@pytest.mark.claim("flash_attention_3.asynchrony")
@pytest.mark.parametrize(("d", "dtype"), [(128, torch.bfloat16), (64, torch.float16)])
def test_forward(d, dtype, record_property):
    x = torch.empty(1, 2, 300, d, dtype=dtype)
    (kernel,) = compile_for("sm_90", lambda: launch.forward(x, x, x, 0.1, True))
    assert_asynchronous(kernel, spills=0)
    assert "bar.sync 8" in kernel.assembly and "bar.arrive 9" in kernel.assembly  # the compiler kept the ping-pong
    record_property("detail", "compiled for sm_90")


@pytest.mark.claim("flash_attention_3.asynchrony")
@pytest.mark.parametrize(("d", "dtype"), [(128, torch.float16), (64, torch.bfloat16)])
def test_backward(d, dtype, record_property):
    x, lse = torch.empty(1, 2, 300, d, dtype=dtype), torch.empty(1, 2, 300)
    _, kernel, _ = compile_for("sm_90", lambda: launch.backward(x, x, x, x, x, lse, 0.1, True))
    assert_asynchronous(kernel, spills=64)  # a few counters, between tiles
    assert "cp.reduce.async.bulk.tensor" in kernel.assembly
    record_property("detail", "compiled for sm_90")


@pytest.mark.claim("flash_attention_3.guard")
def test_the_kernel_has_the_references_limits():
    assert (softmax.SMALLEST_SUM.value, softmax.LARGEST_SUM.value) == (reference.SMALLEST_SUM, reference.LARGEST_SUM)
