"""Attention for one query, from splits of its keys. Split t holds the keys from b[t] up to b[t + 1]."""

from paper2kernel.proof import Eq, Proof, Real, Sum, define, exp, log, named, theorem
from paper2kernel.proof.lemmas import sum_of_blocks

from ..memory_efficient_attention.chunks import T, covers, over_chunk, t
from ..memory_efficient_attention.streams import attention, i, lazy_division, n, s, v

L_split = define("L", t, log(over_chunk(exp(s[i]))))
O_split = define("O", t, over_chunk(exp(s[i]) * v[i]) / over_chunk(exp(s[i])))
L_all = named(r"\bar L", log(Sum(t, 0, T, exp(L_split[t]))))

mu = Real(r"\mu")
_total, _weighted = Sum(i, 0, n, exp(s[i])), Sum(i, 0, n, v[i] * exp(s[i]))


@theorem("flash_decoding.logsumexp", Eq(Sum(t, 0, T, exp(L_split[t])), _total), given=[covers])
def weights_add_up(proof: Proof) -> None:
    """The exponential of a split's logsumexp is its share of the denominator."""
    proof.equals(Sum(t, 0, T, over_chunk(exp(s[i]))), "The exponential undoes the logarithm.", by=L_split)
    proof.equals(_total, "The splits join.", by=[sum_of_blocks, covers])


@theorem("flash_decoding.logsumexp", Eq(L_all, log(_total)), given=[covers])
def logsumexp_of_logsumexps(proof: Proof) -> None:
    """So the splits' logsumexps give that of all the keys."""
    proof.conclude("Take the logarithm of both sides.", by=[L_all, weights_add_up])


@theorem("flash_decoding.combine", Eq(Sum(t, 0, T, exp(L_split[t]) * O_split[t]), _weighted), given=[covers])
def outputs_add_up(proof: Proof) -> None:
    """Multiplying a split's output by that share undoes its division."""
    proof.equals(Sum(t, 0, T, over_chunk(exp(s[i]) * v[i])), "The denominators cancel.", by=[L_split, O_split])
    proof.equals(_weighted, "The splits join.", by=[sum_of_blocks, covers])


@theorem("flash_decoding.combine", Eq(Sum(t, 0, T, exp(L_split[t] - L_all) * O_split[t]), attention), given=[covers])
def combine(proof: Proof) -> None:
    """Attention is a weighted mean of the splits' outputs."""
    proof.equals(Sum(t, 0, T, exp(L_split[t]) * O_split[t]) / exp(L_all), "The common factor leaves the sum.")
    proof.equals(_weighted / _total, "Both sums are known.", by=[outputs_add_up, logsumexp_of_logsumexps])
    proof.equals(attention, "This is attention, divided last.", by=lazy_division)


@theorem(
    "flash_decoding.combine",
    Eq(Sum(t, 0, T, exp(L_split[t] - mu) * O_split[t]) / Sum(t, 0, T, exp(L_split[t] - mu)), attention),
    given=[covers],
)
def combine_with_a_shift(proof: Proof) -> None:
    """The weights are a softmax of the logsumexps, so they may share any shift."""
    proof.equals(Sum(t, 0, T, exp(L_split[t]) * O_split[t]) / Sum(t, 0, T, exp(L_split[t])), "The shift cancels.")
    proof.equals(_weighted / _total, "Both sums are known.", by=[outputs_add_up, weights_add_up])
    proof.equals(attention, "This is attention, divided last.", by=lazy_division)


sigma = Real(r"\sigma")  # a sink: one more score, with no value
_with_sink = exp(sigma - mu) + Sum(t, 0, T, exp(L_split[t] - mu))


@theorem(
    "flash_decoding.sinks",
    Eq(Sum(t, 0, T, exp(L_split[t] - mu) * O_split[t]) / _with_sink, _weighted / (exp(sigma) + _total))
    & Eq(mu + log(_with_sink), log(exp(sigma) + _total)),
    given=[covers],
)
def combine_with_a_sink(proof: Proof) -> None:
    """The splits know nothing of a sink. It joins them once, like one more split, whose output is 0."""
    output, saved = proof.goal.args
    weights = exp(sigma) + Sum(t, 0, T, exp(L_split[t]))
    proof.start(output.args[0])
    proof.equals(Sum(t, 0, T, exp(L_split[t]) * O_split[t]) / weights, "The shift cancels.")
    proof.equals(output.args[1], "Both sums are known.", by=[outputs_add_up, weights_add_up])
    proof.start(saved.args[0])
    proof.equals(log(weights), "It cancels in the logsumexp too.")
    proof.equals(saved.args[1], "The splits' shares add up.", by=weights_add_up)
