"""`pytest --simulate`: a test suite that was written for a GPU runs on the simulated one.

pytest loads this wherever paper2kernel is installed, so without the option it imports and changes nothing.
"""

import importlib.util
from collections.abc import Generator
from contextlib import ExitStack
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from paper2kernel.simulator import Findings


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("paper2kernel")
    group.addoption("--simulate", action="store_true", help="run GPU code on the CPU; a kernel's fault fails its test")
    group.addoption("--simulate-limit", type=int, metavar="ELEMENTS", help="that one simulated launch may move")


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """Start before a conftest.py can ask about the GPU."""
    options = early_config.known_args_namespace
    if options.simulate:
        if importlib.util.find_spec("triton") is None:
            raise pytest.UsageError("--simulate needs triton, which is not installed (it exists for Linux only)")
        from paper2kernel.simulator.gpu.session import LIMIT, simulated_gpu

        stack = ExitStack()
        early_config.add_cleanup(stack.close)
        findings = stack.enter_context(simulated_gpu(options.simulate_limit or LIMIT))
        early_config.pluginmanager.register(_Faults(findings))


class _Faults:
    """Hands each fault to the test, the fixture or the import that caused it."""

    def __init__(self, findings: "Findings") -> None:
        self._findings = findings

    def _take(self) -> str:
        text = "\n".join(map(str, self._findings.faults))
        self._findings.faults.clear()
        return text

    def _blame(self, report: pytest.TestReport | pytest.CollectReport) -> None:
        if (faults := self._take()) and report.failed:
            report.sections.append(("Faults of its kernels", faults))
        elif faults and not (report.skipped and hasattr(report, "wasxfail")):
            report.outcome, report.longrepr = "failed", faults

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        self._blame(report := (yield))
        return report

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self) -> Generator[None, None, None]:
        yield
        if faults := self._take():  # raised here, so that `xfail` can expect it
            pytest.fail(faults, pytrace=False)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        self._blame(report := (yield))
        return report

    def pytest_report_header(self) -> str:
        return "GPU: simulated by paper2kernel"

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        for note in self._findings.notes:
            terminalreporter.line(f"note: {note}")
