"""The report that `paper2kernel check` prints."""

import textwrap
from collections import Counter, defaultdict
from collections.abc import Sequence

from rich.console import Console
from rich.text import Text

from paper2kernel.checking.evidence import Evidence, Status
from paper2kernel.checking.results import ClaimResult, PaperResult

_COLOURS: dict[Status, str] = {"passed": "green", "failed": "bold red", "not run": "yellow", "stale": "yellow"}
_REASON_LINES = 14
_REASONS_A_TEST = 3  # in full; of the others, the first line
_SHAPES = 3


def failures(results: Sequence[PaperResult]) -> list[Evidence]:
    """Everything that failed in these papers' modules or counts against their claims."""
    return [evidence for evidence in _all_evidence(results) if evidence.status == "failed"]


def print_summary(console: Console, results: Sequence[PaperResult]) -> None:
    """A line for each claim, then what did not run, what failed and why, and the totals."""
    for result in results:
        console.print(Text.assemble("\n", (result.slug, "bold"), f"  {result.paper.title}"), soft_wrap=True)
        width = max((len(claim.id) for claim in result.claims), default=0) - len(result.slug)
        for claim in result.claims:
            console.print(Text(f"  {claim.id.partition('.')[2]:{width}} ") + _badges(claim), soft_wrap=True)
            _print_remarks(console, claim)
    evidence = _all_evidence(results)
    pending = Counter((e.status, e.reason.partition("\n")[0]) for e in evidence if e.status in ("not run", "stale"))
    if pending:
        console.print()
    for (status, reason), count in pending.items():
        console.print(f"{count} {status}: {reason}", style="yellow", soft_wrap=True)
    failed = failures(results)
    print_failures(console, failed)

    counts = Counter(item.status for item in evidence)
    totals = ", ".join(f"{counts[status]} {status}" for status in _COLOURS if counts[status]) or "none"
    claims = [claim for result in results for claim in result.claims]
    cited = sum(not claim.evidence for claim in claims)
    line = f"\nChecks: {totals}. Claims: {len(claims) - cited} with evidence, {cited} cited, not checked."
    console.print(line, style="bold red" if failed else "bold", soft_wrap=True)
    if broken := dict.fromkeys(claim for item in failed for claim in item.claims):
        console.print(f"Failing claims: {', '.join(broken)}", style="bold red", soft_wrap=True)


def print_failures(console: Console, failed: Sequence[Evidence]) -> None:
    """Each failure with its claims and its reason. Checks that fail for one reason share an entry."""
    by_reason = defaultdict(list)
    for evidence in failed:
        by_reason[evidence.reason].append(evidence)
    shown: Counter[str] = Counter()
    for reason, group in by_reason.items():
        first = group[0]
        claims = ", ".join(dict.fromkeys(claim for evidence in group for claim in evidence.claims)) or first.file
        console.print(Text.assemble("\n", ("FAILED ", "bold red"), (claims, "bold")), soft_wrap=True)
        others = f", and {len(group) - 1} more for the same reason" if len(group) > 1 else ""
        console.print(
            f"  {first.kind} {first.name}".rstrip() + f" at {first.where}" * bool(first.file) + others, soft_wrap=True
        )
        shown[first.where] += 1
        most = _REASON_LINES if shown[first.where] <= _REASONS_A_TEST else 1
        lines = [line[:300] for line in reason.splitlines() if line.strip()]
        if len(lines) > most:
            lines[most:] = [f"... for the rest, run: pytest {first.file}"]
        console.print(textwrap.indent("\n".join(lines), "    "), soft_wrap=True)


def _print_remarks(console: Console, claim: ClaimResult) -> None:
    """What the claim's evidence leaves out, and any warning about its theorems."""
    remarks = [(f"Note: {claim.unchecked}", "dim")] if claim.unchecked else []
    for evidence in claim.evidence:
        remarks += [(f"{evidence.name}: {text}", "yellow") for text in evidence.warnings if evidence.status == "passed"]
    for text, style in remarks:
        console.print(textwrap.indent(textwrap.fill(text, 100), " " * 6), style=style, soft_wrap=True)


def _all_evidence(results: Sequence[PaperResult]) -> list[Evidence]:
    own = [evidence for result in results for evidence in result.own]
    claimed = [evidence for result in results for claim in result.claims for evidence in claim.evidence]
    return list(dict.fromkeys(own + claimed))


def _badges(claim: ClaimResult) -> Text:
    badges = []
    for badge in claim.badges:
        tried = badge.detail.partition(";")[0] if (badge.kind, badge.status) == ("property", "passed") else ""
        if badge.kind == "kernel":
            tried = f"{len(badge.shapes)} sets of shapes" if len(badge.shapes) > _SHAPES else "; ".join(badge.shapes)
        colour = "yellow" if badge.status == "passed" and badge.caveats else _COLOURS[badge.status]
        badges.append(Text.assemble((badge.label, colour), (f" ({tried})" if tried else "", "dim")))
    return Text(", ").join(badges) if badges else Text("cited, not checked", "dim")
