"""What an autotuner may do on a GPU: pick any configuration that pruning leaves, and first time them all in place."""

import itertools
import math
from collections.abc import Hashable, Mapping
from typing import NamedTuple

from ..compiler._autotuner import Tuned


class Plan(NamedTuple):
    """For one run: the number of the configuration that each autotuner's key gets, by default 0."""

    choices: Mapping[Hashable, int] = {}
    extra_timings: int | None = None
    """Each configuration is timed on the first call, with so many launches more. None: that was done on another day."""
    combinations: int = 32
    """Up to so many, every combination of several kernels' configurations is run."""


class Chooser:
    """Launches one run's autotuned kernels according to a plan."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self.counts: dict[Hashable, int] = {}
        """For each key that a GPU would tune, how many distinct configurations it has."""
        self.launched: dict[str, None] = {}
        self.pruning_error: Exception | None = None

    def __call__(self, call: Tuned) -> None:
        if not call.is_timed:
            call.launch(call.configurations)
            return
        configurations = call.distinct()
        self.pruning_error = self.pruning_error or call.pruning_error
        if call.key not in self.counts and self._plan.extra_timings is not None:
            call.rehearse(configurations + configurations[:1] * self._plan.extra_timings)
        self.counts.setdefault(call.key, len(configurations))
        choice = self._plan.choices.get(call.key, 0) % len(configurations)
        try:
            call.launch(configurations[choice:] + configurations[:choice])
        finally:
            self.launched[f"{call.latest.kwargs or call.latest} for {call.name}"] = None

    @property
    def combines_all(self) -> bool:
        """Whether `plans` has every combination."""
        return math.prod(self.counts.values()) <= max([self._plan.combinations, *self.counts.values()])

    def plans(self) -> list[Plan]:
        """Every combination of configurations or, if those are too many, each configuration at least once."""
        sizes = list(self.counts.values())
        rows = (
            itertools.product(*map(range, sizes))
            if self.combines_all
            else ([i] * len(sizes) for i in range(max(sizes)))
        )
        return [Plan(dict(zip(self.counts, row, strict=True))) for row in rows]
