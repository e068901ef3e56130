"""Holds the numbers that are typed in a chapter against computed ones."""

import re

import numpy as np

from paper2kernel import workspace


def shown(value):
    """A number or a vector, as the chapters write it."""
    numbers = [f"{round(float(x), 9) + 0:g}" for x in np.ravel(value)]
    return numbers[0] if len(numbers) == 1 else f"({', '.join(numbers)})"


def matrix(rows):
    entries = r" \\ ".join(" & ".join(map(shown, row)) for row in rows)
    return rf"\begin{{pmatrix}} {entries} \end{{pmatrix}}"


class Page:
    """A page's text, in one line, and without the signs that only mark or space its mathematics."""

    def __init__(self, name):
        text = (workspace.root() / f"docs/papers/{name}.md").read_text(encoding="utf-8")
        self.text = " ".join(re.sub(r"\$|\*\*", "", text).replace(r"\,", " ").split())

    def says(self, words, *values):
        """The page has these words, with a value for each #."""
        for value in values:
            words = words.replace("#", shown(value), 1)
        found = re.search(re.escape(words) + r"(?!\.?\d)", self.text)
        assert found, f"the page does not say: {words}"

    def row(self, label, cells):
        self.says(f"| {label} |" + " # |" * len(cells), *cells)
