"""The one import name of the process's workspace: `paper2kernel.workspace.impl`, `.derivations` and so on.

This package's search path is the workspace's folder. It starts as the bundled workspace, so importing `ops` never
picks up code from the current folder; the commands, the pytest plugin and `paper2kernel.here` redirect it
with `activate`.

In a checkout, the links beside this file let type checkers and editors follow the same imports.
"""

import hashlib
import sys
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from pathlib import Path

_HERE = Path(__file__).resolve().parent

BUNDLED = _HERE if (_HERE / "papers").is_dir() else _HERE.parent.parent
"""The workspace that ships with the engine: inside the wheel, or at the root of a checkout."""

__path__ = [str(BUNDLED)]


class WorkspaceError(Exception):
    """The workspace cannot be used as it stands. The message names the cause."""


def root() -> Path:
    """The folder of the workspace in use."""
    return Path(__path__[0])


def is_installed() -> bool:
    """Whether the workspace in use is the one inside an installed package, which nothing may write to."""
    return root() == _HERE


def state_folder() -> Path:
    """Where results and progress are kept: in the workspace, or for an installed one in the user's cache."""
    if not is_installed():
        return root() / ".paper2kernel"
    from platformdirs import user_cache_path

    return user_cache_path("paper2kernel") / hashlib.sha256(bytes(_HERE)).hexdigest()[:12]


def borrow(package: str) -> None:
    """Let a workspace that lacks one of our packages, as one made by hand does, import the bundled one."""
    name = f"{__name__}.{package}"
    if name not in sys.modules and not (root() / package).is_dir():
        spec = PathFinder.find_spec(name, [str(BUNDLED)])
        assert spec and spec.loader
        sys.modules[name] = module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])


def find(start: Path) -> Path | None:
    """The nearest workspace at or above `start`. A folder that is merely called `papers` does not make one."""
    start = start.resolve()
    for folder in (start, *start.parents):
        laid_out = all((folder / part).is_dir() for part in ("papers", "derivations", "impl"))
        if laid_out or any(folder.glob("papers/*/paper.toml")):
            return folder
    return None


def activate(folder: Path) -> None:
    """Make `folder` the process's workspace. This must happen before anything is imported from another one."""
    folder = folder.resolve()
    if folder == root():
        return
    loaded = sorted(name for name in sys.modules if name.startswith(f"{__name__}."))
    if loaded:
        raise WorkspaceError(
            f"cannot switch to the workspace {folder}: {loaded[0]} was already imported from {root()}. "
            "Choose the workspace above the other imports; in a notebook, restart first"
        )
    from paper2kernel.layout.bundle import require_current

    require_current(folder)
    __path__[:] = [str(folder)]


if sys.argv[:1] == ["-m"] and sys.orig_argv[-len(sys.argv)].startswith(f"{__name__}."):
    try:  # `python -m paper2kernel.workspace.MODULE` is a command like the others
        activate(find(Path.cwd()) or BUNDLED)
    except WorkspaceError as error:
        sys.exit(f"error: {error}")
