"""Theorems on a page: their steps, and badges and a graph that follow the stored results."""

import re
import subprocess
import sys
from dataclasses import replace

import pytest
from markdown import markdown

from paper2kernel import workspace
from paper2kernel.checking.evidence import Evidence
from paper2kernel.proof import Array, ForAll, Size, Sum, exp, indices, loop
from paper2kernel.site import theorems
from paper2kernel.site.formulas import headline
from paper2kernel.site.page import SiteError
from paper2kernel.workspace.derivations.linear_attention.gradients import gradient_v
from paper2kernel.workspace.derivations.online_softmax import normalizer

DERIVATION = '''from paper2kernel.proof import Eq, Real, erratum, theorem

x = Real("x")

@theorem("demo.first", Eq(x + x, 2 * x))
def double(proof):
    """Twice <x>."""
    proof.conclude("Count them.")

@theorem("demo.first", Eq(x + x + x, 3 * x))
def triple(proof):
    proof.equals(2 * x + x, "Two of them.", by=double)
    proof.equals(3 * x, "And one more.")

slip = erratum("demo.first", Eq(x + x, x), correction=double, description="A slip.")
'''


def render(text):
    return markdown(text, extensions=["paper2kernel.site.extension"])


def step_numbers(html):
    html = re.sub(r"<summary>These steps, entry by entry.*?</details>", "", html)
    return [int(number) for number in re.findall(r'data-step="(\d+)"', html)]


def test_steps_can_be_shown_in_parts():
    name = "online_softmax.running_sum"
    whole = step_numbers(render(f"@@ theorem {name}"))
    parts = render(f"@@ theorem {name} proof=none\n\n@@ steps {name} 1\n\n@@ steps {name} 2-3\n\n@@ steps {name} 4-")
    assert step_numbers(parts) == whole == list(range(1, len(whole) + 1))


def test_a_box_that_says_proved_leads_to_its_steps():
    name = "online_softmax.running_sum"
    whole, box = step_numbers(render(f"@@ theorem {name}")), f"@@ theorem {name} proof=none"
    assert step_numbers(render(box)) == whole
    assert step_numbers(render(f"{box}\n\n@@ steps {name} 1")) == [*whole, 1]
    placed = render(f"{box}\n\n@@ steps {name} 1-")
    assert f'id="{re.search(r"Its proof is <a href=.#([^>]+).>", placed)[1]}"' in placed


def test_matrices_are_shown_with_their_entries_folded():
    def plain(html):
        return re.sub(r"<[^>]+>|\s", "", html)

    shown, entries = render("@@ theorem flash_attention.gradients.gradient_v").split("<details>")[:2]
    assert "∂ϕ∂V=dV=P⊤dO" in plain(shown)
    assert "∂ϕ∂Vj,c=dVj,cgiven0≤j<N" in plain(entries).replace("&lt;", "<")
    shown, entries = render("@@ definition flash_attention.gradients.dS").split("<details>")
    assert (plain(shown), plain(entries)) == ("dS=P∘(dP−D)", "EntrybyentrydSi,j=Pi,j(dPi,j−Di)")


def test_each_erratum_has_its_own_title_and_anchor():
    html = markdown("@@ errata", extensions=["attr_list", "paper2kernel.site.extension"])
    headings = re.findall(r'<h2 id="([^"]+)">([^<]+)</h2>', html)
    assert re.findall(r'<a href="#([^"]+)">([^<]+)</a>', html.partition("</dl>")[0]) == headings
    assert len(dict(headings)) == len(set(dict(headings).values())) == html.count("p2k-box erratum") >= 12
    assert dict(headings)["flash_attention.erratum_key_gradient"] == "dK has its factors in the wrong order"


def test_a_link_to_an_erratum_lands_on_it():
    html = markdown("@@ errata", extensions=["attr_list", "paper2kernel.site.extension"])
    pages = (file.read_text(encoding="utf-8") for file in (workspace.root() / "docs").rglob("*.md"))
    anchors = {anchor for text in pages for anchor in re.findall(r"errata\.md#(\w+\.[\w.]+)", text)}
    assert anchors and all(f'id="{anchor}"' in html for anchor in anchors)


@pytest.mark.parametrize(
    ("text", "cure"),
    [
        ("@@ theorem online_softmax.runing_sum", "the nearest are: online_softmax.running_sum"),
        ("@@ theorem softmax.running_sum", "no paper 'softmax'"),
        ("@@ theorem online_softmax.running_sum proof=hidden", "the nearest are"),
        ("@@ steps online_softmax.running_sum 2-99", "the proof has steps 1-"),
        ("@@ steps online_softmax.running_sum first", "the proof has steps 1-"),
        ("@@ erratum online_softmax.running_sum", "no erratum"),
        ("@@ definition online_softmax.normalizer.dd", "the nearest are: d"),
        ("@@ definition online_softmax.d", "no module of derivations"),
    ],
)
def test_a_mistake_raises_with_its_cure(text, cure):
    with pytest.raises(SiteError, match=re.escape(cure)):
        render(text)


def test_a_name_that_two_modules_use_needs_its_module(monkeypatch):
    twin = replace(normalizer.rescale, module="derivations.online_softmax.other")
    monkeypatch.setattr(theorems, "declared", lambda build, slug: [normalizer.rescale, twin])
    with pytest.raises(SiteError, match=r"write one of online_softmax\.normalizer\.rescale, "):
        render("@@ theorem online_softmax.rescale")
    assert 'id="online_softmax.other.rescale"' in render("@@ theorem online_softmax.other.rescale")


def test_a_box_shows_what_its_proof_assumes_and_any_warning(monkeypatch):
    name, (j, k) = "online_softmax.running_sum", indices("j k")
    total = Sum(j, 0, Size("N"), Array("x")[j] ** 4) + 1
    state = loop("s", j, start=0, step=lambda s: s[j] + 1 / total)
    doubtful = replace(normalizer.running_sum, statement=exp(state[j]) > 0, given=(j >= 0, ForAll(k, 1, j, k < 0)))
    doubtful = doubtful.with_proof(lambda proof: proof.conclude("Plain."))
    assert "has a value" not in render(f"@@ theorem {name}")

    checked = doubtful.check()
    result = Evidence("proof", "passed", (), warnings=(*checked["assumes"], *checked["warnings"]))
    monkeypatch.setattr(theorems, "declared", lambda build, slug: [doubtful])
    monkeypatch.setattr(theorems, "stored", lambda build: {doubtful.id: result})
    given, missing, warning = re.findall(r'<p class="p2k-given">(.*?)</p>', render(f"@@ theorem {name}"))
    assert re.search(r"every\spass\sof.*<mi>s</mi>.*has\sa\svalue", given)
    assert "which is needed to divide" in missing
    assert "only empty cases were found to meet the hypotheses" in warning


def test_badges_and_the_graph_follow_the_last_check(small):
    def run(command):
        arguments = [sys.executable, "-m", "paper2kernel", command]
        return subprocess.run(arguments, cwd=small, capture_output=True, check=False).returncode

    def built():
        assert run("site") == 0
        html = (small / "site/index.html").read_text()
        return html, re.findall(r"p2k-badge[^>]*>([^<]+)", html)

    (small / "derivations/demo").mkdir()
    derivation = small / "derivations/demo/sums.py"
    derivation.write_text(DERIVATION)
    (small / "docs/index.md").write_text("# Home\n\n@@ theorem demo.triple\n\n@@ errata\n\n@@ graph\n")
    (small / "docs/rest.md").write_text("# The rest\n\n@@ theorems demo\n")

    assert run("check") == 0
    html, badges = built()
    assert badges == ["proved", "refuted as printed", "proved"]
    assert "demo.sums.triple uses demo.sums.double" in html
    assert '<a href="rest.html#demo.sums.double">' in html
    assert re.search(r"behind these numbers</summary><code>[^<]*x\s=", html)
    assert re.search(r'<h2 id="demo.first">[^<:]+: [^<]+<', html)  # a claim with no title
    assert "Twice &lt;x&gt;." in (small / "site/rest.html").read_text()

    derivation.write_text(DERIVATION.replace("3 * x", "4 * x"))
    assert built()[1] == ["proof stale", "erratum stale", "proof stale"]
    assert run("check") == 1
    assert built()[1] == ["proof failed", "refuted as printed", "proved"]


def test_a_matrix_that_is_defined_by_rows_is_not_equated_with_one_row():
    assert headline(gradient_v) == r"\frac{\partial \phi}{\partial V} = dV"
