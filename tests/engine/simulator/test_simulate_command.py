"""`paper2kernel simulate` and `pytest --simulate`, on files that were written for a GPU."""

import subprocess
import sys

import pytest
from typer.testing import CliRunner

from paper2kernel.cli import app

KERNEL = """\
import sys, torch, triton, triton.language as tl

DEVICE = triton.runtime.driver.active.get_active_torch_device()

@triton.jit
def total(X, Y, n, OTHER: tl.constexpr):
    i = tl.arange(0, 8)
    x = tl.load(X + i, mask=i < n, other=OTHER)
    tl.store(Y, tl.sum(x))

def launch(n, other):
    x, y = torch.ones(5, device=DEVICE), torch.empty(1, device="cuda")
    assert x.is_cuda
    total[(1,)](x, y, n, other)
    return y.item()
"""


@pytest.mark.parametrize(
    ("ending", "status", "words"),
    [
        ("print(__name__, sys.argv[1:], launch(5, 0))", 0, ["__main__ ['--limit', '-h'] 5.0", "no faults in 1 launch"]),
        ("launch(5, None)", 1, ["masked lanes", "script.py:8: x = tl.load", "1 fault in 1 launch"]),
        ("launch(6, 0)", 1, ["out of bounds", "script.py:8", "line 16, in <module>"]),
        ("assert launch(5, 1) == 5", 1, ["AssertionError", "no faults"]),
        ("sys.exit(7)", 7, ["no faults in 0 launches"]),
        ("total[(2**30,)](torch.ones(8), torch.ones(8), 8, 0)", 2, ["too large", "2,147,483,648"]),
    ],
)
def test_the_command_reports_and_sets_the_exit_status(tmp_path, monkeypatch, ending, status, words):
    monkeypatch.setattr(sys, "argv", [])
    monkeypatch.setattr(sys, "path", list(sys.path))
    (script := tmp_path / "script.py").write_text(KERNEL + ending)
    result = CliRunner().invoke(app, ["simulate", str(script), "--limit", "-h"])
    assert result.exit_code == status and all(word in result.output for word in words), result.output


def test_a_missing_script_is_wrong_usage(tmp_path):
    result = CliRunner().invoke(app, ["simulate", str(tmp_path / "none.py")])
    assert result.exit_code == 2 and "does not exist" in result.output


def test_pytest_fails_the_tests_whose_kernels_have_faults(tmp_path):
    (tmp_path / "conftest.py").write_text("import torch\nassert torch.cuda.is_available()")
    tests = """
def test_right(): assert launch(5, 0) == 5
def test_lucky(): assert launch(5, None) == 5
def test_right_afterwards(): assert launch(4, 0) == 4
def test_lucky_again(): assert launch(4, None) == 4
"""
    (tmp_path / "test_total.py").write_text(KERNEL + tests)
    command = [sys.executable, "-m", "pytest", "-p", "paper2kernel.pytest_simulate", "--simulate"]
    output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    assert "2 failed, 2 passed" in output and "test_total.py:8: x = tl.load" in output, output
    assert "FAILED test_total.py::test_lucky " in output and "FAILED test_total.py::test_lucky_again" in output
