"""One piece of evidence for a claim, and what a module promises before it has run. Needs only the standard library."""

import ast
import re
from dataclasses import dataclass
from enum import IntEnum
from typing import Literal

from paper2kernel import workspace

Kind = Literal["proof", "erratum", "property", "kernel", "measurement"]
Status = Literal["passed", "failed", "not run", "stale"]

PASSED_AS: dict[Kind, str] = {
    "proof": "proved",
    "erratum": "refuted as printed",
    "property": "tested",
    "kernel": "exact at these shapes",
    "measurement": "measured",
}
"""What a pass of each kind is called."""

_FULL_ID = re.compile(r"[a-z]\w*\.\w+")
_DECLARING: dict[str, Kind] = {"theorem": "proof", "erratum": "erratum", "claim": "property"}


@dataclass(frozen=True)
class Evidence:
    """The outcome of one theorem, test or measurement."""

    kind: Kind
    status: Status
    claims: tuple[str, ...] = ()  # full ids
    name: str = ""  # the theorem or test; empty for a module as a whole
    file: str = ""  # within the workspace
    line: int | None = None
    detail: str = ""  # in the test's own words, such as the shapes
    examples: int | None = None  # how many hypothesis tried
    device: str | None = None  # "CPU" or "GPU"
    uses: tuple[str, ...] = ()  # the theorems that a proof rests on
    reason: str = ""  # why it did not pass

    @property
    def where(self) -> str:
        """`file:line`."""
        return f"{self.file}:{self.line}" if self.line else self.file


class Stage(IntEnum):
    """How far a module or test had come when its evidence was logged."""

    COLLECTED = 0
    STARTED = 1
    ENDED = 2


def kind_of_file(file: str) -> Kind:
    """The usual kind of evidence in a derivation or a test module."""
    return "proof" if file.startswith("derivations/") else "property"


def promised(file: str) -> list[Evidence]:
    """The evidence that a module's text declares, as "not run". This is all we know of one that cannot be imported."""
    text = (workspace.root() / file).read_bytes()
    try:
        tree = ast.parse(text)
    except (SyntaxError, ValueError):
        calls = re.findall(r"""\b(theorem|erratum|claim)\(\s*["']([\w.]+)["']""", text.decode(errors="replace"))
        return [Evidence(_DECLARING[function], "not run", (claim,), file=file) for function, claim in calls]
    return [found for node in ast.walk(tree) if isinstance(node, ast.Call) and (found := _declared_by(node, file))]


def _declared_by(call: ast.Call, file: str) -> Evidence | None:
    kind = _DECLARING.get(getattr(call.func, "attr", None) or getattr(call.func, "id", ""))
    arguments = [*call.args, *(keyword.value for keyword in call.keywords)]
    words = [node.value for node in arguments if isinstance(node, ast.Constant) and isinstance(node.value, str)]
    claims = tuple(filter(_FULL_ID.fullmatch, words))
    if kind is None or not claims:
        return None
    return Evidence("kernel" if "kernel" in words else kind, "not run", claims, file=file, line=call.lineno)
