"""Vector addition in Triton."""

from paper2kernel.exercise.catalogue import LONG, Budget, Exercise, Kernel, Loop, Mistake
from paper2kernel.exercise.verdict import Finding

EXERCISES = [
    Exercise(
        "scaled_add",
        Kernel(
            inputs=lambda draw, N, a=2.0, block=4: {"x": draw(N), "y": draw(N), "a": a, "block": block},
            lengths={"N": (1, 4, 8, 11)},
            long=LONG,
            variants=[{"a": -0.5, "block": 2}],
            returns="z",
            expected=lambda x, y, a, block: a * x + y,
            accesses=Budget(lambda x, **_: 3 * x.size, "two loads and one store for each element"),
            tile=lambda block, **_: block,
        ),
        hints=[
            "Program p handles the elements from `p * BLOCK` on. `tl.program_id(0)` is p, and `tl.arange(0, BLOCK)` "
            "counts within the block.",
            "`X + i` is a vector of addresses. The last block may hang over the end, so give every `tl.load` and "
            "`tl.store` a `mask=`.",
            "11 elements in blocks of 4 need 3 programs. `triton.cdiv` divides and rounds up.",
        ],
        mistakes=[
            Mistake("No mask on the store.", "a * x + y, mask=i < N", "a * x + y", Finding.OUT_OF_BOUNDS, "store"),
            Mistake(
                "Rounding the count of programs down.",
                "triton.cdiv(len(x), block)",
                "len(x) // block",
                says="no program runs",
            ),
            Mistake("Programs that start one element apart.", "(0) * BLOCK", "(0)", Finding.RACE),
        ],
    ),
    Exercise(
        "row_dots",
        Kernel(
            inputs=lambda draw, rows, columns, block=4: (
                {"A": draw(rows, columns), "B": draw(rows, columns), "block": block}
            ),
            lengths={"rows": (1, 3), "columns": (1, 4, 8, 11)},
            long=LONG,
            variants=[{"block": 2}],
            returns="D",
            expected=lambda A, B, block: (A * B).sum(axis=1),
            loop=Loop({"A": 1, "B": 1}),
            accesses=Budget(lambda A, **_: 2 * A.size + len(A), "one load of each element, and one store for each row"),
            tile=lambda block, **_: block,
        ),
        hints=[
            "Row i begins `i * columns` elements after the matrix does, and this block begins `start` after that.",
            "`tl.sum(..., axis=0)` adds up every lane, masked or not. So say with `other=` what a masked lane holds.",
        ],
        mistakes=[
            Mistake("Leaving the masked lanes undefined.", ", other=0.0", "", says="is nan"),
            Mistake("Keeping only the last block.", "total +=", "total =", says="first breaks at block 2"),
            Mistake("Every program reads the first row.", "i * columns + k", "k", says="Program (1, 0, 0)"),
        ],
    ),
    Exercise(
        "row_maximum",
        Kernel(
            inputs=lambda draw, rows, V, offset=0, block=4: {"x": draw(rows, V) + offset, "block": block},
            lengths={"rows": (1, 3), "V": (1, 4, 8, 11)},
            long=LONG,
            variants=[{"offset": -5}, {"offset": -1e30}, {"block": 2}],
            returns="m",
            expected=lambda x, block: x.max(axis=1),
            loop=Loop({"x": 1}),
        ),
        bug=Mistake("The masked lanes held 0, which beats every negative number.", 'other=-float("inf")', "other=0.0"),
        hints=[
            "The result is a number that is not in the row. Where did it come from?",
            "A masked lane takes part in `tl.max`. Which value never changes a maximum?",
        ],
        mistakes=[
            Mistake("Padding with a number that only seems small enough.", 'other=-float("inf")', "other=-1e9"),
            Mistake("Removing the mask.", ', mask=j < V, other=-float("inf")', "", Finding.OUT_OF_BOUNDS),
        ],
    ),
]
