"""Run papers' theorems and tests under pytest, in other processes, and collect the evidence that they log."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from pydantic import TypeAdapter

from paper2kernel import layout, workspace
from paper2kernel.checking import reads, store
from paper2kernel.checking.evidence import Evidence, Stage, out_of_time, promised
from paper2kernel.checking.reads import Read
from paper2kernel.layout import signals
from paper2kernel.workspace import WorkspaceError

_CHECKS_PER_WORKER = 8  # below this, a second process spends longer importing torch than it saves
_MAX_WORKERS = 4  # each holds torch and compiles its own kernels
_GRACE = 4  # seconds past its limit for a check to stop by itself
_START = 30  # seconds for pytest to start, however short the limit
_EVIDENCE = TypeAdapter(Evidence)

Progress = Callable[[int, int, str], None]
"""Called now and then with the number of checks that have ended, their total, and the name of a running one."""


def run(slugs: Sequence[str], progress: Progress, time_limit: float) -> dict[str, dict[str, store.Checked]]:
    """The evidence of each paper's modules. Sources are hashed first, so an edit made meanwhile leaves it stale."""
    files = {slug: layout.evidence_files(slug) for slug in slugs}
    hashes = {file: store.source_hash(file) for group in files.values() for file in group}
    checks = sum(len(promised(file)) for file in hashes)
    logged, read = _pytest(slugs, checks, progress, time_limit) if hashes else ([], [])
    read = reads.unforeseen(read)

    def checked(file: str) -> store.Checked:
        behind = reads.behind(reads.imported_by(store.with_conftests(file)), read)
        return store.Checked(fingerprint=hashes[file], evidence=_of_module(file, logged), reads=behind)

    return {slug: {file: checked(file) for file in group} for slug, group in files.items()}


def _of_module(file: str, logged: list[Evidence]) -> list[Evidence]:
    """A module's checks. If it, or a folder above it, did not load, that counts against each claim that it names."""
    checks = [evidence for evidence in logged if evidence.name and evidence.file == file]
    wholes = [evidence for evidence in logged if not evidence.name and Path(file).is_relative_to(evidence.file)]
    trouble = next((whole for whole in wholes if whole.status != "passed"), None)
    if trouble is None and (wholes or checks):
        return checks
    status, reason = (trouble.status, trouble.reason) if trouble else ("not run", "pytest did not reach this file")
    lost = promised(file) or ([replace(trouble, file=file)] if trouble else [])
    return checks + [replace(evidence, status=status, reason=reason) for evidence in lost]


class _Log:
    """Follows the files that the plugin writes, one for each process."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.offsets: dict[Path, int] = {}
        self.latest: dict[tuple[str, str], tuple[int, Evidence]] = {}
        self.running: dict[int, tuple[float, Evidence]] = {}  # by process: since when, and what
        self.last_heard = time.monotonic()

    def catch_up(self) -> None:
        for path in self.folder.glob("*.jsonl"):
            with path.open("rb") as file:
                file.seek(self.offsets.get(path, 0))
                *lines, unfinished = file.read().split(b"\n")
                self.offsets[path] = file.tell() - len(unfinished)
            for entry in map(json.loads, lines):
                self.note(int(path.stem), entry.pop("stage"), _EVIDENCE.validate_python(entry))

    def note(self, process: int, stage: int, evidence: Evidence) -> None:
        self.last_heard, key = time.monotonic(), (evidence.file, evidence.name)
        if key not in self.latest or stage >= self.latest[key][0]:
            self.latest[key] = stage, evidence
        self.running.pop(process, None)
        if stage == Stage.STARTED:
            self.running[process] = self.last_heard, evidence

    def report(self, progress: Progress) -> None:
        stages = [stage for stage, evidence in self.latest.values() if evidence.name]
        running = (evidence.name or evidence.file for _, evidence in self.running.values())
        progress(stages.count(Stage.ENDED), len(stages), next(running, ""))

    def reads(self) -> list[Read]:
        texts = (path.read_bytes() for path in self.folder.glob("*.reads"))
        return [Read(*json.loads(line)) for text in texts for line in text.split(b"\n")[:-1]]


def _pytest(
    slugs: Sequence[str], checks: int, progress: Progress, time_limit: float
) -> tuple[list[Evidence], list[Read]]:
    """The evidence that was logged, and what was read."""
    with tempfile.TemporaryDirectory(prefix="paper2kernel-") as name:
        folder = Path(name)
        log = _Log(folder)
        with _started(_command(slugs, checks, folder, time_limit), folder) as process:
            is_stuck = _follow(process, log, progress, time_limit)
        log.catch_up()
        log.report(progress)
        logged = [evidence for _, evidence in log.latest.values()]
        is_whole = bool(logged) and all(stage == Stage.ENDED for stage, _ in log.latest.values())
        is_orderly = is_whole if is_stuck else process.returncode in (0, 5)  # 5: no tests
        if not is_orderly and all(evidence.status != "failed" for evidence in logged):
            tail = (folder / "output").read_text(errors="replace").strip().splitlines()[-30:]
            stuck = "pytest ran past --time-limit outside any check, as in a conftest.py, and was stopped."
            raise WorkspaceError(
                "\n".join([stuck if is_stuck else f"pytest stopped with status {process.returncode}:", *tail])
            )
        return logged, log.reads()


@contextmanager
def _started(command: list[str], folder: Path) -> Iterator[subprocess.Popen[bytes]]:
    """pytest, in a process group of its own. However the block ends, so does all that is in the group."""
    with (folder / "output").open("wb") as output:
        process = subprocess.Popen(
            command,
            cwd=workspace.root(),
            env=_environment(folder),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        yield process
    finally:
        with signals.held_back():
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL) if os.name == "posix" else process.kill()
            process.wait()


def _follow(process: subprocess.Popen[bytes], log: _Log, progress: Progress, time_limit: float) -> bool:
    """Wait for pytest, and kill a worker that its own alarm has not stopped. Returns whether pytest is stuck."""
    try:
        while not _ended(process):
            log.catch_up()
            log.report(progress)
            for worker, (since, evidence) in list(log.running.items()):
                if not _is_in_group(worker, process):  # it has died, and is on record as such
                    del log.running[worker]
                elif time.monotonic() - since > time_limit + _GRACE:
                    log.note(worker, Stage.ENDED, replace(evidence, reason=out_of_time(time_limit)))
                    if not evidence.name:  # an import: the next worker would hang there too
                        return True
                    with suppress(ProcessLookupError):
                        os.kill(worker, getattr(signal, "SIGKILL", signal.SIGTERM))
            if time.monotonic() - log.last_heard > max(time_limit, _START) + 2 * _GRACE:
                return True
    except (KeyboardInterrupt, SystemExit):
        log.catch_up()
        places = [f"{evidence.name} at {evidence.where}".removeprefix(" at ") for _, evidence in log.running.values()]
        print(f"Stopped{' while running ' * bool(places)}{', '.join(places)}. Nothing was stored.", file=sys.stderr)
        raise
    return False


def _is_in_group(worker: int, leader: subprocess.Popen[bytes]) -> bool:
    try:
        return os.name != "posix" or os.getpgid(worker) == leader.pid
    except ProcessLookupError:
        return False


def _ended(process: subprocess.Popen[bytes]) -> bool:
    try:
        process.wait(timeout=0.2)
    except subprocess.TimeoutExpired:
        return False
    return True


def _command(slugs: Sequence[str], checks: int, log: Path, time_limit: float) -> list[str]:
    root = workspace.root()
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    workers = min(cores, _MAX_WORKERS, checks // _CHECKS_PER_WORKER) if find_spec("xdist") else 1
    (log / "pytest.ini").touch()  # what a check means must not depend on anyone's pytest settings
    return [
        *(sys.executable, "-P", "-m", "pytest", "-c", str(log / "pytest.ini"), "-q", "--tb=line"),
        *(f"--rootdir={root}", f"--confcutdir={root}", "--import-mode=importlib", "--continue-on-collection-errors"),
        *("-p", "paper2kernel.testing.plugin", "-p", "no:cacheprovider"),
        *(f"--evidence-log={log}", f"--evidence-for={','.join(slugs)}", f"--evidence-seconds={time_limit}"),
        *((f"--numprocesses={workers}", "--dist=worksteal") if workers > 1 else ()),
        *(part for part in ("derivations", "tests") if (root / part).is_dir()),
    ]


def _environment(scratch: Path) -> dict[str, str]:
    environment = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", **os.environ}
    environment.pop("PYTEST_ADDOPTS", None)
    environment["HYPOTHESIS_STORAGE_DIRECTORY"] = str(scratch / "hypothesis")
    if workspace.is_installed() and not sys.dont_write_bytecode:
        environment["PYTHONPYCACHEPREFIX"] = str(workspace.state_folder() / "bytecode")
    return environment
