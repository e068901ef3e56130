"""The real inputs on which a kernel is tried: ordinary ones, hard ones, and families along which to search."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import torch

from .limits import folded, limits_of


class Draw(NamedTuple):
    """A value for each float tensor among the inputs, by names such as "input 0"."""

    name: str
    """To follow the word "on"."""
    values: dict[str, np.ndarray]
    is_ordinary: bool = False


Family = Callable[[float], Draw]


class Draws:
    """All that are drawn from one seed, for one list of inputs."""

    def __init__(self, inputs: Sequence[Any], seed: int, domains: Mapping[int, str] | None = None) -> None:
        self._tensors = {f"input {i}": x for i, x in enumerate(inputs) if torch.is_tensor(x) and x.is_floating_point()}
        self._seed, self.limits = seed, limits_of(domains or {}, inputs)
        self.ordinary = self.random(0)

    def random(self, number: int) -> Draw:
        """Standard normal numbers."""
        random = np.random.default_rng([self._seed, number])
        values = {name: random.normal(size=x.shape) for name, x in self._tensors.items()}
        return self._within("a random input", values)._replace(is_ordinary=True)

    def _within(self, name: str, values: dict[str, np.ndarray]) -> Draw:
        inside = {key: folded(values[key], limits) for key, limits in self.limits.items()}
        is_moved = any(not np.array_equal(values[key], x) for key, x in inside.items())
        return Draw(name + ", mirrored into its domain" * is_moved, values | inside)

    @cached_property
    def _uniform(self) -> dict[str, np.ndarray]:
        random = np.random.default_rng([self._seed, 0, 1])
        return {name: random.uniform(0.1, 0.9, x.shape) for name, x in self._tensors.items()}

    def _made(self, name: str, make: Callable[[str], Any]) -> Draw:
        """Numbers of fp32, within the range of each tensor's own type."""
        values = {}
        for key, x in self._tensors.items():
            limits = torch.finfo(torch.float32 if x.dtype == torch.float64 else x.dtype)
            value = np.clip(np.broadcast_to(make(key), x.shape), limits.min, limits.max).astype(np.float32)
            values[key] = np.where(abs(value) < limits.tiny * limits.eps, 0, value).astype(float)
        return self._within(name, values)

    def _given(self, key: str) -> np.ndarray:
        values = self._tensors[key].detach().double().numpy()
        return np.where(np.isnan(values), self._normal(key), np.where(np.isinf(values), 0, values))  # runs keep ±inf

    def generic(self) -> Iterator[Draw]:
        """Inputs with no ties, for a formula that has a value on only some."""
        yield self.ordinary
        for name, make in {
            "a random input between 0 and 1": lambda key, u: u,
            "a random input above 1": lambda key, u: 1 / u,
            "a random negative input": lambda key, u: -u,
            "an input near the one that you passed": lambda key, u: self._given(key) * (1 + u / 1024) + u / 2**20,
        }.items():
            yield self._within(name, {key: np.asarray(make(key, u)) for key, u in self._uniform.items()})

    def hard(self) -> Iterator[Draw]:
        """The caller's values; ties; each sign alone, with the extremes at the two ends; and many magnitudes."""
        yield self._made("the input that you passed", self._given)
        yield self._made("an input of zeros", lambda key: 0)
        yield self._made("a negative input that rises", lambda key: -4 * self._falling(key))
        yield self._made("a positive input that falls", self._falling)
        yield self._made(
            "an input of many magnitudes", lambda key: self._normal(key) * 1e-4 * 1e7 ** self._uniform[key]
        )

    def _normal(self, key: str) -> np.ndarray:
        return self.ordinary.values[key]

    def _falling(self, key: str) -> np.ndarray:
        ramp = -np.sort(-self._uniform[key], axis=None)
        ramp[:1], ramp[-1:] = 0.99, 0.01
        return ramp.reshape(self._uniform[key].shape)

    def around(self, constant: float, reach: float) -> Iterator[Draw]:
        """Inputs within `reach` of a constant on each side, equal to it, and beyond its negative."""
        yield self._made(f"an input just above {constant:.7g}", lambda key: constant + reach * self._uniform[key])
        yield self._made(f"an input just below {constant:.7g}", lambda key: constant - reach * self._uniform[key])
        yield self._made(f"an input that equals {constant:.7g}", lambda key: constant)
        beyond = np.copysign(reach, constant)
        yield self._made(f"an input beyond {-constant:.7g}", lambda key: -constant - beyond * self._uniform[key])

    def families(self, level: bool) -> list[Family]:
        """Inputs that grow with one number. In a `level` one all entries of a tensor are equal.

        Any two tensors have opposite signs in one of the families.
        """
        place = {key: i for i, key in enumerate(self._tensors)}
        size = (lambda key: 1.0) if level else (lambda key: 0.5 + self._uniform[key])

        def signed(bit: int, key: str) -> Any:
            return size(key) * (-1 if place[key] >> bit & 1 else 1)

        shapes = [size, *(partial(signed, bit) for bit in range(max(len(place) - 1, 0).bit_length()))]
        return [partial(self._scaled, shape) for shape in (shapes if level else [self._normal, *shapes])]

    def _scaled(self, shape: Callable[[str], Any], t: float) -> Draw:
        return self._made(f"an input scaled by {t:.5g}", lambda key: t * shape(key))
