"""Whether a record still describes the code: it does until what ran has changed.

If no source has changed, that settles it. Otherwise the suite is rehearsed without a GPU, and the answer is stored.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from paper2kernel import workspace
from paper2kernel.layout.fingerprint import fingerprint
from paper2kernel.workspace import WorkspaceError

from . import host_code

if TYPE_CHECKING:
    from .records import Record

_SECONDS_A_SUITE = 300


class Freshness(NamedTuple):
    state: Literal["fresh", "stale", "unknown"]
    reason: str = ""


_known: dict[str, Freshness] = {}


def of(records: Sequence["Record"]) -> list[Freshness]:
    """Each record's freshness. Those that need a rehearsal share one process."""
    found = list(map(_without_rehearsal, records))
    open_ = {index: record for index, record in enumerate(records) if found[index] is None}
    keys = {index: _key(record) for index, record in open_.items()}  # first, so that an edit meanwhile is not missed
    answers = rehearsals([(record.suite, record.card, [row.steps for row in record.rows]) for record in open_.values()])
    for (index, record), answer in zip(open_.items(), answers, strict=True):
        if "obstacle" in answer:
            found[index] = _known[keys[index]] = Freshness("unknown", answer["obstacle"])
        else:
            verdict = Freshness("stale" if answer["difference"] else "fresh", answer["difference"])
            found[index] = _known[keys[index]] = verdict
            with suppress(OSError):
                _file(record).parent.mkdir(parents=True, exist_ok=True)
                _file(record).write_text(json.dumps({keys[index]: verdict}), encoding="utf-8")
    return [freshness for freshness in found if freshness]


def _without_rehearsal(record: "Record") -> Freshness | None:
    try:
        if fingerprint(*record.sources) == record.fingerprint:
            return Freshness("fresh")
        if not all(row.steps for row in record.rows) or not record.rows:
            return Freshness("stale", "its source has changed, and it does not say what ran")
        if not set(record.host_code) <= host_code.defined_in(record.sources):
            return Freshness("stale", "the Python that it timed has changed")
    except WorkspaceError as error:
        return Freshness("stale", str(error))
    for package in ("triton", "torch"):
        measured = record.versions.get(package, "").partition("+")[0]
        if (installed := _release(package)) != measured:
            here = f"this is {installed}" if installed else "it is not installed"
            return Freshness("unknown", f"its source has changed, and comparing needs {package} {measured}; {here}")
    key = _key(record)
    with suppress(OSError, ValueError, KeyError, TypeError):
        return _known.get(key) or Freshness(*json.loads(_file(record).read_bytes())[key])
    return None


def _release(package: str) -> str | None:
    try:
        return version(package).partition("+")[0]
    except PackageNotFoundError:
        return None


def _key(record: "Record") -> str:
    sources = fingerprint(*record.sources, f"{__package__}.rehearsal", engine=True)
    return f"{record.suite} {record.time} {record.fingerprint} {sources}"


def _file(record: "Record") -> Path:
    return workspace.state_folder() / "freshness" / f"{Path(record.suite).name}.json"


def rehearsals(questions: Sequence[object]) -> list[dict[str, Any]]:
    """The answers of `rehearsal.py` to each (suite, card, the steps expected or None)."""
    if not questions:
        return []
    with tempfile.TemporaryDirectory(prefix="paper2kernel-") as folder:
        file = Path(folder, "questions.json")
        file.write_text(json.dumps(questions), encoding="utf-8")
        command = [sys.executable, "-P", "-m", f"{__package__}.rehearsal", str(workspace.root()), str(file)]
        environment = os.environ | {"CUDA_VISIBLE_DEVICES": "", "TRITON_INTERPRET": "0"}
        limit = _SECONDS_A_SUITE * len(questions)
        try:
            subprocess.run(command, env=environment, capture_output=True, check=True, timeout=limit)
        except subprocess.TimeoutExpired:
            return [{"obstacle": f"rehearsing its suite took over {limit} s"}] * len(questions)
        except subprocess.CalledProcessError as error:
            last = error.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            return [{"obstacle": f"the rehearsal of its suite died: {last or error.returncode}"}] * len(questions)
        return json.loads(file.read_bytes())
