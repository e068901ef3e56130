"""Papers, their claims and the badges that the last check left. All text of a paper.toml is shown as plain text."""

from collections import Counter
from dataclasses import replace
from html import escape

from paper2kernel import workspace
from paper2kernel.checking import results
from paper2kernel.checking.evidence import PASSED_AS
from paper2kernel.checking.results import Badge, ClaimResult, PaperResult

from . import evidence, excerpts, places
from .badges import CITED, counted, note, pill
from .evidence import PROVING
from .highlight import Sources
from .page import Build, Page, choose

_SHAPES = 3


def all_papers(build: Build) -> dict[str, PaperResult]:
    return {result.slug: result for result in results.load()}


def all_claims(build: Build) -> dict[str, ClaimResult]:
    return {claim.id: claim for result in build.once(all_papers).values() for claim in result.claims}


def place(claim: ClaimResult) -> str:
    return f"{claim.place}, {claim.source}" if claim.source else claim.place


def theorem_pill(page: Page, badge: Badge, claim: str, theorem: str) -> str:
    """The badge of the theorem or erratum with this id. It leads to its claim's evidence, or with none to its proof."""
    if known := page.build.once(all_claims).get(claim):
        return pill(badge, evidence.address(page, known, theorem=theorem))
    sources, (*module, name) = page.build.once(Sources), theorem.split(".")
    path = f"derivations/{'/'.join(module)}.py"
    if not (workspace.root() / path).is_file():
        return pill(badge)
    file = sources.names.file(path)
    node = excerpts.definitions(file.tree.body).get(name)
    return pill(badge, sources.address(page, file, node.lineno if node else 0))


def _shapes(badge: Badge) -> str:
    """Those of the inputs that `verify` was given. Many are folded away."""
    if len(badge.shapes) > _SHAPES:
        listed = note("; ".join(badge.shapes))
        return f"<details><summary>{len(badge.shapes)} sets of shapes</summary>{listed}</details>"
    return f"<div>{note('Inputs: ' + '; '.join(badge.shapes))}</div>" if badge.shapes else ""


def _row(page: Page, claim: ClaimResult) -> str:
    found = []
    for badge in claim.badges:
        proofs = [places.id_of(each) for each in evidence.behind(claim, badge) if each.name]
        linked = pill(badge, evidence.address(page, claim, badge))
        if badge.kind in PROVING and badge.status == "passed":
            names = Counter(map(places.short, proofs))
            links = (places.link(page, id, with_module=names[places.short(id)] > 1) for id in proofs)
            found.append(f'{linked} <span class="p2k-note">{", ".join(links)}</span>')
        else:
            found.append(f"{linked} {note(badge.detail.replace('`', ''))}{_shapes(badge)}")
    found = found or [f'<a class="p2k-badge" href="{evidence.address(page, claim)}">{CITED}</a>']
    if claim.unchecked:
        found.append(note(claim.unchecked))
    heading = f"<strong>{escape(claim.place)}</strong> {note(' · '.join(filter(None, [claim.source, claim.id])))}"
    lines = "".join(f"<div>{line}</div>" for line in found)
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


def _tally(page: Page, result: PaperResult) -> str:
    """How many of the paper's claims carry each badge."""
    address, tally = evidence.overview(page, result), evidence.by_badge(result)
    ordered = sorted(tally.items(), key=lambda item: _rank(item[1][0]))
    pills = [
        pill(replace(badge, detail=""), f"{address}#{key}", counted(badge, len(claims)))
        for key, (badge, claims) in ordered
    ]
    if cited := sum(not claim.evidence for claim in result.claims):
        pills.append(f'<a class="p2k-badge" href="{address}#cited">{cited} claim{"s" * (cited > 1)} {CITED}</a>')
    return " ".join(pills)


def _rank(badge: Badge) -> tuple[bool, int]:
    return badge.status != "passed", list(PASSED_AS).index(badge.kind)


def papers(page: Page) -> str:
    """@@ papers"""
    items = ""
    for slug, result in page.build.once(all_papers).items():
        title, home = escape(result.paper.title), f"papers/{slug}/index.md"
        if (page.build.docs / home).is_file():
            title = f'<a href="{page.url(home)}">{title}</a>'
        byline = note(f"{', '.join(result.paper.authors)}, {result.paper.year} · {len(result.claims)} claims")
        items += f"<li><strong>{title}</strong><br>{byline}<br>{_tally(page, result)}</li>"
    return page.raw(f"<ol>{items}</ol>")
