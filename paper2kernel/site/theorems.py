"""Theorems and definitions, printed from the very terms that are proved. Nothing is checked here."""

import re
from contextlib import suppress
from html import escape
from importlib import import_module
from types import ModuleType
from typing import TypeVar

from paper2kernel import layout, workspace
from paper2kernel.checking.evidence import Evidence, Kind
from paper2kernel.checking.results import Badge
from paper2kernel.proof import Declared, Erratum, Symbol, Term, Theorem, declared_in, reading
from paper2kernel.proof.library import LIBRARY

from . import formulas, places
from .claims import PROVING, all_claims, all_papers, note, place, theorem_pill
from .maths import mathml
from .page import Build, Page, SiteError, choose
from .syntax import Directive, split

T = TypeVar("T", bound=Declared)


def _modules(build: Build, slug: str) -> dict[str, ModuleType]:
    choose("paper", slug, build.once(all_papers))
    files = (
        file for file in layout.evidence_files(slug) if file.startswith("derivations/") and "/__init__" not in file
    )
    names = (file.removesuffix(".py").replace("/", ".") for file in files)
    return {name.removeprefix("derivations."): import_module(f"{workspace.__name__}.{name}") for name in names}


def declared(build: Build, slug: str) -> list[Declared]:
    """What a paper declares. The slugs `lemmas` and `triangles` stand for the engine's own."""
    modules = [LIBRARY[slug]] if slug in LIBRARY else build.once(_modules, slug).values()
    return [item for module in modules for item in declared_in(module)]


def find(page: Page, name: str, kind: type[T]) -> T:
    """The declaration with this id. The module may be left out of it, where that leaves no doubt."""
    items = [item for item in page.build.once(declared, name.partition(".")[0]) if isinstance(item, kind)]
    named = [item for item in items if name in (item.id, places.short(item.id))]
    if len(named) > 1:
        raise SiteError(f"more than one has this name: write one of {', '.join(item.id for item in named)}")
    return named[0] if named else choose(kind.__name__.lower(), name, {places.short(item.id): item for item in items})


def stored(build: Build) -> dict[str, Evidence]:
    """The last check's result for each theorem and erratum, by id."""
    found = (evidence for paper in build.once(all_papers).values() for evidence in paper.own)
    return {places.id_of(each): each for each in found if each.name and each.kind in PROVING}


def badge(page: Page, item: Declared) -> str:
    if item.id.partition(".")[0] in LIBRARY:
        return ""
    result = page.build.once(stored).get(item.id)
    kind: Kind = "erratum" if isinstance(item, Erratum) else "proof"
    shown = Badge(kind, result.status, result.reason or result.detail) if result else Badge(kind, "not run", "")
    return theorem_pill(page, shown, item.claim, item.id)


def header(page: Page, item: Declared, title: str) -> str:
    claim = page.build.once(all_claims).get(item.claim)
    origin = note(f"{item.name} · {place(claim) if claim else 'checked with each proof that uses it'}")
    return f"<header>{title and f'<strong>{escape(title)}</strong>'} {badge(page, item)} {origin}</header>"


def statement(page: Page, item: Declared, formula: str) -> str:
    """What a proof assumes of its loops, and any warning, come from the check that gave it its badge."""
    result = page.build.once(stored).get(item.id)
    remarks = result.warnings if result else ()
    granted = [loop for loop in item.definitions if any(text.startswith(reading.assumption(loop)) for text in remarks)]
    shown = [*item.stated_latex, *(reading.assumption(loop, as_latex=True) for loop in granted)]
    html = mathml(formula, display=True) + formulas.aside("given", shown)
    for text in remarks:
        html += f'<p class="p2k-given"><strong>Warning:</strong> {escape(text)}.</p>'
    return html


def _span(numbers: str, count: int) -> range:
    span = re.fullmatch(r"(\d+)(-?)(\d*)", numbers)
    return range(int(span[1]), int(span[3] or (count if span[2] else span[1])) + 1) if span else range(0)


def _steps_on(page: Page, item: Theorem) -> set[int]:
    """Those of its steps that this page places by themselves."""
    numbers: set[int] = set()
    for directive in split(page.markdown.lines):  # type: ignore[attr-defined]
        if isinstance(directive, Directive):
            with suppress(SiteError):  # reported when that directive runs
                name, arguments, _ = directive.parse()
                if name == "steps" and len(arguments) == 2 and arguments[0] in (item.id, places.short(item.id)):
                    numbers.update(_span(arguments[1], len(item.lines))[: len(item.lines)])
    return numbers


def _proof(page: Page, item: Theorem, way: str) -> str:
    """A box that says "proved" always leads to the steps."""
    choose("way to show a proof", way, dict.fromkeys(("shown", "folded", "none")))
    lines = item.lines
    if way == "none" and _steps_on(page, item) >= {line.number for line in lines}:
        return f'<p class="p2k-note">Its proof is <a href="#{item.id}.step-1">on this page, step by step</a>.</p>'
    html = formulas.steps(page, lines)
    return f'<div class="p2k-proof">{html}</div>' if way == "shown" else formulas.folded("Proof", html)


def box(page: Page, item: Theorem, proof: str) -> str:
    title = item.description.partition("\n\n")[0] or item.name
    rest = "".join(f"<p>{escape(paragraph)}</p>" for paragraph in item.description.split("\n\n")[1:])
    return (
        f'<div class="p2k-box" id="{item.id}">{header(page, item, title)}{rest}<div data-search-exclude>'
        f"{statement(page, item, formulas.headline(item))}{formulas.entries(item)}{formulas.symbols(item)}"
        f"{_proof(page, item, proof)}</div></div>"
    )


def theorem(page: Page, name: str, *more: str, proof: str = "shown") -> str:
    """@@ theorem SLUG.NAME... [proof=shown|folded|none]"""
    return "\n\n".join(page.raw(box(page, find(page, each, Theorem), proof)) for each in (name, *more))


def steps(page: Page, name: str, numbers: str) -> str:
    """@@ steps SLUG.NAME FIRST-LAST, where LAST may be left out"""
    item = find(page, name, Theorem)
    lines = item.lines
    span = _span(numbers, len(lines))
    if not span or span[0] < 1 or span[-1] > len(lines):
        raise SiteError(f"the proof has steps 1-{len(lines)}: choose among them, as in 1, 1-2 or 2-")
    html = formulas.steps(page, lines[span[0] - 1 : span[-1]])
    return page.raw(f'<div class="p2k-box proof" id="{item.id}.step-{span[0]}" data-search-exclude>{html}</div>')


def definition(page: Page, name: str, *more: str) -> str:
    """@@ definition SLUG.MODULE.NAME [NAME...]"""
    path, _, first = name.rpartition(".")
    module = choose("module of derivations", path, page.build.once(_modules, name.partition(".")[0]))
    terms = {key: value for key, value in vars(module).items() if isinstance(value, Symbol | Term)}
    chosen = [choose(f"term in {path} named", each, terms) for each in (first, *more)]
    items = [item.value if isinstance(item, Term) and item.op == "entry" and not item.args else item for item in chosen]
    return page.raw(f'<div class="p2k-box definition" data-search-exclude>{formulas.definitions(items)}</div>')
