"""Formulas in matrices. Each operation checks its operands' shapes when it is written."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cached_property, wraps
from itertools import combinations
from typing import Any, NoReturn

from ..core.terms import Operand, ProofError, Symbol, Term, apply, assign, fresh, index_symbol, lift, require
from ..limits import at_most, room
from ..spelling import Misspelled
from .axes import Axes, Axis, described, indices_of, unlike

OPERATIONS = 900  # in one formula, written out
HOLES = tuple(fresh(name, "real") for name in "abcd")  # where a function of numbers takes its operands' entries
Position = tuple[Any, Any]  # a row and a column. Where a matrix lacks an axis, that one is not read.


class MatrixTerm(Term):
    """A matrix, a column, a row, or a proposition about each entry of some.

    It is a `Term` only so that Python asks it first in `tau * Q`. Its sort is one that no operation of the core takes.
    """

    args: tuple[MatrixTerm, ...]
    axes: Axes
    is_proposition: bool

    __reduce__ = object.__reduce__  # type: ignore[assignment]
    __eq__, __hash__ = object.__eq__, object.__hash__

    def __init__(self, op: str, axes: Axes, *args: MatrixTerm, value: Any = None, is_proposition: bool = False) -> None:
        size = 1 + sum(arg.size for arg in args)
        at_most(size, OPERATIONS, "operations in a formula of matrices")
        symbols = frozenset().union(*(arg.symbols for arg in args))
        if op == "binder":
            symbols -= {value[1].index.value}
        symbols = symbols.union(*(term.symbols for term in _terms_in((value, axes)))) - {*HOLES}
        vars(self).update(op=op, axes=axes, args=args, value=value, is_proposition=is_proposition, sort="m", loose=0)
        vars(self).update(size=size, symbols=symbols | {value} if op == "name" else symbols)

    def __repr__(self) -> str:
        from .printing import shown

        return shown(self, as_latex=False)

    @property
    def shape(self) -> NoReturn:
        raise Misspelled(f"{self} has no shape: write the sizes that you declared it with")

    @property
    def is_number(self) -> bool:
        return self.axes == (None, None)

    @cached_property
    def position(self) -> Position:
        """The indices of the entry that stands for all: those of its axes, unless the formula uses them otherwise."""
        return indices_of(self.axes, self.symbols)

    @cached_property
    def term(self) -> Term:
        """That entry: what the core is given."""
        return self.entry(*self.position)

    @property
    def ranges(self) -> list[Term]:
        """The hypotheses that this entry lies inside the matrix."""
        if self.op == "and":
            return list(dict.fromkeys(p for part in self.args for p in part.ranges))
        return [axis.covers(index) for axis, index in zip(self.axes, self.position, strict=True) if axis]

    @room()
    def entry(self, row: Any, column: Any) -> Term:
        from .entries import entry

        return entry(self, row, column)

    def walk(self) -> Iterator[MatrixTerm]:
        waiting = [self]
        while waiting:
            yield (part := waiting.pop())
            waiting += reversed(part.args)

    def indexed_like(self, other: MatrixTerm) -> MatrixTerm:
        """The same matrix, whose entry is named by the other's indices."""
        if self.is_number or other.is_number:
            return self
        rows, columns = (a and Axis(i, a.high, a.low) for a, i in zip(self.axes, other.position, strict=True))
        return MatrixTerm(self.op, (rows, columns), *self.args, value=self.value)

    @room()
    def assigned(self, symbols: tuple[Symbol, ...], values: tuple[Term, ...]) -> MatrixTerm:
        """With these terms in the place of these numbers and indices."""
        if self.symbols.isdisjoint(symbols):
            return self
        args, value = self.args, self.value
        if self.op == "binder":  # move its index out of the way
            name, span = value
            taken = self.symbols.union(symbols, *(term.symbols for term in values))
            value = name, Axis(unlike(span.index, taken), span.high, span.low)
            args = (args[0].assigned((span.index.value,), (value[1].index,)),)
        axes, value = put((self.axes, value), symbols, values)
        args = tuple(arg.assigned(symbols, values) for arg in args)
        return MatrixTerm(self.op, axes, *args, value=value, is_proposition=self.is_proposition)

    @property
    def T(self) -> MatrixTerm:
        return MatrixTerm("transpose", self.axes[::-1], matrix_of(self))

    def __matmul__(self, other: Operand) -> MatrixTerm:
        a, b = matrix_of(self), matrix_of(other)
        if a.axes[1] != b.axes[0]:
            raise _misfit("multiply", a, b, "the columns of the first must be the rows of the second")
        return MatrixTerm("product", (a.axes[0], b.axes[1]), a, b)

    def __getitem__(self, picks: Any) -> Any:
        """An entry, a row, a column or a block, as in numpy. A row or a column takes one index."""
        picks, present = picks if isinstance(picks, tuple) else (picks,), [axis for axis in self.axes if axis]
        require(0 < len(picks) <= len(present), "{} is {}: it takes {} indices", self, self.described, len(present))
        waiting = iter([*picks, slice(None)])
        cut = tuple(axis and _picked(axis, next(waiting)) for axis in self.axes)
        rows, columns = (pick if isinstance(pick, Axis) else None for pick in cut)
        if cut == self.axes:
            return self
        if rows is columns is None:
            return matrix_of(self).entry(*cut)
        return MatrixTerm("part", (rows, columns), matrix_of(self), value=cut)

    def __pow__(self, power: Operand) -> MatrixTerm:
        cure = "write A @ A or A * A for a power, sqrt(A) for a root, or inverse(name, ...) if it is unit triangular"
        require(self.op == "diag" and power == -1, "of all powers of matrices, only diag(v) ** -1 is known: {}", cure)
        return MatrixTerm("inverse", self.axes, *self.args)

    @property
    def described(self) -> str:
        return described(self.axes)

    def _refuse(self, *_: object) -> NoReturn:
        raise ProofError(f"matrices have no //, %, | or ~: use the entries of {self}")

    __floordiv__ = __rfloordiv__ = __mod__ = __rmod__ = __or__ = __ror__ = __invert__ = _refuse

    # fmt: off
    def __add__(self, other: Operand) -> MatrixTerm: return mapped(Term.__add__, self, other)
    def __sub__(self, other: Operand) -> MatrixTerm: return mapped(Term.__sub__, self, other)
    def __mul__(self, other: Operand) -> MatrixTerm: return mapped(Term.__mul__, self, other)
    def __truediv__(self, other: Operand) -> MatrixTerm: return mapped(Term.__truediv__, self, other)
    def __radd__(self, other: Operand) -> MatrixTerm: return mapped(Term.__add__, other, self)
    def __rsub__(self, other: Operand) -> MatrixTerm: return mapped(Term.__sub__, other, self)
    def __rmul__(self, other: Operand) -> MatrixTerm: return mapped(Term.__mul__, other, self)
    def __rtruediv__(self, other: Operand) -> MatrixTerm: return mapped(Term.__truediv__, other, self)
    def __rmatmul__(self, other: Operand) -> MatrixTerm: return matrix_of(other).__matmul__(self)
    def __neg__(self) -> MatrixTerm: return mapped(Term.__neg__, self)
    def __le__(self, other: Operand) -> MatrixTerm: return mapped(Term.__le__, self, other)
    def __lt__(self, other: Operand) -> MatrixTerm: return mapped(Term.__lt__, self, other)
    def __ge__(self, other: Operand) -> MatrixTerm: return mapped(Term.__le__, other, self)
    def __gt__(self, other: Operand) -> MatrixTerm: return mapped(Term.__lt__, other, self)
    def __and__(self, other: Term) -> MatrixTerm: return _both(self, other)
    def __rand__(self, other: Term) -> MatrixTerm: return _both(other, self)
    # fmt: on


def matrix_of(value: Operand, *, is_proposition: bool = False) -> MatrixTerm:
    """A matrix as it is, and a number as a matrix with no axes."""
    if isinstance(value, Symbol) and not isinstance(value, MatrixTerm):
        raise ProofError(f"{value.name} is not one matrix: give its index, or declare its shape with Matrix")
    if not isinstance(term := lift(value), MatrixTerm):
        term = MatrixTerm("scalar", (None, None), value=term, is_proposition=term.sort == "p")
    wanted = "a proposition" if is_proposition else "a matrix or a number"
    require(term.is_proposition == is_proposition, "{} is not {}", term, wanted)
    return term


def plain(value: Any) -> Any:
    """What the core is given for a formula, whether or not it has matrices in it."""
    return value.term if isinstance(value, MatrixTerm) else value


def mapped(function: Callable[..., Term], *operands: Operand) -> MatrixTerm:
    """A function of numbers, entry by entry. A number, a column or a row is repeated to fit, but only a number in a
    comparison."""
    at_most(len(operands), len(HOLES), "matrices in one Max or Min")
    args, template = [matrix_of(each) for each in operands], function(*(h[()] for h in HOLES[: len(operands)]))
    for a, b in combinations(args, 2):
        if template.sort == "p" and a.axes != b.axes and not (a.is_number or b.is_number):
            raise _misfit("compare", a, b, "they must have the same rows and columns")
        if any(x and y and x != y for x, y in zip(a.axes, b.axes, strict=True)):
            raise _misfit("combine", a, b, "entry by entry, rows must meet rows and columns columns")
    rows, columns = (next((arg.axes[n] for arg in args if arg.axes[n]), None) for n in (0, 1))
    return MatrixTerm("map", (rows, columns), *args, value=template, is_proposition=template.sort == "p")


def chosen(condition: Term, a: Operand, b: Operand) -> MatrixTerm:
    """a where a comparison holds, and b elsewhere."""
    test = matrix_of(condition, is_proposition=True)
    if test.op == "scalar":
        return mapped(lambda x, y: apply("where", condition, x, y), a, b)
    require(test.op == "map", "only a single comparison of matrices can choose between entries, not {}", test)
    if (a, b) == (1, 0):  # an indicator
        return mapped(lambda *_: apply("where", test.value, 1, 0), *test.args)
    return mapped(lambda *holes: apply("where", test.value, *holes[2:]), *test.args, a, b)


def entrywise(function: Callable[..., Term]) -> Callable[..., Any]:
    """Let a function of numbers take matrices too."""

    @wraps(function)
    def either(*operands: Operand, **by_name: Operand) -> Term:
        if any(isinstance(operand, MatrixTerm) for operand in operands) and not by_name:
            return mapped(function, *operands)
        return function(*operands, **by_name)

    return either


def bound(name: str, index: Term, low: Operand, high: Operand, body: MatrixTerm) -> MatrixTerm:
    """A sum or a maximum of matrices, or a proposition about each of them."""
    matrix_of(body, is_proposition=name == "forall")
    varies = any(index_symbol(index) in end.symbols for part in conjuncts(body) for end in _terms_in(part.axes))
    require(not varies, "the shape of {} changes with {}", body, index)
    if body.op == "and":
        return _both(*(bound(name, index, low, high, part) for part in body.args))
    return MatrixTerm("binder", body.axes, body, value=(name, Axis(index, high, low)), is_proposition=name == "forall")


def conjuncts(statement: MatrixTerm) -> list[MatrixTerm]:
    return [each for part in statement.args for each in conjuncts(part)] if statement.op == "and" else [statement]


def put(item: Any, symbols: tuple[Symbol, ...], values: tuple[Term, ...]) -> Any:
    """Assign in a term, an axis, or a tuple of them."""
    if isinstance(item, tuple):
        return tuple(put(each, symbols, values) for each in item)
    if isinstance(item, Axis):
        return Axis(item.index, *put((item.high, item.low), symbols, values))
    return assign(item, symbols, values) if isinstance(item, Term) else item


def _terms_in(item: Any) -> list[Term]:
    if isinstance(item, tuple):
        return [term for each in item for term in _terms_in(each)]
    return [item.low, item.high] if isinstance(item, Axis) else [item] if isinstance(item, Term) else []


def _both(a: Term, b: Term) -> MatrixTerm:
    parts = (matrix_of(part, is_proposition=True) for part in (a, b))
    return MatrixTerm("and", (None, None), *parts, is_proposition=True)


def _picked(axis: Axis, pick: Any) -> Axis | Term:
    if not isinstance(pick, slice):
        require(lift(pick).sort == "i", "{} is not an integer", pick)
        require(lift(pick).op != "number" or lift(pick).value >= 0, "there is no row or column {}: count from 0", pick)
        return lift(pick)
    require(pick.step is None, "a block of a matrix takes no step")
    return Axis(
        axis.index, axis.high if pick.stop is None else pick.stop, axis.low if pick.start is None else pick.start
    )


def _misfit(verb: str, a: MatrixTerm, b: MatrixTerm, rule: str) -> ProofError:
    return ProofError(f"cannot {verb} {a}, which is {a.described}, and {b}, which is {b.described}: {rule}")
