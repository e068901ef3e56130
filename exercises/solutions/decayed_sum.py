"""What the state holds.

One entry of the state is a number S that decays by exp(a[t]) and then has x[t] added. The loop g adds up the log
decays. Prove that S holds each x[j] under all the decays that came after it. The base case is done.
"""

from paper2kernel.proof import Array, Eq, Proof, Sum, exp, indices, loop, split, theorem

j, t = indices("j t")
a, x = Array("a"), Array("x")

g = loop("g", t, start=0, step=lambda g: g[t] + a[t])
S = loop("S", t, start=0, step=lambda S: exp(a[t]) * S[t] + x[t])


@theorem("exercise", Eq(S[t], Sum(j, 0, t, exp(g[t] - g[j + 1]) * x[j])), given=[t >= 0])
def decayed_sum(proof: Proof) -> None:
    base, step = proof.induction(t)
    base.conclude("The state starts at 0, and the sum is empty.", by=S)

    # gap: lead from S[t + 1] to Sum(j, 0, t + 1, exp(g[t + 1] - g[j + 1]) * x[j])
    before = Sum(j, 0, t, exp(g[t] - g[j + 1]) * x[j])
    step.equals(exp(a[t]) * before + x[t], "One more token.", by=[S, step.hypothesis])
    step.equals(exp(g[t + 1] - g[t]) * before + x[t], "Write its decay with g.", by=g[t + 1])
    step.conclude("The decay joins each exponent, and the new term joins the sum.", by=split(t))
    # end
