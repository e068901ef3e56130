"""The cases that compare softmax and top-k functions."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import torch

from paper2kernel.bench.case import Case
from paper2kernel.bench.records import Shape

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16}


def case(shape: Shape, contestants: Mapping[str, Any], **settings: Any) -> Case:
    """Contestants take normal logits, `shape["rows"]` by `shape["V"]`. With `shape["k"]` they return a top-k."""
    x = torch.randn(shape["rows"], shape["V"], dtype=DTYPES[shape["dtype"]], device="cuda")
    y, k = x[-8:].double().softmax(-1), shape.get("k", 0)

    def error(result: Any) -> float:
        if not k:
            return float((result[-8:] - y).norm() / y.norm())
        top = y.topk(k).values  # ties may come in any order, so indices are judged by what they point to
        found = torch.stack([result[0][-8:], y.gather(1, result[1][-8:])])
        return float((found - top).norm() / top.norm())

    prepared = {name: partial(partial, function, x) for name, function in contestants.items()}
    copy = {} if k else {"copy": partial(torch.empty_like(x).copy_, x)}
    tolerance = max(2 * torch.finfo(x.dtype).eps, 1e-5)
    return Case(shape, prepared, error, tolerance, work=x.nbytes * (1 if k else 2), unchecked=copy, **settings)
