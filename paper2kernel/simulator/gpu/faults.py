"""What the simulated GPU reports."""

from dataclasses import dataclass
from typing import Literal

from ..errors import Location

Kind = Literal["out of bounds", "race", "unwritten memory", "masked lanes", "false hint"]


@dataclass(frozen=True)
class Fault:
    """Something that a GPU would let pass in silence, or punish only on some days."""

    kind: Kind
    message: str
    location: Location | None

    def __str__(self) -> str:
        where = f"\nat {self.location}" if self.location else ""
        return f"{self.kind}: {self.message}{where}".replace("\n", "\n  ")


class Findings:
    """The faults of a session, with one of each kind for a source line, and what could not be checked."""

    def __init__(self) -> None:
        self.faults: list[Fault] = []
        self.notes: list[str] = []
        self.launches = 0

    def has(self, kind: Kind, location: Location | None) -> bool:
        """Whether that line has been reported."""
        return any((fault.kind, fault.location) == (kind, location) for fault in self.faults)

    def add(self, kind: Kind, message: str, location: Location | None) -> None:
        """Report a line, unless it has been."""
        if not self.has(kind, location):
            self.faults.append(Fault(kind, message, location))

    def note(self, text: str) -> None:
        """Say once what is no fault."""
        if text not in self.notes:
            self.notes.append(text)

    def __str__(self) -> str:
        count, launches = len(self.faults), f"{self.launches} launch{'es' * (self.launches != 1)}"
        total = f"{count or 'no'} fault{'s' * (count != 1)} in {launches}"
        return "\n".join([*map(str, self.faults), *(f"note: {note}" for note in self.notes), total])
