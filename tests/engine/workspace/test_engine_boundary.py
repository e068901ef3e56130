"""What the import rules cannot see: the engine's code names no paper, and imports no test by a string."""

import ast
import re
from pathlib import Path

import paper2kernel
from paper2kernel import layout

ENGINE = Path(paper2kernel.__file__).parent
EXCEPTIONS = {"ops/_hopper.py", "testing/plugin.py"}  # one passes a released name on; the other has pytest run tests


def test_the_engine_names_no_paper_and_no_test_module():
    forbidden = re.compile("|".join([*layout.slugs(), r"workspace\.tests", r"\}\.tests"]))
    files = [
        path for path in ENGINE.rglob("*.py") if not {"workspace", "template"} & set(path.relative_to(ENGINE).parts)
    ]
    naming = set()
    for path in files:
        tree = ast.parse(path.read_bytes())
        for node in ast.walk(tree):
            if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
                node.value.value = ""  # a docstring may give an example
        if forbidden.search(ast.unparse(tree)):
            naming.add(path.relative_to(ENGINE).as_posix())
    assert len(files) > 100 and naming == EXCEPTIONS
