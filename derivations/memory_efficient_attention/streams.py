"""Attention for one query, a key at a time (Sections 1 to 3). Queries, keys, values and outputs are rows."""

from paper2kernel.proof import (
    Array,
    Axis,
    Eq,
    Matrix,
    MatrixTerm,
    Max,
    Proof,
    Real,
    Size,
    Sum,
    Term,
    define,
    exp,
    indices,
    inf,
    loop,
    named,
    split,
    theorem,
)

from ..online_softmax.normalizer import rescale

i, j, c, f, low, high = indices("i j c f a b")
n, d, d_v = Size("n"), Size("d"), Size("d_v")
keys, features, value_features = Axis(i, n), Axis(f, d), Axis(c, d_v)
q, k, v = Matrix("q", 1, features), Matrix("k", keys, features), Matrix("v", keys, value_features)
row = (1, value_features)  # the shape of an output

s = define("s", i, q @ k[i].T)
weight = define("s'", i, exp(s[i]) / Sum(j, 0, n, exp(s[j])))
attention = named("o", Sum(i, 0, n, v[i] * weight[i]))

x, w, old, new = Array("x"), Array("w"), Real("m"), Real("m'")


def weighted(end: Term | int, shift: Term) -> MatrixTerm:
    """The values of the keys before `end`, weighted by their shifted exponentials."""
    return Sum(i, 0, end, exp(s[i] - shift) * v[i])


def total(end: Term | int, shift: Term) -> Term:
    """The sum of those weights."""
    return Sum(i, 0, end, exp(s[i] - shift))


@theorem(
    "memory_efficient_attention.lazy_division",
    Eq(attention, Sum(i, 0, n, v[i] * exp(s[i])) / Sum(j, 0, n, exp(s[j]))),
)
def lazy_division(proof: Proof) -> None:
    """The division can wait until both sums are known."""
    proof.equals(Sum(i, 0, n, v[i] * (exp(s[i]) / Sum(j, 0, n, exp(s[j])))), "The definition.", by=[attention, weight])
    proof.conclude("The denominator is the same in every term.")


@theorem("memory_efficient_attention.lazy_division", Eq(weighted(n, old) / total(n, old), attention))
def shifted_division(proof: Proof) -> None:
    """The two sums may share any shift."""
    proof.equals(Sum(i, 0, n, v[i] * exp(s[i])) / Sum(j, 0, n, exp(s[j])), "The shift cancels.")
    proof.equals(attention, "This is Equation 1.", by=lazy_division)


# Section 2: no maximum.
v_plain = loop(r"v^{\circ}", j, shape=row, start=0, step=lambda acc: acc[j] + v[j] * exp(s[j]))
s_plain = loop(r"s^{\circ}", j, start=0, step=lambda acc: acc[j] + exp(s[j]))


@theorem(
    "memory_efficient_attention.streaming",
    Eq(v_plain[j], Sum(i, 0, j, v[i] * exp(s[i]))) & Eq(s_plain[j], Sum(i, 0, j, exp(s[i]))),
    given=[j >= 0],
)
def plain_sums(proof: Proof) -> None:
    """After j keys, the stream holds the two sums over those keys."""
    base, step = proof.induction(j)
    base.conclude("Both start at 0.", by=[v_plain, s_plain])
    step.conclude("Each gains one term.", by=[v_plain, s_plain, step.hypothesis, split(j)])


@theorem("memory_efficient_attention.streaming", Eq(v_plain[n] / s_plain[n], attention))
def streaming(proof: Proof) -> None:
    """Their quotient at the end is attention."""
    sums = proof.recall(plain_sums.at({j: n}), "The stream has seen every key.")
    proof.equals(attention, "This is Equation 1.", by=[sums, lazy_division])


# Section 3: with a running maximum.
m = loop("m^{*}", j, start=-inf, step=lambda m: Max(m[j], s[j]))
v_star = loop(
    "v^{*}", j, shape=row, start=0, step=lambda acc: acc[j] * exp(m[j] - m[j + 1]) + v[j] * exp(s[j] - m[j + 1])
)
s_star = loop("s^{*}", j, start=0, step=lambda acc: acc[j] * exp(m[j] - m[j + 1]) + exp(s[j] - m[j + 1]))


@theorem(
    "memory_efficient_attention.chunk_merge",
    Eq(Sum(i, low, high, exp(x[i] - old) * w[i]) * exp(old - new), Sum(i, low, high, exp(x[i] - new) * w[i])),
)
def rescale_weighted(proof: Proof) -> None:
    """The factor that moves a sum of exponentials to another shift moves a weighted sum too."""
    proof.equals(Sum(i, low, high, exp(x[i] - old) * exp(old - new) * w[i]), "Move the factor into the sum.")
    proof.equals(Sum(i, low, high, exp(x[i] - new) * w[i]), "The old shift cancels in every term.")


@theorem("memory_efficient_attention.stable_stream", Eq(s_star[j], total(j, m[j])), given=[j >= 1])
def stable_total(proof: Proof) -> None:
    """The sum of the weights is the online normalizer."""
    base, step = proof.induction(j, start=1)
    base.conclude("Only the first term is left.", by=s_star)
    step.conclude("Rescale, and add one term.", by=[s_star, step.hypothesis, rescale, split(j)])


@theorem("memory_efficient_attention.stable_stream", Eq(v_star[j], weighted(j, m[j])), given=[j >= 1])
def stable_values(proof: Proof) -> None:
    """The weighted sum of the values follows the same maximum."""
    base, step = proof.induction(j, start=1)
    base.conclude("Only the first term is left.", by=v_star)

    factor, term = exp(m[j] - m[j + 1]), v[j] * exp(s[j] - m[j + 1])
    step.equals(weighted(j, m[j]) * factor + term, "One more key.", by=[v_star, step.hypothesis])
    step.equals(weighted(j, m[j + 1]) + term, "The factor moves the sum to the new maximum.", by=rescale_weighted)
    step.equals(weighted(j + 1, m[j + 1]), "The new term joins the sum.", by=split(j))


@theorem("memory_efficient_attention.stable_stream", Eq(v_star[n] / s_star[n], attention))
def stable_stream(proof: Proof) -> None:
    """Their quotient at the end is attention."""
    proof.recall(stable_total.at({j: n}), "The stream has seen every key.")
    proof.equals(weighted(n, m[n]) / total(n, m[n]), "Both sums have the same shift,", by=[stable_values, stable_total])
    proof.equals(attention, "which cancels.", by=shifted_division)


@theorem(
    "memory_efficient_attention.overflow", (exp(m[j] - m[j + 1]) <= 1) & (exp(s[j] - m[j + 1]) <= 1), given=[j >= 1]
)
def cannot_overflow(proof: Proof) -> None:
    """Neither exponent in a step of the stable stream is positive."""
    proof.conclude("The new maximum is at least the old one and the new score.", by=m)


@theorem("memory_efficient_attention.overflow", Eq(exp(s[0] - m[1]), 1))
def first_weight(proof: Proof) -> None:
    """Nor is it in the first step, where there is nothing to rescale."""
    proof.conclude("The first score is its own maximum.", by=m)
