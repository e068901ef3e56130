"""Running suites. A suite is a module in `benchmarks/suites/` with `CLAIMS`, `SOURCES` and `cases()`."""

from datetime import UTC, datetime
from importlib import import_module
from importlib.metadata import version

import torch
from rich.console import Console

from paper2kernel import workspace
from paper2kernel.layout.fingerprint import fingerprint

from .case import measure
from .records import FORMAT, Record, Row


def run_suite(name: str, rounds: int, console: Console) -> Record:
    """Measure every case of a suite, and print each as it ends."""
    module = f"{workspace.__name__}.benchmarks.suites.{name}"
    suite = import_module(module)
    sources = [module, *suite.SOURCES]
    measured = fingerprint(*sources)
    torch.manual_seed(0)
    rows = []
    with console.status(f"Measuring {name}"):
        for case in suite.cases():
            rows.append(measure(case, rounds))
            console.print(_summary(rows[-1]), markup=False, highlight=False, soft_wrap=True)
    now = datetime.now(UTC).isoformat(timespec="seconds")
    return Record(FORMAT, name, list(suite.CLAIMS), now, *_machine(), sources, measured, rows)


def _machine() -> tuple[str, dict[str, str]]:
    versions = {"torch": str(torch.__version__), "triton": version("triton")}
    return torch.cuda.get_device_name(), versions | {"cudnn": str(torch.backends.cudnn.version())}


def _summary(row: Row) -> str:
    shape = " ".join(f"{key}={value}" for key, value in row.shape.items())
    factor, unit = (2**-20, "MiB") if row.unit == "bytes" else (1e6, "µs")
    figures = [f"{name} {row.median(name) * factor:,.1f}" for name in sorted(row.samples, key=row.median)]
    return f"  {shape} [{unit}]: " + " | ".join([*figures, *(f"{name}: {why}" for name, why in row.absent.items())])
