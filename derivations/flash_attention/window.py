"""A sliding window: which tiles it hides, which it shows whole, and how the kernels step through the rest.

Query i's own place among the keys is i + Δ. It sees the keys from w_l before that place to w_r after it. A causal mask
is w_r = 0, and a lifted limit is one too large to hide anything. Tiles are B_r by B_c, and g is whatever is summed.
"""

from random import Random
from typing import Any, NamedTuple

from paper2kernel.proof import (
    All,
    Array,
    Eq,
    ForAll,
    Max,
    Min,
    Proof,
    Sum,
    Symbol,
    Term,
    ceil_div,
    decide,
    define,
    diff,
    indicator,
    lemmas,
    named,
    split,
    theorem,
    where,
    within,
)

from .attention import K, N, N_q, Q, V, c, d, d_v, f, i, j, t, tau
from .backward import dK, dQ, dS, dV, gradient_k, gradient_q, gradient_v, phi, rows_are_sound
from .counts import B_c, B_r
from .gradients import dO, key, query
from .masked import A, P, Z

Delta, w_l, w_r, i_0, j_0 = (Array(name, 0, "integer")[()] for name in (r"\Delta", "w_l", "w_r", "i_0", "j_0"))
limits = (w_l >= 0) & (w_r >= 0)
sees = (i + Delta - w_l <= j) & (j <= i + Delta + w_r)


def _clamp(index: Term, length: Term) -> Term:
    return Min(Max(index, 0), length)


first_key_seen, keys_seen = define("u", i, _clamp(i + Delta - w_l, N)), define("v", i, _clamp(i + Delta + w_r + 1, N))
first_query_seeing = define("u'", j, _clamp(j - Delta - w_r, N_q))
queries_seeing = define("v'", j, _clamp(j - Delta + w_l + 1, N_q))


class Bounds(NamedTuple):
    """A program visits the tiles from `first` up to `end`, and masks none from `low` up to `high`."""

    first: Term
    low: Term
    high: Term
    end: Term

    def in_order(self) -> Term:
        return All(self.first >= 0, self.first <= self.low, self.low <= self.high, self.high <= self.end)


def _bounds(letter: str, start: Symbol, stop: Symbol, top: Term, bottom: Term, size: Term) -> Bounds:
    """For a program that owns the rows, or the columns, from `top` to `bottom`."""
    first = named(rf"{letter}_{{\mathrm{{first}}}}", start[top] // size)
    end = named(rf"{letter}_{{\mathrm{{end}}}}", ceil_div(stop[bottom], size))
    low = named(rf"{letter}_{{\mathrm{{low}}}}", Min(ceil_div(start[bottom], size), end))
    return Bounds(first, low, named(rf"{letter}_{{\mathrm{{high}}}}", Max(stop[top] // size, low)), end)


key_tiles = t_first, t_low, t_high, t_end = _bounds("t", first_key_seen, keys_seen, i_0, i_0 + B_r - 1, B_c)
query_tiles = r_first, r_low, r_high, r_end = _bounds("r", first_query_seeing, queries_seeing, j_0, j_0 + B_c - 1, B_r)
own_row, own_column = (i_0 <= i) & (i < i_0 + B_r), (j_0 <= j) & (j < j_0 + B_c)


def _wide_window(random: Random) -> dict[Any, Any]:
    """Chance would rarely give a window that holds a whole tile, and one that hides another."""
    sizes = {N: random.randint(4, 6), N_q: random.randint(4, 6), B_r: random.randint(1, 2), B_c: random.randint(1, 2)}
    return sizes | {Delta: random.randint(-1, 1), w_l: random.randint(0, 3), w_r: random.randint(0, 3)}


@theorem("flash_attention.window", key_tiles.in_order() & query_tiles.in_order(), given=[limits])
def bounds_in_order(proof: Proof) -> None:
    """The four bounds never cross, however narrow the window."""
    for bounds in proof.goal.args:
        proof.have(bounds, "A later row's window starts and ends no earlier.")


@theorem(
    "flash_attention.window",
    (t_first * B_c <= j) & (j < t_end * B_c),
    given=[limits, own_row, key, sees],
    draw=_wide_window,
)
def no_visible_key_is_skipped(proof: Proof) -> None:
    """Every key that one of a program's queries sees is in a tile that the program visits."""
    proof.have(first_key_seen[i_0] <= j, "The top row's window starts first,")
    proof.have(j < keys_seen[i_0 + B_r - 1], "and the bottom row's ends last.")
    proof.conclude("Rounding outwards to whole tiles loses no key.")


@theorem(
    "flash_attention.window",
    key & sees,
    given=[limits, own_row, (t_low * B_c <= j) & (j < t_high * B_c)],
    draw=_wide_window,
)
def no_interior_key_is_hidden(proof: Proof) -> None:
    """Every key of an interior tile exists, and all of the program's queries see it."""
    proof.have(j < keys_seen[i_0], "Rounding inwards keeps the tile before the end of the top row's window,")
    proof.have(first_key_seen[i_0 + B_r - 1] <= j, "and after the start of the bottom row's.")
    proof.conclude("Every other row's window holds what those two share.")


@theorem(
    "flash_attention.window",
    (r_first * B_r <= i) & (i < r_end * B_r),
    given=[limits, own_column, query, sees],
    draw=_wide_window,
)
def no_seeing_query_is_skipped(proof: Proof) -> None:
    """Every query that sees one of a program's keys is in a tile that the program visits."""
    proof.have(first_query_seeing[j_0] <= i, "The first key is seen first,")
    proof.have(i < queries_seeing[j_0 + B_c - 1], "and the last key last.")
    proof.conclude("Rounding outwards to whole tiles loses no query.")


@theorem(
    "flash_attention.window",
    query & sees,
    given=[limits, own_column, (r_low * B_r <= i) & (i < r_high * B_r)],
    draw=_wide_window,
)
def no_interior_query_is_blind(proof: Proof) -> None:
    """Every query of an interior tile exists, and sees all of the program's keys."""
    proof.have(i < queries_seeing[j_0], "Rounding inwards keeps the tile among the queries that see the first key,")
    proof.have(first_query_seeing[j_0 + B_c - 1] <= i, "and among those that see the last.")
    proof.conclude("They see the keys between too.")


@theorem(
    "flash_attention.window",
    sees,
    given=[limits, i + Delta - w_l <= j_0, own_column, query, (r_low * B_r <= i) & (i < r_end * B_r)],
    draw=_wide_window,
)
def interior_to_the_end(proof: Proof) -> None:
    """If the left limit hides nothing, the interior tiles of queries run to the end, even if the last one is short."""
    proof.have(first_query_seeing[j_0 + B_c - 1] <= i, "The query is late enough to see the last key.")
    proof.conclude("No query is too late.")


# The edge tiles lie on both sides of the interior. One loop takes them all, by jumping over the gap.
g, gap = Array("g"), t_high - t_low


@theorem(
    "flash_attention.window",
    Eq(
        Sum(t, t_low, t_high, g[t]) + Sum(t, t_first, t_end - gap, where(t < t_low, g[t], g[t + gap])),
        Sum(t, t_first, t_end, g[t]),
    ),
    given=[limits],
    draw=_wide_window,
)
def two_stretches(proof: Proof) -> None:
    """The loop over the interior and the loop over the edges together visit each tile once."""
    proof.recall(bounds_in_order, "The bounds are in order.")
    after, inside = t_end - t_high, Sum(t, t_first, t_low, g[t]) + Sum(t, t_low, t_high, g[t])
    by_step, by_tile = Sum(t, t_low, t_low + after, g[t + gap]), Sum(t, t_high, t_high + after, g[t])
    proof.equals(inside + by_step, "Cut the second loop at its jump.", by=[split(t_low), decide])
    proof.equals(inside + by_tile, "Count the steps after it by their tiles.", by=lemmas.shift_sum)
    proof.conclude("The three ranges join.", by=[split(t_low), split(t_high)])


def _with_its_mask(random: Random) -> dict[Any, Any]:
    values = _wide_window(random)
    distances = [[column - row - values[Delta] for column in range(values[N])] for row in range(values[N_q])]
    return values | {A: [[int(-values[w_l] <= x <= values[w_r]) for x in row] for row in distances]}


is_the_mask = ForAll(i, 0, N_q, ForAll(j, 0, N, Eq(A[i, j], indicator(sees))))
_seen, _seeing = (j, first_key_seen[i], keys_seen[i]), (i, first_query_seeing[j], queries_seeing[j])


def _drop_the_hidden(proof: Proof, window: tuple[Term, Term, Term], length: Term, body: Term, *by: Symbol) -> Term:
    """Show that a sum over a whole row, or a whole column, equals the sum over its window."""
    index, start, stop = window
    hidden = ForAll(index, 0, start, Eq(body, 0)) & ForAll(index, stop, length, Eq(body, 0))
    proof.have(hidden, "Outside the window, every term has the factor A = 0.", by=[*by, P, is_the_mask, decide])
    whole = Eq(Sum(index, 0, length, body), Sum(*window, body))
    return proof.have(whole, "The window is what is left.", by=[split(start), split(stop), hidden])


@theorem(
    "flash_attention.window",
    Eq(diff(phi, Q[i, f]), tau * Sum(*_seen, dS[i, j] * K[j, f])),
    given=[limits, is_the_mask, query, within(f, d)],
    draw=_with_its_mask,
)
def window_gradient_q(proof: Proof) -> None:
    """A query's gradient is a sum over the keys that it sees."""
    rows_are_sound(proof)
    narrowed = _drop_the_hidden(proof, _seen, N, dS[i, j] * K[j, f], dS)
    proof.conclude("That sum is dQ.", by=[gradient_q, dQ, narrowed])


@theorem(
    "flash_attention.window",
    Eq(diff(phi, K[j, f]), tau * Sum(*_seeing, dS[i, j] * Q[i, f])),
    given=[limits, is_the_mask, key, within(f, d)],
    draw=_with_its_mask,
)
def window_gradient_k(proof: Proof) -> None:
    """A key's gradient is a sum over the queries that see it."""
    rows_are_sound(proof)
    narrowed = _drop_the_hidden(proof, _seeing, N_q, dS[i, j] * Q[i, f], dS)
    proof.conclude("That sum is dK.", by=[gradient_k, dK, narrowed])


@theorem(
    "flash_attention.window",
    Eq(diff(phi, V[j, c]), Sum(*_seeing, P[i, j] * Z[i, j] * dO[i, c])),
    given=[limits, is_the_mask, key, within(c, d_v)],
    draw=_with_its_mask,
)
def window_gradient_v(proof: Proof) -> None:
    """A value's gradient is a sum over the queries that see its key."""
    rows_are_sound(proof)
    narrowed = _drop_the_hidden(proof, _seeing, N_q, P[i, j] * Z[i, j] * dO[i, c])
    proof.conclude("That sum is dV.", by=[gradient_v, dV, narrowed])
