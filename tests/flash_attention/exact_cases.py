"""The launches of attention kernels that are checked without rounding, and what the derivation says they compute."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Literal
from unittest.mock import patch

import numpy as np
import torch
import triton
import triton.language as tl

from paper2kernel.simulator import Report, Scalar, padded, simulate, verify
from paper2kernel.workspace.impl.attention import tiles as tile_table
from paper2kernel.workspace.impl.attention.options import NO_LIMIT, Options
from paper2kernel.workspace.impl.attention.tiles import Tiles
from paper2kernel.workspace.impl.flash_attention import backward, forward, printed
from paper2kernel.workspace.impl.flash_attention.gradients import sinks_gradient
from paper2kernel.workspace.impl.flash_decoding import kernel as decoding
from paper2kernel.workspace.impl.hardware import SIMULATED, Hardware
from paper2kernel.workspace.impl.memory_efficient_attention import chunked
from paper2kernel.workspace.tests.flash_attention.exact_formulas import one_head

HOPPER = Hardware(shared_memory=232_448, multiprocessors=132, capability=90)
DROPOUT = 0.75  # 1 / (1 - p) is a float exactly, and differs from 1 / p
SEED = 2**40 + 1


@triton.jit
def draw_kernel(Uniform: tl.tensor, seed: tl.tensor, S: tl.tensor, BLOCK: tl.constexpr) -> None:
    """The number that decides whether a score is dropped: 16 of the bits that Triton's own Philox gives."""
    b, h, i, j = tl.program_id(0), tl.program_id(1), tl.program_id(2), tl.arange(0, BLOCK)
    words = tl.philox(seed, j & ~9, (i & ~8) + 0 * j, h + 0 * j, b + 0 * j, n_rounds=7)
    lower, upper = tl.where(j & 8 == 0, words[0], words[1]), tl.where(j & 8 == 0, words[2], words[3])
    bits = tl.where(i & 8 == 0, lower, upper) >> (16 * (j & 1)).to(tl.uint32) & 0xFFFF
    row = (b * tl.num_programs(1) + h) * tl.num_programs(2) + i
    tl.store(Uniform + row * S + j, bits / 65536, j < S)


@dataclass(frozen=True)
class Case:
    """A forward kernel, or with `gradients` the backward kernels after it. L queries attend to S keys."""

    kernel: Literal["portable", "printed", "chunked", "decoding"] = "portable"
    gradients: bool = False
    L: int = 5
    S: int = 9
    d: int = 2
    dv: int = 1  # the width of V
    tiles: tuple[int, int] | Literal["default", "hopper"] = (2, 4)  # (Br, Bc), or the ones that we ship
    chunks: tuple[int, int] = (3, 5)  # of queries and of keys
    batch: int = 1
    heads: int = 1  # of K and V
    group: int = 1  # query heads for each of them
    scale: float = 1.3  # an unknown of this sign
    causal: Literal["top_left", "bottom_right"] | None = None
    mask: Literal["bool", "bias", "shared bias"] | None = None  # the last is one row for all queries
    dropout: bool = False
    blocks: tuple[int, int] | None = None  # the block size of a block mask
    packed: bool = False  # three sequences end to end, the second with no keys
    key_lengths: tuple[int, ...] | None = None  # for each sequence of the batch
    dtype: torch.dtype = torch.float32
    splits: int = 3  # of the keys, in decoding
    sparse: bool = False  # some of the mask's tiles are empty, some full, and some have holes
    window: tuple[int | None, int | None] | None = None
    corner: Literal["top_left", "bottom_right"] = "top_left"  # of a window without a causal mask
    softcap: bool = False
    sinks: bool = False

    @property
    def _scores(self) -> tuple[int, int, int, int]:
        return self.batch, self.heads * self.group, self.L, self.S

    def _pattern(self, *shape: int) -> torch.Tensor:
        """Holes at random, with the first half of the first row, and all of the second, hidden."""
        keep = torch.rand(shape, generator=torch.Generator().manual_seed(0)) < 0.7
        keep[0, 0, 0, : shape[3] // 2], keep[0, 0, 0, -1], keep[0, 0, 1:2] = False, True, False
        if self.sparse and shape[3] == self.S:
            b, h, i, j = torch.meshgrid(*map(torch.arange, shape), indexing="ij")
            kind = (b + h + i // self.tiles[0] + j // self.tiles[1]) % 3
            keep = (kind == 2) | (keep & (kind == 1))
        return padded(*shape, gap=1, dtype=torch.bool).copy_(keep)

    @cached_property
    def _options(self) -> Options:
        """All but the scale, the bias, the cap and the sinks, which are unknowns."""
        options = Options(0.0, self.causal, self._pattern(*self._scores) if self.mask == "bool" else None)
        if self.window:
            limits = tuple(NO_LIMIT if limit is None else limit for limit in self.window)
            options = options._replace(window=limits, window_alignment=self.corner)
        if self.dropout:
            options = options._replace(dropout_p=DROPOUT, seed=torch.tensor([SEED]))
        if self.blocks:
            counts = (-(-length // size) for length, size in zip((self.L, self.S), self.blocks, strict=True))
            options = options._replace(block_mask=self._pattern(*self._scores[:2], *counts), block_size=self.blocks)
        if self.key_lengths:
            options = options._replace(key_lengths=torch.tensor(self.key_lengths))
        if self.packed:
            queries, keys = (
                torch.tensor([0, self.L // 4, self.L // 2, self.L]),
                torch.tensor([0, self.S // 3, self.S // 3, self.S]),
            )
            longest = int(queries.diff().max()), int(keys.diff().max())
            options = options._replace(query_offsets=queries, key_offsets=keys, longest=longest)
        return options

    def inputs(self) -> list[Any]:
        """Q, K, V, dO, the logsumexp's gradient, the bias, the scale, the cap and the sinks. No two share a stride."""
        (B, H, L, S), G = self._scores, self.heads
        shapes = [(B, H, L, self.d), (B, G, S, self.d), (B, G, S, self.dv), (B, H, L, self.dv)]
        tensors = [padded(*shape, gap=gap, dtype=self.dtype) for gap, shape in enumerate(shapes)]
        numbers = Scalar(self.scale), Scalar(2.7) if self.softcap else None, torch.zeros(H) if self.sinks else None
        if self.mask not in ("bias", "shared bias"):
            return [*tensors, None, None, *numbers]
        shape = self._scores if self.mask == "bias" else (1, 1, 1, S)
        bias = padded(*shape, gap=4, dtype=self.dtype).masked_fill_(~self._pattern(*shape), -torch.inf)
        return [*tensors, padded(B, H, L, gap=5), bias, *numbers]

    def launcher(self, q: Any, k: Any, v: Any, do: Any, dl: Any, bias: Any, scale: float, cap: Any, sinks: Any) -> Any:
        mask = self._options.mask if bias is None else bias
        options = self._options._replace(scale=scale, mask=mask, softcap=cap, sinks=sinks)
        tiles = Tiles(*self.tiles) if isinstance(self.tiles, tuple) else None
        with patch.object(tile_table, "hardware", lambda device: HOPPER if self.tiles == "hopper" else SIMULATED):
            if self.kernel == "chunked":
                sizes = {"query_chunk_size": self.chunks[0], "key_chunk_size": self.chunks[1]}
                result = chunked.forward(q, k, v, options, tiles, **sizes)
            elif self.kernel == "decoding":
                result = decoding.forward(q, k, v, options, tiles, splits=self.splits)
            else:
                result = (printed if self.kernel == "printed" else forward).forward(q, k, v, options, tiles)
            if not self.gradients:
                return {"O": result.o, "L": result.logsumexp}
            dbias, D = None if bias is None else torch.zeros(bias.shape), torch.empty_like(result.logsumexp)
            dq, dk, dv = backward.backward(do, q, k, v, result, options, tiles, dlogsumexp=dl, dbias=dbias, D=D)
            dsinks = None if sinks is None else sinks_gradient(sinks, result, D, rows=tiles.Br if tiles else 64)
        return {"dQ": dq, "dK": dk, "dV": dv, "dB": dbias, "dσ": dsinks}

    def _in_reach(self, i: np.ndarray, j: np.ndarray, L: int, S: int) -> np.ndarray:
        """The causal mask and the window, in a sequence of L queries and S keys."""
        distance = j - i - (S - L if (self.causal or self.corner) == "bottom_right" else 0)
        left, right = (np.inf if limit is None else limit for limit in self.window or (None, None))
        inside = (i >= 0) & (i < L) & (j >= 0) & (j < S)
        return inside & (-left <= distance) & (distance <= (0 if self.causal else right))

    def _visible(self) -> np.ndarray:
        """Which keys each query sees. Packed sequences are blocks along the diagonal."""
        options, (i, j) = self._options, np.indices((self.L, self.S))
        visible = np.zeros(self._scores, bool)
        ends = zip(options.query_offsets.tolist(), options.key_offsets.tolist(), strict=True) if self.packed else None
        for (top, left), (bottom, right) in itertools.pairwise(ends or [(0, 0), (self.L, self.S)]):
            visible |= self._in_reach(i - top, j - left, bottom - top, right - left)
        for b, length in enumerate(self.key_lengths or ()):
            visible[b] = self._in_reach(i, j, self.L, min(length, self.S))
        if self.mask == "bool":
            visible &= options.mask.numpy()
        elif self.mask:
            visible &= self.inputs()[5].isfinite().numpy()
        if self.blocks:
            visible &= options.block_mask.numpy()[..., i // self.blocks[0], j // self.blocks[1]]
        return visible

    def _dropout_factors(self) -> np.ndarray:
        if not self.dropout:
            return np.ones(self._scores, int)
        uniform = torch.empty(self._scores)
        with simulate():
            draw_kernel[self._scores[:3]](uniform, SEED, self.S, triton.next_power_of_2(self.S))
        return (uniform.numpy() >= DROPOUT) * round(1 / (1 - DROPOUT))

    def formula(self, Q: Any, K: Any, V: Any, dO: Any, dL: Any, bias: Any, scale: Any, cap: Any, sinks: Any) -> Any:
        A, Z = self._visible(), self._dropout_factors()
        B = np.zeros(self._scores, int) if bias is None else np.where(A, bias, 0)
        heads = []
        for at in np.ndindex(self._scores[:2]):
            shared = at[0], at[1] // self.group
            arrays = Q[at], K[shared], V[shared], dO[at], None if dL is None else dL[at], B[at], A[at], Z[at]
            heads.append(one_head(*arrays, None if sinks is None else sinks[at[1]], scale, cap, self.gradients))
        results = {
            name: np.stack([head[name] for head in heads]).reshape(*self._scores[:2], *x.shape)
            for name, x in heads[0].items()
        }
        if self.gradients:  # an input that is shared gets the sum of its users' gradients
            for name in "dK", "dV":
                results[name] = results[name].reshape(self.batch, self.heads, self.group, self.S, -1).sum(2)
            dB = results["dB"]
            results["dB"] = {"bias": dB, "shared bias": dB.sum((0, 1, 2), keepdims=True)}.get(self.mask)
            results["dσ"] = results["dσ"].sum(0) if self.sinks else None
        return results

    def verify(self) -> Report:
        """Exact mode for small tiles, and field mode for the ones that we ship."""
        return verify(
            self.launcher, self.formula, *self.inputs(), mode="exact" if isinstance(self.tiles, tuple) else "field"
        )

    def smaller(self) -> Iterator["Case"]:
        """The same options at every size up to this one, smallest first."""
        sizes = sorted((L * S, L, S) for L in range(1, self.L + 1) for S in range(1, self.S + 1))
        return (replace(self, L=L, S=S) for _, L, S in sizes)

    def __str__(self) -> str:
        named = ("batch", "heads", "group", "causal", "mask", "dropout", "blocks", "packed", "key_lengths")
        named += ("sparse", "window", "corner", "softcap", "sinks")
        options = {
            f.name: getattr(self, f.name)
            for f in fields(self)
            if f.name in named and getattr(self, f.name) != f.default
        }
        tiles = "{} × {}".format(*self.tiles) if isinstance(self.tiles, tuple) else self.tiles
        words = [f"{self.kernel}{' backward' * self.gradients}, L = {self.L}, S = {self.S}, {tiles} tiles"]
        words += [name if value is True else f"{name} {value}" for name, value in options.items()]
        return ", ".join(words + ["negative scale"] * (self.scale < 0))


EXACT = [
    *(Case(L=L, S=S) for L, S in ((1, 1), (2, 4), (5, 9), (3, 12))),
    Case(L=3, S=5, d=1, dv=2, batch=2, heads=2, group=2, scale=-0.3),
    *(Case(L=L, S=S, causal="top_left") for L, S in ((9, 9), (7, 3), (3, 6))),
    *(Case(L=L, S=S, causal="bottom_right") for L, S in ((5, 10), (7, 3), (1, 9))),
    Case(L=9, S=7, tiles=(4, 2), causal="top_left", dtype=torch.float16, dropout=True),
    Case(L=3, S=5, tiles=(4, 2), causal="bottom_right", dtype=torch.float16, dropout=True, batch=2, group=2),
    Case(L=3, S=5, mask="bool", dtype=torch.bfloat16, batch=2, group=2),
    Case(L=3, S=5, mask="bias", batch=2, group=2, scale=-1.3),
    Case(L=3, S=5, mask="shared bias", batch=2, group=2, scale=0.3),
    Case(L=7, blocks=(4, 2), group=2, tiles=(2, 4)),
    Case(L=11, S=13, packed=True, causal="bottom_right"),
    Case(L=3, S=6, batch=3, key_lengths=(5, -1, 8), causal="bottom_right"),
]
"""Ragged lengths, up to five tiles, and each option."""

# Each combination of options and tiles is compiled anew, so the cases of these pools share them where they can.
TILE_LISTS = [Case(L=5, S=9, d=1, mask="bool", sparse=True, group=2)]
"""A dense mask that is long enough for its tiles to be listed."""

WINDOW = [
    Case(L=7, S=13, d=1, window=(6, None), causal="bottom_right"),
    Case(L=11, S=9, d=1, window=(5, 3)),
    Case(L=5, S=3, d=1, window=(0, 0), corner="bottom_right"),
]
"""Edge tiles on both sides of an interior, no interior, and rows that see nothing. An error of one in a bound shows
only where that bound meets the side of a tile, so the limits are even in one case and odd in another."""

TOGETHER = Case(L=5, S=3, d=1, tiles=(2, 2), window=(1, None), softcap=True, sinks=True, mask="bias")
SOFT_CAP = [Case(L=3, S=5, softcap=True, causal="bottom_right", scale=-0.3), TOGETHER]
SINKS = [
    Case(L=2, S=1, d=1, sinks=True, causal="top_left", batch=2, group=2),
    Case(L=3, S=5, d=1, sinks=True, causal="top_left", batch=2, group=2),
    Case(L=5, S=3, d=1, sinks=True, causal="bottom_right", batch=2, group=2),  # two rows see the sink alone
    TOGETHER,
]

FIELD = [
    Case(
        L=131,
        S=150,
        d=40,
        dv=24,
        tiles="default",
        chunks=(70, 100),
        causal="bottom_right",
        mask="bias",
        dropout=True,
        dtype=torch.bfloat16,
    ),
    Case(L=270, S=270, d=64, dv=64, tiles="hopper", chunks=(1024, 4096), dtype=torch.float16),
    Case(L=270, S=270, d=128, dv=128, tiles="hopper", chunks=(200, 200), causal="top_left", dtype=torch.bfloat16),
]


def cases(pool: list[Case], kernel: str, gradients: bool = False) -> list[Case]:
    """Those of a pool that a kernel takes."""
    pool = [case for case in pool if kernel != "chunked" or not (case.blocks or case.packed)]
    pool = [case for case in pool if kernel == "portable" or case.tiles != "hopper" or case.d == 64]
    return [replace(case, kernel=kernel, gradients=gradients) for case in pool]


def require(cases: list[Case]) -> str:
    """Verify each case, and say what was covered."""
    for case in cases:
        report = case.verify()
        assert report, f"{case}\n{report}"
    shapes = ", ".join(dict.fromkeys(f"{case.L}×{case.S}" for case in cases))
    if isinstance(cases[0].tiles, str):
        return f"randomised test without rounding at L×S = {shapes}, with the tiles that we ship"
    tiles = " and ".join(dict.fromkeys("{}×{}".format(*case.tiles) for case in cases))
    options = {
        "causal": "causal",
        "mask": "masks and biases",
        "dropout": "dropout",
        "blocks": "block masks",
        "packed": "packing",
        "key_lengths": "key lengths",
        "window": "windows",
        "softcap": "soft caps",
        "sinks": "sinks",
    }
    used = [words for name, words in options.items() if any(getattr(case, name) for case in cases)]
    return f"L×S = {shapes}; d ≤ {max(case.d for case in cases)}; tiles {tiles}" + f"; {', '.join(used)}" * bool(used)
