import os
import shutil

import pytest

from paper2kernel import workspace
from paper2kernel.site.build import build
from paper2kernel.site.page import SiteError

WATCHED = ("derivations", "impl", "ops", "oracles", "tests", "benchmarks", "foundations", "exercises", "planted")
PAPER = """format = 1
title = "A <b>bold</b> *title* for $5 and $x$"
authors = ["A. Author"]
year = 2020

[[claims]]
id = "first"
place = "Section <1>"
statement = "a < b, `c` and $d$ <script>"
unchecked = "Out of reach."
"""


@pytest.fixture
def small(tmp_path, monkeypatch):
    """A workspace with one paper, one page and the real configuration, in use for the length of a test."""
    real, root = workspace.root(), tmp_path / "workspace"
    for folder in ("papers/demo", "docs/assets", *WATCHED):
        (root / folder).mkdir(parents=True)
    for file in [real / "mkdocs.yml", real / "pytest.ini", *real.glob("docs/assets/*.*")]:
        (root / file.relative_to(real)).write_bytes(file.read_bytes())
    (root / "papers/demo/paper.toml").write_text(PAPER)
    (root / "docs/index.md").write_text("# Home\n")
    monkeypatch.setattr(workspace, "__path__", [str(root)])
    return root


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """The folder of the real site, built strictly, once for all of xdist's workers."""
    from filelock import FileLock

    base = tmp_path_factory.getbasetemp()
    out = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "the site"
    with FileLock(out.with_suffix(".lock")):
        if not out.exists():
            try:
                build(out)
            except SiteError as error:
                raise pytest.fail.Exception(str(error), pytrace=False) from None
    return out


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    chromium = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if not chromium:
        pytest.skip("Chromium is not on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="module")
def phone(browser):
    """A tab 390 px wide with the network blocked, and the list in which it notes what goes wrong."""
    context = browser.new_context(viewport={"width": 390, "height": 844}, offline=True)
    tab, complaints = context.new_page(), []
    tab.on("request", lambda request: request.url.startswith(("file:", "data:")) or complaints.append(request.url))
    left_behind = "net::ERR_ABORTED"  # such as an icon that was still loading when the tab moved on
    tab.on("requestfailed", lambda request: request.failure == left_behind or complaints.append(request.url))
    tab.on("console", lambda message: message.type == "error" and complaints.append(message.text))
    tab.on("pageerror", lambda error: complaints.append(str(error)))
    return tab, complaints


@pytest.fixture
def tab(phone):
    """That tab. The test fails on any outside request, missing file or error in the console."""
    tab, complaints = phone
    complaints.clear()
    yield tab
    assert not complaints
