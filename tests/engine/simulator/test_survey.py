"""The survey of other people's kernels: its record meets the targets, and a sample of it still comes out the same."""

import re
import runpy
from importlib.util import find_spec

import pytest
from hypothesis import settings

from paper2kernel import workspace
from paper2kernel.simulator import simulated_gpu
from paper2kernel.workspace.surveys import bugs, page, running
from paper2kernel.workspace.surveys.catalogue import CASES

RECORD = page.read_record()
INSTALLED = pytest.mark.skipif(not (find_spec("liger_kernel") and find_spec("fla")), reason="needs the dev extra")
SAMPLE = [
    "liger-kernel: GeGLU, backward",
    "liger-kernel: RMS norm, backward",
    "liger-kernel: total variation, backward",
    "liger-kernel: embedding, backward",
    "fla-core: cross-entropy, backward",
    "fla-core: causal attention, backward",
    "liger-kernel: softmax: padding counts as 0",
    "liger-kernel: squared ReLU: the gradient is taken to be contiguous",
    "fla-core: mean pooling: the last chunk counts as full",
]


def chosen(names):
    return [name for name in names if name in SAMPLE or settings.get_current_profile_name() == "deep"]


def statuses(entry):
    """Without the messages, whose numbers may differ in the last digit."""
    return entry | {mode: {name: status for name, (status, _) in entry[mode].items()} for mode in running.MODES}


def test_the_record_is_whole_and_meets_the_targets():
    assert list(RECORD["cases"]) == list(CASES) and list(RECORD["bugs"]) == list(bugs.BY_NAME)
    assert set(SAMPLE) <= {*CASES, *bugs.BY_NAME} and len(CASES) >= 60 and len(bugs.BUGS) >= 25
    right, _, field, equal, _, failed = (count / len(CASES) for count in page.shares().values())
    assert right >= 0.95 and field >= 0.93 and equal >= 0.85 and not failed
    assert all(page.caught(name, "exact") for name in bugs.BY_NAME)


@INSTALLED
@pytest.mark.parametrize("name", chosen(CASES))
def test_a_case_comes_out_as_recorded(name):
    assert statuses(running.survey(name)) == statuses(RECORD["cases"][name])


@INSTALLED
@pytest.mark.parametrize("name", chosen(bugs.BY_NAME))
def test_a_planted_bug_is_caught_as_recorded(name):
    assert statuses(running.plant(name)) == statuses(RECORD["bugs"][name])


@INSTALLED
@pytest.mark.parametrize("document", ["guide/another-kernel.md", "reference/verify-against.md"])
def test_a_pages_code_runs_and_prints_what_the_page_says(document, tmp_path, capsys):
    text = (workspace.root() / "docs" / document).read_text(encoding="utf-8")
    (tmp_path / "page.py").write_text("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), encoding="utf-8")
    with simulated_gpu() as findings:
        runpy.run_path(str(tmp_path / "page.py"))
    printed = capsys.readouterr().out + str(findings)
    quoted = "".join(re.findall(r"```text\n(.*?)```", text, re.DOTALL)).splitlines()
    assert "equal passed" in printed and not [line for line in quoted if line not in printed]
