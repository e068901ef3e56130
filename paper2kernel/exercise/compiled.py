"""Runs a kernel exercise on Triton's compiler and the simulator. `uncompiled` has the same names, without either."""

import re
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from types import ModuleType

import numpy as np
import torch
import triton
from torch import Tensor

from paper2kernel.simulator import Trace, simulate, trace

from .cases import strides
from .launchers import OnlyLaunching
from .verdict import Finding, Rejected, quote

NOTE = ""


def tensor(array: np.ndarray) -> Tensor:
    """An array as a float32 tensor with the same strides."""
    return torch.empty_strided(array.shape, strides(array), dtype=torch.float32).copy_(torch.from_numpy(array))


def loading(module: ModuleType) -> AbstractContextManager[None]:
    """While the answer's file runs: it may end by trying its own launcher."""
    return simulate()


def launch(launcher: Callable[[], object], file: Path, record: Trace) -> None:
    """Call a launcher, and add its launches to `record`."""

    def confined() -> None:
        with OnlyLaunching(file):
            launcher()

    try:
        record.launches.extend(trace(confined).launches)
    except triton.CompilationError as error:
        raise Rejected(Finding.COMPILE, _compile_error(error, file)) from None
    except RuntimeError as error:  # two errors that Triton's compiler raises with no place
        if "Unsupported function referenced" in str(error):
            raise Rejected(Finding.COMPILE, f"Triton cannot compile your kernel: {error}") from None
        if "error encountered during parsing" in str(error):
            cause = "an argument has the wrong type. A `mask=`, for one, must be a comparison, such as `i < N`."
            raise Rejected(Finding.COMPILE, f"Triton cannot compile your kernel: {cause}") from None
        raise


def _compile_error(error: triton.CompilationError, file: Path) -> str:
    """Triton wraps an error once for each call, and counts lines from each `def`."""
    lines, places, message = file.read_text(encoding="utf-8", errors="replace").splitlines(), [], ""
    cause: BaseException | None = error
    while isinstance(cause, triton.CompilationError):
        message = cause.error_message or message
        heading = (cause.src or "").partition("\n")[0]
        if heading in lines and hasattr(cause.node, "lineno"):
            places.append(quote(file, lines.index(heading) + cause.node.lineno))
        cause = cause.__cause__
    message = re.sub(r"""^\w+\((['"])(.*)\1\)$""", r"\2", message).replace("\\n", "\n")
    return "\n".join([f"Triton cannot compile your kernel: {message}", *places])
