"""What a result rests on besides its imports: the files that were read while it ran."""

import hashlib
import json
import os
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from paper2kernel import workspace
from paper2kernel.layout.fingerprint import code_digest, exists, imports_in, module_name, sources


class Read(NamedTuple):
    """A line of the log that `testing/plugin_reads.py` writes."""

    path: str  # within the workspace, or absolute
    how: str  # "read", "run" or "write"
    changed: int | None  # its `modified` at the time
    by: list[str]  # the workspace's modules on the stack, innermost first; then the one being checked


def modified(name: str) -> int | None:
    """When a file or folder last changed, if it exists."""
    try:
        return os.stat(workspace.root() / name).st_mtime_ns
    except (OSError, ValueError):
        return None


def digest(name: str) -> str:
    """A hash of a file's content, of what a Python file does, or of the names in a folder."""
    path = workspace.root() / name
    try:
        if path.is_dir():
            names = sorted(entry.name for entry in path.glob("[!.]*") if entry.name != "__pycache__")
            return hashlib.sha256(json.dumps(names).encode()).hexdigest()[:16]
        if not path.is_file():
            return "absent"
        status = path.stat()
        return _of_file(path, status.st_size, status.st_ctime_ns) if status.st_size > 2**20 else _hash(path)
    except (OSError, ValueError):
        return "unreadable"


@lru_cache(maxsize=256)
def _of_file(path: Path, size: int, changed: int) -> str:
    """Many modules may rest on one large file."""
    return _hash(path)


def _hash(path: Path) -> str:
    if path.suffix == ".py":
        return code_digest(path.read_bytes())[:16]
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def imported_by(files: Iterable[str]) -> set[str]:
    """These modules of the workspace, and those of it that their text imports, however indirectly."""
    root, names = workspace.root(), filter(exists, map(module_name, files))
    found = sources(*names, engine=True).items()
    return {path.relative_to(root).as_posix() for name, path in found if name.startswith(f"{workspace.__name__}.")}


def unforeseen(log: list[Read]) -> list[Read]:
    """The log, less what the checks wrote themselves, and less the imports that their text shows."""
    written = {read.path for read in log if read.how == "write"}
    imported = {reader: imported_by([reader]) for reader in {read.by[0] for read in log}}
    return [read for read in log if read.path not in written and read.path not in imported[read.by[0]]]


def behind(imported: set[str], log: list[Read]) -> dict[str, str]:
    """The digest of each path that a module's results rest on, beyond `imported`: itself and what it imports.

    What one module has read, it may keep for all that import it. So a read counts for all of them.
    """
    names = {name for file in imported for name in imports_in(workspace.root() / file)}
    reached, found = set(imported), dict[str, str]()

    def counts(read: Read) -> bool:
        # A helper that `sys.path` finds is run only once, for whichever module imports it first.
        is_helper = read.how == "run" and PurePosixPath(read.path.removesuffix("/__init__.py")).stem in names
        return is_helper or not reached.isdisjoint(read.by)

    pending = [read for read in log if read.path not in imported]
    while ready := list(filter(counts, pending)):
        pending = [read for read in pending if not counts(read)]
        for name, how, changed, _ in ready:
            path = workspace.root() / name
            if os.path.isabs(name) and not path.is_file():
                continue
            more = {name} | (imported_by([name]) if how == "run" and name not in reached else set())
            found |= {other: digest(other) for other in more - reached}
            reached |= more
            if changed != modified(name) and not path.is_dir():
                found[name] = "changed while it was checked"
    return dict(sorted(found.items()))
