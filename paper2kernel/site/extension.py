"""The Python-Markdown extension: formulas, glossary terms, and the `@@` directives of docs/reference/directives.md.

It is no MkDocs plugin, so that Zensical builds the same pages. Zensical ignores warnings, so every mistake raises.
"""

import inspect
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from markdown import Extension, Markdown
from markdown.inlinepatterns import InlineProcessor
from markdown.postprocessors import Postprocessor
from markdown.preprocessors import Preprocessor

from paper2kernel import workspace

from . import call, claims, compare, edits, errata, glossary, graph, source, theorems, typed
from .maths import mathml
from .page import Build, Page, SiteError, choose
from .syntax import Directive, split

DIRECTIVES: dict[str, Callable[..., str]] = {
    "asset": call.asset,
    "badge": claims.badge,
    "call": call.call,
    "citation": claims.citation,
    "claims": claims.table,
    "code": source.code,
    "compare": compare.compare,
    "definition": theorems.definition,
    "errata": errata.errata,
    "erratum": errata.erratum,
    "graph": graph.graph,
    "papers": claims.papers,
    "steps": theorems.steps,
    "theorem": theorems.theorem,
    "theorems": errata.rest,
}
_MATHS = r"(?s)(?<!\\)\$\$(.+?)\$\$|(?<![\\$\w])\$(?![\s$])((?:\\.|[^\\$])+?)(?<!\s)\$(?!\d)([.,;:?)]*)"

_build: Build | None = None


def _forget_modules_edited_since(time: float) -> None:
    """A serving generator builds many times in one process: import the workspace again once it was edited."""
    loaded = [name for name in sys.modules if name.startswith(f"{workspace.__name__}.")]
    files = (Path(file) for name in loaded if (file := sys.modules[name].__file__))
    if any(file.exists() and file.stat().st_mtime > time for file in files):
        for name in loaded:
            del sys.modules[name]


def _current_page(md: Markdown) -> Page:
    """Ask the generator which page this is. Each hangs that on a processor of its own."""
    global _build
    host: Any
    if "relpath" in md.treeprocessors:  # MkDocs
        host = md.treeprocessors["relpath"]
        path, root = host.file.src_uri, Path()
    elif "rendering_context" in md.preprocessors:  # Zensical
        host = md.preprocessors["rendering_context"]
        path, root = host.page.path, Path(host.config["root_dir"])
    else:
        return Page(Build(None, workspace.root() / "docs"), "index.md", md)
    if _build is None or _build.config is not host.config:
        docs = root / host.config["docs_dir"]
        try:
            workspace.activate(docs.resolve().parent)
        except workspace.WorkspaceError as error:
            raise SiteError(str(error)) from None
        if _build:
            _forget_modules_edited_since(_build.started)
        _build = Build(host.config, docs, root / host.config["site_dir"])
    return Page(_build, path, md)


@contextmanager
def _blaming(page: Page, text: str) -> Iterator[None]:
    """Say where on the page any error comes from."""
    try:
        yield
    except Exception as error:
        cause = str(error) if isinstance(error, SiteError) else f"{type(error).__name__}: {error}"
        raise SiteError(f"{page.locate(text)}: {text}\n  {cause}") from error


def _run(page: Page, directive: Directive) -> str:
    name, arguments, options = directive.parse()
    handler = choose("directive", name, DIRECTIVES)
    if directive.body and handler is not compare.compare:
        raise SiteError("this directive takes no indented lines: put a blank line after it")
    try:
        inspect.signature(handler).bind(page, *arguments, **options)
    except TypeError as error:
        raise SiteError(f"{error}: write {handler.__doc__}") from None
    return handler(replace(page, body=directive.body), *arguments, **options)


def _expand(page: Page, lines: list[str]) -> list[str]:
    expanded: list[str] = []
    for item in split(lines):
        if isinstance(item, str):
            expanded.append(item)
            continue
        try:
            with _blaming(page, item.text):
                output = _expand(page, _run(page, item).split("\n"))
        except SiteError as error:
            output = [edits.notice(page, item.text, error)]
        expanded += ["", *(item.indent + line for line in output), ""]
    return expanded


class _Directives(Preprocessor):
    def run(self, lines: list[str]) -> list[str]:
        page = _current_page(self.md)
        return typed.link_names(page, "\n".join(_expand(page, lines))).split("\n")


class _Maths(InlineProcessor):
    def handleMatch(self, m: re.Match[str], data: str) -> tuple[str, int, int]:  # type: ignore[override]
        page = _current_page(self.md)
        latex = (m[1] or m[2]).strip()
        with _blaming(page, latex.partition("\n")[0]):
            return page.raw(mathml(latex, display=bool(m[1]), punctuation=m[3] or "")), m.start(), m.end()


class _Terms(Postprocessor):
    def run(self, text: str) -> str:
        page = _current_page(self.md)
        in_a_site = page.build.config is not None
        docstring = "mkdocstrings_ids" in self.md.treeprocessors  # it comes by again, as a part of its page
        return glossary.mark_terms(page, text) if in_a_site and not docstring else text


class Paper2Kernel(Extension):
    def extendMarkdown(self, md: Markdown) -> None:
        md.ESCAPED_CHARS.append("$")
        md.preprocessors.register(_Directives(md), "paper2kernel", 27)  # before fenced code, which directives may emit
        md.inlinePatterns.register(_Maths(_MATHS, md), "paper2kernel", 189)  # after `code`, before backslash escapes
        md.postprocessors.register(_Terms(md), "paper2kernel", 10)  # after raw HTML is put back


def makeExtension() -> Paper2Kernel:
    return Paper2Kernel()
