"""A test that passes has not always shown what its marker says. This decides what it has earned."""

import ast
from collections.abc import Generator
from functools import lru_cache
from pathlib import Path
from typing import Any

import pytest

from paper2kernel.witness import Verified, listening

EARNED = pytest.StashKey[dict[str, Any]]()
"""Fields of a test's `Evidence`, taken from the reports of `verify`."""


class Earned:
    """A pytest plugin."""

    def __init__(self) -> None:
        self.of_fixtures: dict[str, list[Verified]] = {}

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None, object, object]:
        with listening() as self.of_fixtures[fixturedef.argname]:
            return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        with listening() as reports:
            yield
        if isinstance(item, pytest.Function) and (marker := item.get_closest_marker("claim")):
            if (item.location[1] or 0) + 1 in _empty_functions(item.config.rootpath / item.location[0]):
                pytest.skip("its body is empty")
            if marker.kwargs.get("kind") == "kernel":
                reports += [report for name in item.fixturenames for report in self.of_fixtures.get(name, ())]
                item.stash[EARNED] = _judge(reports)


def _judge(reports: list[Verified]) -> dict[str, Any]:
    """What the reports of a `kind="kernel"` test show. If it is not equality, the test fails or is not run."""
    if not reports:
        pytest.skip('it is marked kind="kernel", but never calls `verify`')
    unequal = [report for report in reports if report.verdicts["equal"].status != "passed"]
    for report in sorted(unequal, key=lambda report: not _named(report, "failed")):
        name = (*_named(report, "failed"), "equal")[0]
        verdict = report.verdicts[name]
        found = f"the test passes, though `verify` at {report.shapes} says: {name} {verdict.status}: {verdict.message}"
        if verdict.status == "failed" and len(unequal) == len(reports):
            pytest.fail(f"{found}\nEnd the call with `.require()`.", pytrace=False)
        pytest.skip(found)  # beside reports that passed, it may be a kernel that is wrong on purpose
    waived = [f"{name} waived" for report in reports for name in _named(report, "failed", "undecided")]
    exact = [report for report in reports if report.mode == "exact"]
    return {
        "kind": "kernel" if exact else "property",  # field mode is a randomised test
        "shapes": tuple(dict.fromkeys(report.shapes for report in exact or reports)),
        "caveats": tuple(dict.fromkeys(waived)),
    }


def _named(report: Verified, *statuses: str) -> list[str]:
    return [name for name, verdict in report.verdicts.items() if verdict.status in statuses]


@lru_cache(maxsize=8)
def _empty_functions(file: Path) -> set[int]:
    """The first lines of those that hold only a docstring, `...` or `pass`."""

    def is_idle(statement: ast.stmt) -> bool:
        return isinstance(statement, ast.Pass) or (
            isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
        )

    nodes = ast.walk(ast.parse(file.read_bytes())) if file.is_file() else ()
    functions = (node for node in nodes if isinstance(node, ast.FunctionDef) and all(map(is_idle, node.body)))
    return {min([function.lineno, *(line.lineno for line in function.decorator_list)]) for function in functions}
