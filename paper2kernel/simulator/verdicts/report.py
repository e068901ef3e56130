"""What `verify` reports."""

from dataclasses import dataclass, field
from typing import Literal, get_args

from ..traces.recording import Trace

Mode = Literal["exact", "field"]
Status = Literal["failed", "undecided", "passed"]


@dataclass(frozen=True)
class Verdict:
    """The answer to one question. `undecided` means that the simulator could not tell, and is never a pass."""

    status: Status
    message: str


@dataclass(frozen=True)
class Report:
    """The verdicts on one launcher at one set of shapes. It is true only if all of them passed."""

    mode: Mode
    verdicts: dict[str, Verdict]
    """By name: `equal`, `in_bounds`, `written`, `race_free` and, in exact mode, `stable`."""
    trace: Trace = field(repr=False)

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
        worst_first = sorted(self.verdicts.items(), key=lambda item: get_args(Status).index(item[1].status))
        return "\n".join(f"{name} {v.status}: " + v.message.replace("\n", "\n    ") for name, v in worst_first)
