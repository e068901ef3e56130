"""A workspace as the first release wrote it, by that release's own commands, taken from git's history."""

import io
import json
import os
import subprocess
import sys
import tarfile

import pytest

from paper2kernel import workspace
from paper2kernel.layout import bundle

pytest.importorskip("triton")
RELEASE = "dde5410"
NOTE = "\nA remark of my own.\n"
PAGES = ["docs/papers/online_softmax/index.md", "docs/planted-bugs.md", "docs/papers/flash_attention_3/checking.md"]
EXAMPLE = """
import torch
from paper2kernel.workspace.impl.mine.kernel import row_means

def means(N: int = 9):
    row_means(torch.ones(2, N), 4)
"""
SUITE = 'CLAIMS = ["mine.kernel"]\nSOURCES = []\ndef cases(): yield from ()\n'
RECORD = """
import sys
from pathlib import Path
from paper2kernel import workspace
workspace.activate(Path.cwd())
from paper2kernel.bench import records
from paper2kernel.fingerprint import fingerprint
sources = ["paper2kernel.workspace.benchmarks.suites.mine"]
row = records.Row({"N": 1}, "gpu_seconds", 1, {"ours": [1.0]})
time, digest = "2026-01-01T00:00:00+00:00", fingerprint(*sources)
record = records.Record(1, "mine", ["mine.kernel"], time, "Card", {}, sources, digest, [row])
records.write(record, records.folder())
"""


@pytest.fixture
def old(tmp_path, make_folder):
    archive = subprocess.run(["git", "archive", RELEASE], cwd=workspace.BUNDLED, capture_output=True)
    if archive.returncode:
        pytest.skip(f"needs commit {RELEASE} in git's history")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(tmp_path / "release", filter="tar")
    released = os.environ | {"PYTHONPATH": str(tmp_path / "release")}
    subprocess.run([sys.executable, "-P", "-m", "paper2kernel", "init", tmp_path / "copy"], env=released, check=True)
    copy = make_folder(tmp_path / "copy")
    assert bundle.manifest(copy.root).files == {
        file: bundle.digest((copy.root / file).read_bytes()) for file in bundle.manifest(copy.root).files
    }
    for command in ("new mine", "exercise start safe_softmax", "exercise hint safe_softmax"):
        assert copy.run(*command.split(), env=released).returncode == 0
    copy.write("answers/safe_softmax.py", copy.run("exercise", "solution", "safe_softmax", env=released).stdout)
    assert copy.run("exercise", "check", "safe_softmax", env=released).returncode == 0
    copy.write("tests/mine/traced.py", EXAMPLE)
    copy.write("benchmarks/suites/mine.py", SUITE)
    subprocess.run([sys.executable, "-P", "-c", RECORD], cwd=copy.root, env=released, check=True)
    for page in PAGES:
        copy.write(page, ((copy.root / page).read_text() + NOTE).encode())
    return copy


def test_it_checks_and_builds_after_an_upgrade(old):
    users = [
        path for path in old.root.rglob("*") if path.is_file() and ("mine" in str(path) or "answers" in path.parts)
    ]
    before = {path: path.read_bytes() for path in (*users, *(old.root / page for page in PAGES))}
    for command in ("check", "site", "exercise", "trace", "bench", "new"):
        refused = old.run(command)
        assert refused.returncode == 2 and "run `paper2kernel upgrade`" in refused.stderr
    assert "Traceback" not in refused.stderr

    upgraded = old.run("upgrade")
    assert upgraded.returncode == 0 and all(page in upgraded.stdout for page in PAGES)
    assert {path: path.read_bytes() for path in before} == before

    done, claims = old.check("mine", "flash_decoding")
    assert done.returncode == 0, done.stderr
    assert {(item["kind"], item["status"]) for item in claims["mine.kernel"]} == {
        (kind, "passed") for kind in ("property", "kernel", "measurement")
    }
    assert json.loads(done.stdout)["errors"] == []
    assert "passed, 1 hint, saw solution" in old.run("exercise").stdout
    assert "mean_kernel" in old.run("trace", "mine.means").stdout

    built = old.run("site")
    assert built.returncode == 0, built.stderr
    for page in PAGES:
        assert NOTE.strip() in (old.root / "site" / page.removeprefix("docs/")).with_suffix(".html").read_text()
    assert "exact at these shapes" in (old.root / "site/papers/mine/index.html").read_text()
