"""One piece of evidence for a claim, and what a module promises before it has run. Needs only the standard library."""

import ast
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import Literal, NamedTuple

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
    shapes: tuple[str, ...] = ()  # of the inputs of each call of `verify`
    caveats: tuple[str, ...] = ()  # what its badge must add, such as "stable waived"
    warnings: tuple[str, ...] = ()  # about a theorem that is proved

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


def out_of_time(seconds: float) -> str:
    """The reason given for a check that was stopped."""
    return f"it was stopped after {seconds:g} seconds. If it needs longer, give `check` a larger --time-limit"


class Declaration(NamedTuple):
    """A call of `theorem`, `erratum` or `claim` in a module's text."""

    evidence: Evidence
    lines: range = range(0)
    decorates: bool = False
    is_local: bool = False  # a theorem that a proof or a test makes for its own use


def promised(file: str) -> list[Evidence]:
    """The evidence that a module's text declares, as "not run". This is all we know of one that cannot be imported."""
    return [declaration.evidence for declaration in declarations(file) if not declaration.is_local]


def declarations(file: str) -> Iterator[Declaration]:
    """Those that name a claim by a literal id, or by a constant of the module that holds one."""
    text = (workspace.root() / file).read_bytes()
    try:
        nodes = list(ast.walk(ast.parse(text)))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        calls = re.findall(r"""\b(theorem|erratum|claim)\(\s*["']([\w.]+)["']""", text.decode(errors="replace"))
        yield from (Declaration(Evidence(_DECLARING[name], "not run", (claim,), file=file)) for name, claim in calls)
        return
    decorators = {decorator for node in nodes for decorator in getattr(node, "decorator_list", ())}
    functions = [node for node in nodes if isinstance(node, ast.FunctionDef)]
    if file.startswith("derivations/"):
        functions = [function for function in functions if "proof" in map(_kind_of_call, function.decorator_list)]
    local = {node for function in functions for statement in function.body for node in ast.walk(statement)}
    constants = _constants(nodes)
    for call in nodes:
        if isinstance(call, ast.Call) and (kind := _kind_of_call(call)):
            arguments = [*call.args, *(keyword.value for keyword in call.keywords)]
            arguments = [constants.get(node.id, node) if isinstance(node, ast.Name) else node for node in arguments]
            words = [node.value for node in arguments if isinstance(node, ast.Constant) and isinstance(node.value, str)]
            if claims := tuple(filter(_FULL_ID.fullmatch, words)):
                evidence = Evidence("kernel" if "kernel" in words else kind, "not run", claims, "", file, call.lineno)
                lines = range(call.lineno, (call.end_lineno or call.lineno) + 1)
                yield Declaration(evidence, lines, call in decorators, kind != "property" and call in local)


def _constants(nodes: list[ast.AST]) -> dict[str, ast.expr]:
    """What a module assigns at its top level to each name that it binds nowhere else. `nodes` are all of its own."""
    bound = Counter(node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store))
    bound.update(node.arg for node in nodes if isinstance(node, ast.arg))
    pairs: list[tuple[ast.expr, ast.expr]] = []
    for statement in ast.iter_child_nodes(nodes[0]):
        match statement:
            case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)) if len(targets) == len(values):
                pairs += zip(targets, values, strict=True)
            case ast.Assign([target], value) | ast.AnnAssign(target, _, ast.expr() as value):
                pairs.append((target, value))
    return {name.id: value for name, value in pairs if isinstance(name, ast.Name) and bound[name.id] == 1}


def _kind_of_call(node: ast.AST) -> Kind | None:
    function = getattr(node, "func", None)
    return _DECLARING.get(getattr(function, "attr", None) or getattr(function, "id", ""))
