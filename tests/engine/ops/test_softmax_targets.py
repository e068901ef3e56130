"""The softmax kernels compile for GPUs that need not be present, at the largest tiles that the plans choose."""

import pytest
import torch

from paper2kernel import ops
from paper2kernel.simulator import compile_for
from paper2kernel.workspace.impl.online_softmax import backward, forward, printed, topk
from paper2kernel.workspace.tests.engine.ops.cards import CARDS


def every_path():
    fits, wide, long = torch.empty(16, 32_000), torch.empty(16, 128_256).bfloat16(), torch.empty(2, 1_000_000).half()
    for x in fits, wide, long:
        ops.softmax(x)
        ops.softmax_topk(x[:, :4000] if x is fits else x, 64)
    ops.softmax(torch.empty(16 * 100_001 + 1)[1:].view(16, -1))  # an odd length, and nothing aligned
    ops.softmax(wide, kernel="safe")
    ops.softmax(wide, kernel="online")
    ops.log_softmax(torch.empty(1024, 48), 0)
    backward.softmax_backward(fits[:, :16_000], fits[:, :16_000])
    backward.softmax_backward(wide, wide, log=True)


@pytest.mark.parametrize("target", CARDS)
def test_every_kernel_compiles_within_shared_memory(card, target):
    compiled = compile_for(target, every_path)
    kernels = {
        name for module in (printed, forward, backward, topk) for name in vars(module) if name.endswith("_kernel")
    }
    assert {launch.kernel for launch in compiled} == kernels
    assert max(launch.shared_memory for launch in compiled) <= card.shared_memory


@pytest.mark.parametrize("target", ["sm_90"])
def test_rows_of_1000_are_read_16_bytes_at_a_time(card, target):
    (compiled,) = compile_for(target, lambda: ops.softmax(torch.empty(16, 1000, dtype=torch.bfloat16)))
    assert "ld.global.v4.b32" in compiled.assembly
