"""The newest records as figures, for `@@ call`."""

from collections.abc import Sequence
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter

from paper2kernel.bench.records import Row

from .tables import contestants, folded, from_record, labels, summary

MARKERS = "osD^vPX*"


@from_record
def speedups(rows: Sequence[Row], peer: str, rate: str = "") -> list[Any]:
    """Each contestant's speed over `peer` on each shape: the median round, and the range of the rounds."""
    names = [name for name in contestants(rows) if name != peer]
    figure = Figure(figsize=(7, 1.3 + len(rows) * (0.2 + 0.03 * len(names))))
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
    axes.set_yticks(range(len(rows)), labels(rows), fontsize=8)
    axes.set(xlim=(0, None), ylim=(len(rows) - 0.5, -0.5), xlabel=f"speed over {peer} (further right is faster)")
    figure.legend(loc="outside upper center", ncols=3, fontsize=9)
    figure.set_label(f"Speed over {peer} on each shape; the tables below hold the same figures.")
    return [figure, summary(rows, peer, names), folded(rows, rate)]


@from_record
def curves(rows: Sequence[Row], x: str) -> list[Any]:
    """Each contestant's median against one size, on logarithmic axes."""
    figure = Figure(figsize=(5.3, 3.4))
    axes = figure.subplots()
    factor, quantity = (2**-20, "memory (MiB)") if rows[0].unit == "bytes" else (1e6, "time (µs)")
    for name, marker in zip(contestants(rows), MARKERS, strict=False):
        ran = [row for row in rows if name in row.samples]
        points = [float(row.shape[x]) for row in ran], [row.median(name) * factor for row in ran]
        axes.loglog(*points, marker=marker, markersize=7, fillstyle="none", label=name)
    axes.set_xticks([float(row.shape[x]) for row in rows], [f"{row.shape[x]:,}" for row in rows], fontsize=8)
    axes.set_xticks([], minor=True)
    axes.yaxis.set_major_formatter(plain := FuncFormatter(lambda value, _: f"{value:,g}"))
    low, high = axes.get_ylim()
    axes.yaxis.set_minor_formatter(plain if high < 10 * low else NullFormatter())
    axes.set(xlabel=x, ylabel=quantity)
    axes.grid()
    axes.legend(fontsize=9)
    figure.set_label(f"The {quantity} of each contestant against {x}; the table below holds the same figures.")
    return [figure, folded(rows)]
