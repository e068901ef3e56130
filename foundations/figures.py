"""The figures to play with. Each is drawn in the browser, by the script of its name in docs/assets/figures/."""

from typing import NamedTuple


class Figure(NamedTuple):
    title: str
    fallback: str  # what it would have shown, for a reader without JavaScript
    needs: tuple[str, ...] = ()  # other scripts


FIGURES = {
    "running": Figure(
        "The running maximum and sum, in float32",
        "The online sum stays between 1 and the number of inputs, while the naive sum overflows at an input of 89.",
        needs=("softmax",),
    ),
    "merge": Figure(
        "Merge the blocks in any order",
        "Every order ends with the same maximum, and with the same sum but for rounding.",
        needs=("softmax",),
    ),
    "tiles": Figure(
        "Every load and store of the kernels",
        "Standard attention carries S and P to HBM and back, while the other kernels drop each tile of scores on "
        "the chip. The command paper2kernel trace counts their loads and stores.",
        needs=("traces",),
    ),
    "io": Figure(
        "Accesses to HBM, for any N, d and M",
        "Doubling M about halves the accesses of Algorithm 1, until one block holds all the keys. Those of standard "
        "attention do not depend on M.",
    ),
    "strides": Figure(
        "One memory, many views",
        "With strides (6, 1), entry (1, 2) lies 8 places into the memory. With strides (1, 6) it lies at 13.",
    ),
}


def figure(name: str) -> str:
    """Markdown that puts one of FIGURES on a page."""
    if name not in FIGURES:
        raise ValueError(f"there is no figure {name!r}; there are: {', '.join(FIGURES)}")
    title, fallback, needs = FIGURES[name]
    files = ["figures.css", *(f"{script}.js" for script in ("widgets", *needs, name))]
    html = (
        f'<div class="p2k-play" id="figure-{name}" role="group" aria-label="{title}"><p class="title">{title}</p>'
        f'<p class="fallback">This figure needs JavaScript. {fallback}</p></div>'
    )
    return "\n\n".join([*(f"@@ asset assets/figures/{file}" for file in files), html])
