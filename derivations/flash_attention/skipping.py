"""The masked loop with the shifts that kernels use, and why it may skip a block in which a row sees no key.

Code gives a hidden score minus infinity. Here it gets the number ω, and the theorems hold however low that is.
"""

from paper2kernel.proof import Eq, Max, Proof, Real, decide, define, loop, rowmax, split, theorem, where
from paper2kernel.proof.lemmas import constant_maximum

from .attention import b, c, i, queries, t, tile
from .masked import A, S, hidden_block, hold_the_visible_keys, running_sums

omega = Real(r"\omega")
score = where(Eq(A[:, tile], 1), S[:, tile], omega)
m = loop(r"\bar m^{(@)}", t, shape=queries, start=omega, step=lambda m: Max(m[t], rowmax(score)))
shift = define(r"\bar\mu^{(@)}", t, where(Eq(m[t], omega), 0, m[t]))  # the guard
l, O_late = running_sums(shift, (r"\bar\ell^{(@)}", r"\bar O^{(@)}"))


@theorem("flash_attention.masked_rows", m[t] >= omega, given=[t >= 0])
def never_below_hidden(proof: Proof) -> None:
    """The running maximum is at least a hidden score."""
    base, step = proof.induction(t)
    base.conclude("It starts there,", by=m)
    step.conclude("and never falls.", by=m)


@theorem("flash_attention.algorithm_2", hold_the_visible_keys(l, O_late, shift), given=[t >= 0])
def guarded_sums(proof: Proof) -> None:
    """With the guarded maximum as its shift, the loop holds the same two sums as with any other."""
    base, step = proof.induction(t)
    base.conclude("Both start at 0.", by=[l, O_late])
    step.conclude("Rescale, and add the new block.", by=[l, O_late, step.hypothesis, split(b[t])])


@theorem(
    "flash_attention.masked_rows",
    Eq(m[t + 1, i], m[t, i]) & Eq(l[t + 1, i], l[t, i]) & Eq(O_late[t + 1, i, c], O_late[t, i, c]),
    given=[t >= 0, hidden_block],
)
def hidden_block_changes_nothing(proof: Proof) -> None:
    """A block with no visible key leaves the maximum and both sums as they were. It may be skipped."""
    proof.recall(never_below_hidden, "A hidden score cannot raise the maximum.")
    proof.start(m[t + 1, i])
    proof.equals(Max(m[t, i], omega), "Every score of the block is hidden.", by=[m, decide, constant_maximum])
    proof.equals(m[t, i], "So the maximum stays,")
    same = proof.have(Eq(shift[t + 1, i], shift[t, i]), "and the shift with it.", by=shift)
    sums = Eq(l[t + 1, i], l[t, i]) & Eq(O_late[t + 1, i, c], O_late[t, i, c])
    proof.have(sums, "The factor is 1, and the block adds 0.", by=[l, O_late, hidden_block, same])
