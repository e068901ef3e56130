"""Maths, and the directives that show code, claims and computed content."""

import re
import sys
from html import unescape

import pytest
from markdown import markdown

from paper2kernel.site.page import SiteError

SOURCE = '''import not_installed

LIMIT: int = 3


@decorated
def step(m, x):
    """Its docstring."""
    m_new = max(m, x)  # <b>
    return m_new


class Box:
    def size(self):
        return LIMIT
'''
PLOTS = """from matplotlib.figure import Figure

def plot(label=""):
    figure = Figure()
    figure.set_label(label)
    figure.subplots().plot([0, 1])
    return figure

def both(word): return [f"**{word}**\\n\\n@@ code impl/demo.py LIMIT", plot("A line")]
def nothing(): pass
def broken(): return 1 / 0
"""
COMPARE = "@@ compare impl/demo.py:step impl/demo.py:Box.size\n    "


@pytest.fixture
def render(small):
    (small / "impl/demo.py").write_text(SOURCE)
    (small / "plots.py").write_text(PLOTS)
    yield lambda text: markdown(text, extensions=["admonition", "pymdownx.superfences", "paper2kernel.site.extension"])
    sys.modules.pop("paper2kernel.workspace.plots", None)


def text_of(html):
    return unescape(re.sub(r"<[^>]*>", "", html))


def test_maths_becomes_mathml_untouched_by_markdown(render):
    html = render("So $a_i * b_j * c < d$, and\n\n$$\n\\sum_j x_j\n$$")
    assert "<msub><mi>a</mi><mi>i</mi></msub>" in html
    assert "&lt;</mo>" in html
    assert 'displaystyle="true"' in html
    assert "<em>" not in html
    assert "$" not in html


@pytest.mark.parametrize("text", ["It costs $5 or $6.", r"\$x\$", "`$x$`", "```\n$x$\n@@ nonsense\n```"])
def test_prices_and_code_are_not_maths_or_directives(render, text):
    assert text_of(render(text)).count("$") == 2


def test_a_root_sign_is_held_above_a_short_letter(render):
    assert re.search(r'<msqrt>.*<mspace height="0.8em".*</msqrt>', render(r"$\sqrt{n}$"))


def test_a_formula_may_wrap_between_terms_but_not_inside_brackets(render):
    assert render("$$a = (b + c) + d$$").count("<math") == 3


def test_a_formula_never_wraps_inside_the_name_of_a_gradient(render):
    parts = render("$$" + r"\,".join(["dS_{t,f,c}"] * 7) + "$$").split("</math>")[:-1]
    assert len(parts) > 1 and not any(re.sub("<[^>]*>", "", part).strip().endswith("d") for part in parts)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("LIMIT Box.size", "LIMIT: int = 3\n\ndef size(self):\n    return LIMIT\n"),
        ('step stop="def step"', "@decorated\ndef step(m, x):\n"),
        ("step part=body", "def step(m, x):\n    m_new = max(m, x)  # <b>\n    return m_new\n"),
        ('step start="return m"', "def step(m, x):\n    ...\n    return m_new\n"),
        ("", SOURCE),
    ],
)
def test_code_is_cut_by_name_without_importing_it(render, arguments, expected):
    assert text_of(render(f"@@ code impl/demo.py {arguments}").partition("<pre>")[2].partition("</pre>")[0]) == expected


def test_a_directive_works_inside_an_admonition(render):
    html = render("!!! note\n    Before.\n\n    @@ code impl/demo.py LIMIT\n\n    After.")
    assert re.search(r"Before.*LIMIT.*After.</p>\s*</div>$", html, re.S)


def test_a_comparison_ties_lines_and_symbols(render):
    html = render(COMPARE + "m' = \\max(m, x) :: max( ::\n    y :: return :: return\n    symbol m :: m_new ::")
    tied = [(row, text_of(line)) for row, line in re.findall(r'data-rows="(\d)">    (.*)', html)]
    assert tied == [("1", "m_new = max(m, x)  # <b>"), ("2", "return m_new"), ("2", "return LIMIT")]
    assert re.findall(r'data-symbol="0">(\w+)', html) == ["m", "m", "m_new", "m_new"]


def test_titles_and_claims_stay_text(render):
    for directive in ("citation demo", "papers"):
        assert "A <b>bold</b> *title* for $5 and $x$" in text_of(render(f"@@ {directive}"))
    for directive in ("claims demo", "badge demo.first"):
        text = text_of(render(f"@@ {directive}"))
        assert "a < b, `c` and $d$ <script>" in text
        assert "cited, not checked" in text
        assert "Out of reach." in text


def test_evidence_that_never_ran_is_not_shown_as_a_pass(render, small):
    (small / "tests/demo").mkdir()
    (small / "tests/demo/test_it.py").write_text('@pytest.mark.claim("demo.first")\ndef test_it(): ...')
    assert re.findall(r'p2k-badge ([\w-]+)"[^>]*>([^<]+)', render("@@ claims demo")) == [("not-run", "test not run")]


def test_a_call_inlines_markdown_directives_and_a_figure_in_the_pages_colours(render):
    html = render("@@ call plots:both hello")
    assert re.search(r'<strong>hello</strong>.*LIMIT.*<svg role="img" aria-label="A line"', html, re.S)
    assert "currentColor" in html
    assert "#000000" not in html


@pytest.mark.parametrize(
    ("text", "cure"),
    [
        (r"$\nosuch x$", r"the command \nosuch"),
        (r"$$\begin{aligned} a &= b \end{aligned}$$", "write each row"),
        ("$x^{2$", "braces"),
        ("$x^a^b$", "not valid LaTeX"),
        ("@@ cod impl/demo.py", "the nearest are: code"),
        ("@@ code", "write @@ code PATH"),
        ("@@ code impl/demo.py colour=red", "write @@ code PATH"),
        ('@@ code impl/demo.py start="m', "not closed"),
        ("@@ code impl/demo.py\n    stray", "no indented lines"),
        ("@@ code impl/gone.py", "no file impl/gone.py"),
        ("@@ code impl/demo.py stop", "the nearest are: step"),
        ("@@ code impl/demo.py step start=gone", "no line of impl/demo.py contains 'gone'"),
        (COMPARE + "m :: min( ::", "contains 'min('"),
        (COMPARE + "m :: max(", "one '::' for each"),
        (COMPARE + "m :: max( ::\n    symbol m :: gone ::", "no variable 'gone'"),
        (COMPARE + "m :: max( ::\n    symbol z :: m ::", "z is in no equation"),
        ("@@ badge demo.frist", "the nearest are: demo.first"),
        ("@@ call plot:plot", "no module plot"),
        ("@@ call plots:plot", "add alt="),
        ("@@ call plots:nothing", "returned a NoneType"),
        ("@@ call plots:broken", "ZeroDivisionError"),
        ("@@ asset assets/gone.js", "no file docs/assets/gone.js"),
    ],
)
def test_a_mistake_raises_with_its_cure(render, text, cure):
    with pytest.raises(SiteError, match=re.escape(cure)):
        render(text)
