"""Benchmark records: a JSON file for each run of a suite, in `benchmarks/records/`."""

import itertools
import json
import re
import statistics
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

from paper2kernel import workspace
from paper2kernel.layout.fingerprint import fingerprint
from paper2kernel.workspace import WorkspaceError

FORMAT = 1

Shape = Mapping[str, Any]  # such as {"N": 1024, "causal": True}
Unit = Literal["gpu_seconds", "host_seconds", "bytes"]


@dataclass(frozen=True)
class Row:
    """Every contestant's figures on one shape. Lower is better."""

    shape: Shape
    unit: Unit
    work: float  # floating-point operations, or bytes moved; 0 where no rate makes sense
    samples: dict[str, list[float]]  # one figure for each round
    errors: dict[str, float] = field(default_factory=dict)  # relative to float64
    absent: dict[str, str] = field(default_factory=dict)  # why a contestant has no figures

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

    @property
    def stale(self) -> bool:
        """Whether the code that was measured has changed since."""
        try:
            return fingerprint(*self.sources) != self.fingerprint
        except WorkspaceError:  # a module is gone
            return True

    def where(self, **shape: object) -> list[Row]:
        """The rows whose shapes have these values. They are compared as text, which is what a page passes."""
        return [row for row in self.rows if all(str(row.shape.get(key)) == str(value) for key, value in shape.items())]


class Measurement(NamedTuple):
    """A record as evidence for a claim."""

    claim: str
    status: Literal["passed", "stale"]
    detail: str


def folder() -> Path:
    return workspace.root() / "benchmarks" / "records"


def write(record: Record, out: Path) -> Path:
    """Store a record in a new file."""
    out.mkdir(parents=True, exist_ok=True)
    fields = asdict(record)
    rows = ",\n  ".join(json.dumps(row) for row in fields.pop("rows"))  # a line for each shape
    text = f'{json.dumps(fields, indent=1)[:-2]},\n "rows": [\n  {rows}\n ]\n}}\n'
    stem = f"{record.suite}.{re.sub('[-:]', '', record.time[:19])}"
    names = (out / f"{stem}{f'.{n}' if n else ''}.json" for n in itertools.count())
    path = next(name for name in names if not name.exists())
    with path.open("x", encoding="utf-8") as file:
        file.write(text)
    return path


def read(path: Path) -> Record:
    return _parse(path, path.read_bytes())


@lru_cache(maxsize=256)
def _parse(path: Path, data: bytes) -> Record:
    from pydantic import TypeAdapter, ValidationError

    try:
        fields = json.loads(data)
    except ValueError as error:
        raise WorkspaceError(f"{path} is not a benchmark record: {error}. Restore it, or move it away") from None
    found = fields.get("format") if isinstance(fields, dict) else None
    if found != FORMAT:
        raise WorkspaceError(f"{path} has format {found!r}, and this paper2kernel reads {FORMAT}: upgrade, or move it")
    try:
        return TypeAdapter(Record).validate_python(fields)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise WorkspaceError(f"{path}: {place}: {first['msg']}. Restore the record, or move it away") from None


def newest() -> dict[str, Record]:
    """The latest record of each suite."""
    records = sorted(map(read, sorted(folder().glob("[!.]*.json"))), key=lambda record: record.time)
    return {record.suite: record for record in records}


def measurements() -> list[Measurement]:
    return [
        Measurement(claim, "stale" if record.stale else "passed", f"{record.gpu}, {record.time[:10]}")
        for record in newest().values()
        for claim in record.claims
    ]


def mean_ratio(rows: Iterable[Row], name: str, peer: str) -> float:
    """The geometric mean, over the shapes that both ran, of how many times better `name` did than `peer`."""
    return statistics.geometric_mean(row.ratio(name, peer) for row in rows if row.ran(name, peer))
