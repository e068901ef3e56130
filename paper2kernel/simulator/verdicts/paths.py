"""In exact mode, a launcher that needs the outcome of a comparison runs once for each way that it can go."""

from dataclasses import replace
from functools import reduce

from ..numbers.conditions import Facts
from ..numbers.exact import Exact, TooManyCases
from .report import Verdict, worst
from .runs import Case, Run
from .safety import safety
from .search import Search

_PATHS = 128


def every_path(case: Case, guarded: bool) -> list[Run]:
    """A run for each, up to one that meets an obstacle."""
    runs: list[Run] = []
    waiting = [Facts()]
    while waiting and not (runs and runs[-1].obstacle):
        domain = Exact(guarded, waiting.pop())
        runs.append(run := Run(case, domain))
        waiting += domain.forks
        if len(runs) + len(waiting) > _PATHS and not run.obstacle:
            run.error = TooManyCases()
            run.obstacle = Verdict("undecided", str(run.error))
    return runs


def has_forked(run: Run) -> bool:
    """Whether the run took outcomes on trust. No input may have them all."""
    return isinstance(run.domain, Exact) and bool(run.domain.facts)


def safety_on_paths(runs: list[Run], search: Search) -> dict[str, Verdict]:
    """The worst of `safety`. What fails on one path is only undecided, until the search finds an input for it."""

    def on(run: Run) -> dict[str, Verdict]:
        verdicts = safety(run)
        if not has_forked(run):
            return verdicts
        if run.obstacle and not run.error:  # the formula stopped, and other paths have not been run
            return {name: Verdict("undecided", "the run stopped early") for name in verdicts}
        for name in [name for name, verdict in verdicts.items() if verdict.status == "failed"]:
            search.explore()
            doubt = "\nThat is for some outcomes of the comparisons, but no input that was tried has them"
            verdicts[name] = replace(verdicts[name], status="undecided", message=verdicts[name].message + doubt)
        return verdicts

    return reduce(worst, map(on, runs))
