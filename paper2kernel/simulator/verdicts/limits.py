"""The domains of `verify`'s inputs, such as "nonpositive"."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch

from paper2kernel.proof import ProofError
from paper2kernel.proof.core.terms import Interval
from paper2kernel.proof.domains import domain_of

from ..numbers.symbolic import Limits

_INSIDE = 2.0**-10  # how far from an open end a value that falls on it is put, as a share of the width


def limits_of(domains: Mapping[int, str], inputs: Sequence[Any]) -> dict[str, Limits]:
    """By the inputs' names. A domain is named as for a proof's symbol."""
    limits = {}
    for position, name in domains.items():
        x = inputs[position] if position in range(len(inputs)) else None
        if not (isinstance(x, torch.Tensor) and x.is_floating_point()):
            raise ValueError(f"only a float tensor can have a domain, and input {position!r} is none")
        try:
            domain = domain_of({"positive": "(0, inf)"}.get(name, name))
        except ProofError as error:
            raise ValueError(str(error)) from None
        if domain == "real":
            continue
        if not isinstance(domain, Interval):
            raise ValueError(f"the domain of input {position} must be an interval, not {name!r}")
        low = -math.inf if domain.low is None else float(domain.low)
        high = math.inf if domain.high is None else float(domain.high)
        limits[f"input {position}"] = Limits(low, high, domain.ends)
    return limits


def folded(x: np.ndarray, limits: Limits) -> np.ndarray:
    """The values, with those outside the limits mirrored into them."""
    low, high, ends = limits
    width = high - low
    if math.isfinite(width):
        mirrored = high - abs((x - low) % (2 * width) - width)
    else:
        mirrored = np.where(x < low, 2 * low - x, 2 * high - x)
    x = np.where((low <= x) & (x <= high), x, mirrored)
    step = _INSIDE * min(width, 1)
    x = np.where((x <= low) & (ends[0] == "("), low + step, x)
    return np.where((x >= high) & (ends[1] == ")"), high - step, x)
