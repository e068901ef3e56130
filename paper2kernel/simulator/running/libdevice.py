"""NVIDIA's library of mathematical functions, which a kernel calls by symbols such as `__nv_tanhf`."""

import re
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from ..errors import Unsupported
from ..numbers.domain import Domain
from ..numbers.floats import FUNCTIONS
from .integers import INTEGER_OPERATIONS, from_float, unsigned
from .ir import Array, Operation

_OTHER_NAMES = {
    **{f"{kind}{name}_rn": name for kind in "fd" for name in ("add", "sub", "mul", "div", "rcp", "sqrt", "rsqrt")},
    "fma_rn": "fma",
    "fmaf_rn": "fma",
    "fdivide": "div",
    "fabs": "abs",
    "fmod": "rem",
    "nearbyint": "rint",
    "scalbn": "ldexp",
}
_ROUNDINGS = {"rn": "rint", "rz": "trunc", "rd": "floor", "ru": "ceil", "llrint": "rint", "llround": "round"}


def _bits(x: Array) -> Array:
    """Along a new last axis, from the lowest."""
    return unsigned(np.asarray(x))[..., None] >> np.arange(8 * x.dtype.itemsize, dtype=f"u{x.dtype.itemsize}") & 1


_ON_INTEGERS: dict[str, Any] = {
    **dict.fromkeys(("abs", "llabs"), np.abs),
    **dict.fromkeys(("popc", "popcll"), lambda x: _bits(x).sum(-1)),
    **dict.fromkeys(("clz", "clzll"), lambda x: (_bits(x)[..., ::-1].cumsum(-1) == 0).sum(-1)),
    **dict.fromkeys(("ffs", "ffsll"), lambda x: (_bits(x).argmax(-1) + 1) * (x != 0)),
    **dict.fromkeys(("umulhi", "umul64hi"), INTEGER_OPERATIONS["tt.mulhiui"]),
    "mulhi": lambda a, b: a.astype(np.int64) * b >> 32,
}


def function(op: Operation, domain: Domain) -> Callable[..., Array]:
    """tt.extern_elementwise."""
    symbol, (source, *_, result) = op.attribute("symbol"), op.types
    name = re.sub(r"^__nv_(fast_)?", "", symbol)

    def call(name: str) -> Callable[..., Array]:
        return domain.function(name, op.location)

    def floats(x: Array) -> Array:
        return domain.constant(np.asarray(x).astype(source.dtype if source.is_float else result.dtype))

    if name in _ON_INTEGERS:
        return lambda *operands: np.asarray(_ON_INTEGERS[name](*operands)).astype(result.dtype)
    if test := re.fullmatch(r"(?:is)?(nan|inf|finite|signbit)[fd]", name):
        infinity, magnitude = floats(np.inf), call("abs")
        tests = {
            "nan": lambda x: ~call("eq")(x, x),
            "inf": lambda x: call("eq")(magnitude(x), infinity),
            "finite": lambda x: call("lt")(magnitude(x), infinity),
            "signbit": lambda x: np.signbit(domain.concrete(x, source.dtype)),
        }
        return lambda x: np.asarray(tests[test[1]](x)).astype(result.dtype)
    if rounding := re.fullmatch(r"(?:float|double)2(?:int|ll)_(r[nzdu])|(llrint|llround)f?", name):
        whole = FUNCTIONS[_ROUNDINGS[rounding[1] or rounding[2]]]
        return lambda x: from_float(whole(domain.concrete(x, source.dtype)), result.dtype)
    if re.fullmatch(r"u?(int|ll)2(float|double)_rn", name):
        return lambda x: floats(unsigned(x) if name[0] == "u" else x)
    if "_as_" in name and source.is_float:
        return lambda x: np.asarray(domain.concrete(x, source.dtype)).view(result.dtype)
    if "_as_" in name:
        return lambda x: domain.constant(np.asarray(x).view(result.dtype))
    for stem in (name, name.removesuffix("f")):  # an f marks the version for fp32
        stem = _OTHER_NAMES.get(stem, stem)
        if stem in ("powi", "ldexp"):
            return lambda x, n: call(stem.removesuffix("i"))(x, floats(n))
        if re.fullmatch(r"r?(norm[34]d|hypot)", stem):
            finish = call("rcp") if stem[0] == "r" else np.asarray
            return lambda *operands: finish(reduce(call("hypot"), operands))
        if stem in FUNCTIONS:
            return call(stem)
    raise Unsupported(f"the simulator does not know libdevice's {name}")
