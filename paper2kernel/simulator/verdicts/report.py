"""What `verify` reports."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

from ..traces.recording import Trace

Mode = Literal["exact", "field"]
Status = Literal["failed", "undecided", "passed"]


@dataclass(frozen=True)
class Verdict:
    """The answer to one question. `undecided` means that the simulator could not tell, and is never a pass."""

    status: Status
    message: str
    inputs: tuple[Any, ...] | None = field(default=None, repr=False, compare=False)
    """For a failure on particular numbers, the launcher's arguments, with each tensor rounded to its own type."""


def worst(first: dict[str, Verdict], second: dict[str, Verdict]) -> dict[str, Verdict]:
    """For each name the worse verdict, or the first if they are alike."""
    worse = {name: v for name, v in second.items() if name not in first or _rank(v) < _rank(first[name])}
    return first | worse


def first_unpassed(verdicts: Iterable[Verdict]) -> Verdict:
    """Or the last, if all of them passed. Later ones are not made."""
    for verdict in verdicts:
        if verdict.status != "passed":
            break
    return verdict


def _rank(verdict: Verdict) -> int:
    return get_args(Status).index(verdict.status)


@dataclass(frozen=True)
class Report:
    """The verdicts on one launcher at one set of shapes. It is true only if all of them passed."""

    mode: Mode
    verdicts: dict[str, Verdict]
    """By name: `equal`, `in_bounds`, `written`, `race_free` and, in exact mode, `stable`. Two more are here only when
    they do not pass: `hints` and `masked_lanes`."""
    trace: Trace = field(repr=False)
    notes: tuple[str, ...] = ()
    """What may be meant, and so fails nothing: overwritten inputs, branches never taken, and the like."""
    overwritten: tuple[int, ...] = ()
    """The positions of the inputs that the launcher writes to."""
    reproduction: str | None = None
    """From `verify_against`, on a failure: lines of Python that fail in the same way, on the smallest input found."""

    @property
    def failed(self) -> list[str]:
        """The names of the verdicts that failed."""
        return [name for name, verdict in self.verdicts.items() if verdict.status == "failed"]

    def __bool__(self) -> bool:
        return all(verdict.status == "passed" for verdict in self.verdicts.values())

    def require(self) -> None:
        """Raise an `AssertionError` that holds the report, unless every verdict passed."""
        if not self:
            raise AssertionError(str(self))

    def __str__(self) -> str:
        worst_first = sorted(self.verdicts.items(), key=lambda item: _rank(item[1]))
        entries = [f"{name} {v.status}: {v.message}" for name, v in worst_first] + [f"note: {n}" for n in self.notes]
        entries += [f"to reproduce:\n{self.reproduction}"] * bool(self.reproduction)
        return "\n".join(entry.replace("\n", "\n    ") for entry in entries)
