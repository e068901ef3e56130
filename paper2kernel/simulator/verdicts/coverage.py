"""What all the runs of one `verify` did between them, for the report's notes."""

from collections import defaultdict

from ..errors import Location
from ..numbers.balls import Balls
from ..numbers.margins import Margins
from .runs import Run


class Coverage:
    """The outcomes that comparisons and `if`s have had, and the inputs that were written to."""

    def __init__(self) -> None:
        self.margins = Margins()
        self.branches: defaultdict[Location | None, set[bool]] = defaultdict(set)
        self.overwritten: dict[int, str] = {}
        """A note on each, by its position. A right kernel may do it on purpose, and a wrong one by mistake."""

    def absorb(self, run: Run) -> None:
        """Take in one more run."""
        if isinstance(run.domain, Balls):
            self.margins.absorb(run.domain.margins)
        for location, outcomes in run.audit.branches.items():
            self.branches[location] |= outcomes
        for position, writer in run.overwritten.items():
            how = "in place" if position in run.returned else "and is not among the outputs, so nothing checks it"
            self.overwritten.setdefault(position, f"input {position} is overwritten {how}\nIt is written by {writer}")

    def never_taken(self) -> list[str]:
        """A note on each branch."""
        missed = [(site, side) for site, side in self.margins.missed() if site.is_branch]
        notes = []
        for site, side in missed:
            other = "the other" if site.constant is None else f"{site.constant:.7g}"
            where = "in the formula" if site.in_formula else f"at {site.location}"
            relation = "equals" if side == "at" else "differs from" if site.test == "eq" else f"is {side}"
            notes.append(f"never taken: the case in which a number {relation} {other}, {where}")
        return notes + [
            f"never taken: the case in which the condition is {'false' if True in outcomes else 'true'}, at {location}"
            for location, outcomes in self.branches.items()
            if len(outcomes) == 1 and all(site.location != location for site, _ in missed)
        ]
