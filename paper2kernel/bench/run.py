"""Running suites. A suite is a module in `benchmarks/suites/` with `CLAIMS` and `cases()`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from importlib import import_module
from importlib.metadata import version
from types import ModuleType
from typing import Any

import torch
from rich.console import Console

from paper2kernel import workspace
from paper2kernel.layout.fingerprint import exists, fingerprint, sources
from paper2kernel.simulator.pretend import properties_of_this_gpu

from . import freshness, host_code
from .case import Case, measure
from .records import FORMAT, Record, Row
from .steps import Steps, launches, noting_launches, watched


def rehearse(names: Sequence[str]) -> dict[str, dict[str, Any]]:
    """Each suite's rehearsal for this GPU. It comes before any timing, which it would disturb."""
    card = properties_of_this_gpu()
    return dict(zip(names, freshness.rehearsals([(name, card, None) for name in names]), strict=True))


def run_suite(name: str, rounds: int, console: Console, answer: Mapping[str, Any] | None = None) -> Record:
    """Measure every case of a suite, and print each as it ends. `answer` is its rehearsal, if that has been done."""
    answer = answer or rehearse([name])[name]
    suite = import_module(f"{workspace.__name__}.benchmarks.suites.{name}")
    roots, card = sources_of(suite), properties_of_this_gpu()
    measured = fingerprint(*roots)
    torch.manual_seed(0)
    rows, launched, python = [], [], set[str]()
    with console.status(f"Measuring {name}"):
        for case in suite.cases():
            rows.append(measure(case, rounds))
            console.print(_summary(rows[-1]), markup=False, highlight=False, soft_wrap=True)
            launched.append(_watch(case, card, python))
    if list(map(launches, answer.get("ran", ()))) == launched:
        rows = [replace(row, steps=steps) for row, steps in zip(rows, answer.get("ran", ()), strict=True)]
    else:
        why = answer.get("obstacle") or answer.get("difference") or "it launches other kernels there"
        warning = f"warning: {name} cannot be rehearsed without a GPU ({why}), so any edit will make its record stale"
        console.print(warning, markup=False, highlight=False, soft_wrap=True)
    now = datetime.now(UTC).isoformat(timespec="seconds")
    return Record(FORMAT, name, list(suite.CLAIMS), now, *_machine(), roots, measured, rows, card, sorted(python))


def sources_of(suite: ModuleType) -> list[str]:
    """Modules whose imports cover all of the workspace that a suite reaches, through the engine's names too."""
    roots = [suite.__name__, *filter(exists, getattr(suite, "SOURCES", ()))]
    for name in sorted(sources(*roots, engine=True)):
        if name.startswith(f"{workspace.__name__}.") and name not in sources(*roots):
            roots.append(name)
    return roots


def _watch(case: Case, card: dict[str, Any], python: set[str]) -> dict[str, list[str]] | None:
    """Each of our contestants' real launches. If the figure is the host's, the functions that ran join `python`."""
    if torch.version.hip:
        return None
    steps, launched = Steps(), {}
    for name, prepare in watched(case).items():
        call = prepare()
        if case.unit == "host_seconds":
            python |= host_code.run_by(call)
        with torch.autograd.set_multithreading_enabled(False), noting_launches(steps, card, run=True):
            call()
        launched[name] = steps.take()
    return launches(launched)


def _machine() -> tuple[str, dict[str, str]]:
    versions = {"torch": str(torch.__version__), "triton": version("triton")}
    return torch.cuda.get_device_name(), versions | {"cudnn": str(torch.backends.cudnn.version())}


def _summary(row: Row) -> str:
    shape = " ".join(f"{key}={value}" for key, value in row.shape.items())
    factor, unit = (2**-20, "MiB") if row.unit == "bytes" else (1e6, "µs")
    figures = [f"{name} {row.median(name) * factor:,.1f}" for name in sorted(row.samples, key=row.median)]
    return f"  {shape} [{unit}]: " + " | ".join([*figures, *(f"{name}: {why}" for name, why in row.absent.items())])
