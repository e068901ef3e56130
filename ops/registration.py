"""A launcher as a registered PyTorch operator, with a cheap route for plain eager calls."""

from collections.abc import Callable
from typing import Any

import torch
from torch.autograd import forward_ad

_PLAIN = {torch.Tensor, torch.nn.Parameter}
_NOT_TENSORS = {type(None), bool, int, float, str, list, tuple}  # asking isinstance about them is slow


class Operator:
    """Registers `run` as `torch.ops.paper2kernel.<name>`; `fake` allocates its outputs without computing them.

    `run` is called with positional arguments only. Without a `schema`, PyTorch infers one from its annotations.
    `save` and `backward` are the `setup_context` and `backward` of an autograd function. An operator without them is
    itself a backward pass, and refuses to be differentiated.

    The dispatcher's trip through Python takes longer than a small kernel does, so a call that nothing is tracing or
    intercepting goes straight to `run`.
    """

    def __init__(
        self,
        name: str,
        run: Callable[..., Any],
        fake: Callable[..., Any],
        *,
        schema: str | None = None,
        save: Callable[[Any, tuple[Any, ...], Any], None] = lambda ctx, inputs, output: None,
        backward: Callable[..., Any] | None = None,
    ) -> None:
        backward = backward or _refuse_double_backward
        self._run = run
        self.registered = torch.library.custom_op(f"paper2kernel::{name}", run, mutates_args=(), schema=schema)
        self.registered.register_fake(fake)
        self.registered.register_autograd(backward, setup_context=save)

        def forward(ctx: Any, *inputs: Any) -> Any:
            output = run(*inputs)
            save(ctx, inputs, output)
            return output

        methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
        self._function: Any = type(name, (torch.autograd.Function,), methods)

    def __call__(self, *args: Any) -> Any:
        if torch.compiler.is_compiling() or _intercepted():
            return self.registered(*args)
        needs_gradient = False
        for arg in args:
            if type(arg) not in _NOT_TENSORS and isinstance(arg, torch.Tensor):
                if type(arg) not in _PLAIN or arg.is_meta or arg.is_neg():
                    return self.registered(*args)
                needs_gradient |= arg.requires_grad
        in_forward_mode = forward_ad._current_level >= 0  # the autograd function refuses it; `run` would drop tangents
        if in_forward_mode or (needs_gradient and torch.is_grad_enabled()):
            return self._function.apply(*args)
        return self._run(*args)


def _intercepted() -> bool:
    return bool(
        torch._C._len_torch_dispatch_stack() or torch._C._are_functorch_transforms_active() or torch._C._is_tracing()
    )


def _refuse_double_backward(ctx: Any, *gradients: Any) -> Any:
    raise RuntimeError(
        "paper2kernel.ops does not support double backward: its gradients cannot be differentiated again. "
        "Use PyTorch's own function for second derivatives."
    )
