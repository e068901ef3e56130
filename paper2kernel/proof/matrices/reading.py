"""The core proves a statement about one entry. It is one about matrices only if nothing singles that entry out."""

from collections.abc import Iterable

from ..core.terms import Term
from .terms import MatrixTerm, conjuncts

Forms = dict[Term, MatrixTerm]
"""Terms, each with the formula in matrices that generated it."""


def forms_of(*formulas: object) -> Forms:
    """Those of these formulas, of the propositions that they join, and of the sides that those compare."""
    forms: Forms = {}
    for formula in formulas:
        if isinstance(formula, MatrixTerm) and formula.op != "scalar":
            if formula.op in ("and", "all"):
                forms |= forms_of(*formula.args)
            elif formula.op == "map" and formula.is_proposition:
                forms |= forms_of(*(side.indexed_like(formula) for side in formula.args))
            forms[formula.term] = formula
    return forms


def entry_indices(statement: MatrixTerm) -> set[Term]:
    return {index for part in conjuncts(statement) for index in part.position if index is not None}


def narrowing(statement: MatrixTerm, hypotheses: Iterable[Term]) -> Term | None:
    """A hypothesis that leaves some entry out, if there is one. Each may only say that the entry is in its matrix."""
    own, parts = {index.value for index in entry_indices(statement)}, conjuncts(statement)
    for hypothesis in hypotheses:
        if used := own & hypothesis.symbols:
            axes = [
                (axis, index)
                for part in parts
                for axis, index in zip(part.axes, part.position, strict=True)
                if axis and axis.covers(index) == hypothesis
            ]
            if not axes or len(used) > 1:
                return hypothesis
            for part in parts:  # one that is not about this index must not depend on there being such an entry
                is_apart = axes[0][1].value not in part.term.symbols and axes[0][0].is_never_empty
                if hypothesis not in part.ranges and not is_apart:
                    return hypothesis
    return None


def namesake(statement: MatrixTerm) -> str | None:
    """The name of two symbols, if there is one: only their indices would tell a column from a matrix or a number."""
    matrices = {part.value for part in statement.walk() if part.op == "name"}
    return next((m.name for m in matrices for other in statement.symbols if other.name == m.name and other != m), None)
