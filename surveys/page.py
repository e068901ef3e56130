"""The generated parts of docs/survey.md. They only read the record."""

import html
import json
from collections import Counter
from pathlib import Path
from typing import Any

from .bugs import BY_NAME

RECORD = Path(__file__).with_name("record.json")
Verdicts = dict[str, list[str]]


def read_record() -> dict[str, Any]:
    record: dict[str, Any] = json.loads(RECORD.read_text(encoding="utf-8"))
    if record["format"] != 1:
        raise ValueError(f"{RECORD.name} has format {record['format']}, but this version reads only format 1")
    return record


def outcome(verdicts: Verdicts) -> str:
    """`failed`, `undecided` or `passed`, given those that did not pass."""
    return min((status for status, _ in verdicts.values()), default="passed")


def shares() -> dict[str, int]:
    """How many cases meet each description."""
    cases = read_record()["cases"].values()
    return {
        "Right in simulation": sum(case["floats"] == "right" for case in cases),
        "Right, and with no fault reported": sum(case["floats"] == "right" and not case["faults"] for case in cases),
        "Every verdict passes in field mode": sum(not case["field"] for case in cases),
        "`equal` passes in exact mode": sum("equal" not in case["exact"] for case in cases),
        "Every verdict passes in exact mode": sum(not case["exact"] for case in cases),
        "A verdict fails, in either mode": sum(
            "failed" in map(outcome, (case["field"], case["exact"])) for case in cases
        ),
    }


def summary() -> str:
    """The shares, and the versions that they were found with."""
    record = read_record()
    total, versions = len(record["cases"]), ", ".join(f"{name} {v}" for name, v in record["versions"].items())
    rows = [f"| {words} | {count} | {count / total:.0%} |" for words, count in shares().items()]
    return "\n".join([f"| Of {total} cases | Count | Share |\n|---|--:|--:|", *rows, f"\nThe versions are {versions}."])


def _cell(verdicts: Verdicts) -> str:
    return ", ".join(f"`{name}` {status}" for name, (status, _) in verdicts.items()) or "passed"


def cases(package: str) -> str:
    """A row for each case of one package."""
    entries = {name.partition(": ")[2]: x for name, x in read_record()["cases"].items() if name.startswith(package)}
    rows = [
        f"| {name} | {'; '.join([html.escape(x['floats']), *x['faults']])} | "
        f"{_cell(x['field'])} | {_cell(x['exact'])} |"
        for name, x in entries.items()
    ]
    return "\n".join(["| Case | Simulation | Field mode | Exact mode |\n|---|---|---|---|", *rows])


def reasons() -> str:
    """The message of each verdict that did not pass, folded."""
    lines = [
        f"    {name}, {mode} mode\n        {verdict} {status}: {message}"
        for name, entry in read_record()["cases"].items()
        for mode in ("field", "exact")
        for verdict, (status, message) in entry[mode].items()
    ]
    return "\n".join(['??? note "Why those did not pass"\n\n    ```text', *lines, "    ```"])


def caught(name: str, mode: str) -> Verdicts:
    """The verdicts that a planted bug makes worse than they are without it."""
    record, function = read_record(), BY_NAME[name].function
    before = record["cases"].get(f"{function}, backward", record["cases"][f"{function}, forward"])[mode]
    return {key: v for key, v in record["bugs"][name][mode].items() if v[0] != before.get(key, ["passed"])[0]}


def bug_counts() -> str:
    """What each check catches."""
    entries, rows = read_record()["bugs"], []
    for mode in ("exact", "field"):
        count = Counter(outcome(caught(name, mode)) for name in entries)
        rows.append(f"| `verify_against`, {mode} mode | {count['failed']} | {count['undecided']} | {count['passed']} |")
    for sizes, words in ("tidy", "powers of two"), ("ragged", "the survey's sizes"):
        found = sum(entry["allclose"][sizes] for entry in entries.values())
        rows.append(f"| `allclose`, at {words} | {found} | | {len(entries) - found} |")
    return "\n".join([f"| Of {len(entries)} bugs | Reported | Undecided | Missed |\n|---|--:|--:|--:|", *rows])


def bugs() -> str:
    """A row for each."""
    rows = []
    for name, entry in read_record()["bugs"].items():
        bug, verdicts = BY_NAME[name], caught(name, "exact")
        worst = {key: v for key, v in verdicts.items() if v[0] == outcome(verdicts)}
        plain = "caught" if entry["allclose"]["tidy"] else "**missed**"
        rows.append(f"| {bug.function} | {bug.title} | {_cell(worst)} | {plain} |")
    return "\n".join(["| Function | Bug | Exact mode | `allclose`, at powers of two |\n|---|---|---|---|", *rows])
