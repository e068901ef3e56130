"""`import paper2kernel.here` makes a script or notebook use the workspace that it is in, with your edits.

Put it above the other imports from paper2kernel. Without it they bring the installed package's own workspace.
"""

import inspect
from pathlib import Path

from paper2kernel import workspace

_importer = next(entry.frame for entry in inspect.stack(0)[1:] if not entry.filename.startswith("<frozen "))
_script = _importer.f_globals.get("__file__")  # a notebook has none
del _importer
_root = (_script and workspace.find(Path(_script).parent)) or workspace.find(Path.cwd())
if _root is None:
    raise workspace.WorkspaceError(
        f"`import paper2kernel.here` found no workspace at or above {Path.cwd()}: "
        "make one with `paper2kernel init DIR`, and run this there"
    )
workspace.activate(_root)
