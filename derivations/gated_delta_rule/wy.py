"""The WY form of a product of the delta rule's factors, and what the decays do to its W."""

from paper2kernel.proof import (
    Axis,
    Eq,
    Proof,
    as_matrix,
    decide,
    define,
    diag,
    identity,
    loop,
    named,
    split,
    theorem,
    tril,
)

from ..linear_attention.decays import (
    Gamma,
    K,
    c,
    d_k,
    i,
    keys,
    since_start,
    t,
    tokens,
)
from .forms import beta

columns = Axis(c, d_k)
product = loop(
    r"\Pi",
    t,
    shape=(keys, columns),
    start=identity(keys),
    step=lambda P: (identity(keys) - beta[t] * (K[t].T @ K[t])) @ P[t],
)
W = as_matrix(define("W", i, beta[i] * (K[i] @ product[i])), tokens, columns)
_form = Eq(product[t], identity(keys) - K[:t].T @ W[:t])


@theorem("gated_delta_rule.wy", _form, given=[t >= 0, *_form.ranges])
def wy_form(proof: Proof) -> None:
    """A product of t factors differs from the identity by one product of two thin matrices."""
    base, step = proof.induction(t)
    base.conclude("The product of no factors is the identity.", by=product)
    step.equals(product[t] - K[t].T @ W[t], "The new factor takes away a column times a row.", by=[product, W])
    step.conclude("These join K and W.", by=[step.hypothesis, split(t)])


_row = Eq(W[t], beta[t] * (K[t] - K[t] @ K[:t].T @ W[:t]))


@theorem("gated_delta_rule.wy", _row, given=[t >= 0, *_row.ranges])
def wy_rows(proof: Proof) -> None:
    """Each row of W follows from the rows before it, without the product ever being formed."""
    proof.conclude("Put the WY form into the definition of W.", by=[W[t, c], wy_form])


A = named("A", tril(diag(beta) @ K @ K.T, -1))
_system = Eq(W + A @ W, diag(beta) @ K)


@theorem("gated_delta_rule.wy", _system, given=_system.ranges)
def wy_system(proof: Proof) -> None:
    """Together, those equations are a triangular system for W."""
    row = beta[i] * (K[i, c] - (K[i] @ K[:i].T @ W[:i])[c])
    own = proof.recall(wy_rows.at({t: i}), "Row i's equation.")
    proof.equals(row + (A @ W)[i, c], "Put it in.", by=own)
    proof.conclude("A keeps just the earlier rows.", by=[A, split(i), decide])


faded = named(r"A^{\Gamma}", tril(diag(beta) @ (K @ K.T * Gamma), -1))  # the A of a first chunk, with its decays
_scaled = diag(since_start) @ W
_gated = Eq(_scaled + faded @ _scaled, diag(beta) @ diag(since_start) @ K)


@theorem("gated_delta_rule.triangular_solve", _gated, given=_gated.ranges)
def wy_with_decays(proof: Proof) -> None:
    """Scaled by the decays since the start, the same W solves the system that has decays."""
    by = [faded, A, split(i), Gamma, since_start, decide, decide]
    proof.equals(since_start[i] * (W + A @ W)[i, c], "Each term has decayed from the start to row i.", by=by)
    proof.conclude("That is the system with no decay.", by=wy_system)
