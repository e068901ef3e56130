"""Every paper's claims with their evidence, as the site and the summary of `check` show them. Nothing is run here."""

from collections import defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from paper2kernel import layout, workspace
from paper2kernel.bench import conditions
from paper2kernel.checking import inventory, store
from paper2kernel.checking.evidence import PASSED_AS, Evidence, Kind, Status, promised
from paper2kernel.checking.inventory import Paper

_WORST_FIRST: tuple[Status, ...] = ("failed", "stale", "passed")


@dataclass(frozen=True)
class Badge:
    """A claim's evidence of one kind and status, summed up."""

    kind: Kind
    status: Status
    detail: str  # what a pass covered, or the reason for any other status
    caveats: tuple[str, ...] = ()
    shapes: tuple[str, ...] = ()

    @property
    def label(self) -> str:
        """Such as "proved", "property not run" or "measured, no condition checked"."""
        if self.status == "passed" or "freshness unknown" in self.caveats:
            return ", ".join([PASSED_AS[self.kind], *self.caveats])
        return f"{self.kind} {self.status}"


@dataclass(frozen=True)
class ClaimResult:
    """A claim of an inventory, under its full id. With no evidence it is "cited, not checked"."""

    id: str
    place: str
    statement: str
    source: str | None
    unchecked: str | None
    evidence: list[Evidence]

    @property
    def badges(self) -> list[Badge]:
        """For each kind, the worst outcome, and beside it whatever was not run."""
        groups = defaultdict(list)
        for evidence in self.evidence:
            groups[evidence.kind, evidence.status].append(evidence)
        badges = []
        for kind in PASSED_AS:
            worst = [status for status in _WORST_FIRST if (kind, status) in groups][:1]
            shown: list[Status] = [*worst, "not run"]
            badges += [_badge(groups[kind, status]) for status in shown if groups[kind, status]]
        return badges


@dataclass(frozen=True)
class PaperResult:
    """A paper and the state of its claims."""

    paper: Paper
    claims: list[ClaimResult]
    own: list[Evidence]  # all that the paper's own modules gave, whether it names a known claim or not

    @property
    def slug(self) -> str:
        return self.paper.slug


def load() -> list[PaperResult]:
    """Every paper in reading order, with the stored results. Raises `WorkspaceError` if an inventory is broken."""
    return gather(inventory.papers(), {}, measurements())


def gather(
    papers: Sequence[Paper], fresh: Mapping[str, dict[str, store.Checked]], measured: Sequence[Evidence]
) -> list[PaperResult]:
    """The results of `papers`. A run's `fresh` evidence, by slug, takes the place of what is stored."""
    wanted = {paper.slug for paper in papers}
    own = {slug: list(_evidence(slug, fresh.get(slug), wanted)) for slug in layout.slugs()}
    by_claim = defaultdict(list)
    for evidence in (*(evidence for found in own.values() for evidence in found), *_loose(), *measured):
        for claim in evidence.claims:
            by_claim[claim].append(evidence)
    results = []
    for paper in papers:
        claims = {f"{paper.slug}.{claim.id}": claim for claim in paper.claims}
        rows = [ClaimResult(id, c.place, c.statement, c.source, c.unchecked, by_claim[id]) for id, c in claims.items()]
        failed = (e for e in measured if e.status == "failed" and e.claims[0].startswith(f"{paper.slug}."))
        results.append(PaperResult(paper, rows, [*own[paper.slug], *failed]))
    return results


def measurements(slugs: Container[str] | None = None) -> list[Evidence]:
    """The newest benchmark records, as evidence for the claims of these papers, or of all."""
    found = []
    for claim, status, text, caveats, file, line in conditions.judgements(slugs):
        evidence = Evidence("measurement", status, (claim,), file=file, line=line, caveats=caveats)
        found.append(replace(evidence, detail=text) if status == "passed" else replace(evidence, reason=text))
    return found


def _evidence(slug: str, fresh: dict[str, store.Checked] | None, wanted: set[str]) -> Iterator[Evidence]:
    """What a paper's modules give. Of a paper that is not wanted, only the modules that speak of one that is."""
    modules = store.read(slug) if fresh is None else fresh
    for file in layout.evidence_files(slug):
        checked = modules.get(file)
        if fresh is not None and checked:
            yield from checked.evidence
        elif slug in wanted or _mentions(file, wanted):
            yield from store.current(file, checked)


def _loose() -> Iterator[Evidence]:
    """What is declared beside the papers' folders, where `check` does not look."""
    for part in ("derivations", "tests"):
        for path in sorted((workspace.root() / part).glob("[!.]*.py")):
            reason = f"{part}/{path.name} is in no paper's folder: move it into {part}/<slug>/"
            yield from (replace(evidence, reason=reason) for evidence in promised(f"{part}/{path.name}"))


def _mentions(file: str, slugs: set[str]) -> bool:
    text = (workspace.root() / file).read_text(encoding="utf-8", errors="replace")
    return any(f"{quote}{slug}." in text for slug in slugs for quote in "\"'")


def _badge(group: list[Evidence]) -> Badge:
    caveats = tuple(dict.fromkeys(caveat for evidence in group for caveat in evidence.caveats))
    shapes = tuple(dict.fromkeys(shape for e in group if e.status == "passed" for shape in e.shapes))
    return Badge(group[0].kind, group[0].status, _sum_up(group), caveats, shapes)


def _sum_up(group: list[Evidence]) -> str:
    if group[0].status != "passed":
        return "; ".join(dict.fromkeys(evidence.reason.partition("\n")[0] for evidence in group))
    counts: dict[str, int] = defaultdict(int)
    for evidence in group:
        if evidence.device:
            counts[evidence.device] += evidence.examples or 1
    tried = [f"{count:,} example{'s' * (count != 1)} on {device}" for device, count in counts.items()]
    return "; ".join(dict.fromkeys(filter(None, [*tried, *(evidence.detail for evidence in group)])))
