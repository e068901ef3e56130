"""Every planted bug still applies to the source, and is caught by the layers that its page names."""

import pytest

from paper2kernel.workspace.planted.catalogue import BY_NAME, Bug, softmax
from paper2kernel.workspace.planted.page import read_record
from paper2kernel.workspace.planted.planting import cases_of, fails_its_test, first_failure, planted

pytest.importorskip("triton")
AGAIN = "if that is as it should be, run: python -m paper2kernel.workspace.planted.survey"


@pytest.mark.parametrize("name", BY_NAME)
def test_the_bug_is_caught(name):
    bug = BY_NAME[name]
    with planted(bug):
        case, report = first_failure(cases_of(bug.look))
    if bug.test:
        assert case is None, f"the exact check now sees it, in {case}; {AGAIN}"
        assert fails_its_test(bug), f"it survives {bug.test}"
    else:
        assert case, "it survives the exact check"
        assert report.failed == read_record()[name]["caught_by"], AGAIN


def test_the_record_covers_the_catalogue():
    assert list(read_record()) == list(BY_NAME), AGAIN
    assert len(BY_NAME) >= 30 and all(entry["caught_by"] for entry in read_record().values())
    assert [name for name, entry in read_record().items() if "smallest" not in entry] == []


def test_planting_itself_breaks_nothing_and_leaves_nothing_behind():
    bug = BY_NAME["The maximum starts at 0"]
    with planted(Bug("no change", bug.file, bug.old, bug.old, bug.look)):
        assert cases_of(bug.look)[0].verify()
    with planted(bug):
        assert not cases_of(bug.look)[0].verify()
    assert cases_of(bug.look)[0].verify()


def test_a_bug_that_no_longer_applies_is_an_error():
    with pytest.raises(AssertionError, match="0 times"):
        planted(Bug("stale", "online_softmax/printed.py", "no such text", "", softmax()))
