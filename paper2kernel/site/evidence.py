"""The pages that badges lead to: for a claim, each check with its source and its command; for a paper, its claims."""

import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from html import escape
from pathlib import PurePosixPath
from urllib.parse import quote

from paper2kernel import workspace
from paper2kernel.bench import records
from paper2kernel.checking.evidence import Evidence
from paper2kernel.checking.results import Badge, ClaimResult, PaperResult

from . import excerpts, places, sheets
from .badges import CITED, counted, meaning, note, words
from .highlight import Sources
from .names import Names, on_disk
from .page import Build, Page
from .scopes import Function
from .source import listing

PROVING = ("proof", "erratum")

_A_CLAIM = "<p>A <em>claim</em> is one thing that the paper, or our code for it, says is true.</p>"
_CITED = "<p>The paper says so, and nothing here checks it.</p>"
_AGAIN = """<h2>Run it yourself</h2><p>Type any command on this page in the workspace's folder. This one runs all of
the paper's proofs and tests, and stores the results that the badges show.</p>"""


def _written(build: Build) -> set[str]:
    return set()


def _is_new(sheet: Page) -> bool:
    written = sheet.build.once(_written)
    is_new = bool(sheet.build.out) and sheet.path not in written
    written.add(sheet.path)
    return is_new


def anchor(badge: Badge) -> str:
    return "-".join(words(badge).replace(",", "").split())


def behind(claim: ClaimResult, badge: Badge) -> list[Evidence]:
    return [each for each in claim.evidence if (each.kind, each.status) == (badge.kind, badge.status)]


def address(page: Page, claim: ClaimResult, badge: Badge | None = None, theorem: str = "") -> str:
    """Where the claim's evidence is: that behind one badge, or the check of the theorem with this id."""
    sheet = sheets.at(page, f"evidence/{claim.id}.html")
    if _is_new(sheet):
        sheets.write(sheet, f"Evidence: {claim.place}", _claim(sheet, claim))
    is_listed = any(each.name and places.id_of(each) == theorem for each in claim.evidence)
    return page.url(sheet.path, quote(theorem) if is_listed else anchor(badge) if badge else "")


def by_badge(paper: PaperResult) -> dict[str, tuple[Badge, list[ClaimResult]]]:
    """The claims that carry each badge, by its anchor."""
    found: dict[str, tuple[Badge, list[ClaimResult]]] = {}
    for claim in paper.claims:
        for badge in claim.badges:
            found.setdefault(anchor(badge), (badge, []))[1].append(claim)
    return found


def overview(page: Page, paper: PaperResult) -> str:
    """The address of a page that lists the paper's claims under each badge."""
    sheet = sheets.at(page, f"evidence/{paper.slug}.html")
    if _is_new(sheet):
        html = ""
        for key, (badge, claims) in by_badge(paper).items():
            own = [next(each for each in claim.badges if anchor(each) == key) for claim in claims]
            items = _items(sheet, claims, own)
            html += _section(key, counted(badge, len(claims)), f"<p>{meaning(badge)}</p>{items}")
        if cited := [claim for claim in paper.claims if not claim.evidence]:
            html += _section("cited", CITED, _CITED + _items(sheet, cited, [None] * len(cited)))
        sheets.write(sheet, f"Evidence: {paper.paper.title}", _A_CLAIM + html)
    return page.url(sheet.path)


def _items(sheet: Page, claims: Sequence[ClaimResult], badges: Sequence[Badge | None]) -> str:
    items = (
        f'<li><a href="{escape(address(sheet, claim, badge))}">{escape(claim.place)}</a>: {escape(claim.statement)}'
        for claim, badge in zip(claims, badges, strict=True)
    )
    return f"<ul>{''.join(items)}</ul>"


def _section(id: str, title: str, html: str) -> str:
    return f'<section id="{escape(id)}"><h2>{escape(title[0].upper() + title[1:])}</h2>{html}</section>'


def _claim(sheet: Page, claim: ClaimResult) -> str:
    html = f"<p><strong>The claim:</strong> {escape(claim.statement)} {note(claim.source or '')}</p>"
    if claim.unchecked:
        html += f"<p><strong>Not checked:</strong> {escape(claim.unchecked)}</p>"
    groups = [(badge, behind(claim, badge)) for badge in claim.badges]
    summed_up = {(badge.kind, badge.status) for badge in claim.badges}
    outshone = defaultdict(list)  # a badge shows only the worst outcome of its kind
    for each in claim.evidence:
        if (each.kind, each.status) not in summed_up:
            outshone[Badge(each.kind, each.status, "")].append(each)
    for badge, group in (*groups, *outshone.items()):
        checks = _measurements(sheet, claim, group) if badge.kind == "measurement" else _checks(sheet, group)
        html += _section(anchor(badge), words(badge), f"<p>{meaning(badge)}</p>{''.join(checks)}")
    if not claim.evidence:
        return html + _section("cited", CITED, _CITED)
    html += _AGAIN + _command("paper2kernel", "check", claim.id.partition(".")[0])
    if (sheet.build.docs / "trust.md").is_file():
        html += f'<p><a href="{sheet.url("trust.md")}">What each badge means, and what it leaves out</a></p>'
    return html


def _command(*words: str) -> str:
    return f'<pre class="command">{escape(shlex.join(words))}</pre>'


def _outcome(group: Sequence[Evidence]) -> str:
    """What the cases of one check covered, or why they did not pass."""
    badge = ClaimResult("", "", "", None, None, list(group)).badges[0]
    cases = f"{len(group)} cases. " if len(group) > 1 and badge.kind != "measurement" else ""
    text = cases + badge.detail[:1].upper() + badge.detail[1:].replace("`", "")
    html = f"<p>{escape(text)}</p>" if text else ""
    if badge.status == "failed":
        html += "".join(f"<pre>{escape(text)}</pre>" for text in dict.fromkeys(each.reason for each in group))
    if badge.shapes:
        shapes = "".join(f"<li>{escape(each)}" for each in badge.shapes)
        html += f'<p>The shapes of the inputs, a line for each run:</p><ul class="shapes">{shapes}</ul>'
    return html


def _definition(sheet: Page, evidence: Evidence) -> tuple[str, list[int]]:
    """The name and the lines of the check's function. An edit may have moved it, so its name counts before its line."""
    if not on_disk(evidence.file).is_file():
        return "", []
    known = excerpts.definitions(sheet.build.once(Names).file(evidence.file).tree.body)
    spans = {
        name: range(excerpts.first_line(node), (node.end_lineno or 0) + 1)
        for name, node in known.items()
        if isinstance(node, Function) or evidence.kind in PROVING
    }
    wanted = evidence.name.partition("[")[0].rpartition("::")[2]
    fitting = [name for name in spans if name.rpartition(".")[2] == wanted] or list(spans)
    fitting = [name for name in fitting if evidence.line in spans[name] or (wanted and len(fitting) == 1)]
    return (fitting[-1], list(spans[fitting[-1]])) if fitting else ("", [])


def _checks(sheet: Page, group: Sequence[Evidence]) -> Iterator[str]:
    by_check = defaultdict(list)
    for each in group:
        name = each.name if each.kind in PROVING else each.name.partition("[")[0]
        by_check[each.file, name, each.line].append(each)
    for cases in by_check.values():
        first = cases[0]
        name, lines = _definition(sheet, first)
        is_theorem = first.kind in PROVING and first.name
        id = f' id="{escape(places.id_of(first))}"' if is_theorem else ""
        yield f"<h3{id}>{escape((is_theorem and first.name) or name or first.where)}</h3>{_outcome(cases)}"
        if not on_disk(first.file).is_file():
            continue
        file = sheet.build.once(Names).file(first.file)
        if lines and first.kind not in PROVING:
            yield listing(sheet, file, lines, strict=False)  # a check that is broken must still be shown
        else:
            source = sheet.build.once(Sources).address(sheet, file, lines[0] if lines else 0)
            shown = is_theorem and places.address(sheet, places.id_of(first))
            steps = f'<a href="{escape(shown)}">The statement and its steps</a>, and ' if shown else ""
            yield f'<p>{steps}<a href="{source}">{"its" if shown else "Its"} source in {escape(first.file)}</a>.</p>'
        node = first.name if is_theorem else first.name.partition("[")[0] or name.replace(".", "::")
        yield "<p>To run it again:</p>"
        yield _command("pytest", f"{first.file}::{node}" if node and " " not in node else first.file)


def _measurements(sheet: Page, claim: ClaimResult, group: Sequence[Evidence]) -> Iterator[str]:
    """A condition is in a file of its suite's name. A claim with no condition is named by the record itself."""
    sources, newest = sheet.build.once(Sources), records.newest()
    for each in group:
        yield _outcome([each])
        if each.file and (lines := _definition(sheet, each)[1]):
            yield listing(sheet, sources.names.file(each.file), lines, strict=False)
    suites = [PurePosixPath(each.file).stem for each in group if each.file]
    if not all(each.file for each in group):
        suites += [suite for suite, record in newest.items() if claim.id in record.claims]
    for suite in dict.fromkeys(suites):
        stored = (path for path in records.folder().glob("[!.]*.json") if records.read(path) is newest.get(suite))
        files = {"The record, with every figure": next(stored, None)}
        files["The code that measures"] = workspace.root() / f"benchmarks/suites/{suite}.py"
        links = {"The plot or table": places.plot(sheet, suite)}
        for text, path in files.items():
            if path and path.is_file():
                links[text] = sources.address(sheet, sources.names.file(path.relative_to(workspace.root()).as_posix()))
        items = "".join(f'<li><a href="{escape(href)}">{text}</a>' for text, href in links.items() if href)
        yield f"<h3>The suite {escape(suite)}</h3><ul>{items}</ul><p>To measure again, on a GPU:</p>"
        yield _command("paper2kernel", "bench", suite)
