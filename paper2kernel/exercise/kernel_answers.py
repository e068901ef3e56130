"""Grading a launcher and its kernels on the CPU: results, bounds, races and memory traffic."""

import ast
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from paper2kernel.simulator import Access, Location, OutOfBounds, SimulationError, Trace, Unsupported

from . import picture
from .cases import Mismatch, compare, named, prefixes, try_all, try_long
from .catalogue import Inputs, Kernel, Loop
from .running import ANOTHER_FILE, running
from .verdict import Finding, Rejected, Verdict, quote

_TOLERANCE = 1e-4  # above float32's rounding on these inputs, and below TF32's
_TF32_ERROR = 4e-3
_BLOCK = 4  # the largest that the grader passes
_MOST_BLOCKS = 16  # in which to look for the first that breaks the invariant: each takes a run


@dataclass
class _Run:
    results: dict[str, Any]
    trace: Trace

    def check(self, task: Kernel, inputs: Inputs) -> None:
        compare(task, {name: result.double().numpy() for name, result in self.results.items()}, inputs, _TOLERANCE)


def judge(engine: ModuleType, task: Kernel, answer: Callable[..., Any], file: Path) -> Verdict:
    """Say what passed, or raise `Rejected`. The engine is `compiled` or `uncompiled`."""
    traffic: list[tuple[int, int]] = []
    reaches: list[int] = []  # how long an input each run's programs could have covered, with a block each
    passed: list[Trace] = []
    run_on = partial(_run, engine, task, answer)

    def attempt(inputs: Inputs) -> None:
        record = Trace()
        try:
            examine(run_on(inputs, file, record), inputs)
        except Rejected as rejection:
            rejection.picture = partial(picture.cells, record)
            raise
        passed.append(record)

    def examine(run: _Run, inputs: Inputs) -> None:
        for launch in run.trace.launches:
            if race := launch.race():
                advice = "A GPU runs programs and lanes in any order, so the result would depend on luck."
                raise Rejected(Finding.RACE, race.replace(str(file), file.name), picture.counts(launch), advice)
        try:
            run.check(task, inputs)
        except Mismatch as mismatch:
            mismatch.evidence += _explanation(mismatch, run, file)
            if task.loop:
                mismatch.evidence.insert(1, _first_break(task, task.loop, run_on, inputs, file))
            raise
        _check_budgets(task, run.trace, inputs, file)
        if task.accesses:
            traffic.append((task.accesses.limit(**inputs), run.trace.elements()))
        reaches.append(max(max(launch.grid) for launch in run.trace.launches) * _BLOCK)

    cases = try_all(task, attempt)
    richest = max(passed, key=lambda record: (sum(math.prod(x.grid) for x in record.launches), record.elements()))
    cases += try_long(task, attempt, beyond=min(reaches))
    report = f"Right on all {len(cases)} inputs, with no access out of bounds and no race."
    if traffic:
        report += "\nOn the largest, the budget is {} elements loaded or stored, and you use {}.".format(*max(traffic))
    return Verdict(Finding.PASSED, report, picture.cells(richest))


def _run(
    engine: ModuleType, task: Kernel, answer: Callable[..., Any], inputs: Inputs, file: Path, record: Trace
) -> _Run:
    arguments = {name: engine.tensor(x) if isinstance(x, np.ndarray) else x for name, x in inputs.items()}
    before = {name: x.numpy().copy() for name, x in arguments.items() if isinstance(x, engine.Tensor)}
    returned = []
    with running(file):
        try:
            engine.launch(lambda: returned.append(answer(*arguments.values())), file, record)
        except SimulationError as error:
            finding = {OutOfBounds: Finding.OUT_OF_BOUNDS, Unsupported: Finding.NOT_RUN}.get(type(error), Finding.CRASH)
            if "while loop is still running" in str(error):
                finding = Finding.ENDLESS
            raise Rejected(finding, str(error).replace(str(file), file.name)) from None

    for access in record.accesses():
        if access.location and _outermost(access.location).file != str(file):
            raise Rejected(Finding.RULE, ANOTHER_FILE)
    for name, values in before.items():
        if not np.array_equal(arguments[name].numpy(), values):
            raise Rejected(Finding.WRONG, f"Your kernel writes into its input {name}, which the caller still needs.")
    results = named(task, returned[0])
    for name, result in results.items():
        if not isinstance(result, engine.Tensor):
            raise Rejected(
                Finding.RULE, f"{name} must be a tensor that your kernel wrote, not a {type(result).__name__}."
            )
        if not _writes(record, result) and result.numel():
            raise Rejected(Finding.WRONG, _why_unwritten(name, record))
    return _Run(results, record)


def _why_unwritten(name: str, record: Trace) -> str:
    if not record.launches:
        return f"Your launcher starts no kernel, so nothing is stored into {name}."
    if empty := next((launch for launch in record.launches if 0 in launch.grid), None):
        return (
            f"`{empty.kernel}` has the grid {empty.grid}, so no program runs, and nothing is stored into {name}.\n"
            "Even a short block needs a program: `triton.cdiv` divides and rounds up."
        )
    return f"No kernel stores anything into {name}. A kernel's results reach memory only through `tl.store`."


def _outermost(location: Location) -> Location:
    return _outermost(location.caller) if location.caller else location


def _writes(record: Trace, result: Any) -> list[Access]:
    storage = result.untyped_storage()
    inside = range(storage.data_ptr(), storage.data_ptr() + storage.nbytes())
    return [access for access in record.accesses() if access.kind != "load" and access.buffer.address in inside]


def _first_break(task: Kernel, loop: Loop, run_on: Callable[..., _Run], inputs: Inputs, file: Path) -> str:
    """A kernel's state is hidden on the chip, but its result on the first few blocks shows what the state was then."""
    for number, (block, so_far) in zip(range(_MOST_BLOCKS), prefixes(loop, inputs), strict=False):
        try:
            run_on(so_far, file, Trace()).check(task, so_far)
        except Rejected:
            if number == 0:
                return f"Your result is already wrong for {block}."
            return (
                f"The invariant first breaks at {block}.\nCut off before that block, the input gives the right result."
            )
    return ""


def _explanation(mismatch: Mismatch, run: _Run, file: Path) -> list[str]:
    """Which program wrote the first wrong element, and what else it touched."""
    result, element = run.results[mismatch.name], f"{mismatch.name}{list(mismatch.index)}"
    address = result[mismatch.index].data_ptr()
    writes = [a for a in _writes(run.trace, result) if address in a.buffer.address + a.offsets * a.buffer.itemsize]
    if not writes:
        last = _writes(run.trace, result)[-1]
        launch = next(launch for launch in run.trace.launches if last in launch.accesses)
        return [
            f"No program stores {element}. `{launch.kernel}` has the grid {launch.grid}.",
            f"What its programs touched:\n{picture.touches(launch)}",
        ]
    last = writes[-1]
    launch = next(launch for launch in run.trace.launches if last in launch.accesses)
    place = f"\n{quote(file, _outermost(last.location).line)}" if last.location else ""
    paragraphs = [
        f"Program {last.program} of `{launch.kernel}` stored {element}:{place}",
        f"What that program touched:\n{picture.touches(launch, last.program)}",
    ]
    calls = (node for node in ast.walk(ast.parse(file.read_bytes())) if isinstance(node, ast.Call))
    dots = (ast.unparse(call) for call in calls if ast.unparse(call.func) == "tl.dot")
    if mismatch.error < _TF32_ERROR and any("ieee" not in dot for dot in dots):
        paragraphs.append('An error this small may be TF32 rounding: give every tl.dot input_precision="ieee".')
    elif np.isnan(result[mismatch.index].double().numpy()):
        paragraphs.append("NaN comes from a masked load with no `other=`, fresh memory, inf - inf, 0 * inf or 0 / 0.")
    return paragraphs


def _check_budgets(task: Kernel, record: Trace, inputs: Inputs, file: Path) -> None:
    if task.tile:
        for load in record.accesses("load"):
            if (size := np.unique(load.offsets).size) > (limit := task.tile(**inputs)):
                place = f"\n{quote(file, _outermost(load.location).line)}" if load.location else ""
                headline = f"One load brings {size} elements onto the chip, but a tile may hold only {limit}."
                raise Rejected(Finding.BUDGET, f"Your result is right. {headline}{place}")
    if task.accesses and record.elements() > (limit := task.accesses.limit(**inputs)):
        raise Rejected(
            Finding.BUDGET,
            f"Your result is right, but you load or store {record.elements()} elements in all.\n"
            f"The budget is {limit}: {task.accesses.covers}.",
            *map(picture.counts, record.launches),
        )
