"""What a page shows in matrices is what the core was given: the printed LaTeX is read back, and run in numpy."""

import re
from random import Random

import numpy as np
import pytest

from paper2kernel.proof import (
    Edges,
    Matrix,
    Max,
    Real,
    Size,
    Sum,
    block,
    diag,
    evaluate,
    exp,
    identity,
    indices,
    latex,
    rowmax,
    rowsum,
    softmax,
    tril,
    triu,
)
from paper2kernel.proof.matrices.printing import shown
from paper2kernel.workspace.derivations.flash_attention import attention, gradients

FUNCTIONS = {
    "diag": lambda v: np.diag(v.ravel()),
    "rowsum": lambda a: a.sum(1, keepdims=True),
    "rowmax": lambda a: a.max(1, keepdims=True),
    "softmax": lambda a: np.exp(a) / np.exp(a).sum(1, keepdims=True),
    "tril": lambda a, k=0: np.tril(a, int(np.ravel(k)[0])),
    "triu": lambda a, k=0: np.triu(a, int(np.ravel(k)[0])),
    r"\exp": np.exp,
    r"\max": np.maximum,
}
SCRIPT = r"\^\{\\top\}|\^\{-1\}|_\{[^{}]*\}"
TOKEN = re.compile(rf"\\mathrm\{{(\w+)\}}|(\\left\(|\\right\)|{SCRIPT}|e\^|\\[a-z]+|\\,|d?[A-Z]|\S)")


class Reader:
    """Reads LaTeX as a mathematician would. Every value has two axes, and side by side means a matrix product."""

    def __init__(self, text, values):
        self.tokens, self.values = [name or token for name, token in TOKEN.findall(text)], values

    def takes(self, *wanted):
        return self.tokens.pop(0) if self.tokens and self.tokens[0] in wanted else None

    def whole(self):
        value = self.sum()
        assert not self.tokens
        return value

    def sum(self):
        value = -self.entrywise() if self.takes("-") else self.entrywise()
        while sign := self.takes("+", "-"):
            value = value + self.entrywise() if sign == "+" else value - self.entrywise()
        return value

    def entrywise(self):
        value = self.product()
        while sign := self.takes(r"\circ", "/"):
            value = value / self.product() if sign == "/" else value * self.product()
        return value

    def product(self):
        value = self.scripted()
        while self.takes(r"\,", r"\cdot"):
            other = self.scripted()
            value = value * other if 1 in (value.size, other.size) else value @ other
        return value

    def scripted(self):
        value = self.atom()
        while self.tokens and self.tokens[0][0] in "^_":
            script = self.tokens.pop(0)
            if script[0] == "^":
                value = value.T if "top" in script else np.linalg.inv(value)
            else:
                picks = [self.pick(text) for text in script[2:-1].split(r",\,")]
                value = value[:, picks[0]] if len(value) == 1 else value[tuple(picks)]
        return value

    def pick(self, text):
        if text.startswith("["):
            return slice(*self.values["b"][int(text[1:-1]) :][:2])
        ends = [int(end) if end else None for end in text.split(":")]
        return slice(*ends) if len(ends) == 2 else slice(ends[0], ends[0] + 1)

    def inside(self, closing):
        values = [self.sum()]
        while self.takes(","):
            values.append(self.sum())
        assert self.takes(closing)
        return values

    def atom(self):
        token = self.tokens.pop(0)
        if token in ("{", r"\left("):
            return self.inside("}" if token == "{" else r"\right)")[0]
        if token == "e^":
            return np.exp(self.atom())
        if token == r"\frac":
            return self.atom() / self.atom().item()
        if token in FUNCTIONS:
            assert self.takes(r"\left(")
            return FUNCTIONS[token](*self.inside(r"\right)"))
        return np.array([[float(token)]]) if token.isdigit() else self.values[token]


N, c, b = Size("N"), Real("c"), Edges("b")
A, B, u, w = Matrix("A", N, N), Matrix("B", N, N), Matrix("u", N), Matrix("w", 1, N)
_random = np.random.default_rng(0)
SHAPES = {"A": (4, 4), "B": (4, 4), "u": (4, 1), "w": (1, 4), "c": (1, 1)}
PRINTED = {name: _random.uniform(0.2, 0.6, shape) for name, shape in SHAPES.items()} | {"b": [0, 2, 4], "I": np.eye(4)}
VALUES = {N: 4, A: PRINTED["A"], B: PRINTED["B"], u: PRINTED["u"][:, 0], w: PRINTED["w"][0], c: PRINTED["c"].item()}
VALUES[b] = PRINTED["b"]


def by_entries(formula, values=VALUES):
    """The value of the term that the core is given."""
    spans = [axis and range(evaluate(axis.low, values), evaluate(axis.high, values)) for axis in formula.axes]
    over = {index: span for index, span in zip(formula.position, spans, strict=True) if span}
    return evaluate(formula.term, values, over).reshape([len(span) if span else 1 for span in spans])


def random_formula(random, kind, depth):
    """Square throughout, so that no wrong transpose or order is caught by its shape."""
    if depth == 0:
        return random.choice({"matrix": [A, B], "column": [u], "row": [w], "number": [w @ u]}[kind])

    def some(kind=kind):
        return random_formula(random, kind, random.randrange(depth))

    ways = [
        lambda: some() + some(),
        lambda: some() - some(),
        lambda: some() * some(),
        lambda: some() / exp(some()),
        lambda: -some(),
        lambda: c * some(),
        lambda: some() * 2,
        lambda: some("number") * some(),
        lambda: some() * some("number"),
        lambda: some() / c,
        lambda: Max(some(), some()),
    ]
    ways += {
        "matrix": [
            lambda: some() @ some(),
            lambda: some() @ some() @ some(),
            lambda: c * some() @ some(),
            lambda: some().T,
            lambda: some() - some("column"),
            lambda: some("row") * some(),
            lambda: some("column") @ some("row"),
            lambda: diag(some("column")),
            lambda: diag(some("row")) @ some() @ some(),
            lambda: some() @ diag(some("column")),
            lambda: diag(exp(some("column"))) ** -1 @ some(),
            lambda: some() @ diag(exp(some("row"))) ** -1,
            lambda: tril(some(), random.choice([0, -1])),
            lambda: triu(some(), random.choice([0, 1])) + identity(N),
            lambda: softmax(some()),
            lambda: some()[:, block(b, 1)] @ some()[block(b, 1)],
            lambda: some()[:3].T @ some()[:3],
        ],
        "column": [lambda: rowsum(some("matrix")), lambda: rowmax(some("matrix")), lambda: some("matrix")[:, 1]] * 3
        + [lambda: some("matrix") @ some(), lambda: some("row").T] * 3,
        "row": [lambda: some() @ some("matrix"), lambda: some("column").T, lambda: some("matrix")[2]] * 4,
        "number": [lambda: some("row") @ some("column"), lambda: rowsum(some("row"))] * 4,
    }[kind]
    return random.choice(ways)()


@pytest.mark.parametrize("kind", ["matrix", "matrix", "column", "row", "number"])
def test_a_random_formula_means_what_is_printed(kind, request):
    random = Random(request.node.name)
    for _ in range(2000 if request.config.getoption("--hypothesis-profile") == "deep" else 80):
        formula = random_formula(random, kind, 3)
        printed = Reader(latex(formula), PRINTED).whole()
        np.testing.assert_allclose(by_entries(formula), printed, atol=1e-9, err_msg=latex(formula))


a_, b_, u_, w_ = (PRINTED[name] for name in "ABuw")
(t,) = indices("t")


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        (A @ B.T, a_ @ b_.T),
        (A * B - u, a_ * b_ - u_),
        (u - u.T, u_ - u_.T),
        (diag(u) ** -1, np.linalg.inv(np.diag(u_[:, 0]))),
        (diag(u) @ diag(w) @ A, u_ * w_.T * a_),
        (tril(A[1:, :3]), np.tril(a_[1:, :3])),
        (triu(A[:2, 1:], 1), np.triu(a_[:2, 1:], 1)),
        (tril(A[block(b, 1), block(b, 1)], -1), np.tril(a_[2:, 2:], -1)),
        (rowmax(A[:, block(b, 0)]), a_[:, :2].max(1, keepdims=True)),
        (Sum(t, 0, 2, A[block(b, t)].T @ B[block(b, t)]), a_.T @ b_),
        (Sum(t, 1, N, A[t].T @ B[t]), a_[1:].T @ b_[1:]),
    ],
    ids=lambda value: "" if isinstance(value, np.ndarray) else str(value),
)
def test_a_formula_means_what_it_does_in_numpy(formula, expected):
    np.testing.assert_allclose(by_entries(formula), expected, atol=1e-12)


def test_no_index_of_the_author_is_captured():
    i, j = indices("i j")
    np.testing.assert_allclose(by_entries(Sum(i, 0, N, A[i].T @ B[i])), a_.T @ b_)
    np.testing.assert_allclose(by_entries(A[i, j] * A @ B, VALUES | {i: 1, j: 2}), a_[1, 2] * a_ @ b_)
    prefix = Sum(i, 0, t, A[i]).assigned((t.value,), (i,))
    np.testing.assert_allclose(by_entries(prefix, VALUES | {i: 3}), a_[:3].sum(0, keepdims=True))
    assert latex(prefix) == r"\sum_{i' < i} A_{i'}"


def test_attentions_printed_gradients_are_the_derivatives():
    """From the text of the definitions alone, against the derivatives that the theorems equate them with."""
    shapes = {"Q": (2, 3), "K": (4, 3), "V": (4, 5), "dO": (2, 5), r"\tau": (1, 1)}
    printed = {name: _random.normal(size=shape) for name, shape in shapes.items()}
    values = {attention.N_q: 2, attention.N: 4, attention.d: 3, attention.d_v: 5, gradients.dO: printed["dO"]}
    values |= {attention.tau: printed[r"\tau"].item(), **{getattr(attention, name): printed[name] for name in "QKV"}}
    for name in ("dot", "S", "L", "P", "O", "dV", "dP", "D", "dS", "dQ", "dK"):
        matrix = (vars(attention) | vars(gradients))[name]
        printed[matrix.name] = Reader(shown(matrix.declared.formula), printed).whole()
    for letter in "vpsqk":
        derivative, result = getattr(gradients, f"gradient_{letter}").matrices.args
        np.testing.assert_allclose(by_entries(derivative, values), printed[shown(result)], atol=1e-12)
