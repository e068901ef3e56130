"""What each operation on matrices means: the term for one entry of its result. A page's matrices rest on this file."""

from typing import Any

from ..core.terms import Term, apply, assign, bind, fresh, lift
from .axes import Axis
from .terms import HOLES, MatrixTerm


def entry(matrix: MatrixTerm, i: Any, j: Any) -> Term:
    """The entry in row i and column j."""
    args, value = matrix.args, matrix.value
    match matrix.op:
        case "scalar":
            return value
        case "name":
            own = (index for index, axis in zip((i, j), matrix.axes, strict=True) if axis)
            return value[(*(arg.value for arg in args), *own)]
        case "map":
            return assign(value, HOLES[: len(args)], [entry(arg, i, j) for arg in args])
        case "transpose":
            return entry(args[0], j, i)
        case "part":
            return entry(
                args[0], *(p if isinstance(p, Term) else index for p, index in zip(value, (i, j), strict=True))
            )
        case "product":
            return _product(args[0], args[1], i, j)
        case "identity":
            return apply("where", apply("eq", i, j), 1, 0)
        case "diag" | "inverse":
            return _scaled(matrix, i, apply("where", apply("eq", i, j), 1, 0))
        case "solved":  # the loop of `inverse`, whose pass i + 1 is row i
            rows, *others = value
            return rows[i + 1, *others, j]
        case "rowsum" | "rowmax":
            k = _index(columns := args[0].axes[1])
            return _over("sum" if matrix.op == "rowsum" else "bigmax", k, columns, entry(args[0], i, k))
        case "softmax":
            k = _index(columns := matrix.axes[1])
            return apply("exp", entry(args[0], i, j)) / _over("sum", k, columns, apply("exp", entry(args[0], i, k)))
        case "tril" | "triu":
            diagonal = _diagonal(matrix, i)
            return apply("where", j <= diagonal if matrix.op == "tril" else j >= diagonal, entry(args[0], i, j), 0)
        case "gradient":
            return apply("diff", args[0].term, entry(args[1], i, j))
        case "binder":
            name, span = value
            k = _index(span)
            return _over(name, k, span, entry(args[0].assigned((span.index.value,), (k,)), i, j))
        case "and":
            return args[0].term & args[1].term
        case "all":
            term = args[0].term
            for axis, index in reversed(list(zip(args[0].axes, args[0].position, strict=True))):
                term = _over("forall", index, axis, term) if axis else term
            return term
    raise AssertionError(matrix.op)


def _product(a: MatrixTerm, b: MatrixTerm, i: Any, j: Any) -> Term:
    """The sum over k of a[i, k] b[k, j]. A diagonal matrix leaves one term, and a factor in front stays outside."""
    if a.op in ("diag", "inverse"):
        return _scaled(a, i, entry(b, i, j))
    if b.op in ("diag", "inverse"):
        return _scaled(b, j, entry(a, i, j))
    if a.op == "product" and a.args[0].op in ("diag", "inverse"):
        return _scaled(a.args[0], i, _product(a.args[1], b, i, j))
    if a.op == "map" and a.value.op == "mul" and a.args[0].is_number:
        return a.args[0].term * _product(a.args[1], b, i, j)
    if (inner := a.axes[1]) is None:  # a column times a row
        return entry(a, i, None) * entry(b, None, j)
    k = _index(inner)
    return _over("sum", k, inner, entry(a, i, k) * entry(b, k, j))


def _scaled(diagonal: MatrixTerm, index: Term, term: Term) -> Term:
    factor = entry(diagonal.args[0], index, index)  # of a column, or of a row
    return factor * term if diagonal.op == "diag" else term / factor


def _diagonal(triangle: MatrixTerm, i: Term) -> Term:
    """The column in which its edge crosses row i. As in numpy, the main diagonal starts at the block's own corner."""
    (rows, columns), offset = triangle.axes, triangle.value
    assert rows and columns
    column = i if rows.low == columns.low else i - rows.low + columns.low
    return column if offset == lift(0) else column + offset


def _index(axis: Any) -> Term:
    return fresh(axis.index.value.name)[()]


def _over(binder: str, index: Term, axis: Axis | None, body: Term) -> Term:
    assert axis
    return bind(binder, index, axis.low, axis.high, body)
