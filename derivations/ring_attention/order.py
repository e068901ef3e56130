"""One query meets T blocks of keys, one at a time and in any order. Block t holds the keys from b[t] up to b[t + 1]."""

from random import Random
from typing import Any

from paper2kernel.proof import Array, Eq, Proof, Sum, Term, exp, indices, inf, lemmas, log, loop, split, theorem

from ..flash_decoding.theorems import L_split, O_split, combine_with_a_shift, mu
from ..memory_efficient_attention.chunks import T, covers, t
from ..memory_efficient_attention.streams import attention, c, row

(u,) = indices("u")
pi = Array(r"\pi", domain="integer")  # step t attends to block pi[t]

L_run = loop(r"\hat L", u, start=-inf, step=lambda L: log(exp(L[u]) + exp(L_split[pi[u]])))
O_run = loop(
    r"\hat O",
    u,
    shape=row,
    start=0,
    step=lambda O: exp(L_run[u] - L_run[u + 1]) * O[u] + exp(L_split[pi[u]] - L_run[u + 1]) * O_split[pi[u]],
)


def weights(steps: Term | int, block: Term) -> Term:
    """The sum of the weights of the blocks seen in so many steps, where step t sees `block`."""
    return Sum(t, 0, steps, exp(L_split[block]))


def weighted(steps: Term | int, block: Term) -> Term:
    """The sum of their weighted outputs."""
    return Sum(t, 0, steps, exp(L_split[block]) * O_split[block])


@theorem("ring_attention.running_merge", Eq(exp(L_run[u]), weights(u, pi[t])), given=[u >= 1])
def running_logsumexp(proof: Proof) -> None:
    """After u steps, the running logsumexp is that of the blocks seen."""
    base, step = proof.induction(u, start=1)
    base.conclude("Only the first block is left.", by=L_run)
    step.equals(exp(L_run[u]) + exp(L_split[pi[u]]), "One more step.", by=L_run[u + 1])
    step.conclude("The new weight joins the sum.", by=[step.hypothesis, split(u)])


@theorem("ring_attention.running_merge", Eq(exp(L_run[u]) * O_run[u], weighted(u, pi[t])), given=[u >= 1])
def running_output(proof: Proof) -> None:
    """The running output is their weighted mean."""
    base, step = proof.induction(u, start=1)
    base.conclude("Only the first block is left.", by=O_run)
    new = exp(L_split[pi[u]]) * O_split[pi[u]]
    step.equals(exp(L_run[u]) * O_run[u] + new, "The new logsumexp cancels.", by=O_run[u + 1])
    step.conclude("The new term joins the sum.", by=[step.hypothesis, split(u)])


@theorem("ring_attention.any_order", Eq(weighted(T, t) / weights(T, t), attention), given=[covers])
def in_order(proof: Proof) -> None:
    """The weighted mean of all blocks is attention."""
    proof.equals(Sum(t, 0, T, exp(L_split[t] - mu) * O_split[t]) / Sum(t, 0, T, exp(L_split[t] - mu)), "Any shift.")
    proof.equals(attention, "This is Flash-Decoding's combination.", by=combine_with_a_shift)


def _shuffled(random: Random) -> dict[Any, Any]:
    size = random.randint(1, 4)
    return {T: size, pi: random.sample(range(size), size)}


@theorem(
    "ring_attention.any_order",
    Eq(O_run[T], attention),
    given=[covers, *lemmas.is_permutation(pi, T)],
    draw=_shuffled,
)
def any_order(proof: Proof) -> None:
    """If each block comes exactly once, the running output ends as attention."""
    terms = (lambda t: exp(L_split[t]) * O_split[t, c], lambda t: exp(L_split[t]))
    reordered = [lemmas.permuted_sum.at({lemmas.f: term, lemmas.pi: lambda t: pi[t]}) for term in terms]
    proof.equals(exp(L_run[T]) * O_run[T] / exp(L_run[T]), "Multiply and divide by the total weight.")
    proof.equals(weighted(T, pi[t]) / weights(T, pi[t]), "Both are sums.", by=[running_output, running_logsumexp])
    proof.equals(weighted(T, t) / weights(T, t), "A sum has no order.", by=reordered)
    proof.equals(attention, "This is the mean of all blocks.", by=in_order)
