"""Papers, their claims and the badges that the last check left. All text of a paper.toml is shown as plain text."""

from collections import Counter
from dataclasses import replace
from html import escape

from paper2kernel.checking import results
from paper2kernel.checking.evidence import PASSED_AS, Evidence
from paper2kernel.checking.results import Badge, ClaimResult, PaperResult

from . import places
from .page import Build, Page, choose

PROVING = ("proof", "erratum")
_SHAPES = 3


def all_papers(build: Build) -> dict[str, PaperResult]:
    return {result.slug: result for result in results.load()}


def all_claims(build: Build) -> dict[str, ClaimResult]:
    return {claim.id: claim for result in build.once(all_papers).values() for claim in result.claims}


def pill(badge: Badge, prefix: str = "") -> str:
    hint = f' title="{escape(badge.detail)}"' if badge.detail else ""
    tone = badge.status.replace(" ", "-") + " qualified" * bool(badge.caveats)
    return f'<span class="p2k-badge {tone}"{hint}>{prefix}{escape(badge.label)}</span>'


def note(text: str) -> str:
    return f'<span class="p2k-note">{escape(text)}</span>'


def place(claim: ClaimResult) -> str:
    return f"{claim.place}, {claim.source}" if claim.source else claim.place


def _is_behind(evidence: Evidence, badge: Badge) -> bool:
    return (evidence.kind, evidence.status) == (badge.kind, badge.status)


def _shapes(badge: Badge) -> str:
    """Those of the inputs that `verify` was given. Many are folded away."""
    if len(badge.shapes) > _SHAPES:
        listed = note("; ".join(badge.shapes))
        return f"<details><summary>{len(badge.shapes)} sets of shapes</summary>{listed}</details>"
    return f"<div>{note('Inputs: ' + '; '.join(badge.shapes))}</div>" if badge.shapes else ""


def _row(page: Page, claim: ClaimResult) -> str:
    evidence = []
    for badge in claim.badges:
        proofs = [places.id_of(each) for each in claim.evidence if each.name and _is_behind(each, badge)]
        if badge.kind in PROVING and badge.status == "passed":
            names = Counter(map(places.short, proofs))
            links = (places.link(page, id, with_module=names[places.short(id)] > 1) for id in proofs)
            evidence.append(f'{pill(badge)} <span class="p2k-note">{", ".join(links)}</span>')
        else:
            evidence.append(f"{pill(badge)} {note(badge.detail.replace('`', ''))}{_shapes(badge)}")
    evidence = evidence or ['<span class="p2k-badge">cited, not checked</span>']
    if claim.unchecked:
        evidence.append(note(claim.unchecked))
    heading = f"<strong>{escape(claim.place)}</strong> {note(' · '.join(filter(None, [claim.source, claim.id])))}"
    lines = "".join(f"<div>{line}</div>" for line in evidence)
    return f"<div>{heading}<br>{escape(claim.statement)}</div><div>{lines}</div>"


def table(page: Page, slug: str) -> str:
    """@@ claims SLUG"""
    claims = choose("paper", slug, page.build.once(all_papers)).claims
    rows = "".join(f'<div id="claim-{claim.id}">{_row(page, claim)}</div>' for claim in claims)
    return page.raw(f'<div class="p2k-claims">{rows}</div>')


def badge(page: Page, claim: str, *more: str) -> str:
    """@@ badge SLUG.CLAIM..."""
    claims = [choose("claim", name, page.build.once(all_claims)) for name in (claim, *more)]
    return page.raw(f'<div class="p2k-claims">{"".join(f"<div>{_row(page, claim)}</div>" for claim in claims)}</div>')


def citation(page: Page, slug: str) -> str:
    """@@ citation SLUG"""
    paper = choose("paper", slug, page.build.once(all_papers)).paper
    text = f"{escape(', '.join(paper.authors))}. <cite>{escape(paper.title)}</cite>, {paper.year}."
    if paper.link:
        text += f' <a href="{escape(paper.link)}">{f"arXiv {paper.arxiv}" if paper.arxiv else "The original"}</a>'
    return page.raw(f'<p class="p2k-citation">{text}</p>')


def _tally(result: PaperResult) -> str:
    """How many of the paper's claims carry each badge."""
    tally = Counter(replace(badge, detail="", shapes=()) for claim in result.claims for badge in claim.badges)
    ordered = sorted(tally, key=lambda badge: (badge.status != "passed", list(PASSED_AS).index(badge.kind)))
    pills = [pill(badge, f"{tally[badge]} " if badge.status == "passed" else f"{tally[badge]} × ") for badge in ordered]
    if cited := sum(not claim.evidence for claim in result.claims):
        pills.append(f'<span class="p2k-badge">{cited} cited, not checked</span>')
    return " ".join(pills)


def papers(page: Page) -> str:
    """@@ papers"""
    items = ""
    for slug, result in page.build.once(all_papers).items():
        title, home = escape(result.paper.title), f"papers/{slug}/index.md"
        if (page.build.docs / home).is_file():
            title = f'<a href="{page.url(home)}">{title}</a>'
        byline = note(f"{', '.join(result.paper.authors)}, {result.paper.year} · {len(result.claims)} claims")
        items += f"<li><strong>{title}</strong><br>{byline}<br>{_tally(result)}</li>"
    return page.raw(f"<ol>{items}</ol>")
