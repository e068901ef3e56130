"""Errata: the formula as printed, the corrected one, and numbers that tell them apart."""

import re
from collections import Counter
from html import escape
from itertools import groupby

from paper2kernel.proof import Erratum, Theorem
from paper2kernel.proof.worked import worked

from . import formulas, places, theorems
from .claims import all_claims, all_papers, note
from .maths import mathml
from .page import Build, Page


def _source(build: Build, item: Erratum) -> str:
    claim = build.once(all_claims).get(item.claim)
    return (claim and claim.source) or build.once(all_papers)[item.id.partition(".")[0]].paper.title


def _titles(build: Build, slug: str) -> dict[str, str]:
    """Each erratum's title, by its id: its claim's, or else its claim's place. No two are alike."""
    claims = {f"{slug}.{claim.id}": claim for claim in build.once(all_papers)[slug].paper.claims}
    titles = {}
    for item in (item for item in build.once(theorems.declared, slug) if isinstance(item, Erratum)):
        claim = claims.get(item.claim)
        titles[item.id] = (claim and claim.title) or f"{_source(build, item)}: {claim.place if claim else item.name}"
    counts = Counter(titles.values())
    return {id: title if counts[title] == 1 else f"{title} ({id.partition('.')[2]})" for id, title in titles.items()}


def _title(page: Page, item: Erratum) -> str:
    return page.build.once(_titles, item.id.partition(".")[0])[item.id]


def _counterexample(page: Page, item: Erratum) -> str:
    """The search is seeded, so this is the one that the check found."""
    result = page.build.once(theorems.stored).get(item.id)
    if not result or result.status != "passed":
        return "<p><strong>Counterexample</strong> <code>paper2kernel check</code> computes one.</p>"
    values, sides, corrected = worked(item)
    html = "<p><strong>Counterexample</strong></p>"
    if values:
        html += f'<p class="p2k-values">Take {formulas.listed(values, ".")}</p>'
    if sides:
        left, right = mathml(sides[0]), mathml(sides[1], punctuation=".")
        html += f'<p class="p2k-sides">As printed, the left side is {left} and the right side is {right}</p>'
    if corrected:
        html += f'<p class="p2k-sides">Corrected, both sides are {mathml(corrected, punctuation=".")}</p>'
    inputs = re.sub(r" (?==)|(?<==) | (?=-?\d+[],])(?<=, )", "\N{NO-BREAK SPACE}", result.detail)  # in `x[0, 1] = 2`
    return html + formulas.folded("The inputs behind these numbers", f"<code>{escape(inputs)}</code>")


def box(page: Page, item: Erratum, *, titled: bool = True) -> str:
    fix, report = item.correction, "We know of no public report of this."
    if item.report:
        report = f'<a href="{escape(item.report)}">The public report</a>.'
    header = theorems.header(page, item, f"Erratum: {_title(page, item)}" if titled else "")
    proof = f'{theorems.badge(page, fix)} <span class="p2k-note">{places.link(page, fix.id)}</span>'
    return (
        f'<div class="p2k-box erratum" id="{item.id}">{header}<p>{escape(item.description)}</p>'
        f"<div data-search-exclude><p><strong>As printed</strong></p>{theorems.statement(page, item, item.latex)}"
        f"<p><strong>Corrected</strong> {proof}</p>{theorems.statement(page, fix, fix.latex)}"
        f"{_counterexample(page, item)}{formulas.entries(item)}{formulas.symbols(item, fix)}"
        f'<p class="p2k-note">{report}</p></div></div>'
    )


def erratum(page: Page, name: str) -> str:
    """@@ erratum SLUG.NAME"""
    return page.raw(box(page, theorems.find(page, name, Erratum)))


def errata(page: Page, *slugs: str) -> str:
    """@@ errata [SLUG...]"""
    papers = page.build.once(all_papers)
    declared = (item for slug in slugs or papers for item in page.build.once(theorems.declared, slug))
    items = [item for item in declared if isinstance(item, Erratum)]
    sources = list(dict.fromkeys(_source(page.build, item) for item in items))
    items.sort(key=lambda item: sources.index(_source(page.build, item)))
    names = Counter(places.short(item.id) for item in items)
    stems = {item: places.short(item.id) if names[places.short(item.id)] == 1 else f"{item.id}.title" for item in items}
    anchors = {item: re.sub(r"[^\w.]", "-", stem) for item, stem in stems.items()}

    contents = ""
    for source, group in groupby(items, key=lambda item: _source(page.build, item)):
        links = (f'<a href="#{anchors[item]}">{escape(_title(page, item))}</a>{_place(page, item)}' for item in group)
        contents += f"<dt>{escape(source)}</dt><dd>{'<br>'.join(links)}</dd>"
    sections = (
        f"## {page.raw(escape(_title(page, item)))} {{#{anchors[item]}}}\n\n{page.raw(box(page, item, titled=False))}"
        for item in items
    )
    return "\n\n".join([page.raw(f'<dl class="p2k-contents">{contents}</dl>'), *sections]) if items else ""


def _place(page: Page, item: Erratum) -> str:
    claim = page.build.once(all_claims).get(item.claim)
    return f" {note(claim.place)}" if claim else ""


def rest(page: Page, slug: str) -> str:
    """@@ theorems SLUG"""
    items = [item for item in page.build.once(theorems.declared, slug) if not places.page_naming(page.build, item.id)]
    boxes = [theorems.box(page, item, "folded") for item in items if isinstance(item, Theorem)]
    boxes += [box(page, item) for item in items if isinstance(item, Erratum)]
    return "\n\n".join(map(page.raw, boxes))
