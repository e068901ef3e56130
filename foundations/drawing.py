"""Boxes, arrows and grids of cells, for the pictures, and tables. A unit is about the width of two digits."""

from collections.abc import Callable, Sequence

from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch, Rectangle

Point = tuple[float, float]


class Canvas:
    """A picture 20 units wide, with y growing downwards. That width still reads on a phone."""

    def __init__(self, height: float, description: str) -> None:
        self.figure = Figure(figsize=(5.2, 5.2 * height / 20))
        self.figure.set_layout_engine("none")
        self.figure.set_label(description)
        self.axes = self.figure.add_axes((0, 0, 1, 1), xlim=(0, 20), ylim=(height, 0), xticks=[], yticks=[])
        self.axes.set_axis_off()

    def text(self, x: float, y: float, text: str, align: str = "center", size: float = 10) -> None:
        self.axes.text(x, y, text, ha=align, va="center", fontsize=size)

    def box(self, x: float, y: float, width: float, height: float, text: str = "", colour: str | None = None) -> None:
        fill = to_rgba(colour, 0.3) if colour else "none"
        self.axes.add_artist(Rectangle((x, y), width, height, facecolor=fill, edgecolor=colour or "C5", linewidth=0.8))
        self.text(x + width / 2, y + height / 2, text)

    def arrow(self, start: Point, end: Point, style: str = "->") -> None:
        self.axes.add_artist(FancyArrowPatch(start, end, arrowstyle=style, mutation_scale=11, linewidth=1))

    def grid(
        self,
        x: float,
        y: float,
        cells: Sequence[Sequence[object]],
        colour: Callable[[int, int], str | None] = lambda i, j: None,
        size: float = 1,
    ) -> None:
        for i, row in enumerate(cells):
            for j, cell in enumerate(row):
                self.box(x + j * size, y + i * size, size, size, str(cell), colour(i, j))


def blank(rows: int, columns: int) -> list[list[str]]:
    return [[""] * columns] * rows


def table(header: list[str], rows: list[list[str]]) -> str:
    """Markdown, with every column but the first set to the right."""
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] + ["--:"] * (len(header) - 1), *rows])
