"""Block matrix multiplication."""

import math

from paper2kernel.exercise.catalogue import LONG, Budget, Exercise, Kernel, Loop, Mistake, Proof
from paper2kernel.exercise.verdict import Finding

EXERCISES = [
    Exercise(
        "accumulator",
        Proof(),
        hints=[
            'What is `acc[t + 1]`, by definition? Begin with `step.equals(acc[t] + block, "One more round.", by=acc)`.',
            "The hypothesis says what `acc[t]` is. Write the same term again, with that sum in its place.",
            "You now have a sum up to `b[t]`, and a sum from `b[t]` on. `by=split(b[t])` joins them.",
        ],
        mistakes=[
            Mistake("Using the definition without saying so.", 'loop.", by=acc', 'loop."', Finding.UNPROVED, "step 3"),
            Mistake(
                "Ending the sum one block early.",
                'b[t + 1], x[k] * y[k]), "The two',
                'b[t], x[k] * y[k]), "The two',
                Finding.UNPROVED,
                "is false",
            ),
            Mistake("Proving it for fewer loops.", "given=[t >= 0]", "given=[t >= 0, t <= 3]", Finding.STATEMENT),
        ],
    ),
    Exercise(
        "scores",
        Kernel(
            inputs=lambda draw, queries, keys, d, unit=1, tau=0.5, block=2: (
                {"Q": draw(queries, d) / unit, "K": draw(keys, d), "tau": tau, "block": block}
            ),
            lengths={"queries": (1, 2, 5), "keys": (1, 2, 3), "d": (1, 2, 5)},
            long=LONG,
            variants=[{"unit": 7, "tau": 0.25, "block": 4}],
            returns="S",
            expected=lambda Q, K, tau, block: tau * Q @ K.T,
            loop=Loop({"Q": 1, "K": 1}),
            accesses=Budget(
                lambda Q, K, tau, block: (
                    Q.size * math.ceil(len(K) / block) + K.size * math.ceil(len(Q) / block) + len(Q) * len(K)
                ),
                "each program loads its rows of Q and K once, and stores its tile once",
            ),
            tile=lambda block, **_: block**2,
        ),
        hints=[
            "Begin with `tl.zeros((BLOCK, BLOCK), tl.float32)`, and loop with `for start in range(0, d, BLOCK)`.",
            "`tl.dot(a, b)` sums along the rows of a and down the columns of b. So load K with k running down and j "
            "across: K[j, k] is at `K + j * d + k`.",
            "Each load needs a mask on both of its axes, and `other=0.0`, so that the padding adds nothing.",
        ],
        mistakes=[
            Mistake(
                "Reading K as if it were stored transposed.", "K + j * d + k[:, None]", "K + k[:, None] * keys + j"
            ),
            Mistake("Keeping only the last block.", "acc +=", "acc =", says="first breaks at block 2"),
            Mistake(
                "Leaving the precision at its default.",
                'k_transposed, input_precision="ieee"',
                "k_transposed",
                says="TF32",
            ),
        ],
    ),
    Exercise(
        "matrix_vector",
        Kernel(
            inputs=lambda draw, rows, columns, block=4: {"A": draw(rows, columns), "x": draw(columns), "block": block},
            lengths={"rows": (1, 4, 6), "columns": (1, 4, 8, 11)},
            long=LONG,
            variants=[{"block": 2}],
            returns="y",
            expected=lambda A, x, block: A @ x,
            loop=Loop({"A": 1, "x": 0}),
        ),
        bug=Mistake(
            "The count of blocks was rounded down, so a short last block was skipped.",
            "tl.cdiv(columns, BLOCK)",
            "columns // BLOCK",
            says="untouched",
        ),
        hints=[
            "Look at the picture. Which elements does the program never read?",
            "Those sizes are all multiples of the block. How often does the loop run for 5 columns in blocks of 4?",
        ],
        mistakes=[
            Mistake(
                "Counting the blocks along the wrong axis.",
                "tl.cdiv(columns, BLOCK)",
                "rows // BLOCK + 1",
                says="block 2",
            ),
            Mistake(
                "Running at least one block.",
                "tl.cdiv(columns, BLOCK)",
                "tl.maximum(columns // BLOCK, 1)",
                says="fills only 1",
            ),
        ],
    ),
]
