"""The rows and the columns of a matrix. A block keeps the numbering of the matrix that it was cut from."""

from __future__ import annotations

from collections.abc import Set
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from ..core.terms import Operand, Symbol, Term, index_symbol, lift, require


@dataclass(frozen=True, init=False)
class Axis:
    """The positions `low <= index < high`. Two axes fit if their ends are written alike, whatever their indices."""

    index: Term = field(compare=False)
    high: Term
    low: Term

    def __init__(self, index: Term, high: Operand, low: Operand = 0) -> None:
        index_symbol(index)
        for end in map(lift, (low, high)):
            require(end.sort == "i", "an axis cannot end at {}: that is not an integer", end)
            require(end.op != "number" or end.value >= 0, "an axis cannot end at {}: count from 0", end)
        vars(self).update(index=index, high=lift(high), low=lift(low))

    def __str__(self) -> str:
        return str(self.high) if self.low == lift(0) else f"{self.low}:{self.high}"

    def covers(self, index: Term) -> Term:
        return (self.low <= index) & (index < self.high)

    @property
    def block_number(self) -> Term | None:
        """t, if this is the range from b[t] to b[t + 1] of some `Edges` b."""
        low, high = self.low, self.high
        if low.op == high.op == "entry" and low.value == high.value and low.value.domain == "edges":
            (t,) = low.args
            return t if high.args[0] in (t + 1, lift(t.value + 1) if t.op == "number" else None) else None
        return None

    @property
    def is_never_empty(self) -> bool:
        is_size = self.high.op == "entry" and self.high.value.domain == "size"
        is_count = self.high.op == "number" and self.high.value > 0
        return self.block_number is not None or (self.low == lift(0) and (is_size or is_count))


Axes: TypeAlias = tuple[Axis | None, Axis | None]
"""Rows and columns. A column has no second axis, a row no first, and a number neither."""


def axes_of(rows: Axis | Operand | None, columns: Axis | Operand | None = 1) -> Axes:
    """As an author gives them: an `Axis`, a size, or 1 for none."""

    def axis(given: Axis | Operand | None, letter: str) -> Axis | None:
        if given is None or isinstance(given, Axis):
            return given
        return None if lift(given) == lift(1) else Axis(Symbol(letter, "index")[()], given)

    return axis(rows, "i"), axis(columns, "j")


def block(edges: Symbol, t: Operand) -> slice:
    """Block t of a split: `K[block(b, t)]` is `K[b[t] : b[t + 1]]`."""
    require(isinstance(edges, Symbol) and edges.domain == "edges", "{} is not a split: make one with Edges", edges)
    return slice(edges[t], edges[t + 1])


def described(axes: Axes) -> str:
    return " × ".join(str(axis or 1) for axis in axes)


def unlike(index: Term, taken: Set[Symbol]) -> Term:
    """The index, with as many primes as make it look like none of these symbols."""
    name, names = index.value.name, {symbol.name for symbol in taken if not symbol.rank}
    while name in names:
        name += "'"
    return Symbol(name, "index")[()]


def indices_of(axes: Axes, taken: Set[Symbol]) -> tuple[Any, Any]:
    """An index for each axis that there is, unlike each other and these symbols."""
    rows, columns = axes
    row = unlike(rows.index, taken) if rows else None
    return row, unlike(columns.index, taken if row is None else {*taken, row.value}) if columns else None
