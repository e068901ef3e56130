"""Runs the cases and planted bugs whose names hold the words given, or all of them, and writes the record."""

import json
import sys
from importlib.metadata import version

from . import bugs
from .catalogue import CASES, PACKAGES
from .page import RECORD, read_record
from .running import plant, survey


def main(words: str) -> None:
    jobs = [("cases", name, survey) for name in CASES] + [("bugs", name, plant) for name in bugs.BY_NAME]
    if not (chosen := [job for job in jobs if words in f"{job[0]}: {job[1]}"]):
        sys.exit(f"error: no case and no bug has {words!r} in its name")
    for kind, name, run in chosen:
        print(f"{name}: {(entry := run(name))}", flush=True)
        record = read_record()
        record[kind][name] = entry
        record["versions"] = {package: version(package) for package in (*PACKAGES.values(), "torch", "triton")}
        for part, names in ("cases", CASES), ("bugs", bugs.BY_NAME):
            record[part] = {key: record[part][key] for key in names if key in record[part]}
        RECORD.write_text(json.dumps(record, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main(" ".join(sys.argv[1:]))
