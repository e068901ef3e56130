"""libdevice's functions on floats, against PyTorch's."""

import pytest
import torch
import triton
import triton.language as tl
from triton.language.extra import libdevice

from paper2kernel.simulator import Unsupported, simulate

P, X = torch.tensor([0.1, 0.35, 0.5, 0.9]), torch.tensor([-2.5, -0.3, 1.5, 3.2])
ODD, WHOLE = torch.tensor([torch.nan, -torch.inf, -0.0, 1.0]), torch.tensor([0, 1, 12, -1], dtype=torch.int32)
SAME = "tan asin acos atan sinh cosh asinh atanh log10 erfc erfinv lgamma trunc"
CASES = {
    **{name: (getattr(torch, name)(P), P) for name in SAME.split()},
    **{name: (getattr(torch, name)(X, P), X, P) for name in ("atan2", "hypot", "fmod", "nextafter")},
    **{name: (getattr(torch, name)(ODD), ODD) for name in ("isnan", "isinf", "signbit")},
    "finitef": (ODD.isfinite(), ODD),
    "copysign": (P.copysign(X), P, X),
    "pow": (X**WHOLE, X, WHOLE),
    "ldexp": (X * 2.0**WHOLE, X, WHOLE),
    "round": ([-3, 0, 2, 3], X),
    "rint": ([-2, 0, 2, 3], X),
    "llrint": ([-2, 0, 2, 3], X),
    "float2int_rd": ([-3, -1, 1, 3], X),
    "float_as_int": (X.view(torch.int32), X),
    "int2float_rn": (WHOLE, WHOLE),
    "saturatef": (X.clamp(0, 1), X),
    "fast_dividef": (X / P, X, P),
    "fast_exp10f": (10**X, X),
    "rcp_rn": (1 / X, X),
    "rhypot": (1 / X.hypot(P), X, P),
    "normcdf": (torch.special.ndtr(X), X),
    "erfcx": (torch.special.erfcx(X), X),
    "cyl_bessel_i1": (torch.special.i1(X), X),
    "y0": (torch.special.bessel_y0(P), P),
    "cospi": ((X.double() * torch.pi).cos(), X),
    "popc": ([0, 1, 2, 32], WHOLE),
    "clz": ([32, 31, 28, 0], WHOLE),
    "ffs": ([0, 1, 3, 1], WHOLE),
}


@triton.jit
def call(Y, A, B, NAME: tl.constexpr):
    i = tl.arange(0, 4)
    if B is None:
        tl.store(Y + i, getattr(libdevice, NAME)(tl.load(A + i)))
    else:
        tl.store(Y + i, getattr(libdevice, NAME)(tl.load(A + i), tl.load(B + i)))


def called(name, a, b=None):
    y = torch.empty(4, dtype=torch.float64)
    with simulate():
        call[(1,)](y, a, b, name)
    return y


@pytest.mark.parametrize("name", CASES)
def test_a_function_gives_pytorchs_values(name):
    wanted, *operands = CASES[name]
    torch.testing.assert_close(called(name, *operands), torch.as_tensor(wanted).double(), rtol=1e-5, atol=1e-6)


def test_one_that_is_missing_is_named():
    with pytest.raises(Unsupported, match="libdevice's fadd_rz"):
        called("add_rz", X, P)
