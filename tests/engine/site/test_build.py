"""`build` replaces a site of ours and nothing else, and says where a page is wrong."""

import re
import sys
from pathlib import Path

import pytest

import paper2kernel
from paper2kernel.checking import results
from paper2kernel.site.build import build
from paper2kernel.site.page import SiteError


def test_a_rebuild_drops_old_pages_and_keeps_hidden_files(small, tmp_path):
    out = tmp_path / "a new/folder"
    (small / "docs/old.md").write_text("# Old\n")
    assert build(out) == out / "index.html"
    (out / ".nojekyll").touch()
    (small / "docs/old.md").rename(small / "docs/new.md")
    build(out)
    assert not (out / "old.html").exists()
    assert (out / ".nojekyll").exists()
    assert 'href="new.html"' in (out / "index.html").read_text()


@pytest.mark.parametrize("listed", [True, False], ids=["ours", "the first release's"])
def test_a_rebuild_deletes_only_what_a_build_wrote(small, tmp_path, listed):
    out = tmp_path / "out"
    (small / "docs/part").mkdir()
    for page in ("old.md", "part/old.md", "taken.md"):
        (small / "docs" / page).write_text("# Old\n")
    build(out)
    for page in ("old.md", "part/old.md", "taken.md"):
        (small / "docs" / page).unlink()
    for listing in () if listed else out.glob(".*.json"):
        listing.unlink()
    mine = ["CNAME", "notes/thesis.tex", "assets/mine.css", "mine.html", "taken.html"]
    for file in mine:
        (out / file).parent.mkdir(exist_ok=True)
        (out / file).write_text("only copy")
    for _ in range(2):
        build(out)
        assert [(out / file).read_text() for file in mine] == ["only copy"] * len(mine)
        assert not (out / "old.html").exists() and not (out / "part").exists()


@pytest.mark.parametrize(("mine", "page"), [("notes.html", "notes.md"), ("notes", "notes/one.md")])
def test_a_new_page_never_takes_the_place_of_a_users_file(small, tmp_path, mine, page):
    home = build(tmp_path / "out")
    before = home.read_text()
    (home.parent / mine).write_text("only copy")
    (small / "docs" / page).parent.mkdir(exist_ok=True)
    (small / "docs" / page).write_text("# Notes\n")
    with pytest.raises(SiteError, match=f"holds {mine}, which we did not write"):
        build(home.parent)
    assert (home.parent / mine).read_text() == "only copy" and home.read_text() == before


def test_a_configuration_that_is_too_deep_is_named(small, tmp_path):
    (small / "mkdocs.yml").write_text("site_name: " + "[" * 1000 + "]" * 1000)
    with pytest.raises(SiteError, match="nested too deeply"):
        build(tmp_path / "out")


def test_a_folder_of_the_users_is_left_alone(small, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/index.html").write_text("mine")
    with pytest.raises(SiteError, match="not a site that we built"):
        build(tmp_path / "out")
    with pytest.raises(SiteError, match="is a file"):
        build(tmp_path / "out/index.html")
    assert (tmp_path / "out/index.html").read_text() == "mine"


def test_nothing_is_written_into_the_pages_or_the_package(small):
    for out in (small / "docs/built", Path(paper2kernel.__file__).parent / "workspace/built"):
        with pytest.raises(SiteError, match="is inside"):
            build(out)
        assert not out.exists()


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ("@@ claims dem", "docs/index.md:7: @@ claims dem\n  there is no paper 'dem'; the nearest are: demo"),
        (r"So $x \nosuch y$.", r"docs/index.md:7: x \nosuch y"),
        ("[a link](missing.md)", "strict mode"),
    ],
)
def test_a_mistake_is_located_and_the_old_site_stays(small, tmp_path, mistake, message):
    before = build(tmp_path / "out").read_text()
    (small / "docs/index.md").write_text(f"---\ntitle: Front matter\n---\n\n# Home\n\n{mistake}\n")
    with pytest.raises(SiteError, match=re.escape(message)):
        build(tmp_path / "out")
    assert (tmp_path / "out/index.html").read_text() == before


def test_results_are_read_once_however_many_pages_show_them(small, tmp_path, monkeypatch):
    calls, load = [], results.load
    monkeypatch.setattr(results, "load", lambda: calls.append(1) or load())
    for page in range(3):
        (small / f"docs/{page}.md").write_text("# Page\n\n@@ claims demo\n\n@@ papers\n\n@@ graph\n")
    build(tmp_path / "out")
    assert len(calls) == 1


def test_a_second_build_in_one_process_sees_edited_code(small, tmp_path):
    modules = {name: module for name, module in sys.modules.items() if name.startswith("paper2kernel.workspace.")}
    (small / "docs/index.md").write_text("# Home\n\n@@ call edited:text\n")
    try:
        for word in ("before", "afterwards"):
            (small / "edited.py").write_text(f"def text(): return 'Said {word}.'")
            assert f"Said {word}." in build(tmp_path / "out").read_text()
    finally:
        sys.modules.pop("paper2kernel.workspace.edited", None)
        sys.modules.update(modules)
