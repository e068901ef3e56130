"""The newest records as Markdown, for `@@ call`. Keyword arguments keep the shapes that have those values."""

import re
import statistics
import textwrap
from collections.abc import Callable, Iterable, Sequence
from functools import wraps
from typing import Any

from paper2kernel.bench import records
from paper2kernel.bench.records import Record, Row

UNITS: dict[str, dict[str, float]] = {  # largest first; GPU times are close enough to share one
    "bytes": {"GiB": 2**30, "MiB": 2**20, "KiB": 2**10},
    "host_seconds": {"s": 1, "ms": 1e-3, "µs": 1e-6},
    "gpu_seconds": {"µs": 1e-6},
}


def from_record(show: Callable[..., list[Any]]) -> Callable[..., list[Any]]:
    """Turn `show(rows, ...)` into a function of a suite's name, which also says where the figures come from."""

    @wraps(show)
    def of_suite(suite: str, *arguments: str, **where: str) -> list[Any]:
        record = records.newest().get(suite)
        if record is None:
            return [f"*Not run: `paper2kernel bench {suite}` measures this on a GPU.*"]
        rows = record.where(**where)
        if not rows:
            return [f"*Not run: the newest record of `{suite}` has no such shape.*"]
        return [*show(rows, *arguments), source(record)]

    return of_suite


def source(record: Record) -> str:
    versions = ", ".join(f"{name} {version}" for name, version in record.versions.items())
    state, reason = record.freshness
    warning = {"stale": "Stale", "unknown": "Freshness unknown"}.get(state)
    stale = f"**{warning}:** {_plain(reason)}. " if warning else ""
    return f"<small>{stale}`paper2kernel bench {record.suite}` on {record.gpu}, {record.time[:10]}; {versions}.</small>"


def _plain(text: str) -> str:
    """Text that Markdown leaves as it is."""
    return re.sub(r"[^\w ,.;:]|_", lambda match: f"&#{ord(match[0])};", text)


def contestants(rows: Sequence[Row]) -> list[str]:
    """Everyone who took part, ours first."""
    names = dict.fromkeys(name for row in rows for name in (*row.samples, *row.absent))
    return sorted(names, key=lambda name: not name.startswith("ours"))


def labels(rows: Sequence[Row]) -> list[str]:
    """For each row, the part of its shape that tells it from the others."""
    keys = dict.fromkeys(key for row in rows for key in row.shape)
    varied = [key for key in keys if len({row.shape.get(key) for row in rows}) > 1] or list(keys)
    words = ([_word(key, row.shape[key]) for key in varied if key in row.shape] for row in rows)
    return [", ".join(filter(None, each)) for each in words]


def _word(key: str, value: object) -> str:
    if isinstance(value, bool):
        return key if value else ""
    return value if isinstance(value, str) else f"{key} = {value:,}"


def markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    rule = ["---", *["--:"] * (len(header) - 1)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (header, rule, *rows))


def figure(row: Row, name: str, rate: str = "") -> str:
    """A contestant's median: as it was measured, or as a `rate` in "TFLOP/s" or "TB/s"."""
    if name not in row.samples:
        return row.absent.get(name, "not run")
    value = row.median(name)
    if rate:
        return f"{row.work / value / 1e12:.3g}"
    units = UNITS[row.unit]
    unit = next((unit for unit, size in units.items() if value >= size), list(units)[-1])
    return f"{float(f'{value / units[unit]:.3g}'):,g}&nbsp;{unit}"


def all_figures(rows: Sequence[Row], rate: str = "") -> str:
    names = contestants(rows)
    cells = (
        [label, *(figure(row, name, rate) for name in names)] for label, row in zip(labels(rows), rows, strict=True)
    )
    return markdown([rate, *names], cells)


def folded(rows: Sequence[Row], rate: str = "") -> str:
    return '??? note "Every median"\n\n' + textwrap.indent(all_figures(rows, rate), "    ")


def summary(rows: Sequence[Row], peer: str, names: Sequence[str]) -> str:
    """Each contestant's speed over `peer`, and the shapes on which ours are slower."""
    labelled = list(zip(labels(rows), rows, strict=True))
    lines, losses = [], []
    for name in names:
        ratios = {label: row.ratio(name, peer) for label, row in labelled if row.ran(name, peer)}
        if not ratios:
            continue
        figures = records.mean_ratio(rows, name, peer), min(ratios.values()), max(ratios.values())
        lost = [f"{label} ({ratio:.2f}×)" for label, ratio in ratios.items() if ratio < 1]
        lines.append([name, *(f"{ratio:.2f}×" for ratio in figures), f"{len(lost)} of {len(ratios)}"])
        if name == "ours" and 0 < len(lost) <= 4:  # more are easier to read off the plot
            losses.append(f"\n\nOurs is slower than {peer} at: {'; '.join(lost)}.")
    return markdown([f"Speed over {peer}", "Mean", "Worst shape", "Best shape", "Slower on"], lines) + "".join(losses)


@from_record
def medians(rows: Sequence[Row], rate: str = "") -> list[Any]:
    """Every median, a row for each shape."""
    return [all_figures(rows, rate)]


@from_record
def over(rows: Sequence[Row], peer: str) -> list[Any]:
    """Our speed over one peer, as a table alone."""
    return [summary(rows, peer, [name for name in contestants(rows) if name.startswith("ours")])]


def fastest_peer(row: Row) -> str:
    """A copy is a yardstick, and no peer."""
    return min((name for name in row.samples if not name.startswith("ours") and name != "copy"), key=row.median)


@from_record
def over_fastest(rows: Sequence[Row]) -> list[Any]:
    """Our time beside that of each shape's fastest peer, and the geometric mean of the ratios."""
    peers = list(map(fastest_peer, rows))
    ratios = [row.ratio("ours", peer) for row, peer in zip(rows, peers, strict=True)]
    lines = [
        [label, figure(row, "ours"), peer, figure(row, peer), f"{ratio:.2f}×"]
        for label, row, peer, ratio in zip(labels(rows), rows, peers, ratios, strict=True)
    ]
    mean = [["**Mean**", "", "", "", f"**{statistics.geometric_mean(ratios):.2f}×**"]] if len(rows) > 4 else []
    table = markdown(["", "Ours", "Fastest peer", "Its time", "Our speed over it"], lines + mean)
    return [table, folded(rows)] if len(contestants(rows)) > 2 else [table]


@from_record
def host_times(rows: Sequence[Row]) -> list[Any]:
    """The host's time for each kind of call, with the contestants side by side in one cell."""
    lines = (
        [
            f"{row.shape['call']} {row.shape['function']}",
            figure(row, "ours"),
            "; ".join(f"{name}: {figure(row, name)}" for name in contestants([row]) if name not in ("ours", "copy")),
        ]
        for row in rows
    )
    return [markdown(["Call", "Ours", "Others"], lines)]


@from_record
def limits(rows: Sequence[Row]) -> list[Any]:
    """The card's two ceilings."""
    copy, matmul = (figure(row, "torch", rate="tera") for row in rows)
    return [f"This card copies {copy} TB/s, reads and writes together, and multiplies bf16 at {matmul} TFLOP/s."]
