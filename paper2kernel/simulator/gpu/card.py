"""What `torch.cuda` and Triton's driver say of the simulated GPU."""

import math
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from importlib import import_module
from typing import Any
from unittest.mock import patch

import torch
from torch.utils._device import DeviceContext

from ..compiler._driver import simulated_driver
from ..errors import Unsupported
from ..pretend import Requests, on_cpu, pretend_gpu
from .wide import WideSums

CARD: dict[str, int | str] = {
    "name": "paper2kernel simulator",
    "major": 8,  # the architecture that the simulator's IR is made for
    "minor": 9,
    "multi_processor_count": 4,  # few, so that a persistent kernel loops even on a small input
    "total_memory": 2**34,
    "L2_cache_size": 2**22,
    "warp_size": 32,
    "max_threads_per_block": 1024,
    "max_threads_per_multi_processor": 1536,
    "regs_per_multiprocessor": 65536,
    "shared_memory_per_block": 49152,
    "shared_memory_per_block_optin": 101376,
    "shared_memory_per_multiprocessor": 102400,
    "clock_rate": 1_000_000,
    "memory_clock_rate": 1_000_000,
    "memory_bus_width": 128,
    "is_integrated": 0,
    "is_multi_gpu_board": 0,
    "gcnArchName": "",
}


class NoSpeed(UserWarning):
    """Something was timed on the simulated GPU."""


def _no_speed(consequence: str) -> float:
    warnings.warn(f"the simulator has no speed: {consequence}", NoSpeed, stacklevel=3)
    return math.nan


def _nothing(*_: Any, **__: Any) -> None:
    pass


class _Event:
    """All work is done by the time that its call returns, so there is nothing to wait for."""

    __init__ = record = wait = synchronize = _nothing

    def query(self) -> bool:
        return True

    def elapsed_time(self, end: object) -> float:
        return _no_speed("torch.cuda.Event.elapsed_time gives NaN")


class _Stream(nullcontext[None]):
    cuda_stream, device = 0, torch.device("cuda", 0)
    wait_stream = wait_event = synchronize = _nothing

    def __init__(self, *_: Any, **__: Any) -> None:
        super().__init__()

    def query(self) -> bool:
        return True

    def is_capturing(self) -> bool:
        return False

    def record_event(self, event: _Event | None = None) -> _Event:
        return event or _Event()


def _no_graphs(*_: Any, **__: Any) -> None:
    raise Unsupported("the simulator cannot capture a CUDA graph")


def _for_the_cpu(function: Callable[..., Any]) -> Callable[..., Any]:
    """Autocasting on the GPU has to reach CPU tensors."""

    def call(*args: Any, **kwargs: Any) -> Any:
        args = tuple("cpu" if isinstance(x, str) and x == "cuda" else x for x in args)
        return function(*args, **kwargs | ({"device_type": "cpu"} if "device_type" in kwargs else {}))

    return call


class _AnyGenerator(type):
    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, torch._C.Generator)

    def __call__(cls, device: Any = "cpu") -> Any:
        return torch._C.Generator(on_cpu(device))


def _replacements() -> dict[Any, dict[str, Any]]:
    run_backward, stream = torch.autograd._engine_run_backward, _Stream()

    def backward(*args: Any, **kwargs: Any) -> Any:
        with Requests():  # PyTorch has turned it off, and `torch.tensor` passes by the modes below it
            return run_backward(*args, **kwargs)

    memory = ("memory_allocated", "max_memory_allocated", "memory_reserved", "max_memory_reserved")
    seed = torch.default_generator.manual_seed
    return {
        torch.cuda: {
            **dict.fromkeys(("init", "empty_cache", "reset_peak_memory_stats", "set_stream"), _nothing),
            **dict.fromkeys(memory, lambda *_, **__: 0),
            **dict.fromkeys(("current_stream", "default_stream", "stream"), lambda *_, **__: stream),
            **dict.fromkeys(("CUDAGraph", "graph"), _no_graphs),
            "Stream": _Stream,
            "Event": _Event,
            "is_bf16_supported": lambda *_, **__: True,
            "mem_get_info": lambda *_, **__: (CARD["total_memory"],) * 2,
            "manual_seed": lambda value: seed(int(value)),
            "manual_seed_all": lambda value: seed(int(value)),
            "get_rng_state": lambda *_, **__: torch.get_rng_state(),
            "set_rng_state": lambda state, *_, **__: torch.set_rng_state(state),
        },
        torch.accelerator: {
            **dict.fromkeys(("synchronize", "empty_cache", "set_device_index"), _nothing),
            "current_device_index": lambda: 0,
            "current_stream": lambda *_, **__: stream,
        },
        DeviceContext: {"__init__": lambda self, device, make=DeviceContext.__init__: make(self, on_cpu(device))},
        torch.cuda.nvtx: dict.fromkeys(("range_push", "range_pop", "mark"), _nothing),
        torch.Tensor: {"pin_memory": lambda x, *_: x, "record_stream": _nothing},
        torch.autograd: {"_engine_run_backward": backward},
        torch.autocast: {"__init__": _for_the_cpu(torch.autocast.__init__)},
        torch: {
            "Generator": _AnyGenerator("Generator", (), {}),
            "is_autocast_enabled": lambda device_type="cuda", ask=torch.is_autocast_enabled: ask("cpu"),
            "get_autocast_dtype": _for_the_cpu(torch.get_autocast_dtype),
        },
    }


def is_present() -> bool:
    """Whether the process is inside `card`."""
    return torch.cuda.Event is _Event


@contextmanager
def card() -> Iterator[None]:
    """Show the process one NVIDIA GPU, whose tensors are the CPU's. It runs no launches: a `Machine` must."""
    if is_present():
        yield
        return
    import_module("torch._dynamo")  # or it would be imported inside, and keep our answers for good
    with ExitStack() as stack:
        stack.enter_context(torch.compiler.set_stance("force_eager"))
        stack.callback(torch.set_autocast_dtype, "cpu", torch.get_autocast_dtype("cpu"))
        torch.set_autocast_dtype("cpu", torch.get_autocast_dtype("cuda"))
        for owner, attributes in _replacements().items():
            stack.enter_context(patch.multiple(owner, **attributes))
        stack.enter_context(simulated_driver(CARD, _no_speed))
        stack.enter_context(pretend_gpu(CARD, WideSums()))
        stack.enter_context(patch.object(torch.Tensor, "is_cuda", property(lambda x: x.is_cpu)))
        yield
