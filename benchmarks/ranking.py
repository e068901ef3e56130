"""One shape of a record with a line for each contestant, which a phone can show whole. For `@@ call`."""

from collections.abc import Sequence

from paper2kernel.bench.records import Row

from .tables import figure, from_record, markdown


@from_record
def table(rows: Sequence[Row], *labels: str) -> list[str]:
    """The contestants' medians in the order of `labels`, each of which is "NAME: what the page calls it"."""
    (row,) = rows
    lines = [[words, figure(row, name)] for name, _, words in (label.partition(": ") for label in labels)]
    return [markdown(["", "Memory" if row.unit == "bytes" else "Time"], lines)]
