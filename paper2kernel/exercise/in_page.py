"""What the page's worker calls. It has no processes or threads, so it stops an endless loop with a signal."""

import json
import linecache
import signal
import tempfile
import traceback
from collections.abc import Callable
from dataclasses import asdict
from hashlib import sha256
from importlib import import_module
from pathlib import Path
from types import FrameType

from paper2kernel.layout import limits

from .catalogue import find
from .grader import grade, prepare
from .verdict import Finding, Verdict, out_of_time, own_lines


class _Stopped(BaseException):
    """No `except Exception` in an answer catches it."""


def check(kind: str, name: str, text: str, seconds: float, start_clock: Callable[[], None]) -> str:
    """The verdict on an exercise or a theorem, as JSON. `seconds` after `start_clock()`, the worker sends SIGINT."""
    content = text.encode()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)

        def stop(number: int, frame: FrameType | None) -> None:
            stack = traceback.extract_stack(frame)
            raise _Stopped("".join(own_lines(file, stack) for file in folder.iterdir()))

        signal.signal(signal.SIGINT, stop)
        linecache.clearcache()
        try:
            if len(content) > limits.MIB:
                verdict = Verdict(Finding.NOT_RUN, "This is larger than 1 MiB, the most that the grader reads.")
            elif kind == "theorem":
                verdict = _theorem(name, text, folder, start_clock)
            else:
                verdict = _exercise(name, content, folder, start_clock)
        except _Stopped as stopped:
            verdict = out_of_time(f"{seconds:g} seconds", str(stopped))
    return json.dumps({**asdict(verdict), "digest": sha256(content).hexdigest()})


def _exercise(name: str, content: bytes, folder: Path, start_clock: Callable[[], None]) -> Verdict:
    exercise, file = find(name), folder / f"{name}.py"
    file.write_bytes(content)
    if refusal := prepare(exercise, file):
        return refusal
    start_clock()
    return grade(exercise, file)


def _theorem(id: str, text: str, folder: Path, start_clock: Callable[[], None]) -> Verdict:
    from . import rechecking

    import_module("paper2kernel.proof.checker")  # load sympy and z3 before the clock starts
    rechecking.find(id)
    start_clock()
    return rechecking.recheck(id, text, folder)
