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
    evidence = _all_evidence(results)
    pending = Counter((e.status, e.reason) for e in evidence if e.status in ("not run", "stale"))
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
    """Each failure with its claims and its reason. A test's cases, or checks with one cause, share an entry."""
    by_test = defaultdict(list)
    for evidence in failed:
        by_test[evidence.where, evidence.name.partition("[")[0]].append(evidence)
    by_reason: dict[str, list[Evidence]] = defaultdict(list)
    for cases in by_test.values():
        by_reason[cases[0].reason] += cases
    for reason, group in by_reason.items():
        first = group[0]
        claims = ", ".join(dict.fromkeys(claim for evidence in group for claim in evidence.claims)) or first.file
        console.print(Text.assemble("\n", ("FAILED ", "bold red"), (claims, "bold")), soft_wrap=True)
        others = f", and {len(group) - 1} more" if len(group) > 1 else ""
        console.print(
            f"  {first.kind} {first.name}".rstrip() + f" at {first.where}" * bool(first.file) + others, soft_wrap=True
        )
        lines = [line[:300] for line in reason.splitlines() if line.strip()]
        if len(lines) > _REASON_LINES:
            lines[_REASON_LINES:] = [f"... for the rest, run: pytest {first.file}"]
        console.print(textwrap.indent("\n".join(lines), "    "), soft_wrap=True)


def _all_evidence(results: Sequence[PaperResult]) -> list[Evidence]:
    own = [evidence for result in results for evidence in result.own]
    claimed = [evidence for result in results for claim in result.claims for evidence in claim.evidence]
    return list(dict.fromkeys(own + claimed))


def _badges(claim: ClaimResult) -> Text:
    badges = []
    for badge in claim.badges:
        tried = badge.detail.partition(";")[0] if (badge.kind, badge.status) == ("property", "passed") else ""
        badges.append(Text.assemble((badge.label, _COLOURS[badge.status]), (f" ({tried})" if tried else "", "dim")))
    return Text(", ").join(badges) if badges else Text("cited, not checked", "dim")
