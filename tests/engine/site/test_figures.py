"""The figures to play with, operated on their real pages. What they compute is compared with Python's own."""

import itertools
import json
import re

import numpy as np
import pytest

from paper2kernel import workspace
from paper2kernel.proof import evaluate
from paper2kernel.testing import assert_matches
from paper2kernel.workspace.derivations.flash_attention import attention, complexity, counts
from paper2kernel.workspace.foundations import figures
from paper2kernel.workspace.impl.flash_attention.reference import block_sizes
from paper2kernel.workspace.impl.online_softmax import reference

DOCS = workspace.root() / "docs"
OUTSIDE = """figure => [...figure.querySelectorAll("*")].filter(element => {
    const [inner, outer] = [element, figure].map(each => each.getBoundingClientRect());
    return inner.width && (inner.left < outer.left || inner.right > outer.right);
}).map(element => element.outerHTML.slice(0, 80))"""


def address(site, name):
    (page,) = (file for file in DOCS.rglob("*.md") if f"foundations.figures:figure {name}\n" in file.read_text("utf-8"))
    return (site / page.relative_to(DOCS).with_suffix(".html")).as_uri()


@pytest.fixture
def visit(site, tab):
    """Open a figure's page. At the test's end, nothing may stick out of the figure or widen the page."""

    def visit(name):
        tab.goto(address(site, name))
        opened.append(tab.locator(f"#figure-{name}"))
        return opened[-1]

    opened = []
    yield visit
    for figure in opened:
        assert figure.evaluate(OUTSIDE) == []
        assert tab.evaluate("document.documentElement.scrollWidth") <= 390


def press(figure, name):
    figure.get_by_role("button", name=name, exact=True).press("Enter")


def keys(tab, *names):
    for name in names:
        tab.keyboard.press(name)


def said(figure):
    return " ".join(figure.locator("[role=status]").all_text_contents())


def numbers(cells):
    texts = (text.replace("−", "-").replace("∞", "inf").replace(",", "") for text in cells.all_text_contents())
    return [float(text) for text in texts if text]


def assert_same_in_float32(actual, expected):
    """Each operation rounds as numpy's does, but for exp, which may differ in its last bits."""
    expected = np.array(expected, np.float64)
    assert_matches(np.array(actual, np.float64), expected, 2.0**-22 * np.nan_to_num(np.abs(expected)) + 2.0**-149)


def test_an_unknown_figure_is_named():
    with pytest.raises(ValueError, match=r"no figure 'tile'.*tiles"):
        figures.figure("tile")


def test_without_javascript_each_figure_says_what_it_would_show(site, browser):
    with browser.new_context(java_script_enabled=False, offline=True) as context:
        tab = context.new_page()
        for name, figure in figures.FIGURES.items():
            tab.goto(address(site, name))
            assert figure.fallback in tab.inner_text(f"#figure-{name}")


def test_the_browsers_softmax_is_the_references(visit, tab):
    visit("running")
    rng = np.random.default_rng(0)
    rows = [rng.normal(centre, spread, 6) for centre in (0, 86, -120, 1e6) for spread in (0.1, 3, 10)]
    rows += [[-np.inf, 0, 1], [0, -np.inf, 1], [-np.inf, -np.inf, 2], [-np.inf] * 3, [88, 88, 88], [-3e38, 3e38, 0]]
    script = """x => {
        const { naive, online, normalizer, merge } = p2k.softmax;
        const parts = [...x.keys()].map(cut => merge(normalizer(x.slice(0, cut)), normalizer(x.slice(cut))));
        return [naive(x), online(x), parts.map(state => [state.m, state.d])];
    }"""
    for x in map(np.float32, rows):
        naive, online, merged = tab.evaluate(script, x.tolist())
        with np.errstate(all="ignore"):
            assert_same_in_float32(naive["d"], list(reference.naive_steps(x)))
            assert_same_in_float32(naive["y"], reference.naive_softmax(x))
            assert_same_in_float32(np.transpose([online["m"], online["d"]]), list(reference.online_steps(x)))
            assert_same_in_float32(online["y"], reference.online_softmax(x))
            parts = (map(reference.normalizer, np.split(x, [cut])) for cut in range(len(x)))
            assert_same_in_float32(merged, [reference.merge(*pair) for pair in parts])


def test_stepping_through_ones_own_numbers_overflows_only_the_naive_sum(visit, tab):
    figure, x = visit("running"), np.float32([87, 89, 88.5])
    figure.get_by_label("Inputs").fill("87 89, 88.5")
    assert numbers(figure.locator(".online .y td")) == pytest.approx(reference.online_softmax(x), abs=5e-4)
    assert figure.locator(".naive .y td").all_text_contents() == ["0", "NaN", "0"]

    figure.get_by_label("Step").press("Home")
    assert numbers(figure.locator(".d td")) == []
    keys(tab, "Shift+Tab", "Enter", "Space")  # Next, twice
    m, d = np.transpose(list(reference.online_steps(x))[:2])
    assert numbers(figure.locator(".online .m td")) == list(m)
    assert numbers(figure.locator(".online .d td")) == pytest.approx(d, abs=5e-4)
    assert numbers(figure.locator(".naive .d td")) == pytest.approx([np.exp(87), np.inf], rel=0.01)
    assert re.search("grows to 89. One factor, 0.135,.* overflowed", said(figure))
    keys(tab, "Shift+Tab", "Enter")  # Back
    assert "overflowed" not in said(figure)

    for example, words in {"Overflow": "overflowed", "Underflow": "naive sum is 0", "Masked": "∞ − ∞"}.items():
        figure.get_by_role("button", name=example).click()
        assert words in said(figure)


@pytest.mark.parametrize(
    ("name", "label", "good", "refusals"),
    [
        ("running", "Inputs", "1", {"": "1 to 6", "1 " * 7: "1 to 6", "1 <b>": "“<b>” is not", "1e39": "beyond"}),
        ("merge", "Blocks", "1 |", {"1 2": "2 to 6 blocks", "|" * 6: "2 to 6 blocks", "1 | inf": "“inf” is not"}),
        ("strides", "Rows", "8", dict.fromkeys(["", "0", "9", "2.5", "-1"], "Rows must be a whole number from 1 to 8")),
    ],
)
def test_bad_input_is_explained_and_leaves_the_figure_as_it_was(visit, name, label, good, refusals):
    figure = visit(name)
    field, before = figure.get_by_label(label, exact=True), said(figure)
    for text, message in refusals.items():
        field.fill(text)
        assert message in "".join(figure.locator("[role=alert]").all_text_contents())
        assert (field.get_attribute("aria-invalid"), field.input_value(), said(figure)) == ("true", text, before)
    field.fill(good)
    assert not any(figure.locator("[role=alert]").all_text_contents())


def test_every_order_of_merges_ends_in_the_state_of_the_whole(visit, tab):
    figure = visit("merge")
    figure.get_by_label("Blocks").fill("1, 3 | -inf | | 5 -2 4 | 0.5")
    cards = figure.locator(".tree button:enabled")
    cards.nth(1).press("Enter")
    keys(tab, "Tab", "Space")
    assert cards.last.text_content() == "BC m −∞ d 0"
    keys(tab, "Enter", "Shift+Tab", "Enter")  # the focus is on the new state
    cards.first.click()
    cards.last.click()
    cards.last.click()
    cards.first.click()
    press(figure, "Chain")
    press(figure, "Tree")
    orders = figure.locator(".results td:first-child").all_text_contents()
    assert orders[1:] == ["(A⊕((B⊕C)⊕E))⊕D", "(((A⊕B)⊕C)⊕D)⊕E", "(A⊕B)⊕((C⊕D)⊕E)"]
    press(figure, "Random")
    assert cards.count() == 1

    states = np.reshape(numbers(figure.locator(".results td:not(:first-child)")), (-1, 2))
    assert_same_in_float32(states, [reference.normalizer(np.array([1, 3, 5, -2, 4, 0.5]))] * len(states))
    press(figure, "Start again")
    assert cards.count() == 5


CROSSED = """tree => {
    const frame = tree.getBoundingClientRect(), cards = [...tree.querySelectorAll("button")];
    return [...tree.querySelectorAll("path")].flatMap(path => Array.from({length: 60}, (_, i) => {
        const {x, y} = path.getPointAtLength(path.getTotalLength() * i / 59);
        const [left, top] = [frame.left + x * frame.width / 100, frame.top + y];
        return cards.filter(card => {
            const box = card.getBoundingClientRect();
            return box.left < left && left < box.right && box.top + 1 < top && top < box.bottom - 1;
        }).map(card => card.textContent);
    })).flat();
}"""


def test_no_line_of_the_tree_runs_through_a_state_that_it_does_not_merge(visit):
    figure = visit("merge")
    for name in ["E", "A", "D", "B", "C", "AE", "BD", "ACE"]:
        figure.locator(".tree button:enabled", has_text=re.compile(f"^{name} ")).click()
    assert figure.locator(".results td:first-child").last.text_content() == "(D⊕B)⊕(C⊕(E⊕A))"
    assert figure.locator(".tree").evaluate(CROSSED) == []


@pytest.mark.parametrize("blocks", ["-1000 | -1001 | -1002 | -999 | -998 | -997", "-100000.5 | 1 | 2 | 3 | 1.5e-30"])
def test_a_card_shows_all_of_its_maximum(visit, blocks):
    figure = visit("merge")
    figure.get_by_label("Blocks").fill(blocks)
    cards = figure.locator(".tree button")
    assert [text.split()[2] for text in cards.all_text_contents()] == blocks.replace("-", "−").split(" | ")
    assert cards.evaluate_all(
        "all => all.every(c => c.scrollWidth <= c.clientWidth && c.scrollHeight <= c.clientHeight)"
    )


@pytest.mark.parametrize("inputs", [("100000", "100001"), ("1000.01", "1000.04"), ("1.0001e30", "1.0002e30")])
def test_inputs_that_differ_are_shown_to_differ(visit, inputs):
    figure = visit("running")
    figure.get_by_label("Inputs").fill(" ".join(inputs))
    press(figure, "Back")
    assert tuple(figure.locator(".online .m td").all_text_contents()) == inputs
    assert " − ".join(inputs) in figure.locator(".online .working").text_content()


@pytest.mark.parametrize(("inputs", "wrong"), [("-103, -103.5", 2), ("-80, -110", 1), ("-80, -81", 0)])
def test_a_naive_result_that_underflow_has_made_wrong_is_marked(visit, inputs, wrong):
    figure = visit("running")
    figure.get_by_label("Inputs").fill(inputs)
    assert figure.locator(".naive .y .bad").count() == wrong
    assert ("are wrong" in said(figure)) == bool(wrong)


def counted(figure):
    """The bytes loaded and stored, as the figure's counter shows them."""
    return [int(n.replace(",", "")) for n in re.findall(r"\d[\d,]*", figure.locator(".counter").text_content())]


def test_the_byte_counter_ends_at_the_derived_counts(visit, tab):
    figure, traced = visit("tiles"), tab.evaluate("p2k.traced")
    N, d, block, itemsize = (traced[key] for key in ("N", "d", "block", "itemsize"))
    sizes = {attention.N: N, attention.d: d, counts.B_r: block, counts.B_c: block}

    def derived(*terms):
        return [itemsize * evaluate(term, sizes) for term in terms]

    def with_rereads(term, factors):
        """A tiled product reads a thin factor once for each block, where the derivation counts it once."""
        return derived(term)[0] + itemsize * factors * (N // block - 1) * N * d

    assert sum(counted(figure)) == with_rereads(counts.standard_forward, 3)
    figure.get_by_label("Standard").focus()
    keys(tab, "ArrowRight", "ArrowRight")
    assert counted(figure) == derived(counts.printed_loads, counts.printed_stores)
    keys(tab, "ArrowRight")
    assert counted(figure) == derived(counts.forward_loads, counts.forward_stores)
    keys(tab, "Tab", "ArrowRight")
    assert counted(figure) == derived(counts.dq_loads + counts.dkdv_loads, counts.dq_stores + counts.dkdv_stores)
    keys(tab, "Shift+Tab", "ArrowRight")
    assert sum(counted(figure)) == with_rereads(counts.standard_backward, 5)


def test_every_choice_replays_its_own_trace(visit, tab):
    figure, traces = visit("tiles"), tab.evaluate("JSON.stringify(p2k.traces)")
    traces, blocks = json.loads(traces), tab.evaluate("p2k.traced.N / p2k.traced.block")
    algorithms = ["standard", "chunked", "printed", "flash"]
    for algorithm, direction, mask in itertools.product(algorithms, ["forward", "backward"], ["", " causal"]):
        for value in algorithm, direction, mask:
            figure.locator(f"input[value='{value}']").dispatch_event("click")
        source = "flash" if direction == "backward" and algorithm != "standard" else algorithm
        launches = traces[f"{source} {direction}{mask}"]["launches"]
        accesses = [access for launch in launches for program in launch["programs"] for access in program]
        moved = [sum(4 * a[4] * a[5] for a in accesses if a[0] == kind) for kind in ("load", "store")]
        assert counted(figure) == moved
        assert figure.locator(".trail").count() == len(accesses)
        scores = blocks * (blocks + 1) / 2 if mask and source in ("chunked", "flash") else blocks**2
        assert figure.locator(".made").count() == (0 if (source, direction) == ("standard", "backward") else scores)
        assert figure.evaluate(OUTSIDE) == []


def test_tiles_move_step_by_step_and_by_themselves(visit, tab):
    figure = visit("tiles")
    figure.get_by_label("Fast kernel").check()
    figure.get_by_label("Step").press("Home")
    assert counted(figure) == [0, 0]
    keys(tab, "ArrowRight", "ArrowRight")
    assert "forward_kernel, program 1 of 4: load K[0:32], 2,048 bytes. So far, 4,096." in said(figure)
    assert figure.locator(".chip .memory i").all_text_contents() == ["Q", "K"]

    keys(tab, "End", "ArrowLeft", "ArrowLeft")
    press(figure, "Play")
    tab.wait_for_function("(({value, max}) => value == max)(document.querySelector('#figure-tiles [type=range]'))")
    assert "store Λ[0:32]" in said(figure)
    assert figure.locator("[role=status]").get_attribute("aria-live") == "polite"

    twice = """button => [1, 2].map(() => {
        button.click();
        return [button.textContent, button.closest(".p2k-play").querySelector("[role=status]").ariaLive];
    })"""  # in one go, so that no step can pass in between
    assert figure.get_by_role("button", name="Play").evaluate(twice) == [["Pause", "off"], ["Play", "polite"]]
    assert counted(figure) == [0, 0]  # from the end, it started over


def derived_accesses(N, d, M, backward):
    """B_c, T_c, the two counts, and the theorem's two bounds."""
    B_r, B_c = block_sizes(M, d)
    sizes = {attention.N: N, attention.d: d, complexity.M: M, counts.B_r: B_r, counts.B_c: B_c}
    theorem = complexity.flash_backward_traffic if backward else complexity.flash_traffic
    (low, flash), (_, high) = (bound.args for bound in theorem.statement.args)
    standard = counts.standard_backward if backward else counts.standard_forward
    return [evaluate(term, sizes) for term in (counts.B_c, counts.T_c, standard, flash, low, high)]


def test_the_browsers_counts_are_the_derivations(visit, tab):
    visit("io")
    sizes = [(128, 16, 1024), (256, 48, 1536), (128, 256, 2**20), (512, 96, 24576)]
    for arguments in ((*size, backward) for size in sizes for backward in (False, True)):
        actual = tab.evaluate("sizes => Object.values(p2k.accesses(...sizes))", arguments)
        assert actual == pytest.approx(derived_accesses(*arguments), rel=1e-14)


def test_the_sliders_set_n_d_and_m(visit, tab):
    figure = visit("io")
    figure.get_by_label("N, the length").press("Home")
    keys(tab, "ArrowRight", "Tab", "ArrowLeft", "Tab", "ArrowRight")
    assert numbers(figure.locator(".slider b")) == [256, 48, 65536]
    assert numbers(figure.locator("td")) == derived_accesses(256, 48, 65536, False)[:4]
    assert "One block holds all the keys" in said(figure)

    figure.get_by_label("Backward").check()
    figure.get_by_label("M, elements").press("Home")
    *_, standard, flash = expected = derived_accesses(256, 48, 1024, True)[:4]
    assert numbers(figure.locator("td")) == expected
    assert said(figure) == f"Algorithm 4 moves {flash / standard:.2f} times as much as standard attention."
    assert figure.locator("circle.flash").bounding_box()["y"] < figure.locator("circle.standard").bounding_box()["y"]


def test_each_view_is_pytorchs(visit):
    torch = pytest.importorskip("torch")
    figure = visit("strides")
    for code in figure.locator(".code button").all_text_contents():
        press(figure, code)
        view = eval(code, {"x": torch.arange(24).view(4, 6)})
        fields = figure.locator(".field input").evaluate_all("inputs => inputs.map(input => +input.value)")
        assert fields == [*view.shape, *view.stride(), view.storage_offset()]
        assert numbers(figure.locator(".view .cell")) == view.flatten().tolist()
        fills = figure.locator(".view .cell").evaluate_all("cells => cells.map(c => getComputedStyle(c).background)")
        assert len(set(fills)) == len(view)
        assert ("Contiguous" in said(figure)) == view.is_contiguous()
        assert ("Overlapping" in said(figure)) == (view.unique().numel() < view.numel())


def test_ones_own_strides_are_walked_with_the_arrow_keys(visit, tab):
    figure = visit("strides")
    for label, text in {"Rows": "3", "Columns": "8", "Stride 0": "5", "Stride 1": "2", "Offset": "1"}.items():
        figure.get_by_label(label, exact=True).fill(text)
    view = np.lib.stride_tricks.as_strided(np.arange(40, dtype=np.int8)[1:], (3, 8), (5, 2))
    assert numbers(figure.locator(".view .cell")) == view.flatten().tolist()
    assert f"Out of bounds: {(view >= 24).sum()} of these" in said(figure)
    keys(tab, "Tab", "ArrowDown", "ArrowDown", "ArrowRight")  # from (1, 2), and no further than the last row
    assert f"Entry (2, 3) lies at offset + i · stride₀ + j · stride₁ = 1 + 2 · 5 + 3 · 2 = {view[2, 3]}." in said(
        figure
    )
    assert numbers(figure.locator(".now")) == [view[2, 3]] * 2
