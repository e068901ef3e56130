"""The case analysis behind exact mode, against brute force on a grid that is full of ties."""

import itertools
import random

import numpy as np
from hypothesis import settings

from paper2kernel.simulator.numbers import algebra, conditions
from paper2kernel.simulator.numbers.cases import Cases
from paper2kernel.simulator.numbers.conditions import Facts
from paper2kernel.simulator.numbers.exact import Exact
from paper2kernel.simulator.numbers.reals import Reals

FORMS = ["np.maximum({}, {})", "np.minimum({}, {})", "abs({})", "({} - {})", "({} * {})", "({} / (1 + abs({})))"]
FORMS += [f"np.where({{}} {sign} {{}}, {{}}, {{}})" for sign in ("<", ">=", "==", "!=")]
FORMS += ["np.where(({} > 0) ^ ({} <= 1), {}, {})", "np.where(({} > 0) & ~({} > 1), {}, {})"]


def expression(choose, depth):
    if depth == 0:
        return choose(["x", "y", "x", "y", "(0 * x)", "(0 * x + 1)"])
    return choose(FORMS).format(*(expression(choose, choose(range(depth))) for _ in range(4)))


def test_expressions_that_differ_anywhere_are_not_shown_equal_and_the_others_are():
    choose, domain = random.Random(0).choice, Exact(guarded=False)
    texts = sorted(
        {expression(choose, 2) for _ in range(1500 if settings.get_current_profile_name() == "deep" else 150)}
    )
    grid = dict(zip("xy", np.meshgrid(*[np.arange(-12, 13) / 4] * 2), strict=True))
    unknowns = {name: Reals(domain, domain.unknowns(name, ())) for name in "xy"}
    values = {text: eval(text, {"np": np, **grid}) for text in texts}
    forms = {text: eval(text, {"np": np, **unknowns}).values.item() for text in texts}
    shown, refused, missed = 0, 0, []
    for a, b in itertools.combinations(texts, 2):
        agreement = np.isclose(values[a], values[b]).mean()
        if agreement > 0.9 and forms[a] != forms[b]:  # the pairs that are easiest to get wrong
            is_shown = Cases().is_zero(forms[a] - forms[b], Facts())
            assert agreement == 1 or not is_shown, (a, b)
            shown, refused = shown + is_shown, refused + (agreement < 1)
            missed += [(a, b)] * bool(agreement == 1 and not is_shown)
    algebra.forget()
    conditions.forget()
    assert shown > 20 and refused > 20 and len(missed) < shown / 5, missed
