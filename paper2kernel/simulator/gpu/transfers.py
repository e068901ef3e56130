"""A move to or from the GPU makes a copy, so that a kernel that works in place leaves the other side alone."""

from typing import Any
from weakref import WeakSet

import torch
from torch.overrides import TorchFunctionMode

_FACTORIES = {torch.tensor, torch.arange, torch.linspace, torch.empty, torch.zeros, torch.ones, torch.full, torch.eye}
_FACTORIES |= {torch.rand, torch.randn, torch.randint, torch.randperm}


def _device(arguments: Any) -> str | None:
    return next((torch.device(x).type for x in arguments if isinstance(x, str | torch.device)), None)


class Transfers(TorchFunctionMode):
    """A tensor is on the host if it was allocated or moved there. Any other is taken to be on the GPU."""

    def __init__(self) -> None:
        super().__init__()
        self._on_host: WeakSet[torch.UntypedStorage] = WeakSet()

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs := kwargs or {}))
        if func in _FACTORIES:
            target = "cpu" if kwargs.get("device") is None else _device([kwargs["device"]])
        elif func is torch.Tensor.to:
            target = _device([*args, kwargs.get("device")])
        else:
            target = "cuda" if func is torch.Tensor.cuda else "cpu" if func is torch.Tensor.cpu else None
        if target is None or type(result) not in (torch.Tensor, torch.nn.Parameter) or result.layout != torch.strided:
            return result
        if args and result is args[0] and (target == "cpu") != (result.untyped_storage() in self._on_host):
            result = result.clone()
        if target == "cpu":
            self._on_host.add(result.untyped_storage())
        return result
