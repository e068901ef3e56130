"""`paper2kernel new` and `init`. Each writes all of its files or none, and never over an existing one."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from paper2kernel import layout, workspace
from paper2kernel.workspace import WorkspaceError

from . import bundle, signals

_TEMPLATE = Path(__file__).resolve().parent / "template"
_PLACEHOLDER = "my_paper"  # a valid slug, so that the template is ordinary code that linters can read
_IGNORED = ("__pycache__/", ".cache/", ".hypothesis/", ".paper2kernel/", ".pytest_cache/", ".venv/", "/site/")


def new_paper(slug: str) -> list[str]:
    """Write a small paper that passes into the workspace, and return its files."""
    if problem := layout.slug_problem(slug):
        raise WorkspaceError(problem)
    root = workspace.root()
    folders = [f"{part}/{slug}" for part in layout.PAPER_FOLDERS]
    pages_and_modules = [f"docs/papers/{slug}.md", f"derivations/{slug}.py", f"impl/{slug}.py"]
    if taken := _existing(root, folders + pages_and_modules):
        raise WorkspaceError(f"the slug {slug!r} is taken by {taken}: choose another. Nothing was written")
    title = slug.replace("_", " ").capitalize()
    files = {}
    for path in sorted(_TEMPLATE.rglob("*")):
        if path.is_file() and path.parent.name == _PLACEHOLDER:
            text = path.read_text(encoding="utf-8").replace(_PLACEHOLDER, slug).replace("My paper", title)
            files[path.relative_to(_TEMPLATE).as_posix().replace(_PLACEHOLDER, slug)] = text.encode()
    _write_all(root, files)
    return list(files)


def copy_workspace(folder: Path) -> None:
    """Copy the bundled workspace into `folder`, which may already hold other things."""
    folder = folder.resolve()
    if folder.is_relative_to(_TEMPLATE.parents[1]):
        raise WorkspaceError(f"{folder} is inside the paper2kernel package: choose a folder of your own")
    files = {file: (workspace.BUNDLED / file).read_bytes() for file in bundle.bundled_files()}
    files[bundle.MANIFEST] = bundle.Manifest(
        bundle.LAYOUT, {file: bundle.digest(files[file]) for file in files}
    ).encoded()
    if taken := _existing(folder, sorted({file.partition("/")[0] for file in files})):
        raise WorkspaceError(f"{folder} already holds {taken}: choose a new or empty folder. Nothing was written")
    if not _existing(folder, [".gitignore"]):
        files[".gitignore"] = "".join(f"{pattern}\n" for pattern in _IGNORED).encode()
    _write_all(folder, files)


def _existing(folder: Path, names: Iterable[str]) -> str:
    return ", ".join(name for name in names if os.path.lexists(folder / name))


def _write_all(folder: Path, files: Mapping[str, bytes]) -> None:
    """Create the files, or on any error or interruption take back all that was created."""
    created: list[Path] = []
    with signals.held_back() as interruptions:  # one could fall between making a file and noting it, or in `_remove`
        try:
            for name, content in files.items():
                path = folder / name
                for parent in reversed(path.parents):
                    if not parent.is_dir():
                        parent.mkdir()
                        created.append(parent)
                with path.open("xb") as file:
                    created.append(path)
                    file.write(content)
        except BaseException as error:
            _remove(created)
            if not isinstance(error, OSError):
                raise
            cause = "a file is in the way" if isinstance(error, FileExistsError) else error.strerror
            raise WorkspaceError(f"cannot create {error.filename or folder}: {cause}. Nothing was written") from None
        if interruptions:
            _remove(created)


def _remove(created: list[Path]) -> None:
    for path in reversed(created):
        with suppress(OSError):
            (path.rmdir if path.is_dir() else path.unlink)()
