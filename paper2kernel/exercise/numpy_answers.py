"""Grading a numpy function: its results, its state after every block, and the memory that it holds."""

import copy
import itertools
import tracemalloc
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from .cases import Case, compare, named, prefixes, try_all, try_long
from .catalogue import Budget, Inputs, Loop, Numpy
from .running import running
from .verdict import Finding, Rejected

_TOLERANCE = 1e-9
_LARGE = 512


def judge(task: Numpy, answer: Callable[..., Any], file: Path) -> str:
    """Say what passed, or raise `Rejected`."""

    def attempt(inputs: Inputs) -> None:
        arguments = copy.deepcopy(inputs)
        with running(file):
            returned = answer(*arguments.values())
        if task.loop:
            _check_states(task, task.loop, returned, inputs, file)
        else:
            compare(task, named(task, returned), inputs, _TOLERANCE)
        for name, value in inputs.items():
            if not np.array_equal(arguments[name], value):
                raise Rejected(
                    Finding.WRONG, f"Your function changes its argument {name}, which the caller still needs."
                )

    cases = try_all(task, attempt) + try_long(task, attempt)
    report = f"Right on all {len(cases)} inputs{', after every block' * bool(task.loop)}."
    return f"{report} {_check_memory(task, task.memory, answer, file)}" if task.memory else report


def _check_states(task: Numpy, loop: Loop, states: Any, inputs: Inputs, file: Path) -> None:
    """The invariant: the state after a block is the result for the input so far."""
    blocks = list(prefixes(loop, inputs))
    if states is None or (isinstance(states, tuple) and not all(isinstance(state, tuple) for state in states)):
        raise Rejected(Finding.WRONG, "Your function should `yield` its state after each block, not return once.")
    with running(file):
        seen = [copy.deepcopy(state) for state in itertools.islice(states, len(blocks) + 1)]
    if len(seen) != len(blocks):
        count = "more" if len(seen) > len(blocks) else len(seen)
        raise Rejected(Finding.WRONG, f"Your function should yield once a block, {len(blocks)} in all, not {count}.")
    for state, (block, so_far) in zip(seen, blocks, strict=True):
        try:
            compare(task, named(task, state), so_far, _TOLERANCE)
        except Rejected as rejection:
            rejection.headline = f"The invariant first breaks at {block}.\nAfter it, {rejection.headline}"
            raise


def _check_memory(task: Numpy, budget: Budget, answer: Callable[..., Any], file: Path) -> str:
    inputs = Case(task, dict.fromkeys(task.lengths, _LARGE), {}).inputs()
    limit = budget.limit(**inputs)
    tracemalloc.start()
    try:
        with running(file):
            answer(*inputs.values())
        held = tracemalloc.get_traced_memory()[1] // 8
    finally:
        tracemalloc.stop()
    report = f"With {' = '.join(task.lengths)} = {_LARGE} it holds {held:,} numbers at once. The budget is {limit:,}"
    if held > limit:
        raise Rejected(Finding.BUDGET, f"Your results are right, but take too much memory.\n{report}: {budget.covers}.")
    return f"{report}."
