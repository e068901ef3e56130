"""Attention as models call it: each call, how we and each peer are asked for it, and what it must give."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, flex_attention

from paper2kernel import ops
from paper2kernel.bench.case import Call, Case

from . import attention
from .peers import compiled

DOCUMENTS = (4096, 64, 2048, 3000, 512, 1500, 4000, 140, 256, 768)


@dataclass(frozen=True)
class ModelCall:
    """Tensors are stored (batch, length, heads, width), as a model's projections leave them."""

    batch: int
    heads: int
    key_heads: int
    L: int
    S: int
    width: int
    value_width: int | None = None
    causal: bool = True  # at the bottom right, if there are more keys than queries
    dtype: torch.dtype = torch.bfloat16
    dropout_p: float = 0.0
    window: int | None = None  # keys, the query's own included
    softcap: float | None = None
    real: tuple[int, ...] = ()  # each sequence's tokens after its left padding, given as a dense mask
    documents: tuple[int, ...] = ()  # the lengths of packed sequences

    @cached_property
    def inputs(self) -> attention.Inputs:
        shapes = [(self.L, self.heads, self.width), (self.S, self.key_heads, self.width)]
        shapes.append((self.S, self.key_heads, self.value_width or self.width))
        q, k, v = (torch.randn(self.batch, *shape, dtype=self.dtype, device="cuda").transpose(1, 2) for shape in shapes)
        return q, k, v

    @cached_property
    def sees(self) -> Callable[..., Tensor]:
        """Whether query i sees key j, as FlexAttention asks it. A padding token sees itself: no row is empty."""
        starts = torch.tensor([self.S - length for length in self.real], dtype=torch.int32, device="cuda")
        numbers = [n for n, length in enumerate(self.documents) for _ in range(length)]
        document = torch.tensor(numbers, dtype=torch.int32, device="cuda")
        causal, shift, window, padded, packed = self.causal, self.S - self.L, self.window, self.real, self.documents

        def sees(b: Tensor, h: Tensor | None, i: Tensor, j: Tensor) -> Tensor:
            visible = j <= i + shift if causal else j + i >= 0
            if window:
                visible = visible & (j > i - window)
            if padded:
                visible = visible & ((j >= starts[b]) | (i == j))
            return visible & (document[i] == document[j]) if packed else visible

        return sees

    @cached_property
    def dense(self) -> Tensor:
        """The mask, (batch or 1, 1, L, S)."""
        b, i, j = (torch.arange(n, device="cuda") for n in (self.batch if self.real else 1, self.L, self.S))
        return self.sees(b[:, None, None], None, i[:, None], j).view(-1, 1, self.L, self.S)

    @cached_property
    def _offsets(self) -> tuple[Any, ...]:
        offsets = torch.tensor([0, *itertools.accumulate(self.documents)], dtype=torch.int32, device="cuda")
        return offsets, offsets, max(self.documents), max(self.documents)

    def _packed(self, attend: Callable[..., Any], *inputs: Tensor) -> Tensor:
        return attend(*(x.squeeze(0).transpose(0, 1) for x in inputs), *self._offsets).transpose(0, 1)[None]

    def ours(self, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        if self.documents:
            return self._packed(partial(ops.flash_attention_packed, is_causal=True, deterministic=False), q, k, v)
        return ops.flash_attention(
            q, k, v, self.dense if self.real else None, self.dropout_p, self.causal and not self.real,
            enable_gqa=True, causal_alignment="bottom_right" if self.causal and self.L < self.S else "top_left",
            window=(self.window - 1, None) if self.window else None, softcap=self.softcap,
        )  # fmt: skip

    def sdpa(self, backend: SDPBackend, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        """With a dense mask only where the backend has no better way."""
        flash, mask = backend == SDPBackend.FLASH_ATTENTION, None
        if flash and self.documents:
            from torch.nn.attention.varlen import varlen_attn

            return self._packed(partial(varlen_attn, window_size=(-1, 0)), q, k, v)
        if self.window or self.real or self.documents:
            mask = self.dense
        elif self.causal and self.L < self.S:
            from torch.nn.attention.bias import causal_lower_right

            mask = causal_lower_right(self.L, self.S) if flash else self.dense
        options = {"dropout_p": self.dropout_p, "enable_gqa": self.heads > self.key_heads}
        return attention.sdpa(backend, q, k, v, attn_mask=mask, is_causal=self.causal and mask is None, **options)

    @cached_property
    def _flex_options(self) -> dict[str, Any]:
        batch, cap = self.batch if self.real else None, self.softcap
        blocks = flex_attention.create_block_mask(self.sees, batch, None, self.L, self.S) if self.causal else None
        capped = (lambda s, b, h, i, j: cap * torch.tanh(s / cap)) if cap else None
        return {"block_mask": blocks, "score_mod": capped, "enable_gqa": self.heads > self.key_heads}

    def flex(self, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        """Its block mask is built beforehand."""
        return compiled(flex_attention.flex_attention)(q, k, v, **self._flex_options)

    def contestants(self) -> dict[str, Callable[..., Tensor]]:
        """Ours, and each peer that has the call's options."""
        backends = {} if self.softcap else attention.BACKENDS
        peers: dict[str, Callable[..., Tensor]] = {name: partial(self.sdpa, each) for name, each in backends.items()}
        return {"ours": self.ours} | peers | ({} if self.dropout_p else {"FlexAttention": self.flex})

    def _exact(self, do: Tensor, gradients: bool) -> list[Tensor]:
        """For the last sequence's last head of keys, in float64 and without dropout: O, or dQ, dK and dV."""
        group, (q, k, v) = self.heads // self.key_heads, self.inputs
        q, k, v = (x.double().requires_grad_(gradients) for x in (q[-1, -group:], k[-1, -1:], v[-1, -1:]))
        outputs = []
        for rows in torch.arange(self.L, device="cuda").split(1024):
            s = q[:, rows] @ k.mT * self.width**-0.5
            s = self.softcap * torch.tanh(s / self.softcap) if self.softcap else s
            o = s.masked_fill(~self.dense[-1, :, rows], -torch.inf).softmax(-1) @ v
            if gradients:
                o.backward(do[-1, -group:, rows].double())
            outputs.append(o.detach())
        return [x.grad for x in (q, k, v) if x.grad is not None] or [torch.cat(outputs, 1)]

    def case(self, name: str, which: str, contestants: Any = None, **settings: Any) -> Case:
        """`which` is "backward", or a name for the forward pass."""
        inputs = [x.detach().requires_grad_(which == "backward") for x in self.inputs]
        stored = self.batch, self.L, self.heads, inputs[2].shape[3]
        do = torch.randn(stored, dtype=self.dtype, device="cuda").transpose(1, 2)
        expected = cache(partial(self._exact, do, which == "backward"))

        def prepare(attend: Callable[..., Tensor]) -> Call:
            if which != "backward":
                return partial(attend, *inputs)
            return partial(torch.autograd.grad, attend(*inputs), inputs, do, retain_graph=True)

        def error(result: Any) -> float:
            pairs = zip(result if which == "backward" else [result], expected(), strict=True)
            return max(self._distance(x[-1, -len(y) :].double(), y) for x, y in pairs)

        prepared = {who: partial(prepare, attend) for who, attend in (contestants or self.contestants()).items()}
        tolerance = 0.03 if self.dropout_p else max(3 * torch.finfo(self.dtype).eps, 1e-5)
        return Case({"pass": which, "call": name}, prepared, error, tolerance, **settings)

    def _distance(self, x: Tensor, y: Tensor) -> float:
        """Under dropout, x must equal y on average, and scatter around it as dropout makes it do."""
        if self.dropout_p:  # the first and last rows are sums of few terms, and would outweigh the others
            x, y = x[:, 64:-64], y[:, 64:-64]
        error = float(((x - y).norm() / y.norm()).nan_to_num(torch.inf))
        if not self.dropout_p:
            return error
        scatter = (self.dropout_p / (1 - self.dropout_p)) ** 0.5
        return abs(float((x * y).sum() / (y * y).sum()) - 1) if scatter / 2 < error < 2 * scatter else error + 1


CALLS = {
    "Llama": partial(ModelCall, 2, 32, 8, 8192, 8192, 128),
    "GPT-2, dropout": partial(ModelCall, 16, 12, 12, 1024, 1024, 64, dropout_p=0.1),
    "ViT": partial(ModelCall, 256, 12, 12, 197, 197, 64, causal=False),
    "DiT": partial(ModelCall, 16, 16, 16, 1024, 1024, 72, causal=False),
    "Gemma": partial(ModelCall, 2, 16, 8, 4096, 4096, 256),
    "DeepSeek": partial(ModelCall, 1, 32, 32, 4096, 4096, 192, 128),
    "fp32": partial(ModelCall, 4, 16, 16, 2048, 2048, 64, dtype=torch.float32),
    "left-padded": partial(ModelCall, 8, 32, 8, 2048, 2048, 128, real=(548, 2048, 1190, 762, 1834, 976, 1619, 1405)),
    "packed": partial(ModelCall, 1, 16, 16, 16384, 16384, 128, documents=DOCUMENTS),
    "window": partial(ModelCall, 2, 32, 8, 8192, 8192, 128, window=1024),
    "soft cap": partial(ModelCall, 2, 32, 16, 4096, 4096, 128, softcap=50.0),
    "prefill": partial(ModelCall, 2, 32, 8, 2048, 16384, 128),
    "one token, large batch": partial(ModelCall, 64, 32, 8, 1, 4096, 128, causal=False),
}
