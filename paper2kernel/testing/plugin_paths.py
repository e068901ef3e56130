"""Paths, as the plugin's parts name them."""

from pathlib import Path

from paper2kernel import workspace


def workspace_path(path: Path) -> str:
    """`path` as it is written within the workspace. A path outside it stays absolute."""
    for candidate in (path, path.resolve()):
        if candidate.is_relative_to(workspace.root()):
            return candidate.relative_to(workspace.root()).as_posix()
    return path.as_posix()
