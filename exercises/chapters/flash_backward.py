"""FlashAttention's backward pass."""

import math

import numpy as np

from paper2kernel.exercise.catalogue import LONG, Budget, Exercise, Kernel, Loop, Mistake, Numpy, Proof
from paper2kernel.exercise.verdict import Finding

from ...impl.online_softmax.reference import softmax
from .attention import FLOAT32_EXTREMES, FLOAT64_EXTREMES, LENGTHS, OBLONG, WIDE, arguments, backward


def backward_accesses(Q: np.ndarray, K: np.ndarray, Bc: int, **_: object) -> int:
    one_pass = 4 * Q.size + len(Q)
    return 4 * K.size + one_pass * (math.ceil(len(K) / Bc) + 1)


EXERCISES = [
    Exercise(
        "row_term",
        Proof(),
        hints=[
            "Put in the definition of dP, to get a double sum.",
            "Algebra can swap two sums. With the sum over j inside, take `dO[c]` out of it. What is left has a name.",
        ],
        mistakes=[
            Mistake(
                "Splitting a sum of products.",
                "dO[c] * Sum(j, 0, N, P[j] * V[j, c])",
                "dO[c] * Sum(j, 0, N, P[j]) * Sum(j, 0, N, V[j, c])",
                Finding.UNPROVED,
                "is false",
            ),
            Mistake("Proving it for one key.", 'Size("N")', "1", Finding.STATEMENT),
        ],
    ),
    Exercise(
        "recomputed_backward",
        Numpy(
            inputs=arguments("Q K V O L dO tau Bc", Bc=16),
            lengths=LENGTHS,
            long=LONG,
            variants=[{"Bc": 2}, {"Bc": 4, "d": 3, "tau": 0.25}, *FLOAT64_EXTREMES],
            returns="dQ dK dV",
            expected=backward,
            memory=Budget(lambda Q, K, **_: len(Q) * len(K) // 2, "half of P"),
        ),
        hints=[
            "P = exp(S − L) needs no maximum and no sum, so any block of it can be made alone.",
            "O = P V gives dV = Pᵀ dO and dP = dO Vᵀ. dS is `softmax_backward` for each row, with `row_term`'s D.",
            "S = τ·Q Kᵀ gives dQ = τ·dS K and dK = τ·dSᵀ Q. A block finishes its rows of dK, but only adds to dQ.",
        ],
        mistakes=[
            Mistake("Summing D over one block only.", "D[:, None])", "(P * dP).sum(axis=1)[:, None])"),
            Mistake("Keeping only the last share of dQ.", "dQ +=", "dQ =", says="dQ["),
            Mistake("Forgetting τ on the way back.", "dK[j] = tau * ", "dK[j] = ", says="dK["),
            Mistake("One block for all keys.", "    D = (dO", "    Bc = len(K)\n    D = (dO", Finding.BUDGET),
        ],
    ),
    Exercise(
        "value_gradient",
        Kernel(
            inputs=arguments("Q K L dO Br Bc"),
            lengths=LENGTHS,
            long=LONG,
            variants=[OBLONG, {"Bc": 4}],
            returns="dV",
            expected=lambda Q, K, dO, **_: softmax(Q @ K.T).T @ dO,
            loop=Loop({"Q": 0, "L": 0, "dO": 0}, "Br"),
        ),
        bug=Mistake(
            "Two programs could load the same old dV, and the second to store would erase the share of the first.",
            "tl.atomic_add(rows, share, mask=j < keys)",
            "tl.store(rows, tl.load(rows, mask=j < keys) + share, mask=j < keys)",
            Finding.RACE,
        ),
        hints=[
            "Which rows of dV does each program touch? What if two of them load before either stores?",
            "`tl.atomic_add(pointers, values, mask=...)` adds in one indivisible step. Or swap the loops, so that each "
            "program owns its rows of dV: that also fixes the order of the additions.",
        ],
        mistakes=[
            Mistake("Storing without adding.", "tl.atomic_add(", "tl.store(", Finding.RACE),
            Mistake("Adding to memory that was never cleared.", "torch.zeros_like", "torch.empty_like", says="is nan"),
        ],
    ),
    Exercise(
        "flash_backward",
        Kernel(
            inputs=arguments("Q K V O L dO tau Br Bc"),
            lengths=LENGTHS,
            long=LONG,
            variants=[OBLONG, WIDE, *FLOAT32_EXTREMES],
            returns="dQ dK dV",
            expected=backward,
            loop=Loop({"Q": 0, "O": 0, "L": 0, "dO": 0}, "Br"),
            accesses=Budget(backward_accesses, "the keys' side once; the queries' side once a program, and once more"),
            tile=lambda Q, Br, Bc, **_: max(Br, Bc) * Q.shape[1],
        ),
        hints=[
            "The body of the loop is that of `recomputed_backward`, for one tile. Keep dk and dv on the chip, as "
            "`[Bc, d]` accumulators.",
            "Every program has a share of each row of dQ. `value_gradient` shows how to add it safely.",
            "Pad the queries with zeros, and they add nothing. A padded key is different: it scores 0, and exp(0 − L) "
            "can overflow. Set its p to 0.",
        ],
        mistakes=[
            Mistake("Leaving out D.", "(dp - D[:, None])", "dp"),
            Mistake("Storing dQ.", "tl.atomic_add(dQ", "tl.store(dQ", Finding.RACE),
            Mistake(
                "Trusting the zeros in k to cancel the padded keys.",
                "tl.where(j[None, :] < keys, tl.exp(s - logsumexp), 0.0)",
                "tl.exp(s - logsumexp)",
                says="is nan",
            ),
            Mistake("Keeping only the last block of queries.", "dv +=", "dv =", says="first breaks at block 2"),
        ],
    ),
]
