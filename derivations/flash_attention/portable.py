"""Each way in which the portable kernel departs from Algorithm 1, and then all of them together."""

from paper2kernel.proof import (
    LOG2_E,
    Array,
    Eq,
    MatrixTerm,
    Max,
    Proof,
    Real,
    Sum,
    Symbol,
    Term,
    Theorem,
    diag,
    exp,
    exp2,
    inf,
    log,
    log2,
    loop,
    named,
    rowmax,
    rowsum,
    split,
    theorem,
)
from paper2kernel.proof.lemmas import scaled_maximum, sum_of_blocks, swap_sums

from ..memory_efficient_attention.streams import rescale_weighted
from .attention import (
    K,
    L,
    N,
    N_q,
    O,
    P,
    Q,
    S,
    T_c,
    T_r,
    V,
    a,
    b,
    dot,
    i,
    j,
    keys_covered,
    logsumexp,
    output_as_quotient,
    over_block,
    queries,
    queries_covered,
    quotient,
    r,
    sum_over,
    t,
    tau,
    tile,
    value_features,
    values_over,
)
from .tiling import l, m, old_factor, running_maximum, running_sum, so_far, with_tile

g, x = Array("g", 2), Real("x")
_tile = Sum(i, a[r], a[r + 1], over_block(g[i, j]))


@theorem(
    "flash_attention.loop_order",
    Eq(Sum(t, 0, T_c, Sum(r, 0, T_r, _tile)), Sum(r, 0, T_r, Sum(t, 0, T_c, _tile)))
    & Eq(Sum(r, 0, T_r, Sum(t, 0, T_c, _tile)), Sum(i, 0, N_q, Sum(j, 0, N, g[i, j]))),
    given=[keys_covered, queries_covered],
)
def loop_order(proof: Proof) -> None:
    """With either loop outside, the tiles cover each pair of a query and a key exactly once."""
    whole = Sum(i, 0, N_q, Sum(j, 0, N, g[i, j]))
    proof.start(Sum(t, 0, T_c, Sum(r, 0, T_r, _tile)))
    proof.equals(
        Sum(t, 0, T_c, Sum(i, 0, N_q, over_block(g[i, j]))),
        "Keys outside: the rows join.",
        by=[sum_of_blocks, queries_covered],
    )
    proof.equals(Sum(i, 0, N_q, Sum(t, 0, T_c, over_block(g[i, j]))), "Swap the sums.", by=swap_sums)
    proof.equals(whole, "The columns join.", by=[sum_of_blocks, keys_covered])
    proof.start(Sum(r, 0, T_r, Sum(t, 0, T_c, _tile)))
    rows = Sum(r, 0, T_r, Sum(i, a[r], a[r + 1], Sum(t, 0, T_c, over_block(g[i, j]))))
    proof.equals(rows, "Queries outside: take each row in turn.", by=swap_sums)
    proof.equals(whole, "Rows and columns join.", by=[sum_of_blocks, sum_of_blocks, keys_covered, queries_covered])


# FlashAttention-2's Algorithm 1, line 10, without the misprint.
new_values = values_over(tile, m[t + 1])
_output = (queries, value_features)
O_late = loop(r"\tilde O^{(@)}", t, shape=_output, start=0, step=lambda O: diag(old_factor) @ O[t] + new_values)


@theorem("flash_attention.late_division", Eq(O_late[t], values_over(so_far, m[t])), given=[t >= 1])
def unnormalized_output(proof: Proof) -> None:
    """Left undivided, the output is the weighted sum of the values so far."""
    base, step = proof.induction(t, start=1)
    base.conclude("Only the first tile is left.", by=O_late)
    step.equals(
        diag(old_factor) @ values_over(so_far, m[t]) + new_values, "One more block.", by=[O_late, step.hypothesis]
    )
    step.equals(values_over(so_far, m[t + 1]) + new_values, "The sum moves to the new maximum.", by=rescale_weighted)
    step.equals(values_over(with_tile, m[t + 1]), "The new block joins it.", by=split(b[t]))


@theorem("flash_attention.late_division", Eq(diag(l[T_c]) ** -1 @ O_late[T_c], O), given=[keys_covered])
def late_division(proof: Proof) -> None:
    """One division at the end gives attention."""
    proof.have(l[T_c] > 0, "The normalizer is a sum of exponentials.", by=running_sum)
    proof.equals(
        quotient(m[T_c]),
        "The last state covers every key.",
        by=[unnormalized_output, running_sum, keys_covered],
    )
    proof.equals(O, "The shift cancels.", by=output_as_quotient)


@theorem("flash_attention.logsumexp", Eq(m[T_c] + log(l[T_c]), logsumexp), given=[keys_covered])
def saved_logsumexp(proof: Proof) -> None:
    """The two statistics fold into one number."""
    proof.have(l[T_c] > 0, "The normalizer is a sum of exponentials.", by=running_sum)
    proof.equals(m[T_c] + log(exp(-m[T_c]) * L), "The shift is a common factor.", by=[running_sum, L, keys_covered])
    proof.equals(logsumexp, "It leaves the log, and cancels.", by=logsumexp)


@theorem("flash_attention.logsumexp", Eq(exp(S - logsumexp), P))
def recomputed_probability(proof: Proof) -> None:
    """That number and a score give back a probability, with no division."""
    proof.conclude("Subtracting a log divides.", by=[logsumexp, P])


@theorem("flash_attention.base_2", Eq(exp2(LOG2_E * x), exp(x)))
def base_2(proof: Proof) -> None:
    """A GPU's exponential is a power of 2. The factor that converts can be folded into the scale."""
    proof.conclude("2 is e to the power log 2.")


@theorem("flash_attention.unscaled_maximum", Eq(tau * rowmax(dot[:, so_far]), m[t]), given=[tau > 0, t >= 1])
def unscaled_maximum(proof: Proof) -> None:
    """A positive scale can be applied to each row's maximum instead of to every score."""
    proof.equals(rowmax(tau * dot[:, so_far]), "A positive factor keeps the order.", by=scaled_maximum)
    proof.equals(m[t], "These are the scores.", by=[running_maximum, S])


# In base 2. The maximum is of the unscaled products, and sigma is the scale in base 2.
sigma = named(r"\sigma", tau * LOG2_E)
m_2 = loop(r"\hat m^{(@)}", t, shape=queries, start=-inf, step=lambda m: Max(m[t], sigma * rowmax(dot[:, tile])))
_factor, _weight = exp2(m_2[t] - m_2[t + 1]), exp2(sigma * dot[:, tile] - m_2[t + 1])
l_2 = loop(r"\hat\ell^{(@)}", t, shape=queries, start=0, step=lambda l: _factor * l[t] + rowsum(_weight))
O_2 = loop(r"\hat O^{(@)}", t, shape=_output, start=0, step=lambda O: diag(_factor) @ O[t] + _weight @ V[tile])


@theorem(
    "flash_attention.base_2",
    Eq(l_2[t], sum_over(so_far, log(2) * m_2[t])) & Eq(O_2[t], values_over(so_far, log(2) * m_2[t])),
    given=[t >= 1],
)
def sums_in_base_2(proof: Proof) -> None:
    """The loop in base 2 keeps the same two sums. Only its maximum is in other units."""
    base, step = proof.induction(t, start=1)
    base.conclude("Only the first tile is left.", by=[l_2, O_2, sigma, S])
    step.conclude("Rescale, and add the new block.", by=[l_2, O_2, step.hypothesis, split(b[t]), sigma, S])


def _finish(proof: Proof, invariant: Theorem, shift: Term) -> None:
    """From the two sums at some shift to the output and the logsumexp."""
    output, saved = proof.goal.args
    sums = proof.recall(invariant.at({t: T_c}), "The last state covers every key.")
    proof.start(output.args[0])
    proof.equals(quotient(shift), "Both sums have the same shift,", by=[sums, keys_covered])
    proof.equals(O, "which cancels.", by=output_as_quotient)
    proof.have(saved, "It cancels in the logsumexp too.", by=[sums, logsumexp, L, keys_covered])


@theorem(
    "flash_attention.base_2",
    Eq(diag(l_2[T_c]) ** -1 @ O_2[T_c], O) & Eq(log(2) * (m_2[T_c] + log2(l_2[T_c])), logsumexp),
    given=[keys_covered],
)
def forward_in_base_2(proof: Proof) -> None:
    """The loop in base 2 gives attention and its logsumexp."""
    _finish(proof, sums_in_base_2, log(2) * m_2[T_c])


# All together, in the kernel's own order. Q is multiplied by α first. The gain γ waits until the maximum is subtracted.
alpha, gamma = Real(r"\alpha"), Array(r"\gamma", 0, "positive")[()]
scale_is_split = Eq(tau, alpha * gamma)
s = named("s", (Q * alpha) @ K.T)


def kernel_loop(scores: MatrixTerm, gain: Term) -> tuple[Symbol, Symbol, Symbol]:
    """The maximum, the normalizer and the undivided output, for scores that have yet to be multiplied by the gain."""
    m = loop(r"\check m^{(@)}", t, shape=queries, start=-inf, step=lambda m: Max(m[t], rowmax(scores[:, tile])))
    rescale, p = (exp2((old - m[t + 1]) * (gain * LOG2_E)) for old in (m[t], scores[:, tile]))
    l = loop(r"\check\ell^{(@)}", t, shape=queries, start=0, step=lambda l: l[t] * rescale + rowsum(p))
    O = loop(r"\check O^{(@)}", t, shape=_output, start=0, step=lambda O: O[t] * rescale + p @ V[tile])
    return m, l, O


m_kernel, l_kernel, O_kernel = kernel_loop(s, gamma)


@theorem(
    "flash_attention.forward",
    Eq(l_kernel[t], sum_over(so_far, gamma * m_kernel[t])) & Eq(O_kernel[t], values_over(so_far, gamma * m_kernel[t])),
    given=[scale_is_split, t >= 1],
)
def kernel_sums(proof: Proof) -> None:
    """The kernel's loop keeps the same two sums, shifted by its maximum times the gain."""
    scores = (S, dot, s, scale_is_split)
    base, step = proof.induction(t, start=1)
    base.conclude("Only the first tile is left.", by=[l_kernel, O_kernel, *scores])
    step.conclude("Rescale, and add the new block.", by=[l_kernel, O_kernel, step.hypothesis, split(b[t]), *scores])


@theorem(
    "flash_attention.forward",
    Eq(O_kernel[T_c] * (1 / l_kernel[T_c]), O) & Eq(m_kernel[T_c] * gamma + log(l_kernel[T_c]), logsumexp),
    given=[scale_is_split, keys_covered],
)
def portable_forward(proof: Proof) -> None:
    """With every departure at once, the loop still gives attention and its logsumexp."""
    _finish(proof, kernel_sums, gamma * m_kernel[T_c])
