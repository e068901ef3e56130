"""The simulator against two executors that share no code with it: Triton's interpreter, and a GPU."""

import os
import re
import subprocess
import sys

import pytest
import torch

from paper2kernel import workspace
from paper2kernel.simulator import simulate, trace
from paper2kernel.testing import assert_matches
from paper2kernel.workspace.tests.engine.simulator import workloads


def assert_the_simulator_agrees(theirs, dtype, fp32_ulps):
    """Sums run in other orders, so allow `fp32_ulps` of a tensor's largest element, or 2 in a 16-bit type."""
    with simulate():
        ours = workloads.outputs(dtype)
    assert ours.keys() == theirs.keys()
    tolerance = max(2 * torch.finfo(dtype).eps, fp32_ulps * torch.finfo(torch.float32).eps)
    for name, expected in theirs.items():
        largest = expected[expected.isfinite()].abs().max().item() * expected.is_floating_point()
        assert_matches(ours[name].double(), expected.double(), tolerance * largest / 4, name=name)  # it allows 4 bounds
    if dtype != torch.float32:  # and it rounds where they do, or far fewer elements would be the very same
        same = torch.cat([(ours[name] == x).flatten() for name, x in theirs.items() if x.dtype == dtype])
        assert same.float().mean() > 0.9


@pytest.fixture(scope="module")
def interpreted(tmp_path_factory):
    """The interpreter disables the compiler for its whole process, so it gets one of its own."""
    path = tmp_path_factory.mktemp("interpreter") / "outputs.pt"
    command = [sys.executable, "-W", "ignore", workloads.__file__, path]
    subprocess.run(command, env=os.environ | {"TRITON_INTERPRET": "1"}, check=True)
    return torch.load(path)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16], ids=str)
def test_agrees_with_tritons_interpreter(interpreted, dtype):
    assert_the_simulator_agrees(interpreted[dtype], dtype, fp32_ulps=16)


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=str)
def test_agrees_with_the_gpu(dtype):
    """A GPU also fuses products into sums, and its exponential and division are approximate."""
    assert_the_simulator_agrees(workloads.outputs(dtype, "cuda"), dtype, fp32_ulps=64)


def test_the_workloads_launch_every_portable_kernel_and_none_races():
    folders = ["attention", "online_softmax", "memory_efficient_attention", "flash_attention"]
    folders += ["flash_decoding", "ring_attention"]  # a reader's own papers are not listed
    files = [path for folder in folders for path in (workspace.root() / "impl" / folder).glob("*.py")]
    sources = [path.read_text() for path in files if path.stem not in ("minimal", "climb")]  # `ops` never runs those
    kernels = {name for source in sources for name in re.findall(r"@triton\.jit.*\ndef (\w+_kernel)\(", source)}
    launches = trace(lambda: workloads.outputs(torch.float32)).launches
    assert {launch.kernel for launch in launches} == kernels
    assert not list(filter(None, (launch.race() for launch in launches)))
