"""What a contestant asks of the GPU, as hashes that only a change of that can alter."""

import hashlib
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager
from functools import cache
from itertools import zip_longest
from typing import Any

import torch

from paper2kernel import workspace
from paper2kernel.layout.fingerprint import fingerprint
from paper2kernel.simulator.compiler import _triton

from .case import Call, Case

INPUTS = "the inputs"
"""Stands for a contestant's name, with the steps that make a case's inputs."""

_WHOLE = "all"


class Steps:
    """Launches and PyTorch operations, in order."""

    def __init__(self) -> None:
        self._all: list[str] = []
        self._launches: list[str] = []

    def note(self, description: str, kernel: str | None = None) -> None:
        self._all.append(_hash(description))
        if kernel:
            self._launches.append(f"{kernel} {self._all[-1]}")

    def take(self) -> list[str]:
        """Since the last call: "KERNEL HASH" for each distinct launch, and last a hash of the whole sequence."""
        taken = [*dict.fromkeys(self._launches), f"{_WHOLE} {_hash(''.join(self._all))}"]
        self._all, self._launches = [], []
        return taken


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def describe(value: Any) -> str:
    """An argument, less what differs between two runs: a tensor's contents and address, an object's identity."""
    if isinstance(value, torch.Tensor):
        return f"{value.dtype}{list(value.shape)}{value.stride()}"
    if isinstance(value, tuple | list):
        return f"({','.join(map(describe, value))})"
    if hasattr(value, "block_shape"):  # a tensor descriptor
        return describe([value.base, value.shape, value.strides])
    return repr(value) if isinstance(value, int | float | str | torch.dtype) else type(value).__name__


def watched(case: Case) -> dict[str, Callable[[], Call]]:
    """What a record answers for: our contestants, and what is timed beside them in this process."""
    ours = {name: prepare for name, prepare in case.contestants.items() if name.startswith("ours")}
    return ours | {name: _prepared(call) for name, call in case.unchecked.items() if case.meter is None}


def _prepared(call: Call) -> Callable[[], Call]:
    return lambda: call


def noting_launches(steps: Steps, card: Mapping[str, Any], *, run: bool) -> AbstractContextManager[None]:
    """A context in which this thread's launches are noted: the IR for this card, grid, options and arguments."""

    def note(launch: _triton.Launch) -> None:
        text, settings, arguments = launch.meaning(10 * card["major"] + card["minor"], _source_hash(launch.module))
        steps.note(f"{text}\n{settings}\n{describe(arguments)}", launch.name)
        if run:
            launch.proceed()

    return _triton.intercept(note)


@cache
def _source_hash(module: str) -> str:
    """Triton's own key for its cache misses some edits, such as a builtin's or a NamedTuple's."""
    return fingerprint(module) if module.startswith(f"{workspace.__name__}.") else ""


def launches(ran: Mapping[str, list[str]]) -> dict[str, list[str]]:
    """Only each contestant's launches."""
    return {name: steps[:-1] for name, steps in ran.items() if name != INPUTS}


def first_difference(before: Iterable[Mapping[str, list[str]]], now: Iterable[Mapping[str, list[str]]]) -> str:
    """In words, or empty if there is none. A kernel's name does not count."""
    for old, new in zip_longest(before, now):
        if old is None or new is None or old.keys() != new.keys():
            return "its suite has other cases or contestants"
        for name, steps in old.items():
            found = {step.split()[1] for step in new[name]}
            for kernel, digest in map(str.split, steps):
                if digest not in found:
                    return f"the steps of {name!r} have changed" if kernel == _WHOLE else f"{kernel} has changed"
    return ""
