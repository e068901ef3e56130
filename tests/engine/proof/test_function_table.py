"""The one table of functions: each part of the product knows every row, and a new row needs no other edit."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from paper2kernel import proof
from paper2kernel.proof import (
    Eq,
    Matrix,
    Real,
    Size,
    diff,
    erratum,
    evaluate,
    latex,
    lemmas,
    to_sympy,
)
from paper2kernel.proof.core.functions import FUNCTIONS
from paper2kernel.proof.functions import BUILDERS, numpy_name

p = Real("p", "(0, 1]")
N = Size("N")


@pytest.mark.parametrize("name", FUNCTIONS)
def test_everything_knows_each_function_of_the_table(name):
    truth = (lambda z: 1 / (1 + np.exp(-z))) if name == "sigmoid" else getattr(np, numpy_name(name))
    term, z = BUILDERS[name](p), to_sympy(p)
    assert str(term) == f"{name}(p)" and latex(term) == FUNCTIONS[name].latex.replace("#0", "p")
    assert evaluate(term, {p: 0.3}) == pytest.approx(truth(0.3)) == float(to_sympy(term).subs(z, 0.3))
    assert latex(BUILDERS[name](Matrix("p", N, N))) == latex(term)
    assert name == "sigmoid" or truth(p) == term

    slope = (truth(0.5 + 1e-6) - truth(0.5 - 1e-6)) / 2e-6
    wrong = erratum(
        "", Eq(diff(term, p), 7), given=[2 * p <= 1, 2 * p >= 1], correction=lemmas.swap_sums, description=""
    )
    assert wrong.counterexample.sides[0] == pytest.approx(slope)


ROWS = r"""
    "asin": Primitive(
        r"\arcsin\left(#0\right)",
        law=lambda a, y: (a <= 0) | (a > 1) | (a <= y),
        slope=lambda a, y, da: da / apply("sqrt", 1 - a * a),
        domain=lambda a: (a >= -1) & (a <= 1),
        smooth=lambda a: (a > -1) & (a < 1),
    ),
    "atan": Primitive(r"\arctan #0", lambda a, y: (y < 2) & (y > -2), lambda a, y, da: da / (1 - a * a)),  # wrong
    "softsign": Shorthand(r"\mathrm{softsign}(#0)", lambda a: a / (1 + abs(a))),
"""
USE = r"""
from paper2kernel.proof import *

def verdict(statement, by=()):
    try:
        return theorem("", statement)(lambda proof: proof.conclude("At once.", by=by)).check()["steps"]
    except ProofError as error:
        return str(error)

c, q, p = Real("c"), Real("q", "(0, 1)"), Real("p", "positive")
assert verdict(Eq(diff(asin(q), q), 1 / sqrt(1 - q * q)), differentiate) == verdict(asin(q) >= q) == 1
assert verdict(Abs(softsign(c)) < 1) == 1
assert "false at q" in verdict(asin(q) <= q)
assert "to take its asin" in verdict(asin(p) <= asin(p))
assert "the core accepted it, but it is false" in verdict(Eq(diff(atan(q), q), 1 / (1 - q * q)), differentiate)
assert latex(asin(softsign(c))) == r"\arcsin\left(\mathrm{softsign}(c)\right)"
assert abs(evaluate(6 * asin(c), {c: 0.5}) - 3.14159265359) < 1e-10 and str(to_sympy(asin(c))) == "asin(c)"
"""


def test_a_new_row_is_the_only_edit_and_the_second_check_does_not_trust_it(tmp_path):
    copy = shutil.copytree(Path(proof.__file__).parent, tmp_path / "paper2kernel" / "proof")
    (copy.parent / "__init__.py").touch()
    table = copy / "core" / "functions.py"
    table.write_text(table.read_text().replace('\n    "exp2":', ROWS + '    "exp2":'))
    subprocess.run([sys.executable, "-c", USE], cwd=tmp_path, env=os.environ | {"PYTHONPATH": ""}, check=True)
