"""The inputs on which an answer is tried, the search for the smallest that fails, and the comparison of results."""

import itertools
import textwrap
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .catalogue import Code, Inputs, Loop
from .running import keeping_output
from .verdict import Finding, Rejected

_SEEDS = 8


@dataclass(frozen=True)
class Case:
    task: Code
    lengths: Mapping[str, int]
    variant: Mapping[str, Any]
    seed: int = 0
    whole: bool = True

    def inputs(self) -> Inputs:
        """Fresh arrays, the same every time. Small whole numbers are easy to follow, and far apart as exponents."""
        random = np.random.default_rng([self.seed, *self.lengths.values()])

        def draw(*shape: int) -> np.ndarray:
            return 1.0 * random.integers(-4, 5, shape) if self.whole else random.integers(-400, 401, shape) / 100

        return self.task.inputs(draw, **self.lengths, **self.variant)

    def size(self) -> int:
        return sum(map(np.size, self.inputs().values()))

    def smaller(self) -> Iterator["Case"]:
        """With one length cut to any that is short, or to one past a power of two; or else with whole numbers."""
        for name, length in self.lengths.items():
            short = max(self.task.lengths[name])
            lengths = (n for n in range(1, length) if n <= short or (n - 1).bit_count() == 1)
            for shorter, seed in itertools.product(lengths, range(_SEEDS if self.whole and length <= short else 1)):
                yield replace(self, lengths={**self.lengths, name: shorter}, seed=seed)
        if not self.whole:
            yield replace(self, whole=True)


def try_all(task: Code, attempt: Callable[[Inputs], None]) -> list[Case]:
    """Try every combination of the lengths, with every variant."""
    combinations = itertools.product([{}, *task.variants], itertools.product(*task.lengths.values()))
    cases = [Case(task, dict(zip(task.lengths, lengths, strict=True)), variant) for variant, lengths in combinations]
    return _try(cases, attempt)


def try_long(task: Code, attempt: Callable[[Inputs], None], beyond: int = 0) -> list[Case]:
    """Try what short inputs of whole numbers let through: a size written into the answer, or a rounded input."""
    others = {name: lengths[:2][-1] for name, lengths in task.lengths.items()}
    cases = [Case(task, others | {name: max(task.long, beyond + 1)}, {}, whole=False) for name in task.lengths]
    return _try(cases, attempt) if task.long else []


def _try(cases: list[Case], attempt: Callable[[Inputs], None]) -> list[Case]:
    """Return the cases if `attempt` rejects none. Otherwise shrink the smallest that it does reject, and raise."""

    def rejection_of(case: Case) -> Rejected | None:
        try:
            with keeping_output():
                attempt(case.inputs())
        except Rejected as rejection:
            return rejection
        return None

    failures = ((case, found) for case in sorted(cases, key=Case.size) if (found := rejection_of(case)))
    first = next(failures, None)
    if first is None:
        return cases
    if first[1].finding == Finding.BUDGET:  # being right comes before being cheap
        first = next((failure for failure in failures if failure[1].finding != Finding.BUDGET), first)
    case, rejection = first
    while rejection.finding not in (Finding.COMPILE, Finding.RULE, Finding.NOT_RUN):  # these are not the input's doing
        again = ((smaller, found) for smaller in case.smaller() if (found := rejection_of(smaller)))
        shrunk = next((failure for failure in again if failure[1].finding == rejection.finding), None)
        if shrunk is None:
            rejection.evidence.insert(0, f"The smallest failing input found:\n{listing(case.inputs())}")
            rejection.evidence.append(_why_only_here(case))
            break
        case, rejection = shrunk
    raise rejection


def _why_only_here(case: Case) -> str:
    for name, length in case.lengths.items():
        if length > max(case.task.lengths[name]):
            return f"It passes on short inputs, and here {name} = {length}. Does a fixed number stand for a size?"
    return "" if case.whole else "It passes on whole numbers. Is something rounded, or turned into an integer?"


def listing(values: Mapping[str, Any]) -> str:
    """Arrays one below the other, then the plain values on one line."""
    lines, plain = [], []
    for name, value in values.items():
        if np.ndim(value) and not isinstance(value, tuple):
            text = np.array2string(value, 100, 5, suppress_small=True, prefix=f"{name} = ", threshold=120)
            lines.append(f"{name} = {text}" + ("" if value.flags.c_contiguous else f"  (strides {strides(value)})"))
        else:
            plain.append(f"{name} = {value:.6g}" if isinstance(value, float) else f"{name} = {value}")
    return textwrap.indent("\n".join([*lines, ", ".join(plain)]).strip(), "  ")


def strides(array: np.ndarray) -> tuple[int, ...]:
    """In elements, as PyTorch counts them."""
    return tuple(stride // array.itemsize for stride in array.strides)


def prefixes(loop: Loop, inputs: Inputs) -> Iterator[tuple[str, Inputs]]:
    """For each block, words that name it, and the inputs cut off after it."""
    name, axis = next(iter(loop.axes.items()))
    length, size = inputs[name].shape[axis], inputs[loop.block]
    starts = range(0, length, size)
    for number, start in enumerate(starts, 1):
        stop = min(start + size, length)
        cut = {name: inputs[name].take(range(stop), axis) for name, axis in loop.axes.items()}
        short = f", which fills only {stop - start} of its {size} places" * (stop - start < size)
        yield f"block {number} of {len(starts)}, {name}[{':, ' * axis}{start}:{stop}]{short}", {**inputs, **cut}


class Mismatch(Rejected):
    """Some elements of one result are wrong."""

    def __init__(self, name: str, got: np.ndarray, want: np.ndarray, wrong: np.ndarray) -> None:
        self.name, self.wrong = name, wrong
        self.index = tuple(np.argwhere(wrong)[0].tolist())
        self.error = float(np.abs(got[wrong] - want[wrong]).max() / _scale(want))
        headline = f"{name}{list(self.index) or ''} is {got[self.index]:.7g}, and should be {want[self.index]:.7g}."
        if want.size > 1:
            headline += f" Wrong elements: {wrong.sum()} of {want.size}."
        both = listing({f"your  {name}": got.copy(), f"right {name}": want.copy()}) if want.size > 1 else ""
        super().__init__(Finding.WRONG, headline, both)


def _scale(want: np.ndarray) -> float:
    return float(np.abs(want[np.isfinite(want)]).max(initial=1))


def named(task: Code, returned: Any) -> dict[str, Any]:
    """What a function returned, by the names of the results."""
    names = task.returns.split()
    parts = [returned] if len(names) == 1 else returned
    if not isinstance(parts, tuple | list) or len(parts) != len(names) or any(part is None for part in parts):
        what = f"{len(returned)} values" if isinstance(returned, tuple) else textwrap.shorten(repr(returned), 60)
        raise Rejected(Finding.WRONG, f"Your function should give {', '.join(names)}, but gave {what}.")
    return dict(zip(names, parts, strict=True))


def compare(task: Code, results: Mapping[str, Any], inputs: Inputs, tolerance: float) -> None:
    """Raise unless each result is right, within `tolerance` of its largest element or of 1."""
    for name, expected in named(task, task.expected(**inputs)).items():
        want = np.asarray(expected, np.float64)
        try:
            got = np.asarray(results[name], np.float64)
        except (TypeError, ValueError):
            raise Rejected(Finding.WRONG, f"{name} should be numbers, but is {results[name]!r:.80}.") from None
        if got.shape != want.shape:
            raise Rejected(Finding.WRONG, f"{name} has shape {got.shape}, and should have {want.shape}.")
        wrong = ~np.isclose(got, want, rtol=0, atol=tolerance * _scale(want))
        if wrong.any():
            raise Mismatch(name, got, want, wrong)
