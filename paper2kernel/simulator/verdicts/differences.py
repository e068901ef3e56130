"""Compares the results of runs on balls, and words what it finds with the input that shows it."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ..numbers.balls import Balls
from .draws import Draw
from .report import Verdict
from .runs import Run

_TOLERANCE = 1e-6  # a branch may approximate, as softplus does by x above 20
Results = Mapping[str, np.ndarray]


class Difference(NamedTuple):
    """The first element that differs, and how many of that output do."""

    name: str
    place: tuple[int, ...]
    total: int


def typical_size(results: Results) -> dict[str, float]:
    """The largest finite value of each output, against which a small difference is judged."""
    values = {name: abs(x["value"]) for name, x in results.items() if x.dtype.names}
    return {name: x[np.isfinite(x)].max(initial=1e-3) for name, x in values.items()}


def comparable(actual: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Where a value is expected, and both are known well enough for agreement to mean something."""
    if not expected.dtype.names:
        return np.ones(expected.shape, bool)
    return actual["radius"] + expected["radius"] <= 1e-3 * (1 + abs(expected["value"]))


def first_difference(
    actual: Results, expected: Results, sizes: Mapping[str, float], tolerance: float = _TOLERANCE
) -> Difference | None:
    """An element that is surely not the one expected. Integers must be equal, and an expected NaN allows all."""
    for name, b in expected.items():
        a = actual[name]
        if b.dtype.names:
            u, v, radius = a["value"], b["value"], a["radius"] + b["radius"]
            allowed = radius + tolerance * (np.nan_to_num(abs(v), posinf=0) + sizes.get(name, 0))
            wrong = ~np.isnan(v) & np.isfinite(radius) & (u != v) & ~(abs(u - v) <= allowed)
        else:
            wrong = np.asarray(a != b, bool)
        if wrong.any():
            return Difference(name, tuple(np.argwhere(wrong)[0].tolist()), int(wrong.sum()))
    return None


def shown(x: np.ndarray) -> str:
    """One element of a result."""
    return f"{x['value']:.8g}" if isinstance(x, np.void) else str(x)


def cause(run: Run, difference: Difference) -> str | None:
    """The division by 0, overflow or the like that the element came through."""
    assert isinstance(run.domain, Balls)
    x = run.results[difference.name][difference.place]
    return run.domain.fault(x) if isinstance(x, np.void) else None


def refutation(run: Run, draw: Draw, difference: Difference) -> Verdict:
    """That an element is not the formula's."""
    name, place, total = difference
    actual, wanted = shown(run.results[name][place]), shown(run.expected[name][place])
    on = f" on {draw.name}" if draw.values else ""
    problem = "has no value" if actual == "nan" else f"is {actual}"
    problem += f"{on}, but the formula gives {wanted} ({total} of {run.outputs[name].numel()} differ)"
    if actual in ("nan", "inf", "-inf") and (reason := cause(run, difference)):
        problem += f"\nIt depends on {reason}"
    return failure(run, run.describe(name, place, problem), difference)


def failure(run: Run, message: str, difference: Difference | None = None) -> Verdict:
    """A failed verdict that shows the run's input, and holds it whole."""
    lines = [message]
    for position, x in run.unknowns.items():
        values = x["value"]
        if difference and values.size > 16 and values.shape == run.outputs[difference.name].shape:
            lines.append(f"input {position}{list(difference.place)} is {values[difference.place]:.7g}, among")
        text = np.array2string(values.ravel(), 10**6, threshold=16, separator=", ", formatter={"all": "{:.7g}".format})
        if lines[-1].endswith(", among"):
            lines[-1] += f" {text}"
        else:
            lines.append(f"input {position}{', flat' * (values.ndim > 1)}: {text}")
    lines += [f"input {position}: {value:.7g}" for position, value in run.scalars.items()]
    return Verdict("failed", "\n".join(lines), run.concrete_inputs())
