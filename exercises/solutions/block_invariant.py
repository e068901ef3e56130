"""The invariant of FlashAttention's loop.

A kernel does not divide until the end. It keeps `acc`, and rescales it whenever the shift m changes. Prove that after
t blocks, `acc` is the sum of exp(s[j] − m[t])·v[j] over all keys so far. This time the whole proof is yours.

Here m is any sequence and b is any split into blocks, so the theorem covers every block size and a short last block.
With v = 1 it is also the invariant of the running sum `l`.
"""

from paper2kernel.proof import Array, Edges, Eq, Proof, Sum, exp, indices, loop, split, theorem

j, t = indices("j t")
s, v, m, b = Array("s"), Array("v"), Array("m"), Edges("b")

block = Sum(j, b[t], b[t + 1], exp(s[j] - m[t + 1]) * v[j])
acc = loop("acc", t, start=0, step=lambda acc: acc[t] * exp(m[t] - m[t + 1]) + block)


@theorem("exercise", Eq(acc[t], Sum(j, 0, b[t], exp(s[j] - m[t]) * v[j])), given=[t >= 0])
def block_invariant(proof: Proof) -> None:
    # gap: prove it by induction on t
    base, step = proof.induction(t)
    base.conclude("Both sides are 0.", by=acc)

    old, new = (Sum(j, 0, b[t], exp(s[j] - shift) * v[j]) for shift in (m[t], m[t + 1]))
    step.equals(old * exp(m[t] - m[t + 1]) + block, "One more round, from the invariant.", by=[acc, step.hypothesis])
    step.equals(new + block, "The factor moves every term to the new shift.")
    step.equals(Sum(j, 0, b[t + 1], exp(s[j] - m[t + 1]) * v[j]), "The two ranges meet.", by=split(b[t]))
    # end
