"""Puts an edited copy in the place of an installed module, in this process only. No file is changed."""

import ast
import linecache
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from inspect import getsource
from types import ModuleType

from .bugs import Bug


def edited(source: str, bug: Bug) -> str:
    """A module's source with the bug in it."""
    lines = source.splitlines(keepends=True)
    for node in ast.parse(source).body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef) and node.name == bug.inside:
            start, end = node.lineno - 1, node.end_lineno
            *before, after = "".join(lines[start:end]).split(bug.old, bug.nth + 1)
            if len(before) > bug.nth:
                return "".join([*lines[:start], bug.old.join(before), bug.new, after, *lines[end:]])
    raise LookupError(
        f"there is no {bug.old!r} in {bug.inside}: the installed version is not the one that was surveyed"
    )


@contextmanager
def planted(module: str, bug: Bug) -> Iterator[None]:
    """Within the context, importing the module gives the copy."""
    original = import_module(module)
    source, file = edited(getsource(original), bug), f"{module.replace('.', '/')}.py"
    copy = ModuleType(module)
    copy.__file__, copy.__package__ = file, original.__package__
    linecache.cache[file] = len(source), None, source.splitlines(keepends=True), file  # where Triton reads source
    sys.modules[module] = copy
    try:
        exec(compile(source, file, "exec"), vars(copy))
        yield
    finally:
        sys.modules[module] = original
