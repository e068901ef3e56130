"""Stating and proving theorems in matrices, and what is refused."""

import copy
import pickle
import re
from dataclasses import replace

import pytest

from paper2kernel.proof import (
    Array,
    Axis,
    Edges,
    Eq,
    ForAllEntries,
    Matrix,
    ProofError,
    Real,
    Size,
    Sum,
    as_matrix,
    block,
    decide,
    define,
    diag,
    diff,
    differentiate,
    erratum,
    exp,
    identity,
    indices,
    latex,
    loop,
    named,
    rowsum,
    split,
    theorem,
    tril,
    within,
)
from paper2kernel.proof.core import rules
from paper2kernel.proof.worked import worked
from paper2kernel.workspace.derivations.flash_attention import backward, errata, gradients, tiling
from paper2kernel.workspace.derivations.online_softmax import errata as softmax_errata

i, j, t, f, c = indices("i j t f c")
N, d, b = Size("N"), Size("d"), Edges("b")
A, B, G = (Matrix(name, N, N) for name in "ABG")
X, u = Matrix("X", N, d), Matrix("u", N)


def proved(statement, given=(), by=()):
    return theorem("", statement, given=given)(lambda proof: proof.conclude("At once.", by=by))


def test_the_matrix_statement_generates_the_one_that_is_checked():
    shown = gradients.gradient_v
    assert shown.latex == r"\frac{\partial \phi}{\partial V} = dV"
    assert shown.statement == shown.sequent().claim == Eq(diff(gradients.phi, gradients.V[j, c]), gradients.dV[j, c])
    assert gradients.dV.definition.body == Sum(i, 0, gradients.N_q, gradients.P[i, j] * gradients.dO[i, c])
    assert shown.stated_latex == [r"N, N_q, d, d_v \in \{1, 2, \dots\}"]


def test_a_changed_statement_is_not_shown_by_the_old_formula():
    true = proved(Eq((A @ B).T, B.T @ A.T))
    assert true.check() and true.matrices is not None
    assert replace(true, statement=Eq(A[i, j], A[i, j])).latex == "A_{i,j} = A_{i,j}"
    assert replace(true, given=(i <= j,)).matrices is None


Y = named("Y", A @ B)
LOSS = named(r"\phi", Sum(t, 0, N, G[t] @ Y[t].T))


@pytest.mark.parametrize("wrong", [A @ G, G @ A.T, A.T @ G.T, (A.T @ G).T, A.T * G], ids=str)
def test_a_wrong_transpose_of_square_matrices_is_refuted(wrong):
    right, planted = Eq(diff(LOSS, B), A.T @ G), Eq(diff(LOSS, B), wrong)
    assert proved(right, right.ranges, differentiate).check()
    with pytest.raises(ProofError, match="is false at"):
        proved(planted, planted.ranges, differentiate).check()


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda: gradients.P @ gradients.dO, "cannot multiply P, which is N_q × N, and dO, which is N_q × d_v"),
        (lambda: Eq(gradients.dK, gradients.Q.T @ gradients.dS), "cannot compare dK, which is N × d, and Q.T @ dS"),
        (lambda: X + X.T, "cannot combine X, which is N × d, and X.T, which is d × N"),
        (lambda: X - u.T, "rows must meet rows"),
        (lambda: Eq(A, u), "the same rows and columns"),
        (lambda: A[:, block(b, t)] @ X[block(b, t + 1)], "which is N × b[t]:b[t + 1]"),
        (lambda: diag(A), "diag takes a column or a row"),
        (lambda: rowsum(u), "transpose it"),
        (lambda: tril(u), "tril takes a matrix"),
        (lambda: as_matrix(Array("Z", 2), N, N), "declare it with Matrix"),
        (lambda: as_matrix(define("z", i, u[i]), N, N), "z has 1 indices, so it is not N × N"),
        (lambda: as_matrix(define("Z", t, X[t]), N, N), "Z is made of 1 × d matrices"),
        (lambda: A**-1, "only diag(v) ** -1"),
        (lambda: A**2, "write A @ A or A * A"),
        (lambda: A[::2], "no step"),
        (lambda: A[:-1], "count from 0"),
        (lambda: A[-1], "count from 0"),
        (lambda: A[Real("x")], "not an integer"),
        (lambda: u[:, :], "it takes 1 indices"),
        (lambda: A @ Array("Z", 2), "declare its shape with Matrix"),
        (lambda: tiling.m + u, "give its index"),
        (lambda: tiling.O_run[:2], "takes 1 integers first"),
        (lambda: A * 0.5, "not a term, an int or a Fraction"),
        (lambda: Eq(A, B) + A, "is not a matrix or a number"),
        (lambda: ~Eq(A, B), "use the entries"),
        (lambda: (i < j) | Eq(A, B), "use the entries"),
        (lambda: diff(A, B), "only a number has a gradient"),
        (lambda: diff(LOSS, A @ B), "give it a name first"),
        (lambda: Sum(t, 0, N, A[block(b, t)]), "changes with t"),
        (lambda: loop("S", t, shape=(d, d), start=0, step=lambda S: X), "the loop S is d × d, but X is N × d"),
        (lambda: loop("S", t, start=0, step=lambda S: S[t] + A), "give its `shape`"),
        (lambda: Matrix("x", 1, 1), "neither rows nor columns"),
        (lambda: proved(Eq(A - Matrix("A", N), A)), "both named A"),
        (lambda: proved(A @ B), "is not a proposition"),
        (lambda: proved(Eq(A, A), [Eq(A, B)]), "write ForAllEntries"),
        (lambda: proved(Eq(tril(A), A), [j <= i]), "j <= i leaves out entries"),
        (lambda: proved(Eq(A, B), [within(i, d)]), "leaves out entries"),
        (lambda: proved(Eq(A[:t], A[:t]) & Eq(u.T, u.T), [within(i, t)]), "leaves out entries"),
        (lambda: theorem("", Eq(X, X))(lambda proof: proof.equals(X.T, "No.")).proof, "cannot compare X"),
        (lambda: rules.arithmetic((), Eq(A, A)), ""),
    ],
)
def test_a_mistake_is_refused_with_its_cause(write, message):
    with pytest.raises(ProofError, match=re.escape(message) or None):
        write()


def test_a_formula_that_doubles_is_refused_at_the_limit():
    with pytest.raises(ProofError, match="900 operations"):
        power = A
        for _ in range(60):
            power = power @ power


def test_a_missing_range_is_named():
    with pytest.raises(ProofError, match=r"If it needs 0 <= i < N and 0 <= j < N, put that in `given`"):
        proved(Eq(identity(N) @ A, A)).check()


def test_a_step_about_some_entries_is_shown_by_entries():
    @theorem("", Eq(tril(A) + tril(A.T, -1).T, A))
    def triangles(proof):
        for part in proof.cases(j <= i):
            part.conclude("One of the two.", by=decide)

    assert triangles.check()
    assert r"\mathrm{tril}" in triangles.latex
    assert all("A_{i,j}" in line.latex and not line.entries for line in triangles.lines)


def test_a_chain_follows_its_entry_through_other_axes():
    other = Matrix("H", Axis(f, N), Axis(c, N))

    @theorem("", Eq(A + other, other + A))
    def commutes(proof):
        proof.equals(other + A, "Swap them.")

    assert commutes.check()
    assert [line.latex for line in commutes.lines] == ["A + H = H + A"]
    assert commutes.lines[0].entries == "A_{i,j} + H_{i,j} = H_{i,j} + A_{i,j}"


def test_chunkwise_linear_attention_can_be_stated_and_proved():
    steps, width = Axis(i, N), Axis(f, d)
    Q, K, V = Matrix("Q", steps, width), Matrix("K", steps, width), Matrix("V", steps, Axis(c, d))
    chunk = block(b, t)
    S = loop("S", t, shape=(width, Axis(c, d)), start=0, step=lambda S: S[t] + K[chunk].T @ V[chunk])
    state = Eq(S[t], K[: b[t]].T @ V[: b[t]])

    @theorem("", state, given=[t >= 0])
    def holds_the_past(proof):
        base, step = proof.induction(t)
        base.conclude("It starts at 0.", by=S)
        step.conclude("The chunk joins.", by=[S, step.hypothesis, split(b[t])])

    chunkwise = Eq(tril(Q @ K.T)[chunk] @ V, Q[chunk] @ S[t] + tril(Q[chunk] @ K[chunk].T) @ V[chunk])

    @theorem("", chunkwise, given=[t >= 0, b[t + 1] <= N, *chunkwise.ranges])
    def by_chunks(proof):
        before, own, after = (tril(Q @ K.T)[chunk, keys] @ V[keys] for keys in (slice(b[t]), chunk, slice(b[t + 1], N)))
        proof.equals(before + own + after, "Cut the keys in three.", by=[split(b[t]), split(b[t + 1])])
        proof.equals(Q[chunk] @ K[: b[t]].T @ V[: b[t]] + own, "The past is all seen, and the future not.", by=decide)
        proof.conclude("The past is the state.", by=holds_the_past)

    assert by_chunks.check() and all(line.entries for line in by_chunks.lines)
    assert holds_the_past.lines[1].latex == r"S_{t + 1} = K_{:b_{t + 1}}^{\top}\,V_{:b_{t + 1}}"


def test_a_matrix_can_be_defined_by_its_rows_or_its_entries():
    by_rows = as_matrix(define("Z", t, A[t] @ X), N, d)
    by_entries = as_matrix(define("Z", (i, j), A[j, i]), N, N)
    assert proved(Eq(by_rows, A @ X), by=by_rows).check() and proved(Eq(by_entries, A.T), by=by_entries).check()
    with pytest.raises(ProofError, match="is false at"):
        proved(Eq(by_entries, A), by=by_entries).check()


def test_an_inverse_can_be_a_hypothesis():
    solved = ForAllEntries(Eq(A @ B, identity(N)))
    statement = Eq(A @ (B @ X), X)

    @theorem("", statement, given=[solved, *statement.ranges], draw=lambda _: {N: 1, A: [[1]], B: [[1]]})
    def undoes(proof):
        proof.equals(A @ B @ X, "Regroup.")
        proof.equals(identity(N) @ X, "The hypothesis.", by=solved)
        proof.conclude("The identity changes nothing.")

    assert undoes.check()
    assert undoes.stated_latex[0] == r"A\,B = I"
    assert undoes.lines[0].latex == r"A\,\left(B\,X\right) = A\,B\,X"


def test_a_named_matrix_is_still_its_array():
    assert Array("A", 2) == A and {Array("A", 2): 1}[A] == 1 and A[i, j] == Array("A", 2)[i, j]
    assert type(A[i, j].value) is type(Array("A", 2))
    assert latex(Y) == r"Y_{i,j} = \sum_{j' < N} A_{i,j'}\,B_{j',j}"
    for clone in (copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))):
        assert clone(Y) == Y and clone(tiling.O_run)[t].term == tiling.O_run[t, i, c]
        assert latex(clone(exp(Y.T))) == r"e^{Y^{\top}}"


def test_the_main_theorems_of_attention_are_in_matrices():
    assert backward.tiled_backward.latex.startswith(r"dQ^{(T_c)} = \frac{\partial \phi}{\partial Q} \quad\text{and}")
    assert gradients.row_term.latex == r"\mathrm{rowsum}\left(P \circ dP\right) = D"
    assert all(line.entries for line in tiling.running_output.lines)


def test_a_counterexample_is_given_in_the_formulas_own_symbols():
    values, sides, corrected = worked(errata.two_block_output)
    assert values[:5] == [r"\ell^{(1)} = 1", r"\ell^{(2)} = 2", "O^{(1)} = 1", r"\tilde P^{(2)} = 0.5", "V^{(2)} = 0"]
    assert sides == ["O^{(2)} = 0.5", "2"]  # (1/2)⁻¹ · 1 + 0.5 · 0
    assert (values[5:], corrected) == (["m^{(1)} = 0", "m^{(2)} = 0"], "0.5")  # (1/2) e⁰ · 1 + 0.5 · 0
    assert worked(errata.causal_blocks).corrected == ""  # its hypothesis is what was corrected
    values, sides, _ = worked(errata.key_gradient)
    assert values[0] == r"Q = \begin{pmatrix} 0 & 0 \\ 1 & 0 \end{pmatrix}"
    assert sides[0] == r"dK = \begin{pmatrix} -0.25 & 0 \\ 0.25 & 0 \end{pmatrix}"
    assert "x_{0} = -1" in worked(softmax_errata.lower_bound).values


def test_only_an_entry_inside_the_matrices_refutes():
    statement = Eq(identity(N) @ A, A)  # false in row N, which there is not
    slip = erratum("", statement, correction=proved(Eq(A, A)), description="None.")
    with pytest.raises(ProofError, match="no counterexample"):
        slip.check()
