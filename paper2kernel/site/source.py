"""Code on a page: cut by name from the file that is tested, without importing it."""

import ast
import textwrap
from collections.abc import Mapping, Sequence
from html import escape
from pathlib import Path

from pygments.lexers import PythonLexer
from pygments.token import STANDARD_TYPES, Name

from paper2kernel import workspace

from .page import Page, SiteError, choose

_INSTALLED = Path(__file__).resolve().parents[2]  # the folder that holds the engine


def _definitions(body: list[ast.stmt], prefix: str = "") -> dict[str, ast.stmt]:
    found: dict[str, ast.stmt] = {}
    for node in body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            found[prefix + node.name] = node
            if isinstance(node, ast.ClassDef):
                found |= _definitions(node.body, f"{prefix}{node.name}.")
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            found |= {prefix + n.id: node for target in targets for n in ast.walk(target) if isinstance(n, ast.Name)}
    return found


def cut(path: str, names: Sequence[str], *, body_only: bool = False) -> list[str]:
    """The lines that define `names` in a file of the workspace or the engine; with no names, all its lines."""
    file = (_INSTALLED if path.startswith("paper2kernel/") else workspace.root()) / path
    if not file.is_file():
        raise SiteError(f"there is no file {path}: give its path from the workspace's root")
    text = file.read_text(encoding="utf-8")
    lines = text.splitlines()
    if not names:
        return lines
    definitions = _definitions(ast.parse(text, path).body)
    parts = []
    for name in names:
        node = choose(f"definition in {path} named", name, definitions)
        first = min(n.lineno for n in [node, *getattr(node, "decorator_list", [])]) - 1
        if body_only and isinstance(node, ast.FunctionDef):
            documented = ast.get_docstring(node) is not None
            first = (node.body[0].end_lineno or 0) if documented else node.body[0].lineno - 1
        parts.append(textwrap.dedent("\n".join(lines[first : node.end_lineno])).strip("\n"))
    return "\n\n".join(parts).splitlines()


def matching(lines: Sequence[str], pattern: str, where: str) -> list[int]:
    """The numbers of the lines that contain `pattern`."""
    found = [number for number, line in enumerate(lines) if pattern in line]
    if not found:
        listing = "\n".join(f"    {line}" for line in lines)
        raise SiteError(f"no line of {where} contains '{pattern}': change the pattern to fit\n{listing}")
    return found


def listing(
    lines: Sequence[str],
    caption: str,
    rows: Sequence[list[int]] = (),
    symbols: Mapping[str, str] | None = None,
) -> str:
    """Highlighted HTML. `rows` ties each line to the rows of a comparison, and `symbols` names to its symbols."""
    coloured = [""]
    for token, text in PythonLexer(stripnl=False).get_tokens("\n".join(lines)):
        symbol = f' data-symbol="{symbols[text]}"' if symbols and token in Name and text in symbols else ""
        for number, part in enumerate(text.split("\n")):
            if number:
                coloured.append("")
            style = STANDARD_TYPES.get(token)
            coloured[-1] += f'<span class="{style}"{symbol}>{escape(part)}</span>' if part.strip() else part
    html = ""
    for number, (line, content) in enumerate(zip(lines, coloured, strict=False)):
        tied = f' data-rows="{" ".join(map(str, rows[number]))}"' if rows and rows[number] else ""
        indent = len(line) - len(line.lstrip())
        html += f'<span class="p2k-line" style="--indent:{indent}"{tied}>{content}\n</span>'
    title = f'<span class="filename">{escape(caption)}</span>'
    return f'<div class="highlight p2k-code">{title}<pre><code>{html}</code></pre></div>'


def code(page: Page, path: str, *names: str, start: str = "", stop: str = "", part: str = "all") -> str:
    """@@ code PATH [NAME...] [part=body] [start="TEXT"] [stop="TEXT"]"""
    lines = cut(path, names, body_only=choose("part", part, {"all": False, "body": True}))
    if start:
        lines = lines[matching(lines, start, path)[0] :]
    if stop:
        lines = lines[: matching(lines, stop, path)[0] + 1]
    excerpt = names and (start or stop or part == "body")
    caption = f"{path}, in {', '.join(names)}" if excerpt else path
    return page.raw(listing(textwrap.dedent("\n".join(lines)).splitlines(), caption))
