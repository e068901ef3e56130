"""Each name of ours in a listing leads to its definition."""

import ast
import posixpath
import re
import symtable
import sysconfig
from html import unescape
from pathlib import Path
from urllib.parse import unquote

import pytest
from markdown import markdown

from paper2kernel.site.build import build
from paper2kernel.site.page import SiteError
from paper2kernel.site.scopes import File

PARTS = '''from typing import NamedTuple

from not_installed import foreign

LOW, HIGH = 0, 9
"""The <b>ends</b>."""


class Span(NamedTuple):
    start: int
    stop: int


class Base:
    def __init__(self, span: Span):
        self.span = span

    @property
    def twin(self) -> "Span": ...


class Derived(Base): ...


def halves(whole: Span, *, EVEN: bool = True) -> tuple[Span, Span]:
    """Two <i>parts</i>.

    And more."""
'''
HEAD = """import paper2kernel.workspace.impl.parts
from paper2kernel.proof import theorem
from . import parts
from .door import *
from .parts import Derived, Span, foreign, halves as split


def f(span: Span | None, other, DERIVED: tl.constexpr):
    """


def render(text):
    return markdown(text, extensions=["pymdownx.superfences", "paper2kernel.site.extension"])


def text_of(html):
    return unescape(re.sub(r"<[^>]*>", "", html))


@pytest.fixture
def impl(small):
    (small / "impl/parts.py").write_text(PARTS)
    (small / "impl/door.py").write_text("from .parts import HIGH\n")
    return small / "impl"


@pytest.mark.parametrize(
    ("code", "name", "defined"),
    [
        ("split(span)", "split", "def halves("),
        ("split(span, EVEN=False)", "EVEN", "def halves("),
        ("parts.LOW", "LOW", "LOW, HIGH"),
        ("paper2kernel.workspace.impl.parts.LOW", "LOW", "LOW, HIGH"),
        ("'ℓ × é', HIGH", "HIGH", "LOW, HIGH"),
        ("f'{HIGH}'", "HIGH", "LOW, HIGH"),
        ("span.stop", "stop", "stop: int"),
        ("print(span)", "span", "class Span("),
        ("Span(0, stop=1)", "stop", "stop: int"),
        ("a, b = split(other)\n    b.start", "start", "start: int"),
        ("[x.start for x in split(other)]", "start", "start: int"),
        ("Derived(other).span.stop", "stop", "stop: int"),
        ("DERIVED.twin._replace(start=1).stop", "stop", "stop: int"),
        ("other.start", "start", None),
        ("foreign(other)", "foreign", None),
        ("split = other\n    split()", "split", None),
        ("[HIGH for HIGH in other]", "HIGH", None),
        ("other  # split", "split", None),
        ("'split'", "split", None),
    ],
)
def test_a_name_leads_to_the_line_that_defines_it(impl, code, name, defined):
    (impl / "user.py").write_text(HEAD + code)
    last = render("@@ code impl/user.py f").partition("</code>")[0].split("p2k-line")[-1]
    found = re.findall(rf'href="source/([^"]*)\.html#L(\d+)"[^>]*>{name}<', last)
    lines = [(impl.parent / path).read_text().splitlines()[int(line) - 1].strip() for path, line in found]
    assert [line[: len(defined or "")] for line in lines] == ([defined] if defined else [])


def test_signatures_and_docstrings_are_listed_as_text(impl):
    (impl / "user.py").write_text(HEAD + "split(HIGH), theorem")
    legend = text_of(render("@@ code impl/user.py f").partition("<details")[2])
    assert "def halves(whole: Span, *, EVEN: bool=True) -> tuple[Span, Span]Two <i>parts</i>." in legend
    assert "The <b>ends</b>." in legend and "class Span(start, stop)" in legend and "def theorem(" in legend
    assert "And more" not in legend


def test_an_excerpt_shows_each_signature_around_it_and_links_the_variables_that_it_leaves_out(impl):
    source = "def f(\n    a,\n    b,\n):\n    c = a\n\n    def g(d):\n        # why\n        return c + d\n"
    (impl / "user.py").write_text(source)
    html = render('@@ code impl/user.py f start="# why"').partition("<pre>")[2].partition("</pre>")[0]
    assert text_of(html) == "def f(a, b):\n    ...\n    def g(d):\n        # why\n        return c + d\n"
    assert re.findall(r'#L(\d+)"[^>]*>(\w+)', html) == [("2", "a"), ("3", "b"), ("5", "c")]


def test_a_long_signature_is_whole_above_a_whole_body_and_outlined_above_a_part(impl):
    (impl / "user.py").write_text(
        "def f(\n    a: int, *, b: int = 1,\n) -> int:  # fmt: skip\n    c = a\n    return c\n"
    )
    whole, part = (text_of(render(f"@@ code impl/user.py f {how}")) for how in ("part=body", "start=return"))
    assert "a: int, *, b: int = 1" in whole and ") -> int:\n" in whole
    assert "def f(a, *, b):\n    ...\n    return c" in part


def test_a_name_of_tritons_leads_to_its_entry_in_the_glossary(impl, small):
    (small / "docs/foundations").mkdir()
    (small / "docs/foundations/glossary.md").write_text("### `tl.load` { #tl-load }\n\nReads.\n")
    (impl / "user.py").write_text("import triton.language as tl\ntl.load(1), tl.store(1), tl.x.load\n")
    assert re.findall(r'glossary.html#([\w-]+)">(\w+)', render("@@ code impl/user.py")) == [("tl-load", "load")]


def test_a_typed_example_keeps_its_text_and_links_what_it_imports(impl):
    code = "from paper2kernel.workspace.impl.parts import halves\n\nfor a in halves(undefined):\n    a.stop < '$x$'\n"
    html = render(f"Before.\n```python\n{code}```\nAfter.")
    assert text_of(html.partition("<pre>")[2].partition("</pre>")[0]) == code
    assert re.findall(r'#L\d+" title="[^"]*">(\w+)', html) == ["halves", "halves", "stop"]
    assert "<a " not in render(f"````text\n```python\n{code}```\n````")


LOST = [
    ("def f(): return gone()", "gone"),
    ("from .parts import gone\ndef f(): return gone()", "gone"),
    ("from .nowhere import gone\ndef f(): return gone()", "gone"),
    ("from . import parts\ndef f(): return parts.gone", "gone"),
    ("from paper2kernel.proof import gone\ndef f(): return gone", "gone"),
    ("from .parts import Span\ndef f(span: Span): return span.gone", "gone"),
    ("from .launch import circle\nfrom .door import *\ndef f(): return circle", "circle"),
]


@pytest.mark.parametrize("directive", ["@@ code impl/{}.py f", "@@ compare impl/{}.py:f\n    x :: return"])
@pytest.mark.parametrize(("source", "name"), LOST)
def test_a_name_that_leads_nowhere_stops_the_build_unless_the_file_is_the_users(impl, capsys, directive, source, name):
    for stem in ("launch", "mine"):  # we ship an impl/launch.py
        (impl / f"{stem}.py").write_text(source)
    with pytest.raises(SiteError, match=rf"(?s)docs/index.md.*impl/launch.py:\d: `{name}` leads nowhere"):
        render(directive.format("launch"))
    assert name in render(directive.format("mine"))
    assert re.search(rf"warning: docs/index.md: impl/mine.py:\d: `{name}` leads nowhere", capsys.readouterr().err)


@pytest.mark.parametrize(
    "source",
    [
        "from numpy import *\ndef f(): return exp(1)",
        "globals()['made'] = 1\ndef f(): return made",
        "def g():\n    global made\n    made = 1\ndef f(): return made",
        "def f(x):\n    match x:\n        case [a, *b]: return a, b, (c := 1), c",
        "x = 1\ndef f(): return " + " + ".join(["x"] * 400),
    ],
)
def test_names_that_python_finds_are_not_called_lost(impl, source):
    (impl / "launch.py").write_text(source)
    assert "return" in render("@@ code impl/launch.py f")


def test_a_file_that_is_not_python_is_still_listed(small):
    assert 'place = "Section <1>"' in text_of(render("@@ code papers/demo/paper.toml start=place stop=place"))


def test_only_the_files_that_links_lead_to_are_published(impl, small, tmp_path):
    (impl / "user.py").write_text("from .door import HIGH\nprint(HIGH, '</li><script>')\n")
    (impl / "private.py").write_text("unlisted = 1\n")
    (tmp_path / "outside.py").write_text("a = 1\nprint(a)\n")
    (small / "docs/index.md").write_text("# Home\n\n@@ code impl/user.py\n\n@@ code ../outside.py\n")
    out = build(tmp_path / "out").parent
    assert sorted(page.name for page in out.rglob("*.py.html")) == ["parts.py.html", "user.py.html"]
    assert "<script>" not in (out / "source/impl/user.py.html").read_text()
    assert "Span" not in (out / "search/search_index.json").read_text()


@pytest.mark.parametrize("module", ["argparse", "dataclasses", "statistics", "asyncio/tasks"])
def test_scopes_agree_with_pythons_own_on_its_library(module):
    text = Path(sysconfig.get_path("stdlib"), f"{module}.py").read_text(encoding="utf-8")
    tables, pending = {}, [symtable.symtable(text, module, "exec")]
    for table in pending:
        pending += table.get_children()
        tables[table.get_name(), table.get_lineno()] = table
    file, compared = File(module, module, text), 0
    for use, scope in file.uses:
        if isinstance(use, ast.Name) and isinstance(scope.node, ast.FunctionDef) and not use.id.startswith("__"):
            symbol, found = tables[scope.node.name, scope.node.lineno].lookup(use.id), scope.find(use.id, use.lineno)
            is_global = not found or found.scope is file.scope
            assert is_global == (not symbol.is_local() and not symbol.is_free()), use.id
            compared += 1
    assert compared > 400


def test_every_link_on_a_source_page_lands_on_a_line_that_holds_its_name(site):
    pages = {page.relative_to(site).as_posix(): page.read_text() for page in site.glob("source/**/*.html")}
    lines = {path: html.split("<li ") for path, html in pages.items()}
    wrong, count = [], 0
    for path, html in pages.items():
        for address, line, name in set(re.findall(r'<a href="([^"#]*)#L(\d+)">(\w+)<', html)):
            target = posixpath.normpath(posixpath.join(posixpath.dirname(path), unquote(address))) if address else path
            count += 1
            near = "".join(lines[target][int(line) : int(line) + 3])  # a statement may take several
            if name not in near and "__getattr__" not in near and not re.search(rf"as</span> {name}\b", html):
                wrong.append((path, name, target, line))
    assert wrong == [] and count > 3000
