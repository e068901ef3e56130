"""Content that the workspace computes: Markdown, matplotlib figures, and the scripts of interactive figures."""

import io
import re
from html import escape
from importlib import import_module

from paper2kernel import workspace

from .page import Page, SiteError, choose
from .places import suite_shown

COLOURS = ["#3b82d6", "#e07b1a", "#2a9d6f", "#d6455d", "#9468d8", "#8a8f98", "#b8960c", "#1aa3b8"]
"""matplotlib's C0 to C7 on the site: mid-tones that read on a light page and on a dark one."""

_STYLE = {
    "axes.prop_cycle": f"cycler(color={[colour.removeprefix('#') for colour in COLOURS]})",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "figure.constrained_layout.use": True,
    "figure.figsize": (7, 3.6),
    "grid.alpha": 0.3,
    "legend.frameon": False,
    "svg.fonttype": "none",
}


def _svg(figure: object, alt: str, salt: str) -> str:
    """The figure as inline SVG, in which black is the page's ink and white is its paper."""
    import matplotlib
    from matplotlib.figure import Figure

    if not isinstance(figure, Figure):
        raise SiteError(f"it returned a {type(figure).__name__}: return Markdown, a Figure, or a list of these")
    alt = alt or str(figure.get_label())
    if not alt:
        raise SiteError('a figure needs a text for readers who cannot see it: add alt="..." or call figure.set_label')
    buffer = io.StringIO()
    with matplotlib.rc_context({"svg.hashsalt": salt}):
        figure.savefig(buffer, format="svg", transparent=True)
    svg = buffer.getvalue()
    svg = re.sub(r"<metadata>.*?</metadata>|<style.*?</style>|<!--.*?-->", "", svg[svg.index("<svg") :], flags=re.S)
    svg = re.sub(r'<g id="[^"]*"', "<g", svg).replace("#000000", "currentColor")
    svg = svg.replace("#ffffff", "var(--md-default-bg-color)")
    svg = svg.replace("<svg", f'<svg role="img" aria-label="{escape(alt)}"', 1)
    return f'<div class="p2k-figure" style="--inches:{figure.get_figwidth():g}" data-search-exclude>{svg}</div>'


def call(page: Page, target: str, /, *arguments: str, alt: str = "", **options: str) -> str:
    """@@ call MODULE:FUNCTION [ARGUMENT...] [KEY=VALUE...] [alt="TEXT"]"""
    import matplotlib

    module, _, name = target.partition(":")
    path = workspace.root().joinpath(*module.split("."))
    if not (path.with_suffix(".py").is_file() or path.is_dir()):
        raise SiteError(f"the workspace has no module {module}: write it like benchmarks.plots:softmax")
    function = choose(f"function in {module} named", name, vars(import_module(f"{workspace.__name__}.{module}")))
    with matplotlib.rc_context(_STYLE):  # type: ignore[arg-type]
        result = function(*arguments, **options)
        parts = []
        for part in result if isinstance(result, list) else [result]:
            salt = str(page.markdown.htmlStash.html_counter)  # two figures on a page must not share ids
            parts.append(part if isinstance(part, str) else page.raw(_svg(part, alt, salt)))
    if suite := suite_shown(target, *arguments):
        anchor = f'<div id="record-{escape(suite)}" class="p2k-record"></div>'  # measured badges lead here
        if anchor not in page.markdown.htmlStash.rawHtmlBlocks:
            parts.insert(0, page.raw(anchor))
    return "\n\n".join(parts)


def asset(page: Page, path: str) -> str:
    """@@ asset PATH, for a .js or .css file inside docs/"""
    if not (page.build.docs / path).is_file():
        raise SiteError(f"there is no file docs/{path}: give its path from docs/")
    tags = {"js": '<script defer src="{}"></script>', "css": '<link rel="stylesheet" href="{}">'}
    tag = choose("kind of asset", path.rpartition(".")[2], tags).format(escape(page.url(path)))
    return page.raw(f"<div hidden>{tag}</div>")
