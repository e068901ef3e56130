"""The inverse of a unit lower triangular matrix. It is a loop, so the core needs no rule for it."""

import re
from typing import Any

from . import triangles
from .core.terms import Symbol, Term, fresh, lift, require
from .declarations import Theorem, theorem
from .matrices.axes import unlike
from .matrices.functions import ForAllEntries, identity
from .matrices.named import defined, written
from .matrices.terms import MatrixTerm, matrix_of
from .notation import Eq, ForAll, Sum, delta, loop, parameters_of
from .script import Proof


def inverse(name: str, matrix: Term, per: Term | tuple[Term, ...] = ()) -> Any:
    """Name the inverse of `identity(N) + tril(A, -1)`. With `per=t`, one for each t."""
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
    formula = _formula(named)
    assert formula.axes[0]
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


def inverse_laws(named: Any, rows: slice = slice(None)) -> tuple[Theorem, Theorem]:
    """For T = inverse(..., M), the theorems M T = I and T M = I about all entries, or those of one diagonal block."""
    substitution, formula = substitution_of(named), _formula(named)
    axis, others, below = formula.axes[0], formula.value[1:], _below_the_diagonal(formula.args[0])
    M, T = formula.args[0][rows, rows], (named[*others] if others else named)[rows, rows]
    part = M.axes[0]
    assert axis and part
    given = [*substitution.given, *([axis.low <= part.low, part.high <= axis.high] if part != axis else [])]
    arrays = {triangles.h: below.entry, triangles.T: lambda i, j: named[*others, i, j]}

    def law(product: MatrixTerm, lemma: Theorem) -> Theorem:
        def write(proof: Proof) -> None:
            proof.recall(substitution, "Each row of the inverse is found from those above it.")
            if part != axis:
                ends = {triangles.a: axis.low, triangles.n: axis.high, triangles.p: part.low, triangles.q: part.high}
                proof.recall(triangles.block_of_inverse.at(arrays | ends), "So it is within the block.")
            instance = lemma.at(arrays | {triangles.a: part.low, triangles.n: part.high})
            known = proof.recall(instance, "That makes it the inverse.")
            if known != proof.goal:
                proof.conclude("It is the same, written otherwise.", by=known)

        write.__name__, write.__doc__ = lemma.name, lemma.description
        return theorem("", ForAllEntries(Eq(product, identity(part))), given=given)(write)

    return law(M @ T, triangles.right_inverse), law(T @ M, triangles.left_inverse)


def _formula(named: Any) -> MatrixTerm:
    declared = written(named)
    formula = declared.formula if declared else None
    require(formula is not None and formula.op == "solved", "{} was not made by inverse", named.name)
    return formula  # type: ignore[return-value]


def _below_the_diagonal(matrix: MatrixTerm) -> MatrixTerm:
    """A, if the matrix is I + tril(A, -1)."""
    is_sum = matrix.op == "map" and matrix.value.op == "add" and len(matrix.args) == 2
    fits = is_sum and [arg.op for arg in matrix.args] == ["identity", "tril"] and matrix.args[1].value == lift(-1)
    require(fits, "only identity(N) + tril(A, -1) has an inverse here, not {}. For a minus, negate A", matrix)
    return matrix.args[1].args[0]
