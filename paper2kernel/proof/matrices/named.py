"""Matrices with names. Each is an ordinary array to the core, and works wherever that array does."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..core.terms import Definition, Operand, Symbol, Term, index_symbol, lift, require
from ..domains import domain_of
from .axes import Axes, Axis, axes_of, described, indices_of
from .terms import MatrixTerm, matrix_of, put


@dataclass(frozen=True)
class Written:
    """How an array was declared: as a matrix for each value of `parameters`, and by what formula, if any."""

    parameters: tuple[Symbol, ...]
    axes: Axes
    formula: MatrixTerm | None = None  # for a loop, of the next pass
    start: MatrixTerm | None = None

    def member(self, array: Symbol, *indices: Term) -> MatrixTerm:
        return MatrixTerm("name", put(self.axes, self.parameters, indices), *map(matrix_of, indices), value=array)


def written(symbol: Symbol) -> Written | None:
    """This hangs on the very object that terms hold, and takes no part in `==`. A changed copy has none."""
    return vars(symbol.array if isinstance(symbol, Matrices) else symbol).get("_written")


class Matrices(Symbol):
    """A matrix for each value of some indices, like a loop's state: `O[t]` is a matrix, and `O[t, i, c]` an entry."""

    array: Symbol
    declared: Written

    def __init__(self, array: Symbol, declared: Written) -> None:
        vars(self).update(vars(array), array=array, declared=declared)
        vars(array).update(_written=declared)

    def __eq__(self, other: object) -> bool:
        return self.array == (other.array if isinstance(other, Matrices) else other)

    def __hash__(self) -> int:
        return hash(self.array)

    def __getitem__(self, picks: Any) -> Any:
        picks, count = picks if isinstance(picks, tuple) else (picks,), len(self.declared.parameters)
        if len(picks) >= self.rank and not any(isinstance(pick, slice) for pick in picks):
            return self.array[picks]
        leading = picks[:count]
        whole = len(leading) == count and all(not isinstance(p, slice) and lift(p).sort == "i" for p in leading)
        require(whole, "{} takes {} integers first, which choose one of its matrices", self.name, count)
        matrix = self.declared.member(self.array, *map(lift, leading))
        return matrix[picks[count:]] if picks[count:] else matrix


class NamedMatrix(Matrices, MatrixTerm):
    """One matrix: `Q` in a formula, `Q[i, f]` for an entry, and `Q` again as a key of `values` or in `by`."""

    def __init__(self, array: Symbol, declared: Written) -> None:
        Matrices.__init__(self, array, declared)
        MatrixTerm.__init__(self, "name", declared.axes, value=array)


def Matrix(
    name: str,
    rows: Axis | Operand,
    columns: Axis | Operand = 1,
    *,
    domain: str = "real",
    per: Term | tuple[Term, ...] = (),
) -> Any:
    """Any matrix of this shape: a column if `columns` is 1, and a row if `rows` is. With `per=t`, one for each t."""
    declared = Written(tuple(map(index_symbol, per if isinstance(per, tuple) else (per,))), axes_of(rows, columns))
    require(any(declared.axes), "{} has neither rows nor columns: make it with Real or Array", name)
    return _shaped(Symbol(name, domain_of(domain), len(declared.parameters) + sum(map(bool, declared.axes))), declared)


def as_matrix(array: Symbol, rows: Axis | Operand, columns: Axis | Operand = 1) -> Any:
    """An array that was defined by entries or by rows, as a matrix. Its last indices are the row and the column."""
    require(isinstance(array, Symbol) and bool(array.definition), "{} has no definition: declare it with Matrix", array)
    axes, by_rows = axes_of(rows, columns), written(array)
    leading = array.rank - sum(map(bool, axes))
    require(any(axes) and leading >= 0, "{} has {} indices, so it is not {}", array.name, array.rank, described(axes))
    if by_rows:
        own, new = ([axis for axis in pair if axis] for pair in (by_rows.axes, axes))
        require(own == new[len(new) - len(own) :], "{} is made of {} matrices", array.name, described(by_rows.axes))
    copy = Symbol(array.name, array.domain, array.rank, array.definition)
    matrix = _shaped(copy, Written(array.definition.parameters[:leading], axes))  # type: ignore[union-attr]
    if by_rows:  # its definition is still shown as it was written
        vars(copy).update(_written=by_rows)
    return matrix


def defined(name: str, parameters: tuple[Symbol, ...], formula: MatrixTerm) -> Any:
    own = indices_of(matrix_of(formula).axes, formula.symbols | {*parameters})
    definition = Definition((*parameters, *_symbols(own)), formula.entry(*own))
    array = Symbol(name, definition.domain, len(definition.parameters), definition)
    return _shaped(array, Written(parameters, formula.axes, formula))


def looped(
    name: str, parameters: tuple[Symbol, ...], axes: Axes, start: Operand | None, step: Callable[[Any], Operand]
) -> Any:
    rank = len(parameters) + sum(map(bool, axes))
    itself = Matrices(Symbol(name, "real", rank, serial=-1), Written(parameters, axes))
    formula, first = matrix_of(step(itself)), None if start is None else matrix_of(start)
    for part in (formula, *([] if first is None else [first])):
        fits = part.axes == axes or part.is_number
        require(fits, "the loop {} is {}, but {} is {}", name, described(axes), part, part.described)
    own = indices_of(axes, formula.symbols | {*parameters})
    body, beginning = formula.entry(*own), None if first is None else first.entry(*own)
    definition = Definition((*parameters, *_symbols(own)), body, itself.array, beginning)
    return Matrices(Symbol(name, "real", rank, definition), Written(parameters, axes, formula, first))


def _shaped(array: Symbol, declared: Written) -> Matrices:
    return (Matrices if declared.parameters else NamedMatrix)(array, declared)


def _symbols(indices: tuple[Term | None, ...]) -> list[Symbol]:
    return [index.value for index in indices if index is not None]
