"""A claim is "measured" only if the newest record's figures meet its condition."""

import dataclasses
import shutil
import subprocess
import sys

import pytest

from paper2kernel import workspace
from paper2kernel.bench import records
from paper2kernel.bench.records import Record, Row
from paper2kernel.checking import results, summary
from paper2kernel.layout.fingerprint import fingerprint
from paper2kernel.workspace import WorkspaceError

PAPER = 'format = 1\ntitle = "T"\nauthors = ["A"]\nyear = 2020\n[[claims]]\nid = "fast"\nplace = "1"\nstatement = "S"\n'
CONDITION = '''
from paper2kernel.bench.conditions import condition

@condition("demo.fast", above=1.5)
def faster(record):
    """The least speed-up."""
    return min(row.ratio("ours", "peer") for row in record.rows) if record.gpu == "Card" else None
'''
OURS = {claim: record for record in records.newest().values() for claim in record.claims}


def rows(ours):
    return [Row({"N": 1}, "gpu_seconds", 0, {"ours": [ours], "peer": [2.0]})]


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setattr(workspace, "__path__", [str(tmp_path)])
    (tmp_path / "benchmarks").mkdir()
    return tmp_path


@pytest.fixture
def judged(root):
    def judged(rows, condition=CONDITION, **changes):
        for file, text in {"papers/demo/paper.toml": PAPER, "benchmarks/conditions/suite.py": condition}.items():
            (root / file).parent.mkdir(parents=True, exist_ok=True)
            (root / file).write_text(text)
        if rows is not None:
            record = Record(1, "suite", ["demo.fast"], "2026-01-02", "Card", {}, [], fingerprint(), rows)
            records.write(dataclasses.replace(record, **changes), records.folder())
        return results.load()

    return judged


@pytest.mark.parametrize(
    ("rows", "changes", "label", "says"),
    [
        (rows(1.0), {}, "measured", "Card, 2026-01-02. The least speed-up: 2, which is above 1.5"),
        (rows(100.0), {}, "measurement failed", "The least speed-up: 0.02, and must be above 1.5"),
        (rows(100.0), {"fingerprint": "other"}, "measurement failed", "its source has changed"),
        (rows(100.0), {"claims": []}, "measurement failed", "0.02"),
        (rows(float("nan")), {}, "measurement failed", "nan"),
        (rows(1.0), {"fingerprint": "other"}, "measurement stale", "its source has changed"),
        (rows(100.0), {"gpu": "Other"}, "measurement not run", "no bearing"),
        ([], {}, "measurement failed", "the record does not give it"),
        (None, {}, "measurement not run", "`paper2kernel bench suite` makes one"),
        (rows(100.0), {"condition": ""}, "measured, no condition checked", "Card, 2026-01-02"),
        ([], {"condition": ""}, "measurement not run", "holds no figures"),
    ],
)
def test_the_badge_follows_the_figures(judged, rows, changes, label, says):
    checked = judged(rows, **changes)
    (badge,) = checked[0].claims[0].badges
    assert badge.label == label and says in badge.detail
    assert bool(summary.failures(checked)) == (label == "measurement failed")


def test_a_condition_for_a_misspelt_claim_fails(judged):
    (failure,) = summary.failures(judged(rows(1.0), CONDITION.replace("demo.fast", "demo.fats")))
    assert failure.where == "benchmarks/conditions/suite.py:4" and "did you mean 'fast'" in failure.reason


def test_a_condition_needs_a_bound(judged):
    with pytest.raises(WorkspaceError, match=r"suite\.py cannot be run: .* needs `above=` or `below=`"):
        judged(rows(1.0), CONDITION.replace(", above=1.5", ""))


@pytest.mark.parametrize("claim", OURS)
def test_each_of_our_claims_has_a_condition_that_holds_and_that_can_fail(root, claim):
    for part in ("papers", "benchmarks/conditions"):
        shutil.copytree(workspace.BUNDLED / part, root / part)

    def evidence(time, rows):
        fresh = dataclasses.replace(OURS[claim], time=time, sources=[], fingerprint=fingerprint(), rows=rows)
        records.write(fresh, records.folder())
        return [(each.status, each.caveats) for each in results.measurements() if each.claims == (claim,)]

    def worsened(row, name):
        """A hundred times worse; and worse still on longer inputs, and where there is less to do."""
        factor = 100 * row.shape.get("N", 1) / row.shape.get("density", 1) ** 2
        return dataclasses.replace(row, samples=row.samples | {name: [factor * x for x in row.samples[name]]})

    assert set(evidence("2026-01-01", OURS[claim].rows)) == {("passed", ())}
    ours = sorted({name for row in OURS[claim].rows for name in row.samples if name.startswith("ours")})
    outcomes = (
        evidence(f"{2030 + n}-01-01", [worsened(row, name) if row.ran(name) else row for row in OURS[claim].rows])
        for n, name in enumerate(ours)
    )
    assert any(("failed", ()) in outcome for outcome in outcomes)


def test_our_conditions_need_no_torch():
    program = (
        "import pathlib, runpy, sys; "
        "[runpy.run_path(str(file)) for file in pathlib.Path('benchmarks/conditions').glob('*.py')]; "
        "assert 'paper2kernel.bench.conditions' in sys.modules and 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], cwd=workspace.BUNDLED, check=True)
