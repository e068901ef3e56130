"""Online softmax."""

from collections.abc import Callable

import numpy as np

from paper2kernel.exercise.catalogue import LONG, Budget, Exercise, Inputs, Kernel, Loop, Mistake, Numpy, Proof
from paper2kernel.exercise.verdict import Finding

from ...impl.online_softmax.reference import State, merge, normalizer, softmax

EXTREMES = [{"offset": 1000}, {"offset": -1000}, {"spread": 500}]


def logits(draw: Callable[..., np.ndarray], *shape: int, offset: int = 0, spread: int = 1) -> np.ndarray:
    """With an offset, an unshifted exponential leaves the range. With a spread, so does one shifted by a near miss."""
    return draw(*shape) * spread + offset


def two_states(draw: Callable[..., np.ndarray], rows: int, empty: str = "", **values: int) -> Inputs:
    states = {}
    for part in "ab":
        x = logits(draw, rows, 2, **values)
        x[0] = -np.inf if part in empty else x[0]
        states[f"m_{part}"], states[f"d_{part}"] = normalizer(x)
    return states


def left_padded(
    draw: Callable[..., np.ndarray], rows: int, V: int, padding: int = 0, block: int = 4, **values: int
) -> Inputs:
    x = logits(draw, rows, V, **values)
    x[0, :padding] = -np.inf
    return {"x": x, "block": block}


EXERCISES = [
    Exercise(
        "safe_softmax",
        Numpy(
            inputs=lambda draw, rows, V, **values: {"x": logits(draw, rows, V, **values)},
            lengths={"rows": (1, 3, 4), "V": (1, 3, 5)},
            long=LONG,
            variants=EXTREMES,
            returns="y",
            expected=softmax,
            loops_allowed=False,
        ),
        hints=[
            "Subtracting one number from a whole row does not change its softmax. Which number makes the largest "
            "exponential exactly 1?",
            "Each row needs its own. `keepdims=True` leaves a reduction in a shape that broadcasts back.",
        ],
        mistakes=[
            Mistake("The formula as written.", "np.exp(x - m)", "np.exp(x)", says="is nan"),
            Mistake("One maximum for the whole matrix.", "x.max(axis=1, keepdims=True)", "x.max()", says="is nan"),
            Mistake("Subtracting the mean.", "x.max(", "x.mean(", says="is nan"),
        ],
    ),
    Exercise(
        "shift_invariance",
        Proof(),
        hints=[
            "`exp(x[i] - c)` is `exp(-c) * exp(x[i])`. Do the same under the sum, and take the factor out of it.",
            'The factor now stands above and below. End with `proof.equals(y[i], "It cancels.", by=y)`.',
        ],
        mistakes=[
            Mistake(
                "Taking the factor out of the numerator only.",
                "/ (exp(-c) * Sum",
                "/ (Sum",
                Finding.UNPROVED,
                "is false",
            ),
            Mistake("Assuming that the shift is 0.", "y[i]))\ndef", "y[i]), given=[Eq(c, 0)])\ndef", Finding.STATEMENT),
        ],
    ),
    Exercise(
        "online_normalizer",
        Numpy(
            inputs=lambda draw, V, block=2, **values: {"x": logits(draw, V, **values), "block": block},
            lengths={"V": (1, 2, 5, 8, 13)},
            long=LONG,
            variants=[{"block": 1}, {"block": 4}, *EXTREMES],
            returns="m d",
            expected=lambda x, block: normalizer(x),
            loop=Loop({"x": 0}),
        ),
        hints=[
            "The new m is easy. But every term in the old d was shifted by the old m.",
            "exp(x − m_new) = exp(x − m) · exp(m − m_new). The second factor is the same for every old term.",
        ],
        mistakes=[
            Mistake("No rescaling.", "d * np.exp(m - m_new)", "d", says="first breaks at block 2"),
            Mistake(
                "The factor upside down.", "np.exp(m - m_new)", "np.exp(m_new - m)", says="first breaks at block 1"
            ),
            Mistake("The block's own maximum.", "max(m, x.max())", "x.max()", says="first breaks at block 2"),
        ],
    ),
    Exercise(
        "running_sum",
        Proof(),
        hints=[
            "As for the accumulator: put in the definition `by=d`, and then the hypothesis `by=step.hypothesis`.",
            "Multiply the factor into the old sum. `m[j]` cancels in each term, and that is plain algebra.",
            "What is left over is the term with i = j. `by=split(j)` joins it to the sum.",
        ],
        mistakes=[
            Mistake(
                "The factor upside down.",
                "factor, term = exp(m[j] - m[j + 1])",
                "factor, term = exp(m[j + 1] - m[j])",
                Finding.UNPROVED,
                "is false",
            ),
            Mistake("Assuming the claim for j + 1.", "by=split(j)", "by=step.goal", Finding.UNPROVED, "not justified"),
            Mistake(
                "Changing the loop to suit the proof.",
                "Max(m[j], x[j])",
                "x[j]",
                Finding.STATEMENT,
                "defined differently",
            ),
        ],
    ),
    Exercise(
        "merge_states",
        Numpy(
            inputs=two_states,
            lengths={"rows": (1, 2, 6)},
            long=LONG,
            variants=[*EXTREMES, {"empty": "a"}, {"empty": "b"}, {"empty": "ab"}, {"empty": "a", "offset": -1000}],
            returns="m d",
            expected=lambda m_a, d_a, m_b, d_b: merge(State(m_a, d_a), State(m_b, d_b)),
            loops_allowed=False,
        ),
        hints=[
            "Bring both sums to the larger of the two maxima, and add them.",
            "If both parts are empty, `m_a - m` is −inf + inf, which is NaN. In those rows any finite shift gives 0: "
            "choose one with `np.where`.",
        ],
        mistakes=[
            Mistake("No care for two empty parts.", "np.where(m == -np.inf, 0.0, m)", "m", says="d[0] is nan"),
            Mistake("Returning the shift as the maximum.", "return m, d", "return shift, d", says="should be -inf"),
            Mistake("Rescaling only the first part.", "d_b * np.exp(m_b - shift)", "d_b"),
        ],
    ),
    Exercise(
        "online_softmax",
        Kernel(
            inputs=left_padded,
            lengths={"rows": (1, 3), "V": (1, 4, 8, 11)},
            long=LONG,
            variants=[*EXTREMES, {"block": 2}],
            returns="y",
            expected=lambda x, block: softmax(x),
            loop=Loop({"x": 1}),
            accesses=Budget(lambda x, block: 3 * x.size, "two loads and one store for each element"),
            tile=lambda x, block: block,
        ),
        hints=[
            'The first loop is your `absorb`, with `tl.maximum`, `tl.max` and `tl.sum`. Start m at `-float("inf")`.',
            "Pad the last block with a value that changes neither the maximum nor the sum of exponentials.",
            "The second loop loads each block again, and stores exp(x − m) / d.",
        ],
        mistakes=[
            Mistake("No rescaling.", "d * tl.exp(m - m_new)", "d", says="first breaks at block 2"),
            Mistake("Padding with 0.", 'other=-float("inf")', "other=0.0", says="fills only 1"),
            Mistake("Starting the maximum at 0.", 'm, d = -float("inf"), 0.0', "m, d = 0.0, 0.0", says="is nan"),
            Mistake(
                "Loading each block twice in the first pass.",
                "tl.exp(x - m_new)",
                'tl.exp(tl.load(x_row + j, mask=j < V, other=-float("inf"), volatile=True) - m_new)',
                Finding.BUDGET,
            ),
            Mistake("Asking PyTorch.", "return y", "return torch.softmax(x, dim=1)", Finding.RULE, "`softmax`"),
        ],
    ),
    Exercise(
        "masked_logsumexp",
        Kernel(
            inputs=left_padded,
            lengths={"rows": (1, 2), "V": (1, 5, 11)},
            long=LONG,
            variants=[
                *EXTREMES,
                {"padding": 2, "block": 2},
                {"padding": 2},
                {"padding": 4},
                {"padding": 9, "offset": -1000},
            ],
            returns="L",
            expected=lambda x, block: np.logaddexp.reduce(x, axis=1),
            loop=Loop({"x": 1}),
        ),
        bug=Mistake(
            "While every element so far is masked, the maximum is −inf, and subtracting it gives −inf + inf.",
            'tl.where(m_new == -float("inf"), 0.0, m_new)',
            "m_new",
            says="is nan",
        ),
        hints=[
            "Follow the first pass of the loop by hand, for a block that is wholly −inf. What is `x - shift`?",
            "Any finite shift is right. Choose one with `tl.where` while the maximum is −inf, but leave m alone.",
        ],
        mistakes=[
            Mistake(
                "Keeping the shift above a fixed floor.",
                'tl.where(m_new == -float("inf"), 0.0, m_new)',
                "tl.maximum(m_new, -100.0)",
                says="is -inf",
            ),
            Mistake("Keeping the stand-in as the maximum.", "m = m_new", "m = shift", says="should be -"),
        ],
    ),
]
