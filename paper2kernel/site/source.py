"""Code on a page. Each name of ours in it is a link, and a list under it says what each one is."""

import ast
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from html import escape

from paper2kernel import workspace
from paper2kernel.layout import bundle

from . import excerpts
from .excerpts import Row
from .glossary import GLOSSARY
from .highlight import Sources, coloured
from .page import Build, Page, SiteError, choose
from .scopes import Definition, File, Function

_LONGEST = 160  # characters of a constant's definition that are shown beside its name
_FOR_TOOLS = re.compile(r"# (fmt: skip|noqa(: [\w, ]+)?|type: ignore(\[.*\])?)")


@dataclass
class _Listing:
    page: Page
    file: File
    shown: set[int]
    symbols: Mapping[str, str]
    elsewhere: dict[Definition, str] = field(default_factory=dict)  # what it uses and does not show, with addresses
    lost: dict[str, str] = field(default_factory=dict)  # the names that lead nowhere, with the reasons

    def line(self, row: Row) -> str:
        if row.outline:
            return " " * row.indent + self._outline(row.outline)
        parts = []
        for number in row.numbers:
            tokens = self.page.build.once(Sources).tokens(self.file, number)
            tokens = [token for token in tokens if token[2].strip() or token[0]]
            if self.file.path and len(tokens) > 1 and _FOR_TOOLS.fullmatch(tokens[-1][2]):
                tokens.pop()
            if tokens and not tokens[0][0]:  # the indentation may be part of a docstring's token
                tokens[0] = (0, tokens[0][1], tokens[0][2].lstrip())
            parts.append(coloured(tokens, number, self._name).rstrip())
        text = " ".join(parts)
        if len(parts) > 1:
            text = text.replace("( ", "(").replace(", )", ")").replace(" )", ")")
        return " " * row.indent + ('<span class="p2k-gap">...</span>' if row.is_gap else text)

    def _outline(self, function: Function) -> str:
        """Each parameter leads to its line in the whole signature."""

        def linked(parameter: ast.arg, stars: str = "") -> str:
            html = self._marked(parameter.arg)
            address = self.page.build.once(Sources).address(self.page, self.file, parameter.lineno)
            hint = escape(ast.unparse(parameter))
            return stars + (f'<a href="{address}" title="{hint}">{html}</a>' if address else html)

        given = function.args
        names = [linked(each) for each in (*given.posonlyargs, *given.args)]
        names += [linked(given.vararg, "*")] if given.vararg else ["*"] * bool(given.kwonlyargs)
        names += [linked(each) for each in given.kwonlyargs] + ([linked(given.kwarg, "**")] if given.kwarg else [])
        return f'<span class="k">def</span> <span class="nf">{function.name}</span>({", ".join(names)}):'

    def _marked(self, name: str) -> str:
        return f'<span data-symbol="{self.symbols[name]}">{name}</span>' if name in self.symbols else name

    def _foreign(self, number: int, column: int, text: str) -> str:
        """Another package's name, such as `tl.load`, leads to the glossary if that has an entry for it."""
        dotted = re.split(r"[^\w.]", self.file.lines[number - 1][:column])[-1] + text
        html, anchor = self._marked(text), self.page.build.once(_glossary).get(dotted)
        return f'<a href="{self.page.url(GLOSSARY, anchor)}">{html}</a>' if anchor else html

    def _name(self, number: int, column: int, text: str) -> str:
        html, sources = self._marked(text), self.page.build.once(Sources)
        link = sources.names.links(self.file).get((number, column))
        if not link or link.name != text:
            return self._foreign(number, column, text)
        if not (target := link.target):
            self.lost.setdefault(text, f"{self.file.path}:{number}: `{text}` leads nowhere: {link.problem}")
            return html
        hint = signature(target)
        if target.file is self.file and target.is_local and target.line in self.shown:
            if text == "self" or not (kind := sources.names.kind(target)):
                return html
            target, hint = kind, f"{text}: {kind.name}"
        if not (address := sources.address(self.page, target.file, target.line)):
            return html
        is_shown = target.file is self.file and target.line in self.shown
        if not is_shown and not isinstance(target.node, ast.arg):
            self.elsewhere[target] = address
        return f'<a href="{address}" title="{escape(hint)}">{html}</a>'

    def legend(self) -> str:
        entries = ""
        for target, address in self.elsewhere.items():
            entries += f'<dt><a href="{address}"><code>{escape(signature(target))}</code></a></dt>'
            text = re.sub(r"`([^`]+)`", r"<code>\1</code>", escape(purpose(target)))
            entries += text and f"<dd>{text}</dd>"
        count = len(self.elsewhere)
        summary = f"<summary>{count} name{'s' * (count > 1)} defined elsewhere</summary>"
        return entries and f'<details class="p2k-names" data-search-exclude>{summary}<dl>{entries}</dl></details>'


def _glossary(build: Build) -> dict[str, str]:
    """The anchor of each entry whose heading is a dotted name."""
    file = build.docs / GLOSSARY
    text = file.read_text(encoding="utf-8", errors="replace") if file.is_file() else ""
    return dict(re.findall(r"(?m)^### `(\w+\.[\w.]+)` \{ #([\w-]+)", text))


def signature(definition: Definition) -> str:
    """A function's signature, a class's fields, or the line that gives any other name its value."""
    node, outer = definition.node, definition.scope.node
    owner = f"{outer.name}." if isinstance(outer, ast.ClassDef) else ""
    if isinstance(node, Function):
        returns = f" -> {ast.unparse(node.returns)}" if node.returns else ""
        return f"def {owner}{node.name}({ast.unparse(node.args)}){returns}"
    if isinstance(node, ast.ClassDef):
        fields = [ast.unparse(each.target) for each in node.body if isinstance(each, ast.AnnAssign)]
        return f"class {node.name}" + f"({', '.join(fields)})" * bool(fields)
    if isinstance(node, ast.Module):
        return definition.file.path
    if isinstance(node, ast.arg):
        return f"{ast.unparse(node)}, a parameter of {getattr(outer, 'name', 'a lambda')}"
    line = definition.file.lines[definition.line - 1].strip().removeprefix("self.")
    is_whole = len(line) <= _LONGEST and getattr(node, "end_lineno", 0) == definition.line
    return owner + line[:_LONGEST] + " ..." * (not is_whole)


def purpose(definition: Definition) -> str:
    """The first paragraph of its docstring. A constant's docstring is the string that follows it."""
    node, text = definition.node, None
    if isinstance(node, Function | ast.ClassDef | ast.Module):
        text = ast.get_docstring(node)
    elif isinstance(body := getattr(definition.scope.node, "body", None), list) and node in body[:-1]:
        text = ast.get_docstring(ast.Module([body[body.index(node) + 1]], []))
    return " ".join((text or "").partition("\n\n")[0].split())


def _complain(page: Page, file: File, lost: Sequence[str]) -> None:
    """In a file that we ship, a name that leads nowhere is our mistake. A user's file may be a sketch, or from an
    earlier release, and must still be shown."""
    if (file.path.startswith("paper2kernel/") or (workspace.BUNDLED / file.path).is_file()) and not bundle.behind():
        raise SiteError("\n  ".join([*lost, "define or import each, or list other lines"]))
    for text in lost:
        print(f"warning: {page.build.docs.name}/{page.path}: {text}", file=sys.stderr)


def listing(
    page: Page,
    file: File,
    numbers: Sequence[int],
    within: Sequence[str] = (),
    ties: Mapping[int, list[int]] | None = None,
    symbols: Mapping[str, str] | None = None,
    *,
    strict: bool = True,
) -> str:
    """HTML for those lines of the file, which are part of the definitions `within`.

    `ties` ties lines to the rows of a comparison, and `symbols` names to its symbols.
    """
    rows = excerpts.rows(file, numbers, narrow=ties is not None)
    state = _Listing(page, file, {number for row in rows for number in row.numbers}, symbols or {})
    html = ""
    for row in rows:
        tied = " ".join(str(tie) for number in row.numbers for tie in (ties or {}).get(number, ()))
        marks = f' style="--indent:{row.indent}"' + f' data-rows="{tied}"' * bool(tied)
        html += f'<span class="p2k-line{" p2k-joined" * (len(row.numbers) > 1)}"{marks}>{state.line(row)}\n</span>'
    if state.lost and strict:
        _complain(page, file, list(state.lost.values()))
    caption = escape(file.path)
    if address := page.build.once(Sources).address(page, file, min(state.shown, default=0)):
        caption = f'<a href="{address}">{caption}</a>'
    caption += f", in {escape(', '.join(within))}" if within else ""
    title = caption and f'<span class="filename">{caption}</span>'
    return f'<div class="highlight p2k-code">{title}<pre><code>{html}</code></pre>{state.legend()}</div>'


def code(page: Page, path: str, *names: str, start: str = "", stop: str = "", part: str = "all") -> str:
    """@@ code PATH [NAME...] [part=body] [start="TEXT"] [stop="TEXT"]"""
    file = excerpts.read(page, path)
    numbers = excerpts.cut(file, names, body_only=choose("part", part, {"all": False, "body": True}))
    lines = excerpts.texts(file, numbers)
    first = excerpts.matching(lines, start, path)[0] if start else 0
    last = first + excerpts.matching(lines[first:], stop, path)[0] if stop else len(lines)
    return page.raw(listing(page, file, numbers[first : last + 1], names if start or stop or part == "body" else ()))
