"""The paper's Theorem 1.

Prove the invariant that you have just programmed, one element at a time: after j elements, d is the sum of their
exponentials, each shifted by the current m. The base case is done.

Notice what your proof does not use: that m is the maximum. Any sequence of shifts would give the right quotient. The
maximum is there only to keep the numbers small.
"""

from paper2kernel.proof import Array, Eq, Max, Proof, Sum, exp, indices, inf, loop, split, theorem

i, j = indices("i j")
x = Array("x")

m = loop("m", j, start=-inf, step=lambda m: Max(m[j], x[j]))
d = loop("d", j, start=0, step=lambda d: d[j] * exp(m[j] - m[j + 1]) + exp(x[j] - m[j + 1]))


@theorem("exercise", Eq(d[j], Sum(i, 0, j, exp(x[i] - m[j]))), given=[j >= 1])
def running_sum(proof: Proof) -> None:
    base, step = proof.induction(j, start=1)
    base.conclude("The old sum is 0, so only the first term is left.", by=d)

    # gap: lead from d[j + 1] to Sum(i, 0, j + 1, exp(x[i] - m[j + 1]))
    factor, term = exp(m[j] - m[j + 1]), exp(x[j] - m[j + 1])
    step.equals(d[j] * factor + term, "One more round of the loop.", by=d)
    step.equals(Sum(i, 0, j, exp(x[i] - m[j])) * factor + term, "The invariant held before it.", by=step.hypothesis)
    step.equals(Sum(i, 0, j, exp(x[i] - m[j + 1])) + term, "The old shift cancels in every term.")
    step.equals(Sum(i, 0, j + 1, exp(x[i] - m[j + 1])), "The new term joins the sum.", by=split(j))
    # end
