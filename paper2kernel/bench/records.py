"""Benchmark records: a JSON file for each run of a suite, in `benchmarks/records/`."""

import itertools
import json
import re
import statistics
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

from paper2kernel import workspace
from paper2kernel.layout import limits
from paper2kernel.layout.fingerprint import fingerprint
from paper2kernel.workspace import WorkspaceError

from . import freshness

FORMAT = 2  # format 1 lacks `steps`, `card` and `host_code`

Shape = Mapping[str, Any]  # such as {"N": 1024, "causal": True}
Unit = Literal["gpu_seconds", "host_seconds", "bytes"]
Status = Literal["passed", "stale", "not run"]

_STATUS: dict[str, Status] = {"fresh": "passed", "stale": "stale", "unknown": "not run"}


@dataclass(frozen=True)
class Row:
    """Every contestant's figures on one shape. Lower is better."""

    shape: Shape
    unit: Unit
    work: float  # floating-point operations, or bytes moved; 0 where no rate makes sense
    samples: dict[str, list[float]]  # one figure for each round
    errors: dict[str, float] = field(default_factory=dict)  # relative to float64
    absent: dict[str, str] = field(default_factory=dict)  # why a contestant has no figures
    steps: dict[str, list[str]] = field(default_factory=dict)  # what ours asked of the GPU; see `steps.Steps.take`

    def ran(self, *names: str) -> bool:
        """Whether all of these contestants have figures."""
        return all(name in self.samples for name in names)

    def median(self, name: str) -> float:
        return statistics.median(self.samples[name])

    def ratios(self, name: str, peer: str) -> list[float]:
        """How many times better `name` did than `peer`, round by round."""
        return [theirs / ours for ours, theirs in zip(self.samples[name], self.samples[peer], strict=True)]

    def ratio(self, name: str, peer: str) -> float:
        return statistics.median(self.ratios(name, peer))


@dataclass(frozen=True)
class Record:
    """One run of one suite."""

    format: int
    suite: str
    claims: list[str]
    time: str  # UTC, ISO 8601
    gpu: str
    versions: dict[str, str]
    sources: list[str]  # the modules that `fingerprint` hashed
    fingerprint: str
    rows: list[Row]
    card: dict[str, int | str] = field(default_factory=dict)  # the GPU's properties, for a rehearsal
    host_code: list[str] = field(default_factory=list)  # hashes of the functions whose time on the host was measured

    @property
    def freshness(self) -> freshness.Freshness:
        """Whether the code would still do what was measured."""
        return freshness.of([self])[0]

    @property
    def stale(self) -> bool:
        """Whether what ran is known to have changed since."""
        return self.freshness.state == "stale"

    def where(self, **shape: object) -> list[Row]:
        """The rows whose shapes have these values. They are compared as text, which is what a page passes."""
        return [row for row in self.rows if all(str(row.shape.get(key)) == str(value) for key, value in shape.items())]


class Measurement(NamedTuple):
    """How fresh a record that bears on a claim is."""

    claim: str
    status: Status
    detail: str


def folder() -> Path:
    return workspace.root() / "benchmarks" / "records"


def write(record: Record, out: Path) -> Path:
    """Store a record in a new file."""
    out.mkdir(parents=True, exist_ok=True)
    stem = f"{record.suite}.{re.sub('[-:]', '', record.time[:19])}"
    names = (out / f"{stem}{f'.{n}' if n else ''}.json" for n in itertools.count())
    path = next(name for name in names if not name.exists())
    with path.open("x", encoding="utf-8") as file:
        file.write(_text(record))
    return path


def _text(record: Record) -> str:
    fields = asdict(record)
    rows = ",\n  ".join(json.dumps(row) for row in fields.pop("rows"))  # a line for each shape
    return f'{json.dumps(fields, indent=1)[:-2]},\n "rows": [\n  {rows}\n ]\n}}\n'


def read(path: Path) -> Record:
    try:
        return _parse(path, limits.read(path, 64 * limits.MIB))
    except limits.PastLimit as error:
        raise WorkspaceError(f"{path} {error}. Restore the record, or move it away") from None


@lru_cache(maxsize=256)
def _parse(path: Path, data: bytes) -> Record:
    from pydantic import TypeAdapter, ValidationError

    try:
        fields = limits.parse_json(data)
    except limits.PastLimit:
        raise
    except ValueError as error:
        raise WorkspaceError(f"{path} is not a benchmark record: {error}. Restore it, or move it away") from None
    found = fields.get("format") if isinstance(fields, dict) else None
    if found not in range(1, FORMAT + 1):
        raise WorkspaceError(f"{path} has format {found!r}, and this paper2kernel reads 1 to {FORMAT}: upgrade it")
    try:
        return TypeAdapter(Record).validate_python(fields)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise WorkspaceError(f"{path}: {place}: {first['msg']}. Restore the record, or move it away") from None


def newest() -> dict[str, Record]:
    """The latest record of each suite."""
    return {suite: record for suite, (_, record) in _newest_files().items()}


def _newest_files() -> dict[str, tuple[Path, Record]]:
    files = [(path, read(path)) for path in sorted(folder().glob("[!.]*.json"))]
    return {record.suite: (path, record) for path, record in sorted(files, key=lambda file: file[1].time)}


def confirm(suites: Container[str]) -> dict[str, freshness.Freshness]:
    """Give today's fingerprint to each record that a rehearsal finds fresh, so that nobody need rehearse it again."""
    files = [file for suite, file in _newest_files().items() if suite in suites]
    found = freshness.of([record for _, record in files])
    for (path, record), (state, _) in zip(files, found, strict=True):
        if state == "fresh" and (today := fingerprint(*record.sources)) != record.fingerprint:
            draft = path.with_suffix(".new")
            draft.write_text(_text(replace(record, fingerprint=today)), encoding="utf-8")
            draft.replace(path)
    return {record.suite: each for (_, record), each in zip(files, found, strict=True)}


def standing(records: Sequence[Record]) -> list[tuple[Status, str]]:
    """Whether each record still describes the code, and where and when it was made."""
    found = []
    for record, (state, reason) in zip(records, freshness.of(records), strict=True):
        when = f"{record.gpu}, {record.time[:10]}"
        found.append((_STATUS[state], f"measured on {when}, but {reason}" if reason else when))
    return found


def measurements(slugs: Container[str] | None = None) -> list[Measurement]:
    """The standing of the newest records for the claims of these papers, or of all. `conditions` judges the figures."""
    chosen = [r for r in newest().values() if any(slugs is None or c.partition(".")[0] in slugs for c in r.claims)]
    pairs = zip(chosen, standing(chosen), strict=True)
    return [Measurement(claim, *state) for record, state in pairs for claim in record.claims]


def mean_ratio(rows: Iterable[Row], name: str, peer: str) -> float:
    """The geometric mean, over the shapes that both ran, of how many times better `name` did than `peer`."""
    return statistics.geometric_mean(row.ratio(name, peer) for row in rows if row.ran(name, peer))
