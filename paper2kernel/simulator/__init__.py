"""Runs Triton kernels on the CPU by executing the compiler's own IR, on floats or on exact numbers."""

from .compiler.targets import Compiled, compile_for
from .errors import Location, OutOfBounds, SimulationError, Unsupported
from .numbers.terms import Terms
from .running.machine import simulate
from .traces.recording import Access, Launch, Layout, Trace, trace
from .verdicts.report import Report, Verdict
from .verdicts.runs import Scalar, padded
from .verdicts.verification import verify

__all__ = [
    "Access",
    "Compiled",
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
    "trace",
    "verify",
]
