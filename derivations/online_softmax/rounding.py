"""What rounding can do to the online normalizer, in a pass over blocks. The bound is ours: the paper has none.

Each rounding multiplies its result by a factor between e^-u and e^u, and the worst is allowed each time. To first order
that is a relative error of u. A term passes through at most H additions inside its own block.
"""

from paper2kernel.proof import (
    Array,
    BigMax,
    Edges,
    Eq,
    ForAll,
    Max,
    Proof,
    Real,
    Sum,
    Term,
    Theorem,
    define,
    exp,
    indicator,
    indices,
    loop,
    split,
    theorem,
)
from paper2kernel.proof.lemmas import term_below_maximum, termwise

from .softmax import i, x

s, t = indices("s t")
b, u, H = Edges("b"), Real("u", "nonnegative"), Real("H", "nonnegative")

# How far each rounding goes, as a share of the worst that it could do.
alpha, beta, eta, rho, sigma = (
    Array("\\" + name, domain="[-1, 1]") for name in ["alpha", "beta", "eta", "rho", "sigma"]
)

m = loop("m", t, start=BigMax(i, 0, b[1], x[i]), step=lambda m: Max(m[t], BigMax(i, b[t + 1], b[t + 2], x[i])))
rise = define("r", t, indicator(m[t] < m[t + 1]))
R = define("R", t, Sum(s, 0, t, rise[s]))


def rounded_term(t: Term | int) -> Term:
    """The subtraction is rounded, then the exponential, then up to H additions."""
    return exp((x[i] - m[t]) * (1 + u * alpha[i])) * exp((1 + H) * u * eta[i])


block_sum = define("S", t, Sum(i, b[t], b[t + 1], rounded_term(t)))
rescale = define("c", t, exp((m[t] - m[t + 1]) * (1 + u * beta[t])) * exp(2 * rise[t] * u * rho[t]))
d = loop(r"\hat{d}", t, start=block_sum[0], step=lambda d: (d[t] * rescale[t] + block_sum[t + 1]) * exp(u * sigma[t]))

gap, count = Real("z", "nonpositive"), Real("n", "nonnegative")
first, second = Real(r"\alpha", "[-1, 1]"), Real(r"\eta", "[-1, 1]")
_rounded = exp(gap * (1 + u * first)) * exp(count * u * second)


@theorem(
    "online_softmax.rounding_error",
    (exp(gap - u * (count - gap)) <= _rounded) & (_rounded <= exp(gap + u * (count - gap))),
)
def rounded_exponential(proof: Proof) -> None:
    """An exponential of z, with z rounded once and the result n times, is off by a factor of at most exp(u (n - z))."""
    exponent = gap * (1 + u * first) + count * u * second
    proof.have((gap * first <= -gap) & (gap <= gap * first), "Rounding moves the exponent by at most u |z|.")
    proof.have((count * second <= count) & (-count <= count * second), "The other roundings add at most u each.")
    proof.have((gap - u * (count - gap) <= exponent) & (exponent <= gap + u * (count - gap)), "Add the two.")
    proof.have(Eq(_rounded, exp(exponent)), "Errors in an exponent add up.")


@theorem("online_softmax.rounding_error", ForAll(i, b[t], b[t + 1], x[i] <= m[t]), given=[t >= 0])
def covers_its_block(proof: Proof) -> None:
    """The running maximum is at least each input of the latest block."""
    base, step = proof.induction(t)
    for part, n, low, high in ((base, 0, 0, b[1]), (step, t + 1, b[t + 1], b[t + 2])):
        each = part.arbitrary(i)
        each.have(x[i] <= BigMax(i, low, high, x[i]), "It is at most its block's maximum,", by=term_below_maximum)
        each.have(BigMax(i, low, high, x[i]) <= m[n], "which the running maximum takes in.", by=m)


def _bound(sign: int) -> Theorem:
    """The bound from above for a sign of 1, and from below for -1."""
    worst = u if sign > 0 else -u

    def beyond(a: Term | int, c: Term) -> Term:
        return c >= a if sign > 0 else c <= a

    def terms(low: Term | int, t: Term | int, roundings: Term) -> Term:
        return Sum(i, low, b[t + 1], exp(x[i] - m[t] + worst * (roundings - (x[i] - m[t]))))

    def show_block(proof: Proof, n: Term | int) -> None:
        """Each term of block n has been rounded at most 1 + H times."""
        proof.recall(covers_its_block.at({t: n}), "No exponent in the block is positive.")
        each = beyond(rounded_term(n), terms(0, n, 1 + H).body_at(i))
        instance = rounded_exponential.at({gap: x[i] - m[n], count: 1 + H, first: alpha[i], second: eta[i]})
        proof.show(ForAll(i, b[n], b[n + 1], each)).arbitrary(i).recall(instance, "So each term is within its bound,")
        added = Sum(i, b[n], b[n + 1], rounded_term(n))
        proof.have(beyond(added, terms(b[n], n, 1 + H)), "and so is their sum,", by=termwise)
        proof.have(Eq(block_sum[n], added), "which is the block's.", by=block_sum)

    def write(proof: Proof) -> None:
        base, step = proof.induction(t)
        show_block(base, 0)
        base.have(Eq(d[0], block_sum[0]), "The first block is added to nothing.", by=d)
        base.have(Eq(terms(b[0], 0, 1 + H), base.goal.args[sign > 0]), "Nothing is rescaled either.", by=R)

        drop, old, new = m[t] - m[t + 1], terms(0, t, 1 + H + t + 2 * R[t]), terms(b[t + 1], t + 1, 1 + H)
        factor, later = exp(drop + worst * (2 * rise[t] - drop)), exp(worst * (t + 2 * R[t + 1]))
        part = step.show(beyond(d[t] * rescale[t], old * factor))
        part.have(drop <= 0, "The maximum does not fall.", by=m)
        instance = rounded_exponential.at({gap: drop, count: 2 * rise[t], first: beta[t], second: rho[t]})
        part.recall(instance, "So the factor is within its bound,")
        part.have(beyond(rescale[t], factor), "if it is rounded twice when the maximum rises.", by=rescale)
        part.conclude("The old sum is within its bound too.")

        part = step.show(beyond(block_sum[t + 1], new * later))
        show_block(part, t + 1)
        part.have(beyond(1, later), "The new terms are spared the earlier roundings.")

        total = old * factor + new * later
        step.have(Eq(R[t + 1], R[t] + rise[t]), "Count this block's rise.", by=[R, split(t)])
        part = step.show(beyond(d[t + 1], total * exp(worst)))
        part.have(beyond(exp(u * sigma[t]), exp(worst)), "The addition is rounded once.")
        part.have(beyond(d[t] * rescale[t] + block_sum[t + 1], total), "Both parts are within their bounds.")
        part.conclude("One more pass.", by=d)
        counted = Eq(R[t + 1], R[t] + rise[t])
        joined = Eq(total * exp(worst), step.goal.args[sign > 0])
        step.have(joined, "The old gaps and the maximum's rise add up to the new gaps.", by=[counted, split(b[t + 1])])

    side, size = ("most", "large") if sign > 0 else ("least", "small")
    write.__name__ = f"rounded_normalizer_at_{side}"
    write.__doc__ = (
        f"Rounding can make the normalizer only so much too {size}.\n\n"
        "This is after t + 1 blocks. R counts the rises of the maximum, and H + t the additions."
    )
    claim = beyond(d[t], terms(0, t, 1 + H + t + 2 * R[t]))
    return theorem("online_softmax.rounding_error", claim, given=[t >= 0])(write)


rounded_normalizer_at_most, rounded_normalizer_at_least = _bound(1), _bound(-1)
