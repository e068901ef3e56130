"""What each operation without control flow means: `decode` turns one into a Python function of its operands.

Broadcasts are lazy. A value has the rank of its type, but an axis along which it is constant may keep length 1, so
numpy's own broadcasting does the work, and only operations that mix elements call `expand`.
"""

import ast
import operator
import re
from collections.abc import Callable

import numpy as np

from ..errors import SimulationError, Unsupported
from ..numbers.domain import Domain
from . import accesses, libdevice
from .integers import INTEGER_OPERATIONS, comparison, expand, from_float, signed, unsigned
from .ir import Array, Operation

Function = Callable[..., Array]

FLOAT_OPERATIONS = {
    **{f"arith.{name}f": name for name in ("add", "sub", "mul", "div", "rem", "neg", "maximum", "minimum")},
    **{f"math.{name}": name for name in ("exp", "exp2", "log", "log2", "sqrt", "rsqrt", "sin", "cos", "erf")},
    **{f"math.{name}": name for name in ("fma", "floor", "ceil")},
    "arith.maxnumf": "max",
    "arith.minnumf": "min",
    "math.absf": "abs",
    "tt.precise_divf": "div",
    "tt.precise_sqrt": "sqrt",
}

NO_EFFECT = {"gpu.barrier", "ttg.barrier"}

ON_MEMORY: dict[str, Callable[[Operation, Domain], Function]] = {
    "tt.load": accesses.load,
    "tt.store": accesses.store,
    "tt.atomic_rmw": accesses.atomic_rmw,
    "tt.atomic_cas": accesses.atomic_cas,
    "llvm.intr.assume": lambda op, _: lambda memory, x: memory.audit and memory.audit.hints.assume(x, op.location),
    "tt.get_program_id": lambda op, _: lambda memory: np.int32(memory.program["xyz".index(op.text[0])]),
    "tt.get_num_programs": lambda op, _: lambda memory: np.int32(memory.grid["xyz".index(op.text[0])]),
}
"""Operations whose function takes the launch's `Memory` before the operands."""


def decode(op: Operation, domain: Domain) -> Function:
    """The function that computes the operation's result, or a tuple if it has several."""
    if op.name in ON_MEMORY:
        return ON_MEMORY[op.name](op, domain)
    for family in (_arithmetic, _conversion, _rearrangement, _other):
        if function := family(op, domain):
            return function
    raise Unsupported(f"the simulator does not know the IR operation {op.name}")


def decode_deferred(op: Operation, domain: Domain) -> Function:
    """The same for an operation that `deferral.py` has found."""
    if op.name == "arith.cmpf":
        return _float_comparison(op, domain, "open ")
    where, usual = domain.function("where", op.location), decode(op, domain)

    def is_open(x: Array) -> bool:
        return np.asarray(x).dtype.kind not in "ib"

    def number(x: Array) -> Array:
        return x if is_open(x) else domain.constant(np.asarray(x, float))

    def run(first: Array, *others: Array) -> Array:
        if not any(map(is_open, (first, *others))):
            return usual(first, *others)
        if op.name in ("arith.addi", "arith.subi"):
            return domain.function(op.name[-4:-1], op.location)(number(first), *map(number, others))
        return first if op.name == "arith.sitofp" else where(first, *map(number, others or (1, 0)))

    return run


def _arithmetic(op: Operation, domain: Domain) -> Function | None:
    if op.name in ("arith.addi", "arith.subi") and op.types[0].element == "i1":
        return operator.xor
    if op.name in INTEGER_OPERATIONS:
        return INTEGER_OPERATIONS[op.name]
    if op.name in FLOAT_OPERATIONS:
        return domain.function(FLOAT_OPERATIONS[op.name], op.location)
    match op.name:
        case "arith.select":
            return np.where
        case "arith.cmpi":
            return comparison(op.text.partition(",")[0])
        case "arith.cmpf":
            return _float_comparison(op, domain)
        case "tt.addptr":
            size = np.int64(op.types[0].dtype.itemsize)
            return lambda pointer, offset: pointer + offset * size
        case "tt.clampf":
            names = ("maximum", "minimum") if op.attribute("propagateNan") == "all" else ("max", "min")
            larger, smaller = (domain.function(name, op.location) for name in names)
            return lambda x, low, high: smaller(larger(x, low), high)
        case "tt.extern_elementwise":
            return libdevice.function(op, domain)
        case "tt.dot":
            left, right, result = op.types
            if not result.is_float:
                return lambda a, b, c: expand(a, left.shape).astype(c.dtype) @ expand(b, right.shape) + c
            tf32 = op.attribute("inputPrecision") == "tf32"
            return lambda a, b, c: domain.dot(expand(a, left.shape), expand(b, right.shape), c, tf32)
    return None


def _float_comparison(op: Operation, domain: Domain, prefix: str = "") -> Function:
    """An ordered predicate (olt) is false for a NaN; an unordered one (uge) is the negation of an ordered one."""
    predicate = op.text.partition(",")[0]
    opposites = {"ueq": "one", "une": "oeq", "ult": "oge", "ule": "ogt", "ugt": "ole", "uge": "olt", "uno": "ord"}
    ordered = opposites.get(predicate, predicate)
    names = {"one": ("lt", "gt"), "ord": ("lt", "ge")}.get(ordered, (ordered[1:],))
    first, *others = (domain.function(prefix + name, op.location) for name in names)
    holds = (lambda a, b: first(a, b) | others[0](a, b)) if others else first
    return (lambda a, b: ~holds(a, b)) if predicate in opposites else holds


def _conversion(op: Operation, domain: Domain) -> Function | None:
    if len(op.types) != 2:
        return None
    source, target = op.types
    match op.name:
        case "tt.ptr_to_int" | "tt.int_to_ptr":
            return lambda x: x
        case "tt.bitcast" if source.is_pointer:
            return lambda x: x
        case "tt.bitcast" | "arith.bitcast":
            old, new = source.dtype, target.dtype
            read = (lambda x: domain.concrete(x, old)) if source.is_float else np.asarray
            write = domain.constant if target.is_float else np.asarray
            return lambda x: write(read(x).view(new))
        case "arith.extsi":
            return lambda x: signed(x).astype(target.dtype)
        case "arith.extui":
            return lambda x: unsigned(x).astype(target.dtype)
        case "arith.trunci":
            return lambda x: (x & 1 if target.element == "i1" else x).astype(target.dtype)
        case "arith.sitofp":
            return lambda x: domain.constant(signed(x).astype(target.dtype))
        case "arith.uitofp":
            return lambda x: domain.constant(unsigned(x).astype(target.dtype))
        case "arith.fptosi":
            return lambda x: from_float(domain.concrete(x, source.dtype), target.dtype)
        case "arith.fptoui":
            bits = target.dtype if target.element == "i1" else np.dtype(f"u{target.dtype.itemsize}")
            return lambda x: from_float(domain.concrete(x, source.dtype), bits).view(target.dtype)
        case "arith.extf" | "arith.truncf" | "tt.fp_to_fp":
            toward_zero = op.attribute("rounding") == "rtz"
            return lambda x: domain.convert(x, target.dtype, toward_zero)
    return None


def _rearrangement(op: Operation, domain: Domain) -> Function | None:
    if not op.types:
        return None
    before, after = op.types[0].shape, op.types[-1].shape
    match op.name:
        case "tt.splat":
            ones = (1,) * len(after)
            return lambda x: np.asarray(x).reshape(ones)
        case "tt.unsplat":
            return lambda x: x.reshape(())
        case "tt.broadcast":
            return lambda x: x
        case "tt.expand_dims":
            index = (slice(None),) * int(op.attribute("axis")) + (None,)
            return lambda x: x[index]
        case "tt.reshape":
            return lambda x: expand(x, before).reshape(after)
        case "tt.trans":
            order = [int(axis) for axis in re.findall(r"\d+", op.text.partition("array<i32:")[2].partition(">")[0])]
            return lambda x: x.transpose(order)
        case "tt.join":
            return lambda a, b: np.stack([expand(a, before), expand(b, before)], axis=-1)
        case "tt.split":
            return lambda x: (x[..., 0], x[..., -1])
        case "tt.cat":
            return lambda a, b: np.concatenate([expand(a, before), expand(b, before)])
        case "tt.gather":
            axis = int(op.attribute("axis"))
            return lambda x, indices: np.take_along_axis(expand(x, before), expand(indices, after), axis)
    return None


def _other(op: Operation, domain: Domain) -> Function | None:
    match op.name:
        case "arith.constant":
            value = _literal(op)
            value = domain.constant(value) if op.types and op.types[-1].is_float else value
            return lambda: value
        case "ub.poison":  # what Triton gives a variable on a path that never reads it
            (kind,) = op.types
            ones = (1,) * len(kind.shape)
            if kind.is_float and not kind.is_pointer:
                return lambda: expand(domain.undefined(kind.dtype, "a variable with no value", op.location), ones)
            return lambda: np.zeros(ones, np.int64 if kind.is_pointer else kind.dtype)
        case "tt.make_range":
            numbers = np.arange(int(op.attribute("start")), int(op.attribute("end")), dtype=np.int32)
            return lambda: numbers
        case "tt.print":
            shapes = [kind.shape for kind in op.types]
            return lambda *values: print(op.text.split('"')[1].strip(), *map(expand, values, shapes))
        case "tt.assert":

            def check(condition: Array) -> None:
                if not condition.all():
                    raise SimulationError("device_assert failed: " + op.text.split('"')[1])

            return check
    return None


def _literal(op: Operation) -> Array:
    text = op.text.partition(" : ")[0].removeprefix("dense<").removesuffix(">")
    value = ast.literal_eval(text.replace("true", "True").replace("false", "False"))
    if not op.types:
        return np.bool_(value)
    (kind,) = op.types
    if isinstance(value, str):  # a long list is printed as its bytes
        array = np.frombuffer(bytes.fromhex(value[2:]), kind.dtype)
    elif text.startswith("0x"):  # a float with no short decimal form is printed as its bits
        array = np.array(value, f"u{kind.dtype.itemsize}").view(kind.dtype)
    else:
        array = np.array(value).astype(kind.dtype)
    return array.reshape(kind.shape if array.size > 1 else (1,) * len(kind.shape))[()]
