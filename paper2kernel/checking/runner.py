"""Run papers' theorems and tests under pytest, in other processes, and collect the evidence that they log."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from pydantic import TypeAdapter

from paper2kernel import layout, workspace
from paper2kernel.checking import store
from paper2kernel.checking.evidence import Evidence, Stage, promised
from paper2kernel.workspace import WorkspaceError

_CHECKS_PER_WORKER = 8  # below this, a second process spends longer importing torch than it saves
_MAX_WORKERS = 4  # each holds torch and compiles its own kernels
_EVIDENCE = TypeAdapter(Evidence)

Progress = Callable[[int, int, str], None]
"""Called now and then with the number of checks that have ended, their total, and the name of a running one."""


def run(slugs: Sequence[str], progress: Progress) -> dict[str, dict[str, store.Checked]]:
    """The evidence of each paper's modules. Sources are hashed first, so an edit made meanwhile leaves it stale."""
    files = {slug: layout.evidence_files(slug) for slug in slugs}
    hashes = {file: store.source_hash(file) for group in files.values() for file in group}
    logged = _pytest(slugs, sum(len(promised(file)) for file in hashes), progress) if hashes else []
    return {
        slug: {file: store.Checked(fingerprint=hashes[file], evidence=_of_module(file, logged)) for file in group}
        for slug, group in files.items()
    }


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
    """Follows the files that the plugin writes."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.offsets: dict[Path, int] = {}
        self.latest: dict[tuple[str, str], tuple[int, Evidence]] = {}

    def catch_up(self) -> None:
        for path in self.folder.glob("*.jsonl"):
            with path.open("rb") as file:
                file.seek(self.offsets.get(path, 0))
                *lines, unfinished = file.read().split(b"\n")
                self.offsets[path] = file.tell() - len(unfinished)
            for entry in map(json.loads, lines):
                stage, evidence = entry.pop("stage"), _EVIDENCE.validate_python(entry)
                key = evidence.file, evidence.name
                if key not in self.latest or stage >= self.latest[key][0]:
                    self.latest[key] = stage, evidence

    def report(self, progress: Progress) -> None:
        stages = [stage for stage, evidence in self.latest.values() if evidence.name]
        running = (evidence.name or evidence.file for stage, evidence in self.latest.values() if stage == Stage.STARTED)
        progress(stages.count(Stage.ENDED), len(stages), next(running, ""))


def _pytest(slugs: Sequence[str], checks: int, progress: Progress) -> list[Evidence]:
    with tempfile.TemporaryDirectory(prefix="paper2kernel-") as name:
        folder = Path(name)
        log = _Log(folder)
        command = _command(slugs, checks, folder)
        with (folder / "output").open("wb") as output:
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            process = subprocess.Popen(command, cwd=workspace.root(), env=_environment(folder), **streams)  # type: ignore[call-overload]
        try:
            while not _ended(process):
                log.catch_up()
                log.report(progress)
        finally:
            process.terminate()
            process.wait()
        log.catch_up()
        log.report(progress)
        logged = [evidence for _, evidence in log.latest.values()]
        if process.returncode not in (0, 5) and all(evidence.status != "failed" for evidence in logged):  # 5: no tests
            tail = (folder / "output").read_text(errors="replace").strip().splitlines()[-30:]
            raise WorkspaceError("\n".join([f"pytest stopped with status {process.returncode}:", *tail]))
        return logged


def _ended(process: subprocess.Popen[bytes]) -> bool:
    try:
        process.wait(timeout=0.2)
    except subprocess.TimeoutExpired:
        return False
    return True


def _command(slugs: Sequence[str], checks: int, log: Path) -> list[str]:
    root = workspace.root()
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    workers = min(cores, _MAX_WORKERS, checks // _CHECKS_PER_WORKER) if find_spec("xdist") else 1
    (log / "pytest.ini").touch()  # what a check means must not depend on anyone's pytest settings
    return [
        *(sys.executable, "-P", "-m", "pytest", "-c", str(log / "pytest.ini"), "-q", "--tb=line"),
        *(f"--rootdir={root}", f"--confcutdir={root}", "--import-mode=importlib", "--continue-on-collection-errors"),
        *("-p", "paper2kernel.testing.plugin", "-p", "no:cacheprovider"),
        *(f"--evidence-log={log}", f"--evidence-for={','.join(slugs)}"),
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
