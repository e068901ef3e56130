"""Hypothesis strategies for lengths and rows of logits, in numpy float64.

They draw a seed and a structure, not each element: an example costs microseconds, and a failure still shrinks to a
short length and the simplest pattern that shows it.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np
from hypothesis import strategies as st
from numpy.typing import NDArray

from paper2kernel import workspace

if TYPE_CHECKING:
    import torch

Array = NDArray[np.float64]

PATTERNS = ("rising", "late_peak", "normal", "falling", "ties", "constant", "wide", "high", "low")
"""Shapes of a row of logits. Hypothesis tries the first one first, and it raises the maximum in every block."""

HOLES = ("none", "scattered", "leading", "trailing", "all_but_one")
"""Which entries of a row are -inf."""


def seeds() -> st.SearchStrategy[int]:
    """Seeds for numpy's and torch's generators."""
    return st.integers(0, 2**31 - 1)


def lengths(max_length: int, min_length: int = 1) -> st.SearchStrategy[int]:
    """Lengths of any size, and often one at or beside a power of two, where blocks end."""
    edges = {2**power + step for power in range(max_length.bit_length()) for step in (-1, 0, 1)} | {max_length}
    return st.integers(min_length, max_length) | st.sampled_from(
        sorted(n for n in edges if min_length <= n <= max_length)
    )


def dtypes() -> "st.SearchStrategy[torch.dtype]":
    """The three dtypes that the kernels take."""
    import torch

    return st.sampled_from([torch.float32, torch.float16, torch.bfloat16])


def patterned_row(rng: np.random.Generator, n: int, pattern: str) -> Array:
    """`n` finite logits in one of the `PATTERNS`. The last three overflow or underflow an unshifted fp32 exp."""
    x = rng.standard_normal(n)
    match pattern:
        case "rising":
            return x + np.linspace(0, 12, n)
        case "late_peak":
            x[rng.integers(3 * n // 4, n)] += rng.choice([5, 30, 200])
            return x
        case "normal":
            return x
        case "falling":
            return x - np.linspace(0, 12, n)
        case "ties":
            return x.round()
        case "constant":
            return np.full(n, x[0])
        case "wide":
            return 60 * x
        case "high":
            return x + 300
        case "low":
            return x - 300
    raise ValueError(f"pattern must be one of {PATTERNS}, not {pattern!r}")


def visible_row(rng: np.random.Generator, n: int, holes: str) -> NDArray[np.bool_]:
    """Which of `n` entries are left by one of the `HOLES`. At least one is."""
    index, kept = np.arange(n), rng.integers(n)
    others = {
        "none": True,
        "scattered": rng.random(n) < 0.6,
        "leading": index > kept,
        "trailing": index < kept,
        "all_but_one": False,
    }
    return (index == kept) | others[holes]


def length_and_pattern(draw: st.DrawFn, max_length: int, min_length: int = 1) -> tuple[int, str]:
    """A wrong rescale shows only on a long row whose maximum comes late, so a quarter of all draws are one."""
    if draw(st.sampled_from([False, False, False, True])):
        return draw(lengths(max_length, max(min_length, max_length // 2))), "rising"
    return draw(lengths(max_length, min_length)), draw(st.sampled_from(PATTERNS))


@st.composite
def logits(draw: st.DrawFn, max_length: int = 70, *, min_length: int = 1, masked: bool = True) -> Array:
    """A row of logits with late and large maxima, ties and, if `masked`, entries of -inf. One entry is finite."""
    (n, pattern), rng = length_and_pattern(draw, max_length, min_length), np.random.default_rng(draw(seeds()))
    x = patterned_row(rng, n, pattern)
    return np.where(visible_row(rng, n, draw(st.sampled_from(HOLES))), x, -np.inf) if masked else x


def __getattr__(name: str) -> Any:
    """The public names of the workspace's `oracles/attention_inputs.py`."""
    if name not in ("AttentionInputs", "attention_inputs", "steer"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    workspace.borrow("oracles")
    return getattr(import_module("paper2kernel.workspace.oracles.attention_inputs"), name)
