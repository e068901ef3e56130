"""Runs one case of the survey, or one planted bug, and says how it went."""

import re
from collections.abc import Sequence
from typing import Any

import torch

from paper2kernel.simulator import OutOfBounds, SimulationError, simulated_gpu
from paper2kernel.simulator.against.verification import Pair
from paper2kernel.simulator.verdicts.report import Mode

from . import bugs
from .catalogue import BY_NAME, CASES, Function
from .planting import planted

MODES: tuple[Mode, ...] = ("field", "exact")
_TIDY = {3: 8, 5: 4, 6: 16, 7: 8}  # a power of two for each size that is none


def _results(function: Any, inputs: Sequence[torch.Tensor], backward: bool) -> list[torch.Tensor]:
    """The outputs on copies of the inputs, and then the gradients under normal upstream ones."""
    leaves = [x.detach().clone().requires_grad_(x.requires_grad and backward) for x in inputs]
    outputs = function(*(x.clone() for x in leaves))
    outputs = [outputs] if torch.is_tensor(outputs) else list(outputs)
    results = [x.detach().clone() for x in outputs]
    if backward:
        upstream = [torch.randn(x.shape, generator=torch.Generator().manual_seed(1 + i)) for i, x in enumerate(outputs)]
        results += torch.autograd.grad(outputs, [x for x in leaves if x.requires_grad], upstream)
    return results


def is_close(function: Function, inputs: Sequence[torch.Tensor], backward: bool, tolerance: float) -> bool:
    """Whether `allclose` holds for every result."""
    pairs = zip(_results(function, inputs, backward), _results(function.reference, inputs, backward), strict=True)
    return all(torch.allclose(a, b, rtol=tolerance, atol=tolerance) for a, b in pairs)


def _verified(function: Function, backward: bool, mode: Mode, sweep: bool = False) -> dict[str, list[str]]:
    """`verify_against` without the shrinking: the status and message of each verdict that did not pass."""
    pair = Pair(function, function.reference, mode)
    report = pair.report(trial := pair.trial(tuple(function.inputs()), backward))
    report = pair.swept(trial, report)[1] if sweep and report else report
    return {name: [v.status, _gist(v.message)] for name, v in report.verdicts.items() if v.status != "passed"}


def _gist(message: str) -> str:
    """Its first line, without this machine's folders or the package's code."""
    return re.sub(r"\S*?((?:liger_kernel|fla)/\S+:\d+): .*", r"\1", message.partition("\n")[0])


def survey(name: str) -> dict[str, Any]:
    """One entry of the record."""
    function, backward = CASES[name]
    with simulated_gpu() as findings:
        try:
            floats = "right" if is_close(function, function.inputs(), backward, 2e-3) else "differs"  # TF32 needs that
        except SimulationError as error:
            floats = error.args[0]
        faults = sorted({fault.kind for fault in findings.faults})
        return {"floats": floats, "faults": faults} | {mode: _verified(function, backward, mode) for mode in MODES}


def plant(name: str) -> dict[str, Any]:
    """What each check makes of a planted bug."""
    bug = bugs.BY_NAME[name]
    function = BY_NAME[bug.function]

    def catches(sizes: dict[int, int] | None) -> bool:
        try:
            return not is_close(function, function.inputs(sizes), function.has_backward, 1e-2)
        except OutOfBounds:
            return True

    with simulated_gpu():
        assert not catches(_TIDY), f"{function.name} fails at tidy sizes with no bug in it"
        with planted(function.module, bug):
            verdicts = {mode: _verified(function, function.has_backward, mode, sweep=True) for mode in MODES}
            return verdicts | {"allclose": {"tidy": catches(_TIDY), "ragged": catches(None)}}
