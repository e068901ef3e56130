"""The built folder as a reader meets it: in Chromium, from file://, on a phone, with no network."""

import re
from functools import cache
from urllib.parse import urlsplit
from urllib.request import url2pathname

import pytest

from paper2kernel import workspace
from paper2kernel.site.build import build

DOCS = workspace.root() / "docs"
PAGES = sorted(file.relative_to(DOCS).with_suffix(".html").as_posix() for file in DOCS.rglob("*.md"))

LINKS = "[...document.querySelectorAll('a[href]')].map(a => new URL(a.getAttribute('href'), location).href)"
ON_SCREEN = "e => e.getBoundingClientRect().top >= -1 && e.getBoundingClientRect().bottom <= innerHeight + 1"
HARD_TO_SEE = """() => [...document.querySelectorAll(".p2k-figure svg")].flatMap(svg => {
    const frame = svg.getBoundingClientRect();
    if (frame.right > 390) return [`too wide: ${svg.ariaLabel}`];
    return [...svg.querySelectorAll("text")].filter(text => {
        const box = text.getBoundingClientRect(), {a, b} = text.getScreenCTM();
        const size = parseFloat(getComputedStyle(text.firstElementChild ?? text).fontSize) * Math.hypot(a, b);
        return box.width && (box.left < frame.left - 3 || box.right > frame.right + 3 || size < 7.5);
    }).map(text => `cut off or tiny: ${text.textContent.trim()}, in ${svg.ariaLabel}`);
})"""
UNBROKEN = """() => [...document.querySelectorAll(".p2k-display")]
    .filter(formula => formula.scrollWidth > formula.clientWidth + 2 && !formula.querySelector("mtable, msqrt"))
    .map(formula => formula.textContent)"""
PROSE = """() => {
    const article = document.querySelector("article").cloneNode(true);
    article.querySelectorAll("code, script, style").forEach(element => element.remove());
    return article.textContent;
}"""


@cache
def anchors(path):
    with open(path, encoding="utf-8") as file:
        return set(re.findall(r'\bid="?([^">]*)', file.read()))


def page_with_most(site, html):
    return max(sorted(site.glob("papers/**/*.html")), key=lambda page: page.read_text().count(html))


def leads_somewhere(link):
    url = urlsplit(link)
    try:
        return url.scheme != "file" or url.fragment in anchors(url2pathname(url.path)) | {""}
    except OSError:
        return False


@pytest.mark.parametrize("page", PAGES)
def test_a_page_is_whole_and_fits_a_phone(site, tab, page):
    tab.goto((site / page).as_uri())
    tab.evaluate("document.querySelectorAll('details').forEach(d => d.open = true); document.fonts.ready.then(() => 0)")
    assert [link for link in tab.evaluate(LINKS) if not leads_somewhere(link)] == []
    assert re.findall(r".{0,30}(?:\\[A-Za-z]{2,}|[_^]\{|\$[^\s\d]|@@ ).{0,30}", tab.evaluate(PROSE)) == []
    assert tab.evaluate("document.documentElement.scrollWidth") <= 390
    assert tab.evaluate(HARD_TO_SEE) == []
    assert tab.evaluate(UNBROKEN) == []


def test_what_cannot_break_says_that_it_scrolls(small, tmp_path, tab):
    terms = " + ".join(f"x_{{{n}}}" for n in range(24))
    breaking = [
        rf"y = \frac{{{terms}}}{{2}}",
        rf"y = 2 \left({terms}\right)",
        f"y = ({terms})^2",
        terms.replace("+", ""),
    ]
    formulas = [*breaking, rf"y = \sqrt{{{terms}}}"]
    (small / "docs/index.md").write_text("# Home\n\n" + "\n\n".join(f"$${latex}$$" for latex in formulas))
    tab.goto(build(tmp_path / "out").as_uri())
    note = tab.locator(".p2k-scrolls").evaluate("e => getComputedStyle(e, '::after').content")
    assert "scroll sideways" in note
    shown = tab.locator(".p2k-display")
    assert shown.evaluate_all("all => all.map(e => e.scrollWidth > e.clientWidth)") == [False] * 4 + [True]
    assert all("".join(f"x{n}" for n in range(24)) in text.replace("+", "") for text in shown.all_text_contents())


def test_search_works_without_a_server(site, tab):
    tab.goto((site / "foundations/stack.html").as_uri())
    tab.click(".md-header label[for=__search].md-header__button")
    tab.locator(".md-search__input").press_sequentially("roofline")
    tab.locator(".md-search-result__link[href*='foundations/memory.html']").first.click()
    tab.wait_for_url(re.compile("foundations/memory.html"))
    assert "roofline" in tab.inner_text("h1")


def test_maths_is_set_in_the_font_that_the_site_carries(site, tab):
    tab.goto((site / "foundations/numpy.html").as_uri())
    loaded = "document.fonts.ready.then(fonts => [...fonts].filter(f => f.status == 'loaded').map(f => f.family))"
    assert tab.evaluate(loaded) == ["STIX Two Math"]


def test_lines_and_symbols_light_up_together_by_keyboard_and_pointer(site, tab):
    tab.goto((site / "foundations/matmul.html").as_uri())
    tab.focus(".p2k-equations [data-rows='3']")
    tab.keyboard.press("Tab")
    *_, numpy, triton = tab.locator(".p2k-lit").all_inner_texts()
    assert "a @ b" in numpy
    assert "tl.dot" in triton
    tab.locator(".p2k-equations mi", has_text="B").first.hover()
    assert set(tab.locator(".p2k-lit-symbol").all_text_contents()) == {"B", "b"}


@pytest.mark.parametrize("width", [390, 1300])
def test_pointing_at_an_equation_shows_all_its_lines_on_the_screen(site, browser, width):
    tab = browser.new_page(viewport={"width": width, "height": 700})
    tab.goto(page_with_most(site, 'data-rows="').as_uri())
    view, panels = tab.locator(".p2k-compare").last, 0
    for equation in view.locator(".p2k-equations > div").all():
        equation.hover()
        tied = view.locator(f".p2k-line[data-rows~='{equation.get_attribute('data-rows')}']")
        lit = view.locator(".p2k-line.p2k-lit")
        assert set(map(str.strip, lit.all_text_contents())) == set(map(str.strip, tied.all_text_contents()))
        assert all(lit.evaluate_all(f"lines => lines.map({ON_SCREEN})"))
        panels += view.locator(".p2k-peek").is_visible()
    assert panels or width > 390
    tab.mouse.move(0, 0)
    assert not tab.locator(".p2k-lit").count()
    tab.close()


def test_a_name_leads_to_its_definition_and_on_from_there(site, tab):
    tab.goto(page_with_most(site, ">pending_gain</a>").as_uri())
    name = tab.locator(".p2k-line a", has_text=re.compile("^pending_gain$")).first
    assert name.get_attribute("title").startswith("def pending_gain(problem: Problem)")
    name.click()
    line = tab.locator(":target")
    assert line.inner_text().startswith("def pending_gain(")
    assert line.evaluate(ON_SCREEN)
    line.get_by_role("link", name="Problem").click()
    tab.wait_for_url(re.compile("problem.py"))
    assert line.inner_text().startswith("class Problem(")
    assert tab.evaluate("document.documentElement.scrollWidth") <= 390
    tab.get_by_role("button", name="Back").click()
    tab.wait_for_url(re.compile("scores.py"))


def test_a_figures_text_follows_the_colour_scheme(site, tab):
    tab.goto((site / "foundations/memory.html").as_uri())
    inks = []
    for _ in range(2):
        ink = tab.locator(".p2k-figure text").first.evaluate("text => getComputedStyle(text).fill")
        assert ink == tab.locator("article p").first.evaluate("p => getComputedStyle(p).color")
        inks.append(ink)
        tab.locator("[data-md-component=palette] label:visible").click()
    assert inks[0] != inks[1]
