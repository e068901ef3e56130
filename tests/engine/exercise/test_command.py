"""`paper2kernel exercise`, as a learner uses it."""

import hashlib
import json
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from paper2kernel.cli.exercise import app
from paper2kernel.exercise.catalogue import find
from paper2kernel.workspace import WorkspaceError

FIRST = "squared_distances"


@pytest.fixture
def answers(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path / "answers"


def run(*arguments, status=0):
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def line_of(name):
    return next(line for line in run().splitlines() if f"] {name} " in line)


def test_from_the_first_start_to_the_first_pass(answers):
    assert "Passed 0 of" in run() and not answers.exists()
    assert f"Wrote answers/{FIRST}.py" in run("start")
    assert "still the starting point" in run("check", status=1)
    assert line_of(FIRST).endswith("started")

    file = answers / f"{FIRST}.py"
    file.write_text(find(FIRST).solution, encoding="utf-8")
    assert "Next: paper2kernel exercise start sliding_window" in run("check")
    assert line_of(FIRST).startswith("  [x]") and "Passed 1 of" in run("list")
    assert sorted(path.name for path in answers.iterdir()) == ["paper2kernel-progress.json", file.name]

    file.write_text("broken(")
    assert line_of(FIRST).endswith("edited since it passed")


def test_no_command_changes_an_answer(answers):
    run("start", FIRST)
    (answers / f"{FIRST}.py").write_text("mine = 1\n")
    assert "left as it is" in run("start", FIRST)
    run("hint")
    run("solution")
    assert (answers / f"{FIRST}.py").read_text() == "mine = 1\n"


def test_hints_come_one_at_a_time_and_then_the_solution(answers):
    first = run("hint", "row_maximum")
    assert "Hint 1 of 2" in first and "Hint 2" not in first and "solution" not in first
    assert run("hint", "row_maximum") == (last := run("hint", "row_maximum"))
    assert "Hint 2 of 2" in last and "exercise solution row_maximum" in last
    assert "# The bug: " in run("solution", "row_maximum")
    assert line_of("row_maximum").endswith("2 hints, saw solution")


@pytest.mark.parametrize("place", ["answers", "notes/week 1"])
def test_the_folder_is_found_from_nearby(place, answers, monkeypatch):
    run("start")
    (answers.parent / place).mkdir(parents=True, exist_ok=True)
    monkeypatch.chdir(answers.parent / place)
    run("start")
    assert (answers / "sliding_window.py").is_file()


def test_format_1_is_read_and_what_is_unknown_in_it_is_kept(answers):
    answers.mkdir()
    (answers / f"{FIRST}.py").write_bytes(b"mine\n")
    entry = {"hints": 1, "saw_solution": True, "passed": hashlib.sha256(b"mine\n").hexdigest(), "stars": 3}
    stored = {"format": 1, "exercises": {FIRST: entry, "of_another_workspace": {"hints": 2}}, "note": "kept"}
    progress = answers / "paper2kernel-progress.json"
    progress.write_text(json.dumps(stored))
    assert line_of(FIRST).endswith("passed, 1 hint, saw solution")
    run("hint")
    entry["hints"] = 2
    assert json.loads(progress.read_text()) == stored


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"format": 2}', "upgrade paper2kernel"),
        ('{"format": 1, "exer', "is damaged"),
        ("[]", "is damaged"),
        ('{"format": 1, "exercises": {"transpose": {"hints": "two"}}}', "is damaged"),
    ],
)
def test_progress_that_cannot_be_read_is_left_alone(text, message, answers):
    answers.mkdir()
    (answers / "paper2kernel-progress.json").write_text(text)
    with pytest.raises(WorkspaceError, match=message):
        run("start")
    assert [path.read_text() for path in answers.iterdir()] == [text]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["start", "flash-forward"], "did you mean 'flash_forward'"),
        (["check", "answers/transpose.py"], "did you mean 'transpose'"),
        (["check", "transpose"], "run `paper2kernel exercise start transpose`"),
        (["hint"], "no exercise is started here"),
    ],
)
def test_wrong_usage_names_the_cure_and_writes_nothing(arguments, message, answers):
    with pytest.raises(WorkspaceError, match=message):
        run(*arguments)
    assert not answers.exists()


def test_a_file_in_place_of_the_folder(answers):
    answers.write_text("mine")
    with pytest.raises(WorkspaceError, match="a file is in the way"):
        run("start")
    assert answers.read_text() == "mine"


def test_listing_imports_nothing_heavy(answers):
    command = [sys.executable, "-X", "importtime", "-m", "paper2kernel", "exercise"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "flash_backward" in done.stdout and "numpy" in imported
    assert not imported & {"torch", "triton", "z3", "sympy"}
