"""A symbol's name is LaTeX that its author wrote. What goes into it, or next to it, must not change how it reads."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from .core.terms import Symbol, Term

# How tightly a piece of output holds together. A big operator reaches to the right, as far as the next + or -.
FORALL, OR, AND, RELATION, ADD, BIG, MUL, ATOM = range(8)
Piece = tuple[str, int]

_GROUP = re.compile(r"\{[^{}]*\}|\([^()]*\)|\[[^\[\]]*\]")
_OPEN_FUNCTION = re.compile(r"\\(a(rc)?)?(sin|cos|tan|log|ln|exp|max|min|sum|prod)h?(?![a-z])(?!\s*(\\left)?[(\[])")
_BEFORE_A_SLOT = re.compile(r"([(\[:]|(?<!\\)[,;]|(?:[_^}]|\\frac|\\sqrt)\{)\s*$")
_AFTER_A_SLOT = re.compile(r"\s*(\\right)?[)\]},:;]")


def plain_name(symbol: Symbol) -> str:
    name = re.sub(r"\\(tilde|bar|hat|check)", r"\1_", symbol.name).replace(r"\ell", "l")
    return re.sub(r"[_^]\{\(?@(, ?@)*\)?\}|\\math[a-z]+|\\text|[\\{}@ ]", "", name)


def plain_names(symbols: Iterable[Symbol]) -> dict[Symbol, str]:
    """Symbols whose plain names would be the same, such as l and \\ell, keep their LaTeX."""
    plain = {symbol: plain_name(symbol) for symbol in symbols}
    spellings = Counter((name, rank) for name, rank, _ in {(plain[s], s.rank, s.name) for s in plain})
    return {symbol: name if spellings[name, symbol.rank] == 1 else symbol.name for symbol, name in plain.items()}


def bare_name(symbol: Symbol) -> str:
    return symbol.name.replace("@", r"{\cdot}")


def strength(name: str) -> int:
    """A name may be a formula, such as 1 - \\beta."""
    outside, before = re.sub(r"[_^]\s*[-+]", "", name), None
    while outside != before:
        outside, before = _GROUP.sub("", outside), outside
    if re.search(r"[-+]|\\pm|\\bmod", outside):
        return ADD
    if _OPEN_FUNCTION.search(name) and _OPEN_FUNCTION.search(outside):
        return BIG
    return MUL if re.search(r"[/*]|\\(cdot|times|,)(?![a-z]{2})|@.|.@", re.sub(r"[_^].", "", outside)) else ATOM


def filled(name: str, indices: list[Piece]) -> str:
    """The name with an index at each @, and the others as subscripts."""
    rest = list(indices)

    def slot(place: re.Match[str]) -> str:
        before, after = name[: place.start()], name[place.end() :]
        index, holds = rest.pop(0) if rest else ("", ATOM)
        if _BEFORE_A_SLOT.search(before) and _AFTER_A_SLOT.match(after):
            return index
        if before.endswith(("_", "^")):
            return f"{{{index}}}"
        runs_on = index[:1].isdigit() and (before[-1:] in ("@", *"0123456789") or after[:1].isdigit())
        if holds < ATOM or runs_on:
            return rf"\left({index}\right)"
        return f"{{{index}}}" if re.search(r"\\[a-zA-Z]+$", before) or re.match(r"[_^a-zA-Z]", after) else index

    base = re.sub("@", slot, name)
    if not rest:
        return base
    base = rf"\left({base}\right)" if strength(name) < ATOM else f"{{{base}}}" if "_" in base else base
    return f"{base}_{{{','.join(index for index, _ in rest)}}}"


def subscripts(term: Term) -> Iterator[Symbol]:
    """The symbols that are printed as a subscript all by themselves."""
    for entry in (part for part in term.walk() if part.op == "entry"):
        yield from (index.value for index in entry.args[entry.value.name.count("@") :] if index.op == "entry")
