"""`launch` remembers compiled kernels to skip Triton's search. It must launch what that search would find."""

from collections import namedtuple
from itertools import product

import pytest
import torch
from triton.backends.compiler import GPUTarget
from triton.compiler import CompiledKernel
from triton.runtime.jit import JITFunction

from paper2kernel.simulator.compiler._triton import _binder
from paper2kernel.workspace.impl import launch as cache
from paper2kernel.workspace.impl.flash_attention_3.calls import triton_obstacle
from paper2kernel.workspace.impl.hardware import SIMULATED

Launched = namedtuple("Launched", "kernel grid variant options searched")


class OnGpu(torch.Tensor):
    """A CPU tensor that says it is on GPU number `OnGpu.current`."""

    current, is_cuda = 0, True

    @property
    def device(self):
        return torch.device("cuda", OnGpu.current)

    def get_device(self):
        return OnGpu.current


def variant(kernel, arguments):
    """What Triton compiles for: the GPU, each argument's type, and which of them are 1 or multiples of 16."""
    return OnGpu.current, _binder(kernel, GPUTarget("cuda", 90, 32))(*arguments)[1]


@pytest.fixture
def launches(monkeypatch):
    """Records launches in place of running them. A compiled kernel refuses arguments that it was not compiled for."""
    launched = []

    class Compiled(CompiledKernel):
        def __init__(self, first):
            self.first = first

        def __getitem__(self, grid):
            def run(*arguments):
                assert variant(self.first.kernel, arguments) == self.first.variant
                launched.append(self.first._replace(grid=grid[:3], searched=False))

            return run

    def search(kernel, *arguments, grid, warmup, **options):
        launched.append(Launched(kernel, (*grid, 1, 1)[:3], variant(kernel, arguments), options, searched=True))
        return Compiled(launched[-1])

    monkeypatch.setattr(JITFunction, "run", search)
    monkeypatch.setattr(OnGpu, "current", 0)
    monkeypatch.setattr(search, "__module__", JITFunction.__module__)  # it stands for Triton's own
    monkeypatch.setattr(torch.cuda, "current_device", lambda: OnGpu.current)
    cache._variant.cache_clear()
    yield launched
    cache._variant.cache_clear()


def on_gpu(*shape, dtype=torch.float32, offset=0):
    return torch.empty(torch.Size(shape).numel() + offset, dtype=dtype)[offset:].view(shape).as_subclass(OnGpu)


@JITFunction
def one_kernel(X, Y, n):
    pass


@JITFunction
def another_kernel(X, Y, n):
    pass


def test_the_right_variant_is_launched_and_searched_for_once(launches):
    inputs = [on_gpu(4), on_gpu(4, dtype=torch.float16), *(on_gpu(4, offset=offset) for offset in (1, 2))]
    inputs += [on_gpu(4, offset=4 * i + j) for i in range(17) for j in (0, 1)]  # every remainder of nearby moduli
    calls = list(product([one_kernel, another_kernel], [0, 1], [(2, 3), (3, 2)], [4, 8], [1, 16, 17]))
    tensors = [(x, None) for x in inputs] + [(inputs[0], y) for y in inputs[:3]]
    for first_time in (True, False):
        launches.clear()
        for (kernel, OnGpu.current, grid, warps, n), pair in product(calls, tensors):
            cache.launch(kernel, grid, *pair, n, num_warps=warps)
            assert launches[-1][:4] == (kernel, (*grid, 1), variant(kernel, (*pair, n)), {"num_warps": warps})
        assert len(launches) == len(calls) * len(tensors)
        assert any(launch.searched for launch in launches) == first_time


@pytest.mark.parametrize("amd", [False, True], ids=["intercepted", "amd"])
def test_nothing_is_remembered_elsewhere(launches, monkeypatch, amd):
    """For AMD, Triton also specialises on a tensor's size."""
    monkeypatch.setattr(torch.version, "hip", "7.0" if amd else None)
    if not amd:
        monkeypatch.setattr(JITFunction.run, "__module__", "a.simulator")
    for _ in range(2):
        cache.launch(one_kernel, (1, 1), on_gpu(4), None, 1)
    assert [launch.searched for launch in launches] == [True, True]


@pytest.mark.skipif(bool(triton_obstacle()), reason=str(triton_obstacle()))
def test_flash_attention_3_launches_the_right_variant_and_searches_once(launches, monkeypatch):
    from paper2kernel.workspace.impl.flash_attention_3 import launch

    monkeypatch.setattr(launch, "hardware", lambda device: SIMULATED)

    def call_everything():
        """Every integer argument is a multiple of 16 for one of these, and is not for another."""
        shapes = [(1, 1, 1, 1, 1, 0), (1, 16, 16, 2048, 2048, 0), (3, 3, 2, 135, 133, 1), (1, 1, 1, 1, 1, 1)]
        kinds = product([0, 1], [torch.float16, torch.bfloat16], [64, 128], [False, True])
        for (OnGpu.current, dtype, d, causal), (B, heads, group, L, S, odd) in product(kinds, shapes):
            q, k = (on_gpu(B, H, n, d + 8 * odd, dtype=dtype)[..., :d] for H, n in [(heads * group, L), (heads, S)])
            if odd and L == 1:  # dQ takes over these strides
                q = q.as_strided(q.shape, (3, 5, 7, 1))
            for reference, ping_pong in product(["running", "frozen"], [True, False]):
                launch.forward(q, k, k, 1, causal, reference=reference, ping_pong=ping_pong)
            launch.backward(q, q, k, k, q, on_gpu(*q.shape[:3], offset=odd), 1, causal)

    call_everything()
    first_time = launches.copy()
    launches.clear()
    call_everything()
    assert not any(launch.searched for launch in launches)
    launches.clear()
    monkeypatch.setattr(cache, "_intercepted", lambda: True)  # so nothing is remembered
    call_everything()
    assert [launch[:4] for launch in launches] == [launch[:4] for launch in first_time]
