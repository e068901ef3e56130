"""One run of a launcher and its formula on the unknowns of a symbolic domain."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch

from ..errors import SimulationError, Unsupported
from ..numbers.reals import Reals
from ..numbers.symbolic import Symbolic
from ..running.machine import Machine
from ..traces.recording import Trace
from .report import Verdict
from .shadow import Shadow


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


class Run:
    """The launcher and the formula on one domain's unknowns. If the simulator had to stop, `error` says why."""

    def __init__(
        self, domain: Symbolic, launcher: Callable[..., Any], formula: Callable[..., Any], inputs: Any
    ) -> None:
        self.domain, self.shadow, self.trace = domain, Shadow(domain), Trace()
        self.machine = Machine(domain, self.shadow.contents)
        self.outputs: dict[str, torch.Tensor] = {}
        self.error: SimulationError | None = None
        try:
            arguments = [self._prepare(i, x) for i, x in enumerate(inputs)]
            symbols = [
                self._symbols(i, x, argument) for i, (x, argument) in enumerate(zip(inputs, arguments, strict=True))
            ]
            self._formula = lambda: formula(*symbols)
            with self.shadow, self.machine.running(self.trace._record, self.shadow.watch):
                self.outputs = _named(launcher(*arguments))
            if not self.trace.launches:
                raise Unsupported("the launcher launched no Triton kernel (is TRITON_INTERPRET set?)")
        except SimulationError as error:
            self.error = error
        if not self.error and not (self.outputs and all(map(torch.is_tensor, self.outputs.values()))):
            raise TypeError("the launcher must return its output tensor, or a tuple or dict of them")

    def _prepare(self, position: int, x: Any) -> Any:
        if isinstance(x, Scalar):  # a mantissa that no constant of the kernel's own will have
            return float(np.float32(x.near * (1 + math.sqrt(2 + position / math.pi) % 1 / 128)))
        if isinstance(x, torch.Tensor) and x.is_floating_point():
            given = x.detach().double().numpy()
            contents = self.domain.unknowns(f"input {position}", given.shape)
            if (infinite := np.isinf(given)).any():
                contents[infinite] = self.domain.numbers(given[infinite])
            self.shadow.write(x, Reals(self.domain, contents))
        return x

    def _symbols(self, position: int, x: Any, argument: Any) -> Any:
        if isinstance(x, Scalar):
            return Reals(self.domain, self.domain.scalar(f"input {position}", argument))
        if isinstance(x, torch.Tensor):
            return self.shadow.read(x) if x.is_floating_point() else x.numpy().copy()
        return x

    @cached_property
    def pairs(self) -> list[tuple[str, np.ndarray, np.ndarray]]:
        """Each output's name, what the launcher left in it, and what the formula says."""
        expected = _named(self._formula())
        if len(expected) != len(self.outputs):
            raise ValueError(f"the launcher returns {len(self.outputs)} outputs, but the formula {len(expected)}")
        wanted = (
            [expected[name] for name in self.outputs] if expected.keys() == self.outputs.keys() else expected.values()
        )
        pairs = []
        for (name, tensor), value in zip(self.outputs.items(), wanted, strict=True):
            exactly = not (isinstance(value, Reals) or tensor.is_floating_point())
            values = self.domain.numbers(np.asarray(value, float)) if exactly else Reals.of(self.domain, value).values
            if values.shape != tensor.shape:
                raise ValueError(f"{name} has shape {tuple(tensor.shape)}, but the formula gives {values.shape}")
            pairs.append((name, self.shadow.read(tensor).values, values))
        return pairs

    def elements(self) -> Iterator[tuple[str, tuple[int, ...], Any, Any]]:
        for name, actual, expected in self.pairs:
            yield from ((name, index, actual[index], expected[index]) for index in np.ndindex(actual.shape))

    def describe(self, name: str, index: tuple[int, ...], problem: str) -> str:
        """The element, what is wrong with it, and the store that it came from."""
        kernel, program, location = self.shadow.writers(self.outputs[name])[index] or (None, None, None)
        stored = f"\nIt was stored by program {program} of {kernel} at {location}" if program else ""
        return f"{name}{list(index)} {problem}{stored}"

    def obstacle(self) -> Verdict | None:
        """Why there are no values to compare, if there are none."""
        try:
            if self.error is None and self.pairs:
                return None
        except Unsupported as error:
            return Verdict("undecided", f"in the formula: {error}")
        return Verdict("undecided", str(self.error) if isinstance(self.error, Unsupported) else "the run stopped early")


def _named(outputs: Any) -> dict[str, Any]:
    if isinstance(outputs, tuple | list):
        names = getattr(outputs, "_fields", [f"output {i}" for i in range(len(outputs))])
        outputs = dict(zip(names, outputs, strict=True))
    named = outputs if isinstance(outputs, Mapping) else {"output": outputs}
    return {name: value for name, value in named.items() if value is not None}
