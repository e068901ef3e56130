"""What `check` found, kept in a file per paper, each module's evidence with a hash of the sources behind it."""

import os
from dataclasses import replace
from pathlib import Path, PurePosixPath

from pydantic import BaseModel, ValidationError

from paper2kernel import workspace
from paper2kernel.checking import reads
from paper2kernel.checking.evidence import Evidence, promised
from paper2kernel.layout import limits
from paper2kernel.layout.fingerprint import fingerprint, module_name
from paper2kernel.workspace import WorkspaceError

FORMAT = 1


class Checked(BaseModel):
    """The evidence of one derivation or test module."""

    fingerprint: str
    evidence: list[Evidence]
    reads: dict[str, str] = {}  # the digest of each file that it rests on and does not import


class _File(BaseModel):
    format: int
    modules: dict[str, Checked]


def source_hash(file: str) -> str:
    """The hash of everything that decides a module's evidence: what it imports, its conftest.py files, the plugin."""
    return fingerprint(*map(module_name, with_conftests(file)), engine=True) + fingerprint(*_PLUGIN)


def with_conftests(file: str) -> list[str]:
    conftests = (str(folder / "conftest.py") for folder in PurePosixPath(file).parents)
    return [file, *(conftest for conftest in conftests if (workspace.root() / conftest).is_file())]


_PLUGIN = [f"paper2kernel.testing.plugin{part}" for part in ("", "_earned", "_log", "_missing", "_reads")]


def read(slug: str) -> dict[str, Checked]:
    """A paper's stored evidence by module. A missing or damaged file holds none: the next `check` writes it again."""
    path = _path(slug)
    try:
        data = limits.read_json(path)
        if data["format"] > FORMAT:
            raise WorkspaceError(
                f"{path} has format {data['format']}, and this version of paper2kernel reads format {FORMAT}: "
                "upgrade paper2kernel, or delete the file"
            )
        return _File.model_validate(data).modules
    except (OSError, ValueError, KeyError, TypeError, ValidationError):
        return {}


def write(slug: str, modules: dict[str, Checked]) -> None:
    """Replace a paper's stored evidence in one step, so that a reader never sees half of it."""
    path = _path(slug)
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(f".{os.getpid()}.tmp")
    draft.write_text(_File(format=FORMAT, modules=modules).model_dump_json(indent=1), encoding="utf-8")
    draft.replace(path)


def current(file: str, checked: Checked | None) -> list[Evidence]:
    """A module's evidence as it stands today: as stored, or stale, or not run."""
    if checked is None:
        return [replace(evidence, reason="`paper2kernel check` has not run it yet") for evidence in promised(file)]
    changed = (name for name, digest in checked.reads.items() if reads.digest(name) != digest)
    cause = "its sources" if checked.fingerprint != source_hash(file) else next(changed, None)
    if cause is None:
        return checked.evidence
    reason = f"{cause} changed after the last `paper2kernel check`"
    stale = [replace(evidence, status="stale", reason=reason, caveats=()) for evidence in checked.evidence]
    known = {(evidence.kind, claim) for evidence in stale for claim in evidence.claims}
    added = (
        replace(new, claims=tuple(c for c in new.claims if (new.kind, c) not in known)) for new in current(file, None)
    )
    return stale + [evidence for evidence in added if evidence.claims]


def _path(slug: str) -> Path:
    return workspace.state_folder() / "results" / f"{slug}.json"
