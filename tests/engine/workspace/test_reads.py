"""A result is stale when something that it read has changed, and other results are not."""

import pytest

from paper2kernel import workspace
from paper2kernel.checking import results

HEAD = """
import importlib, pathlib, runpy, sys, pytest
from hypothesis import given, strategies as st
HERE = pathlib.Path(__file__).parent
sys.path.append(str(HERE))
IMPL = "paper2kernel.workspace." + "impl.demo."
"""
TABLE = "import pathlib\nA = (pathlib.Path(__file__).parent / 'table.txt').read_text()\n"
READERS = {  # claim: the top of its module, and what its test asserts
    "data": ("", "(HERE / 'data.txt').read_text()"),
    "listing": ("FILES = list(HERE.glob('cases/*'))", "FILES"),
    "dynamic": ("", "importlib.import_module(IMPL + 'chosen').A"),
    "loaded": ("from paper2kernel.workspace.impl.demo import chosen", "chosen.A"),
    "script": ("", "runpy.run_path(str(HERE / 'script.py'))['A']"),
    "table_first": ("from paper2kernel.workspace.impl.demo import table", "table.A"),
    "table_second": ("from paper2kernel.workspace.impl.demo import table", "table.A"),
    "plain_first": ("import plain_helper", "plain_helper.A"),
    "plain_second": ("import plain_helper", "plain_helper.A"),
    "scratch": ("", "(HERE / 'out.txt').write_text('1') and (HERE / 'out.txt').read_text()"),
}
FILES = {
    "tests/demo/data.txt": "1",
    "tests/demo/cases/one.txt": "1",
    "tests/demo/script.py": "A = 1\n",
    "tests/demo/plain_helper.py": "A = 1\n",
    "impl/demo/chosen.py": "from .deeper import A\n",
    "impl/demo/deeper.py": "A = 1\n",
    "impl/demo/table.py": TABLE,
    "impl/demo/table.txt": "1",
}


@pytest.fixture(scope="module")
def checked(make_folder):
    folder = make_folder()
    folder.paper("demo", *READERS)
    for file, text in FILES.items():
        folder.write(file, text)
    for claim, (top, true) in READERS.items():
        test = f'@pytest.mark.claim("demo.{claim}")\n@given(st.integers())\ndef test_it(n):\n    assert {true}\n'
        folder.write(f"tests/demo/test_{claim}.py", f"{HEAD}{top}\n{test}")
    done = folder.run("check")
    assert done.returncode == 0, done.stdout + done.stderr
    return folder


@pytest.mark.parametrize(
    ("file", "text", "stale"),
    [
        ("tests/demo/data.txt", "2", {"data"}),
        ("tests/demo/cases/two.txt", "2", {"listing"}),
        ("impl/demo/deeper.py", "A = 2\n", {"dynamic", "loaded"}),
        ("tests/demo/script.py", "A = 2\n", {"script"}),
        ("impl/demo/table.txt", "2", {"table_first", "table_second"}),
        ("tests/demo/plain_helper.py", "A = 2\n", {"plain_first", "plain_second"}),
        ("impl/demo/deeper.py", "A = 1  # a comment\n", set()),
        ("tests/demo/out.txt", "2", set()),
        ("tests/demo/notes.txt", "2", set()),
    ],
)
def test_an_edit_makes_stale_what_read_it(checked, monkeypatch, file, text, stale):
    monkeypatch.setattr(workspace, "__path__", [str(checked.root)])
    checked.write(file, text)
    try:
        statuses = {claim.id.partition(".")[2]: claim.evidence[0].status for claim in results.load()[0].claims}
    finally:
        checked.write(file, FILES[file]) if file in FILES else (checked.root / file).unlink()
    assert statuses == {claim: "stale" if claim in stale else "passed" for claim in READERS}
