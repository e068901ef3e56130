import pytest

from paper2kernel.layout.fingerprint import fingerprint, sources
from paper2kernel.workspace import WorkspaceError

ROOT = "paper2kernel.workspace.impl.demo.kernel"
KERNEL = '''\
"""A kernel."""
from ..shared import helper

raise SystemExit("this is never imported")


class Tile:
    size: int = 16


def launch(x, *, scale=None):
    from . import lazy
    from paper2kernel.ops import _launch

    return helper(x) - 1, {**x, "é": f"a{x!r:>{scale}}" "b" f"{scale=}"}
'''


@pytest.fixture
def demo(folder):
    folder.write("impl/demo/kernel.py", KERNEL)
    for name in ("demo/__init__", "demo/lazy", "demo/unused", "deep"):
        folder.write(f"impl/{name}.py", "A = 1\n")
    folder.write("impl/shared.py", "import paper2kernel.workspace.impl.deep\n")
    return folder


def test_the_hash_is_the_same_on_every_python(demo):
    """Records are written on one machine and read on another, so this value may never change."""
    assert fingerprint(ROOT) == "20a2663b6777e434"


@pytest.mark.parametrize(
    "rewritten",
    [
        KERNEL.replace("\n", "\r\n"),
        "\ufeff" + KERNEL,
        KERNEL.replace("A kernel.", "Other words."),
        KERNEL.replace("    size", '    """A docstring."""\n    # a comment\n\n    size'),
        KERNEL.replace("helper(x) - 1", "(helper(\n  x,\n)-1)").replace('"é"', "'é'"),
    ],
)
def test_comments_and_layout_do_not_count(demo, rewritten):
    before = fingerprint(ROOT)
    demo.write("impl/demo/kernel.py", rewritten.encode())
    assert fingerprint(ROOT) == before


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("demo/kernel", "- 1", "+ 1"),
        ("demo/kernel", "- 1", "- 1.0"),
        ("demo/kernel", "scale=None", "scale"),
        ("demo/kernel", 'f"a', 'f"c'),
        ("demo/kernel", "class Tile:", "class Tile"),
        ("demo/lazy", "1", "2"),
        ("demo/__init__", "1", "2"),
        ("deep", "1", "2"),
    ],
)
def test_a_change_to_any_code_that_is_reached_counts(demo, file, old, new):
    before = fingerprint(ROOT)
    demo.edit(f"impl/{file}.py", old, new)
    assert fingerprint(ROOT) != before


def test_the_engine_counts_only_where_asked(demo):
    assert {path.stem for path in sources(ROOT).values()} == {"kernel", "__init__", "lazy", "shared", "deep"}
    assert list(sources("paper2kernel.bench.records")) == ["paper2kernel.bench.records"]
    assert "paper2kernel.ops._launch" in sources(ROOT, engine=True).keys() - sources(ROOT)


def test_a_misspelt_root_is_refused(demo):
    with pytest.raises(WorkspaceError, match="no module"):
        fingerprint(ROOT + "s")
