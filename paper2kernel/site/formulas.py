"""Statements, definitions and steps as HTML: in matrices where they were written so, with their entries folded away."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from html import escape

from paper2kernel.proof import Declared, Line, Symbol, Term, latex, reading
from paper2kernel.proof.matrices.named import written
from paper2kernel.proof.matrices.printing import blocks_latex, definition_latex, shape_latex, shown
from paper2kernel.proof.matrices.terms import MatrixTerm

from . import places
from .maths import mathml
from .page import Page

_remembered = lru_cache(maxsize=1 << 12)(mathml)  # a definition stands under every theorem that rests on it


def folded(summary: str, html: str) -> str:
    return html and f"<details><summary>{summary}</summary>{html}</details>"


def listed(formulas: Iterable[str], end: str = "") -> str:
    distinct = list(dict.fromkeys(formulas))
    return " ".join(_remembered(each, punctuation=end if each == distinct[-1] else ";") for each in distinct)


def aside(words: str, formulas: Iterable[str]) -> str:
    html = listed(formulas)
    return html and f'<p class="p2k-given">{words} {html}</p>'


def _displayed(formulas: Iterable[str]) -> str:
    return "".join(_remembered(formula, display=True) for formula in formulas)


def _formula_of(symbol: Symbol) -> MatrixTerm | None:
    return declared.formula if (declared := written(symbol)) else None


def _blocks(formulas: Iterable[MatrixTerm | None]) -> str:
    meanings = (meaning for formula in formulas if formula is not None for meaning in blocks_latex(formula))
    return aside("Subscripts pick rows and then columns, like slices in numpy, with", meanings)


def headline(item: Declared) -> str:
    """The statement. An equation that ends in the name of a matrix goes on to say what that is."""
    equation = item.matrices
    if equation is not None and equation.term.op == "eq" and (right := equation.args[-1]).op == "name":
        formula = None if right.args else _formula_of(right.value)
        if formula is not None and formula.axes == right.axes:  # and not that of one row
            return f"{item.latex} = {shown(formula)}"
    return item.latex


def entries(item: Declared) -> str:
    """What the core was given, for a statement in matrices."""
    if item.matrices is None:
        return ""
    definitions = _displayed(latex(symbol) for symbol in item.definitions if _formula_of(symbol) is not None)
    html = mathml(latex(item.statement), display=True) + aside("given", map(latex, item.given))
    return folded("Entry by entry", html + (definitions and f'<p class="p2k-given">where</p>{definitions}'))


def symbols(*items: Declared) -> str:
    """A reminder of the definitions and the shapes."""
    found = reading.symbols_of(tuple(p for item in items for p in (item.statement, *item.given)))
    defined = [symbol for symbol in found if symbol.definition]
    if all(item.matrices is None for item in items):
        return folded("Symbols", _displayed(map(latex, defined)))
    html = _displayed(definition_latex(symbol) or latex(symbol) for symbol in defined)
    html += _blocks([*(item.matrices for item in items), *map(_formula_of, defined)])
    shapes = (shape_latex(symbol) for symbol in found if symbol.serial == 0)
    return folded("Symbols", html + aside("In rows × columns,", filter(None, shapes)))


def definitions(items: Sequence[Symbol | Term]) -> str:
    """Of symbols, or else the terms themselves."""
    pairs = [(definition_latex(item) if isinstance(item, Symbol) else None, item) for item in items]
    html = _displayed(formula or latex(item) for formula, item in pairs)
    html += _blocks(_formula_of(item) for item in items if isinstance(item, Symbol))
    return html + folded("Entry by entry", _displayed(latex(item) for formula, item in pairs if formula))


def steps(page: Page, lines: Sequence[Line]) -> str:
    html = checked = ""
    for line in lines:
        indent = f'style="--depth:{line.depth}"'
        if line.headings:
            html += f'<div class="p2k-part" {indent}>{". ".join(map(mathml, line.headings))}</div>'
        uses = ", ".join(places.link(page, used.id) for used in line.uses)
        reason = f'<span class="p2k-note">{escape(line.reason)}{f" ({uses})" if uses else ""}</span>'
        opening = f'<div class="p2k-step" data-step="{line.number}" {indent}>'
        html += f"{opening}{mathml(line.latex, display=True)}{reason}</div>"
        checked += line.entries and f"{opening}{mathml(line.entries, display=True)}</div>"
    return html + folded("These steps, entry by entry", checked)
