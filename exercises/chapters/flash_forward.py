"""FlashAttention's forward pass."""

import math

import numpy as np

from paper2kernel.exercise.catalogue import LONG, Budget, Exercise, Kernel, Loop, Mistake, Numpy, Proof
from paper2kernel.exercise.verdict import Finding

from ...impl.online_softmax.reference import normalizer, softmax
from .attention import FAR_APART, FLOAT32_EXTREMES, FLOAT64_EXTREMES, LENGTHS, OBLONG, WIDE, arguments, forward, output


def causal_accesses(Q: np.ndarray, Br: int, Bc: int, **_: object) -> int:
    N, d = Q.shape
    blocks_seen = (math.ceil((first + Br) / Bc) for first in range(0, N, Br))
    return 2 * N * d + sum(2 * min(blocks * Bc, N) * d for blocks in blocks_seen)


EXERCISES = [
    Exercise(
        "flash_step",
        Numpy(
            inputs=arguments("Q K V Bc"),
            lengths=LENGTHS,
            long=LONG,
            variants=[{"d": 3, "Bc": 4}, *FLOAT64_EXTREMES, FAR_APART],
            returns="m l O",
            expected=lambda Q, K, V, Bc: (*normalizer(Q @ K.T), output(Q, K, V)),
            loop=Loop({"K": 0, "V": 0}, "Bc"),
        ),
        hints=[
            "m and l are the online normalizer, for every row at once.",
            "The old O was divided by the old l. Multiply that back to get a plain sum, and rescale it as you did l.",
            "Then add the new block's `P @ V`, and divide by the new l.",
        ],
        mistakes=[
            Mistake(
                "Forgetting that O was divided by l.",
                "old[:, None] * O",
                "np.exp(m - m_new)[:, None] * O",
                says="first breaks at block 2",
            ),
            Mistake("No rescaling.", "l * np.exp(m - m_new)", "l", says="first breaks at block 2"),
            Mistake("Leaving the division for the end.", " / l_new[:, None]", "", says="first breaks at block 1"),
        ],
    ),
    Exercise(
        "block_invariant",
        Proof(),
        hints=[
            '`base, step = proof.induction(t)` opens the two parts. `base.conclude("why", by=acc)` settles the first.',
            "The step is that of `running_sum`, with a block in place of one term: definition, hypothesis, algebra.",
            "It ends like `accumulator`, `by=split(b[t])`.",
        ],
        mistakes=[
            Mistake(
                "No base case.", '    base.conclude("Both sides are 0.", by=acc)\n', "", Finding.UNPROVED, "base case"
            ),
            Mistake(
                "Dropping the factor.",
                "step.equals(new + block",
                "step.equals(old + block",
                Finding.UNPROVED,
                "is false",
            ),
            Mistake(
                "Starting the induction at 1.", "proof.induction(t)", "proof.induction(t, start=1)", Finding.UNPROVED
            ),
        ],
    ),
    Exercise(
        "flash_forward",
        Kernel(
            inputs=arguments("Q K V tau Br Bc"),
            lengths=LENGTHS,
            long=LONG,
            variants=[OBLONG, WIDE, *FLOAT32_EXTREMES, FAR_APART],
            returns="O L",
            expected=forward,
            loop=Loop({"K": 0, "V": 0}, "Bc"),
            accesses=Budget(
                lambda Q, K, Br, **_: 2 * Q.size + len(Q) + 2 * K.size * math.ceil(len(Q) / Br),
                "Q, O and L once, and K and V once for each block of queries",
            ),
            tile=lambda Q, Br, Bc, **_: max(Br, Bc) * Q.shape[1],
        ),
        hints=[
            "It is `query_by_query` with one more axis: m and l are `[Br]`, and acc is `[Br, d]`. "
            '`tl.full((Br,), -float("inf"), tl.float32)` makes the first.',
            "The scores are `tau * tl.dot(q, tl.trans(k), ...)`. Give padded keys −inf before you take the maximum.",
            "Divide by l once, after the loop. l was shifted by m, so the logsumexp is m + log(l).",
        ],
        mistakes=[
            Mistake("Rescaling l but not acc.", "acc * rescale[:, None]", "acc", says="first breaks at block 2"),
            Mistake(
                "Letting padded keys score 0.",
                'tl.where(j[None, :] < keys, s, -float("inf"))',
                "s",
                says="fills only 1",
            ),
            Mistake("A logsumexp that is still shifted.", "m + tl.log(l)", "tl.log(l)", says="L[0]"),
            Mistake("Rescaling columns in place of rows.", "rescale[:, None]", "rescale[None, :]"),
        ],
    ),
    Exercise(
        "causal_forward",
        Kernel(
            inputs=arguments("Q K V Br Bc"),
            lengths={"queries": (1, 2, 4, 7, 9)},
            long=67,  # the work grows with its square
            variants=[OBLONG, {"Bc": 4}, *FLOAT32_EXTREMES, {"offset": -(2**40), "spread": 0}],
            returns="O",
            expected=lambda Q, K, V, **_: softmax(np.where(np.tri(len(Q)), Q @ K.T, -np.inf)) @ V,
            accesses=Budget(causal_accesses, "Q and O once, and only the blocks of K and V that a program can see"),
        ),
        hints=[
            "Compare key numbers with query numbers, as in `sliding_window`. A hidden score is −inf.",
            "The program's last query sees the most keys. Its number is `first + Br - 1`.",
        ],
        mistakes=[
            Mistake("Masking, but not stopping early.", "tl.minimum(first + Br, N)", "N", Finding.BUDGET),
            Mistake("Stopping after the first query's keys.", "tl.minimum(first + Br, N)", "first + 1"),
            Mistake("Hiding scores with −10⁹.", 's, -float("inf"))', "s, -1e9)"),
        ],
    ),
    Exercise(
        "base_two",
        Numpy(
            inputs=arguments("Q K V"),
            lengths=LENGTHS,
            long=LONG,
            variants=FLOAT64_EXTREMES,
            returns="O L",
            expected=forward,
        ),
        bug=Mistake(
            "m was still in units of base 2 when it was added to a natural logarithm.",
            "(m + np.log2(l)) / LOG2_E",
            "m + np.log(l)",
            says="L[0]",
        ),
        hints=[
            "Divide your L by the right one, for a single key. Do you know that number?",
            "l is the same in either base. m is not: it is a maximum of scores that were multiplied by log₂ e.",
        ],
        mistakes=[
            Mistake("A logsumexp in base 2.", "(m + np.log2(l)) / LOG2_E", "m + np.log2(l)"),
            Mistake("Converting the natural logarithm too.", "np.log2(l)", "np.log(l)"),
        ],
    ),
]
