"""Your first proof: the accumulator.

A matrix product adds one block of terms at a time to `acc`. Block t holds the indices b[t] ≤ k < b[t + 1]. Prove the
loop's invariant: after t blocks, `acc` is the sum of all terms before b[t]. The base case is done.

A proof is a chain. It starts at the left side of the goal, and each `step.equals(term, "why", by=...)` says that the
last term equals a new one. Algebra is free, and anything else goes in `by`:

- `by=acc` puts in the definition of `acc`;
- `by=step.hypothesis` uses the claim for t, to prove it for t + 1;
- `by=split(n)` cuts a sum in two at the index n, or joins two sums there.
"""

from paper2kernel.proof import Array, Edges, Eq, Proof, Sum, indices, loop, split, theorem

k, t = indices("k t")
x, y, b = Array("x"), Array("y"), Edges("b")  # a row of A, a column of B, and any split into blocks

block = Sum(k, b[t], b[t + 1], x[k] * y[k])  # as in Python, a range includes its start and not its end
acc = loop("acc", t, start=0, step=lambda acc: acc[t] + block)  # acc[0] = 0, and acc[t + 1] = acc[t] + block


@theorem("exercise", Eq(acc[t], Sum(k, 0, b[t], x[k] * y[k])), given=[t >= 0])
def accumulator(proof: Proof) -> None:
    base, step = proof.induction(t)
    base.equals(0, "The loop starts at 0.", by=acc)
    base.equals(Sum(k, 0, b[0], x[k] * y[k]), "That is the sum of no terms.")

    # gap: lead from acc[t + 1] to Sum(k, 0, b[t + 1], x[k] * y[k])
    step.equals(acc[t] + block, "One more round of the loop.", by=acc)
    step.equals(Sum(k, 0, b[t], x[k] * y[k]) + block, "The invariant held before it.", by=step.hypothesis)
    step.equals(Sum(k, 0, b[t + 1], x[k] * y[k]), "The two ranges meet.", by=split(b[t]))
    # end
