"""What docs/trust.md promises about the trusted part as a body of code."""

import ast
import sys
from pathlib import Path

from paper2kernel.proof import core

FILES = sorted(Path(core.__file__).parent.glob("*.py"))
UNTRUSTED = ("errors", "limits", "spelling", "strategy")  # they refuse, word a message, or choose what to try


def test_the_core_can_be_read_in_a_sitting():
    assert sum(len(file.read_text().splitlines()) for file in FILES) <= 1325


def test_the_core_rests_only_on_itself_sympy_and_z3():
    outside = set()
    for file in FILES:
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import):
                outside |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and node.level != 1:
                outside.add(node.module.partition(".")[0])
    assert outside - sys.stdlib_module_names == {"sympy", "z3", *UNTRUSTED}


def test_no_limit_is_a_time():
    beside = (FILES[0].parents[1] / f"{name}.py" for name in UNTRUSTED)
    assert not any("timeout" in file.read_text() for file in (*FILES, *beside))
