"""The number that somebody meant by a float: 1/3 by 0.33333334, and 1/10 by 0.1."""

import math
from fractions import Fraction
from functools import lru_cache

import numpy as np

_DIGITS, _DENOMINATOR, _COUNT = 6, 256, 2**16


@lru_cache(maxsize=4096)
def meant(value: float) -> Fraction | None:
    """The simplest short decimal, small fraction or 1/n that rounds to the same fp32. None if it stands for itself."""
    if not 1e-15 < abs(value) < 2**24 or value.is_integer() or (math.frexp(value)[0] * 2**12).is_integer():
        return None
    single = np.float32(value)
    decimal = np.format_float_scientific(single, trim="-")
    digits = sum(map(str.isdigit, decimal.partition("e")[0]))
    near = Fraction(value).limit_denominator(_DENOMINATOR)
    choices = [(10**digits, Fraction(decimal))] if digits <= _DIGITS else []
    choices += [(near.denominator * max(abs(near.numerator), near.denominator), near)]
    choices += [(abs(n), Fraction(1, n))] if 0 < abs(n := round(1 / value)) <= _COUNT else []
    return next((x for _, x in sorted(choices) if np.float32(float(x)) == single), None)
