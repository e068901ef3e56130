"""Softmax, and the two ways to compute it that the paper starts from (Section 2).

The paper counts from 1. Here the inputs are x[0] to x[V - 1], and a loop's state at j is that after j inputs.
"""

from paper2kernel.proof import (
    Array,
    BigMax,
    Eq,
    ForAll,
    Max,
    Proof,
    Real,
    Size,
    Sum,
    define,
    exp,
    indicator,
    indices,
    inf,
    log,
    loop,
    named,
    split,
    theorem,
    within,
)
from paper2kernel.proof.lemmas import term_below_maximum

i, j, k = indices("i j k")
V = Size("V")
x = Array("x")
c = Real("c")

y = define("y", i, exp(x[i]) / Sum(j, 0, V, exp(x[j])))
logsumexp = named(r"\mathrm{lse}", log(Sum(j, 0, V, exp(x[j]))))
log_y = define("z", i, x[i] - logsumexp)


@theorem("online_softmax.equation_1", (y[k] > 0) & Eq(Sum(i, 0, V, y[i]), 1))
def is_a_distribution(proof: Proof) -> None:
    """The outputs are positive and add up to 1."""
    proof.have(y[k] > 0, "Exponentials are positive.")
    proof.start(Sum(i, 0, V, y[i]))
    proof.equals(Sum(i, 0, V, exp(x[i])) / Sum(j, 0, V, exp(x[j])), "All outputs share one denominator.", by=y)
    proof.equals(1, "The two sums are the same.")


@theorem("online_softmax.shift_invariance", Eq(exp(x[i] - c) / Sum(j, 0, V, exp(x[j] - c)), y[i]))
def shift_invariance(proof: Proof) -> None:
    """Any number may be subtracted from every input."""
    proof.equals(exp(-c) * exp(x[i]) / (exp(-c) * Sum(j, 0, V, exp(x[j]))), "The shift is a common factor.")
    proof.equals(y[i], "It cancels.", by=y)


@theorem("online_softmax.equation_5", y[i] <= y[k], given=[x[i] <= x[k]])
def keeps_order(proof: Proof) -> None:
    """An input that is no larger has a probability that is no larger."""
    proof.conclude("The exponential is increasing, and the denominator is shared.", by=y)


@theorem("online_softmax.equation_5", y[i] < y[k], given=[x[i] < x[k]])
def keeps_strict_order(proof: Proof) -> None:
    """A larger input has a larger probability."""
    proof.conclude("The exponential is strictly increasing, and the denominator is shared.", by=y)


@theorem("online_softmax.equation_5", Eq(Sum(i, 0, V, indicator(y[k] < y[i])), Sum(i, 0, V, indicator(x[k] < x[i]))))
def keeps_rank(proof: Proof) -> None:
    """As many probabilities beat a probability as inputs beat its input. So top-k may be taken before softmax."""
    same = ForAll(i, 0, V, Eq(indicator(y[k] < y[i]), indicator(x[k] < x[i])))
    larger, other = proof.show(same).arbitrary(i).cases(x[k] < x[i])
    larger.recall(keeps_strict_order.at({i: k, k: i}), "A larger input wins in both,")
    other.recall(keeps_order, "and any other in neither.")
    proof.conclude("So the two sums have the same terms.", by=same)


@theorem("online_softmax.log_softmax", Eq(log(y[i]), log_y[i]))
def log_of_softmax(proof: Proof) -> None:
    """Log-softmax is a subtraction."""
    ratio = proof.have(Eq(y[i], exp(x[i] - logsumexp)), "Write the denominator as an exponential.", by=[y, logsumexp])
    proof.equals(log_y[i], "The log undoes the exponential.", by=[ratio, log_y])


# Algorithm 1

d_naive = loop(r"d^{\mathrm{naive}}", j, start=0, step=lambda d: d[j] + exp(x[j]))


@theorem("online_softmax.algorithm_1", Eq(d_naive[j], Sum(i, 0, j, exp(x[i]))), given=[j >= 0])
def naive_sum(proof: Proof) -> None:
    """The first pass adds up the exponentials."""
    base, step = proof.induction(j)
    base.conclude("The sum of nothing is 0.", by=d_naive)
    step.equals(Sum(i, 0, j, exp(x[i])) + exp(x[j]), "One more round.", by=[d_naive, step.hypothesis])
    step.equals(Sum(i, 0, j + 1, exp(x[i])), "The new term joins the sum.", by=split(j))


@theorem("online_softmax.algorithm_1", Eq(exp(x[i]) / d_naive[V], y[i]))
def naive_softmax(proof: Proof) -> None:
    """The second pass divides by it."""
    proof.recall(naive_sum.at({j: V}), "The first pass has seen every input.")
    proof.equals(y[i], "This is Equation 1.", by=[naive_sum, y])


# Algorithm 2

m = loop("m", j, start=-inf, step=lambda m: Max(m[j], x[j]))
d_safe = loop(r"d^{\mathrm{safe}}", j, start=0, step=lambda d: d[j] + exp(x[j] - m[V]))


@theorem("online_softmax.theorem_1", Eq(m[j], BigMax(i, 0, j, x[i])), given=[j >= 1])
def running_maximum(proof: Proof) -> None:
    """After j inputs, m is the greatest of them."""
    base, step = proof.induction(j, start=1)
    base.conclude("The first input beats minus infinity.", by=m)
    step.equals(Max(BigMax(i, 0, j, x[i]), x[j]), "One more round.", by=[m, step.hypothesis])
    step.equals(BigMax(i, 0, j + 1, x[i]), "The new input joins the maximum.", by=split(j))


@theorem("online_softmax.overflow", exp(x[k] - m[j]) <= 1, given=[within(k, j)])
def cannot_overflow(proof: Proof) -> None:
    """With the maximum subtracted, no exponential exceeds 1."""
    proof.start(x[k])
    proof.at_most(BigMax(i, 0, j, x[i]), "No input exceeds the maximum.", by=term_below_maximum)
    proof.equals(m[j], "That is the running maximum.", by=running_maximum)
    proof.conclude("So the exponent is not positive.")


@theorem("online_softmax.algorithm_2", Eq(d_safe[j], Sum(i, 0, j, exp(x[i] - m[V]))), given=[j >= 0])
def safe_sum(proof: Proof) -> None:
    """The second pass adds up the exponentials, shifted by the maximum that the first pass found."""
    base, step = proof.induction(j)
    base.conclude("The sum of nothing is 0.", by=d_safe)
    step.conclude("The new term joins the sum.", by=[d_safe, step.hypothesis, split(j)])


@theorem("online_softmax.algorithm_2", Eq(exp(x[i] - m[V]) / d_safe[V], y[i]))
def safe_softmax(proof: Proof) -> None:
    """The third pass divides by it."""
    total = proof.recall(safe_sum.at({j: V}), "The second pass has seen every input.")
    proof.equals(y[i], "The shift makes no difference.", by=[total, shift_invariance])
