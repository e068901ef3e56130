"""Theorems about T, the inverse of I + tril(h, -1) on the rows and columns from a up to n."""

from random import Random
from typing import Any

from .core.terms import Term
from .declarations import theorem
from .lemmas import a, f, g, h, i, k, n, p, q, sum_of_delta, t
from .notation import Array, Eq, ForAll, Sum, delta, where
from .script import Proof, decide, split

T = Array("T", 2)


def _everywhere(equation: Term, low: Term = a, high: Term = n) -> Term:
    return ForAll(i, low, high, ForAll(t, low, high, equation))


def _inverts_on(low: Term, high: Term) -> Term:
    return _everywhere(Eq(T[i, t], delta(i, t) - Sum(k, low, i, h[i, k] * T[k, t])), low, high)


def _entry(row: Term, column: Term) -> Term:
    """Of I + tril(h, -1), as the matrix spells it."""
    return delta(row, column) + where(column <= row + -1, h[row, column], 0)


_inverts = _inverts_on(a, n)
_solves = ForAll(i, a, n, Eq(g[i], f[i] - Sum(k, a, i, h[i, k] * g[k])))


def _solved(random: Random) -> dict[Any, Any]:
    size = random.randint(1, 4)
    below, right = ([[random.randint(-2, 2) for _ in range(size)] for _ in range(size)] for _ in range(2))
    rows: list[list[int]] = []
    for row in range(size):
        rows.append([(row == c) - sum(below[row][r] * rows[r][c] for r in range(row)) for c in range(size)])
    solution = [sum(x * y for x, y in zip(row, right[0], strict=True)) for row in rows]
    return {
        a: 0,
        n: size,
        p: random.randint(0, size),
        q: random.randint(0, size),
        h: below,
        T: rows,
        f: right[0],
        g: solution,
    }


@theorem("", ForAll(i, a, n, Eq(g[i], Sum(t, a, n, T[i, t] * f[t]))), given=[_inverts, _solves], draw=_solved)
def triangular_solution(proof: Proof) -> None:
    """If T inverts I + tril(h, -1), then what forward substitution makes of f is T f."""
    base, step = proof.arbitrary(i).induction(i, start=a, strong=True)
    base.conclude("The first row has nothing above it.", by=[_solves, _inverts])
    step.equals(f[i + 1] - Sum(k, a, i + 1, h[i + 1, k] * g[k]), "Substitute.", by=_solves)
    above = Sum(k, a, i + 1, h[i + 1, k] * Sum(t, a, n, T[k, t] * f[t]))
    step.equals(f[i + 1] - above, "The rows above are known.", by=step.hypothesis)
    step.conclude("The rows of T are found in the same way.", by=_inverts)


@theorem("", _everywhere((t <= i) | Eq(T[i, t], 0)), given=[_inverts], draw=_solved)
def inverse_is_triangular(proof: Proof) -> None:
    """The inverse is 0 above its diagonal."""
    column = proof.show(ForAll(t, a, n, ForAll(i, a, t, Eq(T[i, t], 0))))
    base, step = column.arbitrary(t).arbitrary(i).induction(i, start=a, strong=True)
    base.equals(delta(a, t), "The first row has nothing above it.", by=_inverts)
    step.conclude("The rows above are 0 there.", by=[_inverts, step.hypothesis, decide])
    each = proof.arbitrary(i).arbitrary(t)
    each.conclude("Read it by rows.")


@theorem("", _inverts_on(p, q), given=[_inverts, a <= p, q <= n], draw=_solved)
def block_of_inverse(proof: Proof) -> None:
    """A block on the diagonal of the inverse is the inverse of that block."""
    proof.recall(inverse_is_triangular, "The inverse is triangular.")
    each = proof.arbitrary(i).arbitrary(t)
    zeros = each.have(ForAll(k, a, p, Eq(T[k, t], 0)), "So the rows above the block are 0 in its columns.")
    each.equals(delta(i, t) - Sum(k, a, i, h[i, k] * T[k, t]), "Substitute.", by=_inverts)
    whole = Eq(Sum(k, a, i, h[i, k] * T[k, t]), Sum(k, a, p, h[i, k] * T[k, t]) + Sum(k, p, i, h[i, k] * T[k, t]))
    each.have(whole, "Cut the sum where the block begins.", by=split(p))
    each.have(Eq(Sum(k, a, p, h[i, k] * T[k, t]), 0), "They add nothing.", by=zeros)


@theorem("", _everywhere(Eq(Sum(k, a, n, _entry(i, k) * T[k, t]), delta(i, t))), given=[_inverts], draw=_solved)
def right_inverse(proof: Proof) -> None:
    """(I + tril(h, -1)) T = I."""
    each = proof.arbitrary(i).arbitrary(t)
    each.equals(T[i, t] + Sum(k, a, n, where(k <= i + -1, h[i, k], 0) * T[k, t]), "The identity leaves T.")
    each.equals(T[i, t] + Sum(k, a, i, h[i, k] * T[k, t]), "The rest of the row is 0.", by=[split(i), decide])
    each.conclude("This is how T was found.", by=_inverts)


@theorem("", _everywhere(Eq(Sum(k, a, n, T[i, k] * _entry(k, t)), delta(i, t))), given=[_inverts], draw=_solved)
def left_inverse(proof: Proof) -> None:
    """T (I + tril(h, -1)) = I."""
    column = proof.show(ForAll(p, a, n, ForAll(i, a, n, Eq(delta(i, p), Sum(k, a, n, T[i, k] * _entry(k, p))))))
    each = column.arbitrary(p)
    solves = ForAll(i, a, n, Eq(delta(i, p), _entry(i, p) - Sum(k, a, i, h[i, k] * delta(k, p))))
    row = each.show(solves).arbitrary(i)
    row.recall(sum_of_delta.at({n: i, k: p, f: lambda k: h[i, k]}), "A delta picks out one entry of the row.")
    row.have(Eq(Sum(k, a, i, h[i, k] * delta(k, p)), Sum(k, a, i, delta(k, p) * h[i, k])), "Turn the product round.")
    by_columns = triangular_solution.at({f: lambda i: _entry(i, p), g: lambda i: delta(i, p)})
    each.conclude("So substitution turns a column of the matrix into one of I.", by=by_columns)
    proof.conclude("That holds for every column.", by=column.goal)
