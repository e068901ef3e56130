"""A trace as text: a table of counts, and a picture of the tiles that each program touches."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from rich import box
from rich.table import Table

from .recording import Access, Launch, Trace

_WIDTH = 64
_MOST_TILES = 32
_MOST_PROGRAMS = 8
_MARKS = ".123456789+"

LEGEND = (
    "A line is a program and a group of marks is a tile. A mark counts the accesses to an element: . none, + over 9."
)


def counts(trace: Trace) -> Table:
    """Elements moved, by launch and buffer."""
    table = Table("kernel", "buffer", box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    kinds = [kind for kind in ("load", "store", "atomic") if kind != "atomic" or trace.elements("atomic")]
    for heading in (*(f"{kind}s" for kind in kinds), "per element", "bytes"):
        table.add_column(heading, justify="right", overflow="fold")

    def add_row(kernel: str, name: str, accesses: list[Access], size: int | None) -> None:
        moved = [sum(a.offsets.size for a in accesses if a.kind == kind) for kind in kinds]
        in_bytes = sum(a.offsets.size * a.buffer.itemsize for a in accesses)
        table.add_row(
            kernel, name, *(f"{n:,}" for n in moved), f"{sum(moved) / size:.3g}" if size else "", f"{in_bytes:,}"
        )

    for launch in trace.launches:
        kernel = launch.kernel
        for buffer in launch.buffers:
            if accesses := [access for access in launch.accesses if access.buffer == buffer]:
                add_row(kernel, buffer.name, accesses, math.prod(buffer.shape))
                kernel = ""
    add_row("total", "", list(trace.accesses()), None)
    return table


def tiles(launch: Launch) -> Iterator[str]:
    """For each buffer and kind of access, a strip for each program, along the axis that has the most tiles."""
    groups: defaultdict[tuple[int, str], list[Access]] = defaultdict(list)
    for access in launch.accesses:
        groups[launch.buffers.index(access.buffer), access.kind].append(access)
    programs = list(dict.fromkeys(access.program for access in launch.accesses))
    shown = f"; the first {_MOST_PROGRAMS} programs" if len(programs) > _MOST_PROGRAMS else ""
    yield f"{launch.kernel}, grid {launch.grid}{shown}"
    for (_, kind), accesses in sorted(groups.items()):
        buffer = accesses[0].buffer
        shape = buffer.shape or (1,)
        cuts = [
            {0, size} | {end for a in accesses for end in (a.tile[i].start, a.tile[i].stop)}
            for i, size in enumerate(shape)
        ]
        axis = max(range(len(shape)), key=lambda i: (len(cuts[i]), shape[i]))
        edges = sorted(cuts[axis])
        edges = [*edges[: -1 : math.ceil((len(edges) - 1) / _MOST_TILES)], shape[axis]]
        yield f"  {kind}s of {buffer.name} {list(buffer.shape)}, along axis {axis}"
        for program in programs[:_MOST_PROGRAMS]:
            own = [access.offsets for access in accesses if access.program == program]
            offsets, times = np.unique(np.concatenate([np.empty(0, np.int64), *own]), return_counts=True)
            most = np.zeros(shape[axis], np.int64)
            np.maximum.at(most, buffer.indices(offsets)[:, axis], times)
            yield f"    {program!s:<11}{_strip(most, edges)}"


def _strip(most: np.ndarray, edges: list[int]) -> str:
    marks = min(_WIDTH - (len(edges) - 2), len(most))
    return " ".join(
        _MARKS[min(most[start:stop].max(), 10)] * max(1, marks * (stop - start) // len(most))
        for start, stop in itertools.pairwise(edges)
    )
