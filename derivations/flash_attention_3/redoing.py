"""The guard's procedure: a first attempt at a frozen reference, and a second at the running maximum if that fails."""

from paper2kernel.proof import (
    Array,
    BigMax,
    Eq,
    ForAll,
    Max,
    Proof,
    Real,
    Sum,
    Term,
    decide,
    define,
    exp,
    indices,
    log,
    split,
    theorem,
    where,
)
from paper2kernel.proof.lemmas import term_below_maximum

from ..flash_attention import tiling
from ..flash_attention.attention import L, N, O, S, T_c, c, i, j, keys_covered, logsumexp, output_as_quotient, shift
from ..flash_attention.portable import O_late, late_division, saved_logsumexp
from .ranges import low, sum_is_bounded, top
from .references import frozen, theta

(n,) = indices("n")
x, high = Array("x"), Real(r"\ell_{\max}")


def _greatest(end: Term | int) -> Term:
    return BigMax(j, 0, end, x[j])


@theorem("flash_attention_3.guard", Sum(j, 0, n, exp(x[j] - _greatest(n))) >= 1, given=[n >= 1])
def one_weight_is_one(proof: Proof) -> None:
    """Shifted by their maximum, exponentials add up to at least 1."""
    base, step = proof.induction(n, start=1)
    base.have(Eq(Sum(j, 0, 1, exp(x[j] - _greatest(1))), 1), "One number is its own maximum.")
    step.have(Eq(_greatest(n + 1), Max(_greatest(n), x[n])), "Take off the last number.", by=split(n))
    stays, grows = step.cases(x[n] <= _greatest(n))
    for part, new in ((stays, _greatest(n)), (grows, x[n])):
        known = part.have(Eq(_greatest(n + 1), new), "This is the new maximum.")
        parts = Sum(j, 0, n, exp(x[j] - new)) + exp(x[n] - new)
        part.have(Eq(step.goal.args[1], parts), "One part of the sum is then at least 1.", by=[known, split(n)])


first, second = tiling.total(N, frozen), tiling.l[T_c, i]  # the row sums of the two attempts


@theorem("flash_attention_3.guard", (second >= 1) & (second <= N), given=[keys_covered])
def second_attempt_is_in_range(proof: Proof) -> None:
    """With the running maximum, the row sum lies between 1 and N. No third attempt is ever needed."""
    at_top = tiling.total(N, top)
    proof.have(
        Eq(second, at_top), "The loop's invariant.", by=[tiling.running_sum, tiling.running_maximum, keys_covered]
    )
    proof.recall(one_weight_is_one.at({x: lambda j: S[i, j], n: N}), "The largest weight is 1,")
    proof.have(ForAll(j, 0, N, S[i, j] <= top), "and no score exceeds the maximum.", by=term_below_maximum)
    proof.recall(sum_is_bounded.at({frozen: top, theta: 0}), "So each weight is at most 1.")


# A row is redone if it fails the test, and also if another row of its tile does. The bit ρ says which rows are.
redone = Array(r"\rho", domain="bit")
failures_are_redone = Eq(redone[i], 1) | ((low <= first) & (first <= high))


def _kept(again: Term, at_first: Term) -> Term:
    return where(Eq(redone[i], 1), again, at_first)


l_kept = define(r"\ell^{\mathrm{kept}}", i, _kept(second, first))
O_kept = define(r"O^{\mathrm{kept}}", (i, c), _kept(O_late[T_c, i, c], tiling.weighted(N, frozen)) / l_kept[i])
logsumexp_kept = define(r"\Lambda^{\mathrm{kept}}", i, _kept(tiling.m[T_c, i], frozen) + log(l_kept[i]))


@theorem(
    "flash_attention_3.guard",
    Eq(O_kept[i, c], O[i, c]) & Eq(logsumexp_kept[i], logsumexp[i]) & ((low <= l_kept[i]) & (l_kept[i] <= high)),
    given=[keys_covered, failures_are_redone, low > 0, low <= 1, high >= N],
    draw=lambda _: {low: 0.25, high: 64},
)
def guarded_attention(proof: Proof) -> None:
    """Redoing the rows that fail gives attention, and always from a row sum that is in range."""
    results, in_range = proof.goal.args
    proof.recall(second_attempt_is_in_range, "A second attempt would pass the test.")
    proof.have(in_range, "So the sum that is kept is in range.", by=l_kept)
    again, at_first = proof.cases(Eq(redone[i], 1))
    again.recall(late_division, "It gives attention,")
    again.recall(saved_logsumexp, "and its logsumexp.")
    at_first.recall(output_as_quotient.at({shift: frozen}), "The first attempt gives attention too,")
    at_first.have(
        Eq(frozen + log(first), logsumexp[i]), "and its reference cancels in the logsumexp.", by=[logsumexp, L]
    )
    for part in (again, at_first):
        part.have(results, "That is the attempt that is kept.", by=[O_kept, logsumexp_kept, l_kept, decide])
