"""Operators that add 16-bit numbers up in fp32 on a GPU. The CPU's own versions are less accurate, or very slow."""

from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

_PRODUCTS = {"mm", "bmm", "addmm", "baddbmm"}
_OPERATORS = {*_PRODUCTS, "native_layer_norm", "native_layer_norm_backward"}
_NARROW = (torch.float16, torch.bfloat16)


class WideSums(TorchDispatchMode):
    """Computes them in fp32, so that a test's tolerance means what it does on a GPU."""

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, name = kwargs or {}, func.overloadpacket.__name__
        if name not in _OPERATORS or func._overloadname not in ("default", "dtype"):
            return func(*args, **kwargs)
        dtypes = [x.dtype for x in args if torch.is_tensor(x)]
        if func._overloadname == "dtype":  # `out_dtype`, which the CPU lacks
            *args, wanted = args
        elif (wanted := dtypes[0]) not in _NARROW or (name in _PRODUCTS and len(set(dtypes)) > 1):
            return func(*args, **kwargs)
        results = func.overloadpacket.default(*tree_map_only(torch.Tensor, torch.Tensor.float, args), **kwargs)
        if name == "native_layer_norm":  # the mean and the deviation are kept in fp32
            return results[0].to(wanted), *results[1:]
        return tree_map_only(torch.Tensor, lambda x: x.to(wanted), results)
