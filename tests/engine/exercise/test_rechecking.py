"""A reader's change to one of the site's theorems."""

import pytest

from paper2kernel.exercise.rechecking import passage, recheck
from paper2kernel.exercise.verdict import Finding

ID = "online_softmax.normalizer.running_sum"


@pytest.mark.parametrize(
    ("old", "new", "finding", "says"),
    [
        ("", "", Finding.PASSED, "Proved for every size: 5 steps"),
        ("factor + term", "factor - term", Finding.UNPROVED, "is false"),
        ("j >= 1", "j >= 2", Finding.PASSED, "your own statement, and not the page's"),
        ("def running_sum", "def other", Finding.RULE, "keep its name"),
        ("by=d", "by=unknown", Finding.CRASH, "NameError"),
        ("by=d)", "by=d", Finding.SYNTAX, "normalizer.py:"),
    ],
)
def test_a_change_gets_its_verdict(old, new, finding, says, tmp_path):
    verdict = recheck(ID, passage(ID).text.replace(old, new), tmp_path)
    assert verdict.finding == finding and says in verdict.report, verdict.report


def test_a_report_counts_lines_as_the_editor_does(tmp_path):
    line, text = passage(ID)
    line += text[: text.index("factor + term")].count("\n")
    assert f"normalizer.py:{line} " in recheck(ID, text.replace("factor + term", "factor - term", 1), tmp_path).report


def test_a_lemma_of_the_engine_can_be_checked_too(tmp_path):
    assert recheck("lemmas.swap_sums", passage("lemmas.swap_sums").text, tmp_path).finding == Finding.PASSED
