"""What a reader must be told besides a statement and its hypotheses, to read it as it was proved."""

from collections.abc import Iterable, Iterator

from .core.terms import BINDERS, Context, Interval, Symbol, Term
from .domains import interval_latex
from .limits import room
from .names import bare_name, plain_name, subscripts

_DOMAINS = {
    "integer": r"# \in \mathbb{Z}",
    "size": r"# \in \{1, 2, \dots\}",
    "positive": "# > 0",
    "bit": r"# \in \{0, 1\}",
    "edges": r"0 = #_{0} < #_{1} < \cdots",
}


@room()
def symbols_of(propositions: Context) -> list[Symbol]:
    """Those that are written in the propositions or behind their definitions, each after those that it uses."""
    found: dict[Symbol, None] = {}

    def visit(term: Term) -> None:
        for symbol in (part.value for part in term.walk() if part.op == "entry" and part.value not in found):
            for part in (symbol.definition.start, symbol.definition.body) if symbol.definition else ():
                if part is not None:
                    visit(part)
            found[symbol] = None

    for proposition in propositions:
        visit(proposition)
    return list(found)


def domains(propositions: Context) -> list[str]:
    """The domain of each free symbol that is not any real, in LaTeX.

    It goes without saying that a subscript is an integer, and so are edges that bound a range.
    """
    whole = {index for p in propositions for index in p.indices} - {s for p in propositions for s in subscripts(p)}
    symbols = symbols_of(propositions)
    terms = (*propositions, *(symbol.definition.body for symbol in symbols if symbol.definition))
    ends = {end.value for term in terms for part in term.walk() if part.op in BINDERS for end in part.args[:2]}
    groups: dict[tuple[str, str], list[str]] = {}
    for symbol in sorted(symbols, key=lambda symbol: symbol.name):
        domain = "integer" if symbol in whole else symbol.domain
        if domain == "edges" and symbol not in ends:
            groups.setdefault((_DOMAINS["integer"], ""), []).append(bare_name(symbol))
        shown = interval_latex(domain) if isinstance(domain, Interval) else _DOMAINS.get(domain)
        if shown and not symbol.definition:
            groups.setdefault((shown, symbol.name * (domain == "edges")), []).append(bare_name(symbol))
    return [shown.replace("#", ", ".join(names)) for (shown, _), names in groups.items()]


def assumption(loop: Symbol, as_latex: bool = False) -> str:
    """The hypothesis that a theorem carries about a loop whose passes its proof did not show to have a value."""
    start = loop.definition.start if loop.definition else None
    ending = "that is read has a value" + ("" if start is None or start.op == "number" else ", as has its start")
    if as_latex:
        return rf"\text{{every pass of}}\; {bare_name(loop)} \;\text{{{ending}}}"
    return f"assumes that every pass of {plain_name(loop)} {ending}"


def warnings(propositions: Context, empty: Iterable[Term]) -> Iterator[str]:
    """Ways in which a true theorem may not say what its author meant. `empty` is from the second check."""
    names = (f"the range of {t.hint} is empty" if t.op in BINDERS else f"{t} is the loop's start" for t in empty)
    if trivial := " and ".join(dict.fromkeys(names)):
        yield f"only empty cases were found to meet the hypotheses: in each, {trivial}"
    seen: dict[tuple[str, int], Symbol] = {}
    written = frozenset().union(*(p.symbols for p in propositions))
    for symbol in symbols_of(propositions):
        is_local = symbol not in written and (symbol.domain == "index" or symbol.serial < 0)  # or a loop's own name
        if not is_local and seen.setdefault((symbol.name, symbol.rank), symbol) != symbol:
            yield f"two different symbols are both named {plain_name(symbol)}, and one stands behind a definition"
