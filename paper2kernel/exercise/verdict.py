"""What the grader says about an answer."""

import linecache
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any


class Finding(StrEnum):
    PASSED = "passed"
    NOT_RUN = "not run"
    SYNTAX = "syntax error"
    UNTOUCHED = "not begun"
    CRASH = "crash"
    COMPILE = "compile error"
    ENDLESS = "out of time"
    RULE = "against the rules"
    WRONG = "wrong result"
    OUT_OF_BOUNDS = "out of bounds"
    RACE = "race"
    BUDGET = "over budget"
    STATEMENT = "different statement"
    UNPROVED = "not proved"


@dataclass(frozen=True)
class Verdict:
    finding: Finding
    report: str
    picture: list[dict[str, Any]] = field(default_factory=list, compare=False, repr=False)
    """For a kernel, what each launch read and wrote on one input: see `picture.cells`."""


class Rejected(Exception):
    """The answer does not pass. `evidence` holds further paragraphs, to show after the failing input."""

    def __init__(self, finding: Finding, headline: str, *evidence: str) -> None:
        super().__init__(headline)
        self.finding, self.headline, self.evidence = finding, headline, list(evidence)
        self.picture: Callable[[], list[dict[str, Any]]] = list  # most rejections are shrunk away, and never drawn

    def verdict(self) -> Verdict:
        return Verdict(self.finding, "\n\n".join(filter(None, [self.headline, *self.evidence])), self.picture())


def out_of_time(allowed: str, place: str) -> Verdict:
    report = (
        f"Your answer was stopped: it may use {allowed}. "
        "Look for a loop that never ends, or that does far more than the input needs."
    )
    return Verdict(Finding.ENDLESS, f"{report} It was here:\n{place}" if place else report)


def quote(file: Path, line: int) -> str:
    """A line of the answer, with its place in the form that editors follow."""
    return f"  {file.name}:{line}: {linecache.getline(str(file), line).strip()}"


def own_lines(file: Path, stack: traceback.StackSummary) -> str:
    """The innermost lines of a stack that are the learner's. Ours would only be in the way."""
    lines = dict.fromkeys(frame.lineno for frame in stack if frame.filename == str(file))
    return "\n".join(quote(file, line) for line in list(lines)[-4:] if line)
