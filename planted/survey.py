"""Writes record.json: for each planted bug, what catches it, its smallest counterexample, and what `allclose` sees.

    python -m paper2kernel.workspace.planted.survey [WORDS]

With WORDS, only the bugs whose names hold them are surveyed again.
"""

import json
import re
import sys
from dataclasses import replace
from typing import Any

import torch
from torch.nn.functional import logsigmoid, normalize

from paper2kernel.simulator import OutOfBounds, Scalar, simulate
from paper2kernel.testing import nan_filled_buffers

from .catalogue import BY_NAME, Bug
from .page import RECORD, read_record
from .planting import cases_of, fails_its_test, first_failure, planted, smallest_failure

TIDY: dict[str, dict[str, Any]] = {
    "online_softmax": {"V": 16, "rows": 2, "masked": 0},
    "flash_attention": {"L": 8, "S": 8, "d": 16, "dv": 16, "chunks": (4, 4)},
    "linear_attention": {"T": 8, "K": 4, "V": 4, "batch": 1},
}


def tidy_outputs(family: str, case: Any) -> list[torch.Tensor]:
    """The case's options on the usual first test: whole tiles, equal lengths, and contiguous normal inputs."""
    case = replace(case, **TIDY[family])
    generator = torch.Generator().manual_seed(0)
    inputs: list[Any] = [
        torch.randn(x.shape, generator=generator).to(x.dtype)
        if torch.is_tensor(x)
        else 0.25
        if isinstance(x, Scalar)
        else x
        for x in case.inputs()
    ]
    if family == "linear_attention":  # keys of length 1; decays and any β between 0 and 1
        inputs[2], inputs[4] = normalize(inputs[2], dim=3), logsigmoid(inputs[4])
        inputs[5] = inputs[5].sigmoid() if case.delta else inputs[5]
    with simulate(), nan_filled_buffers():
        outputs = case.launcher(*inputs)
    if isinstance(outputs, tuple):
        return list(outputs)
    return [x for x in outputs.values() if x is not None] if isinstance(outputs, dict) else [outputs]


def survey(bug: Bug) -> dict[str, Any]:
    """One bug's entry."""
    with planted(bug):
        cases = cases_of(bug.look)
        case, report = first_failure(cases)
        if case:
            smallest, found = first_failure(case.smaller())
            message = found.verdicts[found.failed[0] if found.failed != ["equal", "written"] else "written"].message
            message = re.sub(r" at \S+:\d+: (.*)", r" at: \1", re.sub(r"\n *called from.*", "", message))
            entry = {"caught_by": report.failed, "smallest": str(smallest), "message": message}
        else:
            caught = bug.test and fails_its_test(bug)
            entry = {"caught_by": ["traffic" if "traffic" in str(bug.test) else "properties"] if caught else []}
            entry |= smallest_failure(bug) if caught else {}
        position = cases.index(case) if case else 0
        try:
            actual = tidy_outputs(bug.look.family, cases[position])
        except OutOfBounds:
            actual = None
    expected = tidy_outputs(bug.look.family, cases_of(bug.look)[position])
    close = actual and all(torch.allclose(a, b, rtol=1e-2, atol=1e-2) for a, b in zip(actual, expected, strict=True))
    return entry | {"allclose": "misses" if close else "catches"}


if __name__ == "__main__":
    entries = read_record() if RECORD.exists() else {}
    for name, bug in BY_NAME.items():
        if " ".join(sys.argv[1:]) in name:
            entries[name] = survey(bug)
            print(name, entries[name], flush=True)
            record = {"format": 1, "bugs": {name: entries[name] for name in BY_NAME if name in entries}}
            RECORD.write_text(json.dumps(record, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")
