"""Hashes of the source behind a result, so that a result which outlives its source is shown as stale.

Files are parsed, never imported. Comments, docstrings, layout, line ends and the version of Python do not count.
"""

import ast
import hashlib
import itertools
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from paper2kernel import workspace

_ENGINE = Path(__file__).resolve().parents[1]
_WORKSPACE = f"{workspace.__name__}."
_MODULE_NAME = re.compile(r"paper2kernel(\.\w+)+")


def fingerprint(*modules: str, engine: bool = False) -> str:
    """One hash of `modules` (import names) and of all the workspace modules that they import, however indirectly.

    A module of the engine counts only if it is named in `modules`. With `engine`, every part of the engine that is
    imported on the way counts too.
    """
    lines = (f"{name} {_read(name, path).digest}\n" for name, path in sorted(sources(*modules, engine=engine).items()))
    return hashlib.sha256("".join(lines).encode()).hexdigest()[:16]


def sources(*modules: str, engine: bool = False) -> dict[str, Path]:
    """The files that `fingerprint` hashes, by import name."""
    for name in modules:
        if not exists(name):
            raise workspace.WorkspaceError(f"there is no module {name} in the workspace or in the engine")
    found: dict[str, Path] = {}
    seen, pending = set(modules), list(modules)
    while pending:
        name = pending.pop()
        if (path := _file(name)) is None:
            continue
        found[name] = path
        reached = {*_read(name, path).imports, *_with_parents(name)}
        if engine and path.name == "__init__.py" and path.parent.parent == _ENGINE and name != workspace.__name__:
            reached |= {f"{name}.{sibling.stem}" for sibling in path.parent.glob("[!.]*.py") if sibling != path}
        reached = {other for other in reached - seen if engine or other.startswith(_WORKSPACE)}
        seen |= reached
        pending += reached
    return found


def exists(name: str) -> bool:
    """Whether the workspace or the engine has a module of this import name."""
    return _file(name) is not None


def module_name(path: str) -> str:
    """The import name of a workspace file such as `impl/hardware.py`."""
    return _WORKSPACE + path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def code_digest(text: bytes) -> str:
    """The hash of one Python file, without what it imports."""
    return _parse("", text).digest


def imports_in(path: Path) -> frozenset[str]:
    """The names that a Python file of the workspace may import."""
    return _read(module_name(path.relative_to(workspace.root()).as_posix()), path).imports


def _file(name: str) -> Path | None:
    if name.startswith(_WORKSPACE):
        stem = workspace.root().joinpath(*name.removeprefix(_WORKSPACE).split("."))
    elif _MODULE_NAME.fullmatch(name):
        stem = _ENGINE.joinpath(*name.split(".")[1:])
    else:
        return None
    return next((path for path in (stem / "__init__.py", stem.with_name(f"{stem.name}.py")) if path.is_file()), None)


class _Source(NamedTuple):
    digest: str
    imports: frozenset[str]


def _read(name: str, path: Path) -> _Source:
    return _parse(name if path.name == "__init__.py" else name.rpartition(".")[0], path.read_bytes())


@lru_cache(maxsize=4096)
def _parse(package: str, text: bytes) -> _Source:
    try:
        tree = ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):  # whoever imports the file reports that
        return _Source(hashlib.sha256(text).hexdigest(), frozenset())
    imports = frozenset(name for node in ast.walk(tree) for name in _imported(node, package))
    with suppress(RecursionError):  # a sum of hundreds of terms, say: there comments and layout count too
        text = canonical(tree).encode()
    return _Source(hashlib.sha256(text).hexdigest(), imports)


def _imported(node: ast.AST, package: str) -> Iterator[str]:
    """The names that `node` may import. Some turn out to be a module's attributes."""
    match node:
        case ast.Import(names):
            yield from (parent for alias in names for parent in _with_parents(alias.name))
        case ast.ImportFrom(module, names, level):
            base = package.rsplit(".", level - 1)[0] if level else None
            origin = ".".join(part for part in (base, module) if part)
            yield from _with_parents(origin)
            yield from (f"{origin}.{alias.name}" for alias in names)
        case ast.Constant(str(text)) if _MODULE_NAME.fullmatch(text):  # an argument of import_module
            yield text


def _with_parents(name: str) -> Iterable[str]:
    return itertools.accumulate(name.split("."), lambda parent, part: f"{parent}.{part}")


def canonical(node: object) -> str:
    """Like `ast.dump`, less docstrings and the empty fields that newer Pythons add."""
    match node:
        case ast.Expr(ast.Constant(str())) | ast.Pass() | None:
            return ""
        case ast.Constant(value):
            return ascii(value)
        case ast.JoinedStr(values):  # parsers differ in where they cut an f-string's text
            parts = (
                part.value.encode("unicode_escape").hex()
                if isinstance(part, ast.Constant) and isinstance(part.value, str)
                else canonical(part)
                for part in values
            )
            return f"f({''.join(parts)})"
        case ast.AST():
            fields = ((field, canonical(value)) for field, value in sorted(ast.iter_fields(node)))
            return f"{type(node).__name__}({','.join(f'{field}={text}' for field, text in fields if text)})"
        case list():
            return ",".join(filter(None, ("-" if item is None else canonical(item) for item in node)))
    return ascii(node)
