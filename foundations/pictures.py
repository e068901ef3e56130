"""The static pictures of the site. A page shows one with `@@ call foundations.pictures:NAME`."""

import numpy as np
from matplotlib.figure import Figure

from . import roofline as model
from .drawing import Canvas, blank


def chain() -> Figure:
    c = Canvas(4.6, "A claim becomes a derivation, a numpy reference, a Triton kernel and a measurement.")
    links = [
        ("equation", "proved"),
        ("numpy", "tested"),
        ("Triton", "tested, and exact\nat small shapes"),
        ("GPU", "measured"),
    ]
    for n, (link, check) in enumerate(links):
        c.box(0.2 + 5.2 * n, 0.4, 4, 1.8, link, f"C{(0, 2, 1, 4)[n]}")
        c.text(2.2 + 5.2 * n, 3.3, check)
        if n:
            c.arrow((5.2 * n - 1, 1.3), (5.2 * n + 0.2, 1.3))
    return c.figure


def architecture() -> Figure:
    c = Canvas(19.6, "The engine's parts in layers, the workspace's folders below it, and which imports which.")
    c.box(0.2, 0.2, 19.6, 8.4)
    c.text(10, 1, "the engine, paper2kernel/: it names no paper")
    layers = [["cli"], ["site", "testing", "checking"], ["bench", "exercise", "simulator"], ["proof", "layout"]]
    for row, names in enumerate(layers):
        width = 18.8 / len(names)
        for column, name in enumerate(names):
            c.box(0.8 + column * width, 1.8 + 1.65 * row, width - 0.4, 1.3, name, "C5")
    c.arrow((2, 10.2), (2, 8.6))
    c.text(2.5, 9.4, "is written in", "left")
    c.arrow((18, 8.6), (18, 10.2))
    c.text(17.5, 9.4, "finds, runs and shows", "right")
    c.box(0.2, 10.2, 19.6, 9.2)
    c.text(10, 11, "the workspace: init copies it, upgrade renews it")
    for x, name in [(0.8, "papers"), (7.1, "docs"), (13.4, "exercises")]:
        c.box(x, 11.8, 5.8, 1.3, name, "C0")
    c.box(0.8, 13.5, 12.1, 1.3, "tests", "C2")
    c.box(13.4, 13.5, 5.8, 1.3, "benchmarks", "C4")
    c.box(13.4, 15.6, 5.8, 1.3, "ops", "C1")
    for x, width, name, colour in [
        (0.8, 4.4, "derivations", "C0"),
        (5.6, 3.6, "oracles", "C2"),
        (9.6, 9.6, "impl", "C1"),
    ]:
        c.box(x, 17.7, width, 1.3, name, colour)
    for x in (3, 7.4, 10.6):
        c.arrow((x, 14.8), (x, 17.7))
    c.arrow((12, 14.8), (13.4, 16.2))
    c.arrow((16.3, 14.8), (16.3, 15.6))
    c.arrow((16.3, 16.9), (16.3, 17.7))
    return c.figure


def stack() -> Figure:
    c = Canvas(11.4, "PyTorch calls library kernels, CUDA C++ kernels or Triton kernels. All end as GPU machine code.")
    c.box(0.2, 0.2, 19.6, 1.6, "PyTorch: whole tensors, and their gradients", "C0")
    for x, name, colour in [(0.2, "cuBLAS, cuDNN\nready-made", "C5"), (7, "CUDA C++\none thread", "C5")]:
        c.box(x, 3, 6, 2.4, name, colour)
    c.box(13.8, 3, 6, 2.4, "Triton\none block of data", "C1")
    c.box(7, 6.6, 12.8, 1.6, "PTX: for any NVIDIA GPU", "C2")
    c.box(0.2, 9.4, 19.6, 1.6, "SASS: the machine code of one family of GPUs", "C4")
    for x in (3.2, 10, 16.8):
        c.arrow((x, 1.8), (x, 3))
        c.arrow((x, 5.4), (x, 6.6 if x > 7 else 9.4))
    c.text(17.2, 6, "by its IR", "left", 9)
    c.arrow((13.4, 8.2), (13.4, 9.4))
    return c.figure


def hierarchy() -> Figure:
    c = Canvas(10.6, "Each of an A100's 108 multiprocessors has 192 KB of SRAM. All share 80 GB of slower HBM.")
    c.box(0.2, 0.2, 19.6, 6.2)
    c.text(10, 1, "the chip: 108 multiprocessors")
    for x in (0.8, 6.4, 14):
        c.box(x, 1.8, 5.2, 1.6, "arithmetic", "C2")
        c.box(x, 4.3, 5.2, 1.6, "SRAM, 192 KB", "C1")
        c.arrow((x + 2.6, 3.3), (x + 2.6, 4.4), "<->")
    c.text(12.8, 3.9, "…")
    c.arrow((10, 6.4), (10, 8.4), "<->")
    c.text(10.5, 7.4, "2 TB/s, shared by all", "left")
    c.box(0.2, 8.4, 19.6, 2, "HBM, 80 GB: where tensors live", "C0")
    return c.figure


def roofline() -> Figure:
    figure = Figure(figsize=(5.2, 3.3))
    figure.set_label(
        "The A100's roofline. Addition and standard attention lie on the slope, a big product on the roof."
    )
    axes = figure.subplots()
    ridge = model.PEAK / model.BANDWIDTH
    intensity = np.array([0.1, ridge, 5000])
    axes.loglog(intensity, np.minimum(model.PEAK, intensity * model.BANDWIDTH) / 1e12)
    kernels = {
        "vector addition": (model.addition(4096), (8, -6), "left"),
        "standard attention\nN = 4096, d = 64": (model.standard_attention(4096, 64), (6, -24), "left"),
        "4096 × 4096 product": (model.matrix_product(4096, 4096, 4096), (24, 9), "right"),
    }
    for name, (cost, offset, align) in kernels.items():
        point = (cost.intensity, cost.operations / cost.seconds / 1e12)
        axes.plot(*point, "o", color="C1")
        axes.annotate(name, point, offset, textcoords="offset points", ha=align)
    axes.set(xlabel="operations for each byte moved", ylabel="best possible TFLOP/s", ylim=(0.15, 1000))
    axes.minorticks_off()
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter("{x:g}")
    return figure


def broadcasting() -> Figure:
    c = Canvas(6.6, "Summing a matrix along axis 1 leaves one number a row. As a column, it stretches over each row.")
    E = np.array([[1, 2, 1, 4], [3, 1, 1, 1], [2, 2, 4, 1]])
    L = E.sum(axis=1)
    c.grid(0.4, 1.6, E.tolist(), lambda i, j: f"C{i}", 1.2)
    c.grid(7.7, 2.8, [L.tolist()], lambda i, j: f"C{j}", 1.2)
    c.grid(14.4, 1.6, [[total] * 4 for total in L], lambda i, j: None if j else f"C{i}", 1.2)
    for x, name, shape in [
        (2.8, "E", "[3, 4]"),
        (9.5, "L = E.sum(axis=1)", "[3]"),
        (16.8, "L[:, None]", "[3, 1], stretched"),
    ]:
        c.text(x, 0.8, name)
        c.text(x, 5.9, shape)
    c.arrow((5.5, 3.4), (7.4, 3.4))
    c.arrow((11.7, 3.4), (14, 3.4))
    return c.figure


def programs() -> Figure:
    c = Canvas(5.6, "Three programs with blocks of 4 cover 10 elements. The last one masks indices 10 and 11.")
    c.grid(2.6, 1.5, [range(12)], lambda _, i: f"C{i // 4}", 1.4)
    c.grid(2.6, 3.5, [["T" if i < 10 else "F" for i in range(12)]], lambda _, i: f"C{i // 4}" if i < 10 else None, 1.4)
    c.text(2.2, 2.2, "i", "right")
    c.text(2.2, 4.2, "i < N", "right")
    for program in range(3):
        c.text(5.4 + 5.6 * program, 0.7, f"program {program}")
    return c.figure


def strides() -> Figure:
    c = Canvas(10.4, "One run of 12 numbers in memory, seen as a 3 by 4 matrix, as its transpose, and as a slice.")
    x = np.arange(12).reshape(3, 4)
    c.text(0.2, 0.9, "memory", "left")
    c.grid(3.8, 0.3, [range(12)], lambda _, n: f"C{n // 4}", 1.25)
    for middle, name, view in [(3, "x", x), (10, "x.T", x.T), (16.6, "x[:, ::2]", x[:, ::2])]:
        c.text(middle, 2.9, name)
        colours = [[f"C{n // 4}" for n in row] for row in view]
        c.grid(middle - 0.625 * view.shape[1], 3.7, view.tolist(), lambda i, j, of=colours: of[i][j], 1.25)  # type: ignore[misc]
        c.text(middle, 9.5, f"strides {tuple(stride // x.itemsize for stride in view.strides)}")
    return c.figure


def tiles() -> Figure:
    c = Canvas(7.4, "One tile of C is the sum of products of the tiles in a row of A with those in a column of B.")
    c.grid(0.6, 2, [range(1, 5) if i == 1 else [""] * 4 for i in range(3)], lambda i, j: "C0" if i == 1 else None, 1.4)
    c.grid(8.4, 1.3, [["", "", k] for k in range(1, 5)], lambda i, j: "C2" if j == 2 else None, 1.4)
    c.grid(15, 2, blank(3, 3), lambda i, j: "C1" if (i, j) == (1, 2) else None, 1.4)
    for x, y, text in [(3.4, 0.6, "A"), (10.5, 0.6, "B"), (17.1, 0.6, "C"), (7.3, 4.1, "×"), (13.8, 4.1, "=")]:
        c.text(x, y, text, size=12)
    return c.figure


def passes() -> Figure:
    c = Canvas(8.4, "The forward pass goes from Q and K to S, E and O. The backward pass returns, and needs E.")
    for n, (value, gradient) in enumerate([("Q, K", "dQ, dK"), ("S", "dS"), ("E", "dE"), ("O", "dO")]):
        c.box(0.2 + 5.4 * n, 1.4, 3.4, 1.6, value, "C1" if value == "E" else "C0")
        c.box(0.2 + 5.4 * n, 5.4, 3.4, 1.6, gradient, "C2")
        if n:
            c.arrow((5.4 * n - 1.8, 2.2), (5.4 * n + 0.2, 2.2))
            c.arrow((5.4 * n + 0.2, 6.2), (5.4 * n - 1.8, 6.2))
    c.arrow((12, 3), (10, 6))
    c.text(11.9, 4.2, "stored, or made again", "left")
    c.text(0.2, 0.7, "forward", "left")
    c.text(19.8, 7.7, "backward", "right")
    return c.figure


def running_sums() -> Figure:
    from ..impl.online_softmax.reference import online_steps, safe_steps

    figure = Figure(figsize=(5.2, 2.9))
    figure.set_label("Algorithm 3's running sum stays between 1 and j. Algorithm 2's starts below 1. They end equal.")
    axes = figure.subplots()
    x = np.array([0, 0.2, 0.1, 2, 1.8, 1.5])
    j = np.arange(1, len(x) + 1)
    axes.fill_between(j, 1, j, color="C5", alpha=0.2, linewidth=0, label="claimed: between 1 and j")
    axes.plot(j, [d for _, d in online_steps(x)], "o-", label="online (Algorithm 3)")
    axes.plot(j, [d for _, d in safe_steps(x)], "s--", label="safe (Algorithm 2)")
    axes.set(xlabel="inputs read, j", ylabel="running sum", ylim=(0, None))
    axes.legend()
    return figure


def attention_tile() -> Figure:
    c = Canvas(10.6, "A block of Q and a block of K make one tile of S. With a block of V, it adds to a block of O.")
    c.grid(6.5, 1.3, blank(1, 4), lambda _, j: "C2" if j == 2 else None, 1.4)
    c.grid(3.6, 3.6, blank(4, 1), lambda i, _: "C0" if i == 1 else None, 1.4)
    c.grid(6.5, 3.6, blank(4, 4), lambda i, j: "C1" if (i, j) == (1, 2) else None, 1.4)
    c.grid(13.6, 3.6, blank(4, 1), lambda j, _: "C2" if j == 2 else None, 1.4)
    c.grid(16.6, 3.6, blank(4, 1), lambda i, _: "C0" if i == 1 else None, 1.4)
    for x, y, text in [(4.3, 2.9, "Q"), (9.3, 0.6, "K, transposed"), (14.3, 2.9, "V"), (17.3, 2.9, "O")]:
        c.text(x, y, text)
    c.text(9.3, 9.9, "S and P: only the coloured tile exists")
    c.text(12.85, 6.4, "×", size=12)
    c.arrow((15.2, 6.4), (16.4, 6.4))
    c.arrow((5, 5.7), (9.3, 5.7))
    c.arrow((10, 2.7), (10, 5))
    return c.figure


def _kinds_of_tile(c: Canvas, x: float, y: float) -> None:
    for row, (colour, meaning) in enumerate([(None, "skipped"), ("C1", "computed, and masked"), ("C0", "computed")]):
        c.box(x, y + 1.8 * row, 1, 1, "", colour)
        c.text(x + 1.4, y + 0.5 + 1.8 * row, meaning, "left")


def causal_tiles() -> Figure:
    c = Canvas(8.6, "Tiles below the diagonal need no mask, those on it are masked, and those above it are skipped.")
    c.grid(3, 1.3, blank(5, 5), lambda i, j: "C0" if j < i else "C1" if j == i else None, 1.4)
    c.text(6.5, 0.6, "keys")
    c.text(2.7, 4.8, "queries", "right")
    _kinds_of_tile(c, 11, 2.5)
    return c.figure


def window_tiles() -> Figure:
    from ..impl.flash_attention.reference_variants import window_mask

    c = Canvas(9.4, "A window is a band of tiles. Those at its two edges are masked, and those between them are not.")
    seen = window_mask(24, 24, left=9, right=0).reshape(6, 4, 6, 4).mean(axis=(1, 3))
    numbers = [range(6) if i == 4 else [""] * 6 for i in range(6)]
    c.grid(3.4, 1.3, numbers, lambda i, j: {0: None, 1: "C0"}.get(seen[i, j], "C1"), 1.3)
    c.text(7.3, 0.6, "keys")
    c.text(3.1, 7.15, "queries\n16 to 19", "right")
    _kinds_of_tile(c, 11.7, 2.9)
    return c.figure


def backward_sweeps() -> Figure:
    c = Canvas(9.4, "A block of dQ sums a row of tiles. A block of dK and dV sums a column of tiles.")
    c.grid(0.6, 1.3, blank(4, 4), lambda i, _: "C0" if i == 1 else None, 1.4)
    c.arrow((1.2, 3.4), (7, 3.4))
    c.box(7, 2.7, 2, 1.4, "dQ", "C0")
    c.grid(12.4, 1.3, blank(4, 4), lambda _, j: "C2" if j == 2 else None, 1.4)
    c.arrow((15.9, 1.9), (15.9, 7.7))
    c.box(14.2, 7.7, 3.4, 1.4, "dK, dV", "C2")
    c.text(3.4, 0.6, "one block of queries")
    c.text(15.2, 0.6, "one block of keys")
    return c.figure
