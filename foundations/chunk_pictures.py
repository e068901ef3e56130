"""Which tiles of scores one program of the minimal chunked kernels works through."""

from matplotlib.figure import Figure

from .drawing import Canvas

TILES, SIDE = 6, 1.6
LEFT, TOP = 2.8, 2.4


def _scores(description: str, steps: dict[tuple[int, int], int], live_rows: int = 0) -> Canvas:
    """The matrix of scores, with one program's tiles numbered in order, and the first `live_rows` tinted."""
    c = Canvas(12.4, description)
    cells = [[steps.get((i, j), "") for j in range(TILES)] for i in range(TILES)]
    c.grid(LEFT, TOP, cells, lambda i, j: "C1" if (i, j) in steps else "C0" if i < live_rows else None, SIDE)
    c.text(LEFT + TILES * SIDE / 2, 0.5, "keys")
    c.text(1.3, TOP + TILES * SIDE / 2, "queries")
    return c


def forward() -> Figure:
    description = "A program goes along one row of tiles within one chunk of keys, and writes one summary."
    c = _scores(description, {(1, j): j - 2 for j in (3, 4, 5)}, live_rows=2)
    for t in range(2):
        left = LEFT + 3 * t * SIDE
        c.arrow((left, 2), (left + 3 * SIDE, 2), "<->")
        c.text(left + 1.5 * SIDE, 1.4, f"chunk {t}")
    c.arrow((12.5, TOP + SIDE), (13.7, TOP + SIDE))
    c.grid(13.8, TOP, [["", ""]] * 2, lambda i, t: "C1" if (i, t) == (1, 1) else "C0", SIDE)
    c.text(15.4, 1.4, "summaries")
    c.arrow((17.1, TOP + SIDE), (18.2, TOP + SIDE))
    c.grid(18.3, TOP, [[""]] * TILES, lambda i, _: "C0" if i < 2 else None, SIDE)
    c.text(19.1, 1.4, "O")
    return c.figure


def backward() -> Figure:
    description = "A program goes down one column of tiles, and adds a share to every tile of dq."
    c = _scores(description, {(i, 4): i + 1 for i in range(TILES)})
    c.text(LEFT + 4.5 * SIDE, 1.6, "dk, dv")
    for i in range(TILES):
        y = TOP + (i + 0.5) * SIDE
        c.arrow((12.5, y), (15.4, y))
    c.grid(15.5, TOP, [["+"]] * TILES, lambda i, _: "C0", SIDE)
    c.text(16.3, 1.6, "dq")
    return c.figure
