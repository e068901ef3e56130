"""A call of an attention function, described by a few small values that hypothesis can draw, shrink and print."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import torch
from hypothesis import settings
from hypothesis import strategies as st
from torch import Tensor

from paper2kernel.testing.devices import device, nan_filled_buffers
from paper2kernel.testing.strategies import HOLES, PATTERNS, lengths, seeds, visible_row

from .attention import Attention, Results
from .attention_inputs import steer

AttentionFunction = Callable[..., Any]
"""A function with the arguments of `scaled_dot_product_attention`."""

LAYOUTS = ("contiguous", "heads_last", "padded", "columns")
MASK_SHAPES = ("full", "matrix", "keys", "heads", "rows")


def with_layout(X: Tensor, layout: str) -> Tensor:
    """The values of X in one of the `LAYOUTS`. Gaps hold NaN, so a kernel that reads one cannot pass."""
    match layout:
        case "contiguous":
            return X.contiguous()
        case "heads_last":  # (B, L, H, E) storage, as a transformer's projections leave it
            return X if X.ndim < 3 else X.transpose(-2, -3).contiguous().transpose(-2, -3)
        case "padded":  # odd strides and an unaligned start
            storage = X.new_full((*X.shape[:-2], X.shape[-2] + 2, X.shape[-1] + 3), math.nan)
            return storage[..., 1:-1, 1:-2].copy_(X)
        case "columns":  # the last axis is not the dense one
            return X.mT.contiguous().mT
    raise ValueError(f"layout must be one of {LAYOUTS}, not {layout!r}")


def dropout_factors(function: AttentionFunction, shape: tuple[int, ...], p: float, seed: int) -> Tensor:
    """The factors Z, of shape (..., L, S), that `function` draws after `torch.manual_seed(seed)`.

    With equal scores and V = I the output is Z / S. Lengths are padded so that all calls share one compiled kernel.
    """
    *leading, L, S = shape
    width = 128
    rows, columns = -(-L // 16) * 16, -(-S // width) * width
    Q, K = (torch.zeros(*leading, n, 16, dtype=torch.float16, device=device()) for n in (rows, columns))
    kept = []
    for V in torch.eye(columns, dtype=torch.float16, device=device()).split(width, dim=1):
        torch.manual_seed(seed)
        kept.append(function(Q, K, V.repeat(*leading, 1, 1), dropout_p=p) != 0)
    return torch.cat(kept, dim=-1)[..., :L, :S].double() * (1 / (1 - p) if p < 1 else 0)


def run_attention(function: AttentionFunction, problem: Attention, **arguments: Any) -> Results:
    """Call `function` on the problem's tensors, forward and backward, with fresh buffers full of NaN."""
    Q, K, V = (X.detach().requires_grad_() for X in (problem.Q, problem.K, problem.V))
    leaves = {"dQ": Q, "dK": K, "dV": V}
    if (mask := arguments.get("attn_mask")) is not None and mask.requires_grad:
        leaves["dB"] = mask
    if (sinks := arguments.get("sinks")) is not None and sinks.requires_grad:
        leaves["dσ"] = sinks
    with nan_filled_buffers():
        returned = function(Q, K, V, **arguments)
        outputs = dict(zip("OL", returned, strict=True)) if isinstance(returned, tuple) else {"O": returned}
        incoming = [problem.dO] if problem.dL is None else [problem.dO, problem.dL]
        gradients = torch.autograd.grad(list(outputs.values())[: len(incoming)], list(leaves.values()), incoming)
    results = {name: X.detach() for name, X in outputs.items()} | dict(zip(leaves, gradients, strict=True))
    for name, X in outputs.items():
        dtype = torch.float32 if name == "L" else Q.dtype
        if (X.dtype, X.device) != (dtype, Q.device):
            raise AssertionError(f"{name} is {X.dtype} on {X.device}, expected {dtype} on {Q.device}")
    return results


@dataclass(frozen=True)
class AttentionCase:
    """Shapes, options and a seed. `check` builds the tensors, calls a function and applies the accuracy rule."""

    L: int = 37
    S: int = 75
    E: int = 16
    Ev: int | None = None  # E if None
    batch: tuple[int, ...] = (1,)
    heads: int = 1  # of K and V
    group: int = 1  # query heads for each of them
    shared_keys: bool = False  # K and V broadcast over the batch
    dtype: torch.dtype = torch.float32
    layout: str = "contiguous"  # of Q, V and dO; K has the next of the LAYOUTS, unless this is one of the first two
    pattern: str = "rising"
    scale: float | None = None
    causal: str | None = None  # "top_left" or "bottom_right"
    mask: str | None = None  # "bool", "bias", or "learned": a bias that gets a gradient
    mask_shape: str = "full"
    dropout_p: float = 0.0
    block_size: tuple[int, int] | None = None  # of a block mask
    logsumexp: bool = False
    seed: int = 0
    window: tuple[int | None, int | None] | None = None  # aligned like `causal`, or else by `window_alignment`
    window_alignment: str = "top_left"
    softcap: float | None = None
    sinks: bool = False
    key_lengths: bool = False  # random ones; of a batch of three or more, the second is 0

    def _tensor(self, values: Any) -> Tensor:
        return torch.from_numpy(values).to(device(), self.dtype if values.dtype == float else None)

    def _mask(self, rng: np.random.Generator) -> Tensor:
        """Rows with every kind of hole and, where there are several, some with no visible key."""
        H, L, S = self.heads * self.group, self.L, self.S
        shapes = [(*self.batch, H, L, S), (L, S), (*self.batch, 1, 1, S), (H, 1, S), (L, 1)]
        shape = shapes[MASK_SHAPES.index(self.mask_shape)]
        rows = [visible_row(rng, shape[-1], HOLES[rng.integers(len(HOLES))]) for _ in range(math.prod(shape[:-1]))]
        visible = np.stack(rows)
        visible[1:] &= rng.random((len(rows) - 1, 1)) < 0.85
        values = visible if self.mask == "bool" else np.where(visible, 2 * rng.standard_normal(visible.shape), -np.inf)
        mask = self._tensor(values.reshape(shape))
        return with_layout(mask, self.layout).requires_grad_(self.mask == "learned")

    def build(self) -> tuple[Attention, dict[str, Any]]:
        """The problem, without its dropout factors, and the keyword arguments that ask a function for it."""
        rng = np.random.default_rng(self.seed)
        L, S, E, Ev = self.L, self.S, self.E, self.Ev or self.E
        of_queries = (*self.batch, self.heads * self.group)
        of_keys = (*(1 if self.shared_keys else n for n in self.batch), self.heads)
        shapes = [(*of_queries, L, E), (*of_keys, S, E), (*of_keys, S, Ev), (*of_queries, L, Ev)]
        arrays = [rng.standard_normal(shape) for shape in shapes]
        steer(arrays[0], arrays[1], rng, self.pattern, E**-0.5 if self.scale is None else self.scale)
        layout_of_K = {"padded": "columns", "columns": "contiguous"}.get(self.layout, self.layout)
        layouts = [self.layout, layout_of_K, self.layout, self.layout]
        Q, K, V, dO = (with_layout(self._tensor(X), layout) for X, layout in zip(arrays, layouts, strict=True))

        arguments: dict[str, Any] = {"scale": self.scale, "enable_gqa": self.group > 1, "dropout_p": self.dropout_p}
        visible, B, dL = torch.ones(L, S, dtype=torch.bool, device=device()), None, None
        alignment, i, j = self.causal or self.window_alignment, *map(self._tensor, np.ogrid[:L, :S])
        ends: Any = S
        if self.key_lengths:
            counts = rng.integers(1, S + 1, math.prod(self.batch))
            counts[1:-1][:1] = 0
            arguments["key_lengths"] = self._tensor(counts.reshape(self.batch))
            ends = arguments["key_lengths"][..., None, None, None]
            visible = visible & (j < ends)
        distance = j - i - (ends - L if alignment == "bottom_right" else 0)  # from the query's own place
        if self.causal:
            arguments["is_causal"] = True
            visible = visible & (distance <= 0)
        if self.window:
            arguments["window"] = left, right = self.window
            visible = visible & (distance >= (-math.inf if left is None else -left))
            visible = visible & (distance <= (math.inf if right is None else right))
        if alignment == "bottom_right":
            arguments["causal_alignment"] = alignment
        if self.mask:
            arguments["attn_mask"] = mask = self._mask(rng)
            visible, B = (visible & mask, None) if self.mask == "bool" else (visible, mask)
        if self.block_size:
            Br, Bc = self.block_size
            blocks = self._tensor(rng.random((*of_queries, -(-L // Br), -(-S // Bc))) < 0.7)
            arguments |= {"block_mask": blocks, "block_size": self.block_size}
            visible = visible & blocks.repeat_interleave(Br, -2).repeat_interleave(Bc, -1)[..., :L, :S]
        if self.logsumexp:
            arguments["return_logsumexp"] = True
            dL = self._tensor(rng.standard_normal((*of_queries, L))).float()
        if self.softcap:
            arguments["softcap"] = self.softcap
        if self.sinks:
            arguments["sinks"] = self._tensor(3 * rng.standard_normal(self.heads * self.group) + 2).requires_grad_()
        return Attention(Q, K, V, dO, self.scale, B, visible, None, dL, self.softcap, arguments.get("sinks")), arguments

    def run(self, function: AttentionFunction, **options: Any) -> tuple[Attention, Results]:
        """The problem, with the dropout factors that `function` used, and the results that it gave."""
        problem, arguments = self.build()
        torch.manual_seed(self.seed)
        results = run_attention(function, problem, **arguments, **options)
        if self.dropout_p:
            shape = (*problem.dO.shape[:-1], self.S)
            problem = replace(problem, Z=dropout_factors(function, shape, self.dropout_p, self.seed))
        return problem, results

    def check(self, function: AttentionFunction, **options: Any) -> None:
        """Part (a) of the accuracy rule, for the output and every gradient."""
        __tracebackhide__ = True
        problem, results = self.run(function, **options)
        problem.assert_within_bounds(results)


def attention_cases(max_queries: int = 70, max_keys: int = 150, **fields: Any) -> st.SearchStrategy[AttentionCase]:
    """Cases with ragged lengths and every pattern of scores. `fields` gives others, each a value or a strategy.

    The lengths are free but the options are not, because each combination of options is a kernel to compile.
    """
    drawn = {"L": lengths(max_queries), "S": lengths(max_keys), "pattern": st.sampled_from(PATTERNS), "seed": seeds()}
    given = {name: value if isinstance(value, st.SearchStrategy) else st.just(value) for name, value in fields.items()}
    return st.builds(AttentionCase, **(drawn | given))


def variations(case: AttentionCase) -> st.SearchStrategy[AttentionCase]:
    """`case` itself first, then the same options with other scores and other lengths.

    Triton compiles a kernel again when a length or a stride becomes 1 or a multiple of 16, which takes seconds on a
    GPU. There, lengths grow in steps of 16, so that every example runs one compiled variant.
    """

    def like(n: int) -> st.SearchStrategy[int]:
        if device() == "cpu":
            return lengths(n)
        return st.just(1) if n == 1 else st.integers(0, 20).map(lambda steps: n + 16 * steps)

    changes = {"L": like(case.L), "S": like(case.S), "pattern": st.sampled_from(PATTERNS), "seed": seeds()}
    return st.just(case) | st.builds(partial(replace, case), **changes)


def fewer_examples(divisor: int) -> settings:
    """A share of the profile's examples, for a property that is repeated for several compiled variants."""
    return settings(max_examples=max(settings().max_examples // divisor, 1))
