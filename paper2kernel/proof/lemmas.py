"""Facts about sums and maxima that belong to no paper. They are proved like any other theorem, not assumed."""

from random import Random
from typing import Any

from .core.terms import Symbol, Term
from .declarations import theorem
from .functions import Abs, exp
from .notation import Array, BigMax, Edges, Eq, ForAll, Max, Prod, Real, Size, Sum, delta, indices, where, within
from .script import Proof, decide, split

i, k, t, a, n, p, q = indices("i k t a n p q")
f, g, h = Array("f"), Array("g"), Array("h", 2)
b, pi = Edges("b"), Array(r"\pi", domain="integer")
N, c = Size("N"), Real("c")


@theorem("", Eq(Sum(t, 0, n, Sum(i, b[t], b[t + 1], f[i])), Sum(i, 0, b[n], f[i])), given=[n >= 0])
def sum_of_blocks(proof: Proof) -> None:
    """Summing block by block gives the whole sum."""
    base, step = proof.induction(n)
    base.conclude("Both sums are empty.")
    last = Sum(i, b[n], b[n + 1], f[i])
    step.equals(Sum(t, 0, n, Sum(i, b[t], b[t + 1], f[i])) + last, "Take off the last block.", by=split(n))
    step.equals(Sum(i, 0, b[n + 1], f[i]), "It joins the others.", by=[step.hypothesis, split(b[n])])


@theorem("", Eq(BigMax(t, 0, n, BigMax(i, b[t], b[t + 1], f[i])), BigMax(i, 0, b[n], f[i])), given=[n >= 1])
def maximum_of_blocks(proof: Proof) -> None:
    """The greatest of the blocks' maxima is the maximum."""
    base, step = proof.induction(n, start=1)
    base.conclude("There is one block.")
    earlier, last = BigMax(t, 0, n, BigMax(i, b[t], b[t + 1], f[i])), BigMax(i, b[n], b[n + 1], f[i])
    step.equals(Max(earlier, last), "Take off the last block.", by=split(n))
    step.equals(BigMax(i, 0, b[n + 1], f[i]), "It joins the others.", by=[step.hypothesis, split(b[n])])


@theorem("", Eq(Sum(i, 0, n, f[i + 1] - f[i]), f[n] - f[0]), given=[n >= 0])
def telescope(proof: Proof) -> None:
    """A sum of differences keeps only its ends."""
    base, step = proof.induction(n)
    base.conclude("The sum is empty.")
    step.conclude("The last difference moves the end along.", by=[split(n), step.hypothesis])


@theorem("", Eq(Sum(i, a, n, Sum(k, p, q, h[i, k])), Sum(k, p, q, Sum(i, a, n, h[i, k]))))
def swap_sums(proof: Proof) -> None:
    """Two sums over independent ranges may change places."""
    proof.conclude("Both add up the same rectangle.")


@theorem("", Eq(Sum(i, a, a + n, f[i]), Sum(i, 0, n, f[a + i])), given=[n >= 0])
def shift_sum(proof: Proof) -> None:
    """A sum may be counted from 0."""
    base, step = proof.induction(n)
    base.conclude("Both sums are empty.")
    step.equals(Sum(i, a, a + n, f[i]) + f[a + n], "Take off the last term.", by=split(a + n))
    step.equals(Sum(i, 0, n + 1, f[a + i]), "Shift the others, and put it back.", by=[step.hypothesis, split(n)])


_ordered = ForAll(i, a, n, f[i] <= g[i])


@theorem("", (k > n) | (Sum(i, a, k, f[i]) <= Sum(i, a, k, g[i])), given=[_ordered, k >= a])
def termwise_so_far(proof: Proof) -> None:
    """Partial sums of smaller terms are smaller."""
    base, step = proof.induction(k, start=a)
    base.conclude("Both sums are empty.")
    for u in (f, g):
        step.have(Eq(Sum(i, a, k + 1, u[i]), Sum(i, a, k, u[i]) + u[k]), "Take off the last term.", by=split(k))
    step.have((k >= n) | (f[k] <= g[k]), "It is smaller too.")


@theorem("", Sum(i, a, n, f[i]) <= Sum(i, a, n, g[i]), given=[_ordered])
def termwise(proof: Proof) -> None:
    """A sum of smaller terms is smaller."""
    some, none = proof.cases(a <= n)
    some.recall(termwise_so_far.at({k: n}), "This holds for every partial sum.")
    none.conclude("Both sums are empty.")


@theorem("", f[k] <= BigMax(i, a, n, f[i]), given=[a <= k, k < n])
def term_below_maximum(proof: Proof) -> None:
    """No term exceeds the maximum."""
    last = proof.show(f[k] <= BigMax(i, a, k + 1, f[i]))
    first, later = last.cases(Eq(a, k))
    first.equals(BigMax(i, a, k + 1, f[i]), "It is the only term.", by=first.hypothesis)
    later.at_most(Max(BigMax(i, a, k, f[i]), f[k]), "A maximum of two is at least each.")
    later.equals(BigMax(i, a, k + 1, f[i]), "It is the last term.", by=split(k))
    whole, part = proof.cases(Eq(n, k + 1))
    whole.conclude("There are no later terms.")
    part.conclude("Later terms can only raise the maximum.", by=split(k + 1))


@theorem("", BigMax(i, 0, N, f[i]) <= c, given=[ForAll(i, 0, N, f[i] <= c)])
def maximum_below_bound(proof: Proof) -> None:
    """What bounds every term bounds the maximum."""
    so_far = proof.show(ForAll(k, 1, N + 1, (k > N) | (BigMax(i, 0, k, f[i]) <= c)))
    base, step = so_far.arbitrary(k).induction(k, start=1)
    base.have(Eq(BigMax(i, 0, 1, f[i]), f[0]), "There is one term.")
    base.have(f[0] <= c, "It is within the bound.")
    step.have(Eq(BigMax(i, 0, k + 1, f[i]), Max(BigMax(i, 0, k, f[i]), f[k])), "Take off the last term.", by=split(k))
    step.have((k >= N) | (f[k] <= c), "It is within the bound too.")
    proof.conclude("Take all the terms.", by=so_far.goal)


@theorem("", Eq(BigMax(i, a, n, c * f[i]), c * BigMax(i, a, n, f[i])), given=[c >= 0, a < n])
def scaled_maximum(proof: Proof) -> None:
    """A factor that is not negative may be taken out of a maximum."""
    base, step = proof.induction(n, start=a + 1)
    base.conclude("There is one term.")
    top = BigMax(i, a, n, f[i])
    step.equals(Max(c * top, c * f[n]), "Take off the last term.", by=[split(n), step.hypothesis])
    step.equals(c * Max(top, f[n]), "The factor keeps their order.")
    step.equals(c * BigMax(i, a, n + 1, f[i]), "Put the last term back.", by=split(n))


@theorem("", Eq(BigMax(i, a, n, c), c), given=[a < n])
def constant_maximum(proof: Proof) -> None:
    """The maximum of equal terms is any of them."""
    base, step = proof.induction(n, start=a + 1)
    base.conclude("There is one term.")
    step.equals(Max(c, c), "Take off the last term.", by=[split(n), step.hypothesis])
    step.conclude("The two are the same.")


@theorem("", Eq(Sum(i, a, n, delta(i, k) * f[i]), where((a <= k) & (k < n), f[k], 0)))
def sum_of_delta(proof: Proof) -> None:
    """A delta picks out one term, if that is in the range."""
    inside, outside = proof.cases((a <= k) & (k < n))
    inside.conclude("The delta collapses.", by=decide)
    outside.conclude("Every term is 0.", by=decide)


@theorem("", Eq(Sum(i, a, n, Sum(k, a, i + 1, h[i, k])), Sum(k, a, n, Sum(i, k, n, h[i, k]))), given=[n >= a])
def swap_triangle(proof: Proof) -> None:
    """A triangle may be added up by rows or by columns."""
    base, step = proof.induction(n, start=a)
    base.conclude("Both sums are empty.")
    row = Sum(k, a, n + 1, h[n, k])
    step.equals(Sum(i, a, n, Sum(k, a, i + 1, h[i, k])) + row, "Take off the last row.", by=split(n))
    step.equals(Sum(k, a, n, Sum(i, k, n, h[i, k])) + row, "Swap the others.", by=step.hypothesis)
    step.equals(Sum(k, a, n + 1, Sum(i, k, n, h[i, k]) + h[n, k]), "Add a column that is empty so far.", by=split(n))
    longer = ForAll(k, a, n + 1, Eq(Sum(i, k, n + 1, h[i, k]), Sum(i, k, n, h[i, k]) + h[n, k]))
    step.have(longer, "Each column gains one term.", by=split(n))
    step.conclude("That is the last row.", by=longer)


@theorem("", Eq(Sum(i, a, n, Sum(k, a, i, h[i, k])), Sum(k, a, n, Sum(i, k + 1, n, h[i, k]))), given=[n >= a])
def swap_strict_triangle(proof: Proof) -> None:
    """So may a triangle without its diagonal."""
    rows = ForAll(i, a, n, Eq(Sum(k, a, i, h[i, k]), Sum(k, a, i + 1, h[i, k]) - h[i, i]))
    columns = ForAll(k, a, n, Eq(Sum(i, k + 1, n, h[i, k]), Sum(i, k, n, h[i, k]) - h[k, k]))
    proof.have(rows, "A row lacks its last term.", by=split(i))
    proof.have(columns, "A column lacks its first.", by=split(k + 1))
    proof.equals(Sum(i, a, n, Sum(k, a, i + 1, h[i, k])) - Sum(i, a, n, h[i, i]), "Borrow the diagonal.", by=rows)
    proof.equals(Sum(k, a, n, Sum(i, k, n, h[i, k])) - Sum(i, a, n, h[i, i]), "Swap the sums.", by=swap_triangle)
    proof.conclude("Give it back.", by=columns)


@theorem("", Abs(Sum(i, a, n, f[i])) <= Sum(i, a, n, Abs(f[i])))
def triangle_inequality(proof: Proof) -> None:
    """A sum is no larger than the sum of its terms' sizes."""
    total = Sum(i, a, n, Abs(f[i]))
    proof.have(Sum(i, a, n, f[i]) <= total, "Each term is at most its size.", by=termwise)
    proof.have(Sum(i, a, n, -f[i]) <= total, "So is its negative.", by=termwise)
    proof.have(Eq(Sum(i, a, n, -f[i]), -Sum(i, a, n, f[i])), "Take the sign out.")


@theorem("", Eq(Prod(i, a, n, exp(f[i])), exp(Sum(i, a, n, f[i]))), given=[n >= a])
def product_of_exponentials(proof: Proof) -> None:
    """Exponentials multiply as their exponents add."""
    base, step = proof.induction(n, start=a)
    base.conclude("An empty product is 1.")
    step.conclude("Take off the last factor, and the last term.", by=[split(n), step.hypothesis])


@theorem("", Eq(Prod(i, a, n, f[i] * g[i]), Prod(i, a, n, f[i]) * Prod(i, a, n, g[i])), given=[n >= a])
def product_of_products(proof: Proof) -> None:
    """The order of a product's factors does not matter."""
    base, step = proof.induction(n, start=a)
    base.conclude("An empty product is 1.")
    step.conclude("Take off the last factors.", by=[split(n), step.hypothesis])


@theorem("", Eq(Prod(i, a, n, c), c ** (n - a)), given=[n >= a, c > 0])
def constant_product(proof: Proof) -> None:
    """A product of equal factors is a power."""
    base, step = proof.induction(n, start=a)
    base.conclude("An empty product is 1.")
    step.conclude("Take off the last factor.", by=[split(n), step.hypothesis])


@theorem("", Eq(Sum(i, 0, n, c**i), (1 - c**n) / (1 - c)), given=[n >= 0, c > 0, ~Eq(c, 1)])
def geometric_sum(proof: Proof) -> None:
    """A sum of powers has a closed form."""
    base, step = proof.induction(n)
    base.conclude("The sum is empty.")
    step.conclude("Take off the last power.", by=[split(n), step.hypothesis])


_fractions = ForAll(i, a, n, (f[i] >= 0) & (f[i] <= 1))


@theorem("", (Prod(i, a, n, f[i]) >= 0) & (Prod(i, a, n, f[i]) <= 1), given=[n >= a, _fractions])
def product_of_fractions(proof: Proof) -> None:
    """A product of numbers between 0 and 1 is one too."""
    base, step = proof.induction(n, start=a)
    base.conclude("An empty product is 1.")
    step.have(Eq(Prod(i, a, n + 1, f[i]), Prod(i, a, n, f[i]) * f[n]), "Take off the last factor.", by=split(n))
    step.have((f[n] >= 0) & (f[n] <= 1), "It is between 0 and 1.")


def is_permutation(order: Symbol, size: Term) -> list[Term]:
    """The hypotheses that `order` takes each value below `size` exactly once."""
    return [ForAll(i, 0, size, within(order[i], size)), ForAll(k, 0, size, Eq(Sum(i, 0, size, delta(order[i], k)), 1))]


def _shuffled(random: Random) -> dict[Any, Any]:
    size = random.randint(1, 5)
    return {N: size, pi: random.sample(range(size), size)}


@theorem("", Eq(Sum(i, 0, N, f[pi[i]]), Sum(k, 0, N, f[k])), given=is_permutation(pi, N), draw=_shuffled)
def permuted_sum(proof: Proof) -> None:
    """The order of a sum's terms does not matter."""
    proof.equals(Sum(i, 0, N, Sum(k, 0, N, delta(pi[i], k) * f[k])), "Pick each term out with a delta.")
    proof.equals(Sum(k, 0, N, Sum(i, 0, N, delta(pi[i], k) * f[k])), "Swap the sums.", by=swap_sums)
    proof.equals(Sum(k, 0, N, f[k] * Sum(i, 0, N, delta(pi[i], k))), "Count how often each is picked.")
    proof.equals(Sum(k, 0, N, f[k]), "Exactly once.", by=is_permutation(pi, N)[1])


@theorem("", Eq(BigMax(i, 0, N, f[pi[i]]), BigMax(k, 0, N, f[k])), given=is_permutation(pi, N), draw=_shuffled)
def permuted_maximum(proof: Proof) -> None:
    """The order of a maximum's terms does not matter."""
    shuffled, plain = proof.goal.args
    proof.have(ForAll(i, 0, N, f[pi[i]] <= plain), "Each shuffled term is a term.", by=term_below_maximum)
    proof.have(shuffled <= plain, "So one maximum is at most the other.", by=maximum_below_bound)
    below = term_below_maximum.at({f: lambda i: f[pi[i]]})
    proof.have(ForAll(i, 0, N, f[pi[i]] <= shuffled), "Each is also below its own maximum.", by=below)
    each, once = proof.show(ForAll(k, 0, N, f[k] <= shuffled)).arbitrary(k), is_permutation(pi, N)[1]
    each.equals(Sum(i, 0, N, delta(pi[i], k)) * f[k], "Every term is picked exactly once.", by=once)
    each.equals(Sum(i, 0, N, delta(pi[i], k) * f[k]), "Move it into the sum.")
    each.at_most(Sum(i, 0, N, delta(pi[i], k) * shuffled), "There it is a shuffled term.", by=termwise)
    each.equals(Sum(i, 0, N, delta(pi[i], k)) * shuffled, "Take the bound out.")
    each.equals(shuffled, "Count again.", by=once)
    proof.have(plain <= shuffled, "So the other is at most the one.", by=maximum_below_bound)
