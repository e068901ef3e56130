"""Masked inputs. In code they are minus infinity, whose exponential is 0; here each input has a weight A of 0 or 1.

As printed, Algorithm 3 gives NaN when the first input is masked. The guard shifts by 0 until a visible input arrives.
"""

from paper2kernel.proof import (
    Array,
    Eq,
    ForAll,
    Max,
    Proof,
    Sum,
    Symbol,
    Term,
    decide,
    exp,
    loop,
    split,
    theorem,
    where,
)

from .softmax import V, c, i, j, k, x

A = Array("A", domain="bit")
f = Array("f")


def visible(n: Term) -> Term:
    """How many of the first n inputs are not masked."""
    return Sum(i, 0, n, A[i])


def _last_term(proof: Proof, *bodies: Term) -> None:
    for body in bodies:
        last = Sum(i, j, j + 1, body).body_at(j)
        proof.have(Eq(Sum(i, 0, j + 1, body), Sum(i, 0, j, body) + last), "Take off the last term.", by=split(j))


@theorem("online_softmax.masked_inputs", Eq(Sum(i, 0, j, A[i] * f[i]), 0), given=[j >= 0, Eq(visible(j), 0)])
def nothing_visible(proof: Proof) -> None:
    """If every input is masked, any masked sum is 0."""
    base, step = proof.show((visible(j) > 0) | proof.goal).induction(j)
    base.conclude("The sum is empty.")
    _last_term(step, A[i], A[i] * f[i])
    step.conclude("Either that term is visible, or it adds nothing.")


@theorem("online_softmax.masked_inputs", Sum(i, 0, j, A[i] * exp(x[i])) > 0, given=[visible(j) > 0])
def something_visible(proof: Proof) -> None:
    """One visible input makes the normalizer positive."""
    base, step = proof.show(Eq(visible(j), 0) | proof.goal).induction(j)
    base.conclude("The sum is empty.")
    _last_term(step, A[i], A[i] * exp(x[i]))
    step.conclude("Either that term is masked, or it is positive.")


def _next_maximum(m: Symbol) -> Term:
    return where(Eq(A[j], 0), m[j], where(Eq(visible(j), 0), x[j], Max(m[j], x[j])))


m = loop(r"\bar m", j, start=0, step=_next_maximum)
d = loop(
    r"\bar d",
    j,
    start=0,
    step=lambda d: d[j] * where(Eq(visible(j), 0), 0, exp(m[j] - m[j + 1])) + A[j] * exp(x[j] - m[j + 1]),
)


@theorem("online_softmax.masked_inputs", Eq(d[j], Sum(i, 0, j, A[i] * exp(x[i] - m[j]))), given=[j >= 0])
def masked_sum(proof: Proof) -> None:
    """With the guard, d is the sum over the visible inputs, however many are masked and wherever they are."""
    base, step = proof.induction(j)
    base.conclude("The sum of nothing is 0.", by=d)

    term = A[j] * exp(x[j] - m[j + 1])
    none, some = step.cases(Eq(visible(j), 0))
    none.equals(term, "The old maximum is minus infinity, so the factor is 0.", by=[d, decide])
    none.equals(
        Sum(i, 0, j, A[i] * exp(x[i] - m[j + 1])) + term, "The earlier terms are all masked.", by=nothing_visible
    )
    none.conclude("The new term joins them.", by=split(j))
    some.conclude("Otherwise this is a round of Algorithm 3.", by=[d, decide, step.hypothesis, split(j)])


@theorem("online_softmax.masked_inputs", (visible(j) > 0) & (x[k] <= m[j]), given=[k >= 0, k < j, Eq(A[k], 1)])
def no_visible_input_is_greater(proof: Proof) -> None:
    """The guarded m is at least each visible input so far, so no exponential that counts exceeds 1."""
    base, step = proof.induction(j, start=k + 1)
    for part, last in ((base, k), (step, j)):
        part.have(Eq(visible(last + 1), visible(last) + A[last]), "Count the last input.", by=split(last))
    base.have(x[k] <= m[k + 1], "That input is taken in,", by=m)
    step.have(m[j] <= m[j + 1], "and from then on m never falls.", by=m)


@theorem(
    "online_softmax.masked_inputs",
    m[V] <= c,
    given=[visible(V) > 0, ForAll(i, 0, V, Eq(A[i], 0) | (x[i] <= c))],
)
def no_smaller_bound(proof: Proof) -> None:
    """It is the least such number. So it is the maximum of the visible inputs, if there is one."""
    so_far = ForAll(j, 0, V + 1, (j > V) | Eq(visible(j), 0) | (m[j] <= c))
    base, step = proof.show(so_far).arbitrary(j).induction(j)
    base.conclude("No input is visible yet.")
    _last_term(step, A[i])
    step.have(Eq(m[j + 1], _next_maximum(m)), "One more round takes in a visible input, or nothing.", by=m)
    proof.conclude("Take all the inputs.", by=so_far)


@theorem("online_softmax.masked_inputs", Eq(m[j], 0) & Eq(d[j], 0), given=[j >= 0, Eq(visible(j), 0)])
def still_empty(proof: Proof) -> None:
    """While every input is masked, the shift and the sum are both 0."""
    base, step = proof.show((visible(j) > 0) | Eq(m[j], 0)).induction(j)
    base.have(Eq(m[0], 0), "The shift starts at 0.", by=m)
    _last_term(step, A[i])
    step.have(Eq(m[j + 1], _next_maximum(m)), "A masked input leaves it there.", by=m)
    proof.have(Eq(d[j], 0), "Every term of the sum is masked.", by=[masked_sum, nothing_visible])


@theorem(
    "online_softmax.masked_inputs",
    Eq(A[k] * exp(x[k] - m[V]) / d[V], A[k] * exp(x[k]) / Sum(i, 0, V, A[i] * exp(x[i]))),
    given=[visible(V) > 0],
)
def masked_softmax(proof: Proof) -> None:
    """The second pass gives softmax over the visible inputs, and 0 for each masked one."""
    plain = Sum(i, 0, V, A[i] * exp(x[i]))
    proof.have(plain > 0, "One input is visible.", by=something_visible)
    total = proof.have(Eq(d[V], exp(-m[V]) * plain), "The shift is a common factor of the sum.", by=masked_sum)
    proof.conclude("It cancels.", by=total)
