"""How a term or a proof is refused."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .core.terms import Context, Term


class ProofError(Exception):
    """A term is malformed, or a proof does not go through. The message names the cause."""


class TooLarge(ProofError):
    """A term, or the work on it, is past one of the limits."""


class Unproved(ProofError):
    """A rule needs `fact`, and it does not follow from the `context`."""

    def __init__(self, context: Context, fact: Term, purpose: str = "") -> None:
        super().__init__()
        self.context, self.fact, self.purpose = context, fact, purpose

    def __str__(self) -> str:
        purpose = self.purpose.replace("its sqrt", "its square root")
        return f"cannot show that {self.fact}" + (f", which is needed {purpose}" if purpose else "")
