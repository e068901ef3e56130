"""The gated delta rule beside flash-linear-attention's: bf16, 32 heads of width 128, keys of length 1."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid, normalize

from paper2kernel import ops
from paper2kernel.bench.case import Call, Case

CLAIMS = ["gated_delta_rule.speed", "gated_delta_rule.memory"]
HEADS, WIDTH = 32, 128


def fla_core(*inputs: Tensor) -> Tensor:
    from fla.ops.gated_delta_rule import chunk_gated_delta_rule

    return chunk_gated_delta_rule(*inputs)[0]


CONTESTANTS: dict[str, Callable[..., Any]] = {"ours": ops.gated_delta_rule, "fla-core": fla_core}


def cases() -> Iterator[Case]:
    for batch, length in ((1, 8192), (1, 32768), (8, 4096), (4, 2048)):
        *inputs, do = tensors(batch, length)
        expected = cache(partial(exact, *(x[-1, :, -1] for x in (*inputs, do))))
        for which in ("forward", "both"):
            contestants = {name: partial(prepare, rule, inputs, do, which) for name, rule in CONTESTANTS.items()}
            shape = {"pass": which, "batch": batch, "length": length}
            case = partial(Case, contestants=contestants, error=partial(error, expected), tolerance=3 * 2**-7)
            yield case({"table": "time", **shape})
            yield case({"table": "memory", **shape}, unit="bytes", rounds=1)


def tensors(batch: int, length: int) -> list[Tensor]:
    """q, k, v, log α, β and dO."""
    q, k, v, do = (torch.randn(batch, length, HEADS, WIDTH, dtype=torch.bfloat16, device="cuda") for _ in range(4))
    x, y = (torch.randn(batch, length, HEADS, device="cuda") for _ in range(2))
    return [normalize(q, dim=3), normalize(k, dim=3), v, logsigmoid(x) / 16, y.sigmoid().bfloat16(), do]


def prepare(rule: Callable[..., Tensor], inputs: list[Tensor], do: Tensor, which: str) -> Call:
    if which == "forward":
        return lambda: (rule(*inputs),)
    leaves = [x.detach().requires_grad_() for x in inputs]
    return lambda: ((o := rule(*leaves)).detach(), *torch.autograd.grad(o, leaves, do))


def error(expected: Callable[[], list[Tensor]], results: tuple[Tensor, ...]) -> float:
    """The largest relative error of the output and any gradients, on the last head of the last sequence."""
    errors = [(x[-1, :, -1] - y).norm() / y.norm() for x, y in zip(results, expected()[: len(results)], strict=True)]
    return float(torch.stack(errors).max())


def exact(*head: Tensor) -> list[Tensor]:
    """One head's output and its five gradients, in float64, 512 tokens at a time."""
    *inputs, do = (x.double() for x in head)
    S, outputs = do.new_zeros(WIDTH, WIDTH), []
    for q, k, v, log_alpha, beta in zip(*(x.requires_grad_().split(512) for x in inputs), strict=True):
        g, beta = log_alpha.cumsum(0)[:, None], beta[:, None]
        Gamma = (g - g.T).tril().exp().tril()
        A, R = beta * Gamma * (k @ k.T), v - g.exp() * k @ S
        D = torch.linalg.solve_triangular(A.tril(-1), beta * R, upper=False, unitriangular=True)
        outputs.append(g.exp() * q @ S + (q @ k.T * Gamma) @ D)
        S = g[-1].exp() * S + ((g[-1] - g).exp() * k).T @ D
    o = torch.cat(outputs) * WIDTH**-0.5
    return [o.detach(), *torch.autograd.grad(o, inputs, do)]
