"""`upgrade`, between two small made-up releases."""

import itertools
import json
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

from paper2kernel import workspace
from paper2kernel.cli import app
from paper2kernel.layout import bundle, scaffold, upgrade
from paper2kernel.workspace import WorkspaceError

OLD = {
    "papers/first/paper.toml": "first",
    "impl/same.py": "same\n",
    "impl/changed.py": "old\n",
    "impl/first/dropped.py": "dropped\n",
    "docs/index.md": "old\n",
    "exercises/path.py": "old\n",
}
NEW = {file: text.replace("old", "new") for file, text in OLD.items() if "dropped" not in file}
NEW |= dict.fromkeys(("papers/second/paper.toml", "impl/second/a.py", "ops/a.py", "exercises/a.py"), "added\n")


def write(root, files):
    for file, text in files.items():
        (root / file).parent.mkdir(parents=True, exist_ok=True)
        (root / file).write_bytes(text.encode())


def tree(root):
    files = (path for path in root.rglob("*") if path.is_file() and path.name not in (".gitignore", bundle.MANIFEST))
    return {path.relative_to(root).as_posix(): path.read_bytes().decode() for path in files}


@pytest.fixture
def install(tmp_path, monkeypatch):
    def install(files):
        shutil.rmtree(tmp_path / "installed", ignore_errors=True)
        write(tmp_path / "installed", files)

    monkeypatch.setattr(workspace, "BUNDLED", tmp_path / "installed")
    return install


@pytest.fixture
def copy(tmp_path, install, monkeypatch):
    install(OLD)
    scaffold.copy_workspace(tmp_path / "copy")
    install(NEW)
    monkeypatch.chdir(tmp_path / "copy/impl")
    return tmp_path / "copy"


def run(*arguments):
    return CliRunner().invoke(app, ["upgrade", *arguments], catch_exceptions=False).output


def test_an_untouched_copy_becomes_the_new_release(copy, tmp_path):
    assert "4 added, 3 replaced, 1 removed" in run()
    assert tree(copy) == NEW and not (copy / "impl/first").exists()
    assert run() == f"{copy} is up to date.\n"
    scaffold.copy_workspace(tmp_path / "fresh")
    assert bundle.manifest(copy) == bundle.manifest(tmp_path / "fresh")


def test_a_dry_run_lists_the_changes_and_makes_none(copy):
    manifest, said = bundle.manifest(copy), run("--dry-run")
    assert "Would remove:\n  impl/first/dropped.py\n" in said and "Would replace:\n  docs/index.md\n" in said
    assert (tree(copy), bundle.manifest(copy)) == (OLD, manifest)


def test_the_users_files_and_edits_stay_and_are_named(copy):
    mine = ["impl/same.py", "impl/changed.py", "impl/first/dropped.py", "papers/mine/paper.toml", "answers/a.py"]
    write(copy, dict.fromkeys(mine, "mine\n"))
    for _ in range(2):
        said = run()
        assert tree(copy) == NEW | dict.fromkeys(mine, "mine\n")
        assert "ours are as they were:\n  impl/same.py\n\n" in said
        assert f"ours in {workspace.BUNDLED}:\n  impl/changed.py\n\n" in said
        assert "your files use them:\n  impl/first/dropped.py\n\n" in said
    write(copy, {"impl/changed.py": "new\n"})
    assert "impl/changed.py" not in run()


def test_an_edit_that_is_undone_later_is_upgraded_then(copy):
    write(copy, {"docs/index.md": "mine\n"})
    run()
    write(copy, {"docs/index.md": "old\n"})
    run()
    assert tree(copy) == NEW


def test_windows_line_ends_are_no_edit_but_a_link_is(copy, tmp_path):
    write(copy, {"docs/index.md": "old\r\n"})
    (copy / "impl/changed.py").rename(tmp_path / "elsewhere.py")
    (copy / "impl/changed.py").symlink_to(tmp_path / "elsewhere.py")
    run()
    assert tree(copy) == NEW | {"impl/changed.py": "old\n"} and (copy / "impl/changed.py").is_symlink()


def test_what_the_user_deleted_stays_away(copy):
    shutil.rmtree(copy / "exercises")
    (copy / "impl/changed.py").unlink()
    for _ in range(2):
        assert "3 of our files" in run()
        assert NEW.keys() - tree(copy).keys() == {"exercises/path.py", "exercises/a.py", "impl/changed.py"}


@pytest.mark.parametrize(
    "use", ["from paper2kernel.workspace.impl.first import dropped", "@@ code impl/first/dropped.py"]
)
def test_a_dropped_file_stays_while_the_user_names_it(copy, use):
    write(copy, {"impl/mine.py": use})
    run()
    assert "impl/first/dropped.py" in tree(copy)
    write(copy, {"impl/mine.py": "the first one was dropped"})
    run()
    assert "impl/first/dropped.py" not in tree(copy)


def test_a_new_paper_is_not_mixed_into_the_users_of_that_name(copy):
    write(copy, {"papers/second/paper.toml": "mine"})
    for _ in range(2):
        assert "papers of the same names:\n  second\n" in run()
        assert tree(copy)["papers/second/paper.toml"] == "mine" and not (copy / "impl/second").exists()


def test_a_folder_of_the_users_with_a_name_that_we_need_stops_it(copy):
    write(copy, {"ops/mine.py": "mine"})
    with pytest.raises(WorkspaceError, match="needs the name ops/"):
        run()
    assert tree(copy) == OLD | {"ops/mine.py": "mine"}


@pytest.mark.parametrize("finally_installed", [NEW, {file: f"newer {text}" for file, text in NEW.items()}])
def test_an_interruption_at_any_step_loses_nothing(tmp_path, install, monkeypatch, finally_installed):
    for stop in itertools.count():
        install(OLD)
        scaffold.copy_workspace(root := tmp_path / str(stop))
        write(root, {"docs/index.md": "mine"})
        install(NEW)
        steps = itertools.count()

        def interrupting(real, steps=steps, stop=stop):
            def step(*arguments):
                if next(steps) == stop:
                    raise KeyboardInterrupt
                return real(*arguments)

            return step

        with monkeypatch.context() as patches:
            for name in ("write_bytes", "replace", "unlink"):
                patches.setattr(Path, name, interrupting(getattr(Path, name)))
            try:
                upgrade.carry_out(upgrade.make_plan(root))
                break
            except KeyboardInterrupt:
                pass
        if stop > 1:
            with pytest.raises(WorkspaceError, match=r"interrupted: run `paper2kernel upgrade`"):
                bundle.require_current(root)
        install(finally_installed)
        upgrade.carry_out(upgrade.make_plan(root))
        bundle.require_current(root)
        assert tree(root) == finally_installed | {"docs/index.md": "mine"}
    assert stop > 15


@pytest.mark.parametrize(
    ("manifest", "message"),
    [(json.dumps({"layout": 99}), "install a newer paper2kernel"), ("{", "cannot be read"), ("[]", "cannot be read")],
)
def test_a_manifest_that_cannot_be_followed_is_refused(copy, manifest, message):
    write(copy, {bundle.MANIFEST: manifest})
    with pytest.raises(WorkspaceError, match=message):
        run()
    assert tree(copy) == OLD


def test_only_a_copy_is_upgraded(copy, tmp_path, monkeypatch):
    (copy / bundle.MANIFEST).unlink()
    with pytest.raises(WorkspaceError, match="not made by `paper2kernel init`"):
        run()
    write(copy, {"paper2kernel/__init__.py": ""})
    with pytest.raises(WorkspaceError, match="git pull"):
        run()
    monkeypatch.chdir(tmp_path)
    with pytest.raises(WorkspaceError, match="in no workspace"):
        run()


def test_the_clone_says_the_current_layout():
    assert bundle.manifest(workspace.BUNDLED) == bundle.Manifest(bundle.LAYOUT)
