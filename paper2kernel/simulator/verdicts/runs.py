"""One run of a launcher and its formula on the unknowns of a symbolic domain."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import torch

from ..errors import SimulationError, Unsupported
from ..following.shadow import Shadow
from ..following.undo import Undo
from ..numbers.reals import Reals
from ..numbers.symbolic import Symbolic
from ..running.audit import Audit, Filler, Gap
from ..running.machine import Machine
from ..running.memory import element_offsets, span
from ..traces.recording import Trace
from .draws import Draws
from .report import Verdict
from .tuning import Chooser, Plan

GRADIENT = "the gradient of input"


@dataclass(frozen=True)
class Scalar:
    """An input of `verify` that is an unknown real number with the sign of `near`.

    The launcher's Python gets a float within 1% of `near`. It may pass that to a kernel as it is, inverted, or
    multiplied by log2(e), and times any power of two; the simulator recognises each and puts the unknown back.
    """

    near: float

    def __post_init__(self) -> None:
        if not 1e-30 < abs(self.near) < 1e30:
            raise ValueError(f"a Scalar must be near a finite number other than 0, not {self.near}")


def padded(*shape: int, gap: int, dtype: torch.dtype = torch.float32) -> torch.Tensor:
    """Zeros whose every stride leaves `gap` elements unused.

    Contiguous tensors of one shape share their strides, which hides a kernel that mixes them up. So give each input of
    `verify` a gap of its own.
    """
    strides = [1 + gap]
    for size in reversed(shape[1:]):
        strides.insert(0, strides[0] * size + gap)
    return torch.zeros(strides[0] * shape[0], dtype=dtype).as_strided(shape, strides)


class OnTensors(ABC):
    """A formula in PyTorch's notation."""

    @abstractmethod
    def __call__(self, run: "Run", *symbols: Any) -> dict[str, Any]:
        """Its results, given what each of the run's arguments stood for at the start."""


def element(name: str, index: Any) -> str:
    """One of an output, for a message."""
    return f"{name}{', at ' * is_gradient(name)}{list(index)}{',' * is_gradient(name)}"


def is_gradient(name: str) -> bool:
    """Whether an output is one that `verify_against` added."""
    return name.startswith(GRADIENT)


@dataclass(frozen=True)
class Case:
    """What `verify` was given, and what a GPU would settle by itself: autotuning, garbage, and its use of hints."""

    launcher: Callable[..., Any]
    formula: Callable[..., Any] | None
    inputs: tuple[Any, ...]
    seed: int
    draws: Draws
    plan: Plan = field(default_factory=Plan)
    fillers: Mapping[Gap, Filler] = field(default_factory=dict)
    trusts_hints: bool = False
    reads_fractions: bool = False
    compares_stores: bool = False
    upstream: frozenset[int] = frozenset()
    """The positions of the inputs that are gradients arriving at the outputs."""


class Run:
    """The launcher and the formula on one domain's unknowns. If the simulator had to stop, `error` says why."""

    def __init__(self, case: Case, domain: Symbolic) -> None:
        self._inputs, self.domain, self.trace = case.inputs, domain, Trace()
        self.audit, self.chooser, undo = (
            Audit(case.fillers, case.trusts_hints, case.compares_stores),
            Chooser(case.plan),
            Undo(case.inputs),
        )
        self.shadow, domain.reads_fractions = Shadow(domain, self.audit, undo), case.reads_fractions
        self.machine = Machine(domain, self.shadow.contents, self.audit)
        domain.limits = case.draws.limits
        self.error: SimulationError | None = None
        self.obstacle: Verdict | None = None
        """Why there are no values to compare, if there are none."""
        self.unknowns: dict[int, np.ndarray] = {}
        """What each float tensor held at the start, by its position."""
        self.outputs: dict[str, torch.Tensor] = {}
        self.results: dict[str, np.ndarray] = {}
        self.expected: dict[str, np.ndarray] = {}
        self.integer_outputs: set[str] = set()
        """Those whose results are Python's integers, not the domain's numbers."""
        self.overwritten: dict[int, str] = {}
        """Who wrote to each input, by its position."""
        self.returned: set[int] = set()
        try:
            symbols = self._launch(case.launcher)
            if isinstance(case.formula, OnTensors):
                self._evaluate(partial(case.formula, self), symbols)
            elif case.formula:
                self._evaluate(case.formula, symbols)
        except SimulationError as error:
            if domain.in_formula:
                self.obstacle = Verdict("undecided", f"in the formula: {error}")
            else:
                self.error = error.with_traceback(None)
                self.obstacle = Verdict(
                    "undecided", str(error) if isinstance(error, Unsupported) else "the run stopped early"
                )
        finally:
            undo.restore()

    def _launch(self, launcher: Callable[..., Any]) -> list[Any]:
        """Run the launcher, and return the arguments for the formula."""
        arguments = self.arguments = [self._prepare(i, x) for i, x in enumerate(self._inputs)]
        symbols = [self._symbols(i, x, arguments[i]) for i, x in enumerate(self._inputs)]
        with self.shadow, self.machine.running(self.trace._record, self.shadow.watch, choose=self.chooser):
            self.outputs = named_outputs(launcher(*arguments))
        if not self.trace.launches:
            raise Unsupported("the launcher launched no Triton kernel (is TRITON_INTERPRET set?)")
        if not (self.outputs and all(map(torch.is_tensor, self.outputs.values()))):
            raise TypeError("the launcher must return its output tensor, or a tuple or dict of them")
        for name, tensor in self.outputs.items():
            if tensor.is_floating_point():
                self.results[name] = self.domain.opened(self.shadow.read(tensor).values)
            else:
                self.shadow.settle(tensor)
                self.results[name] = _exactly(tensor)
                self.integer_outputs.add(name)
        storages = {tensor.untyped_storage()._cdata for tensor in self.outputs.values()}
        for position, x in enumerate(self._inputs):
            if torch.is_tensor(x) and (writer := self.shadow.overwriter(x)):
                self.overwritten[position] = writer
                self.returned |= {position} if x.untyped_storage()._cdata in storages else set()
        return symbols

    def _prepare(self, position: int, x: Any) -> Any:
        if isinstance(x, Scalar):  # a mantissa that no constant of the kernel's own will have
            return float(np.float32(x.near * (1 + math.sqrt(2 + position / math.pi) % 1 / 128)))
        if isinstance(x, torch.Tensor) and x.is_floating_point():
            given = x.detach().double().numpy()
            contents = self.domain.unknowns(f"input {position}", given.shape)
            if (infinite := np.isinf(given)).any():
                contents[infinite] = self.domain.numbers(given[infinite])
            self.shadow.give(x, Reals(self.domain, contents))
        elif isinstance(x, torch.Tensor):
            self.shadow.give(x, None)
        return x

    def _symbols(self, position: int, x: Any, argument: Any) -> Any:
        if isinstance(x, Scalar):
            return Reals(self.domain, self.domain.scalar(f"input {position}", argument))
        if isinstance(x, torch.Tensor) and x.is_floating_point():
            self.unknowns[position] = self.domain.opened((symbols := self.shadow.read(x)).values)
            return symbols
        return x.numpy().copy() if isinstance(x, torch.Tensor) else x

    def _evaluate(self, formula: Callable[..., Any], symbols: list[Any]) -> None:
        self.domain.in_formula, self.domain.location = True, None
        expected = named_outputs(formula(*symbols))
        if len(expected) != len(self.outputs):
            raise ValueError(f"the launcher returns {len(self.outputs)} outputs, but the formula {len(expected)}")
        wanted = (
            [expected[name] for name in self.outputs] if expected.keys() == self.outputs.keys() else expected.values()
        )
        for (name, tensor), value in zip(self.outputs.items(), wanted, strict=True):
            if name in self.integer_outputs and isinstance(value, Reals):
                if max(map(abs, self.results[name].flat), default=0) > 2**24:
                    raise Unsupported(f"{name} has integers beyond 2²⁴, which a formula on reals would round")
                self.integer_outputs.remove(name)
                self.results[name] = self.domain.opened(self.domain.numbers(self.results[name].astype(float)))
            values = _exactly(value) if name in self.integer_outputs else Reals.of(self.domain, value).values
            if values.shape != tensor.shape:
                raise ValueError(f"{name} has shape {tuple(tensor.shape)}, but the formula gives {values.shape}")
            self.expected[name] = values if name in self.integer_outputs else self.domain.opened(values)

    def describe(self, name: str, index: tuple[int, ...], problem: str) -> str:
        """The element, what is wrong with it, and the store that it came from."""
        writer = self.shadow.storer(self.outputs[name], index)
        return f"{element(name, index)} {problem}" + (f"\nIt was stored by {writer}" if writer else "")

    @property
    def scalars(self) -> dict[int, float]:
        """The number that stood for each `Scalar`, by its position."""
        return {n: self.arguments[n] for n, x in enumerate(self._inputs) if isinstance(x, Scalar)}

    def concrete_inputs(self) -> tuple[Any, ...]:
        """The arguments of a run on balls, as new tensors with the same strides."""
        arguments = list(self.arguments)
        for position, unknowns in self.unknowns.items():
            x = self._inputs[position]
            storage = np.zeros(span(x))
            storage[element_offsets(x.shape, x.stride())] = unknowns["value"]
            arguments[position] = torch.from_numpy(storage).to(x.dtype).as_strided(x.shape, x.stride())
        return tuple(arguments)


def _exactly(values: Any) -> np.ndarray:
    """As Python's numbers, which compare with no rounding."""
    return (
        np.array(values.tolist(), object).reshape(values.shape)
        if torch.is_tensor(values)
        else np.asarray(values, object)
    )


def named_outputs(outputs: Any) -> dict[str, Any]:
    """What a launcher or a formula returned, by name."""
    if isinstance(outputs, tuple | list):
        names = getattr(outputs, "_fields", [f"output {i}" for i in range(len(outputs))])
        outputs = dict(zip(names, outputs, strict=True))
    named = outputs if isinstance(outputs, Mapping) else {"output": outputs}
    return {name: value for name, value in named.items() if value is not None}
