"""What rounding does to softmax: the experiments, tables and figure of the two pages on floats."""

from typing import Any, NamedTuple

import ml_dtypes
import numpy as np
from matplotlib.figure import Figure

from ..impl.online_softmax import reference
from ..impl.online_softmax.reference import Array
from ..impl.online_softmax.rounding import FORMATS, normalizer_bound
from . import attention_scores
from .drawing import table

DTYPES: dict[str, Any] = {"float32": np.float32, "float16": np.float16, "bfloat16": ml_dtypes.bfloat16}
BLOCKS = (1, 32, 1024)


class Limits(NamedTuple):
    """The logits at which an exponential leaves a format's range."""

    infinite: float  # above this
    imprecise: float  # below this it is subnormal
    zero: float  # below this


def limits(dtype: Any) -> Limits:
    info = ml_dtypes.finfo(dtype)
    return Limits(*np.log([float(info.max), float(info.smallest_normal), float(info.smallest_subnormal) / 2]))


def rounded_normalizer(x: Array, block: int, dtype: Any) -> Array:
    """Algorithm 3 on each row, with every operation rounded to `dtype`. `block` is a power of two."""

    def exp(difference: Array) -> Array:
        return np.exp(difference.astype(dtype).astype(np.float64)).astype(dtype)

    rows, V = x.shape
    blocks = np.pad(x, [(0, 0), (0, -V % block)], constant_values=-np.inf).reshape(rows, -1, block)
    m = np.maximum.accumulate(blocks.max(axis=2), axis=1)  # after each block; a maximum is never rounded
    sums = exp(blocks - m[:, :, None])
    while sums.shape[2] > 1:  # a tree of additions inside each block
        sums = sums[:, :, 0::2] + sums[:, :, 1::2]
    d = sums[:, 0, 0]
    for rescale, block_sum in zip(exp(m[:, :-1] - m[:, 1:]).T, sums[:, 1:, 0].T, strict=True):
        d = d * rescale + block_sum
    return d.astype(np.float64)


def error_and_bound(logits: Array, block: int, name: str) -> tuple[Array, Array]:
    """For each row, rounded to the named dtype: the relative error of a d computed in that dtype, and its bound."""
    x = logits.astype(DTYPES[name]).astype(np.float64)
    error = np.abs(rounded_normalizer(x, block, DTYPES[name]) / reference.normalizer(x).d - 1)
    return error, normalizer_bound(x, block, FORMATS[name].u)


def naive_fails(logits: Array, dtype: Any) -> Array:
    """For each row, whether Algorithm 1 in `dtype` ends with a sum that is infinite or zero."""
    with np.errstate(over="ignore"):
        *_, d = reference.naive_steps(logits.astype(dtype).T)
    return np.isinf(d) | (d == 0)


def _by_dtype(rows: dict[str, list[str]]) -> str:
    return table(["", *DTYPES], [[label, *cells] for label, cells in rows.items()])


def formats_table() -> str:
    formats = [ml_dtypes.finfo(dtype) for dtype in DTYPES.values()]
    return _by_dtype(
        {
            "Bytes": [str(info.bits // 8) for info in formats],
            "Bits of exponent": [str(info.nexp) for info in formats],
            "Bits of mantissa": [str(info.nmant) for info in formats],
            "Decimal digits, about": [f"{(info.nmant + 1) * np.log10(2):.0f}" for info in formats],
            "Largest number": [_scientific(float(info.max)) for info in formats],
        }
    )


def _scientific(number: float) -> str:
    power = int(np.log10(number))
    return f"{number:,.0f}" if power < 6 else rf"${number / 10**power:.1f} \times 10^{{{power}}}$"


def range_table() -> str:
    edges = [limits(dtype) for dtype in DTYPES.values()]
    return _by_dtype(
        {
            "Unit roundoff $u$": [f"$2^{{{np.log2(FORMATS[name].u):.0f}}}$" for name in DTYPES],
            "$e^x$ is infinite above": [f"{edge.infinite:.1f}" for edge in edges],
            "$e^x$ loses digits below": [f"{edge.imprecise:.1f}" for edge in edges],
            "$e^x$ is 0 below": [f"{edge.zero:.1f}" for edge in edges],
            "Adding 1 stops counting at": [f"{1 / FORMATS[name].u:,.0f}" for name in DTYPES],
        }
    )


def error_figure() -> Figure:
    figure = Figure(figsize=(5.2, 3.4))
    lengths = [4**power for power in range(2, 8)]
    logits = np.random.default_rng(0).standard_normal((16, lengths[-1]))
    panels = figure.subplots(1, 3, sharey=True)
    for axes, name in zip(panels, DTYPES, strict=True):
        for colour, block in enumerate(BLOCKS):
            errors, bounds = np.array([np.max(error_and_bound(logits[:, :V], block, name), axis=1) for V in lengths]).T
            axes.loglog(lengths, errors, f"C{colour}o-", markersize=3, label=f"{block:,}")
            axes.loglog(lengths, bounds, f"C{colour}--", linewidth=1)
        axes.set(title=name, xlabel="length V", ylim=(1e-8, 3), xticks=[100, 10_000])
        axes.grid()
    panels[0].set_ylabel("relative error of d")
    figure.legend(
        *panels[0].get_legend_handles_labels(), title="inputs in a block", loc="outside lower center", ncols=len(BLOCKS)
    )
    return figure


def scores_table() -> str:
    scores = attention_scores.load()
    rows = [
        [str(layer), f"{heads.min():.1f}", f"{heads.max():.1f}"]
        + [str(naive_fails(heads, dtype).sum()) for dtype in DTYPES.values()]
        for layer, heads in enumerate(scores, start=1)
    ]
    _, heads, keys = scores.shape
    caption = f"Each layer gives {heads} rows of {keys} scores. The last three columns count the rows whose naive"
    return f"{caption} sum is infinite or 0.\n\n" + table(["Layer", "Least score", "Greatest score", *DTYPES], rows)


def scores_error_table() -> str:
    scores = np.concatenate(attention_scores.load()).astype(np.float64)
    rows = {}
    for block in BLOCKS:
        results = [error_and_bound(scores, block, name) for name in DTYPES]
        rows[f"Error of $d$, blocks of {block:,}"] = [f"{e.max():.1e} ({bound.max():.1e})" for e, bound in results]
    exact = reference.softmax(scores)
    rounded = [reference.softmax(scores.astype(dtype).astype(np.float64)) for dtype in DTYPES.values()]
    rows["Change in a probability from rounding the scores"] = [f"{np.abs(y - exact).max():.1e}" for y in rounded]
    return _by_dtype(rows)
