"""The code of the foundation chapters, and the numbers that their prose quotes."""

import doctest
import json
import re
from itertools import groupby
from urllib.parse import urljoin

import numpy as np
import pytest
from hypothesis.errors import NoSuchExample

from paper2kernel import workspace
from paper2kernel.site import glossary
from paper2kernel.site.page import Build
from paper2kernel.testing import assert_matches
from paper2kernel.workspace.foundations import arrays, backpropagation, reading, roofline, sentence, training
from paper2kernel.workspace.impl.online_softmax import reference

DOCS = workspace.root() / "docs"
SESSION = re.compile(r"^( *)```pycon\n(.*?)^\1```", re.M | re.S)
WITH_SESSIONS = [
    page
    for page in [*sorted(DOCS.glob("foundations/*.md")), DOCS / "papers/index.md"]
    if SESSION.search(page.read_text())
]
CHAPTERS = re.findall(r"^\| \d+ \| \[.*\]\((.*)\.md\)", (DOCS / "foundations/index.md").read_text(), re.M)

rng = np.random.default_rng(0)
Q, K, V, dO = (rng.normal(size=shape) for shape in [(5, 3), (7, 3), (7, 2), (5, 2)])


@pytest.fixture
def torch():
    """PyTorch, with launches going to the simulator."""
    pytest.importorskip("triton")
    from paper2kernel.simulator import simulate

    with simulate():
        yield pytest.importorskip("torch")


def run_sessions(page):
    """Run a page's `>>>` examples in one namespace, require the answers that it prints, and return the namespace."""
    text = "\n".join(session for _, session in SESSION.findall(page.read_text()))
    if "import torch" in text:
        pytest.importorskip("torch")
    test, report = doctest.DocTestParser().get_doctest(text, {}, page.name, str(page), 0), []
    with np.errstate(over="ignore", invalid="ignore"):
        result = doctest.DocTestRunner(verbose=False).run(test, out=report.append, clear_globs=False)
    assert result.attempted
    assert not result.failed, "".join(report)
    return test.globs


@pytest.mark.parametrize("page", WITH_SESSIONS, ids=lambda page: page.stem)
def test_python_answers_as_the_page_says(page):
    run_sessions(page)


def test_the_sentence_is_attention_in_both_chapters():
    session = run_sessions(DOCS / "foundations/numpy.md")
    assert_matches([session[name] for name in "QKV"], [sentence.Q, sentence.K, sentence.V])
    assert_matches(sentence.weights(causal=False), reference.softmax(session["S"] * 1.0))
    assert_matches(
        sentence.weights(causal=True), reference.softmax(np.where(session["visible"], session["S"], -np.inf))
    )


def test_the_tables_follow_bank_from_its_scores_to_its_output():
    def bold(table):
        return re.findall(r"\*\*(.*?)\*\*", table)

    assert bold(sentence.scores_table()) == ["0", "3", "1", "2"]
    assert bold(sentence.softmax_table()) == ["0.032", "0.644", "0.087", "0.237"]
    assert bold(sentence.softmax_table(causal="yes")) == ["0.042", "0.844", "0.114", "0.000"]
    assert bold(sentence.average_table()) == ["(3.46, 0.17)"]


def test_training_follows_the_slope_of_the_loss_to_the_price():
    states = list(training.train(x=2, y=6, rate=0.1, steps=12))
    assert states[0] == (0, 0, 36, -24)
    for w, _, _, gradient in states:
        slope = backpropagation.numeric_gradient(lambda w: (w[0] * 2 - 6) ** 2, np.array([w]))
        assert gradient == pytest.approx(slope[0], abs=1e-6)
    assert states[-1][0] == pytest.approx(3)


@pytest.mark.parametrize("form", [arrays.attention_by_loops, arrays.attention_by_arrays, arrays.attention_by_indices])
def test_each_form_of_attention_is_attention(form):
    assert_matches(form(Q, K, V), reference.softmax(Q @ K.T) @ V)


def test_the_causal_mask_is_the_lower_triangle():
    assert (arrays.causal_mask(3, 5) == np.tri(3, 5)).all()


def test_the_roofline_puts_each_kernel_where_the_chapter_says():
    ridge = roofline.PEAK / roofline.BANDWIDTH
    assert ridge == 156
    assert roofline.addition(100).intensity == 1 / 6
    assert roofline.addition(10**9).seconds == 3e-3
    assert 31 < roofline.standard_attention(4096, 64).intensity < roofline.standard_attention(10**6, 64).intensity < 32
    product = roofline.matrix_product(4096, 4096, 4096)
    assert product.intensity > ridge
    assert product.seconds == product.operations / roofline.PEAK


def test_both_backward_passes_equal_the_numeric_gradients():
    def loss(Q, K, V):
        return (backpropagation.forward(Q, K, V)[0] * dO).sum()

    expected = (
        backpropagation.numeric_gradient(lambda X: loss(X, K, V), Q),
        backpropagation.numeric_gradient(lambda X: loss(Q, X, V), K),
        backpropagation.numeric_gradient(lambda X: loss(Q, K, X), V),
    )
    stored = backpropagation.backward(Q, K, V, backpropagation.forward(Q, K, V)[1], dO)
    for actual, numeric in zip(stored, expected, strict=True):
        np.testing.assert_allclose(actual, numeric, rtol=1e-5)
    assert_matches(backpropagation.recomputing_backward(Q, K, V, dO, block=3), stored)


def test_the_search_refutes_the_bound_for_algorithm_2_only():
    assert reading.counterexample(reference.safe_steps) == [0, 1]
    with pytest.raises(NoSuchExample):
        reading.counterexample(reference.online_steps)


def test_the_vector_addition_example_prints_the_sum(torch, capsys):
    page = (DOCS / "foundations/vector-addition.md").read_text()
    exec(re.search(r"```python\n(.*?)```", page, re.S)[1], {})
    assert capsys.readouterr().out == f"{torch.arange(1.0, 11.0)}\n"


def test_the_row_sums_are_those_of_the_table(torch):
    from paper2kernel.workspace.foundations.row_sums import row_sums

    assert row_sums(torch.arange(1.0, 13.0).reshape(2, 6), block=4).tolist() == [21, 57]


def test_pytorch_accepts_our_gradient_of_a_product(torch):
    from paper2kernel.workspace.foundations.own_gradient import Product

    assert torch.autograd.gradcheck(Product.apply, [torch.tensor(X, requires_grad=True) for X in (Q, K.T)])


def test_fused_and_unfused_softmax_are_softmax(torch):
    from paper2kernel.workspace.foundations.row_softmax import fused_softmax, unfused_softmax

    x = torch.tensor(rng.normal(size=(3, 21)) - 200, dtype=torch.float32)
    torch.testing.assert_close(fused_softmax(x), x.softmax(1))
    torch.testing.assert_close(unfused_softmax(x), x.softmax(1))


def test_the_copy_kernel_reads_each_view_in_the_table(torch):
    from paper2kernel.workspace.foundations.strides import contiguous

    page = (DOCS / "foundations/strides.md").read_text()
    rows = re.findall(r"^\| `(x.*)` \| (\(.*\)) \| (\(.*\)) \| (\d+) \|$", page, re.M)
    assert len(rows) == 5
    for expression, shape, strides, offset in rows:
        view = eval(expression, {"x": torch.arange(12.0).reshape(3, 4)})
        assert (str(tuple(view.shape)), str(view.stride()), str(view.storage_offset())) == (shape, strides, offset)
        assert torch.equal(contiguous(view, block=2), view)


def test_both_block_products_are_the_product(torch):
    from paper2kernel.workspace.foundations.matmul import blocked_matmul, matmul

    A, B = rng.normal(size=(19, 37)), rng.normal(size=(37, 21))
    assert_matches(blocked_matmul(A, B, 16), A @ B)
    C = matmul(torch.tensor(A).float(), torch.tensor(B).float(), block=16)
    np.testing.assert_allclose(C, A @ B, atol=1e-4)


def test_the_stored_ptx_is_what_the_compiler_makes():
    pytest.importorskip("triton")
    from paper2kernel.workspace.foundations import ptx

    stored, fresh = json.loads(ptx.STORED.read_text()), ptx.compile_softmax()
    if stored["triton"] != fresh["triton"]:
        pytest.skip(f"the listing is Triton {stored['triton']}'s")
    assert stored == fresh


def test_the_footer_leads_from_the_home_page_through_the_chapters_to_the_backward_pass(site):
    path = ["index.html"]
    while path[-1] != "papers/flash_attention/backward.html":
        following = re.search(
            r'href="([^"]*)" class="md-footer__link md-footer__link--next', (site / path[-1]).read_text()
        )
        path.append(urljoin(path[-1], following[1]))
    assert path[: len(CHAPTERS) + 3] == [
        "index.html",
        *(f"foundations/{name}.html" for name in ["index", *CHAPTERS]),
        "papers/index.html",
    ]
    papers = [folder for folder, _ in groupby(page.split("/")[1] for page in path[len(CHAPTERS) + 3 :])]
    assert papers == ["online_softmax", "memory_efficient_attention", "flash_attention"]
    on_the_home_page = re.findall(r"^\d\. \*\*\[.*\]\((.*)\.md\)", (DOCS / "index.md").read_text(), re.M)
    places = [path.index(f"{page}.html") for page in on_the_home_page]
    assert places == sorted(places) and places[-1] == len(path) - 1


def test_no_chapter_uses_a_term_of_the_glossary_before_one_introduces_it_in_bold(site):
    entries, known = glossary.entries(Build(None, DOCS)), {"chain-rule"}  # which the home page asks for
    for chapter in CHAPTERS:
        html = (site / f"foundations/{chapter}.html").read_text()
        bold = {
            " ".join(re.sub("<.*?>", "", text).split()) for text in re.findall("<strong>(.*?)</strong>", html, re.S)
        }
        known |= {entry.anchor for entry in entries if bold & {entry.title.lower(), *entry.spellings()}}
        used = set(re.findall(r'<template data-term="(.*?)"', html))
        assert used and used - known == set(), chapter
