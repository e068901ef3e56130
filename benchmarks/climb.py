"""The table of FlashAttention's climb, from the minimal kernel to the public function, for `@@ call`."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from paper2kernel.bench.records import Row

from .tables import figure, from_record, markdown

STEPS = {
    "standard": "Standard attention",
    "ours, minimal": "Minimal",
    "ours, skipping": "1: skip hidden tiles",
    "ours, interior": "2: mask only the edge",
    "ours, base 2": "3: base 2",
    "ours, larger tiles": "4: larger tiles",
    "ours, portable": "Portable",
    "ours": "`ops.flash_attention`",
    "cuDNN": "cuDNN",
}


@from_record
def table(rows: Sequence[Row]) -> list[Any]:
    """For one shape, each step's time, and its speed over the step before."""
    (row,) = rows
    names = [name for name in STEPS if row.ran(name)]
    gains = ["", *(f"{row.ratio(name, before):.2f}×" for before, name in pairwise(names))]
    lines = ([STEPS[name], figure(row, name), gain] for name, gain in zip(names, gains, strict=True))
    return [markdown(["Kernel", "Time", "Speed over the row above"], lines)]
