"""What the simulator's dispatch modes all need to know of PyTorch's operators."""

from typing import Any

import torch
from torch._library.custom_ops import OPDEFS
from torch.utils._python_dispatch import TorchDispatchMode

UNINITIALISED = {"empty", "empty_like", "empty_strided", "empty_permuted", "new_empty", "new_empty_strided"}


def look_inside(mode: TorchDispatchMode, operator: Any, args: Any, kwargs: Any) -> Any:
    """Run a registered operator so that the mode sees what it does. If it is written for the GPU, that version runs."""
    keys, name = torch._C.DispatchKey, operator.name()
    on_cpu, on_gpu = (torch._C._dispatch_has_kernel_for_dispatch_key(name, key) for key in (keys.CPU, keys.CUDA))
    key = keys.CUDA if on_gpu and (name in OPDEFS or not on_cpu) else keys.CPU
    with mode:
        return operator.redispatch(torch._C.DispatchKeySet(key), *args, **kwargs)
