"""A term's first use shows its glossary entry, and search finds the entries and Triton's names."""

import json
import re

import pytest
from markdown import Markdown

from paper2kernel import workspace
from paper2kernel.site import glossary
from paper2kernel.site.build import build
from paper2kernel.site.page import Build, Page, SiteError

GLOSSARY = """# Glossary

### Tensor

An array, $x_1$ & co. See [a chapter](arrays.md#shapes), [cores](#tensor-core) and [the web](https://example.org/a.md).

### Tensor core

A unit.

### HBM

A memory.

### Query { data-words="query, queries" data-pages="papers/ index.md" }

A vector.

### `tl.load` { #tl-load }

A function.
"""
USE = re.compile(r'<a class="p2k-term" data-term="([^"]*)" href="([^"]*)">(.*?)</a>', re.S)


@pytest.fixture
def docs(small):
    (small / "docs/foundations").mkdir()
    (small / "docs/foundations/glossary.md").write_text(GLOSSARY)
    (small / "docs/foundations/arrays.md").write_text("# Arrays\n\n## Shapes\n")
    return small / "docs"


def marked(docs, html, path="index.md"):
    """The page's HTML, with each linked use in square brackets and without the entries."""
    result = glossary.mark_terms(Page(Build(None, docs), path, Markdown()), html)
    return USE.sub(r"[\3]", result.partition("<template")[0])


@pytest.mark.parametrize(
    "expected",
    [
        "<p>A [tensor], a tensor.</p><p>Tensors.</p>",
        "<ul><li><em>[Tensors]</em> &amp; [queries]<br>in\n\n[HBM]</li></ul>",
        "<p>é𝑥 [tensor\n  cores] and a [tensor]'s core</p>",
        "<p>tensorial, tensor_a, non-tensor, tensor-like, hbm, tl.load</p>",
        '<h2>Tensor</h2><p title="a > tensor"><code>tensor</code> <a href="x"><em>tensor</em></a> [tensor]</p>',
        "<p><math><mi>tensor</mi></math><!-- tensor --><script>a < tensor</script><span>tensor</span> [tensor]</p>",
        '<div role="group"><p>tensor</p></div><div hidden><p>tensor</p></div><td>[tensor]</td>',
        "<details><summary>tensor</summary><p>[tensor] tensor</p></details><p>[tensor]</p>",
        "<p>[tensor]</p><details><p>tensor</p></details>",
        "<div><p><b>tensor</div></i><p>[tensor]</p>",
    ],
)
def test_only_the_first_use_in_running_text_is_linked(docs, expected):
    assert marked(docs, re.sub(r"[][]", "", expected)) == expected


def test_a_word_has_its_sense_only_on_the_pages_named(docs):
    assert marked(docs, "<p>query</p>", "papers/demo/index.md") == "<p>[query]</p>"
    assert marked(docs, "<p>query</p>", "trust.md") == "<p>query</p>"


def test_a_glossary_without_headings_links_nothing(docs):
    (docs / glossary.GLOSSARY).write_text("# Glossary\n\nTensor\n:   An array.\n")
    assert marked(docs, "<p>A tensor.</p>") == "<p>A tensor.</p>"


def test_a_built_page_carries_the_entry_with_links_that_lead_from_there(docs, tmp_path):
    (docs / "papers/demo").mkdir(parents=True)
    (docs / "papers/demo/index.md").write_text("# A tensor\n\n`tensor`, $\\text{tensor}$, and tensors.\n")
    out = build(tmp_path / "site").parent
    html = (out / "papers/demo/index.html").read_text()
    assert USE.findall(html) == [("tensor", "../../foundations/glossary.html#tensor", "tensors")]
    (entry,) = re.findall(r"<template data-term.*?</template>", html, re.S)
    assert "<math" in entry and "&amp; co" in entry
    assert re.findall(r'href="([^"]*)"', entry) == [
        "../../foundations/glossary.html#tensor",
        "../../foundations/arrays.html#shapes",
        "../../foundations/glossary.html#tensor-core",
        "https://example.org/a.md",
    ]
    indexed = json.loads((out / "search/search_index.json").read_text())["docs"]
    assert [each["location"] for each in indexed if "An array" in each["text"]] == ["foundations/glossary.html#tensor"]


def test_a_mistake_in_an_entry_is_blamed_on_the_glossary(docs, tmp_path):
    (docs / glossary.GLOSSARY).write_text(GLOSSARY.replace("x_1", r"\nosuch"))
    with pytest.raises(SiteError, match=r"docs/foundations/glossary\.md:5"):
        build(tmp_path / "site")


def test_each_word_of_our_glossary_has_one_meaning_and_its_pages_exist():
    docs = workspace.root() / "docs"
    entries = glossary.entries(Build(None, docs))
    words = [word for entry in entries for word in entry.spellings()]
    assert len(entries) == (docs / glossary.GLOSSARY).read_text().count("\n### ")
    assert [word for word in words if words.count(word) > 1] == []
    assert [start for entry in entries for start in entry.pages if not any(docs.glob(f"{start}*"))] == []
    assert [entry.title for entry in entries if "{" in entry.title] == []  # attributes that were not understood


def test_no_page_links_a_term_more_than_once_in_the_open_and_once_folded(site):
    pages = {page: [term for term, *_ in USE.findall(page.read_text())] for page in site.rglob("*.html")}
    assert {"kernel", "hbm"} <= set(pages[site / "papers/flash_attention/index.html"])
    assert [page for page, terms in pages.items() if any(terms.count(term) > 2 for term in terms)] == []


@pytest.fixture
def term(site, tab):
    tab.goto((site / "foundations/stack.html").as_uri())
    return tab.locator("a[data-term=hbm]")


def test_pointing_shows_an_entry_whose_links_can_be_reached(tab, term):
    card = tab.get_by_role("tooltip")
    term.hover()
    card.get_by_text("High-bandwidth memory").wait_for()
    tab.locator("h1").hover()
    card.wait_for(state="hidden")
    term.hover()
    card.get_by_role("link", name="the GPU and its memory").click()
    tab.wait_for_url("**/foundations/memory.html#two-memories")


def test_the_keyboard_shows_an_entry_dismisses_it_and_follows_the_link(tab, term):
    term.focus()
    tab.keyboard.press("Shift+Tab")
    tab.keyboard.press("Tab")
    card = tab.locator(f"#{term.get_attribute('aria-describedby')}")
    assert card.is_visible() and "High-bandwidth memory" in card.inner_text()
    tab.keyboard.press("Escape")
    assert card.is_hidden()
    tab.keyboard.press("Enter")
    tab.wait_for_url("**/foundations/glossary.html#hbm")
    assert tab.locator(":target").inner_text() == "HBM"


def test_a_tap_shows_an_entry_that_fits_the_phone_and_a_second_follows_the_link(site, browser):
    with browser.new_context(viewport={"width": 390, "height": 700}, has_touch=True, offline=True) as context:
        tab = context.new_page()
        tab.goto((site / "foundations/stack.html").as_uri())
        card, terms = tab.get_by_role("tooltip"), tab.locator(".p2k-term:visible").all()
        for term, place in zip(terms[:8], ["center", "end"] * 4, strict=True):
            term.evaluate("(term, block) => term.scrollIntoView({ block })", place)
            term.tap()
            box = card.bounding_box()
            assert 0 <= box["x"] <= 390 - box["width"] and 0 <= box["y"] <= 700 - box["height"]
            assert card.locator(".title").get_attribute("href") == term.get_attribute("href")
            tab.touchscreen.tap(2, 300)
            assert card.is_hidden()
        terms[0].tap()
        terms[0].tap()
        tab.wait_for_url("**/foundations/glossary.html#*")


def test_search_opens_at_an_entry_and_finds_tritons_names_in_listings(site, tab):
    tab.goto((site / "index.html").as_uri())
    tab.click(".md-header label[for=__search].md-header__button")
    triton = {name: f"tl-{name}" for name in ("program_id", "arange", "cdiv", "constexpr")}
    for query, anchor in (triton | {"tl.load": "tl-load", "mantissa": "mantissa"}).items():
        tab.locator(".md-search__input").fill("")
        tab.locator(".md-search__input").press_sequentially(query)
        hit = f".md-search-result__link[href*='glossary.html'][href$='#{anchor}']"
        tab.locator(hit).wait_for()
        if query in triton:
            tab.locator(f".md-search-result__link[href*='h={query}']:not([href*=glossary])").first.wait_for()
