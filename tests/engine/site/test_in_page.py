"""Exercises and theorems as a learner runs them: in Chromium, at 390 px, served locally, with the outside blocked.

Starting Python takes seconds, so each test that needs it follows one learner through several things.
"""

import json
import shlex
import subprocess
import sys
import zipfile

import pytest

from paper2kernel.exercise.catalogue import chapters, find, without_statement
from paper2kernel.site.in_page import runtime
from paper2kernel.workspace.exercises.benchmark import serving, solve, verdict, write

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.skipif(not runtime.folder().is_dir(), reason="run `paper2kernel runtime` first")

FIRST = "squared_distances"
MARKUP = "</script><img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def address(site):
    with serving(site) as address:
        yield address


@pytest.fixture
def requests():
    return []


@pytest.fixture
def learner(browser, address, requests):
    """Opens a page in a new tab of one browser. Any outside request, dialog or error in a script fails the test."""
    complaints = []

    def admit(route):
        url = route.request.url
        requests.append(url)
        return route.continue_() if url.startswith(f"{address}/") else (complaints.append(url), route.abort())

    def visit(page):
        tab = context.new_page()
        tab.set_default_timeout(120_000)
        tab.on("pageerror", lambda error: complaints.append(str(error)))
        tab.on("dialog", lambda dialog: (complaints.append(dialog.message), dialog.dismiss()))
        tab.goto(f"{address}/{page}.html")
        return tab

    with browser.new_context(viewport={"width": 390, "height": 844}) as context:
        context.route("**", admit)
        expect.set_options(timeout=120_000)
        yield visit
    assert not complaints


def press(place, label):
    place.get_by_role("button", name=label, exact=True).first.click()


def opened(tab, name):
    bench = tab.locator(f"[data-exercise={name}]")
    press(bench, "Solve it here")
    return bench


def checked(bench, text):
    write(bench, text)
    press(bench, "Check")
    return verdict(bench)


def solution(name):
    return without_statement(find(name).solution)


def mistaken(name):
    return find(name).mistakes[0].made_in(solution(name))


def downloaded(place, label):
    with getattr(place, "page", place).expect_download() as download:
        press(place, label)
    return download.value.path()


def text_of(bench):
    return downloaded(bench, "Download").read_text(encoding="utf-8")


def fits(tab):
    return tab.evaluate("document.documentElement.scrollWidth") <= 390


def test_a_numpy_exercise_by_keyboard_alone_and_again_after_a_reload(learner, requests, tmp_path):
    tab = learner("exercises/numpy")
    bench, keyboard = tab.locator(f"[data-exercise={FIRST}]"), tab.keyboard
    opener = bench.get_by_role("button", name="Solve it here")
    opener.wait_for()
    assert not [url for url in requests if "/modules/" in url]
    for _ in range(200):
        keyboard.press("Tab")
        if opener.evaluate("button => button == document.activeElement"):
            break
    keyboard.press("Enter")
    expect(bench.get_by_role("textbox")).to_be_focused()
    assert bench.locator(".cm-line span", has_text="def").count()  # highlighted
    keyboard.press("Control+a")
    keyboard.insert_text(f"def {FIRST}(Q, K):")
    keyboard.type(f"\nprint('{MARKUP}')\nreturn Q @ K.T")
    assert not [url for url in requests if "/pyodide/" in url]

    keyboard.press("Control+Enter")
    bench.locator("progress[max]").wait_for(state="attached")
    finding, report = verdict(bench)
    assert finding == "wrong result" and f"printed:\n  {MARKUP}" in report
    assert not bench.locator("img").count() and fits(tab)

    keyboard.press("Control+a")
    keyboard.insert_text(solution(FIRST))
    for key in ("Escape", "Tab", "Enter"):
        keyboard.press(key)
    assert verdict(bench)[0] == "passed"
    assert {url.rpartition("/")[2].partition("-")[0] for url in requests if "/wheels/" in url} == {"numpy"}

    for fold in ("Hints, then the solution", "Hint 1", "Solution"):
        bench.get_by_text(fold, exact=True).press("Enter")
    expect(bench.locator(".p2k-solution")).to_have_attribute("open", "")
    assert text_of(bench) == solution(FIRST)
    tab.reload()
    assert text_of(bench) == solution(FIRST) and bench.locator(".p2k-status").inner_text() == "passed"

    tab = learner("exercises/index")
    expect(tab.locator("[data-status=passed]")).to_have_count(1)
    zipfile.ZipFile(downloaded(tab, "Save all my answers as files")).extractall(tmp_path)
    command = [sys.executable, "-m", "paper2kernel", "exercise"]
    assert "passed, 1 hint, saw solution" in subprocess.check_output(command, cwd=tmp_path, text=True)
    subprocess.run([*command, "check"], cwd=tmp_path, check=True)


def test_a_kernel_fails_and_passes_and_no_endless_loop_holds_the_page(learner):
    tab = learner("exercises/vector-addition")
    bench = opened(tab, "scaled_add")
    finding, report = checked(bench, mistaken("scaled_add"))
    assert finding == "out of bounds" and "`mask=` says which" in report and "Not compiled" in report
    assert bench.locator("td.p2k-read").count() == 2 and fits(tab)

    assert checked(bench, solution("scaled_add"))[0] == "passed"
    assert [bench.locator(f"td.p2k-{use}").count() for use in ("read", "written")] == [22, 11]
    bench.get_by_role("combobox").select_option("program (5, 0, 0)")  # the short last block
    assert [bench.locator(f"td.p2k-{use}").count() for use in ("read", "written")] == [2, 1]

    tab.evaluate(
        "import('../runtime/grader.js').then(({ limits }) => Object.assign(limits, { seconds: 1, grace: 20 }))"
    )
    finding, report = checked(bench, "x = 0\nwhile True:\n    x += 1\n")
    assert finding == "out of time" and "It was here:\n  scaled_add.py:" in report

    tab.evaluate("import('../runtime/grader.js').then(({ limits }) => Object.assign(limits, { grace: 0 }))")
    assert checked(bench, "import itertools\nsum(itertools.repeat(0))\n")[0] == "out of time"  # deaf to the signal

    tab.evaluate("import('../runtime/grader.js').then(({ limits }) => Object.assign(limits, { seconds: 600 }))")
    write(bench, "while True: pass\n")
    press(bench, "Check")
    expect(bench.get_by_role("status")).to_have_text("Checking…")
    press(bench, "Stop")
    assert verdict(bench)[0] == "stopped"
    assert bench.locator(".p2k-status").inner_text() == "edited since it passed"


def test_a_proof_fails_and_passes(learner):
    tab = learner("exercises/online-softmax")
    bench = opened(tab, "shift_invariance")
    finding, report = checked(bench, solution("shift_invariance").replace("equals(exp(-c)", "equals(exp(c)"))
    assert finding == "not proved" and "is false" in report
    assert checked(bench, solution("shift_invariance"))[0] == "passed" and fits(tab)


def test_a_changed_step_of_a_theorem_gets_its_counterexample(learner, site):
    page = next(page for page in site.glob("papers/online_softmax/*.html") if "def rescale(" in page.read_text())
    tab = learner(f"papers/online_softmax/{page.stem}")
    box = tab.locator("[id='online_softmax.normalizer.rescale']")
    box.evaluate("box => { for (; box; box = box.parentElement.closest('details')) box.open = true }")
    box.get_by_text("Change it, and check it again").click()
    text = text_of(box)
    finding, report = checked(box, text.replace('* exp(old - new)), "Move', '* exp(new - old)), "Move'))
    assert finding == "not proved" and "rescale, step 1" in report and "is false" in report and fits(tab)
    press(box, "Start again")
    press(box, "Check")
    assert verdict(box)[0] == "proved"


def test_nothing_typed_is_lost_to_a_reset_or_a_second_tab(learner):
    one, two = (opened(learner("exercises/numpy"), FIRST) for _ in range(2))
    for bench, text in ((one, "first tab"), (two, f"second tab {MARKUP}"), (one, "first tab, later")):
        write(bench, text)
    press(one, "Start again")
    assert text_of(one) == without_statement(find(FIRST).start) and text_of(two) == f"second tab {MARKUP}"
    two.page.close()
    one.page.reload()
    one.get_by_text("Your other versions (2)").click()
    expect(one.locator(".p2k-versions pre")).to_have_text(["first tab, later", f"second tab {MARKUP}"])
    press(one, "Restore")
    assert text_of(one) == "first tab, later" and fits(one.page)
    saved = zipfile.ZipFile(downloaded(one.page, "Save all my answers as files"))
    assert saved.read(f"answers/{FIRST}.py") == b"first tab, later"
    assert f"second tab {MARKUP}".encode() in map(saved.read, saved.namelist())
    assert json.loads(saved.read("answers/paper2kernel-progress.json"))["format"] == 1


def test_nothing_typed_is_lost_to_a_pasted_solution(learner):
    bench, mine = opened(learner("exercises/numpy"), FIRST), "# my own attempt\n" * 9
    write(bench, mine)
    write(bench, solution(FIRST))
    bench.page.reload()
    bench.get_by_text("Your other versions (1)").click()
    press(bench, "Restore")
    assert text_of(bench) == mine


def test_a_full_storage_is_reported_and_a_reset_still_loses_nothing(learner):
    tab = learner("exercises/numpy")
    tab.evaluate("() => { Storage.prototype.setItem = () => { throw new DOMException('', 'QuotaExceededError') } }")
    bench = opened(tab, FIRST)
    write(bench, "mine")
    expect(bench.get_by_role("alert")).to_contain_text("not being kept")
    press(bench, "Start again")
    bench.get_by_text("Your other versions (1)").click()
    expect(bench.locator(".p2k-versions pre")).to_have_text("mine")


def test_a_download_that_fails_is_named(learner):
    tab = learner("exercises/numpy")
    tab.context.route("**/pyodide.asm.wasm", lambda route: route.fulfill(status=404))
    finding, report = checked(opened(tab, FIRST), solution(FIRST))
    assert finding == "not run" and "pyodide.asm.wasm" in report


def test_opened_from_a_folder_it_gives_the_command_that_serves_it(site, tab):
    tab.goto((site / "exercises/numpy.html").as_uri())
    command = shlex.split(tab.inner_text(".p2k-serve code"))
    assert command[1:3] == ["-m", "http.server"] and command[-2:] == ["--directory", str(site)]
    assert tab.get_attribute(".p2k-serve a", "href").endswith(f":{command[3]}/exercises/numpy.html")
    assert not tab.locator("article button:not([class*=md-])").count()


def test_the_site_stays_under_80_mb(site):
    assert sum(file.stat().st_size for file in site.rglob("*") if file.is_file()) < 80e6


@pytest.mark.parametrize("chapter", chapters())
def test_every_solution_passes_in_the_page(chapter, request):
    if request.config.getoption("--hypothesis-profile") != "deep":
        pytest.skip("it runs with --hypothesis-profile=deep")
    tab = request.getfixturevalue("learner")(f"exercises/{chapter}")
    for exercise in chapters()[chapter].exercises:
        solve(tab, exercise)
    expect(tab.locator("[data-status=passed]")).to_have_count(len(chapters()[chapter].exercises))
