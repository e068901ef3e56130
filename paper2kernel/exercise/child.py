"""Grading in a process of its own, so that an endless loop or a hard crash in the answer ends only that."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from paper2kernel import workspace

from .catalogue import find
from .grader import grade, prepare
from .verdict import Finding, Verdict, out_of_time, own_lines

CPU_SECONDS = 10
"""What an answer may use, compilation included. Not wall time, so that a busy machine fails nobody."""

_MEMORY_BYTES = 4 << 30
_PATIENCE = 20  # an answer that waits uses no CPU: give up after this many times its limit, by the clock


def grade_in_child(name: str, file: Path, seconds: float = CPU_SECONDS) -> Verdict:
    environment = {**os.environ, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    with tempfile.TemporaryDirectory() as folder:
        result, log = Path(folder, "verdict.json"), Path(folder, "log")
        arguments = [workspace.root(), name, file, result, seconds]
        with log.open("wb") as errors, suppress(subprocess.TimeoutExpired):
            status = None
            status = subprocess.run(
                [sys.executable, "-P", "-m", __name__, *map(str, arguments)],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=errors,
                env=environment,
                timeout=60 + _PATIENCE * seconds,
            ).returncode
        if result.exists():
            finding, report = json.loads(result.read_bytes())
            return Verdict(Finding(finding), report)
        if status is None or status == -getattr(signal, "SIGXCPU", signal.SIGTERM):
            return _out_of_time(seconds, "")
        last_words = log.read_bytes()[-1500:].decode(errors="replace").strip()
        cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        return Verdict(Finding.CRASH, f"The process that ran your answer ended early ({cause}).\n{last_words}".strip())


def _out_of_time(seconds: float, place: str) -> Verdict:
    return out_of_time(f"{seconds:g} seconds of CPU time", place)


def _limit_resources(seconds: float) -> None:
    """For what the watchdog cannot stop: one long call that holds the interpreter, or a list that grows too fast."""
    with suppress(ImportError, ValueError, OSError):  # Windows has no limits, and a stricter one cannot be raised
        import resource

        limits = {
            resource.RLIMIT_CORE: 0,
            resource.RLIMIT_CPU: int(time.process_time() + seconds) + 2,
            resource.RLIMIT_DATA: _MEMORY_BYTES,
        }
        for kind, limit in limits.items():
            resource.setrlimit(kind, (limit, resource.getrlimit(kind)[1]))


def _main(root: str, name: str, answer: str, result: str, limit: str) -> None:
    workspace.activate(Path(root))
    exercise, file, seconds, finishing = find(name), Path(answer), float(limit), threading.Lock()

    def finish(verdict: Verdict) -> NoReturn:
        with finishing:
            Path(result).write_text(json.dumps([verdict.finding, verdict.report]), encoding="utf-8")
            os._exit(0)

    def watch(deadline: float, thread: int) -> None:
        while time.process_time() < deadline:
            time.sleep(0.05)
        finish(_out_of_time(seconds, own_lines(file, traceback.extract_stack(sys._current_frames()[thread]))))

    if refusal := prepare(exercise, file):
        finish(refusal)
    threading.Thread(target=watch, args=(time.process_time() + seconds, threading.get_ident()), daemon=True).start()
    _limit_resources(seconds)
    finish(grade(exercise, file))


if __name__ == "__main__":
    _main(*sys.argv[1:])
