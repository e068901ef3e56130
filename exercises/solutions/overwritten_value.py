"""The delta rule overwrites.

S is the state, and `after` is the state once the value v has been written under the key k, with β = 1. Prove that if
the key has length 1, then it reads back exactly v, whatever the state held before. In the checker's messages, `after`
is called S' and `old` is called u.
"""

from paper2kernel.proof import Array, Eq, Proof, Size, Sum, define, indices, theorem

f, c = indices("f c")
d, S, k, v = Size("d"), Array("S", 2), Array("k"), Array("v")

old = define("u", c, Sum(f, 0, d, k[f] * S[f, c]))
after = define("S'", (f, c), S[f, c] + k[f] * (v[c] - old[c]))
length = Sum(f, 0, d, k[f] * k[f])  # squared


@theorem("exercise", Eq(Sum(f, 0, d, k[f] * after[f, c]), v[c]), given=[Eq(length, 1)])
def overwritten_value(proof: Proof) -> None:
    # gap: lead from what the key reads to v[c]
    proof.equals(old[c] + length * (v[c] - old[c]), "The key reads the old value, and what was added.", by=[after, old])
    proof.conclude("The old value cancels.", by=Eq(length, 1))
    # end
