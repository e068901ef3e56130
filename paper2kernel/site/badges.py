"""How a badge looks, and what it says to a reader who has never run a check."""

from html import escape

from paper2kernel.checking.evidence import PASSED_AS, Kind, Status
from paper2kernel.checking.results import Badge

CITED = "cited, not checked"

_CHECKS: dict[Kind, str] = {
    "proof": "proof",
    "erratum": "erratum",
    "property": "test",
    "kernel": "exact check",
    "measurement": "measurement",
}
_PASSED: dict[Kind, str] = {
    "proof": "A program has checked every step of a proof that holds for all sizes, over the real numbers.",
    "erratum": "A program has found numbers at which the formula, as the paper prints it, is false.",
    "property": "The code was run on example inputs, and none broke the test. That is evidence, and no proof.",
    "kernel": "The kernel was run on symbols in place of numbers, so the check covers all real inputs at once, but "
    "only at the shapes listed. A shape such as 2×3 is the size of one input: 2 rows of 3 numbers.",
    "measurement": "It was measured on a real GPU, and the figures were saved in a record.",
}
_OTHERWISE: dict[Status, str] = {
    "failed": "This check was run, and did not hold.",
    "stale": "The code has changed since this check was run, so its result no longer counts.",
    "not run": "This check exists, but was not run when these pages were made. It is neither a pass nor a failure.",
}


def _is_named_by_outcome(badge: Badge) -> bool:
    return badge.label.startswith(PASSED_AS[badge.kind])


def words(badge: Badge) -> str:
    """Such as "proved" or "GPU test not run"."""
    if _is_named_by_outcome(badge):
        return badge.label
    return f"{'GPU ' * (badge.detail == 'needs a GPU')}{_CHECKS[badge.kind]} {badge.status}"


def counted(badge: Badge, claims: int) -> str:
    """Such as "3 claims proved" or "1 claim with a GPU test not run"."""
    text = words(badge).replace("these shapes", "the shapes tried")
    if not _is_named_by_outcome(badge):
        text = f"with {'an' if text[0] == 'e' else 'a'} {text.replace(' failed', ' that failed')}"
        text = text.replace(" stale", " that is out of date")
    return f"{claims} claim{'s' * (claims != 1)} {text}"


def meaning(badge: Badge) -> str:
    return _PASSED[badge.kind] if _is_named_by_outcome(badge) else _OTHERWISE[badge.status]


def pill(badge: Badge, href: str = "", text: str = "") -> str:
    """The badge, as a link if there is an address."""
    hint = escape(f"{meaning(badge)}\n{badge.detail}".strip())
    tone = badge.status.replace(" ", "-") + " qualified" * bool(badge.caveats)
    tag, link = ("a", f' href="{escape(href)}"') if href else ("span", "")
    return f'<{tag} class="p2k-badge {tone}" title="{hint}"{link}>{escape(text or words(badge))}</{tag}>'


def note(text: str) -> str:
    return f'<span class="p2k-note">{escape(text)}</span>'
