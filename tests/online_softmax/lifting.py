"""Takes a minimal kernel's file out of the workspace, as a reader would."""

import ast
import importlib.util
import shutil
import sys
from pathlib import Path


def lift(module, folder):
    """A copy of the module, imported from `folder`, once it is seen to import only torch and Triton."""
    copy = Path(shutil.copy(module.__file__, folder / "mine.py"))
    imported = set()
    for node in ast.walk(ast.parse(copy.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            imported |= {alias.name.partition(".")[0] for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            imported.add("." if node.level else node.module.partition(".")[0])
    assert imported - sys.stdlib_module_names == {"torch", "triton"}
    spec = importlib.util.spec_from_file_location("mine", copy)
    lifted = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(lifted)
    return lifted
