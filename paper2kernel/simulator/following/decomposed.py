"""PyTorch's operators that are followed through its own definitions of them in terms of simpler ones."""

from collections.abc import Callable
from functools import cache
from typing import Any

import torch

_WITH_BACKWARD = "silu gelu elu leaky_relu softplus mish glu hardtanh hardsigmoid hardswish threshold logit"
_WITH_BACKWARD += " native_layer_norm native_group_norm mse_loss huber_loss smooth_l1_loss binary_cross_entropy"
_OTHERS = """_softmax _softmax_backward_data _log_softmax _log_softmax_backward_data _safe_softmax logsumexp logaddexp
    sigmoid_backward tanh_backward log_sigmoid_forward log_sigmoid_backward nll_loss_forward nll_loss_backward
    binary_cross_entropy_with_logits linalg_vector_norm lerp addcmul addcdiv xlogy embedding_dense_backward
    unfold_backward trace"""
DECOMPOSED = frozenset(
    [*(f"{name}{end}" for name in _WITH_BACKWARD.split() for end in ("", "_backward")), *_OTHERS.split()]
)


@cache
def is_composite(func: Any) -> bool:
    """Whether PyTorch has no kernel for it, and always calls others. It gets here only where autograd is off."""
    keys, has = torch._C.DispatchKey, torch._C._dispatch_has_kernel_for_dispatch_key
    return has(func.name(), keys.CompositeImplicitAutograd) and not has(func.name(), keys.CPU)


def decomposition(func: Any, name: str) -> Callable[..., Any] | None:
    """The definition of a listed operator, or of its version in place."""
    from torch._decomp import decomposition_table

    pure = getattr(getattr(torch.ops.aten, name), func._overloadname, None) if name in DECOMPOSED else None
    definition = decomposition_table.get(pure) if pure else None
    if definition is None or pure is func:
        return definition
    return lambda x, *args, **kwargs: x.copy_(definition(x, *args, **kwargs))
