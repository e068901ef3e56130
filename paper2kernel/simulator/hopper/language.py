"""The model's stand-in for `gluon.language`: what it lacks is refused."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import triton.language as tl

from . import units, values
from .memory import Pointer
from .ordering import current
from .values import NUMPY, Tensor, apply

int32, uint32, int64, uint64, float32 = tl.int32, tl.uint32, tl.int64, tl.uint64, tl.float32
PropagateNan = tl.PropagateNan
allocate_shared_memory, warp_specialize = units.allocate_shared_memory, units.warp_specialize
load, store, thread_barrier, barrier = Pointer.load, Pointer.store, units.thread_barrier, units.thread_barrier
static_range = range

abs, log, log2 = partial(apply, np.abs), partial(apply, np.log), partial(apply, np.log2)
exp = partial(apply, np.exp)
exp2, where, to_tensor = partial(apply, values.exp2), partial(apply, np.where), partial(apply, np.asarray)
fma = partial(apply, lambda a, b, c: np.float64(a) * b + c)


def __getattr__(name: str) -> Callable[..., None]:
    if name.endswith("Layout"):
        return lambda *arguments, **options: None
    raise AttributeError(f"the model has no gl.{name}")


def convert_layout(x: Tensor, layout: None, assert_trivial: bool = False) -> Tensor:
    return x


def program_id(axis: int) -> Tensor:
    return to_tensor((current().program.number, 0, 0)[axis])


def num_programs(axis: int) -> Tensor:
    return to_tensor((*current().program.launch.grid, 1, 1)[axis])


def split(x: Tensor) -> tuple[Tensor, Tensor]:
    return x[..., 0], x[..., 1]


def full(shape: Sequence[int], value: float, dtype: tl.dtype, layout: None) -> Tensor:
    return Tensor(np.full(shape, value, NUMPY[dtype]))


def full_like(x: Tensor, value: float) -> Tensor:
    return full(x.shape, value, x.dtype, None)


def zeros(shape: Sequence[int], dtype: tl.dtype, layout: None) -> Tensor:
    return full(shape, 0, dtype, layout)


def arange(start: int, end: int, layout: None) -> Tensor:
    return Tensor(np.arange(start, end, dtype=np.int32))


def cdiv(a: Tensor, b: Tensor) -> Tensor:
    return (a + b - 1) // b


def minimum(a: Tensor, b: Tensor, propagate_nan: tl.PropagateNan = tl.PropagateNan.NONE) -> Tensor:
    return apply(np.minimum if propagate_nan == tl.PropagateNan.ALL else np.fmin, a, b)


def maximum(a: Tensor, b: Tensor, propagate_nan: tl.PropagateNan = tl.PropagateNan.NONE) -> Tensor:
    return apply(np.maximum if propagate_nan == tl.PropagateNan.ALL else np.fmax, a, b)


def sum(x: Tensor, axis: int) -> Tensor:
    return Tensor(x.array.sum(axis, x.array.dtype))


def min(x: Tensor, axis: int) -> Tensor:
    return Tensor(np.fmin.reduce(x.array, axis))


def max(x: Tensor, axis: int) -> Tensor:
    return Tensor(np.fmax.reduce(x.array, axis))


def inline_asm_elementwise(
    asm: str, constraints: str, args: Sequence[Tensor], dtype: tl.dtype, is_pure: bool, pack: int
) -> Any:
    if found := re.fullmatch(r"bar\.(sync|arrive) (\d+), 256;", asm):
        return units.named_barrier(int(found[2]), wait=found[1] == "sync")
    match asm, pack:
        case "cp.async.bulk.wait_group 0;", _:
            return units.wait_for_landing()
        case "ex2.approx.ftz.f32 $0, $1;", 1:
            return exp2(*args)
        case "rcp.approx.ftz.f32 $0, $1;", 1:
            return apply(np.reciprocal, *args)
        case "cvt.rn.f16x2.f32 $0, $3, $2; mov.b32 $1, 0;", 2:
            return Tensor(values.pack(args[0].array, tl.float16))
        case "cvt.rn.bf16x2.f32 $0, $3, $2; mov.b32 $1, 0;", 2:
            return Tensor(values.pack(args[0].array, tl.bfloat16))
        case "mov.b32 $0, $1;", 2:
            return Tensor(values.unpack(args[0].array, dtype))
    raise NotImplementedError(f"the model does not know the instruction {asm!r} on {pack} elements at a time")
