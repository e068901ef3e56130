import signal
from pathlib import Path

import pytest

from paper2kernel import layout, workspace
from paper2kernel.checking import inventory
from paper2kernel.layout import scaffold
from paper2kernel.workspace import WorkspaceError


def tree(root):
    return {path: path.is_file() and path.read_bytes() for path in root.rglob("*")}


def test_new_writes_a_whole_paper_and_touches_nothing_else(folder):
    folder.paper("other")
    before = tree(folder.root)
    files = scaffold.new_paper("layer_norm")
    assert {file.partition("/layer_norm/")[0] for file in files} == {
        "papers",
        "derivations",
        "impl",
        "tests",
        "docs/papers",
    }
    assert before.items() <= tree(folder.root).items()
    assert inventory.read("layer_norm").title == "Layer norm"


@pytest.mark.parametrize("slug", ["", "Layer-Norm", "2pass", "../up", "a/b", "a.b", "a\n", "é", "class", "engine"])
def test_a_bad_slug_writes_nothing(folder, slug):
    before = tree(folder.root)
    with pytest.raises(WorkspaceError, match="cannot be a slug"):
        scaffold.new_paper(slug)
    assert tree(folder.root) == before


@pytest.mark.parametrize(
    ("file", "message"),
    [
        ("papers/demo/paper.toml", "taken by papers/demo"),
        ("docs/papers/demo/notes.md", "taken by docs/papers/demo"),
        ("impl/demo.py", "taken by impl/demo.py"),
        ("tests", "a file is in the way"),  # met only after other files were written
    ],
)
def test_new_overwrites_nothing_and_leaves_no_half(folder, file, message):
    folder.write(file, "mine")
    before = tree(folder.root)
    with pytest.raises(WorkspaceError, match=message):
        scaffold.new_paper("demo")
    assert tree(folder.root) == before


def test_init_copies_the_workspace_beside_what_is_there(tmp_path):
    (tmp_path / ".gitignore").write_text("mine")
    scaffold.copy_workspace(tmp_path)
    assert workspace.find(tmp_path / "impl") == tmp_path.resolve()
    assert layout.subfolders(tmp_path / "papers") == layout.subfolders(workspace.BUNDLED / "papers")
    assert (tmp_path / "docs/.nav.yml").is_file()
    assert (tmp_path / ".gitignore").read_text() == "mine"
    assert not [*tmp_path.rglob("__pycache__"), *tmp_path.glob("tests/engine/workspace")]


def test_init_refuses_to_mix_with_a_folder_of_the_same_name(tmp_path):
    (tmp_path / "docs").mkdir()
    with pytest.raises(WorkspaceError, match="already holds docs"):
        scaffold.copy_workspace(tmp_path)
    assert list(tree(tmp_path)) == [tmp_path / "docs"]


def test_an_interrupted_init_leaves_nothing(tmp_path, monkeypatch):
    real_open = Path.open

    def open_until_the_last_file(path, mode="r", *arguments, **options):
        if mode == "xb" and path.name == ".gitignore":
            raise KeyboardInterrupt
        return real_open(path, mode, *arguments, **options)

    monkeypatch.setattr(Path, "open", open_until_the_last_file)
    with pytest.raises(KeyboardInterrupt):
        scaffold.copy_workspace(tmp_path / "new" / "deeper")
    assert tree(tmp_path) == {}


@pytest.mark.parametrize("step", ["mkdir", "open"])
@pytest.mark.parametrize("command", ["new", "init"])
def test_ctrl_c_just_after_any_step_leaves_nothing(folder, monkeypatch, command, step):
    real, before = getattr(Path, step), tree(folder.root)

    def and_then_ctrl_c(path, *arguments, **options):
        result = real(path, *arguments, **options)
        if step == "mkdir" or arguments == ("xb",):
            signal.raise_signal(signal.SIGINT)
        return result

    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # a job in the background ignores it
    try:
        with monkeypatch.context() as patches, pytest.raises(KeyboardInterrupt):
            patches.setattr(Path, step, and_then_ctrl_c)
            scaffold.new_paper("demo") if command == "new" else scaffold.copy_workspace(folder.root / "copy")
    finally:
        signal.signal(signal.SIGINT, handler)
    assert tree(folder.root) == before
