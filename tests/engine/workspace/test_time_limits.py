"""No check runs for ever, and however `check` ends, it leaves no process behind."""

import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")

HEAD = "import itertools, os, subprocess, sys, time, pytest\nfrom hypothesis import given, strategies as st\n"
WITH_A_CHILD = """
@pytest.mark.claim("demo.one")
def test_waits():
    child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(120)"])
    with open("draft", "w") as file:
        print(os.getpid(), child.pid, file=file)
    os.replace("draft", "pids")
    time.sleep(120)
"""


def module(claim, body, top=""):
    return f'{HEAD}{top}\n@pytest.mark.claim("demo.{claim}")\n@given(st.none())\ndef test_it(x):\n    {body}\n'


def eventually(condition):
    for _ in range(600):
        if condition():
            return True
        time.sleep(0.1)
    return False


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].startswith("Z")
    except OSError:
        return True


def test_an_endless_check_fails_by_name_and_the_rest_are_run(make_folder):
    folder = make_folder()
    folder.paper("demo", "importing", "looping", "sound", "unreachable")
    folder.write("tests/demo/test_a.py", module("importing", "assert os", top="time.sleep(120)"))
    folder.write("tests/demo/test_b.py", module("looping", "while True: time.sleep(1)"))
    folder.write("tests/demo/test_c.py", module("sound", "assert os"))
    deaf = "import signal; signal.signal(signal.SIGALRM, signal.SIG_IGN); time.sleep(120)"  # as one long call is
    folder.write("tests/demo/test_d.py", module("unreachable", deaf))
    done, claims = folder.check("--time-limit", "3")
    assert done.returncode == 1
    reasons = {claim: evidence[0]["reason"] for claim, evidence in claims.items()}
    assert "tests/demo/test_a.py:3: it was stopped after 3 seconds" in reasons["demo.importing"]
    assert "tests/demo/test_b.py:7: it was stopped after 3 seconds" in reasons["demo.looping"]
    assert "it was stopped after 3 seconds" in reasons["demo.unreachable"]
    assert claims["demo.sound"][0]["status"] == "passed"


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_a_signal_ends_every_process(make_folder, name):
    folder = make_folder()
    folder.paper("demo", "one")
    folder.write("tests/demo/test_it.py", HEAD + WITH_A_CHILD)
    program = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler); import paper2kernel.__main__"
    command = [sys.executable, "-P", "-c", program, "check"]
    with subprocess.Popen(command, cwd=folder.root, stderr=subprocess.PIPE, text=True) as check:
        assert eventually((folder.root / "pids").exists)
        check.send_signal(getattr(signal, name))
        said = check.communicate(timeout=60)[1]
    assert eventually(lambda: all(map(has_ended, (folder.root / "pids").read_text().split())))
    assert check.returncode != 0 and "Traceback" not in said
    assert name == "SIGKILL" or "Stopped while running test_waits at tests/demo/test_it.py:4" in said
