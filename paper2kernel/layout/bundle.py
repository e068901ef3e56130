"""The bundled workspace's files, and what a copy remembers of them. Needs only the standard library."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from paper2kernel import workspace
from paper2kernel.workspace import WorkspaceError

from . import limits

LAYOUT = 2
"""Raise it when the engine can no longer run a copy of the previous one. That copy is then told to `upgrade`."""

MANIFEST = "workspace.json"

_PARTS = (
    *("papers", "derivations", "impl", "ops", "oracles", "tests", "docs"),
    *("foundations", "exercises", "benchmarks", "planted", "surveys"),
    *("mkdocs.yml", "pytest.ini"),
)
_FORWARDER = "tests/engine/simulator/planted"  # the first release documents a command by this path
_FIRST_RELEASE = Path(__file__).with_name("first_release.json")  # its `init` wrote no manifest


@dataclass(frozen=True)
class Manifest:
    """Which release a workspace's files came from."""

    layout: int
    files: dict[str, str] = field(default_factory=dict)  # the digest of each, as we wrote it; a clone lists none
    behind: list[str] = field(default_factory=list)  # edited files of which we have since changed our version
    pending: dict[str, list[str]] = field(default_factory=dict)  # what an unfinished `upgrade` may have written

    def encoded(self) -> bytes:
        return json.dumps(asdict(self), indent=1).encode() + b"\n"


def bundled_files() -> list[str]:
    """The files of the bundled workspace: what the wheel carries and `init` copies."""
    root = workspace.BUNDLED
    files = (path.relative_to(root) for part in _PARTS for path in (root / part, *(root / part).rglob("*")))
    return sorted(
        file.as_posix()
        for file in files
        if (root / file).is_file()
        and (not file.is_relative_to("tests/engine") or file.is_relative_to(_FORWARDER))
        and not any(part == "__pycache__" or part.startswith(".") for part in file.parts if part != ".nav.yml")
    )


def digest(content: bytes) -> str:
    """Line ends do not count: git changes them on Windows."""
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()[:16]


def manifest(root: Path) -> Manifest | None:
    """That of a copy or a clone. A workspace that was made by hand has none."""
    path = root / MANIFEST
    if not path.exists():
        first = json.loads(_FIRST_RELEASE.read_bytes())
        ours = (file for file in first if file.startswith("impl/") and (root / file).is_file())
        return Manifest(1, first) if any(digest((root / f).read_bytes()) == first[f] for f in ours) else None
    try:
        data = limits.read_json(path)
        if data["layout"] > LAYOUT:
            raise WorkspaceError(
                f"the workspace {root} has layout {data['layout']}, and this version of paper2kernel knows layout "
                f"{LAYOUT}: install a newer paper2kernel"
            )
        lists = dict(data.get("files", {})), list(data.get("behind", [])), dict(data.get("pending", {}))
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise WorkspaceError(f"{path} cannot be read ({error!r}): restore it from your backup or history") from None
    return Manifest(data["layout"], *lists)


def require_current(root: Path) -> None:
    """Refuse a workspace that this engine cannot run."""
    if found := manifest(root):
        if found.pending:
            raise WorkspaceError(f"the upgrade of {root} was interrupted: run `paper2kernel upgrade` there again")
        if found.layout < LAYOUT:
            raise WorkspaceError(
                f"the workspace {root} was made by an earlier paper2kernel: run `paper2kernel upgrade` there. "
                "Your own files and edits are kept, and `--dry-run` shows what would change"
            )


def behind() -> list[str]:
    """The edited files of the workspace in use that an upgrade has left at an earlier release."""
    found = manifest(workspace.root())
    return found.behind if found else []
