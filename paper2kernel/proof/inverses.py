"""The inverse of a unit lower triangular matrix. It is a loop, so the core needs no rule for it."""

import re
from typing import Any

from .core.terms import Symbol, Term, fresh, lift, require
from .declarations import Theorem, theorem
from .matrices.axes import unlike
from .matrices.named import defined, written
from .matrices.terms import MatrixTerm, matrix_of
from .notation import Eq, ForAll, Sum, delta, loop, parameters_of
from .script import Proof


def inverse(name: str, matrix: Term, per: Term | tuple[Term, ...] = ()) -> Any:
    """Name the inverse of `identity(N) + tril(A, -1)`, or with a minus. With `per=t`, one for each t."""
    whole, parameters = matrix_of(matrix), parameters_of(per)
    below = _below_the_diagonal(whole)
    axis = whole.axes[0]
    assert axis
    i = unlike(axis.index, whole.symbols | {*parameters})
    j, k, others = unlike(i, whole.symbols | {*parameters, i.value}), fresh("k")[()], [p[()] for p in parameters]

    def next_row(rows: Symbol) -> Term:
        return delta(i, j) - Sum(k, axis.low, i, below.entry(i, k) * rows[k + 1, *others, j])

    stem = re.sub(r"[_^]\{[^{}]*@[^{}]*\}|[_^]?@", "", name)
    rows = loop(rf"\mathrm{{row}}({stem})", (i, *others, j), start=0, step=next_row)
    return defined(name, parameters, MatrixTerm("solved", whole.axes, whole, value=(rows, *others)))


def substitution_of(named: Any) -> Theorem:
    """For T = inverse(..., identity(N) + tril(A, -1)), the theorem that T[i, j] = delta(i, j) - sum over k < i of
    A[i, k] T[k, j], for all i and j inside it. That is (I + tril(A, -1)) T = I, without the zeros."""
    declared = written(named)
    formula = declared and declared.formula
    require(isinstance(formula, MatrixTerm) and formula.op == "solved", "{} was not made by inverse", named.name)
    assert isinstance(formula, MatrixTerm) and formula.axes[0]
    axis, below, (rows, *others) = formula.axes[0], _below_the_diagonal(formula.args[0]), formula.value
    (i, j), k = formula.position, unlike(Symbol("k", "index")[()], formula.symbols | formula.term.symbols)
    law = Eq(named[*others, i, j], delta(i, j) - Sum(k, axis.low, i, below.entry(i, k) * named[*others, k, j]))
    given = [] if axis.low == lift(0) else [axis.low >= 0]

    @theorem("", ForAll(i, axis.low, axis.high, ForAll(j, axis.low, axis.high, law)), given=given)
    def forward_substitution(proof: Proof) -> None:
        """Each row of the inverse is found from those above it."""
        entry = proof.arbitrary(i).arbitrary(j)
        entry.conclude("This is how it was computed.", by=[named, rows[i + 1, *others, j]])

    return forward_substitution


def _below_the_diagonal(matrix: MatrixTerm) -> MatrixTerm:
    """A, if the matrix is I + tril(A, -1)."""
    is_sum = matrix.op == "map" and matrix.value.op in ("add", "sub") and len(matrix.args) == 2
    fits = is_sum and [arg.op for arg in matrix.args] == ["identity", "tril"] and matrix.args[1].value == lift(-1)
    require(fits, "only identity(N) + tril(A, -1), or the same with a minus, has an inverse here: not {}", matrix)
    (below,) = matrix.args[1].args
    return below if matrix.value.op == "add" else -below
