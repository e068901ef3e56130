"""Checking one of the site's theorems again, after a reader has changed it."""

import ast
import sys
from functools import lru_cache
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from paper2kernel import workspace
from paper2kernel.proof import ProofError, Theorem, declared_in
from paper2kernel.proof.library import LIBRARY

from .running import keeping_output, parse, running
from .verdict import Finding, Rejected, Verdict


class Passage(NamedTuple):
    """The lines of a derivation that state and prove a theorem: one top-level statement."""

    line: int
    text: str


def find(id: str) -> Theorem | None:
    path = id.rpartition(".")[0]
    module = LIBRARY.get(path) or import_module(f"{workspace.__name__}.derivations.{path}")
    return next((item for item in declared_in(module) if item.id == id and isinstance(item, Theorem)), None)


@lru_cache(maxsize=8)
def _spans(source: str) -> list[range]:
    return [
        range([*getattr(node, "decorator_list", []), node][0].lineno, (node.end_lineno or 0) + 1)
        for node in ast.parse(source).body
    ]


def _file(theorem: Theorem) -> Path:
    return Path(str(sys.modules[theorem.module].__file__))


def passage(id: str) -> Passage | None:
    """None unless it is a theorem whose proof is written in its own module."""
    theorem = find(id)
    code = getattr(theorem and theorem.write, "__code__", None)
    if not theorem or not code or Path(code.co_filename) != _file(theorem):
        return None
    source = _file(theorem).read_text(encoding="utf-8-sig")
    span = next(span for span in _spans(source) if code.co_firstlineno in span)
    return Passage(span.start, "\n".join(source.split("\n")[span.start - 1 : span.stop - 1]))


def recheck(id: str, text: str, folder: Path) -> Verdict:
    """Check the theorem in a copy of its derivation, made in `folder`, that has `text` in place of its passage."""
    original, old = find(id), passage(id)
    assert original and old
    lines, file = _file(original).read_text(encoding="utf-8-sig").split("\n"), folder / _file(original).name
    lines[old.line - 1 : old.line + old.text.count("\n")] = [text]
    file.write_text("\n".join(lines), encoding="utf-8")
    module = ModuleType(original.module)
    module.__package__ = sys.modules[original.module].__package__
    try:
        tree = parse(file)
        with keeping_output(), running(file):
            try:
                exec(compile(tree, str(file), "exec"), vars(module))
                return _check(module, original)
            except ProofError as error:
                raise Rejected(Finding.UNPROVED, str(error)) from None
    except Rejected as rejection:
        return rejection.verdict()


def _check(module: ModuleType, original: Theorem) -> Verdict:
    theorem = next((item for item in declared_in(module) if item.name == original.name), None)
    if not isinstance(theorem, Theorem):
        raise Rejected(Finding.RULE, f"There is no theorem `{original.name}`: keep its name, and its `@theorem` line.")
    report = f"Proved for every size: {theorem.check()['detail']}."
    if (theorem.statement, set(theorem.given)) != (original.statement, set(original.given)):
        report += f"\n\nThat is your own statement, and not the page's:\n  {theorem!r}"
    return Verdict(Finding.PASSED, report)
