"""`compile_for` finds the race that Triton's pipeliner adds when a product's factor has a second use."""

import pytest
import torch
import triton
import triton.language as tl

from paper2kernel.simulator import compile_for


@triton.jit
def product_kernel(A, B, Product, Sums, tiles, SUM: tl.constexpr):
    i = tl.arange(0, 64)
    square = i[:, None] * 64 + i[None, :]
    product, sums = tl.zeros([64, 64], tl.float32), tl.zeros([64], tl.float32)
    for n in range(tiles):
        a, b = tl.load(A + n * 4096 + square), tl.load(B + n * 4096 + square)
        if SUM:
            sums += tl.sum(b.to(tl.float32), axis=1)
        product = tl.dot(a, b, product)
    tl.store(Product + square, product)
    tl.store(Sums + i, sums)


def refills(target, summed, stages):
    x, product, sums = torch.empty(8, 64, 64, dtype=torch.bfloat16), torch.empty(64, 64), torch.empty(64)
    (kernel,) = compile_for(target, lambda: product_kernel[(1,)](x, x, product, sums, 8, summed, num_stages=stages))
    return kernel.early_refills


@pytest.mark.skipif(triton.__version__ not in ("3.6.0", "3.9.0"), reason="this release may keep the spare buffer")
@pytest.mark.parametrize("stages", [2, 3])
def test_a_factor_that_is_also_summed_is_refilled_early(stages):
    assert refills("sm_90", True, stages) == 1


@pytest.mark.parametrize(("target", "summed", "stages"), [("sm_90", False, 3), ("sm_90", True, 1), ("sm_80", True, 3)])
def test_the_race_takes_hopper_a_second_use_and_several_stages(target, summed, stages):
    assert refills(target, summed, stages) == 0
