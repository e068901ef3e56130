"""The newest records as figures, for `@@ call`."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter

from paper2kernel.bench.records import Row

from .tables import contestants, folded, from_record, labels, summary

MARKERS = "osD^vPX*"
WIDTH = 4.8  # inches: on a phone, a point is then about a pixel


def _wrapped(label: str) -> str:
    """A shape in short lines, which leave most of the width to the result."""
    unbroken = label.replace(" = ", "\N{NO-BREAK SPACE}=\N{NO-BREAK SPACE}")
    return textwrap.fill(unbroken, 28)


@from_record
def speedups(rows: Sequence[Row], peer: str, rate: str = "") -> list[Any]:
    """Each contestant's speed over `peer` on each shape: the median round, and the range of the rounds."""
    names = [name for name in contestants(rows) if name != peer]
    shapes = [_wrapped(label) for label in labels(rows)]
    columns = max(1, min(3, 46 // (6 + max(map(len, names), default=0))))
    each = max(0.2 + 0.03 * len(names), 0.07 + 0.135 * max(shape.count("\n") + 1 for shape in shapes))
    figure = Figure(figsize=(WIDTH, 0.95 + 0.2 * math.ceil(len(names) / columns) + len(rows) * each))
    axes = figure.subplots()
    for index, name in enumerate(names):
        ran = [(y, row) for y, row in enumerate(rows) if row.ran(name, peer)]
        heights = [y + 0.6 * ((index + 0.5) / len(names) - 0.5) for y, _ in ran]
        spread = [row.ratios(name, peer) for _, row in ran]
        axes.hlines(heights, list(map(min, spread)), list(map(max, spread)), color=f"C{index}", linewidth=1)
        middle = [row.ratio(name, peer) for _, row in ran]
        axes.plot(middle, heights, MARKERS[index % len(MARKERS)], color=f"C{index}", markersize=4.5, label=name)
    for y in range(0, len(rows), 2):
        axes.axhspan(y - 0.5, y + 0.5, color="C5", alpha=0.1, linewidth=0)
    axes.axvline(1, color="black", linewidth=1)
    axes.set_yticks(range(len(rows)), shapes, fontsize=8.5, linespacing=1.05)
    axes.set(xlim=(0, None), ylim=(len(rows) - 0.5, -0.5), xlabel=f"speed over {peer}\n(further right is faster)")
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.tick_params(axis="x", labeltop=len(rows) > 12)  # a tall plot's foot is off the screen
    figure.legend(loc="outside upper center", ncols=columns, fontsize=9, columnspacing=1, handletextpad=0.1)
    figure.set_label(f"Speed over {peer} on each shape; the tables below hold the same figures.")
    return [figure, summary(rows, peer, names), folded(rows, rate)]


@from_record
def curves(rows: Sequence[Row], x: str) -> list[Any]:
    """Each contestant's median against one size, on logarithmic axes."""
    figure = Figure(figsize=(WIDTH, 3.4))
    axes = figure.subplots()
    factor, quantity = (2**-20, "memory (MiB)") if rows[0].unit == "bytes" else (1e6, "time (µs)")
    for name, marker in zip(contestants(rows), MARKERS, strict=False):
        ran = [row for row in rows if name in row.samples]
        points = [float(row.shape[x]) for row in ran], [row.median(name) * factor for row in ran]
        axes.loglog(*points, marker=marker, markersize=7, fillstyle="none", label=name)
    axes.set_xticks([float(row.shape[x]) for row in rows], [f"{row.shape[x]:,}" for row in rows], fontsize=8.5)
    axes.set_xticks([], minor=True)
    axes.yaxis.set_major_formatter(plain := FuncFormatter(lambda value, _: f"{value:,g}"))
    low, high = axes.get_ylim()
    axes.yaxis.set_minor_formatter(plain if high < 10 * low else NullFormatter())
    axes.set(xlabel=x, ylabel=quantity)
    axes.grid()
    axes.legend(fontsize=9)
    figure.set_label(f"The {quantity} of each contestant against {x}; the table below holds the same figures.")
    return [figure, folded(rows)]
