"""Code as HTML in which each name of ours is a link, and the pages of whole files that those links lead to."""

from collections.abc import Callable, Iterator
from html import escape
from urllib.parse import quote

from pygments.lexers import PythonLexer
from pygments.token import STANDARD_TYPES, Comment, Keyword, Name, Number, Operator, String

from . import sheets
from .names import Names
from .page import Build, Page
from .scopes import File

Token = tuple[int, str, str]
"""Its column, its class in Pygments's style sheets or "" for plain text, and its text."""

_COLOURED = (Comment, String, Number, Keyword, Operator.Word, Name.Function, Name.Class, Name.Decorator)
_CLASSES = {kind: STANDARD_TYPES[family] for family in _COLOURED for kind in STANDARD_TYPES if kind in family}


class Sources:
    """The files that one build has coloured, and those that it has given a page."""

    def __init__(self, build: Build) -> None:
        self.names = build.once(Names)
        self._tokens: dict[File, list[list[Token]]] = {}
        self._published: set[File] = set()
        self._waiting: list[File] = []

    def tokens(self, file: File, number: int) -> list[Token]:
        if file not in self._tokens:
            self._tokens[file] = list(_lex(file))
        return self._tokens[file][number - 1]

    def address(self, page: Page, file: File, line: int = 0) -> str:
        """Where that line is shown. This writes the file's page, and those that it leads to.

        A file outside the workspace gets no page, and no address.
        """
        if not file.path or file.path.startswith(("../", "/")):
            return ""
        if file not in self._published and page.build.out:
            self._published.add(file)
            self._waiting.append(file)
            if len(self._waiting) == 1:  # or else a call further up is working through them
                try:
                    for each in self._waiting:
                        self._write(sheets.at(page, _path(each)), each)
                finally:
                    self._waiting.clear()
        return ("" if page.path == _path(file) and line else quote(page.url(_path(file)))) + f"#L{line}" * (line > 0)

    def _write(self, sheet: Page, file: File) -> None:
        links = self.names.links(file)

        def linked(number: int, column: int, text: str) -> str:
            link = links.get((number, column))
            target = link.target if link and link.name == text else None
            if not target or (target.file is file and target.is_local):
                return text
            address = self.address(sheet, target.file, target.line)
            return f'<a href="{address}">{text}</a>' if address else text

        lines = (f"<li id=L{n}>{coloured(self.tokens(file, n), n, linked)}" for n in range(1, len(file.lines) + 1))
        sheets.write(sheet, file.path, f'<ol class="file">{"".join(lines)}</ol>')


def _path(file: File) -> str:
    return f"source/{file.path}.html"


def _lex(file: File) -> Iterator[list[Token]]:
    line: list[Token] = []
    column = 0
    for _, kind, text in PythonLexer().get_tokens_unprocessed("\n".join(file.lines) + "\n"):
        style = _CLASSES.get(kind, "")
        for number, part in enumerate(text.split("\n")):
            if number:
                yield line
                line, column = [], 0
            if kind is Name.Decorator and len(part) > 1:  # so that the name stands alone
                line.append((column, style, "@"))
                column, part = column + 1, part[1:]
            if part:
                line.append((column, style, part))
                column += len(part)


def coloured(tokens: list[Token], number: int, name: Callable[[int, int, str], str]) -> str:
    """One line. `name` gives the HTML for an identifier, from its line, column and text."""
    html, opened = "", ""
    for column, style, text in tokens:
        if style != opened:
            html += "</span>" * bool(opened) + f'<span class="{style}">' * bool(style)
            opened = style
        html += name(number, column, text) if text.isidentifier() and style not in ("s", "c") else escape(text, False)
    return html + "</span>" * bool(opened)
