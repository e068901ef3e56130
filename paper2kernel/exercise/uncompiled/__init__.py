"""Runs a kernel exercise with numpy alone, where there is no Triton: in a browser, on macOS and on Windows.

The answer's `import triton` and `import torch` get stand-ins. A kernel is read once, as Triton's compiler reads it, so
a mistake in a branch that never runs is still refused. Then it runs, and leaves the simulator's records of accesses.
"""

import builtins
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

from paper2kernel.simulator import Trace

from ..running import ANOTHER_FILE
from ..verdict import Finding, Rejected, quote
from .launching import recording
from .modules import MODULES
from .program import CompileError, lacking
from .tensors import Tensor, launcher_of, tensor

__all__ = ["NOTE", "Tensor", "launch", "loading", "tensor"]

NOTE = "Not compiled: numpy stood in for Triton. Triton's compiler may refuse more than this does."


def _import(name: str, scope: Any = None, local: Any = None, names: Sequence[str] = (), level: int = 0) -> ModuleType:
    package = name.partition(".")[0]
    if ".exercises.solutions" in name:  # it would import the real Triton
        raise Rejected(Finding.RULE, ANOTHER_FILE)
    if package not in MODULES:
        return __import__(name, scope, local, names, level)
    if name not in MODULES:
        raise lacking(f"the module {name}")
    return MODULES[name if names else package]


@contextmanager
def loading(module: ModuleType) -> Iterator[None]:
    """While the answer's file runs. Only that file gets the stand-ins."""
    vars(module)["__builtins__"] = vars(builtins) | {"__import__": _import}
    yield


def launch(launcher: Callable[[], object], file: Path, record: Trace) -> None:
    """Call a launcher, and add its launches to `record`."""
    try:
        with recording(record), launcher_of(file):
            launcher()
    except CompileError as error:
        places = (quote(file, line) for line in error.lines)
        raise Rejected(
            Finding.COMPILE, "\n".join([f"Triton would not compile your kernel: {error}", *places])
        ) from None
