"""One round of inverting a triangular matrix by doubling its diagonal blocks."""

from random import Random
from typing import Any

from paper2kernel.proof import (
    Eq,
    ForAll,
    ForAllEntries,
    Matrix,
    Proof,
    Size,
    Sum,
    identity,
    indices,
    named,
    theorem,
    where,
)

k, m = indices("k m")
C = Size("C")
L, X, N = (Matrix(name, C, C) for name in "LXN")  # the diagonal blocks, their inverse, and the corners between them
_inverts, _vanishes = ForAllEntries(Eq(X @ L, identity(C))), ForAllEntries(Eq(N @ X @ N, 0))
_doubled = Eq((X - X @ N @ X) @ (L + N), identity(C))


def _two_blocks(random: Random) -> dict[Any, Any]:
    x, y, z = (random.randint(-3, 3) for _ in range(3))
    blocks, inverse = ([[1, 0, 0], [sign * x, 1, 0], [0, 0, 1]] for sign in (1, -1))
    return {C: 3, L: blocks, X: inverse, N: [[0, 0, 0], [0, 0, 0], [y, z, 0]]}


@theorem("gated_delta_rule.inverse", _doubled, given=[_inverts, _vanishes, *_doubled.ranges], draw=_two_blocks)
def doubling(proof: Proof) -> None:
    """Two products turn the inverse of the diagonal blocks into that of the blocks with their corners."""
    proof.equals(X @ L + X @ N - X @ N @ (X @ L) - X @ (N @ X @ N), "Multiply out.")
    proof.conclude("The middle terms cancel, and the last is 0.", by=[_inverts, _vanishes])


half = Matrix("h", C, domain="bit")  # 0 for a row in the first block of its pair, and 1 in the second
corners = named("N", where(half - half.T > 0, Matrix("A", C, C), 0))
blocks = named("X", where(Eq(half - half.T, 0), Matrix("Y", C, C), 0))
_twice = Eq(corners @ blocks @ corners, 0)


@theorem("gated_delta_rule.inverse", _twice)
def no_two_corners(proof: Proof) -> None:
    """If N leads only from first blocks to second ones, and X never between the two kinds, then N X N = 0."""
    row, column = _twice.position
    path = corners[row, k] * blocks[k, m] * corners[m, column]
    each = ForAll(k, 0, C, ForAll(m, 0, C, Eq(path, 0)))
    proof.have(each, "Row k would have to be in a first block, and m in a second.", by=[corners, blocks])
    proof.equals(Sum(k, 0, C, Sum(m, 0, C, path)), "Write out the products.")
    proof.conclude("Every term is 0.", by=each)
