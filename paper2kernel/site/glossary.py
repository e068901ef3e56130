"""A term's first use on a page links to its glossary entry, and carries it for docs/assets/glossary.js to show."""

import posixpath
import re
from dataclasses import dataclass
from html import escape, unescape
from html.parser import HTMLParser
from itertools import accumulate
from urllib.parse import urlsplit

from markdown import markdown

from .page import Build, Page, SiteError

GLOSSARY = "foundations/glossary.md"

_ENTRY = re.compile(r"<h3(?P<attributes>[^>]*)>(?P<title>.*?)</h3>(?P<body>.*?)(?=<h[1-3]|\Z)", re.S)
_PROSE = {"p", "li", "td", "dd"}
_AROUND_PROSE = {"ul", "ol", "dl", "table", "tbody", "tr", "blockquote", "div", "details", "em", "strong"}
_VOID = {"br", "col", "hr", "img", "input", "link", "meta", "source", "wbr"}


@dataclass(frozen=True)
class Entry:
    anchor: str
    title: str  # HTML, like the body
    body: str
    words: tuple[str, ...]  # what counts as a use of it
    pages: tuple[str, ...]  # if any: those words have this sense only on pages whose path starts with one

    def spellings(self) -> set[str]:
        """Each word in the singular and the plural, inside a sentence and at its start. HBM is never hBM."""
        inside = {word[0].lower() + word[1:] if word.istitle() or word[1:].islower() else word for word in self.words}
        cased = {*inside, *(word[0].upper() + word[1:] for word in inside)}
        return {word + ending for word in cased for ending in ("", "es" if word.endswith(("s", "ch", "x")) else "s")}


def entries(build: Build) -> list[Entry]:
    """One for each third-level heading of the glossary."""
    file = build.docs / GLOSSARY
    text = file.read_text(encoding="utf-8-sig", errors="replace") if file.is_file() else ""
    try:
        html = markdown(text, extensions=["attr_list", "toc", "tables", "paper2kernel.site.extension"])
    except SiteError:  # reported, with its line, when the glossary's own page is built
        return []
    found = []
    for match in _ENTRY.finditer(html):
        given = {key: unescape(value) for key, value in re.findall(r'([\w-]+)="([^"]*)"', match["attributes"])}
        words = given.get("data-words", "" if "<" in match["title"] else match["title"]).split(",")
        found.append(
            Entry(
                given.get("id", ""),
                match["title"],
                match["body"].strip(),
                tuple(" ".join(word.split()) for word in words if word.strip()),
                tuple(given.get("data-pages", "").split()),
            )
        )
    return found


class _Prose(HTMLParser):
    """Finds a page's running text: not its code, headings, links, formulas, labels or figures."""

    def __init__(self, html: str) -> None:
        super().__init__(convert_charrefs=False)
        self.line_starts = [0, *accumulate(len(line) + 1 for line in html.split("\n"))]
        self.inside: list[tuple[str, bool]] = []  # each open element, and whether it may hold prose
        self.runs: list[tuple[int, int, bool]] = []  # start, end, and whether it is folded away
        self.feed(html)
        self.close()

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = dict(attrs)
        special = "role" in given or "hidden" in given or given.get("class") == "admonition-title"
        if tag not in _VOID:
            self.inside.append((tag, (tag in _PROSE or tag in _AROUND_PROSE) and not special))

    def handle_endtag(self, tag: str) -> None:
        while tag in dict(self.inside) and self.inside.pop()[0] != tag:
            pass  # an element that was left open ends with its parent

    def handle_data(self, data: str) -> None:
        if all(plain for _, plain in self.inside) and _PROSE & (tags := {tag for tag, _ in self.inside}):
            line, column = self.getpos()
            start = self.line_starts[line - 1] + column
            self.runs.append((start, start + len(data), "details" in tags))


def _template(page: Page, entry: Entry) -> str:
    """The entry, unseen, with its links leading from this page."""

    def moved(link: re.Match[str]) -> str:
        url = urlsplit(link[1])
        if url.scheme or link[1].startswith("/"):
            return link[0]
        target = posixpath.normpath(posixpath.join(posixpath.dirname(GLOSSARY), url.path)) if url.path else GLOSSARY
        return f'href="{page.url(target, url.fragment)}"'

    title = f'<a class="title" href="#{escape(entry.anchor)}">{entry.title}</a>'
    content = re.sub(r'href="([^"]*)"', moved, title + entry.body)
    return f'<template data-term="{escape(entry.anchor)}" data-search-exclude>{content}</template>'


def _meanings(build: Build, path: str) -> tuple[dict[str, Entry], re.Pattern[str]]:
    """What each word means on a page, and a pattern that finds the longest of them."""
    here = [entry for entry in build.once(entries) if not entry.pages or path.startswith(entry.pages)]
    meanings = {word: entry for entry in here for word in entry.spellings()}
    words = (r"\s+".join(map(re.escape, word.split())) for word in sorted(meanings, key=len, reverse=True))
    return meanings, re.compile(rf"(?<![\w-])(?:{'|'.join(words)})(?![\w-])")


def mark_terms(page: Page, html: str) -> str:
    """The page's HTML with first uses linked. A use in a folded box does not count as one for the open text."""
    meanings, pattern = page.build.once(_meanings, page.path)
    if not meanings or page.path == GLOSSARY:
        return html
    parts, copied = [], 0
    only_folded: dict[Entry, bool] = {}  # of the entries marked so far
    for start, end, folded in _Prose(html).runs:
        for use in pattern.finditer(html, start, end):
            entry = meanings[" ".join(use[0].split())]
            if entry not in only_folded or (only_folded[entry] and not folded):
                only_folded[entry] = folded
                address = escape(page.url(GLOSSARY, entry.anchor))
                link = f'<a class="p2k-term" data-term="{escape(entry.anchor)}" href="{address}">{use[0]}</a>'
                parts += [html[copied : use.start()], link]
                copied = use.end()
    return "".join([*parts, html[copied:], *(_template(page, entry) for entry in only_folded)])
