"""A GPU that is not there: code that asks for one gets CPU tensors, which say that they are on it."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from .operators import look_inside

_CPU, _GPU = torch.device("cpu"), torch.device("cuda", 0)
_REAL_DEVICE = torch._C.TensorBase.device.__get__


def properties_of_this_gpu() -> dict[str, int | str]:
    """What `pretend_gpu` needs to know of the current GPU."""
    card = torch.cuda.get_device_properties(torch.cuda.current_device())
    values = {name: getattr(card, name) for name in dir(card) if not name.startswith(("_", "pci"))}
    return {name: value for name, value in values.items() if isinstance(value, int | str)}


def on_cpu(value: Any) -> Any:
    """The CPU in place of the GPU, and anything else as it is."""
    is_gpu = isinstance(value, str | torch.device) and str(value).partition(":")[0] == "cuda"
    return _CPU if is_gpu else value


class Requests(TorchFunctionMode):
    """Sends to the CPU what is asked for on the GPU."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is torch.Tensor.cuda:
            return args[0]
        args = tuple(map(on_cpu, args)) if func is torch.Tensor.to else args
        return func(*args, **{name: on_cpu(value) for name, value in (kwargs or {}).items()})


class _InnerRequests(TorchDispatchMode):
    """The same inside operators and backward passes, where PyTorch turns function modes off."""

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # which would import all of torch.compile

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = {name: on_cpu(value) for name, value in (kwargs or {}).items()}
        if func.namespace == "aten":
            return func(*args, **kwargs)
        return look_inside(self, func, args, kwargs)


@contextmanager
def pretend_gpu(properties: Mapping[str, int | str], below: TorchDispatchMode | None = None) -> Iterator[None]:
    """Answer the whole process's questions about tensors and `torch.cuda` as an NVIDIA GPU with these properties would.

    Args:
        properties: The attributes of `torch.cuda.get_device_properties()`.
        below: A mode that sees each of PyTorch's own operations, also those inside a registered operator.
    """
    card = SimpleNamespace(**properties)
    answers = {
        "_lazy_init": None,
        "current_device": 0,
        "device": nullcontext(),
        "device_count": 1,
        "get_device_capability": (card.major, card.minor),
        "get_device_name": card.name,
        "get_device_properties": card,
        "is_available": True,
        "is_current_stream_capturing": False,
        "set_device": None,
        "synchronize": None,
    }
    tensor = {
        "device": property(lambda x: _GPU if _REAL_DEVICE(x) == _CPU else _REAL_DEVICE(x)),
        "is_cuda": property(lambda x: _REAL_DEVICE(x) == _CPU),
        "get_device": lambda x: 0,
    }
    with ExitStack() as stack:
        for name, answer in answers.items():
            stack.enter_context(patch.object(torch.cuda, name, lambda *_, answer=answer, **__: answer))
        for name, attribute in tensor.items():
            stack.enter_context(patch.object(torch.Tensor, name, attribute))
        with below or nullcontext(), _InnerRequests(), Requests():
            yield
