"""Pictures of a launch's reads and writes, a grid of cells for each tensor: in text, and as data for a page."""

from collections.abc import Iterable, Mapping
from itertools import zip_longest
from typing import Any

import numpy as np

from paper2kernel.simulator import Access, Launch, Layout, Trace

_WIDTH = 78
_MOST_CELLS = 36  # along one axis of a tensor
_MOST_LAUNCHES = 4


def touches(launch: Launch, program: tuple[int, int, int] | None = None) -> str:
    """Which elements one program read and wrote, or any of them did."""
    accesses = [access for access in launch.accesses if program in (None, access.program)]
    grids = {}
    for buffer in launch.buffers:
        read = _times(buffer, (access for access in accesses if access.kind != "store")) > 0
        written = _times(buffer, (access for access in accesses if access.kind != "load")) > 0
        grids[buffer.name] = np.array(list(".rw+"))[read + 2 * written]
    return f"{_side_by_side(grids)}\n  (r read, w written, + both, . untouched)"


def counts(launch: Launch) -> str:
    """How often each element was read or written."""
    marks = np.array(list(".123456789*"))
    grids = {buffer.name: marks[np.minimum(_times(buffer, launch.accesses), 10)] for buffer in launch.buffers}
    legend = "\n  (* more than 9 times)" * any("*" in grid for grid in grids.values())
    return f"How often `{launch.kernel}` touched each element:\n{_side_by_side(grids)}{legend}"


def cells(record: Trace) -> list[dict[str, Any]]:
    """For JSON: each launch's tensors as rows and columns, and the cells of these that each access touched."""
    return [_cells(launch) for launch in record.launches[:_MOST_LAUNCHES]]


def _cells(launch: Launch) -> dict[str, Any]:
    accesses = []
    for access in launch.accesses:
        shape = (1, 1, *access.buffer.shape)
        flat = np.ravel_multi_index(tuple(access.buffer.indices(access.offsets).T), access.buffer.shape or (1,))
        shown = [cell for index in flat.tolist() if max(cell := divmod(index, shape[-1])) < _MOST_CELLS]
        if shown:
            where = {"program": access.program, "line": access.location and access.location.line}
            accesses.append({**where, "kind": access.kind, "tensor": access.buffer.name, "cells": shown})
    tensors = [{"name": buffer.name, "shape": buffer.shape} for buffer in launch.buffers]
    return {"kernel": launch.kernel, "grid": launch.grid, "most": _MOST_CELLS, "tensors": tensors, "accesses": accesses}


def _times(buffer: Layout, accesses: Iterable[Access]) -> np.ndarray:
    times = np.zeros(buffer.shape, int)
    for access in accesses:
        if access.buffer == buffer:
            np.add.at(times, tuple(buffer.indices(access.offsets).T), 1)
    return times


def _side_by_side(grids: Mapping[str, np.ndarray]) -> str:
    bands: list[list[list[str]]] = [[]]
    for name, grid in grids.items():
        rows = np.atleast_2d(grid)
        rows = rows.reshape(-1, rows.shape[-1] or 1)
        cut = " (only its start)" * (max(rows.shape) > _MOST_CELLS)
        lines = [name + cut, *map(" ".join, rows[:_MOST_CELLS, :_MOST_CELLS])]
        width = max(map(len, lines)) + 4
        if bands[-1] and sum(len(panel[0]) for panel in bands[-1]) + width > _WIDTH:
            bands.append([])
        bands[-1].append([line.ljust(width) for line in lines])
    text = []
    for band in bands:
        for row in zip_longest(*band):
            text.append("  " + "".join(line or " " * len(panel[0]) for line, panel in zip(row, band, strict=True)))
    return "\n".join(line.rstrip() for line in text)
