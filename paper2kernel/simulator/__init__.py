"""Runs Triton kernels on the CPU by executing the compiler's own IR, on floats or on exact numbers."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .against.verification import verify_against
    from .compiler.targets import Compiled, compile_for
    from .errors import Location, OutOfBounds, SimulationError, Unsupported
    from .gpu.faults import Fault, Findings
    from .gpu.session import simulated_gpu
    from .numbers.terms import Terms
    from .running.machine import simulate
    from .traces.recording import Access, Launch, Layout, Trace, trace
    from .verdicts.report import Report, Verdict
    from .verdicts.runs import Scalar, padded
    from .verdicts.verification import verify

_HOMES = (  # of the names below, the lightest first
    ".errors",
    ".gpu.faults",
    ".traces.recording",
    ".running.machine",
    ".compiler.targets",
    ".gpu.session",
    ".numbers.terms",
    ".verdicts.report",
    ".verdicts.runs",
    ".verdicts.verification",
    ".against.verification",
)

__all__ = [
    "Access",
    "Compiled",
    "Fault",
    "Findings",
    "Launch",
    "Layout",
    "Location",
    "OutOfBounds",
    "Report",
    "Scalar",
    "SimulationError",
    "Terms",
    "Trace",
    "Unsupported",
    "Verdict",
    "compile_for",
    "padded",
    "simulate",
    "simulated_gpu",
    "trace",
    "verify",
    "verify_against",
]


def __getattr__(name: str) -> Any:
    """Import a name at its first use, so that the errors and the records of accesses need no torch or Triton."""
    for home in _HOMES if name in __all__ else ():
        if name in vars(module := import_module(home, __name__)):
            return getattr(module, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*globals(), *__all__]
