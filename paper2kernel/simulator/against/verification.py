"""Compares a function with a PyTorch reference: as given, over a sweep, and on a failure at smaller sizes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch

from paper2kernel.witness import witnessed

from ..gpu.card import card
from ..verdicts.limits import folded, limits_of
from ..verdicts.report import Mode, Report, worst
from . import layouts, reproduction
from .comparison import Comparison, Trial, is_real, outputs_of

_SHRINKING = 24  # attempts


@witnessed
def verify_against(
    function: Callable[..., Any],
    reference: Callable[..., Any],
    *inputs: Any,
    gradients: bool | torch.Tensor | Sequence[torch.Tensor | None] = True,
    mode: Mode = "exact",
    sweep: bool = False,
    seed: int = 0,
    domains: Mapping[int, str] | None = None,
) -> Report:
    """Check that `function(*inputs)` computes `reference(*inputs)` over the reals, safely, and its gradients too.

    Args:
        function: Launches Triton kernels, perhaps through autograd. It may ask for a GPU, and gets the simulated one.
        reference: Returns the same tensor, or tuple or dict of them, computed with PyTorch.
        *inputs: As for `verify`. Gradients are checked for those that have `requires_grad`, or if none has, for every
            float tensor.
        gradients: Whether to check them, for every gradient that could arrive. A tensor for each output, or None, gives
            the strides of that gradient.
        mode: As for `verify`.
        sweep: Also try odd sizes, size 1, padded and transposed strides, and a gradient of stride 0.
        seed: Of the random draws.
        domains: As for `verify`. The gradients that arrive at the outputs stay any reals.

    A failure is shrunk to the smallest sizes at which it is still found, and the report has lines that reproduce it.
    """
    if any(torch.is_tensor(x) and not x.is_cpu for x in inputs):
        raise ValueError("verify_against takes CPU tensors")
    pair = Pair(function, reference, mode, seed, domains or {})
    inputs = _within(pair.domains, inputs)
    with card(), torch.random.fork_rng(devices=[]):
        trial = pair.trial(inputs, gradients)
        report = pair.report(trial)
        if sweep and not report.failed:
            trial, report = pair.swept(trial, report)
        return pair.explained(*pair.shrunk(trial, report)) if report.failed else report


def _within(domains: Mapping[int, str], inputs: tuple[Any, ...]) -> tuple[Any, ...]:
    """The reference is run on the inputs' own values too, and may refuse those outside a domain."""
    limits, moved = limits_of(domains, inputs), list(inputs)
    for position, x in enumerate(inputs):
        if limit := limits.get(f"input {position}"):
            values = x.detach().double().numpy()
            inside = np.where(np.isfinite(values), folded(np.nan_to_num(values, posinf=0, neginf=0), limit), values)
            if not np.array_equal(inside, values, equal_nan=True):
                moved[position] = layouts.laid_out(torch.from_numpy(inside).to(x.dtype), x.stride(), x)
    return tuple(moved)


@dataclass(frozen=True)
class Pair:
    """A function and its reference. Use it inside `card`."""

    function: Callable[..., Any]
    reference: Callable[..., Any]
    mode: Mode
    seed: int = 0
    domains: Mapping[int, str] = field(default_factory=dict)

    def trial(self, inputs: tuple[Any, ...], gradients: Any) -> Trial:
        """The inputs, with the gradients that `verify_against` was asked for."""
        if gradients is False:
            return Trial(inputs, ())
        outputs = list(outputs_of(self.reference, inputs).values())
        if gradients is True:
            return Trial(inputs, tuple(torch.ones(x.shape, dtype=x.dtype) if is_real(x) else None for x in outputs))
        given = (gradients,) if torch.is_tensor(gradients) else tuple(gradients)
        fits = (
            g is None or (is_real(g) and is_real(x) and g.shape == x.shape) for g, x in zip(given, outputs, strict=True)
        )
        if len(given) != len(outputs) or not all(fits):
            shapes = ", ".join(str(tuple(x.shape)) for x in outputs)
            raise ValueError(f"gradients must have None or a float tensor for each output, whose shapes are {shapes}")
        return Trial(inputs, given)

    def report(self, trial: Trial) -> Report:
        """On that trial alone."""
        return Comparison(self.function, self.reference, trial).report(self.mode, self.seed, self.domains)

    def _resized(self, trial: Trial, old: int, new: int) -> Trial | None:
        """None if the reference does not take those sizes."""
        with suppress(Exception):
            inputs = layouts.resized(trial, old, new)
            pairs = zip(trial.upstream, outputs_of(self.reference, inputs).values(), strict=False)
            return Trial(inputs, tuple(g if g is None else layouts.resized_tensor(g, x.shape) for g, x in pairs))
        return None

    def _variants(self, trial: Trial) -> Iterator[tuple[str, Trial | None]]:
        yield from layouts.other_strides(trial)
        for size in layouts.free_sizes(trial):
            for new in (size + 1, 1) if size % 2 == 0 else (1,):
                yield f"size {new} in place of {size}", self._resized(trial, size, new)

    def swept(self, first: Trial, report: Report) -> tuple[Trial, Report]:
        """The first variant that fails; or the worst verdicts, with notes on what was tried."""
        seen, tried, notes = {layouts.outline(first)}, [], []
        for words, trial in self._variants(first):
            if trial is None:
                notes.append(f"not tried with {words}, which the reference refuses")
            elif layouts.outline(trial) not in seen:
                seen.add(layouts.outline(trial))
                try:
                    other = self.report(trial)
                except Exception as error:  # to refuse an input is no fault
                    reason = f"{type(error).__name__}: {error}".partition("\n")[0].rstrip(": ")
                    notes.append(f"not tried with {words}, on which the function raises {reason}")
                    continue
                if other.failed:
                    return trial, replace(other, notes=(f"found by the sweep, with {words}", *other.notes))
                labelled = {
                    name: replace(v, message=f"with {words}: {v.message}") for name, v in other.verdicts.items()
                }
                report = replace(report, verdicts=worst(report.verdicts, labelled))
                tried.append(words)
        return first, replace(
            report, notes=(*report.notes, *[f"also tried with {'; '.join(tried)}"] * bool(tried), *notes)
        )

    def shrunk(self, trial: Trial, report: Report) -> tuple[Trial, Report]:
        """The plainest and smallest trial found on which one of the same verdicts fails."""
        seen, failed = {layouts.outline(trial)}, set(report.failed)
        found = tuple(note for note in report.notes if note.startswith("found by the sweep"))

        def fails(other: Trial | None) -> bool:
            nonlocal trial, report
            if other is None or layouts.outline(other) in seen or len(seen) > _SHRINKING:
                return False
            seen.add(layouts.outline(other))
            with suppress(Exception):  # the function may refuse it
                if failed & set((smaller := self.report(other)).failed):
                    trial, report = other, replace(smaller, notes=(*found, *smaller.notes))
                    return True
            return False

        fails(layouts.restrided(trial, layouts.contiguous))
        for size in layouts.free_sizes(trial):
            edges = {edge for k in range(1, size.bit_length()) for edge in (2**k, 2**k + 1)}  # a tile, and one more
            any(fails(self._resized(trial, size, new)) for new in sorted({1, *edges}) if new < size)
        return trial, report

    def explained(self, trial: Trial, report: Report) -> Report:
        """With lines that reproduce its failure, on the numbers that showed it if there are any."""
        if witness := next(filter(None, (report.verdicts[name].inputs for name in report.failed)), None):
            values = iter(witness)

            def replaced(x: Any) -> Any:
                value = next(values)
                return value.requires_grad_(x.requires_grad) if is_real(x) else x

            inputs = tuple(map(replaced, trial.inputs))
            trial = Trial(inputs, tuple(g if g is None else replaced(g) for g in trial.upstream))
        text = reproduction.lines(self.function, self.reference, trial, self.mode, self.seed, self.domains)
        return replace(report, reproduction=text)
