"""A remembered call skips its checks and Triton's search. It must launch exactly what the long way would."""

import gc
import weakref
from contextlib import nullcontext
from types import SimpleNamespace

import pytest
import torch
import triton
from triton.runtime.jit import JITFunction

from paper2kernel import ops
from paper2kernel.simulator.compiler import _triton
from paper2kernel.workspace.impl import hardware
from paper2kernel.workspace.impl import launch as cache
from paper2kernel.workspace.ops import huggingface


def plain(x):
    """An argument as a launcher reads it."""
    if isinstance(x, tuple):
        return tuple(map(plain, x))
    if hasattr(x, "block_shape"):
        return x.base.data_ptr(), tuple(x.shape), tuple(x.strides), tuple(x.block_shape)
    return x.data_ptr() if isinstance(x, torch.Tensor) else x


@pytest.fixture
def gpu(monkeypatch):
    """Notes launches in place of running them, and counts those that went through Triton's search."""
    gpu = SimpleNamespace(launches=[], searches=0)

    def search(kernel, *arguments, grid, warmup, **options):
        def run(x, y, z, stream, function, metadata, *rest):
            gpu.launches.append((function, (x, y, z), plain(rest[3:])))

        by_name = [options.pop(name) for name in kernel.arg_names[len(arguments) :]]
        compiled = SimpleNamespace(run=run, function=(kernel.__name__, options), packed_metadata=None)
        triton.knobs.runtime.launch_enter_hook(None)
        run(*(*grid, 1, 1)[:3], 0, compiled.function, None, None, None, None, *arguments, *by_name)
        gpu.searches += 1
        return compiled

    monkeypatch.setattr(JITFunction, "run", search)
    monkeypatch.setattr(cache, "_undisturbed", lambda x: True)
    monkeypatch.setattr(cache, "_thread", cache._Thread())
    monkeypatch.setattr(torch._C, "_cuda_getCurrentRawStream", lambda index: 0, raising=False)
    monkeypatch.setattr(hardware, "SIMULATED", hardware.Hardware(232448, 132, 90))
    monkeypatch.setattr(_triton, "intercept", lambda *handlers: nullcontext())  # or the simulator would run them
    hardware.hardware.cache_clear()
    yield gpu
    hardware.hardware.cache_clear()


def named(launches, known):
    """Each address as a place in a known tensor; and the others, of scratch memory, by the order they come in."""
    scratch = {}

    def name(x):
        if isinstance(x, tuple):
            return tuple(map(name, x))
        if type(x) is not int or x < 2**32:
            return x
        index = next((i for i, tensor in enumerate(known) if tensor.data_ptr() == x), None)
        return ("known", index) if index is not None else ("other", x % 16, scratch.setdefault(x, len(scratch)))

    return [(kernel, grid, name(arguments)) for kernel, grid, arguments in launches]


def heads(B, L, H, E, dtype=torch.bfloat16, offset=0):
    return torch.empty(B * L * H * E + offset, dtype=dtype)[offset:].view(B, L, H, E).transpose(1, 2)


def qkv(L=200, S=300, E=64, **how):
    return heads(2, L, 4, E, **how), heads(2, S, 2, E, **how), heads(2, S, 2, E, **how)


def attend(q, k, v, *others, **options):
    return ops.flash_attention(q, k, v, *others, enable_gqa=True, return_logsumexp=True, **options)


def with_gradients(q, k, v, do, **options):
    inputs = [x.detach().requires_grad_() for x in (q, k, v)]
    o, logsumexp = attend(*inputs, **options)
    return o, logsumexp, *torch.autograd.grad(o, inputs, do)


def as_a_layer(q, k, v):
    return huggingface._attend(torch.nn.Module(), q, k, v, None, scaling=0.1)[:1]


def softmax_with_gradient(x, dy):
    y = ops.softmax(x := x.detach().requires_grad_())
    return y, *torch.autograd.grad(y, x, dy)


CALLS = {  # each makes new inputs, and says what to do with them
    "forward": lambda: (attend, qkv(), {}),
    "another scale": lambda: (attend, qkv(), {"scale": 0.3}),
    "a window": lambda: (attend, qkv(), {"window": (7, 0)}),
    "fp16": lambda: (attend, qkv(dtype=torch.float16), {}),
    "not aligned": lambda: (attend, qkv(offset=1), {}),
    "other strides": lambda: (attend, [x.contiguous() for x in qkv()], {}),
    "keys as values": lambda: (attend, [(x := qkv())[0], x[1], x[1]], {}),
    "a mask": lambda: (attend, [*qkv(), torch.ones(2, 1, 200, 300, dtype=torch.bool)], {}),
    "key lengths": lambda: (lambda *x: attend(*x[:3], key_lengths=x[3]), [*qkv(), torch.tensor([5, 300])], {}),
    "decoding": lambda: (attend, qkv(1, 2048), {}),
    "backward": lambda: (with_gradients, [*qkv(), qkv()[0]], {"is_causal": True}),
    "wide backward": lambda: (with_gradients, [*qkv(E=256), qkv(E=256)[0]], {}),
    "portable backward": lambda: (with_gradients, [*qkv(), qkv()[0]], {"deterministic": True}),
    "softmax": lambda: (softmax_with_gradient, [torch.empty(8, 100), torch.empty(8, 100)], {}),
    "safe softmax": lambda: (lambda x: [ops.softmax(x, kernel="safe")], [torch.empty(8, 100)], {}),
    "a model's layer": lambda: (as_a_layer, qkv(1, 2048), {}),
    "long softmax": lambda: (lambda x: [ops.softmax(x)], [torch.empty(2, 300_000)], {}),
}


def run(gpu, name):
    function, inputs, options = CALLS[name]()
    gpu.launches.clear()
    outputs = function(*inputs, **options)
    return named(gpu.launches, [*inputs, *outputs]), [(x.shape, x.stride(), x.dtype) for x in outputs]


def test_a_repeated_call_launches_the_same_without_a_search(gpu, monkeypatch):
    with monkeypatch.context() as long_way:
        long_way.setattr(cache, "_undisturbed", lambda x: False)
        expected = {name: run(gpu, name) for name in CALLS}
    assert all(launches for launches, _ in expected.values())
    for repeated in (False, True):
        for name in CALLS:
            gpu.searches = 0
            assert run(gpu, name) == expected[name], name
            assert not (repeated and gpu.searches), name


def test_a_plan_keeps_no_tensor_alive(gpu):
    inputs = qkv()
    references = [weakref.ref(x) for x in (*inputs, *attend(*inputs))]
    del inputs
    gc.collect()
    assert any(cache._thread.plans.values()) and not any(reference() is not None for reference in references)


@JITFunction
def a_kernel(X, Y):
    pass


HELD = torch.empty(4)
NOT_REPEATABLE = {
    "an operation of PyTorch's": lambda x, y: cache.launch(a_kernel, (1,), x, y.zero_()),
    "a launch of its own": lambda x, y: a_kernel[(1,)](x, y),
    "a tensor from elsewhere": lambda x, y: cache.launch(a_kernel, (1,), HELD, y),
    "a part of an input": lambda x, y: cache.launch(a_kernel, (1,), x[1:], y),
    "a look at the values": lambda x, y: cache.launch(a_kernel, (int(x[0]),), x, y),
}


@pytest.mark.parametrize("step", NOT_REPEATABLE.values(), ids=NOT_REPEATABLE)
def test_a_call_that_does_anything_else_always_goes_the_long_way(gpu, step):
    @cache.remembered
    def function(x):
        step(x, y := torch.empty_like(x))
        return y

    for _ in range(3):
        function(torch.ones(4))
    assert gpu.searches == 3


@pytest.mark.parametrize(
    ("good", "bad"),
    [
        ({"is_causal": True}, {"is_causal": 1}),
        ({"window": (1, 0)}, {"window": (1.0, 0)}),
        ({"window": (1, 0)}, {"window": (True, 0)}),
    ],
)
def test_a_bad_argument_that_equals_a_good_one_is_still_refused(gpu, good, bad):
    attend(*qkv(), **good)
    with pytest.raises((TypeError, ValueError)):
        attend(*qkv(), **bad)


@pytest.mark.gpu
@pytest.mark.parametrize("name", CALLS)
def test_on_a_gpu_a_repeated_call_gives_the_same_result(name, monkeypatch):
    function, templates, options = CALLS[name]()

    def like(x):
        if not x.is_floating_point():
            return x.cuda()
        return torch.randn(x.untyped_storage().nbytes(), dtype=x.dtype, device="cuda").as_strided(
            x.shape, x.stride(), x.storage_offset()
        )

    function(*map(like, templates), **options)
    repeated = function(*(inputs := list(map(like, templates))), **options)
    monkeypatch.setattr(cache, "_undisturbed", lambda x: False)
    torch.testing.assert_close(repeated, function(*inputs, **options), rtol=2**-7, atol=1e-3)  # dQ's order varies
