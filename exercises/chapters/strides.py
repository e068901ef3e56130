"""Shapes and strides."""

from collections.abc import Callable

import numpy as np

from paper2kernel.exercise.catalogue import LONG, Budget, Exercise, Inputs, Kernel, Mistake, Numpy
from paper2kernel.exercise.verdict import Finding

LAYOUTS = [{"layout": "transposed"}, {"layout": "sliced"}]


def matrix(draw: Callable[..., np.ndarray], rows: int, columns: int, layout: str = "contiguous") -> np.ndarray:
    if layout == "transposed":
        return draw(columns, rows).T
    return draw(rows, 2 * columns + 1)[:, 1::2] if layout == "sliced" else draw(rows, columns)


def view(draw: Callable[..., np.ndarray], rows: int, columns: int, layout: str = "contiguous") -> Inputs:
    start, *strides = {
        "contiguous": (0, columns, 1),
        "transposed": (0, 1, rows),
        "sliced": (1, 2 * columns, 2),
        "broadcast": (0, 0, 1),
        "flipped": (columns - 1, columns, -1),
    }[layout]
    memory = 10.0 * np.arange(2 * rows * columns)
    return {"memory": memory, "start": start, "shape": (rows, columns), "strides": tuple(strides)}


EXERCISES = [
    Exercise(
        "read_view",
        Numpy(
            inputs=view,
            lengths={"rows": (1, 2, 4), "columns": (1, 2, 3)},
            long=LONG,
            variants=[*LAYOUTS, {"layout": "broadcast"}, {"layout": "flipped"}],
            returns="matrix",
            expected=lambda memory, start, shape, strides: np.ndarray(
                shape, memory.dtype, memory, start * memory.itemsize, np.multiply(strides, memory.itemsize)
            ),
            loops_allowed=False,
        ),
        hints=[
            "To reach element (i, j), begin at `start`, then take i steps down and j steps to the right.",
            "With a column of all i and a row of all j, that formula gives a matrix of places. "
            "`memory[places]` has the shape of `places`.",
        ],
        mistakes=[
            Mistake("Assuming that a row's elements are neighbours.", "j * strides[1]", "j"),
            Mistake("Assuming that a row begins where the last one ended.", "i * strides[0]", "i * shape[1]"),
            Mistake("Forgetting the start.", "start + i", "i"),
        ],
    ),
    Exercise(
        "transpose",
        Kernel(
            inputs=lambda draw, block=2, **shape: {"x": matrix(draw, **shape), "block": block},
            lengths={"rows": (1, 2, 5), "columns": (1, 2, 3)},
            long=LONG,
            variants=[*LAYOUTS, {"block": 4}],
            returns="y",
            expected=lambda x, block: x.T,
            accesses=Budget(lambda x, block: 2 * x.size, "one load and one store for each element"),
            tile=lambda x, block: block**2,
        ),
        hints=[
            "Make i a column from `tl.program_id(0)`, and j a row from `tl.program_id(1)`. Their sum is a tile.",
            "The tile need not be turned on the chip. Store element (i, j) at the address of Y[j, i]. A row of Y has "
            "`rows` elements.",
        ],
        mistakes=[
            Mistake("Copying without transposing.", "j * rows + i", "i * columns + j"),
            Mistake(
                "Ignoring the strides of X.",
                "i * row_stride + j * column_stride",
                "i * columns + j",
                Finding.OUT_OF_BOUNDS,
            ),
            Mistake("Masking only the rows.", "(i < rows) & (j < columns)", "i < rows", Finding.OUT_OF_BOUNDS),
        ],
    ),
    Exercise(
        "add_bias",
        Kernel(
            inputs=lambda draw, block=4, **shape: (
                {"x": matrix(draw, **shape), "b": draw(shape["columns"]), "block": block}
            ),
            lengths={"rows": (1, 2, 3), "columns": (1, 2, 7)},
            long=LONG,
            variants=[*LAYOUTS, {"block": 2}],
            returns="y",
            expected=lambda x, b, block: x + b,
        ),
        bug=Mistake(
            "The store used the strides of x, but y has its own.",
            "Y + i * columns + j",
            "Y + offsets",
            Finding.OUT_OF_BOUNDS,
        ),
        hints=[
            "Whose strides are `row_stride` and `column_stride`? Which tensors does the kernel use them for?",
            "`new_empty` gives a matrix that is stored row after row, whatever the layout of x.",
        ],
        mistakes=[
            Mistake(
                "Mending only the step to the right.", "Y + i * columns", "Y + i * row_stride", Finding.OUT_OF_BOUNDS
            ),
            Mistake(
                "Paying for a copy in PyTorch.",
                "    rows, columns =",
                "    x = x.contiguous()\n    rows, columns =",
                Finding.RULE,
                "`contiguous`",
            ),
        ],
    ),
]
