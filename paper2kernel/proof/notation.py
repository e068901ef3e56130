"""How to write terms. Names are LaTeX, indices start at 0, and every range is half-open, as in Python."""

import inspect
import math
import re
from collections.abc import Callable
from functools import reduce
from numbers import Integral
from operator import and_
from typing import Any

from .core.terms import Definition, Operand, Symbol, Term, apply, bind, index_symbol, lift, require
from .domains import domain_of
from .functions import exp as exp
from .functions import exp2 as exp2
from .functions import log as log
from .functions import log2 as log2
from .matrices.axes import Axis, axes_of
from .matrices.functions import gradient
from .matrices.named import defined, looped
from .matrices.terms import MatrixTerm, bound, chosen, entrywise
from .spelling import ranged


def indices(names: str) -> tuple[Term, ...]:
    """Integer variables to sum over, define by or do induction on: `i, j = indices("i j")`."""
    commas = r",(?![^{]*\})"  # but for those inside a subscript
    return tuple(Symbol(name, "index")[()] for name in re.sub(commas, " ", names).split())


def Size(name: str) -> Term:
    """Any integer from 1 up."""
    return Symbol(name, "size")[()]


def Real(name: str, domain: str = "real") -> Term:
    """Any real number, or any in a domain such as "positive", "nonnegative" or "(0, 1]"."""
    return Symbol(name, domain_of(domain))[()]


def Array(name: str, rank: int = 1, domain: str = "real") -> Symbol:
    """Any array with `rank` indices. Its domain is one of a `Real`'s, "integer", "size" or "bit" (0 or 1)."""
    cure = 'write Array("x", 1, "positive") for a domain. An array has no sizes, but a Matrix has'
    require(isinstance(rank, Integral), "the rank of {} is how many indices it takes, not {!r}: {}", name, rank, cure)
    return Symbol(name, domain_of(domain), rank)


def Edges(name: str) -> Symbol:
    """Any split into blocks: b[0] = 0 < b[1] < b[2] < ..., where block t is b[t] <= i < b[t + 1]."""
    return Symbol(name, "edges", 1)


def define(name: str, parameters: Term | tuple[Term, ...], body: Operand) -> Any:
    """Name an array, `define("S", (i, j), number)`, or a matrix for each t, `define("S^{(@)}", t, matrix)`.

    Each @ in the name shows one index.
    """
    if isinstance(body, MatrixTerm):
        return defined(name, parameters_of(parameters), body)
    definition = Definition(parameters_of(parameters), lift(body))
    return Symbol(name, definition.domain, len(definition.parameters), definition)


def named(name: str, body: Operand) -> Any:
    """Name a single number, or a single matrix."""
    symbol = define(name, (), body)
    return symbol if symbol.rank else symbol[()]


def loop(
    name: str,
    parameters: Term | tuple[Term, ...],
    *,
    start: Operand | float,
    step: Callable[[Any], Operand],
    shape: Axis | Operand | tuple[Axis | Operand, Axis | Operand] | None = None,
) -> Any:
    """Name a loop's state: `loop("m", j, start=-inf, step=lambda m: Max(m[j], x[j]))` gives m[0] and m[j + 1].

    The first parameter counts the passes, and the step may read any pass up to it. Minus infinity is allowed as a start
    if the first pass gets rid of it.
    With `shape=(rows, columns)` the state is a matrix, and with `shape=rows` a column.
    """
    symbols = parameters_of(parameters)
    require(len(symbols) > 0, "the loop {} needs an index that counts its passes", name)
    cure = "write step=lambda h: ..., and read the pass as h[n], with the loop's own index"
    require(_takes_one_argument(step), "the step of {} takes the state alone: {}", name, cure)
    first = None if start == -math.inf else lift(start)  # type: ignore[arg-type]  # lift refuses any other float
    if shape is not None:
        axes = axes_of(*shape) if isinstance(shape, tuple) else axes_of(shape)
        return _backward_looking(looped(name, symbols, axes, first, step))
    itself = Symbol(name, "real", len(symbols), serial=-1)
    body = lift(step(itself))
    require(not any(isinstance(part, MatrixTerm) for part in (first, body)), "{} is a matrix: give its `shape`", name)
    return _backward_looking(Symbol(name, "real", len(symbols), Definition(symbols, body, itself, first)))


def _takes_one_argument(step: Callable[..., Any]) -> bool:
    try:
        return bool(inspect.signature(step).bind(None))
    except TypeError:
        return False


def _backward_looking(state: Any) -> Any:
    """The core checks each read when it meets the loop. The commonest slip is refused at once."""
    n = state.definition.parameters[0][()]
    for count in (part.args[0] for part in state.definition.body.walk() if part.value == state.definition.itself):
        is_ahead = count.op == "add" and count.args[0] == n and count.args[1].op == "number" and count.args[1].value > 0
        require(not is_ahead, "a loop may read itself only at {} and before, not at {}", n, count)
    return state


def parameters_of(parameters: Term | tuple[Term, ...]) -> tuple[Symbol, ...]:
    listed = parameters if isinstance(parameters, tuple | list) else (parameters,)
    for p in listed:
        cure = "for a function of a real number, write a Python function"
        require(not isinstance(p, Term) or p.sort != "r", "{} is no Index: {}", p, cure)
    return tuple(map(index_symbol, listed))


def _bind(op: str, index: Term, low: Operand, high: Operand, body: Operand) -> Any:
    cure = "a range holds integers, and a theorem is about every value of a Real anyway"
    require(not isinstance(index, Term) or index.sort != "r", "{} is no Index: {}", index, cure)
    return bound(op, index, low, high, body) if isinstance(body, MatrixTerm) else bind(op, index, low, high, body)


@ranged
def Sum(index: Term, low: Operand, high: Operand, body: Operand) -> Any:
    """The sum over low <= index < high, which is 0 if there is no such index."""
    return _bind("sum", index, low, high, body)


@ranged
def Prod(index: Term, low: Operand, high: Operand, body: Operand) -> Any:
    """The product over low <= index < high, which is 1 if there is no such index. Of columns, entry by entry."""
    cure = "write a loop whose step multiplies with @ or with *, or diag(Prod(...)) of a column"
    is_matrix = isinstance(body, MatrixTerm) and all(body.axes)
    require(not is_matrix, "a Prod of {} would read as a product of matrices, which has an order: {}", body, cure)
    return _bind("prod", index, low, high, body)


def BigMax(index: Term, low: Operand, high: Operand, body: Operand) -> Term:
    """The maximum over low <= index < high, which must not be empty."""
    return _bind("bigmax", index, low, high, body)


def BigMin(index: Term, low: Operand, high: Operand, body: Operand) -> Term:
    """The minimum over low <= index < high, which must not be empty."""
    return -BigMax(index, low, high, -lift(body))


@entrywise
def Max(a: Operand, b: Operand, *others: Operand) -> Term:
    """The greatest of two numbers or more."""
    return Max(Max(a, b), *others) if others else apply("max", a, b)


@entrywise
def Min(a: Operand, b: Operand, *others: Operand) -> Term:
    """The least of two numbers or more."""
    return Min(Min(a, b), *others) if others else -Max(-lift(a), -lift(b))


LOG2_E = 1 / log(2)


def ceil_div(a: Operand, b: Operand) -> Term:
    """The ceiling of a / b, for integers with b > 0. Its floor is `a // b`."""
    return (lift(a) + b - 1) // b


def where(condition: Term, a: Operand, b: Operand) -> Any:
    """a if the condition holds, and otherwise b."""
    if any(isinstance(operand, MatrixTerm) for operand in (condition, a, b)):
        return chosen(condition, a, b)
    return apply("where", condition, a, b)


def indicator(condition: Term) -> Any:
    """1 if the condition holds, and otherwise 0."""
    return where(condition, 1, 0)


def delta(i: Operand, k: Operand) -> Term:
    """Kronecker's delta: 1 if i = k, and otherwise 0."""
    return indicator(Eq(i, k))


def diff(term: Operand, entry: Term) -> Any:
    """The partial derivative with respect to an entry of an array, which may be a defined one, or to a whole matrix."""
    return gradient(term, entry) if isinstance(entry, MatrixTerm) else apply("diff", term, entry)


@entrywise
def Eq(a: Operand, b: Operand) -> Term:
    """The proposition a = b. Propositions combine with &, | and ~."""
    return apply("eq", a, b)


def within(index: Operand, size: Operand) -> Term:
    """The proposition 0 <= index < size."""
    return (lift(0) <= index) & (lift(index) < size)


def ForAll(index: Term, low: Operand, high: Operand, proposition: Term) -> Term:
    """The proposition holds for every low <= index < high."""
    return _bind("forall", index, low, high, proposition)


def All(*propositions: Term) -> Term:
    """Every one of the propositions holds."""
    return reduce(and_, propositions)
