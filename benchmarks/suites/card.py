"""The card's two ceilings: a large copy, and a large bf16 matrix product."""

from collections.abc import Iterator
from functools import partial

import torch

from paper2kernel.bench.case import Case

CLAIMS: list[str] = []


def cases() -> Iterator[Case]:
    x = torch.randn(2**28, device="cuda")
    yield Case({"limit": "copy"}, {"torch": lambda: x.clone}, lambda y: float((y != x).any()), 0, work=2 * x.nbytes)

    n = 8192
    a, b = torch.randn(2, n, n, dtype=torch.bfloat16, device="cuda")
    row = a[0].double() @ b.double()
    product = {"torch": lambda: partial(torch.matmul, a, b)}
    yield Case({"limit": "matmul"}, product, lambda c: float((c[0] - row).norm() / row.norm()), 1e-2, work=2 * n**3)
