"""Bringing a copy made by `init` up to the installed release. Only files that are exactly as we wrote them change.

Each file is replaced in one step, and the manifest first notes what is about to be written. So after an interruption
every file is the user's, our old one or our new one, and a second run can tell which.
"""

import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from paper2kernel import workspace
from paper2kernel.workspace import WorkspaceError

from . import PAPER_FOLDERS, bundle
from .bundle import Manifest, digest


@dataclass
class Plan:
    """What an upgrade does, file by file."""

    root: Path
    before: Manifest
    contents: dict[str, bytes]  # of the installed release
    added: list[str] = field(default_factory=list)
    replaced: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    edited: list[str] = field(default_factory=list)  # and ours is as it was
    behind: list[str] = field(default_factory=list)  # edited, and ours has changed too
    retired: list[str] = field(default_factory=list)  # ours is gone, but this one is edited or still in use
    deleted: list[str] = field(default_factory=list)  # by the user, so they stay away
    taken: list[str] = field(default_factory=list)  # new papers of ours whose slugs the user has used

    @property
    def after(self) -> Manifest:
        files = {file: digest(content) for file, content in self.contents.items()}
        files |= {file: self.before.files.get(file, "") for file in (*self.behind, *self.retired)}
        return Manifest(bundle.LAYOUT, dict(sorted(files.items())), self.behind + self.retired)


def make_plan(root: Path) -> Plan:
    """Compare the copy in `root` with the installed release. Nothing is written."""
    before = bundle.manifest(root)
    if (root / "paper2kernel" / "__init__.py").is_file():
        raise WorkspaceError(f"{root} is a clone of paper2kernel, not a copy made by `init`: update it with git pull")
    if not (before and before.files):
        raise WorkspaceError(f"{root} was not made by `paper2kernel init`, so it has no files of ours to upgrade")
    plan = Plan(root, before, {file: (workspace.BUNDLED / file).read_bytes() for file in bundle.bundled_files()})
    folders = {folder for file in before.files for folder in PurePosixPath(file).parents}
    _avoid_the_users_names(plan, folders)
    for file, content in plan.contents.items():
        ours, theirs = digest(content), _digest_of(root / file)
        if theirs is None:
            home = next(folder for folder in PurePosixPath(file).parents if folder in folders)
            (plan.deleted if file in before.files or not (root / home).is_dir() else plan.added).append(file)
        elif theirs != ours and _is_untouched(plan, file):
            plan.replaced.append(file)
        elif theirs != ours:
            (plan.edited if before.files.get(file) == ours else plan.behind).append(file)
    gone = [file for file in {**before.files, **before.pending} if file not in plan.contents]
    _retire(plan, [file for file in gone if _is_inside(file) and os.path.lexists(root / file)])
    return plan


def _is_inside(file: str) -> bool:
    return not PurePosixPath(file).is_absolute() and ".." not in PurePosixPath(file).parts


def _digest_of(path: Path) -> str | None:
    """None if nothing is there. A link or a folder in a file's place is the user's, and matches no file of ours."""
    if not os.path.lexists(path):
        return None
    try:
        return "not a file" if path.is_symlink() or path.is_dir() else digest(path.read_bytes())
    except OSError as error:
        raise WorkspaceError(f"cannot read {path}: {error.strerror}. Nothing was changed") from None


def _is_untouched(plan: Plan, file: str) -> bool:
    return _digest_of(plan.root / file) in (plan.before.files.get(file), *plan.before.pending.get(file, ()))


def _files_in(root: Path, folders: Iterable[str]) -> Iterator[str]:
    for folder in folders:
        paths = (path.relative_to(root) for path in (root / folder, *(root / folder).rglob("[!.]*")))
        yield from (path.as_posix() for path in paths if (root / path).is_file() and "__pycache__" not in path.parts)


def _avoid_the_users_names(plan: Plan, old_folders: set[PurePosixPath]) -> None:
    """Our new folders must not be mixed into the user's of the same name."""

    def is_taken(*folders: str) -> bool:
        is_new = old_folders.isdisjoint(map(PurePosixPath, folders))
        return is_new and any(file not in plan.before.pending for file in _files_in(plan.root, folders))

    for part in sorted({file.partition("/")[0] for file in plan.contents if "/" in file}):
        if is_taken(part):
            raise WorkspaceError(
                f"this release needs the name {part}/, and {plan.root / part} is yours: rename it, "
                "and run `paper2kernel upgrade` again. Nothing was changed"
            )
    for slug in sorted({file.split("/")[1] for file in plan.contents if file.startswith("papers/")}):
        folders = tuple(f"{part}/{slug}/" for part in PAPER_FOLDERS)
        if is_taken(*folders):
            plan.taken.append(slug)
            plan.contents = {file: content for file, content in plan.contents.items() if not file.startswith(folders)}


def _retire(plan: Plan, files: list[str]) -> None:
    """Remove what the release has dropped, unless it is edited, or a file of the user's names it or its package."""
    ours = {*plan.contents, *filter(lambda file: _is_untouched(plan, file), files)} - {*plan.edited, *plan.behind}
    parts = {file.partition("/")[0] for file in plan.contents}
    theirs = (file for file in _files_in(plan.root, parts) if file.endswith((".py", ".md")) and file not in ours)
    texts = [f"{file}\n{(plan.root / file).read_text('utf-8', 'replace')}" for file in theirs] if files else []
    for file in files:
        path = PurePosixPath(file)
        folder = re.compile(rf"{'[./]'.join(map(re.escape, path.parent.parts))}\b")
        name = re.compile("" if f"{path.parent}/__init__.py" in files else rf"\b{re.escape(path.stem)}\b")
        in_use = any(folder.search(text) and name.search(text) for text in texts)
        (plan.removed if file in ours and not in_use else plan.retired).append(file)


def carry_out(plan: Plan) -> None:
    """Make the plan's changes."""
    written = {file: plan.contents[file] for file in (*plan.added, *plan.replaced)}
    pending = {file: [*plan.before.pending.get(file, ()), digest(content)] for file, content in written.items()}
    try:
        if written:
            _write(plan.root / bundle.MANIFEST, replace(plan.before, pending=plan.before.pending | pending).encoded())
        for file, content in written.items():
            _write(plan.root / file, content)
        for file in plan.removed:
            (plan.root / file).unlink()
            _remove_if_empty((plan.root / file).parent)
        if plan.after != plan.before:
            _write(plan.root / bundle.MANIFEST, plan.after.encoded())
    except OSError as error:
        raise WorkspaceError(
            f"cannot change {error.filename}: {error.strerror}. Nothing of yours is lost: "
            "mend that, and run `paper2kernel upgrade` again"
        ) from None


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.upgrading")
    draft.write_bytes(content)
    draft.replace(path)


def _remove_if_empty(folder: Path) -> None:
    if [entry.name for entry in folder.iterdir()] == ["__pycache__"]:
        shutil.rmtree(folder / "__pycache__")
    with suppress(OSError):
        folder.rmdir()
