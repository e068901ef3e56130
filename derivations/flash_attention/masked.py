"""Attention with a scale, a bias, a mask and dropout, and its tiled forward pass (Algorithms 2 and 5).

In code a masked score is minus infinity, whose exponential is 0. Here A[i, j] is 1 for a visible key and 0 for a masked
one. Z holds dropout's factors, 0 or 1 / (1 - p), though the theorems hold for any numbers.
"""

from paper2kernel.proof import (
    Array,
    Eq,
    ForAll,
    Matrices,
    Matrix,
    MatrixTerm,
    Proof,
    Sum,
    Term,
    decide,
    diag,
    exp,
    indicator,
    log,
    loop,
    named,
    rowsum,
    split,
    theorem,
    where,
)
from paper2kernel.proof.lemmas import sum_of_blocks

from ..online_softmax.masks import nothing_visible, something_visible
from .attention import N, T_c, V, b, c, dot, i, j, keys, keys_covered, over_block, queries, t, tau, tile

A, B, Z = Matrix("A", queries, keys, domain="bit"), Matrix("B", queries, keys), Matrix("Z", queries, keys)

S = named("S", tau * dot + B)
visible = Sum(j, 0, N, A[i, j])
# A row with no visible key divides by 1, so its probabilities and its output are 0. Kernels save minus infinity as
# its logsumexp, where this has 0.
L = named("L", rowsum(A * exp(S)) + indicator(Eq(rowsum(A), 0)))
P = named("P", diag(L) ** -1 @ (A * exp(S)))
O = named("O", (P * Z) @ V)
logsumexp = named(r"\Lambda", log(L))


@theorem("flash_attention.masked_rows", L > 0)
def normalizer_is_positive(proof: Proof) -> None:
    """No row divides by zero."""
    none, some = proof.cases(Eq(visible, 0))
    none.conclude("The sum is not negative, and 1 is added.", by=L)
    some.have(Sum(j, 0, N, A[i, j] * exp(S[i, j])) > 0, "A visible key adds something.", by=something_visible)
    some.conclude("Nothing is taken away.", by=L)


@theorem("flash_attention.masked_rows", Eq(O[i, c], 0), given=[Eq(visible, 0)])
def masked_row(proof: Proof) -> None:
    """A row with no visible key gives 0."""
    proof.recall(normalizer_is_positive, "The division is sound.")
    proof.equals(Sum(j, 0, N, A[i, j] * (exp(S[i, j]) * Z[i, j] * V[j, c])) / L[i], "The definition.", by=[O, P])
    proof.equals(0, "Every term is masked.", by=nothing_visible)


# The tiled loop, with any shifts mu. Kernels use the greatest visible score so far, or 0 while there is none.
mu = Matrix(r"\mu^{(@)}", queries, per=t)


def _sums(span: slice, shift: Term) -> tuple[MatrixTerm, MatrixTerm]:
    """Over the visible keys among these: the sum of the shifted exponentials, and the values that they weight."""
    weights = A[:, span] * exp(S[:, span] - shift)
    return rowsum(weights), (weights * Z[:, span]) @ V[span]


def running_sums(shifts: Matrices, names: tuple[str, str], start: int = 0) -> tuple[Matrices, Matrices]:
    """The normalizer, from `start`, and the undivided output."""
    factor, (total, values) = exp(shifts[t] - shifts[t + 1]), _sums(tile, shifts[t + 1])
    l = loop(names[0], t, shape=queries, start=start, step=lambda l: factor * l[t] + total)
    return l, loop(names[1], t, shape=O.axes, start=0, step=lambda O: diag(factor) @ O[t] + values)


def hold_the_visible_keys(l: Matrices, O: Matrices, shifts: Matrices) -> Term:
    total, values = _sums(slice(b[t]), shifts[t])
    return Eq(l[t], total) & Eq(O[t], values)


l, O_late = running_sums(mu, (r"\ell^{(@)}", r"\tilde O^{(@)}"))


@theorem("flash_attention.dropout", hold_the_visible_keys(l, O_late, mu), given=[t >= 0])
def masked_sums(proof: Proof) -> None:
    """After t blocks the loop holds the two sums over the visible keys. Dropout enters only the second."""
    base, step = proof.induction(t)
    base.conclude("Both start at 0.", by=[l, O_late])
    step.conclude("Rescale, and add the new block.", by=[l, O_late, step.hypothesis, split(b[t])])


@theorem(
    "flash_attention.algorithm_2",
    Eq(O_late[T_c] / where(Eq(l[T_c], 0), 1, l[T_c]), O),
    given=[keys_covered],
)
def masked_forward(proof: Proof) -> None:
    """One guarded division at the end gives the output, even for a row that is wholly masked."""
    proof.recall(normalizer_is_positive, "The output is defined.")
    scale, plain = exp(-mu[T_c, i]), Sum(j, 0, N, A[i, j] * exp(S[i, j]))
    proof.have(Eq(l[T_c, i], scale * plain), "The last state covers every key.", by=[masked_sums, keys_covered])
    values = proof.have(
        Eq(O_late[T_c, i, c], scale * L[i] * O[i, c]), "So does the output.", by=[masked_sums, O, P, keys_covered]
    )
    none, some = proof.cases(Eq(visible, 0))
    none.conclude("With no visible key, both sides are 0.", by=[values, masked_row])
    some.have(Eq(plain, L[i]), "With one, nothing is added to the normalizer.", by=[L, decide])
    some.conclude("So the guard does nothing, and the shift cancels.", by=[decide, values, Eq(l[T_c, i], scale * L[i])])


hidden_block = ForAll(j, b[t], b[t + 1], Eq(A[i, j], 0))


@theorem(
    "flash_attention.masked_rows",
    Eq(l[t + 1, i], l[t, i]) & Eq(O_late[t + 1, i, c], O_late[t, i, c]),
    given=[t >= 0, hidden_block, Eq(mu[t + 1, i], mu[t, i])],
)
def masked_block(proof: Proof) -> None:
    """A block with no visible key leaves both sums as they were, provided that the shift stays."""
    proof.conclude("The factor is 1, and the block adds 0.", by=[l, O_late, hidden_block, Eq(mu[t + 1, i], mu[t, i])])


# Algorithm 5: row i keeps the tiles t with kept[t] = 1.
kept = Array(r"\kappa", domain="bit")
_by_blocks = ForAll(t, 0, T_c, ForAll(j, b[t], b[t + 1], Eq(A[i, j], kept[t])))


def _over_kept(body: Term) -> Term:
    return Sum(t, 0, T_c, kept[t] * over_block(body))


@theorem(
    "flash_attention.algorithm_5",
    Eq(_over_kept(exp(S[i, j]) * Z[i, j] * V[j, c]) / _over_kept(exp(S[i, j])), O[i, c]),
    given=[keys_covered, _by_blocks, visible > 0],
)
def block_sparse(proof: Proof) -> None:
    """The sums over the kept tiles alone give attention under the block mask."""
    proof.recall(normalizer_is_positive, "The output is defined.")
    sums = []
    for body in (exp(S[i, j]), exp(S[i, j]) * Z[i, j] * V[j, c]):
        proof.start(_over_kept(body))
        proof.equals(Sum(t, 0, T_c, over_block(A[i, j] * body)), "Skipping a tile is masking its keys.", by=_by_blocks)
        sums.append(proof.equals(Sum(j, 0, N, A[i, j] * body), "The tiles join.", by=[sum_of_blocks, keys_covered]))
    total = proof.have(Eq(_over_kept(exp(S[i, j])), L[i]), "The first sum is the normalizer.", by=[sums[0], L, decide])
    proof.conclude("Divide.", by=[sums[1], total, O, P])
