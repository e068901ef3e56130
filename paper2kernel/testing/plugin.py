"""The pytest plugin: theorems become tests, tests name their claims, and hypothesis gets its profiles.

It imports neither pydantic, z3 nor torch, so that kernel tests run on a machine that has only what kernels need.
"""

import importlib
import importlib.util
import os
import re
import sys
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis.internal.conjecture import engine

from paper2kernel import layout, workspace
from paper2kernel.layout.fingerprint import module_name

from .plugin_earned import Earned
from .plugin_limits import TimeLimit, end_with_parent
from .plugin_log import EvidenceLog, causes, claims_of, explain
from .plugin_paths import workspace_path

if TYPE_CHECKING:
    from paper2kernel.proof import Declared

_OPTIONAL = ("triton", "z3")  # where one is not installed, whatever needs it is "not run"
_SHRINKING_SECONDS = 3  # hypothesis would spend five minutes on each failure


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("paper2kernel")
    group.addoption("--evidence-log", type=Path, metavar="DIR", help="internal to `paper2kernel check`")
    group.addoption("--evidence-for", metavar="SLUGS", help="internal to `paper2kernel check`")
    group.addoption("--evidence-seconds", type=float, help="internal to `paper2kernel check`")


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """Choose the workspace before a conftest.py can import from it, and under `check` start the log."""
    try:
        workspace.activate(workspace.find(early_config.rootpath) or workspace.root())
    except workspace.WorkspaceError as error:
        raise pytest.UsageError(str(error)) from None
    pytest.register_assert_rewrite(f"{workspace.__name__}.tests")
    options = early_config.known_args_namespace
    if options.evidence_log:
        early_config.pluginmanager.register(EvidenceLog(options.evidence_log, options.evidence_for.split(",")))
        if os.name == "posix":
            early_config.pluginmanager.register(TimeLimit(options.evidence_seconds))
            end_with_parent()


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", 'claim(*ids, kind="property"): the claims that this test is evidence for')
    config.addinivalue_line("markers", "gpu: needs a GPU, and is not run without one")
    tolerated = [HealthCheck.too_slow, HealthCheck.function_scoped_fixture]  # the simulator; record_property
    patient = settings(deadline=None, database=None, suppress_health_check=tolerated)
    phases = [Phase.explicit, Phase.generate, Phase.target, Phase.shrink]
    settings.register_profile(
        "quick", patient, max_examples=25, derandomize=True, phases=phases, report_multiple_bugs=False
    )
    settings.register_profile("deep", patient, max_examples=500, derandomize=False, print_blob=True)
    settings.load_profile("quick")  # hypothesis's own plugin then applies --hypothesis-profile
    if config.getoption("--hypothesis-profile", None) in (None, "quick"):
        engine.MAX_SHRINKING_SECONDS = _SHRINKING_SECONDS
    config.pluginmanager.register(Earned())


def pytest_ignore_collect(collection_path: Path, config: pytest.Config) -> bool | None:
    if slugs := config.getoption("evidence_for"):
        match workspace_path(collection_path).split("/"):
            case ["derivations" | "tests", name, *_] if name not in slugs.split(","):
                return True
    return None


@pytest.hookimpl(tryfirst=True)
def pytest_collect_directory(path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    """Keep pytest from importing the derivations' packages under a second name."""
    return pytest.Dir.from_parent(parent, path=path) if _is_derivation(path) else None


@pytest.hookimpl(wrapper=True)
def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> Generator[None, list[Any], list[Any]]:
    collectors = yield
    if file_path.suffix == ".py" and not file_path.name.startswith(".") and _is_derivation(file_path):
        return [Derivation.from_parent(parent, path=file_path)]
    return collectors


def _is_derivation(path: Path) -> bool:
    return workspace_path(path).split("/")[0] == "derivations"


class Derivation(pytest.File):
    """A module of `derivations/`."""

    def collect(self) -> Iterator[pytest.Item]:
        try:
            module = importlib.import_module(module_name(workspace_path(self.path)))
        except (Exception, SystemExit) as error:
            raise self.CollectError(f"cannot import {self.nodeid}: {explain(error)}") from error
        if proof := sys.modules.get("paper2kernel.proof"):  # a module that declares anything has imported it
            for declared in proof.declared_in(module):
                yield Theorem.from_parent(self, name=declared.name, declared=declared)


class Theorem(pytest.Item):
    """A theorem or an erratum, as a test."""

    def __init__(self, *, declared: "Declared", **arguments: Any) -> None:
        super().__init__(**arguments)
        self.declared = declared
        self.add_marker(pytest.mark.claim(*filter(None, [declared.claim]), kind=declared.kind))

    def runtest(self) -> None:
        established = self.declared.check()
        self.user_properties += [("uses", established["uses"]), ("detail", established["detail"])]
        self.user_properties.append(("warnings", [*established.get("assumes", ()), *established.get("warnings", ())]))

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        from paper2kernel.proof import ProofError

        if isinstance(excinfo.value, ProofError | pytest.fail.Exception):
            return str(excinfo.value)
        return super().repr_failure(excinfo, style="short")

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, self.declared.location[1] - 1, f"{self.name} ({self.declared.claim})"


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item: pytest.Item) -> None:
    problems = [layout.claim_problem(claim) for claim in claims_of(item)]
    for marker in () if isinstance(item, Theorem) else item.iter_markers("claim"):
        if not marker.args or marker.kwargs not in ({}, {"kind": "property"}, {"kind": "kernel"}):
            problems.append('write the marker as claim("slug.id", ...), with kind="kernel" for an exact check')
    if any(problems):
        where = f"{workspace_path(item.path)}:{(item.location[1] or 0) + 1}"
        pytest.fail("\n".join(f"{where}: {problem}" for problem in problems if problem), pytrace=False)
    if item.get_closest_marker("gpu") and not importlib.import_module("torch").cuda.is_available():
        pytest.skip("needs a GPU")


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report() -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
    report = yield
    _skip_for_missing_package(report, getattr(report, "call", None))
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(call: pytest.CallInfo[None]) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    _skip_for_missing_package(report, call)
    return report


def pytest_runtest_logreport(report: pytest.TestReport) -> None:
    """Correct what hypothesis says when it reaches our shorter limit on shrinking."""
    if engine.MAX_SHRINKING_SECONDS == _SHRINKING_SECONDS:
        complaint = re.compile(r"WARNING: Hypothesis has spent more than five minutes.*?for everyone\.", re.DOTALL)
        note = "Shrinking was cut short. The profile `deep` would go on."
        report.sections = [(title, complaint.sub(note, text)) for title, text in report.sections]


def _skip_for_missing_package(
    report: pytest.CollectReport | pytest.TestReport, call: pytest.CallInfo[Any] | None
) -> None:
    if not (report.failed and call and call.excinfo):
        return
    for error in causes(call.excinfo.value):
        package = (error.name or "").partition(".")[0] if isinstance(error, ImportError) else None
        if package in _OPTIONAL and not _installed(package):
            report.outcome = "skipped"
            report.longrepr = (report.fspath, 0, f"Skipped: needs {package}, which is not installed")


def _installed(package: str) -> bool:
    try:
        return importlib.util.find_spec(package) is not None
    except ImportError:
        return False
