"""Theorems, definitions and errata, printed from the very terms that are proved. Nothing is checked here."""

import re
from collections.abc import Sequence
from html import escape
from importlib import import_module
from types import ModuleType
from typing import TypeVar

from paper2kernel import layout, workspace
from paper2kernel.checking.evidence import Evidence, Kind
from paper2kernel.checking.results import Badge
from paper2kernel.proof import Declared, Erratum, Line, Symbol, Term, Theorem, declared_in, latex, lemmas, reading

from . import places
from .claims import PROVING, all_claims, all_papers, note, place, theorem_pill
from .maths import mathml
from .page import Build, Page, SiteError, choose

T = TypeVar("T", bound=Declared)


def _modules(build: Build, slug: str) -> dict[str, ModuleType]:
    choose("paper", slug, build.once(all_papers))
    files = (
        file for file in layout.evidence_files(slug) if file.startswith("derivations/") and "/__init__" not in file
    )
    names = (file.removesuffix(".py").replace("/", ".") for file in files)
    return {name.removeprefix("derivations."): import_module(f"{workspace.__name__}.{name}") for name in names}


def _declared(build: Build, slug: str) -> list[Declared]:
    """What a paper declares. The slug `lemmas` stands for the engine's own lemmas."""
    modules = [lemmas] if slug == "lemmas" else build.once(_modules, slug).values()
    return [item for module in modules for item in declared_in(module)]


def _find(page: Page, name: str, kind: type[T]) -> T:
    """The declaration with this id. The module may be left out of it, where that leaves no doubt."""
    items = [item for item in page.build.once(_declared, name.partition(".")[0]) if isinstance(item, kind)]
    named = [item for item in items if name in (item.id, places.short(item.id))]
    if len(named) > 1:
        raise SiteError(f"more than one has this name: write one of {', '.join(item.id for item in named)}")
    return named[0] if named else choose(kind.__name__.lower(), name, {places.short(item.id): item for item in items})


def stored(build: Build) -> dict[str, Evidence]:
    """The last check's result for each theorem and erratum, by id."""
    found = (evidence for paper in build.once(all_papers).values() for evidence in paper.own)
    return {places.id_of(each): each for each in found if each.name and each.kind in PROVING}


def _badge(page: Page, item: Declared) -> str:
    if item.module == lemmas.__name__:
        return ""
    result = page.build.once(stored).get(item.id)
    kind: Kind = "erratum" if isinstance(item, Erratum) else "proof"
    badge = Badge(kind, result.status, result.reason or result.detail) if result else Badge(kind, "not run", "")
    return theorem_pill(page, badge, item.claim, item.id)


def _header(page: Page, item: Declared, title: str) -> str:
    claim = page.build.once(all_claims).get(item.claim)
    origin = note(f"{item.name} · {place(claim) if claim else 'checked with each proof that uses it'}")
    return f"<header><strong>{escape(title)}</strong> {_badge(page, item)} {origin}</header>"


def _statement(page: Page, item: Declared) -> str:
    """What a proof assumes of its loops, and any warning, come from the check that gave it its badge."""
    result = page.build.once(stored).get(item.id)
    remarks = result.warnings if result else ()
    granted = [loop for loop in item.definitions if any(text.startswith(reading.assumption(loop)) for text in remarks)]
    shown = [*item.stated_latex, *(reading.assumption(loop, as_latex=True) for loop in granted)]
    hypotheses = "; ".join(map(mathml, shown))
    html = mathml(item.latex, display=True) + (f'<p class="p2k-given">given {hypotheses}</p>' if hypotheses else "")
    for text in remarks:
        html += f'<p class="p2k-given"><strong>Warning:</strong> {escape(text)}.</p>'
    return html


def _rows(page: Page, lines: Sequence[Line]) -> str:
    html = ""
    for line in lines:
        indent = f'style="--depth:{line.depth}"'
        if line.headings:
            html += f'<div class="p2k-part" {indent}>{". ".join(map(mathml, line.headings))}</div>'
        uses = ", ".join(places.link(page, used.id) for used in line.uses)
        reason = f'<span class="p2k-note">{escape(line.reason)}{f" ({uses})" if uses else ""}</span>'
        formula = mathml(line.latex, display=True)
        html += f'<div class="p2k-step" data-step="{line.number}" {indent}>{formula}{reason}</div>'
    return html


def _symbols(item: Declared) -> str:
    """A reminder of the definitions, folded away."""
    formulas = "".join(mathml(latex(symbol), display=True) for symbol in item.definitions)
    return formulas and f"<details><summary>Symbols</summary>{formulas}</details>"


def _theorem(page: Page, item: Theorem, proof: str) -> str:
    layouts = {"shown": '<div class="p2k-proof">{}</div>', "folded": "<details><summary>Proof</summary>{}</details>"}
    around = choose("way to show a proof", proof, layouts | {"none": ""})
    title = item.description.partition("\n\n")[0] or item.name
    rest = "".join(f"<p>{escape(paragraph)}</p>" for paragraph in item.description.split("\n\n")[1:])
    return (
        f'<div class="p2k-box" id="{item.id}">{_header(page, item, title)}{rest}<div data-search-exclude>'
        f"{_statement(page, item)}{_symbols(item)}{around and around.format(_rows(page, item.lines))}</div></div>"
    )


def theorem(page: Page, name: str, *more: str, proof: str = "shown") -> str:
    """@@ theorem SLUG.NAME... [proof=shown|folded|none]"""
    return "\n\n".join(page.raw(_theorem(page, _find(page, each, Theorem), proof)) for each in (name, *more))


def steps(page: Page, name: str, numbers: str) -> str:
    """@@ steps SLUG.NAME FIRST-LAST, where LAST may be left out"""
    lines = _find(page, name, Theorem).lines
    span = re.fullmatch(r"(\d+)(-?)(\d*)", numbers)
    first, last = (int(span[1]), int(span[3] or (len(lines) if span[2] else span[1]))) if span else (0, 0)
    if not 1 <= first <= last <= len(lines):
        raise SiteError(f"the proof has steps 1-{len(lines)}: choose among them, as in 1, 1-2 or 2-")
    return page.raw(f'<div class="p2k-box proof" data-search-exclude>{_rows(page, lines[first - 1 : last])}</div>')


def rest(page: Page, slug: str) -> str:
    """@@ theorems SLUG"""
    items = [item for item in page.build.once(_declared, slug) if not places.page_naming(page.build, item.id)]
    boxes = [_theorem(page, item, "folded") for item in items if isinstance(item, Theorem)]
    boxes += [_erratum(page, item) for item in items if isinstance(item, Erratum)]
    return "\n\n".join(map(page.raw, boxes))


def definition(page: Page, name: str, *more: str) -> str:
    """@@ definition SLUG.MODULE.NAME [NAME...]"""
    path, _, first = name.rpartition(".")
    module = choose("module of derivations", path, page.build.once(_modules, name.partition(".")[0]))
    terms = {key: value for key, value in vars(module).items() if isinstance(value, Symbol | Term)}
    html = ""
    for each in (first, *more):
        term = choose(f"term in {path} named", each, terms)
        is_named_number = isinstance(term, Term) and term.op == "entry" and not term.args
        html += mathml(latex(term.value if is_named_number else term), display=True)  # type: ignore[union-attr]
    return page.raw(f'<div class="p2k-box definition" data-search-exclude>{html}</div>')


def _erratum(page: Page, item: Erratum) -> str:
    result, fix = page.build.once(stored).get(item.id), item.correction
    found = result.detail if result and result.status == "passed" else ""
    found = re.sub(r" (?==)|(?<==) | (?=-?\d+[],])(?<=, )", "\N{NO-BREAK SPACE}", found)  # keep `x[0, 1] = 2` whole
    claim = page.build.once(all_claims).get(item.claim)
    paper = page.build.once(all_papers)[item.id.partition(".")[0]].paper
    title = f"Erratum in {(claim and claim.source) or paper.title}"
    counterexample = f"<code>{escape(found)}</code>" if found else "<code>paper2kernel check</code> computes one."
    report = "We know of no public report of this."
    if item.report:
        report = f'<a href="{escape(item.report)}">The public report</a>.'
    return (
        f'<div class="p2k-box erratum" id="{item.id}">{_header(page, item, title)}'
        f"<p>{escape(item.description)}</p><p><strong>As printed</strong></p>{_statement(page, item)}{_symbols(item)}"
        f"<p><strong>Counterexample</strong> {counterexample}</p>"
        f"<p><strong>Corrected</strong> {_badge(page, fix)} <span class=p2k-note>{places.link(page, fix.id)}</span></p>"
        f'{_statement(page, fix)}{_symbols(fix)}<p class="p2k-note">{report}</p></div>'
    )


def erratum(page: Page, name: str) -> str:
    """@@ erratum SLUG.NAME"""
    return page.raw(_erratum(page, _find(page, name, Erratum)))


def errata(page: Page, *slugs: str) -> str:
    """@@ errata [SLUG...]"""
    papers = page.build.once(all_papers)
    items = (item for slug in slugs or papers for item in page.build.once(_declared, slug))
    return "\n\n".join(page.raw(_erratum(page, item)) for item in items if isinstance(item, Erratum))
