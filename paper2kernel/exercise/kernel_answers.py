"""Grading a launcher and its kernels in the simulator: results, bounds, races and memory traffic."""

import ast
import copy
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
import triton

from paper2kernel.simulator import Access, Location, OutOfBounds, SimulationError, Trace, Unsupported, trace

from . import picture
from .cases import Mismatch, compare, named, prefixes, strides, try_all, try_long
from .catalogue import Inputs, Kernel, Loop
from .launchers import OnlyLaunching
from .running import running
from .verdict import Finding, Rejected, quote

_TOLERANCE = 1e-4  # above float32's rounding on these inputs, and below TF32's
_TF32_ERROR = 4e-3
_BLOCK = 4  # the largest that the grader passes
_MOST_BLOCKS = 16  # in which to look for the first that breaks the invariant: each takes a run


@dataclass
class _Run:
    results: dict[str, torch.Tensor]
    trace: Trace

    def check(self, task: Kernel, inputs: Inputs) -> None:
        compare(task, {name: result.double().numpy() for name, result in self.results.items()}, inputs, _TOLERANCE)


def judge(task: Kernel, answer: Callable[..., Any], file: Path) -> str:
    """Say what passed, or raise `Rejected`."""
    traffic: list[tuple[int, int]] = []
    reaches: list[int] = []  # how long an input each run's programs could have covered, with a block each

    def attempt(inputs: Inputs) -> None:
        run = _run(task, answer, inputs, file)
        for launch in run.trace.launches:
            if race := launch.race():
                advice = "A GPU runs programs and lanes in any order, so the result would depend on luck."
                raise Rejected(Finding.RACE, race.replace(str(file), file.name), picture.counts(launch), advice)
        try:
            run.check(task, inputs)
        except Mismatch as mismatch:
            mismatch.evidence += _explanation(mismatch, run, file)
            if task.loop:
                mismatch.evidence.insert(1, _first_break(task, task.loop, answer, inputs, file))
            raise
        _check_budgets(task, run.trace, inputs, file)
        if task.accesses:
            traffic.append((task.accesses.limit(**inputs), run.trace.elements()))
        reaches.append(max(max(launch.grid) for launch in run.trace.launches) * _BLOCK)

    cases = try_all(task, attempt)
    cases += try_long(task, attempt, beyond=min(reaches))
    report = f"Right on all {len(cases)} inputs, with no access out of bounds and no race."
    if traffic:
        report += "\nOn the largest, the budget is {} elements loaded or stored, and you use {}.".format(*max(traffic))
    return report


def _tensor(value: Any) -> Any:
    """An array as a float32 tensor with the same strides."""
    if not isinstance(value, np.ndarray):
        return value
    tensor = torch.empty_strided(value.shape, strides(value), dtype=torch.float32)
    return tensor.copy_(torch.from_numpy(value))


def _run(task: Kernel, answer: Callable[..., Any], inputs: Inputs, file: Path) -> _Run:
    arguments = {name: _tensor(value) for name, value in inputs.items()}
    before = copy.deepcopy(arguments)
    returned = []

    def launch() -> None:
        with OnlyLaunching(file):
            returned.append(answer(*arguments.values()))

    with running(file):
        try:
            record = trace(launch)
        except triton.CompilationError as error:
            raise Rejected(Finding.COMPILE, _compile_error(error, file)) from None
        except SimulationError as error:
            finding = {OutOfBounds: Finding.OUT_OF_BOUNDS, Unsupported: Finding.NOT_RUN}.get(type(error), Finding.CRASH)
            if "while loop is still running" in str(error):
                finding = Finding.ENDLESS
            raise Rejected(finding, str(error).replace(str(file), file.name)) from None
        except RuntimeError as error:  # two errors that Triton's compiler raises with no place
            if "Unsupported function referenced" in str(error):
                raise Rejected(Finding.COMPILE, f"Triton cannot compile your kernel: {error}") from None
            if "error encountered during parsing" in str(error):
                cause = "an argument has the wrong type. A `mask=`, for one, must be a comparison, such as `i < N`."
                raise Rejected(Finding.COMPILE, f"Triton cannot compile your kernel: {cause}") from None
            raise

    for access in record.accesses():
        if access.location and _outermost(access.location).file != str(file):
            raise Rejected(Finding.RULE, "Your launcher runs a kernel from another file. Write the kernel in yours.")
    for name, value in arguments.items():
        if isinstance(value, torch.Tensor) and not torch.equal(value, before[name]):
            raise Rejected(Finding.WRONG, f"Your kernel writes into its input {name}, which the caller still needs.")
    results = named(task, returned[0])
    for name, result in results.items():
        if not isinstance(result, torch.Tensor):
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


def _writes(record: Trace, result: torch.Tensor) -> list[Access]:
    storage = result.untyped_storage()
    inside = range(storage.data_ptr(), storage.data_ptr() + storage.nbytes())
    return [access for access in record.accesses() if access.kind != "load" and access.buffer.address in inside]


def _compile_error(error: triton.CompilationError, file: Path) -> str:
    """Triton wraps an error once for each call, and counts lines from each `def`."""
    lines, places, message = file.read_text(encoding="utf-8", errors="replace").splitlines(), [], ""
    cause: BaseException | None = error
    while isinstance(cause, triton.CompilationError):
        message = cause.error_message or message
        heading = (cause.src or "").partition("\n")[0]
        if heading in lines and hasattr(cause.node, "lineno"):
            places.append(quote(file, lines.index(heading) + cause.node.lineno))
        cause = cause.__cause__
    message = re.sub(r"""^\w+\((['"])(.*)\1\)$""", r"\2", message).replace("\\n", "\n")
    return "\n".join([f"Triton cannot compile your kernel: {message}", *places])


def _first_break(task: Kernel, loop: Loop, answer: Callable[..., Any], inputs: Inputs, file: Path) -> str:
    """A kernel's state is hidden on the chip, but its result on the first few blocks shows what the state was then."""
    for number, (block, so_far) in zip(range(_MOST_BLOCKS), prefixes(loop, inputs), strict=False):
        try:
            _run(task, answer, so_far, file).check(task, so_far)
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
    elif result[mismatch.index].isnan():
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
