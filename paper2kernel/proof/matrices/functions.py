"""Functions of whole matrices."""

from ..core.terms import Operand, Term, lift, require
from .axes import Axis, axes_of
from .terms import MatrixTerm, matrix_of


def diag(vector: Term) -> MatrixTerm:
    """The square matrix with a column or a row on its diagonal. `diag(v) ** -1` is its inverse."""
    v = matrix_of(vector)
    require(v.axes.count(None) == 1, "diag takes a column or a row, but {} is {}", v, v.described)
    axis = v.axes[0] or v.axes[1]
    return MatrixTerm("diag", (axis, axis), v)


def identity(size: Axis | Operand) -> MatrixTerm:
    """The square matrix with ones on its diagonal."""
    axis = axes_of(size)[0]
    require(axis is not None, "the identity of size 1 is the number 1")
    return MatrixTerm("identity", (axis, axis))


def rowsum(matrix: Term) -> MatrixTerm:
    """The column of the rows' sums."""
    a = _with_columns("rowsum", matrix)
    return MatrixTerm("rowsum", (a.axes[0], None), a)


def rowmax(matrix: Term) -> MatrixTerm:
    """The column of the rows' maxima. The rows must not be empty."""
    a = _with_columns("rowmax", matrix)
    return MatrixTerm("rowmax", (a.axes[0], None), a)


def softmax(matrix: Term) -> MatrixTerm:
    """Each row's exponentials, divided by their sum."""
    a = _with_columns("softmax", matrix)
    return MatrixTerm("softmax", a.axes, a)


def tril(matrix: Term, offset: Operand = 0) -> MatrixTerm:
    """The lower triangle, and zeros above it. As in numpy, `tril(A, -1)` leaves out the diagonal."""
    return _triangle("tril", matrix, offset)


def triu(matrix: Term, offset: Operand = 0) -> MatrixTerm:
    """The upper triangle, and zeros below it. `triu(A, 1)` leaves out the diagonal."""
    return _triangle("triu", matrix, offset)


def ForAllEntries(proposition: Term) -> MatrixTerm:
    """A comparison of matrices as a fact about all entries at once, as a hypothesis or a sum over them needs it."""
    p = matrix_of(proposition, is_proposition=True)
    if p.op == "and":
        return ForAllEntries(p.args[0]) & ForAllEntries(p.args[1])
    return MatrixTerm("all", (None, None), p, is_proposition=True)


def gradient(number: Operand, matrix: MatrixTerm) -> MatrixTerm:
    loss = matrix_of(number)
    require(loss.is_number, "only a number has a gradient, but {} is {}", loss, loss.described)
    whole = matrix.args[0] if matrix.op == "part" else matrix
    require(whole.op == "name", "cannot vary {}: give it a name first", matrix)
    return MatrixTerm("gradient", matrix.axes, loss, matrix)


def _with_columns(name: str, matrix: Term) -> MatrixTerm:
    a = matrix_of(matrix)
    require(a.axes[1] is not None, "{} works along rows, but {} is {}: transpose it", name, a, a.described)
    return a


def _triangle(name: str, matrix: Term, offset: Operand) -> MatrixTerm:
    a = matrix_of(matrix)
    require(all(a.axes), "{} takes a matrix, but {} is {}", name, a, a.described)
    require(lift(offset).sort == "i", "{} is not an integer", offset)
    return MatrixTerm(name, a.axes, a, value=lift(offset))
