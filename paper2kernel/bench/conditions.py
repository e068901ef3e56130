"""What a record's figures must show for a claim to count as measured.

A suite's conditions are in `benchmarks/conditions/`, in a file of the suite's name. They are kept apart from the suite,
so that reading them needs no torch, and so that editing one makes no record stale.
"""

import inspect
import math
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from paper2kernel import layout, workspace
from paper2kernel.workspace import WorkspaceError

from . import records
from .records import Record

Figure = Callable[[Record], float | None]


class Judgement(NamedTuple):
    """A suite's newest record as evidence for a claim."""

    claim: str
    status: Literal["passed", "failed", "not run", "stale"]
    text: str
    caveats: tuple[str, ...] = ()
    file: str = ""
    line: int | None = None


@dataclass(frozen=True)
class _Condition:
    claim: str
    figure: Figure
    above: float
    below: float

    def judge(self, record: Record) -> tuple[bool | None, str]:
        """Whether it holds, or None if the record has no bearing on it; and that in words."""
        name = " ".join((inspect.getdoc(self.figure) or self.figure.__name__).split()).removesuffix(".")
        try:
            value = self.figure(record)
            if value is None:
                return None, f"{name}: this record has no bearing on that"
            holds = bool(self.above < value < self.below)
        except Exception as error:
            return False, f"{name}: the record does not give it: {type(error).__name__}: {error}"
        bounds = {"above": self.above, "below": self.below}
        wanted = " and ".join(f"{side} {bound:g}" for side, bound in bounds.items() if math.isfinite(bound))
        return holds, f"{name}: {value:.3g}, {'which is' if holds else 'and must be'} {wanted}"


_declared: list[_Condition] = []


def condition(claim: str, *, above: float = -math.inf, below: float = math.inf) -> Callable[[Figure], Figure]:
    """Declare that `claim` needs a figure to lie between these bounds.

    The function takes the suite's newest `Record` and returns the figure, which its docstring names. It returns None
    for a record that has no bearing on the claim, such as one from another kind of GPU.
    """
    if not (math.isfinite(above) or math.isfinite(below)):
        raise ValueError("a condition needs `above=` or `below=`")

    def declare(figure: Figure) -> Figure:
        _declared.append(_Condition(claim, figure, above, below))
        return figure

    return declare


def _load(file: Path) -> list[_Condition]:
    _declared.clear()
    try:
        exec(compile(file.read_bytes(), str(file), "exec"), {"__name__": file.stem, "__file__": str(file)})
    except Exception as error:
        raise WorkspaceError(f"{file} cannot be run: {type(error).__name__}: {error}") from None
    return _declared.copy()


def judgements(slugs: Container[str] | None = None) -> Iterator[Judgement]:
    """What the newest records and today's conditions say for the claims of these papers, or of all."""
    conditions = {file.stem: _load(file) for file in sorted(workspace.root().glob("benchmarks/conditions/[!._]*.py"))}
    newest = records.newest()
    claims = {suite: [each.claim for each in declared] for suite, declared in conditions.items()}
    for suite, record in newest.items():
        claims[suite] = [*record.claims, *claims.get(suite, ())]
    wanted = {
        suite: [claim for claim in dict.fromkeys(ids) if slugs is None or claim.partition(".")[0] in slugs]
        for suite, ids in claims.items()
    }
    chosen = [newest[suite] for suite in newest if wanted[suite]]
    states = dict(zip((record.suite for record in chosen), records.standing(chosen), strict=True))
    for suite, ids in wanted.items():
        for claim in ids:
            own = [each for each in conditions.get(suite, ()) if each.claim == claim]
            if own:
                yield from (_by_condition(each, suite, newest.get(suite), states.get(suite)) for each in own)
            elif any(row.samples for row in newest[suite].rows):
                yield _with_standing(claim, *states[suite], "no condition checked")
            else:
                yield Judgement(claim, "not run", f"the newest record of {suite} holds no figures")


def _by_condition(
    condition: _Condition, suite: str, record: Record | None, state: tuple[records.Status, str] | None
) -> Judgement:
    claim, code = condition.claim, getattr(condition.figure, "__code__", None)
    if problem := layout.claim_problem(claim):
        found = Judgement(claim, "failed", problem)
    elif record is None or state is None:
        found = Judgement(claim, "not run", f"there is no record: `paper2kernel bench {suite}` makes one on a GPU")
    else:
        holds, words = condition.judge(record)
        if holds:
            found = _with_standing(claim, state[0], f"{state[1]}. {words}" if state[0] != "stale" else state[1])
        else:
            found = Judgement(claim, "not run" if holds is None else "failed", f"{words} ({state[1]})")
    return found._replace(file=f"benchmarks/conditions/{suite}.py", line=code and code.co_firstlineno)


def _with_standing(claim: str, status: records.Status, text: str, *caveats: str) -> Judgement:
    return Judgement(claim, status, text, (*caveats, *["freshness unknown"] * (status == "not run")))
