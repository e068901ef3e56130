"""A launcher as a registered PyTorch operator, with a cheap route for plain eager calls."""

from collections.abc import Callable, Iterable
from typing import Any, Literal

import torch
from torch._C import _has_storage, _is_tracing, _len_torch_dispatch_stack
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd import forward_ad
from torch.autograd.function import Function, _SingleLevelFunction
from torch.compiler import is_compiling

_PLAIN = {torch.Tensor, torch.nn.Parameter}
_NOT_TENSORS = {type(None), bool, int, float, str, list, tuple}  # asking isinstance about them is slow

in_transform = torch._C._are_functorch_transforms_active  # whether one of torch.func's is running


def route_for(args: Iterable[Any], is_backward: bool = False) -> Literal["plain", "autograd", "dispatcher"]:
    """How much of PyTorch a call with these arguments must go through."""
    if is_compiling() or _len_torch_dispatch_stack() or in_transform() or _is_tracing():
        return "dispatcher"
    needs_gradient = False
    for arg in args:
        if (kind := type(arg)) in _NOT_TENSORS:
            continue
        if kind in _PLAIN:
            # A wrapper that torch.func.vjp or a vectorized Jacobian hands to a backward pass has no storage.
            if arg.is_meta or arg.is_neg() or (is_backward and not _has_storage(arg)):
                return "dispatcher"
            needs_gradient |= arg.requires_grad
        elif isinstance(arg, torch.Tensor):
            return "dispatcher"
    in_forward_mode = forward_ad._current_level >= 0  # the autograd function refuses it; `run` would drop tangents
    return "autograd" if in_forward_mode or (needs_gradient and torch.is_grad_enabled()) else "plain"


class Operator:
    """Registers `run` as `torch.ops.paper2kernel.<name>`; `fake` allocates its outputs without computing them.

    `run` is called with positional arguments only. Without a `schema`, PyTorch infers one from its annotations.
    `save` and `backward` are the `setup_context` and `backward` of an autograd function. An operator without them is
    itself a backward pass, and refuses to be differentiated. Every operator refuses forward mode.

    `vmap` is called with the operator, the number of samples, each argument's axis of samples, and the arguments.
    Its results have the samples in their first axis.

    The dispatcher's trip through Python takes longer than a small kernel does, so a call that nothing is tracing or
    intercepting goes straight to `run`.
    """

    def __init__(
        self,
        name: str,
        run: Callable[..., Any],
        fake: Callable[..., Any],
        *,
        vmap: Callable[..., Any],
        schema: str | None = None,
        save: Callable[[Any, tuple[Any, ...], Any], None] = lambda ctx, inputs, output: None,
        backward: Callable[..., Any] | None = None,
    ) -> None:
        self._run, self._is_backward = run, backward is None
        backward = backward or refuse_double_backward
        self._direct = _autograd_function(Function, name, run, save, backward)
        self._dispatched = _autograd_function(_SingleLevelFunction, name, self._for_outer_transforms, save, backward)
        self.registered = torch.library.custom_op(f"paper2kernel::{name}", run, mutates_args=(), schema=schema)
        self.registered.register_fake(fake)
        self.registered.register_vmap(lambda info, axes, *args: (vmap(self.registered, info.batch_size, axes, args), 0))
        # What `register_autograd` would put here drops tangents in silence, and fails under torch.func.grad.
        for key in ("AutogradCPU", "AutogradCUDA", "AutogradMeta"):
            self.registered._lib.impl(name, self._autograd_kernel, key)

    def __call__(self, *args: Any) -> Any:
        route = route_for(args, self._is_backward)
        return (
            self._run(*args)
            if route == "plain"
            else (self._direct.apply if route == "autograd" else self.registered)(*args)
        )

    def _autograd_kernel(self, *args: Any) -> Any:
        """The dispatcher calls this once for each enclosing torch.func.grad or jvp, and once for plain autograd."""
        if forward_ad._current_level >= 0 or (torch.is_grad_enabled() and torch._C._any_requires_grad(*args)):
            with enable_single_level_autograd_function():
                return self._dispatched.apply(*args)
        return self._below_autograd(*args)

    def _for_outer_transforms(self, *args: Any) -> Any:
        """An autograd function turns both modes off, and an enclosing transform would then see a constant."""
        with torch.enable_grad(), forward_ad._set_fwd_grad_enabled(True):
            return self._below_autograd(*args)

    def _below_autograd(self, *args: Any) -> Any:
        with torch._C._AutoDispatchBelowAutograd():
            return self.registered(*args)


def _autograd_function(
    base: type, name: str, run: Callable[..., Any], save: Callable[..., None], backward: Callable[..., Any]
) -> Any:
    def forward(ctx: Any, *inputs: Any) -> Any:
        output = run(*inputs)
        save(ctx, inputs, output)
        return output

    methods = {"forward": forward, "backward": backward, "jvp": refuse_forward_mode}
    methods["_compiled_autograd_key"] = Function._compiled_autograd_key
    return type(name, (base,), {key: staticmethod(method) for key, method in methods.items()})


def samples_first(x: torch.Tensor, axis: int | None, samples: int) -> torch.Tensor:
    """For a vmap rule: a view of x with the samples in its first axis. Where `axis` is None, they all share x."""
    return x.expand(samples, *x.shape) if axis is None else x.movedim(axis, 0)


def refuse_forward_mode(ctx: Any, *tangents: Any) -> Any:
    raise NotImplementedError(
        "paper2kernel.ops does not support forward mode (jvp, jacfwd, hessian or dual tensors). "
        "Use reverse mode (grad, vjp or jacrev), or PyTorch's own function."
    )


def refuse_double_backward(ctx: Any, *gradients: Any) -> Any:
    raise RuntimeError(
        "paper2kernel.ops does not support double backward: its gradients cannot be differentiated again. "
        "Use PyTorch's own function for second derivatives."
    )
