"""The generated parts of docs/planted-bugs.md. They only read the catalogue and the record."""

import json
import textwrap
from collections import Counter
from pathlib import Path
from typing import Any

from .catalogue import BUGS, BY_NAME, Bug

RECORD = Path(__file__).with_name("record.json")
LAYERS = {
    "equal": "exact equality",
    "in_bounds": "bounds",
    "written": "every output written",
    "race_free": "races",
    "stable": "overflow and underflow",
    "properties": "floating-point properties",
    "traffic": "counted traffic",
}


def read_record() -> dict[str, Any]:
    record = json.loads(RECORD.read_text(encoding="utf-8"))
    if record["format"] != 1:
        raise ValueError(f"{RECORD.name} has format {record['format']}, but this version reads only format 1")
    return record["bugs"]


def summary() -> str:
    """How many bugs each layer catches."""
    entries = [read_record()[name] for name in BY_NAME]
    caught = Counter(layer for entry in entries for layer in entry["caught_by"])
    missed = Counter(layer for entry in entries for layer in entry["caught_by"] if entry["allclose"] == "misses")
    found = sum(bool(entry["caught_by"]) for entry in entries)
    return "\n".join(
        [
            f"Our checks catch **{found} of {len(entries)}** planted bugs. "
            f"A plain `allclose` test misses **{sum(entry['allclose'] == 'misses' for entry in entries)}** of them.\n",
            "| Layer | Bugs that it reports | Of those, `allclose` misses |\n|---|--:|--:|",
            *(f"| {words.capitalize()} | {caught[layer]} | {missed[layer]} |" for layer, words in LAYERS.items()),
        ]
    )


def section(title: str) -> str:
    """A folded entry for each bug of one group."""
    record = read_record()
    return "\n".join(_entry(bug, record[bug.name]) for bug in BUGS[title])


def _entry(bug: Bug, entry: dict[str, Any]) -> str:
    layers = " and by ".join(f"<em>{LAYERS[layer]}</em>" for layer in entry["caught_by"]) or "nothing"
    report = "\n".join(textwrap.fill(line, 80, subsequent_indent="    ") for line in entry["message"].splitlines())
    diff = "\n".join(
        textwrap.indent(text, f"{sign} ", lambda line: True) for sign, text in (("-", bug.old), ("+", bug.new))
    )
    body = f"In `impl/{bug.file}`:\n\n```diff\n{diff}\n```\n\n"
    body += f"Smallest counterexample: {entry['smallest']}.\n\n```text\n{report}\n```\n"
    if bug.test:
        file, _, test = bug.test.partition("::")
        body += f"\nThe exact check passes. In `tests/{file}`, this test fails:\n\n```text\n{test}\n```\n"
    kind, plain = ("warning", "misses it") if entry["allclose"] == "misses" else ("note", "catches it too")
    title = f"{bug.name}<br><small>Caught by {layers}; allclose {plain}</small>"
    return f'??? {kind} "{title}"\n\n{textwrap.indent(body, "    ")}'
