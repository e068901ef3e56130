"""Follows docs/guide/index.md in a copy of the workspace."""

import re

import pytest

from paper2kernel import workspace
from paper2kernel.layout import scaffold

pytest.importorskip("triton")

GUIDE = (workspace.BUNDLED / "docs/guide/index.md").read_text(encoding="utf-8")
BLOCKS = re.findall(r'^```(\w+) title="(.+?)"\n(.*?)^```$', GUIDE, re.MULTILINE | re.DOTALL)


def outcomes(claims):
    return {claim: {(item["kind"], item["status"]) for item in evidence} for claim, evidence in claims.items()}


def page_after_building(folder):
    built = folder.run("site")
    assert built.returncode == 0, built.stderr
    another_paper = folder.root / "site/papers/online_softmax/index.html"
    assert 'href="../welford/index.html"' in another_paper.read_text(encoding="utf-8")  # in the navigation
    return (folder.root / "site/papers/welford/index.html").read_text(encoding="utf-8")


@pytest.fixture
def copy(tmp_path, make_folder):
    """The bundled workspace with its pages emptied: building them would take most of the time."""
    scaffold.copy_workspace(tmp_path)
    for page in (tmp_path / "docs").rglob("*.md"):
        page.write_text("# A page\n")
    return make_folder(tmp_path)


def test_the_guide_from_start_to_finish(copy):
    proved, tested, exact = ("proof", "passed"), ("property", "passed"), ("kernel", "passed")
    assert copy.run("new", "welford").returncode == 0
    done, claims = copy.check("welford")
    assert done.returncode == 0, done.stderr
    assert outcomes(claims) == {"welford.running_mean": {proved, tested}, "welford.kernel": {tested, exact}}
    assert "exact at these shapes" in page_after_building(copy)

    for language, file, text in BLOCKS:
        if language != "diff":
            assert (copy.root / file).is_file(), f"`new` no longer writes {file}"
            copy.write(file, text.encode())
    done, claims = copy.check("welford")
    assert done.returncode == 0, done.stderr
    assert outcomes(claims) == {
        "welford.running_mean": {proved, tested},
        "welford.one_pass": {proved, tested},
        "welford.products": set(),
        "welford.merge": {proved, exact},
        "welford.kernel": {tested, exact},
    }
    assert "cited, not checked" in page_after_building(copy)

    ((file, change),) = [(file, text) for language, file, text in BLOCKS if language == "diff"]
    copy.edit(file, *(line[1:] for line in change.splitlines()))
    done = copy.run("check", "welford")
    assert done.returncode == 1
    assert done.stdout.endswith("Failing claims: welford.kernel, welford.merge\n")
