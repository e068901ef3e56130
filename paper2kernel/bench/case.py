"""One shape of a suite, and the fair measurement of its contestants."""

import math
import random
import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import torch

from .records import Row, Shape, Unit

Call = Callable[[], Any]
Meter = Callable[[Call], float]


class WrongResult(Exception):
    """One of our own contestants computed something else than it should, so its speed means nothing."""


@dataclass(frozen=True)
class Case:
    """Contestants on the same inputs. Ours have names that start with "ours"; the rest are peers."""

    shape: Shape
    contestants: Mapping[str, Callable[[], Call]] = field(default_factory=dict)  # each prepares the call to measure
    error: Callable[[Any], float] = lambda result: math.inf  # of a call's result, relative to float64
    tolerance: float = 0
    work: float = 0
    unit: Unit = "gpu_seconds"
    unchecked: Mapping[str, Call] = field(default_factory=dict)  # measured too, such as a copy for comparison
    meter: Meter | None = None  # in place of the unit's own
    rounds: int | None = None  # in place of the run's, where a figure is slow to take or does not vary


def measure(case: Case, rounds: int) -> Row:
    """Check each contestant, then measure them all in each round, shuffled, because a card's speed drifts."""
    calls, errors, absent = dict(case.unchecked), {}, {}
    for name, prepare in case.contestants.items():
        ours = name.startswith("ours")
        try:
            call = prepare()
            error = case.error(call())
        except Exception as failure:
            if ours:
                raise
            absent[name] = "out of memory" if isinstance(failure, torch.OutOfMemoryError) else _first_line(failure)
            continue
        if error <= case.tolerance:
            calls[name], errors[name] = call, _rounded(error)
        elif ours:
            raise WrongResult(f"{name} is off by {error:.2g} at {case.shape}, where {case.tolerance:.2g} is allowed")
        else:
            absent[name] = f"wrong result (relative error {error:.2g})"

    meter, shuffle = case.meter or METERS[case.unit], random.Random(0)
    samples: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(case.rounds or rounds):
        for name in shuffle.sample(list(calls), len(calls)):
            samples[name].append(_rounded(meter(calls[name])))
    return Row(case.shape, case.unit, case.work, samples, errors, absent)


def gpu_seconds(call: Call) -> float:
    """The median time on the GPU, with the L2 cache flushed before each call."""
    from triton.testing import do_bench

    # Autograd's hand-over to a thread of its own is paid once for a whole model's backward pass, not for each layer.
    with torch.autograd.set_multithreading_enabled(False):
        return float(do_bench(call, warmup=2, rep=10, return_mode="median")) / 1e3


def host_seconds(call: Call) -> float:
    """The median time for which a call holds the CPU."""
    times = []
    for _ in range(100):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    torch.cuda.synchronize()
    return statistics.median(times)


def extra_bytes(call: Call) -> float:
    """The peak of GPU memory during a call, beyond its inputs and what it returns.

    It counts the bytes asked for. The allocator may hand out a block that is up to 1 MiB larger, if it has one spare.
    """
    torch.cuda.reset_peak_memory_stats()
    result = call()
    counts = torch.cuda.memory_stats()
    del result
    return int(counts["requested_bytes.all.peak"] - counts["requested_bytes.all.current"])


METERS: dict[Unit, Meter] = {"gpu_seconds": gpu_seconds, "host_seconds": host_seconds, "bytes": extra_bytes}


def _rounded(figure: float) -> float:
    return figure if isinstance(figure, int) else float(f"{figure:.4g}")


def _first_line(failure: Exception) -> str:
    return str(failure).partition("\n")[0][:120]
