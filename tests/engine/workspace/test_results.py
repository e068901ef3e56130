import pytest

from paper2kernel.checking import inventory, results, store
from paper2kernel.checking.evidence import Evidence
from paper2kernel.layout import scaffold
from paper2kernel.workspace import WorkspaceError

FILE = "tests/demo/test_it.py"
PASSED = Evidence("property", "passed", ("demo.one",), "test_it", FILE, examples=25, device="CPU")


@pytest.fixture
def demo(folder):
    folder.paper("demo", "one", "two")
    folder.write("impl/demo/reference.py", "A = 1\n")
    folder.write("tests/conftest.py", "A = 1\n")
    folder.write(
        FILE,
        """
        from paper2kernel.workspace.impl.demo import reference
        A = 1
        @pytest.mark.claim("demo.one")
        def test_it(): ...
        """,
    )
    return folder


def keep(*evidence):
    store.write("demo", {FILE: store.Checked(fingerprint=store.source_hash(FILE), evidence=list(evidence))})


def labels():
    return [[badge.label for badge in claim.badges] for claim in results.load()[0].claims]


def test_before_any_check_evidence_is_not_run(demo):
    assert labels() == [["property not run"], []]


@pytest.mark.parametrize("edited", [FILE, "impl/demo/reference.py", "tests/conftest.py"])
def test_a_result_is_stale_once_a_source_changes(demo, edited):
    keep(PASSED)
    assert labels() == [["tested"], []]
    demo.edit(edited, "A = 1", "A = 2")
    assert labels() == [["property stale"], []]


def test_new_evidence_shows_as_not_run_and_deleted_evidence_goes(demo):
    keep(PASSED)
    demo.edit(FILE, '"demo.one"', '"demo.one", "demo.two"')
    assert labels() == [["property stale"], ["property not run"]]
    (demo.root / FILE).unlink()
    assert labels() == [[], []]


def test_badges_add_up_passes_but_never_hide_a_skip_or_a_failure(demo):
    on_gpu = Evidence("property", "passed", ("demo.one", "demo.two"), examples=1000, device="GPU", detail="bf16")
    skipped = Evidence("property", "not run", ("demo.one",), reason="needs a GPU")
    keep(PASSED, PASSED, on_gpu, skipped, Evidence("property", "failed", ("demo.two",), reason="wrong\nand more"))
    assert [[(badge.status, badge.detail) for badge in claim.badges] for claim in results.load()[0].claims] == [
        [("passed", "50 examples on CPU; 1,000 examples on GPU; bf16"), ("not run", "needs a GPU")],
        [("failed", "wrong")],
    ]


def test_a_later_paper_can_give_evidence_for_an_earlier_one(demo):
    demo.paper("later")
    demo.write("derivations/later/more.py", '@theorem("demo.two")\ndef two(): ...\n')
    (result,) = results.gather([results.load()[0].paper], {}, [])
    assert [badge.label for badge in result.claims[1].badges] == ["proof not run"]


def test_damaged_results_are_ignored_and_newer_ones_refused(demo):
    demo.write(".paper2kernel/results/demo.json", '{"format": 1, "modu')
    assert labels() == [["property not run"], []]
    demo.write(".paper2kernel/results/demo.json", '{"format": 2}')
    with pytest.raises(WorkspaceError, match="upgrade paper2kernel"):
        results.load()


def test_other_papers_sources_are_not_parsed_for_one_papers_results(demo, monkeypatch):
    """This keeps checking one paper as quick among sixty as alone."""
    for number in range(60):
        scaffold.new_paper(f"paper_{number}")
    looked_at = []
    monkeypatch.setattr(store, "current", lambda file, checked: looked_at.append(file) or [])
    results.gather([inventory.read("demo")], {}, [])
    assert looked_at == [FILE]
