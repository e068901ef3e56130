"""Grading a proof: it must prove the exercise's own statement, and not by citing the finished theorem."""

from pathlib import Path
from typing import Any

from paper2kernel.proof import ProofError, Theorem, checker, inverses  # noqa: F401  (load z3 before the clock starts)
from paper2kernel.proof.library import LIBRARY

from .running import keeping_output, running
from .verdict import Finding, Rejected

_PUBLIC = [module.__name__ for module in (*LIBRARY.values(), inverses)]


def judge(wanted: Theorem, answer: Any, file: Path) -> str:
    """Say what passed, or raise `Rejected`."""
    if not isinstance(answer, Theorem):
        raise Rejected(Finding.RULE, f"`{wanted.name}` is no longer a theorem: keep the `@theorem(...)` line above it.")
    if answer.statement != wanted.statement or set(answer.given) != set(wanted.given):
        same_words = repr(answer) == repr(wanted)
        raise Rejected(
            Finding.STATEMENT,
            "Your file proves a different statement. Change only the proof.",
            "It reads the same, but a symbol in it is declared or defined differently."
            if same_words
            else f"  asked: {wanted!r}\n  yours: {answer!r}",
        )
    with keeping_output(), running(file):
        try:
            _check_sources(answer, file, set())
            result = answer.check()
        except ProofError as error:
            raise Rejected(Finding.UNPROVED, str(error)) from None
    return f"Proved for every size: {result['detail']}."


def _check_sources(theorem: Theorem, file: Path, seen: set[Theorem]) -> None:
    if theorem in seen or theorem.module in _PUBLIC:
        return
    if theorem.write.__code__.co_filename != str(file):
        raise Rejected(
            Finding.RULE,
            f"Your proof rests on {theorem.name}, which is proved elsewhere. "
            f"Use only theorems of your own file, and those of {', '.join(_PUBLIC)}.",
        )
    for used in theorem.uses:
        _check_sources(used, file, seen | {theorem})
