"""Hashes of the workspace's Python functions that a call runs, for figures that are the host's time.

What costs no time does not count: comments, annotations, the words of a message, the names of variables, and the file.
"""

import ast
import hashlib
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from types import FrameType

from paper2kernel import workspace
from paper2kernel.layout.fingerprint import canonical, sources


def run_by(call: Callable[[], object]) -> set[str]:
    """The hash of each function that `call()` enters."""
    entered: set[tuple[str, int]] = set()

    def profile(frame: FrameType, event: str, _: object) -> None:
        if event == "call" and frame.f_globals.get("__name__", "").startswith(f"{workspace.__name__}."):
            entered.add((frame.f_code.co_filename, frame.f_code.co_firstlineno))

    previous = sys.getprofile()
    sys.setprofile(profile)
    try:
        call()
    finally:
        sys.setprofile(previous)
    files = ((Path(file), line) for file, line in entered if Path(file).is_file())
    return {digest for file, line in files for lines, digest in _functions(file.read_bytes()) if line in lines}


def defined_in(modules: Iterable[str]) -> set[str]:
    """The hash of each function of these modules, and of those that they import."""
    return {digest for path in sources(*modules).values() for _, digest in _functions(path.read_bytes())}


@lru_cache(maxsize=1024)
def _functions(text: bytes) -> list[tuple[range, str]]:
    """Each outermost function's lines and hash."""
    try:
        tree = ast.parse(text)
    except (SyntaxError, ValueError):
        return []
    found = []
    for node in _outermost(tree.body):
        lines = range(min([node.lineno, *(part.lineno for part in node.decorator_list)]), (node.end_lineno or 0) + 1)
        found.append((lines, hashlib.sha256(canonical(_Anonymous().visit(node)).encode()).hexdigest()[:8]))
    return found


def _outermost(body: list[ast.stmt]) -> Iterator[ast.FunctionDef]:
    for node in body:
        if isinstance(node, ast.FunctionDef):
            yield node
        elif isinstance(node, ast.ClassDef):
            yield from _outermost(node.body)


class _Anonymous(ast.NodeTransformer):
    """Empties strings and annotations, and numbers the variables in the order of their first use."""

    def __init__(self) -> None:
        self.numbers: dict[str, str] = {}
        self.local: set[str] = set()

    def _number(self, name: str) -> str:
        return self.numbers.setdefault(name, str(len(self.numbers)))

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        self.local |= {part.arg for part in ast.walk(node) if isinstance(part, ast.arg)}
        self.local |= {n.id for n in ast.walk(node) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
        node.returns = None
        return self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        if isinstance(node.func, ast.Name) and node.func.id not in self.local:  # which function is called does count
            self.numbers[node.func.id] = node.func.id
        return self.generic_visit(node)

    def visit_Name(self, node: ast.Name) -> ast.AST:
        return ast.Name(self._number(node.id), node.ctx)

    def visit_arg(self, node: ast.arg) -> ast.AST:
        return ast.arg(self._number(node.arg))

    def visit_keyword(self, node: ast.keyword) -> ast.AST:
        return ast.keyword(node.arg and "name", self.visit(node.value))

    def visit_Constant(self, node: ast.Constant) -> ast.AST:
        return ast.Constant("") if isinstance(node.value, str) else node

    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.AST:
        return ast.Constant("")
