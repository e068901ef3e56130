"""State theorems about sums and loops, and prove them for every size. Importing this loads neither z3 nor sympy."""

from math import inf

from .core.terms import ProofError, Symbol, Term
from .declarations import Declared, Erratum, Line, Theorem, declared_in, erratum, theorem
from .evaluation import Arithmetic, Evaluator, Undefined, evaluate
from .functions import Abs, cos, exp, exp2, export, log, log2, sigmoid, sin, sqrt, tanh
from .inverses import inverse, inverse_laws, substitution_of
from .matrices.axes import Axis, block
from .matrices.functions import ForAllEntries, diag, identity, rowmax, rowsum, softmax, tril, triu
from .matrices.named import Matrices, Matrix, as_matrix
from .matrices.terms import MatrixTerm
from .notation import (
    LOG2_E,
    All,
    Array,
    BigMax,
    BigMin,
    Edges,
    Eq,
    ForAll,
    Max,
    Min,
    Prod,
    Real,
    Size,
    Sum,
    ceil_div,
    define,
    delta,
    diff,
    indicator,
    indices,
    loop,
    named,
    where,
    within,
)
from .printing import latex
from .script import Proof, decide, differentiate, split
from .search import Counterexample
from .symbolic import to_sympy

__all__ = [
    "LOG2_E",
    "Abs",
    "All",
    "Arithmetic",
    "Array",
    "Axis",
    "BigMax",
    "BigMin",
    "Counterexample",
    "Declared",
    "Edges",
    "Eq",
    "Erratum",
    "Evaluator",
    "ForAll",
    "ForAllEntries",
    "Line",
    "Matrices",
    "Matrix",
    "MatrixTerm",
    "Max",
    "Min",
    "Prod",
    "Proof",
    "ProofError",
    "Real",
    "Size",
    "Sum",
    "Symbol",
    "Term",
    "Theorem",
    "Undefined",
    "as_matrix",
    "block",
    "ceil_div",
    "cos",
    "decide",
    "declared_in",
    "define",
    "delta",
    "diag",
    "diff",
    "differentiate",
    "erratum",
    "evaluate",
    "exp",
    "exp2",
    "identity",
    "indicator",
    "indices",
    "inf",
    "inverse",
    "inverse_laws",
    "latex",
    "log",
    "log2",
    "loop",
    "named",
    "rowmax",
    "rowsum",
    "sigmoid",
    "sin",
    "softmax",
    "split",
    "sqrt",
    "substitution_of",
    "tanh",
    "theorem",
    "to_sympy",
    "tril",
    "triu",
    "where",
    "within",
]

export(__name__)
