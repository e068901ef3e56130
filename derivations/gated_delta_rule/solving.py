"""The inverse that solves a chunk's triangular system, and the chunkwise algorithm."""

from typing import Any

from paper2kernel.proof import (
    Eq,
    ForAll,
    ForAllEntries,
    Proof,
    Sum,
    decide,
    diag,
    identity,
    indices,
    inverse,
    loop,
    split,
    substitution_of,
    theorem,
    triangles,
    tril,
)

from ..linear_attention.decays import (
    b,
    c,
    chunk,
    f,
    i,
    in_chunk,
    initial,
    keys,
    n,
    values,
)
from ..linear_attention.forms import leaving
from .forms import A, D, R, S, beta, chunk_state, lookups, residual, triangular_system

k, m = indices("k m")
X = inverse("X^{(@)}", identity(in_chunk) + tril(lookups, -1), per=n)
forward_substitution = substitution_of(X)
_inverts = Eq(A[n] @ X[n], identity(in_chunk) - X[n])


@theorem("gated_delta_rule.triangular_solve", _inverts, given=[n >= 0, *_inverts.ranges])
def inverts(proof: Proof) -> None:
    """X is the inverse of I + A."""
    row, column = _inverts.position
    above = Sum(k, b[n], row, lookups[row, k] * X[n, k, column])
    proof.equals(above, "A keeps just the rows above.", by=[split(row), A, decide])
    proof.conclude("Each row of X was found from those.", by=forward_substitution)


_solution = Eq(D[chunk], X[n] @ (diag(beta[chunk]) @ R[n]))


@theorem("gated_delta_rule.triangular_solve", _solution, given=[n >= 0, *_solution.ranges])
def solution(proof: Proof) -> None:
    """One product with the inverse gives all of a chunk's corrected values."""
    above = Sum(k, b[n], m, lookups[m, k] * D[k, c])
    rows = proof.show(ForAll(m, b[n], b[n + 1], Eq(D[m, c], beta[m] * R[n, m, c] - above))).arbitrary(m)
    rows.recall(triangular_system.at({i: m}), "This is one row of the system.")
    rows.have(Eq((A[n] @ D[chunk])[m, c], above), "A keeps just the rows above.", by=[split(m), A, decide])
    proof.recall(forward_substitution, "X is found by the same substitution.")
    system = {
        triangles.a: b[n],
        triangles.n: b[n + 1],
        triangles.h: lambda i, k: lookups[i, k],
        triangles.T: lambda i, k: X[n, i, k],
        triangles.f: lambda i: beta[i] * R[n, i, c],
        triangles.g: lambda i: D[i, c],
    }
    proof.conclude("So it gives the solution.", by=triangles.triangular_solution.at(system))


def _across(entering: Any) -> Any:
    return leaving(entering, X[n] @ (diag(beta[chunk]) @ residual(entering)))


carried = loop(r"\hat S", n, shape=(keys, values), start=initial, step=lambda S: _across(S[n]))


@theorem("gated_delta_rule.chunkwise", ForAllEntries(Eq(carried[n], S[b[n]])), given=[n >= 0])
def chunkwise(proof: Proof) -> None:
    """The walk over chunks meets the recurrence at the edge of every chunk, whatever their sizes."""
    base, step = proof.induction(n)
    base.have(ForAllEntries(Eq(S[b[0]], S[0])), "The first chunk starts at token 0.")
    base.conclude("Both start from the initial state.", by=[ForAllEntries(Eq(S[b[0]], S[0])), carried, S])
    entry = step.arbitrary(f).arbitrary(c)
    entry.start(carried[n + 1])
    entry.equals(_across(S[b[n]]), "One more chunk.", by=[carried, step.hypothesis])
    entry.equals(leaving(S[b[n]], D[chunk]), "The solve gives the corrected values.", by=[solution, R])
    entry.equals(S[b[n + 1]], "That is the state which leaves the chunk.", by=chunk_state)
