"""Equations, numpy and Triton side by side, with matching lines and symbols lit together (docs/assets/compare.js)."""

import re

from .excerpts import cut, matching, read, texts
from .maths import mathml
from .page import Page, SiteError
from .source import listing


class _Column:
    """Some functions of one file, without their docstrings, one under the other."""

    def __init__(self, page: Page, source: str) -> None:
        self.page, self.source = page, source
        path, _, names = source.partition(":")
        if not names:
            raise SiteError(f"'{source}' names no function: write PATH:NAME")
        self.file = read(page, path)
        self.bodies = {name: cut(self.file, [name], body_only=True) for name in names.split(",")}
        self.numbers = [number for body in self.bodies.values() for number in body]
        self.lines = [line for body in self.bodies.values() for line in texts(self.file, body)]
        self.ties: dict[int, list[int]] = {}
        self.symbols: dict[str, str] = {}

    def html(self) -> str:
        listings = (listing(self.page, self.file, body, (), self.ties, self.symbols) for body in self.bodies.values())
        return f"<div>{''.join(listings)}</div>"

    def tie_row(self, row: int, patterns: str) -> None:
        wanted = filter(None, map(str.strip, patterns.split(";;")))
        for position in {position for text in wanted for position in matching(self.lines, text, self.source)}:
            self.ties.setdefault(self.numbers[position], []).append(row)

    def tie_symbol(self, key: str, names: str) -> None:
        for name in names.split():
            if not any(re.search(rf"\b{re.escape(name)}\b", line) for line in self.lines):
                raise SiteError(f"{self.source} has no variable '{name}': give the symbol's present name")
            self.symbols[name] = key


def compare(page: Page, *sources: str) -> str:
    """@@ compare PATH:NAME PATH:NAME, then indented rows `LATEX :: TEXT :: TEXT` or `symbol LATEX :: NAMES :: NAMES`"""
    columns = [_Column(page, source) for source in sources]
    if not columns or not page.body:
        raise SiteError(f"something is missing: write {compare.__doc__}")
    equations: list[str] = []
    symbols: dict[str, str] = {}
    for line in page.body:
        latex, *cells = (cell.strip() for cell in line.split("::"))
        if len(cells) != len(columns):
            raise SiteError(f"the row '{line}' needs one '::' for each of the {len(columns)} sources")
        if latex.startswith("symbol "):
            key = symbols.setdefault(latex.removeprefix("symbol "), str(len(symbols)))
            for column, names in zip(columns, cells, strict=True):
                column.tie_symbol(key, names)
        else:
            equations.append(latex)
            for column, patterns in zip(columns, cells, strict=True):
                column.tie_row(len(equations), patterns)
    rows = "".join(
        f'<div tabindex="0" data-rows="{row}">{mathml(latex, display=True, symbols=symbols)}</div>'
        for row, latex in enumerate(equations, 1)
    )
    for latex, key in symbols.items():
        if f'data-symbol="{key}"' not in rows:
            raise SiteError(f"the symbol {latex} is in no equation; put one of several letters in braces, as {{dO}}")
    listings = "".join(column.html() for column in columns)
    return page.raw(
        f'<div class="p2k-compare" data-search-exclude><div class="p2k-equations">{rows}</div>'
        f'<div class="p2k-columns">{listings}</div></div>'
    )
