"""The softmax family as registered operators. Their arguments are already valid: `dim` is in range and not negative."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from ..impl.launch import remembered
from .devices import device_of
from .registration import Operator, in_transform, samples_first


def _more_rows(dim_at: int | None) -> Callable[..., Any]:
    """A vmap rule: samples are further rows, in a new first axis. That moves the argument `dim`, if there is one."""

    def rule(operator: Callable[..., Any], samples: int, axes: Sequence[int | None], args: Sequence[Any]) -> Any:
        moved = [samples_first(x, axes[n], samples) if isinstance(x, torch.Tensor) else x for n, x in enumerate(args)]
        if dim_at is not None:
            moved[dim_at] += 1
        return operator(*moved)

    return rule


def _like_input(x: torch.Tensor, *_: object) -> torch.Tensor:
    return x.new_empty(x.shape)


@remembered
def _run_softmax(x: torch.Tensor, dim: int, kernel: str) -> torch.Tensor:
    from ..impl.online_softmax import forward, printed

    if x.numel() == 0:
        return _like_input(x)
    with device_of(x):
        if kernel == "auto":
            return forward.softmax(x, dim)
        algorithm = printed.safe_softmax if kernel == "safe" else printed.online_softmax
        rows = x.movedim(dim, -1)
        return algorithm(rows.reshape(-1, x.shape[dim])).view(rows.shape).movedim(-1, dim).contiguous().detach()


@remembered
def _run_log_softmax(x: torch.Tensor, dim: int) -> torch.Tensor:
    from ..impl.online_softmax import forward

    if x.numel() == 0:
        return _like_input(x)
    with device_of(x):
        return forward.log_softmax(x, dim)


@remembered
def _run_softmax_backward(y: torch.Tensor, dy: torch.Tensor, dim: int, log: bool) -> torch.Tensor:
    from ..impl.online_softmax import backward

    if y.numel() == 0:
        return _like_input(y)
    with device_of(y):
        return backward.softmax_backward(y, dy, dim, log)


def _save_output(ctx: Any, inputs: tuple[Any, ...], output: torch.Tensor) -> None:
    ctx.dim = inputs[1]
    ctx.save_for_backward(output)


def _softmax_gradient(ctx: Any, dy: torch.Tensor) -> tuple[torch.Tensor, None, None]:
    return softmax_backward(*ctx.saved_tensors, dy, ctx.dim, False), None, None


def _log_softmax_gradient(ctx: Any, dy: torch.Tensor) -> tuple[torch.Tensor, None]:
    return softmax_backward(*ctx.saved_tensors, dy, ctx.dim, True), None


softmax = Operator(
    "softmax", _run_softmax, _like_input, vmap=_more_rows(1), save=_save_output, backward=_softmax_gradient
)
log_softmax = Operator(
    "log_softmax", _run_log_softmax, _like_input, vmap=_more_rows(1), save=_save_output, backward=_log_softmax_gradient
)
softmax_backward = Operator("softmax_backward", _run_softmax_backward, _like_input, vmap=_more_rows(2))


def _one_per_row(x: torch.Tensor, dim: int) -> torch.Tensor:
    return x.new_empty(x.shape[:dim] + x.shape[dim + 1 :])


@remembered
def _run_logsumexp(x: torch.Tensor, dim: int) -> torch.Tensor:
    from ..impl.online_softmax import forward

    if x.numel() == 0:
        return _one_per_row(x, dim).fill_(-torch.inf)
    with device_of(x):
        return forward.logsumexp(x, dim)


@remembered
def _run_logsumexp_backward(x: torch.Tensor, weight: torch.Tensor, dim: int) -> torch.Tensor:
    from ..impl.online_softmax import forward

    if x.numel() == 0:
        return _like_input(x)
    with device_of(x):
        return forward.weighted_softmax(x, weight, dim)


def _save_input(ctx: Any, inputs: tuple[Any, ...], output: torch.Tensor) -> None:
    """Not the output: exp(x - logsumexp) would magnify its rounding, by a lot in 16 bits or when x is large."""
    x, ctx.dim = inputs
    ctx.save_for_backward(x)


def _logsumexp_gradient(ctx: Any, weight: torch.Tensor) -> tuple[torch.Tensor, None]:
    return logsumexp_backward(*ctx.saved_tensors, weight, ctx.dim), None


logsumexp = Operator(
    "logsumexp", _run_logsumexp, _one_per_row, vmap=_more_rows(1), save=_save_input, backward=_logsumexp_gradient
)
logsumexp_backward = Operator("logsumexp_backward", _run_logsumexp_backward, _like_input, vmap=_more_rows(2))


def _k_per_row(x: torch.Tensor, k: int) -> tuple[torch.Tensor, torch.Tensor]:
    shape = (*x.shape[:-1], k)
    return x.new_empty(shape), x.new_empty(shape, dtype=torch.int64)


@remembered
def _run_topk(x: torch.Tensor, k: int) -> tuple[torch.Tensor, torch.Tensor]:
    from ..impl.online_softmax import topk

    if x.numel() == 0 or k == 0:
        return _k_per_row(x, k)
    with device_of(x):
        return topk.softmax_topk(x, k)


def _save_topk(ctx: Any, inputs: tuple[Any, ...], output: tuple[torch.Tensor, torch.Tensor]) -> None:
    ctx.save_for_backward(inputs[0], *output)


def _topk_gradient(ctx: Any, dv: torch.Tensor, _: object) -> tuple[torch.Tensor, None]:
    """y (dy - Σ y dy), where dy is zero but at the k indices."""
    x, v, indices = ctx.saved_tensors
    v, dv = v.float(), dv.float()
    total = (v * dv).sum(-1, keepdim=True)
    dx = logsumexp_backward(x, -total.squeeze(-1), x.ndim - 1)
    scatter = dx.scatter if in_transform() else dx.scatter_  # vmap has no rule for the one in place
    return scatter(-1, indices, (v * (dv - total)).to(x.dtype)), None


softmax_topk = Operator(
    "softmax_topk", _run_topk, _k_per_row, vmap=_more_rows(None), save=_save_topk, backward=_topk_gradient
)
