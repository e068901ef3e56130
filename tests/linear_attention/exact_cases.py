"""The launches of both recurrences that are checked without rounding, against the proved loop and its derivatives."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
import torch

from paper2kernel.simulator import Report, Scalar, Terms, padded, verify
from paper2kernel.workspace.impl.recurrence import backward, forward, layout, steps
from paper2kernel.workspace.impl.recurrence.tiles import uniform
from paper2kernel.workspace.tests.linear_attention import proved


@dataclass(frozen=True)
class Case:
    """The "forward", "backward" or "decoding" kernels on T tokens, with keys of width K and values of width V."""

    kernels: str
    T: int
    K: int
    V: int
    C: int = 2  # tokens in a chunk
    side: int = 2  # channels in a tile
    batch: int = 1
    key_heads: int = 1
    group: int = 1  # value heads for each key head
    delta: bool = False

    def inputs(self) -> list[Any]:
        """The scale, q, k, v, log α, β for the delta rule, and the state; then dO and the final state's gradient."""
        heads = self.key_heads * self.group
        tokens, state = (self.batch, self.T, heads), (self.batch, heads, self.K, self.V)
        shapes = [(self.batch, self.T, self.key_heads, self.K)] * 2 + [(*tokens, self.V), tokens]
        shapes += [tokens] * self.delta + [state] + [(*tokens, self.V), state] * (self.kernels == "backward")
        return [Scalar(0.5), *(padded(*shape, gap=1 + n % 3) for n, shape in enumerate(shapes))]

    def launcher(self, scale, q, k, v, log_decay, *rest) -> tuple[torch.Tensor, ...]:
        beta, state, *gradients = rest if self.delta else (None, *rest)
        x, plan = layout.Inputs(q, k, v, log_decay, beta, state, scale), uniform(self.C, self.side)
        if self.kernels == "backward":
            return tuple(dx for dx in backward.backward(x, *gradients, plan) if dx is not None)
        return forward.forward(x, plan) if self.kernels == "forward" else steps.steps(x, self.side)

    def formula(self, scale, q, k, v, *rest) -> tuple[Any, ...]:
        """The proved terms of each head, in the kernels' layout."""
        one_head = (proved.derivatives if self.kernels == "backward" else proved.loop)(Terms, delta=self.delta)
        states = (1 + self.delta, 3 + self.delta)  # where in `rest` the state and its gradient are

        def head(b, h):
            others = (x[b, h] if n in states else x[b, :, h] for n, x in enumerate(rest))
            return one_head(scale * q[b, :, h // self.group], k[b, :, h // self.group], v[b, :, h], *others)

        found = [[head(b, h) for h in range(v.shape[2])] for b in range(len(v))]
        results = range(len(found[0][0]))
        *of_tokens, state = (np.stack([np.stack([x[n] for x in row]) for row in found]) for n in results)
        first, *others = (x.swapaxes(1, 2) for x in of_tokens)
        return scale * first if self.kernels == "backward" else first, *others, state

    def verify(self) -> Report:
        """For log decays that are not positive. Under positive ones the state does overflow."""
        return verify(self.launcher, self.formula, *self.inputs(), domains={4: "nonpositive"})

    def require(self) -> None:
        report = self.verify()
        assert all(verdict.status == "passed" for verdict in report.verdicts.values()), str(report)

    def smaller(self) -> Iterator["Case"]:
        """The same options at every size up to this one, smallest first."""
        names = "batch", "key_heads", "group", "T", "K", "V"
        sizes = sorted(product(*(range(1, getattr(self, name) + 1) for name in names)), key=np.prod)
        return (replace(self, **dict(zip(names, size, strict=True))) for size in sizes)

    def __str__(self) -> str:
        words = [
            f"{'delta rule' if self.delta else 'linear attention'}, {self.kernels}",
            f"T = {self.T}, K = {self.K}, V = {self.V}",
            *[f"chunks of {self.C}"] * (self.kernels != "decoding"),
            *[f"{self.batch} sequences"] * (self.batch > 1),
            *[f"{self.key_heads} key heads"] * (self.key_heads > 1),
            *[f"groups of {self.group} heads"] * (self.group > 1),
        ]
        return ", ".join(words)


CASES = [
    Case("forward", 5, 1, 3),
    Case("forward", 3, 2, 1, C=4, batch=2, group=2),
    Case("forward", 3, 1, 1, key_heads=2, group=2),
    Case("decoding", 2, 3, 3, group=2),
    Case("backward", 3, 2, 2, side=1),
    Case("backward", 3, 1, 1, C=4, batch=2, group=2),
]


def exact_cases(kernels: str, *, delta: bool) -> list[Case]:
    return [replace(case, delta=delta) for case in CASES if case.kernels == kernels]
