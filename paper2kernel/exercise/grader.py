"""Grading one answer, in this process."""

import ast
import linecache
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import nullcontext, suppress
from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from . import advice
from .catalogue import Exercise, Kernel, Numpy, without_statement
from .running import keeping_output, parse, running
from .verdict import Finding, Rejected, Verdict, quote

_LOOPS = (ast.For, ast.While, ast.ListComp, ast.GeneratorExp, ast.SetComp, ast.DictComp)
_ERRORS = (Finding.COMPILE, Finding.CRASH, Finding.OUT_OF_BOUNDS, Finding.RULE)


def prepare(exercise: Exercise, file: Path, *, compiled: bool | None = None) -> Verdict | None:
    """Read the answer without running it, and import what grading needs. Returns a verdict if that settles it."""
    linecache.checkcache(str(file))
    try:
        tree = parse(file)
    except Rejected as rejection:
        return rejection.verdict()
    if not exercise.bug and _code(tree) == _code(ast.parse(without_statement(exercise.start))):
        return Verdict(Finding.UNTOUCHED, f"This is still the starting point. {_gaps(tree, file)}")
    loop = next((node for node in _reached(tree, exercise.name) if isinstance(node, _LOOPS)), None)
    if loop and isinstance(exercise.task, Numpy) and not exercise.task.loops_allowed:
        return Verdict(Finding.RULE, f"This exercise is to be done without loops.\n{quote(file, loop.lineno)}")
    import_module(f".{exercise.task.kind}_answers", __package__)
    if isinstance(exercise.task, Kernel):
        _engine(compiled)
    return None


def _engine(compiled: bool | None) -> ModuleType:
    """What runs kernels: Triton's compiler and the simulator where there is a Triton, and numpy elsewhere."""
    compiled = bool(find_spec("triton")) if compiled is None else compiled
    return import_module(".compiled" if compiled else ".uncompiled", __package__)


def grade(exercise: Exercise, file: Path, *, compiled: bool | None = None) -> Verdict:
    """Run the answer in `file`, with no limit on its time. With `compiled=False`, a kernel runs as without Triton."""
    if refusal := prepare(exercise, file, compiled=compiled):
        return refusal
    tree = parse(file)
    try:
        verdict = _judge(exercise, tree, file, compiled)
    except Rejected as rejection:
        if rejection.finding in _ERRORS:
            rejection.evidence.append(advice.on(rejection.headline))
        if rejection.finding == Finding.COMPILE:
            rejection.headline = advice.without_misleading(rejection.headline)
        rejection.evidence.append(_gaps(tree, file))
        verdict = rejection.verdict()
    note = _engine(compiled).NOTE if isinstance(exercise.task, Kernel) else ""
    return replace(verdict, report=f"{verdict.report}\n\n{note}") if note else verdict


def _judge(exercise: Exercise, tree: ast.Module, file: Path, compiled: bool | None) -> Verdict:
    if isinstance(exercise.task, Numpy):
        from . import numpy_answers

        return Verdict(Finding.PASSED, numpy_answers.judge(exercise.task, _load(exercise.name, tree, file), file))
    if isinstance(exercise.task, Kernel):
        from . import kernel_answers

        engine = _engine(compiled)
        return kernel_answers.judge(engine, exercise.task, _load(exercise.name, tree, file, engine.loading), file)
    from . import proof_answers

    answer, wanted = _load(exercise.name, tree, file), _load(exercise.name, parse(exercise.file), exercise.file)
    return Verdict(Finding.PASSED, proof_answers.judge(wanted, answer, file))


def _reached(tree: ast.Module, name: str) -> Iterator[ast.AST]:
    """The code behind `name`: its definition, and those of all that it names. The learner's own trials are not."""
    definitions: dict[str, list[ast.AST]] = defaultdict(list)
    for statement in tree.body:
        if isinstance(statement, ast.FunctionDef | ast.ClassDef):
            definitions[statement.name].append(statement)
        elif isinstance(statement, ast.Assign) and isinstance(statement.value, ast.Lambda | ast.Name):
            definitions[ast.unparse(statement.targets[0])].append(statement)
    pending = definitions.pop(name, [])
    while pending:
        for node in ast.walk(pending.pop()):
            yield node
            pending += definitions.pop(node.id, []) if isinstance(node, ast.Name) else []


def _code(tree: ast.Module) -> list[str]:
    """What a module does, whatever its comments, layout and opening docstring."""
    statements = tree.body[ast.get_docstring(tree) is not None :]
    with suppress(RecursionError):  # then it is no starting point of ours
        return [ast.dump(node) for node in statements]
    return []


def _gaps(tree: ast.Module, file: Path) -> str:
    statements = (node for node in ast.walk(tree) if isinstance(node, ast.Expr))
    lines = sorted(node.lineno for node in statements if getattr(node.value, "value", None) is ...)
    places = "\n".join(quote(file, line) for line in lines)
    return places and f"Put your own lines in place of each `...`, and save the file:\n{places}"


def _load(name: str, tree: ast.Module, file: Path, loading: Callable[[ModuleType], Any] = nullcontext) -> Any:
    """Run a file as a module, leaving no bytecode beside it, and return what it calls `name`."""
    module = ModuleType(f"<{file}>")
    module.__file__ = str(file)
    sys.modules[module.__name__] = module  # dataclasses and Triton look a function's module up there
    with loading(module), keeping_output(), running(file):
        exec(compile(tree, str(file), "exec"), vars(module))
    if not hasattr(module, name):
        raise Rejected(
            Finding.RULE, f"The grader looks for `{name}` in your file, and it is not there. Keep that name."
        )
    return getattr(module, name)
