"""The package as a user gets it: built from a git URL by pip, and run away from the checkout.

The environment borrows this one's dependencies. `.ci/wheel` tries the wheel with only its declared ones.
"""

import os
import shutil
import subprocess
import sysconfig
import venv
from pathlib import Path

import pytest

from paper2kernel import workspace

pytestmark = pytest.mark.skipif(not shutil.which("git") or os.name != "posix", reason="needs git and POSIX")

TINY = {  # a paper of its own keeps the check of the bundled workspace quick
    "papers/tiny/paper.toml": 'format = 1\ntitle = "Tiny"\nauthors = ["A"]\nyear = 2020\n'
    '[[claims]]\nid = "here"\nplace = "1"\nstatement = "It runs on the installed workspace."\n',
    "tests/tiny/test_it.py": "import pytest\nfrom paper2kernel import workspace\n"
    '@pytest.mark.claim("tiny.here")\ndef test_it():\n    assert workspace.is_installed()\n',
}


class Installation:
    def __init__(self, home):
        self.home = home
        self.packages = Path(sysconfig.get_path("purelib", "venv", {"base": home / "venv"}))
        self.env = {**os.environ, "XDG_CACHE_HOME": str(home / "cache")}

    def run(self, program, *arguments, cwd=None, status=0):
        command = [self.home / "venv/bin" / program, *arguments]
        done = subprocess.run(command, cwd=cwd or self.home, env=self.env, capture_output=True, text=True, timeout=900)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    def workspace_files(self):
        """Not the bytecode of the engine's own `__init__.py`, which pytest caches as for any plugin's package."""
        root = self.packages / "paper2kernel/workspace"
        return {
            path: path.stat().st_mtime_ns for path in root.rglob("*") if not path.is_relative_to(root / "__pycache__")
        }


@pytest.fixture(scope="module")
def installed(tmp_path_factory, make_folder):
    home = tmp_path_factory.mktemp("installed").resolve()
    source = home / "source"
    leave_out = shutil.ignore_patterns(".git", ".venv*", ".*cache", "__pycache__", ".hypothesis", ".paper2kernel")
    shutil.copytree(workspace.BUNDLED, source, symlinks=True, ignore=leave_out)
    for name, text in TINY.items():
        make_folder(source).write(name, text)
    git = ["git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"]
    for arguments in (["init", "-q"], ["add", "."], ["commit", "-qm", "A copy"]):
        subprocess.run([*git, *arguments], check=True)

    venv.create(home / "venv", symlinks=True)
    installation = Installation(home)
    (installation.packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    offline = ["--no-deps", "--no-build-isolation", "--no-index", "--ignore-installed"]
    installation.run("python", "-m", "pip", "install", *offline, f"git+{source.as_uri()}")
    shutil.rmtree(source)
    return installation


def test_the_installed_package(installed, make_folder):
    """One test, so that one worker installs once."""
    names = {path.name.partition("-")[0] for path in installed.packages.iterdir()}
    assert names == {"paper2kernel", "borrowed.pth"}

    untouched = installed.workspace_files()
    assert "tested" in installed.run("paper2kernel", "check", "tiny")
    assert "paper2kernel init" in installed.run("paper2kernel", "new", "mine", status=2)
    assert not (installed.home / ".paper2kernel").exists()
    stored = "from paper2kernel.checking import store; print(*store.read('tiny'))"
    assert installed.run("python", "-c", stored) == "tests/tiny/test_it.py\n"

    installed.run("paper2kernel", "init", "copy")
    copy = make_folder(installed.home / "copy")
    assert "FAILED tiny.here" in installed.run("paper2kernel", "check", "tiny", cwd=copy.root / "impl", status=1)

    copy.write("impl/__init__.py", "raise SystemExit('the current folder was imported')")
    program = (
        "import torch; from paper2kernel import ops; "
        "x = torch.randn(3, 5); torch.testing.assert_close(ops.softmax(x), x.softmax(-1))"
    )
    installed.run("python", "-c", program, cwd=copy.root)
    assert installed.workspace_files() == untouched
