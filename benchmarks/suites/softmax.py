"""Softmax beside a copy of the same bytes, and fused top-k beside softmax followed by top-k."""

from collections.abc import Iterator

import torch

from paper2kernel import ops
from paper2kernel.bench.case import Case

from .. import softmax
from ..peers import compiled

CLAIMS = ["online_softmax.speed"]
SHAPES = [(4000, 1000), (4000, 4000), (4000, 32_000), (4000, 128_256), (10, 128_256), (10, 1_000_000)]


def _torch_softmax(x: torch.Tensor) -> torch.Tensor:
    return torch.softmax(x, -1)


def cases() -> Iterator[Case]:
    whole = {"ours": ops.softmax, "torch.softmax": _torch_softmax, "torch.compile": compiled(_torch_softmax)}
    top = {"ours": lambda x: ops.softmax_topk(x, 5), "softmax, then topk": lambda x: _torch_softmax(x).topk(5)}
    for dtype in softmax.DTYPES:
        for rows, V in SHAPES:
            yield softmax.case({"function": "softmax", "dtype": dtype, "rows": rows, "V": V}, whole)
            yield softmax.case({"function": "top-k", "dtype": dtype, "rows": rows, "V": V, "k": 5}, top)
