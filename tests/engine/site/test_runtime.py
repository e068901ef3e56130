"""Fetching the page's runtime, from stand-ins for the clients, and building the site when that fails."""

import os
import shutil
import subprocess

import pytest

from paper2kernel.site.build import build
from paper2kernel.site.in_page import runtime

PAGE = '# Home\n\n<p class="p2k-elsewhere">Use the command line.</p>\n\n<div data-answers></div>\n'


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(runtime, "user_cache_path", lambda name: tmp_path / "cache")
    monkeypatch.setattr(shutil, "which", lambda name: name)
    return tmp_path / "cache/runtime"


def test_without_the_runtime_the_site_builds_and_says_why(small, cache, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(subprocess, "run", lambda command, **_: subprocess.CompletedProcess(command, 1, "", "no route"))
    with pytest.raises(runtime.FetchError, match="pip failed:\nno route"):
        runtime.fetch()
    assert [path.suffix for path in cache.iterdir()] == [".failed"]
    (small / "docs/index.md").write_text(PAGE)
    home = build(tmp_path / "site")
    assert "could not be fetched: pip failed:\nno route" in capsys.readouterr().err
    assert "Use the command line" in home.read_text() and "runtime/" not in home.read_text()
    assert not (home.parent / "runtime").exists()


def test_a_missing_npm_is_named(monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda name: None)
    with pytest.raises(runtime.FetchError, match="npm is not installed"):
        runtime.fetch()


def test_a_file_that_is_not_the_pinned_one_is_refused(monkeypatch):
    def deliver(command, cwd, **_):
        os.makedirs(cwd / "runtime/wheels", exist_ok=True)
        for pin in (word for word in command if "==" in word):
            (cwd / f"runtime/wheels/{pin.replace('==', '-')}-py3-none-any.whl").write_text("something else")
        return subprocess.CompletedProcess(command, 0)

    monkeypatch.setattr(subprocess, "run", deliver)
    with pytest.raises(runtime.FetchError, match="SHA-256 differs"):
        runtime.fetch()
    assert not runtime.folder().exists()
