"""A user's script, notebook or `python -m` inside their copy runs that copy, edits included."""

import re
import subprocess
import sys

import pytest

from paper2kernel.layout import scaffold

WHICH = "import paper2kernel.here\nfrom paper2kernel import workspace\nprint(workspace.root())\n"


def python(*arguments, cwd):
    return subprocess.run([sys.executable, *arguments], cwd=cwd, capture_output=True, text=True)


def test_the_chapters_edit_runs(tmp_path, make_folder):
    pytest.importorskip("triton")
    scaffold.copy_workspace(tmp_path)
    copy = make_folder(tmp_path)
    page = (tmp_path / "docs/foundations/vector-addition.md").read_text()
    copy.write("try_add.py", re.search(r"```python\n(.*?)```", page, re.S)[1])
    assert python("try_add.py", cwd=tmp_path).returncode == 0
    source = (tmp_path / "foundations/vector_addition.py").read_text()
    copy.write("foundations/vector_addition.py", source.replace(", mask=inside", "", 1).encode())
    said = python("try_add.py", cwd=tmp_path).stderr
    assert "out of bounds" in said and str(copy.root / "foundations/vector_addition.py") in said


def test_a_script_takes_the_workspace_around_it_and_a_notebook_that_around_its_folder(make_folder):
    mine, other = make_folder(), make_folder()
    mine.write("notes/which.py", WHICH)
    assert python(mine.root / "notes/which.py", cwd=other.root).stdout == f"{mine.root}\n"
    assert python("-c", WHICH, cwd=other.root / "impl").stdout == f"{other.root}\n"


def test_a_line_that_cannot_take_effect_says_why(make_folder, tmp_path):
    assert "paper2kernel init DIR" in python("-c", WHICH, cwd=tmp_path).stderr
    late = python("-c", f"import paper2kernel.workspace.impl\n{WHICH}", cwd=make_folder().root)
    assert "above the other imports" in late.stderr


def test_a_module_run_as_a_command_is_the_copys(make_folder):
    mine = make_folder()
    mine.write("foundations/ptx.py", "print('mine')")
    assert python("-m", "paper2kernel.workspace.foundations.ptx", "a", "b", cwd=mine.root).stdout == "mine\n"


def test_a_workspace_made_by_hand_borrows_our_oracles(make_folder):
    program = "from paper2kernel.testing import attention_inputs\nfrom paper2kernel.testing.attention import Attention"
    done = python("-c", f"{WHICH}{program}", cwd=make_folder().root)
    assert done.returncode == 0, done.stderr
