"""The order in which a ring of T hosts brings the blocks to host r, and how many steps that takes."""

from paper2kernel.proof import (
    Array,
    Eq,
    ForAll,
    Proof,
    Sum,
    define,
    delta,
    erratum,
    exp,
    indices,
    lemmas,
    loop,
    split,
    theorem,
    within,
)

from ..flash_decoding.theorems import L_split, O_split
from ..memory_efficient_attention.chunks import T, covers, t
from ..memory_efficient_attention.streams import attention, c
from .order import in_order, weighted, weights

r, k = indices("r k")
f = Array("f")
host = within(r, T)
source = define(r"\sigma", (r, t), (r - t) % T)  # the block that host r holds in step t


@theorem("ring_attention.steps", Eq(Sum(t, 0, T, f[source[r, t]]), Sum(k, 0, T, f[k])), given=[host])
def once_round(proof: Proof) -> None:
    """In T steps, a host meets each block exactly once."""
    picked = Eq(delta(source[r, t], k), delta(t, source[r, k]))
    proof.have(ForAll(t, 0, T, within(source[r, t], T)), "Every source is a host.", by=source)
    inverse = proof.have(ForAll(t, 0, T, ForAll(k, 0, T, picked)), "Block k arrives in one step only.", by=source)
    proof.equals(Sum(t, 0, T, Sum(k, 0, T, delta(source[r, t], k) * f[k])), "Pick each block out with a delta.")
    proof.equals(Sum(t, 0, T, Sum(k, 0, T, delta(t, source[r, k]) * f[k])), "Pick out its step instead.", by=inverse)
    proof.equals(Sum(k, 0, T, Sum(t, 0, T, delta(t, source[r, k]) * f[k])), "Swap the sums.", by=lemmas.swap_sums)
    proof.equals(Sum(k, 0, T, f[k]), "Each block has one step.")


@theorem(
    "ring_attention.steps", Eq(weighted(T, source[r, t]) / weights(T, source[r, t]), attention), given=[covers, host]
)
def whole_ring(proof: Proof) -> None:
    """So T steps give attention."""
    terms = (lambda t: exp(L_split[t]) * O_split[t, c], lambda t: exp(L_split[t]))
    proof.equals(weighted(T, t) / weights(T, t), "Each block counts once.", by=[once_round.at({f: g}) for g in terms])
    proof.equals(attention, "This is the mean of all blocks.", by=in_order)


# What each host holds after so many transfers. In one transfer, every host takes what the host before it had.
held = loop("H^{(@)}", (t, r), start=f[r], step=lambda H: H[t, (r - 1) % T])


@theorem("ring_attention.steps", ForAll(r, 0, T, Eq(held[t, r], f[source[r, t]])), given=[t >= 0])
def after_transfers(proof: Proof) -> None:
    """After t transfers, each host holds the block that began t places before it."""
    base, step = proof.induction(t)
    start = base.arbitrary(r)
    own = start.have(Eq(source[r, 0], r), "Each host begins with its own block.", by=source)
    start.conclude("That is the loop's start.", by=[held, own])

    each, before = step.arbitrary(r), (r - 1) % T
    laps = (r - 1) // T + (before - t) // T
    each.have(Eq((r - (t + 1)) // T, laps), "Count the times that the block has passed host 0.")
    further = each.have(Eq(source[before, t], source[r, t + 1]), "So it is one place further back.", by=source)
    each.equals(held[t, before], "One more transfer.", by=held)
    each.conclude("The induction hypothesis, for the host before.", by=[step.hypothesis, further])


@theorem("ring_attention.steps", Eq(held[0, r] + Sum(t, 1, T, held[t, r]), Sum(k, 0, T, f[k])), given=[host])
def one_transfer_fewer(proof: Proof) -> None:
    """A host's own block, and those that T − 1 transfers bring it, are each block exactly once."""
    proof.equals(Sum(t, 0, T, held[t, r]), "The first step needs no transfer.", by=split(1))
    proof.equals(Sum(t, 0, T, f[source[r, t]]), "The blocks are known.", by=after_transfers)
    proof.conclude("Each comes once.", by=once_round)


one_step_short = erratum(
    "ring_attention.erratum_steps",
    Eq(weighted(T - 1, source[r, t]) / weights(T - 1, source[r, t]), attention),
    given=[covers, host, T >= 2],
    correction=whole_ring,
    description=(
        "The loop counts from 1 to one less than the number of hosts, and attends only inside it. "
        "That is the right number of transfers, but the block that arrives last is never attended to. "
        "The slip is in the pseudocode: the paper's text describes attention to every block."
    ),
)
