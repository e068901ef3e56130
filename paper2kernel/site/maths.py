"""LaTeX to MathML at build time, so that a page needs no script and no network to show mathematics."""

import re
from collections.abc import Mapping
from html import unescape
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path
from xml.etree.ElementTree import Element

from latex2mathml.converter import convert_to_element

from .page import SiteError
from .wrapping import CLOSING, OPENING, TALL, whole, wrappable

_ZIAMATH = find_spec("ziamath")
assert _ZIAMATH and _ZIAMATH.origin, "the site's font comes from the package ziamath: install it"
FONT_FOLDER = str(Path(_ZIAMATH.origin).parent / "fonts")
"""Holds STIX Two Math and nothing else. mkdocs.yml names it as a theme folder, which copies the font into the site."""

_ACCENTS = {"~": "˜", "^": "ˆ", "¯": "ˉ"}
_SHORT = 16  # characters of a formula in a sentence that are not worth breaking


def _parse(latex: str, *, display: bool) -> list[Element]:
    """The formula's top-level pieces. latex2mathml passes on what it does not understand, so look for that."""
    if garbled := re.search(r"\\begin\{(align|split|gather|eqnarray)\w*\*?\}", latex):
        raise SiteError(f"{garbled[0]} cannot be shown: write each row as a $$...$$ of its own")
    bare = re.sub(r"\\.", "", latex)
    if bare.count("{") != bare.count("}"):
        raise SiteError(f"the braces of ${latex}$ do not match")
    try:
        math = convert_to_element(latex, display="block" if display else "inline")
    except Exception as error:  # its errors share no base class
        raise SiteError(f"${latex}$ is not valid LaTeX ({type(error).__name__})") from error
    for element in math.iter():
        element.text = unescape(element.text or "")
        if element.text.startswith("\\") and len(element.text) > 1:
            raise SiteError(f"the command {element.text} in ${latex}$ is not supported: use a plainer one")
    for element in reversed(list(math.iter())):  # children first
        _polish(element, display)
    return list(math[0])


def _polish(element: Element, display: bool) -> None:
    """Set an element as TeX would. latex2mathml leaves these choices to the browser, which makes them badly."""
    text, children = element.text or "", list(element)
    if text in ("∞", "⊤", "′", "∂", "…", "⋯", "/", "|"):
        element.tag = "mi" if text in "∞⊤′∂" else element.tag
        element.attrib.update(lspace="0", rspace="0")
    elif (element.tag == "mo" and text.isascii() and text.isalpha()) or text in (
        "log",
        "ln",
        "exp",
    ):  # max, \operatorname
        element.tag = "mo"
        element.attrib.update(lspace="0.1em", rspace="0.15em", movablelimits="true")
    elif element.tag == "msub" and display and children[0].text in ("∑", "max", "min"):
        element.tag = "munder"
    elif element.tag == "msup" and children[1].text == "′":  # the font's prime is raised already
        element.tag = "mrow"
    elif element.tag == "msqrt":  # a strut: without it, over a short letter the sign sinks below the line
        element.append(Element("mspace", height="0.8em"))
    elif element.tag == "mover":
        element.set("accent", "true")
        children[1].text = _ACCENTS.get(children[1].text or "", children[1].text)
    elif element.tag == "msub" and [part.tag for part in (children[0], *children[0])] == ["mrow", "msup"]:
        element.tag, (base, superscript) = "msubsup", children[0][0]  # {a^b}_c: stack them
        element[:] = [base, children[1], superscript]
    for before, child in pairwise(children):
        if child.text == "−" and before.tag == "mo" and before.text not in CLOSING:
            child.set("form", "prefix")
    if children and children[0].text in OPENING and not any(part.tag in TALL for part in element.iter()):
        children[0].set("stretchy", "false")
        children[-1].set("stretchy", "false")


def _text(elements: list[Element]) -> str:
    return "".join(text for element in elements for text in element.itertext())


def _mark(element: Element, symbols: dict[str, str]) -> None:
    text = _text([element])
    if text in symbols:
        element.set("data-symbol", symbols[text])
        return
    for child in element:
        _mark(child, symbols)


def mathml(
    latex: str, *, display: bool = False, punctuation: str = "", symbols: Mapping[str, str] | None = None
) -> str:
    """HTML for a formula, with `punctuation` kept on its last line.

    Each occurrence of a key of `symbols`, which is LaTeX too, gets its value as the attribute `data-symbol`.
    """
    pieces = _parse(latex, display=display)
    wanted = {_text(_parse(symbol, display=False)): key for symbol, key in (symbols or {}).items()}
    for piece in pieces:
        _mark(piece, wanted)
    html = wrappable(pieces, display) if display or len(_text(pieces)) > _SHORT else whole(pieces, display)
    if display:
        return f'<span class="p2k-display">{html}</span>'
    last = html.rindex("<math")
    return f'{html[:last]}<span class="p2k-unbroken">{html[last:]}{punctuation}</span>' if punctuation else html
