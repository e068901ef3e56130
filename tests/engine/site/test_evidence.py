"""Every badge leads to the checks behind it."""

import os
import re
import shlex
import subprocess
import sys

import pytest

from paper2kernel.checking import store
from paper2kernel.checking.evidence import Evidence
from paper2kernel.site.build import build

FILE = "tests/demo/test_it.py"
TESTS = """import pytest


class TestThings:
    @pytest.mark.claim("demo.first")
    @pytest.mark.parametrize("n", [1, 2])
    def test_small(self, n):
        assert n < 3  # <b>


@pytest.mark.claim("demo.first", kind="kernel")
def test_exact():
    assert False


@pytest.mark.claim("demo.first")
def test_card():
    assert False
"""


@pytest.fixture
def checked(small, tmp_path):
    """The site of a workspace whose last check passed two tests, and skipped a third."""
    (small / "tests/demo").mkdir()
    (small / FILE).write_text(TESTS)
    claims = ("demo.first",)
    found = [
        Evidence("property", "passed", claims, "TestThings::test_small[1]", FILE, 5, examples=20, device="CPU"),
        Evidence("property", "passed", claims, "TestThings::test_small[2]", FILE, 5, examples=5, device="CPU"),
        Evidence("kernel", "passed", claims, "test_exact", FILE, 11, shapes=("2×3, 3×4", "1×1")),
        Evidence("property", "not run", claims, "test_card", FILE, 16, reason="needs a GPU"),
    ]
    store.write("demo", {FILE: store.Checked(fingerprint=store.source_hash(FILE), evidence=found)})
    (small / "docs/index.md").write_text("# Home\n\n@@ papers\n\n@@ claims demo\n")
    return build(tmp_path / "out")


def follow(tab, page, badge):
    tab.goto(page.as_uri())
    tab.locator("a.p2k-badge", has_text=re.compile(f"^{badge}")).first.click()
    tab.wait_for_url(re.compile("/evidence/"))
    assert tab.evaluate("document.documentElement.scrollWidth") <= 390
    return tab.locator(":target")


def test_badges_lead_to_the_test_its_command_and_the_shapes(checked, small, tab):
    section = follow(tab, checked, "tested")
    assert "2 cases. 25 examples on CPU" in section.inner_text()
    assert "assert n < 3  # <b>" in section.locator(".p2k-code").inner_text()
    command = [sys.executable, "-m", *shlex.split(section.locator(".command").inner_text())]
    run = subprocess.run(command, cwd=small, capture_output=True, text=True, env=os.environ | {"NO_COLOR": "1"})
    assert re.search(r"= 2 passed in", run.stdout), run.stdout + run.stderr

    assert follow(tab, checked, "exact").locator(".shapes li").all_inner_texts() == ["2×3, 3×4", "1×1"]

    follow(tab, checked, "1 claim with a GPU test not run").get_by_role("link", name="Section <1>").click()
    tab.wait_for_url(re.compile("demo.first"))
    assert re.search(r"(?s)neither a pass nor a failure.*Needs a GPU.*def test_card", tab.inner_text(":target"))


def test_a_test_that_has_moved_since_its_check_is_found_by_its_name(checked, small):
    (small / FILE).write_text("\n" * 6 + TESTS)
    sheet = (build(checked.parent).parent / "evidence/demo.first.html").read_text()
    section = re.search(r'<section id="exact-at-these-shapes">.*?</section>', sheet, re.S)[0]
    assert "test_exact</span>" in section and "test_small" not in section


def test_a_measurements_badge_leads_to_its_plot_and_its_record(site, tab):
    claims = site / "papers/online_softmax/claims.html"
    tab.goto(claims.as_uri())
    tab.locator("[id='claim-online_softmax.speed'] a.p2k-badge").first.click()
    tab.get_by_role("link", name="The record").first.click()
    assert '"samples"' in tab.inner_text("main")
    tab.go_back()
    tab.get_by_role("link", name="The plot").first.click()
    tab.locator(":target + .p2k-figure").wait_for()
    assert tab.locator(":target").get_attribute("id").startswith("record-")


def test_every_badge_on_the_site_is_a_link(site):
    badges = [tag for page in site.rglob("*.html") for tag in re.findall(r'<(\w+) class="p2k-badge', page.read_text())]
    assert set(badges) == {"a"} and len(badges) > 200


def test_every_link_on_an_evidence_page_lands(site):
    ids, broken = {}, []
    for page in site.glob("evidence/*.html"):
        for path, anchor in set(re.findall(r'<a href="([^"#]+)#?([^"]*)"', page.read_text())):
            target = (page.parent / path).resolve()
            if target not in ids:
                ids[target] = {"", *re.findall(r'\bid="?([^">]*)', target.read_text())}
            broken += [(page.name, path, anchor)] * (anchor not in ids[target])
    assert ids and broken == []
