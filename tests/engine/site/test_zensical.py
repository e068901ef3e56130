"""Zensical builds the same mkdocs.yml, here with torch, Triton and z3 out of reach."""

import re
import shutil
import subprocess
import sys

import pytest

from paper2kernel import workspace

WATCHED = ("derivations", "impl", "ops", "oracles", "tests", "benchmarks", "foundations", "exercises", "planted")

pytest.importorskip("zensical")

RUN = """import sys
sys.modules.update(torch=None, triton=None, z3=None)
from zensical.main import cli
cli(["build", "--strict"])
"""


def zensical(root):
    return subprocess.run([sys.executable, "-c", RUN], cwd=root, capture_output=True, text=True, check=False)


def content(page):
    """How many formulas, boxes, listings, figures and links to code a page holds."""
    html = page.read_text().partition("<article")[2].partition("</article>")[0] or page.read_text()
    return [len(re.findall(kind, html)) for kind in ("<math", '"p2k-box', "p2k-line", '"p2k-figure', "#L")]


def test_zensical_builds_the_same_pages(site, tmp_path):
    for file in ("mkdocs.yml", "workspace.json"):
        shutil.copy(workspace.root() / file, tmp_path)
    for folder in ("docs", "papers", "surveys", *WATCHED):
        shutil.copytree(workspace.root() / folder, tmp_path / folder)
    if workspace.state_folder().is_dir():
        shutil.copytree(workspace.state_folder(), tmp_path / ".paper2kernel")
    run = zensical(tmp_path)
    assert run.returncode == 0, run.stdout + run.stderr
    assert (tmp_path / "site/STIXTwoMath-Regular.ttf").is_file()
    for page in site.rglob("*.html"):
        assert content(tmp_path / "site" / page.relative_to(site)) == content(page), page


def test_a_second_build_by_zensical_keeps_the_pages_that_links_lead_to(small):
    (small / "impl/demo.py").write_text("LIMIT = 3\n")
    (small / "docs/index.md").write_text("# Home\n\n@@ code impl/demo.py\n\n@@ claims demo\n")
    for _ in range(2):
        assert zensical(small).returncode == 0
        assert (small / "site/source/impl/demo.py.html").is_file()
        assert (small / "site/evidence/demo.first.html").is_file()


def test_a_bad_directive_stops_zensical_too(small):
    (small / "docs/index.md").write_text("# Home\n\n@@ claims dem\n")
    run = zensical(small)
    assert run.returncode != 0
    assert "docs/index.md:3: @@ claims dem" in run.stdout + run.stderr
