"""One comparison of a function with a PyTorch reference, on inputs of one layout."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch

from ..following.calls import Calls
from ..numbers.balls import Balls
from ..numbers.reals import Reals
from ..running.machine import simulate
from ..verdicts.draws import Draws
from ..verdicts.report import Mode, Report, Verdict
from ..verdicts.runs import GRADIENT, Case, OnTensors, Run, Scalar, is_gradient, named_outputs
from ..verdicts.tuning import Plan
from ..verdicts.verification import judged

Tensors = dict[str, torch.Tensor]


@dataclass(frozen=True)
class Trial:
    """The function's arguments, and for each of its outputs the gradient that arrives there, if one does."""

    inputs: tuple[Any, ...]
    upstream: tuple[torch.Tensor | None, ...]


def is_real(x: Any) -> bool:
    """Whether x is a float tensor."""
    return torch.is_tensor(x) and x.is_floating_point()


def outputs_of(reference: Callable[..., Any], inputs: Sequence[Any]) -> Tensors:
    """On copies of the inputs, in floats."""
    copies = (x.near if isinstance(x, Scalar) else _copy(x) if torch.is_tensor(x) else x for x in inputs)
    with simulate():
        outputs = named_outputs(reference(*copies))
    if not (outputs and all(map(torch.is_tensor, outputs.values()))):
        raise TypeError("the reference must return a tensor, or a tuple or dict of them")
    return outputs


def _copy(x: torch.Tensor) -> torch.Tensor:
    return x.detach().clone(memory_format=torch.contiguous_format)


class _Intermediate(torch.autograd.Function):
    """The same memory, as a tensor that is no leaf, and so may be changed in place."""

    @staticmethod
    def forward(ctx: Any, x: torch.Tensor) -> torch.Tensor:
        ctx.set_materialize_grads(False)
        return x.detach()

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor | None) -> torch.Tensor | None:
        return gradient

    @classmethod
    def of(cls, x: torch.Tensor) -> torch.Tensor:
        return cls.apply(x.detach().requires_grad_())


class Comparison(OnTensors):
    """Makes a launcher of the function and a formula of the reference, each with gradients among its outputs."""

    def __init__(self, function: Callable[..., Any], reference: Callable[..., Any], trial: Trial) -> None:
        self._function, self._reference, self._trial = function, reference, trial
        self._shapes = {name: x.shape for name, x in outputs_of(reference, trial.inputs).items()}
        arriving = [(name, x) for name, x in zip(self._shapes, trial.upstream, strict=False) if x is not None]
        self._upstream = {name: len(trial.inputs) + i for i, (name, _) in enumerate(arriving)}
        """The position among the launcher's arguments of the gradient for each output."""
        self._arguments = (*trial.inputs, *(x for _, x in arriving))
        reals = [i for i, x in enumerate(trial.inputs) if is_real(x) and arriving]
        self._marked = [i for i in reals if trial.inputs[i].requires_grad]
        self._differentiated = self._marked or reals
        self._differentiable: list[str] = []
        self._returned: list[str] = []
        self._missing: dict[str, None] = {}

    def report(self, mode: Mode, seed: int, domains: Mapping[int, str] | None = None) -> Report:
        """The verdicts, with one more if a gradient could not be checked."""
        draws = Draws(self._arguments, seed, domains)
        case = Case(self._launch, self, self._arguments, seed, draws, Plan(combinations=8))
        report = judged(
            replace(case, reads_fractions=True, compares_stores=True, upstream=frozenset(self._upstream.values())), mode
        )
        notes = [
            f"input {self._upstream[name]} is the gradient that arrives at {name}" for name in self._differentiable
        ]
        notes = notes if report.failed or max(report.overwritten, default=0) >= len(self._trial.inputs) else []
        unchecked = [name for name in self._upstream if name not in self._differentiable] if self._returned else []
        notes += [f"{name} is not differentiable, so no gradient was checked through it" for name in unchecked]
        verdicts = dict(report.verdicts)
        if self._missing:
            advice = "If that is meant, set `requires_grad` on just the inputs that have one"
            verdicts["gradients"] = Verdict("undecided", f"the function omits {', '.join(self._missing)}\n{advice}")
        elif self._marked and unchecked and not self._differentiable:
            verdicts["gradients"] = Verdict(
                "undecided", "an input requires a gradient, but no output is differentiable"
            )
        return replace(report, verdicts=verdicts, notes=(*notes, *report.notes))

    def _forward(self, function: Callable[..., Any], arguments: Sequence[Any]) -> tuple[Tensors, list[Any]]:
        """The outputs under the reference's names, and the edges of the graph at which gradients are taken."""
        inputs = [x.detach() if torch.is_tensor(x) else x for x in arguments[: len(self._trial.inputs)]]
        for i in self._differentiated:
            inputs[i] = _Intermediate.of(inputs[i])
        edges = [torch.autograd.graph.get_gradient_edge(inputs[i]) for i in self._differentiated]
        outputs = named_outputs(function(*inputs))
        if not all(map(torch.is_tensor, outputs.values())):
            raise TypeError("the function must return its output tensor, or a tuple or dict of them")
        if len(outputs) != len(self._shapes):
            raise ValueError(f"the function returns {len(outputs)} outputs, but the reference {len(self._shapes)}")
        if outputs.keys() != self._shapes.keys():
            outputs = dict(zip(self._shapes, outputs.values(), strict=True))
        for name, shape in self._shapes.items():
            if outputs[name].shape != shape:
                raise ValueError(f"{name} has shape {tuple(outputs[name].shape)}, but the reference's {tuple(shape)}")
        return outputs, edges

    def _backward(self, outputs: Tensors, edges: list[Any], arguments: Sequence[Any]) -> dict[str, Any]:
        """The gradient of each input that is differentiated, or None."""
        names = [name for name in self._differentiable if outputs[name].requires_grad]
        ends, upstream = [outputs[name] for name in names], [arguments[self._upstream[name]] for name in names]
        found = torch.autograd.grad(ends, edges, upstream, allow_unused=True) if names else [None] * len(edges)
        return {f"{GRADIENT} {i}": gradient for i, gradient in zip(self._differentiated, found, strict=True)}

    def _zero(self, name: str) -> torch.Tensor:
        return torch.zeros(self._trial.inputs[int(name.split()[-1])].shape)

    def _launch(self, *arguments: Any) -> Tensors:
        with Calls(), torch.enable_grad():
            outputs, edges = self._forward(self._function, arguments)
            self._differentiable = [name for name in self._upstream if outputs[name].requires_grad and edges]
            results = outputs
            if self._differentiable:
                results = {name: x.detach().clone() for name, x in outputs.items()}  # the backward pass may reuse them
                for name, gradient in self._backward(outputs, edges, arguments).items():
                    if gradient is not None or self._marked:
                        results[name] = self._zero(name) if gradient is None else gradient
        self._returned = list(results)
        return results

    def __call__(self, run: Run, *symbols: Any) -> dict[str, Any]:
        arguments = list(run.arguments)
        for i, x in enumerate(arguments):
            if torch.is_tensor(x):  # the function may have changed its own
                arguments[i] = torch.empty(x.shape, dtype=x.dtype) if is_real(x) else torch.from_numpy(symbols[i])
                run.shadow.give(arguments[i], symbols[i] if is_real(x) else None)
        with run.shadow, run.machine.running(run.shadow.watch), Calls(), torch.enable_grad():
            results, edges = self._forward(self._reference, arguments)
            has_kink = isinstance(domain := run.domain, Balls) and domain.is_strict and domain.has_kink
            for name, gradient in (self._backward(results, edges, arguments) if self._differentiable else {}).items():
                if name in self._returned:
                    results[name] = self._zero(name) if gradient is None else gradient
                elif gradient is not None:
                    self._missing[name] = None
        for x in results.values():
            run.shadow.settle(x)
        expected = {name: run.shadow.read(x) if is_real(x) else x for name, x in results.items()}
        for name in filter(is_gradient, expected) if has_kink else ():  # there, no gradient is the right one
            assert isinstance(domain, Balls)
            expected[name] = Reals(domain, domain.any_finite(run.shadow.read(results[name]).values))
        return expected
