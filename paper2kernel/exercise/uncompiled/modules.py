"""The modules that an answer gets when it imports `torch`, `triton` and `triton.language`."""

from collections.abc import Callable, Mapping
from functools import partial
from types import ModuleType
from typing import Any, NoReturn

import numpy as np

from . import language, statements, tensors
from .blocks import BOOL, Block, DType, constant
from .launching import Kernel
from .program import current, lacking
from .source import Constexpr

_TYPES = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64", "float16", "float32", "float64"]

LEFT_OUT = str.split("""
    add advance associative_scan atomic_and atomic_cas atomic_or atomic_xchg atomic_xor bfloat16 bitonic_merge
    block_type broadcast cat condition const constexpr_type cumprod div_rn dot_scaled extra fdiv flip float8e4b15
    float8e4b8 float8e4nv float8e5 float8e5b16 gather histogram inline_asm_elementwise interleave join
    load_tensor_descriptor make_block_ptr make_tensor_descriptor map_elementwise mul pair_uniform_to_normal philox
    philox_impl pi32_t pointer_type rand rand4x randint randint4x randn randn4x reduce reduce_or slice sort split
    sqrt_rn store_tensor_descriptor sub swizzle2d target_info tensor_descriptor topk tuple uint_to_uniform_float
    umulhi view void xor_sum TRITON_MAX_TENSOR_NUMEL
""")
"""Triton has these. To use one is no mistake, so the answer is "not run"."""

_LEFT_OUT_OF_TRITON = ("autotune", "heuristics", "Config", "constexpr_function", "runtime", "testing", "tools")


def _module(name: str, members: Mapping[str, Any], missing: Callable[[str], Any]) -> ModuleType:
    def look_up(member: str) -> Any:
        if member.startswith("_") or (found := missing(member)) is None:
            raise AttributeError(f"module {name!r} has no attribute {member!r}")
        return found

    module = ModuleType(name)
    vars(module).update(members, __getattr__=look_up)
    return module


def _lacks(prefix: str, names: Any, name: str) -> None:
    if name in names:
        raise lacking(f"`{prefix}.{name}`")


def _in_a_kernel(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    def checked(*arguments: Any, **keywords: Any) -> Any:
        current()
        try:
            return function(*arguments, **keywords)
        except TypeError as error:  # Python names the function that stands in
            _, is_about_arguments, rest = str(error).partition("() ")
            raise TypeError(f"{name}() {rest}") if is_about_arguments else error from None

    return checked


class _Refused:
    """Any other name in `torch`, such as `torch.softmax` or `torch.nn.functional.softmax`."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, name: str) -> "_Refused":
        return _Refused(name)

    def __call__(self, *arguments: Any, **keywords: Any) -> NoReturn:
        tensors.refuse(self._name)


def _torch_lacks(name: str) -> _Refused:
    _lacks("torch", ["bfloat16"], name)
    return _Refused(name)


def jit(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    if options:
        raise lacking("`triton.jit` with options")
    return Kernel(function) if function else jit


def cdiv(x: int, y: int) -> int:
    return (constant(x) + constant(y) - 1) // y


def next_power_of_2(n: int) -> int:
    return n and 1 << (constant(n) - 1).bit_length()


_FUNCTIONS = {name: _in_a_kernel(name, function) for name, function in language.FUNCTIONS.items()}
_MATH = _module(
    "triton.language.math",
    {name: _FUNCTIONS[name] for name in (*language.MATHEMATICAL, "abs", "fma")},
    partial(_lacks, "tl.math", ("div_rn", "fdiv", "sqrt_rn", "umulhi")),
)
_LANGUAGE = _module(
    "triton.language",
    {
        **_FUNCTIONS,
        **{name: DType(np.dtype(name)) for name in _TYPES},
        "int1": BOOL,
        "dtype": DType,
        "tensor": Block,
        "constexpr": Constexpr,
        "PropagateNan": language.PropagateNan,
        "range": statements.dynamic_range,
        "static_range": statements.static_range,
        "math": _MATH,
    },
    partial(_lacks, "tl", LEFT_OUT),
)
MODULES = {
    "torch": _module("torch", tensors.TORCH, _torch_lacks),
    "triton": _module(
        "triton",
        {"jit": jit, "cdiv": cdiv, "next_power_of_2": next_power_of_2, "language": _LANGUAGE},
        partial(_lacks, "triton", _LEFT_OUT_OF_TRITON),
    ),
    "triton.language": _LANGUAGE,
    "triton.language.math": _MATH,
}
