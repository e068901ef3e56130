"""Which lines of a file a listing shows: cut by name from the file that is tested, without importing it."""

import ast
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .names import Names, on_disk
from .page import Page, SiteError, choose
from .scopes import File, Function

BLANK = 0
"""In a list of line numbers, the empty line between two definitions."""


class Row(NamedTuple):
    """A line of a listing. It shows one line of the file, a signature's several as one, or none: a gap."""

    numbers: Sequence[int]
    indent: int
    is_gap: bool = False
    outline: Function | None = None  # a long signature, of which only the names are shown


def read(page: Page, path: str) -> File:
    if not on_disk(path).is_file():
        raise SiteError(f"there is no file {path}: give its path from the workspace's root")
    return page.build.once(Names).file(path)


def definitions(body: list[ast.stmt], prefix: str = "") -> dict[str, ast.stmt]:
    found: dict[str, ast.stmt] = {}
    for node in body:
        if isinstance(node, Function | ast.ClassDef):
            found[prefix + node.name] = node
            if isinstance(node, ast.ClassDef):
                found |= definitions(node.body, f"{prefix}{node.name}.")
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            found |= {prefix + n.id: node for target in targets for n in ast.walk(target) if isinstance(n, ast.Name)}
    return found


def first_line(node: ast.stmt) -> int:
    return min(each.lineno for each in [node, *getattr(node, "decorator_list", [])])


def cut(file: File, names: Sequence[str], *, body_only: bool = False) -> list[int]:
    """The numbers of the lines that define `names`; with no names, of all lines."""
    if not names:
        return list(range(1, len(file.lines) + 1))
    if file.error:
        raise file.error
    known = definitions(file.tree.body)
    numbers: list[int] = []
    for name in names:
        node = choose(f"definition in {file.path} named", name, known)
        first = _body(file, node) if body_only and isinstance(node, Function) else first_line(node)
        numbers += [BLANK, *range(first, (node.end_lineno or 0) + 1)]
    return numbers[1:]


def matching(lines: Sequence[str], pattern: str, where: str) -> list[int]:
    """The positions of the lines that contain `pattern`."""
    found = [position for position, line in enumerate(lines) if pattern in line]
    if not found:
        listing = "\n".join(f"    {line}" for line in lines)
        raise SiteError(f"no line of {where} contains '{pattern}': change the pattern to fit\n{listing}")
    return found


def texts(file: File, numbers: Sequence[int]) -> list[str]:
    """Those lines, with each definition moved to the left margin. This is the text that patterns are looked for in."""
    lines: list[str] = []
    for run in _runs(numbers):
        margin = _margin(file, run)
        lines += ["", *(file.lines[number - 1][margin:] for number in run)]
    return lines[1:]


def rows(file: File, numbers: Sequence[int], *, narrow: bool = False) -> list[Row]:
    """Those lines, under the signature of each function that they begin inside.

    A signature of several lines would dwarf a short excerpt or a `narrow` column, so there it is only outlined.
    """
    shown: list[Row] = []
    for run in filter(None, _runs(numbers)):
        around = [each for each in file.functions if each.lineno < run[0] <= (each.end_lineno or 0)]
        margin = _margin(file, [*run, *(each.lineno for each in around)])
        shown.append(Row((), 0))
        for function, then in zip(around, [*map(first_line, around[1:]), run[0]], strict=False):
            signature, indent = _signature(file, function), function.col_offset - margin
            skips = then > _body(file, function)
            if len(signature) > 1 and (skips or narrow):
                shown.append(Row(signature, indent, outline=function))
            elif any("#" in file.lines[number - 1] for number in signature):
                shown += [Row([number], _indent(file, number) - margin) for number in signature]
            else:
                shown.append(Row(signature, indent))
            if skips:
                shown.append(Row((), indent + 4, is_gap=True))
            run = [number for number in run if number not in signature]
        shown += [Row([number], max(_indent(file, number) - margin, 0)) for number in run]
    return shown[1:]


def _runs(numbers: Sequence[int]) -> Iterator[list[int]]:
    run: list[int] = []
    for number in (*numbers, BLANK):
        if number == BLANK:
            yield run
            run = []
        else:
            run.append(number)


def _indent(file: File, number: int) -> int:
    line = file.lines[number - 1]
    return len(line) - len(line.lstrip())


def _margin(file: File, numbers: Sequence[int]) -> int:
    return min((_indent(file, number) for number in numbers if file.lines[number - 1].strip()), default=0)


def _signature(file: File, function: Function) -> range:
    last = max(first_line(function.body[0]) - 1, function.lineno)
    while last > function.lineno and file.lines[last - 1].lstrip()[:1] in ("", "#"):
        last -= 1
    return range(function.lineno, last + 1)


def _body(file: File, function: Function) -> int:
    """The first line after the signature and the docstring that is not empty."""
    if function.body[0].lineno == function.lineno:
        return function.lineno
    documented = ast.get_docstring(function) is not None
    number = 1 + ((function.body[0].end_lineno or 0) if documented else _signature(file, function)[-1])
    while number < (function.end_lineno or 0) and not file.lines[number - 1].strip():
        number += 1
    return number
