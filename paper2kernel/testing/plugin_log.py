"""The plugin's half of `paper2kernel check`: turn what pytest sees into evidence, and log it as it happens.

Each process appends JSON lines to a file of its own. A module or test is logged as failed when it starts and again
when it ends, and the later stage wins, so one that kills its process is still on record.
"""

import json
import os
import re
import sys
import traceback
from collections.abc import Generator, Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import pytest

from paper2kernel import layout
from paper2kernel.checking.evidence import PASSED_AS, Evidence, Stage, Status, kind_of_file

from .plugin_earned import EARNED
from .plugin_limits import OutOfTime
from .plugin_missing import Census
from .plugin_paths import workspace_path
from .plugin_reads import Reads

_Report = pytest.CollectReport | pytest.TestReport
_DIED = "the process died while this was running"


class EvidenceLog:
    """A pytest plugin that writes the log."""

    def __init__(self, folder: Path, slugs: list[str]) -> None:
        self.slugs, self.reads, self.census = slugs, Reads(folder), Census()
        self.collected: list[pytest.Item] = []
        self.loaded: dict[str, bool] = {}  # whether each module or folder could be collected
        self.file = folder / f"{os.getpid()}.jsonl"
        self.current = Evidence("property", "not run")  # of the running test
        self.allocations = 0  # on the GPU, before it

    def write(self, stage: Stage, evidence: Evidence) -> None:
        with self.file.open("a", encoding="utf-8") as log:
            print(json.dumps({"stage": stage, **asdict(evidence)}), file=log)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, _Report, _Report]:
        file = workspace_path(collector.path)
        whole = Evidence(kind_of_file(file), "failed", file=file, reason=_DIED)
        if is_module := isinstance(collector, pytest.File):
            self.reads.running = file
            self.write(Stage.STARTED, whole)
        report = yield
        if is_module or not report.passed:
            self.loaded[file] = report.passed
            status, reason = _outcome(report, getattr(report, "call", None))
            self.write(Stage.ENDED, replace(whole, status=status, reason=reason))
        return report

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self.collected.append(item)

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self.reads.running = ""
        for item in session.items:
            self.write(Stage.COLLECTED, replace(_describe(item), reason="the run ended before it"))
        for item in set(self.collected) - set(session.items):
            self.write(Stage.ENDED, replace(_describe(item), reason="a conftest.py or a plugin deselected it"))
        helpers = [file for slug in self.slugs for file in self._helpers(slug)]
        for file in helpers:
            self.write(Stage.ENDED, Evidence("property", "passed", file=file))
        sound = [file for file, is_loaded in self.loaded.items() if is_loaded]
        for evidence in self.census.missing(sound + helpers, self.collected):
            self.write(Stage.ENDED, evidence)

    def _helpers(self, slug: str) -> list[str]:
        """The modules that mark tests and are no test modules; but none if one that might use them did not load."""
        if not all(is_loaded for file, is_loaded in self.loaded.items() if f"{file}/".startswith(f"tests/{slug}/")):
            return []
        files = layout.evidence_files(slug)
        return [file for file in files if file.startswith("tests/") and not layout.is_test_module(file)]

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        self.current, self.allocations = _describe(item), _gpu_allocations()
        self.reads.running = self.current.file
        self.write(Stage.STARTED, replace(self.current, status="failed", reason=_DIED))
        result = yield
        self.write(Stage.ENDED, self.current)
        return result

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, _Report, _Report]:
        report = yield
        if self.current.status != "failed" and (call.when == "call" or not report.passed):
            status, reason = _outcome(report, call)
            self.current = replace(self.current, status=status, reason=reason)
        if call.when == "call" and self.current.status == "passed":
            counts = re.findall(r"- (\d+) passing", getattr(item, "hypothesis_statistics", ""))
            device = "GPU" if _gpu_allocations() > self.allocations else "CPU"
            self.current = replace(self.current, **item.stash.get(EARNED, {}))
            self.current = replace(
                self.current,
                detail="; ".join(dict.fromkeys(map(str, _properties(item, "detail")))),
                uses=tuple(str(name) for names in _properties(item, "uses") for name in names),
                warnings=tuple(str(text) for texts in _properties(item, "warnings") for text in texts),
                examples=sum(map(int, counts)) if counts else None,
                device=device if self.current.kind == "property" else None,
            )
        return report


def claims_of(item: pytest.Item) -> list[Any]:
    """The arguments of the test's `claim` markers."""
    return [claim for marker in item.iter_markers("claim") for claim in marker.args]


def causes(error: BaseException | None) -> Iterator[BaseException]:
    """An exception, the one that caused it, and so on."""
    while error is not None:
        yield error
        error = error.__cause__


def explain(error: BaseException) -> str:
    """An exception's message and notes, after the last line of the workspace that it came through."""
    if isinstance(error, pytest.fail.Exception):
        return str(error)
    message = "\n".join([f"{type(error).__name__}: {error}".removesuffix(": "), *getattr(error, "__notes__", ())])
    message = str(error) if isinstance(error, OutOfTime) else message
    frames = [(frame.filename, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
    if isinstance(error, SyntaxError) and error.filename:
        frames.append((error.filename, error.lineno))
    for filename, line in reversed(frames):
        if (file := workspace_path(Path(filename))).startswith(("derivations/", "impl/", "ops/", "tests/")):
            return f"{file}:{line}: {message}"
    return message


def _describe(item: pytest.Item) -> Evidence:
    marker = item.get_closest_marker("claim")
    kind = marker.kwargs.get("kind") if marker else None
    return Evidence(
        kind=next((known for known in PASSED_AS if known == kind), "property"),
        status="not run",
        claims=tuple(dict.fromkeys(map(str, claims_of(item)))),
        name=item.nodeid.partition("::")[2],
        file=workspace_path(item.path),
        line=(item.location[1] or 0) + 1,
    )


def _outcome(report: _Report, call: pytest.CallInfo[Any] | None) -> tuple[Status, str]:
    if report.passed:
        return "passed", ""
    if report.skipped:
        skipped = report.longrepr[2] if isinstance(report.longrepr, tuple) else "marked as expected to fail"
        return "not run", skipped.removeprefix("Skipped: ")
    if not (call and call.excinfo):
        return "failed", report.longreprtext
    if isinstance(report, pytest.CollectReport):  # pytest wraps the error that stopped the import
        *_, error = causes(call.excinfo.value)
        return "failed", f"it cannot be imported: {explain(error)}"
    return "failed", explain(call.excinfo.value)


def _properties(item: pytest.Item, name: str) -> list[Any]:
    return [value for key, value in item.user_properties if key == name]


def _gpu_allocations() -> int:
    """A count that grows whenever a test really uses a GPU."""
    torch = sys.modules.get("torch")
    return torch.cuda.memory_stats().get("allocation.all.allocated", 0) if torch and torch.cuda.is_initialized() else 0
