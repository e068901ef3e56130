import dataclasses
import json

import pytest

from paper2kernel.bench import records
from paper2kernel.bench.records import Record, Row
from paper2kernel.layout.fingerprint import fingerprint
from paper2kernel.workspace import WorkspaceError

SOURCE = "paper2kernel.workspace.impl.hardware"
ROWS = [
    Row({"N": 8, "causal": True}, "gpu_seconds", 64, {"ours": [1.0, 2.0, 1.0], "peer": [2.0, 4.0, 9.0]}),
    Row({"N": 1, "causal": False}, "gpu_seconds", 1, {"ours": [1.0], "peer": [8.0]}, {"ours": 1e-3}),
    Row({"N": 9, "causal": False}, "bytes", 0, {"ours": [5]}, absent={"peer": "out of memory"}),
]


@pytest.fixture
def record(tmp_path, monkeypatch):
    monkeypatch.setattr(records, "folder", lambda: tmp_path)
    return Record(1, "suite", ["a.speed"], "2026-01-02T03:04:05+00:00", "Card", {}, [SOURCE], fingerprint(SOURCE), ROWS)


def test_a_record_reads_back_whole_and_overwrites_nothing(record, tmp_path):
    other = dataclasses.replace(record, gpu="Other")
    paths = [records.write(each, tmp_path) for each in (record, other)]
    assert [records.read(path) for path in paths] == [record, other]
    assert records.read(paths[0]).rows[0].shape["causal"] is True


def test_only_the_newest_record_of_a_suite_is_evidence(record, tmp_path):
    records.write(dataclasses.replace(record, time="2027-01-01T00:00:00+00:00", gpu="Newer"), tmp_path)
    records.write(record, tmp_path)
    assert records.measurements() == [("a.speed", "passed", "Newer, 2027-01-01")]


@pytest.mark.parametrize("change", [{"fingerprint": "0" * 16}, {"sources": ["paper2kernel.workspace.impl.gone"]}])
def test_a_record_of_other_code_is_stale(record, tmp_path, change):
    records.write(dataclasses.replace(record, **change), tmp_path)
    assert [measurement.status for measurement in records.measurements()] == ["stale"]


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda fields: json.dumps(fields | {"format": 3}), "format 3"),
        (lambda fields: json.dumps(fields | {"rows": [{}]}), r"rows\.0\.shape"),
        (lambda fields: json.dumps(fields)[:40], "not a benchmark record"),
        (lambda fields: "[]", "format None"),
    ],
)
def test_a_damaged_record_is_named_with_its_fault(record, tmp_path, edit, cause):
    path = records.write(record, tmp_path)
    path.write_text(edit(json.loads(path.read_text())))
    with pytest.raises(WorkspaceError, match=f"{path.name}.*{cause}"):
        records.newest()


def test_ratios_are_medians_within_a_shape_and_geometric_means_across():
    assert ROWS[0].ratio("ours", "peer") == 2
    assert records.mean_ratio(ROWS, "ours", "peer") == pytest.approx(4)
