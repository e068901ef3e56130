"""The chunked form (Section 4): each chunk of keys is summarized on its own, and the summaries are then combined."""

from typing import Any

from paper2kernel.proof import (
    Array,
    BigMax,
    Edges,
    Eq,
    Proof,
    Real,
    Size,
    Sum,
    Term,
    define,
    delta,
    diff,
    differentiate,
    exp,
    indices,
    named,
    theorem,
    within,
)
from paper2kernel.proof.lemmas import maximum_of_blocks, sum_of_blocks

from ..online_softmax.normalizer import rescale
from .streams import attention, c, i, j, n, rescale_weighted, s, shifted_division, total, v, weight, weighted

(t,) = indices("t")
T, b = Size("T"), Edges("b")
covers = Eq(n, b[T])  # T chunks of any sizes cover the n keys


def over_chunk(body: Term) -> Any:
    return Sum(i, b[t], b[t + 1], body)


m_chunk = define("m", t, BigMax(i, b[t], b[t + 1], s[i]))
w_chunk = define("w", t, over_chunk(exp(s[i] - m_chunk[t])))
u_chunk = define("u", t, over_chunk(exp(s[i] - m_chunk[t]) * v[i]))

m_all = named(r"\bar m", BigMax(t, 0, T, m_chunk[t]))
w_all = named(r"\bar w", Sum(t, 0, T, w_chunk[t] * exp(m_chunk[t] - m_all)))
u_all = named(r"\bar u", Sum(t, 0, T, u_chunk[t] * exp(m_chunk[t] - m_all)))


@theorem(
    "memory_efficient_attention.multi_stage",
    Eq(m_all, BigMax(i, 0, b[T], s[i])) & Eq(w_all, total(b[T], m_all)) & Eq(u_all, weighted(b[T], m_all)),
)
def summary_of_summaries(proof: Proof) -> None:
    """Combined summaries are the summary of all their keys, so they can be combined again."""
    proof.have(Eq(m_all, BigMax(i, 0, b[T], s[i])), "A maximum of maxima.", by=[m_all, m_chunk, maximum_of_blocks])
    proof.start(u_all)
    proof.equals(Sum(t, 0, T, u_chunk[t] * exp(m_chunk[t] - m_all)), "The definition.", by=u_all)
    proof.equals(
        Sum(t, 0, T, over_chunk(exp(s[i] - m_all) * v[i])),
        "Each factor moves its chunk to the common maximum.",
        by=[u_chunk, rescale_weighted],
    )
    proof.equals(weighted(b[T], m_all), "The chunks join.", by=sum_of_blocks)
    proof.have(Eq(w_all, total(b[T], m_all)), "So do their weights.", by=[w_all, w_chunk, rescale, sum_of_blocks])


@theorem("memory_efficient_attention.chunked", Eq(u_all / w_all, attention), given=[covers])
def chunked(proof: Proof) -> None:
    """Dividing the combined sums gives attention, for chunks of any sizes."""
    weights = proof.have(Eq(w_all, total(b[T], m_all)), "The weights are those of all keys.", by=summary_of_summaries)
    values = proof.have(Eq(u_all, weighted(b[T], m_all)), "So are the values.", by=summary_of_summaries)
    proof.equals(weighted(n, m_all) / total(n, m_all), "Both have the same shift,", by=[weights, values, covers])
    proof.equals(attention, "which cancels.", by=shifted_division)


# The listing stops the gradient at each maximum. That is to treat the shifts as constants, mu.
mu, mu_all = Array(r"\mu"), Real(r"\bar\mu")
held = named(
    r"\hat o",
    Sum(t, 0, T, over_chunk(exp(s[i] - mu[t]) * v[i]) * exp(mu[t] - mu_all))
    / Sum(t, 0, T, over_chunk(exp(s[i] - mu[t])) * exp(mu[t] - mu_all)),
)


def _weights_are_positive(proof: Proof) -> None:
    weights = Sum(t, 0, T, over_chunk(exp(s[i] - mu[t])) * exp(mu[t] - mu_all))
    proof.have(weights > 0, "The denominator is a sum of exponentials.", by=[rescale, sum_of_blocks])


@theorem("memory_efficient_attention.constant_maximum", Eq(held, attention), given=[covers])
def any_shifts(proof: Proof) -> None:
    """With any numbers in place of the maxima, the result is still attention. So no gradient flows through them."""
    _weights_are_positive(proof)
    proof.equals(
        weighted(n, mu_all) / total(n, mu_all),
        "Each chunk's shift cancels, and the chunks join.",
        by=[held, rescale_weighted, rescale, sum_of_blocks, covers],
    )
    proof.equals(attention, "So does the common shift.", by=shifted_division)


@theorem(
    "memory_efficient_attention.backward",
    Eq(diff(held[c], s[j]), diff(attention[c], s[j])),
    given=[covers, within(j, n)],
)
def same_gradient(proof: Proof) -> None:
    """Differentiating the chunked form with its maxima held constant gives the gradient of attention."""
    _weights_are_positive(proof)
    plain = Sum(t, 0, T, over_chunk(exp(s[i])))
    proof.have(plain > 0, "So it is without the shifts.", by=sum_of_blocks)
    proof.equals(
        Sum(t, 0, T, over_chunk(delta(i, j) * exp(s[i]) * (v[i, c] - held[c]))) / plain,
        "The quotient rule. The shifts cancel.",
        by=[differentiate, held],
    )
    proof.equals(
        Sum(i, 0, n, delta(i, j) * exp(s[i]) * (v[i, c] - attention[c])) / Sum(i, 0, n, exp(s[i])),
        "The chunks join.",
        by=[any_shifts, sum_of_blocks, covers],
    )
    proof.equals(weight[j] * (v[j, c] - attention[c]), "The delta picks out one key.", by=weight)
    proof.equals(diff(attention[c], s[j]), "Plain attention has the same slope.", by=[differentiate, attention, weight])
