"""Finds the evidence that a paper declares and pytest has not collected, so that `check` can report it.

Every `claim` marker is noted as it is made, and must turn up on a test. Whatever the text declares must have been made.
"""

import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pytest

from paper2kernel import layout, workspace
from paper2kernel.checking.evidence import Declaration, Evidence, declarations

from .plugin_paths import workspace_path

_UNCOLLECTED = (
    "it is marked as evidence, but pytest does not collect it. A test needs a name of its own that starts with "
    "`test`, at the top of a file `tests/<slug>/test_*.py` or in a class `Test...` there that has no `__init__`"
)


@dataclass
class _Marker:
    mark: pytest.Mark
    file: str
    line: int
    on: str = ""  # the function or class that it decorates
    is_spent: bool = False  # it was applied as a decorator, which made another


class _Claim(pytest.MarkDecorator):
    """`pytest.mark.claim`, which makes a new mark at each use and notes it."""

    def __init__(self, mark: pytest.Mark, made: list[_Marker], origin: _Marker | None = None) -> None:
        super().__init__(mark, _ispytest=True)
        self.made, self.origin = made, origin

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        fresh = self.with_args()
        result = fresh(*args, **kwargs)
        caller = sys._getframe(1)
        marker = _Marker(fresh.mark, workspace_path(Path(caller.f_code.co_filename)), caller.f_lineno)
        is_second_import = caller.f_globals.get("__name__", "").startswith(workspace.__name__)
        if not (is_second_import and layout.is_test_module(marker.file)):
            self.made.append(marker)
        if self.origin:
            self.origin.is_spent = True
        if isinstance(result, pytest.MarkDecorator):
            marker.mark = result.mark
            return _Claim(result.mark, self.made, marker)
        marker.on = getattr(result, "__name__", "a test")
        return result


class Census:
    """From its making on, it notes every marker."""

    def __init__(self) -> None:
        self.made: list[_Marker] = []
        vars(pytest.mark)["claim"] = _Claim(pytest.Mark("claim", (), {}, _ispytest=True), self.made)

    def missing(self, files: Sequence[str], items: Sequence[pytest.Item]) -> Iterator[Evidence]:
        """What these files declare and no item stands for."""
        carried = {id(mark) for item in items for mark in item.iter_markers("claim")}
        proved = [item.declared.location for item in items if hasattr(item, "declared")]
        ran = {(workspace_path(Path(file)), line) for file, line in proved} | {(m.file, m.line) for m in self.made}
        for file in files:
            found = [_lost(m) for m in self.made if m.file == file and not (m.is_spent or id(m.mark) in carried)]
            unmade = (d for d in declarations(file) if not any((file, line) in ran for line in d.lines))
            found += [_unmade(declaration) for declaration in unmade if not declaration.is_local]
            times: Counter[str] = Counter()
            for evidence in found:  # a loop loses several at one place
                times[evidence.name] += 1
                yield replace(evidence, name=evidence.name + f"[{times[evidence.name]}]" * (times[evidence.name] > 1))


def _lost(marker: _Marker) -> Evidence:
    claims, kind = tuple(map(str, marker.mark.args)), marker.mark.kwargs.get("kind")
    name = f"{marker.on or 'the marker'} (line {marker.line})"
    lost = Evidence("kernel" if kind == "kernel" else "property", "failed", claims, name, marker.file, marker.line)
    if marker.on:
        return replace(lost, reason=_UNCOLLECTED)
    return replace(lost, status="not run", reason=f"the marker at {lost.where} is on no test that pytest collects")


def _unmade(declaration: Declaration) -> Evidence:
    evidence = replace(declaration.evidence, name=f"the declaration (line {declaration.evidence.line})")
    is_test = evidence.kind in ("property", "kernel")
    if is_test and declaration.decorates and not layout.is_test_module(evidence.file):
        return replace(evidence, status="failed", reason=_UNCOLLECTED)
    if not is_test and evidence.file.startswith("tests/"):
        return replace(evidence, reason=f"theorems are checked only in derivations/, and this is at {evidence.where}")
    return replace(evidence, reason=f"importing its module never reaches the declaration at {evidence.where}")
