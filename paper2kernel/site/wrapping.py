"""Where a formula may break. Browsers never break a line inside a <math>, and a phone is narrow, so we make several.

A formula is cut before each relation and each plus outside brackets. A part that is still too wide for a phone is cut
between its factors, then inside its brackets, and then above and below its fraction bar. A wide power of e
is written with exp.
"""

from collections.abc import Iterator
from itertools import pairwise
from xml.etree.ElementTree import Element, tostring

OPENING, CLOSING = set("([{⌈⌊"), set(")]}⌉⌋")
TALL = {"mfrac", "munder", "munderover", "mtable"}

_BREAKS = [set(), set("=≤≥<>≠≈⟹⇒←"), set("+−⊕")]  # best first; the first kind is a wide space
_SCRIPTED = {"msub", "msup", "msubsup"}
_STACKED = {"munder", "mover", "munderover"}
_WIDEST = 14.0  # em, as `_width` guesses; a step of a proof has about 18 on a phone
_NARROWEST = 3.0  # em: less is not worth a line


def _width(pieces: list[Element]) -> float:
    """A guess, in em."""
    return sum(map(_width_of, pieces))


def _width_of(element: Element) -> float:
    parts = [_width_of(child) for child in element]
    if element.tag in _SCRIPTED:
        return parts[0] + 0.65 * max(parts[1:])
    if element.tag in _STACKED:
        return max(parts[0], 0.65 * max(parts[1:]))
    if element.tag in ("mfrac", "mtable"):
        return max(parts, default=0)
    is_spaced = any(element.text in signs for signs in (*_BREAKS, {"∑", "·", "×"}))
    return sum(parts) + 0.52 * len(element.text or "") + 0.6 * is_spaced + 0.2 * (element.tag == "mspace")


def _base(piece: Element) -> Element:
    return _base(piece[0]) if piece.tag in _SCRIPTED | _STACKED else piece


def _outside_brackets(pieces: list[Element]) -> Iterator[int]:
    """The positions, after the first, of the pieces that no bracket among them is open before."""
    depth = 0
    for position, before in enumerate(pieces[:-1], 1):
        depth += (before.text in OPENING) - (_base(before).text in CLOSING)
        if depth == 0:
            yield position


def _cut(pieces: list[Element], level: int) -> list[list[Element]]:
    """The pieces, cut at each break of this level."""

    def breaks(before: Element, piece: Element) -> bool:
        wide = level == 0 and before.tag == "mspace" and before.get("width") in ("1em", "2em")
        return wide or (piece.text in _BREAKS[level] and piece.get("form") != "prefix")

    cuts = [at for at in _outside_brackets(pieces) if breaks(pieces[at - 1], pieces[at])]
    return [pieces[start:stop] for start, stop in pairwise([0, *cuts, len(pieces)])]


def _between_factors(pieces: list[Element]) -> int | None:
    """The cut nearest the middle that parts no operator from what it acts on, and no function from its argument."""

    def parts(at: int) -> bool:
        before, piece = _base(next((p for p in pieces[at - 1 :: -1] if p.tag != "mspace"), pieces[0])), pieces[at]
        is_operator = before.tag == "mo" and before.text not in (*CLOSING, ",", ";")
        is_argument = pieces[at - 1].tag != "mspace" and before.tag == "mi" and _first(piece).text in OPENING
        is_in_name = pieces[at - 1].text == "d" and _first(piece).tag == "mi"  # of a gradient, as dS
        is_ending = piece.tag == "mspace" or _first(piece).text in (*CLOSING, ",", ";", ".")
        return not (is_operator or is_argument or is_in_name or is_ending)

    widths = list(map(_width_of, pieces))
    shorter = {at: min(sum(widths[:at]), sum(widths[at:])) for at in _outside_brackets(pieces) if parts(at)}
    return max((at for at in shorter if shorter[at] >= _NARROWEST), key=shorter.__getitem__, default=None)


def _first(piece: Element) -> Element:
    return _first(piece[0]) if len(piece) else piece


def _opened(pieces: list[Element]) -> list[Element] | None:
    """The same formula, with its widest group or pair of brackets no longer holding its contents together."""
    edges = [0, *_outside_brackets(pieces), len(pieces)]
    start, stop = max(pairwise(edges), key=lambda span: _width(pieces[span[0] : span[1]]))
    inside = pieces[start:stop]
    if len(inside) == 1 and inside[0].tag == "mrow" and len(inside[0]) and not inside[0].attrib:
        inside = list(inside[0])
    elif len(inside) == 1 or inside[0].text not in OPENING:
        return None
    if any(piece.tag == "mtable" for piece in inside):  # its brace must span its rows
        return None
    if inside[0].text in OPENING and _base(inside[-1]).text in CLOSING:
        is_tall = any(part.tag in TALL for piece in inside for part in piece.iter())
        for end in (0, -1):
            if is_tall and _base(inside[end]).get("stretchy") != "false":
                _base(inside[end]).attrib.update(minsize="2.2em", maxsize="2.2em")
            shell = Element("mstyle")  # in which it no longer counts as a bracket
            shell.append(inside[end])
            inside[end] = shell
    return [*pieces[:start], *inside, *pieces[stop:]]


def _as_exp(exponent: Element) -> list[Element]:
    """A power of e on the line, where it can break."""
    name, opening, closing = Element("mi"), Element("mo", stretchy="false"), Element("mo", stretchy="false")
    name.text, opening.text, closing.text = "exp", "(", ")"
    return [name, opening, *(exponent if exponent.tag == "mrow" else [exponent]), closing]


def whole(pieces: list[Element], display: bool) -> str:
    style = ' displaystyle="true"' if display else ""
    return f"<math{style}><mrow>{''.join(tostring(piece, encoding='unicode') for piece in pieces)}</mrow></math>"


def _narrowed(pieces: list[Element], display: bool) -> str:
    if _width(pieces) <= _WIDEST:
        return whole(pieces, display)
    if at := _between_factors(pieces):
        if pieces[at].text in ("·", "×", "∘", "⊙"):
            pieces[at].set("form", "infix")
        return _grouped([_narrowed(pieces[:at], display), _narrowed(pieces[at:], display)], display)
    if opened := _opened(pieces):
        return _grouped([wrappable(opened, display)], display)
    at = max(range(len(pieces)), key=lambda at: _width_of(pieces[at]))
    if display and pieces[at].tag == "msup" and pieces[at][0].text == "e" and _width_of(pieces[at]) > _WIDEST / 2:
        return _narrowed([*pieces[:at], *_as_exp(pieces[at][1]), *pieces[at + 1 :]], display)
    if not display or pieces[at].tag != "mfrac" or pieces[at].attrib:
        return whole(pieces, display)
    above, below = (wrappable(list(part) if part.tag == "mrow" else [part], display) for part in pieces[at])
    before, after = (whole(part, display) if part else "" for part in (pieces[:at], pieces[at + 1 :]))
    bar = f'<span>{above}</span><span role="group" aria-label="divided by">{below}</span>'
    return f'<span class="p2k-beside">{before}<span class="p2k-fraction">{bar}</span>{after}</span>'


def _grouped(parts: list[str], display: bool) -> str:
    html = "".join(parts)
    return f"<span>{html}</span>" if display else html


def wrappable(pieces: list[Element], display: bool, level: int = 0) -> str:
    """HTML for the pieces: a <math> for each part, in spans that keep the parts between better breaks together."""
    if level == len(_BREAKS):
        return _narrowed(pieces, display)
    runs = _cut(pieces, level)
    for run in runs[1:] if level else []:
        run[0].set("form", "infix")
    parts = [wrappable(run, display, level + 1) for run in runs]
    return _grouped(parts, display and level > 0 and len(parts) > 1)
