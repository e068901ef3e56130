"""A learner's folder: a plain Python file for each answer, and one file of progress beside them."""

import hashlib
import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from paper2kernel import workspace
from paper2kernel.layout import limits
from paper2kernel.workspace import WorkspaceError

FORMAT = 1
PROGRESS = "paper2kernel-progress.json"
_FIELDS = {"hints": int, "saw_solution": bool, "passed": str}  # passed: the SHA-256 of the answer that did


class Answers:
    """The nearest folder of answers at or above `start`. If there is none, the first write makes one."""

    def __init__(self, start: Path) -> None:
        nearby = (folder for parent in (start, *start.parents) for folder in (parent, parent / "answers"))
        new = start if start.name == "answers" else (workspace.find(start) or start) / "answers"
        self.folder = next((folder for folder in nearby if os.path.isfile(folder / PROGRESS)), new)
        self._progress = self._read()

    def file(self, name: str) -> Path:
        return self.folder / f"{name}.py"

    def latest(self, names: Iterable[str]) -> str | None:
        """The answer that was saved last."""
        started = [name for name in names if self.file(name).is_file()]
        return max(started, key=lambda name: self.file(name).stat().st_mtime_ns, default=None)

    def create(self, name: str, text: str) -> bool:
        """Write a starting point, unless the file exists. Returns whether it did."""
        self.record(name)
        try:
            with self.file(name).open("x", encoding="utf-8") as file:
                file.write(text)
        except FileExistsError:
            return False
        except OSError as error:
            raise WorkspaceError(f"cannot create {self.file(name)}: {error.strerror}") from None
        return True

    def digest(self, name: str) -> str:
        try:
            return hashlib.sha256(limits.read(self.file(name), limits.MIB)).hexdigest()
        except limits.PastLimit as error:
            raise WorkspaceError(f"{self.file(name)} {error}") from None
        except OSError as error:
            raise WorkspaceError(f"cannot read {self.file(name)}: {error.strerror}") from None

    def entry(self, name: str) -> dict[str, Any]:
        return self._progress["exercises"].get(name, {})

    def status(self, name: str) -> str:
        passed, exists = self.entry(name).get("passed"), self.file(name).is_file()
        if passed:
            return "edited since it passed" if exists and passed != self.digest(name) else "passed"
        return "started" if exists else ""

    def record(self, name: str, **changes: int | str) -> None:
        """Change an entry. All else stays as it is on disk now, what this version does not know included."""
        self._progress = self._read()
        self._progress["exercises"].setdefault(name, {}).update(changes)
        draft = self.folder / f".{PROGRESS}.{os.getpid()}"
        try:
            self.folder.mkdir(exist_ok=True)
            draft.write_text(json.dumps(self._progress, indent=1) + "\n", encoding="utf-8")
            draft.replace(self.folder / PROGRESS)
        except OSError as error:
            cause = "a file is in the way" if isinstance(error, FileExistsError) else error.strerror
            raise WorkspaceError(f"cannot write to {self.folder}: {cause}. Run this in a folder of your own") from None

    def _read(self) -> dict[str, Any]:
        path = self.folder / PROGRESS
        try:
            progress = limits.read_json(path)
            if progress["format"] > FORMAT:
                raise WorkspaceError(
                    f"{path} has format {progress['format']}, and this version of paper2kernel reads format {FORMAT}: "
                    "upgrade paper2kernel"
                )
            for entry in progress["exercises"].values():
                if not all(isinstance(entry.get(key, kind()), kind) for key, kind in _FIELDS.items()):
                    raise ValueError(entry)
        except (FileNotFoundError, NotADirectoryError):
            return {"format": FORMAT, "exercises": {}}
        except OSError as error:
            raise WorkspaceError(f"cannot read {path}: {error.strerror}") from None
        except limits.PastLimit as error:
            raise WorkspaceError(f"{path} {error}: delete it, and check your answers again") from None
        except (ValueError, KeyError, TypeError, AttributeError):
            raise WorkspaceError(
                f"{path} is damaged: mend it, or delete it and check your answers again. They are not affected"
            ) from None
        return progress
