"""A failing trial, as lines of Python."""

import re
from collections.abc import Callable, Mapping
from typing import Any

import torch

from ..running.memory import element_offsets, span
from .comparison import Trial, is_real

_LISTED = 64  # floats; more are left to the search, which finds them again


def lines(
    function: Callable[..., Any],
    reference: Callable[..., Any],
    trial: Trial,
    mode: str,
    seed: int,
    domains: Mapping[int, str],
) -> str:
    """They need `torch`, `verify_against` and the two functions."""
    named = {f"x{i}": x for i, x in enumerate(trial.inputs)} | {f"g{i}": x for i, x in enumerate(trial.upstream)}
    words = {name: name if torch.is_tensor(x) else _literal(x) for name, x in named.items()}
    gradients = [word for name, word in words.items() if name[0] == "g"]
    call = [_name(function, "function"), _name(reference, "reference"), *(w for n, w in words.items() if n[0] == "x")]
    call += [f"gradients=[{', '.join(gradients)}]" if gradients else "gradients=False"]
    call += [f'mode="{mode}"'] * (mode != "exact") + [f"seed={seed}"] * bool(seed)
    call += [f"domains={dict(domains)!r}"] * bool(domains)
    tensors = [f"{name} = {_tensor(x)}" for name, x in named.items() if torch.is_tensor(x)]
    return "\n".join([*tensors, f"verify_against({', '.join(call)}).require()"])


def _name(function: Callable[..., Any], otherwise: str) -> str:
    name, owner = getattr(function, "__name__", ""), getattr(function, "__self__", None)
    if isinstance(owner, type):
        return f"{owner.__name__}.{name}"
    module = (getattr(function, "__module__", None) or "").replace("torch._C._nn", "torch.nn.functional")
    return otherwise if not name.isidentifier() else f"{module}.{name}" if module.split(".")[0] == "torch" else name


def _literal(x: Any) -> str:
    return re.sub(r"\b(inf|nan)\b", r"torch.\1", repr(x)) if isinstance(x, float | list) else repr(x)


def _tensor(x: torch.Tensor) -> str:
    shape, size = tuple(x.shape), span(x)
    dtype = f", dtype={x.dtype}" * (x.dtype not in (torch.float32, torch.int64, torch.bool) or size == 0)
    storage = torch.zeros(size, dtype=x.dtype)
    storage[torch.from_numpy(element_offsets(shape, x.stride()))] = x.detach()
    if is_real(x) and size > _LISTED and x.isfinite().all():
        text = f"torch.zeros({size}{dtype})"
    else:
        values = [float(f"{value:.8g}") if is_real(x) else value for value in storage.tolist()]
        text = f"torch.tensor({_literal(values)}{dtype})"
    if x.stride() != torch.empty(shape, device="meta").stride():
        text += f".as_strided({shape}, {x.stride()})"
    elif x.ndim != 1:
        text += f".view({shape})"
    return text + ".requires_grad_()" * x.requires_grad
