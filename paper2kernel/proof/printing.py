"""Terms as LaTeX and as plain text, in the order and the grouping that the author wrote."""

import math
import re

from .core.functions import FUNCTIONS
from .core.terms import BINDERS, COMPARISONS, Symbol, Term, assign, lift, substitute
from .functions import recognised
from .limits import WRITTEN, at_most, room
from .names import (
    ADD,
    AND,
    ATOM,
    BIG,
    FORALL,
    MUL,
    OR,
    RELATION,
    Piece,
    filled,
    plain_name,
    plain_names,
    strength,
    subscripts,
)

_ZERO, _ONE, _MINUS_ONE = lift(0), lift(1), lift(-1)
_LOG_2 = Term("log", (lift(2),))
_RAISED = re.compile(r"\^(?!\{\()")  # a superscript that is not a label in parentheses
_EXCERPT = 100  # the parts that text shows of a term that is too large to write out

# Each form as (LaTeX, text). A numbered hole takes the argument of that number.
_FORMS = {
    "parentheses": (r"\left(#0\right)", "(#0)"),
    "add": ("#0 + #1", "#0 + #1"),
    "sub": ("#0 - #1", "#0 - #1"),
    "negate": ("-#0", "-#0"),
    "mul": (r"#0\,#1", "#0 * #1"),
    "dot": (r"#0 \cdot #1", "#0 * #1"),
    "power": ("{#0}^{#1}", "#0**#1"),
    "div": (r"\frac{#0}{#1}", "#0 / #1"),
    "floor": (r"\left\lfloor #0 / #1 \right\rfloor", "(#0 // #1)"),
    "ceil": (r"\left\lceil #0 / #1 \right\rceil", "ceil_div(#0, #1)"),
    "mod": (r"#0 \;\mathrm{mod}\; #1", "#0 % #1"),
    **{name: (function.latex, f"{name}(#0)") for name, function in FUNCTIONS.items()},
    "tall_exp": (r"\exp\left(#0\right)", "exp(#0)"),
    "log2_e": (r"\log_{2} e", "LOG2_E"),
    "max": (r"\max\left(#0, #1\right)", "Max(#0, #1)"),
    "min": (r"\min\left(#0, #1\right)", "Min(#0, #1)"),
    "delta": (r"\delta_{#0, #1}", "delta(#0, #1)"),
    "indicator": (r"\left[#0\right]", "indicator(#0)"),
    "where": (r"\begin{cases} #1 & \text{if}\; #0 \\ #2 & \text{otherwise} \end{cases}", "where(#0, #1, #2)"),
    "diff": (r"\frac{\partial #0}{\partial #1}", "diff(#0, #1)"),
    "tall_diff": (r"\frac{\partial}{\partial #1} #0", "diff(#0, #1)"),
    "eq": ("#0 = #1", "#0 = #1"),
    "ne": (r"#0 \ne #1", "#0 != #1"),
    "le": (r"#0 \le #1", "#0 <= #1"),
    "lt": ("#0 < #1", "#0 < #1"),
    "ge": (r"#0 \ge #1", "#0 >= #1"),
    "gt": ("#0 > #1", "#0 > #1"),
    "and": (r"#0 \quad\text{and}\quad #1", "#0 and #1"),
    "or": (r"#0 \quad\text{or}\quad #1", "#0 or #1"),
    "not": (r"\neg #0", "not #0"),
    "sum": (r"\sum_{#4} #3", "Sum(#0, #1, #2, #3)"),
    "prod": (r"\prod_{#4} #3", "Prod(#0, #1, #2, #3)"),
    "bigmax": (r"\max_{#4} #3", "BigMax(#0, #1, #2, #3)"),
    "bigmin": (r"\min_{#4} #3", "BigMin(#0, #1, #2, #3)"),
    "forall": (r"#3 \quad\text{for all}\; #4", "#3 for all #1 <= #0 < #2"),
}


@room()
def latex(item: object) -> str:
    """A term, a formula in matrices or the definition of a symbol's entries, as LaTeX that needs no package."""
    if isinstance(item, Term) and item.sort == "m" and not (isinstance(item, Symbol) and item.definition):
        from .matrices.printing import shown

        return shown(item)  # type: ignore[arg-type]
    return Printer(item, as_latex=True).whole()


@room()
def text(item: object) -> str:
    """A term, or the definition of a symbol, as one line of text."""
    if isinstance(item, Term) and item.sort == "m":
        return repr(item)
    return Printer(item, as_latex=False).whole()


def _negated(term: Term) -> Term | None:
    return term.args[1] if term.op == "sub" and term.args[0] == _ZERO else None


def _power(term: Term) -> tuple[Term | None, Term, int]:
    """A product as what comes first, if anything, and the factor that is repeated at its end so many times."""
    base, count = term.args[1], 0
    while term.op == "mul" and term.args[1] == base and term != base:
        term, count = term.args[0], count + 1
    return (None, base, count + 1) if term == base else (term, base, count)


def _primed(name: str, taken: set[str]) -> Term:
    """An index that looks like no other symbol."""
    while name in taken:
        name += "'"
    return Symbol(name, "index")[()]


def _is_tall(term: Term) -> bool:
    return any(part.op in ("div", "where", *BINDERS) and part != 1 / _LOG_2 for part in term.walk())


class Printer:
    def __init__(self, item: object, as_latex: bool) -> None:
        self.item = item if isinstance(item, Symbol) else lift(item)  # type: ignore[arg-type]  # it refuses the rest
        self.as_latex, self.terms = as_latex, [] if isinstance(self.item, Symbol) else [self.item]
        if isinstance(item, Symbol) and item.definition:
            self.terms = [part for part in (item.definition.body, item.definition.start) if part is not None]
        size = sum(term.size for term in self.terms)
        if as_latex:
            at_most(size, WRITTEN, "symbols in a formula that is written out")
        self.left = _EXCERPT if size > WRITTEN else math.inf
        self.names = plain_names(frozenset().union(*(term.symbols for term in self.terms)))
        self.taken = {symbol.name for symbol in self.names}

    def whole(self) -> str:
        if isinstance(self.item, Symbol):
            return (r", \qquad " if self.as_latex else "; ").join(self.definition(self.item))
        return self.show(self.item)

    def definition(self, symbol: Symbol) -> list[str]:
        if (definition := symbol.definition) is None:
            return [symbol.name if self.as_latex else plain_name(symbol)]
        scalars = {other.name for other in self.names if not other.rank and other not in definition.parameters}
        parameters = tuple(_primed(p.name, scalars) for p in definition.parameters)
        body = assign(definition.body, definition.parameters, parameters)
        if definition.itself is None:
            return [f"{self.show(symbol[parameters])} = {self.show(body)}"]
        n, *others = parameters
        start = r"-\infty" if self.as_latex else "-inf"
        if definition.start is not None:
            start = self.show(assign(definition.start, definition.parameters, parameters))
        body = substitute(body, {definition.itself: (tuple(p.value for p in parameters), symbol[parameters])})
        return [
            f"{self.show(symbol[0, *others])} = {start}",
            f"{self.show(symbol[n + 1, *others])} = {self.show(body)}",
        ]

    def form(self, name: str, *holes: str) -> str:
        return re.sub(r"#(\d)", lambda hole: holes[int(hole[1])], _FORMS[name][not self.as_latex])

    def show(self, term: Term, needed: int = FORALL) -> str:
        return self.held(self.piece(term), needed)

    def held(self, piece: Piece, needed: int) -> str:
        return piece[0] if piece[1] >= needed else self.form("parentheses", piece[0])

    def call(self, name: str, *args: Term) -> Piece:
        return self.form(name, *map(self.show, args)), ATOM

    def piece(self, term: Term) -> Piece:
        self.left -= 1
        if self.left < 0:
            return "...", ATOM
        if term.op == "number":
            value = term.value
            if value.denominator > 1 and self.as_latex:
                return "-" * (
                    value < 0
                ) + rf"\frac{{{abs(value.numerator)}}}{{{value.denominator}}}", ADD if value < 0 else MUL
            return str(value), ADD if value < 0 or value.denominator > 1 else ATOM
        if term.op == "bound":
            return "_", ATOM
        if term.op == "entry":
            return self.entry(term)
        if term.op in BINDERS:
            return self.binder(term.op, term)
        return self.proposition(term) if term.sort == "p" else self.idiom(term) or self.operation(term)

    def entry(self, term: Term) -> Piece:
        symbol, indices = term.value, [self.piece(index) for index in term.args]
        if self.as_latex:
            return filled(symbol.name, indices), ATOM if len(indices) > symbol.name.count("@") else strength(
                symbol.name
            )
        name = self.names.get(symbol) or plain_name(symbol)
        name = self.held((name, strength(name)), ATOM)
        return name + (f"[{', '.join(index for index, _ in indices)}]" if indices else ""), ATOM

    def idiom(self, term: Term) -> Piece | None:
        """What `notation` spells out in the core's few operations is shown under its own name."""
        match recognised(term):
            case "log" | "log2" as name, a:
                return self.logarithm(name, a)
            case name, a if name != "exp":
                return self.call(name, a)
        match term.op, term.args:
            case "sub", (zero, a) if zero == _ZERO:
                if a.op == "max" and None not in (inner := [_negated(arg) for arg in a.args]):
                    return self.call("min", *inner)  # type: ignore[arg-type]
                if a.op == "bigmax" and (body := _negated(a.args[2])) is not None:
                    return self.binder("bigmin", a.rebuilt([*a.args[:2], body]))
                return self.form("negate", self.show(a, BIG)), ADD
            case "sub", (a, Term(op="mul", args=(b, Term(op="floordiv") as quotient))) if quotient.args == (a, b):
                return self.form("mod", self.show(a, ATOM), self.show(b, ATOM)), ADD
            case "floordiv", (Term(op="sub", args=(Term(op="add", args=(a, c)), one)), b) if (c, one) == (b, _ONE):
                return self.form("ceil", self.show(a, MUL), self.show(b, ATOM)), ATOM
            case "exp", (Term(op="mul", args=(Term(op="log", args=(base,)), a)),):
                return self.power(base, self.show(a) if self.as_latex else self.show(a, ATOM))
            case "div", (a, b) if b == _LOG_2 and a == _ONE:
                return self.form("log2_e"), BIG if self.as_latex else ATOM
            case "where", (condition, a, b) if (a, b) == (_ONE, _ZERO):
                if (
                    condition.op == "eq"
                    and all(arg.sort == "i" for arg in condition.args)
                    and r"\delta" not in self.taken
                ):
                    return self.call("delta", *condition.args)
                return self.call("indicator", condition)
            case "mul", (_, b) if b.op != "number" and (count := (parts := _power(term))[2]) > 1:
                power = self.power(b, str(count))
                return power if parts[0] is None else self.product(parts[0], power)
        return None

    def power(self, base: Term, exponent: str) -> Piece:
        shown, holds = self.piece(base)
        is_simple = base.op in ("entry", "number") and not _RAISED.search(shown) and shown != "e"
        is_plain = holds == ATOM and (is_simple or not self.as_latex)
        return self.form("power", shown if is_plain else self.form("parentheses", shown), exponent), MUL

    def product(self, a: Term, b: Piece) -> Piece:
        left, right = self.show(a, MUL), self.held(b, BIG if self.as_latex else MUL)
        if left[-1].isdigit():  # 2 1/2 is not a product, nor is 2 2^x
            name = "dot" if re.match(r"\{*\d|\\frac\{\d", right) else "mul"
        else:
            name = "dot" if re.match(r"\d+(?![\d^])", right) else "mul"
        return self.form(name, left, right), BIG if b[1] == BIG else MUL

    def operation(self, term: Term) -> Piece:
        match term.op, term.args:
            case "add" | "sub", (a, b):
                return self.form(term.op, self.show(a, ADD), self.show(b, BIG)), ADD
            case "mul", (a, b):
                return self.product(a, self.piece(b))
            case "div", (a, b) if not self.as_latex:
                return self.form("div", self.show(a, MUL), self.show(b, ATOM)), MUL
            case "floordiv", (a, b):
                return self.form("floor", self.show(a, MUL), self.show(b, ATOM)), ATOM
            case "exp", (a,) if "e" in self.taken or _is_tall(a):
                return self.call("tall_exp", a)
            case "diff", (a, varied) if self.as_latex and a.op == "entry":
                return self.form("diff", self.show(a, ATOM), self.show(varied, ATOM)), ATOM
            case "diff", (a, varied) if self.as_latex:
                return self.form("tall_diff", self.show(a, BIG), self.show(varied, ATOM)), BIG
            case "where", _:
                return self.call("where", *term.args)[0], ADD if self.as_latex else ATOM
        return self.call(term.op, *term.args)

    def logarithm(self, name: str, argument: Term) -> Piece:
        if not self.as_latex:
            return self.call(name, argument)
        return self.form(name, self.show(argument, BIG if argument.op == "sum" else ATOM)), BIG

    def proposition(self, term: Term) -> Piece:
        match term.op, term.args:
            case "le", (a, Term(op="add", args=(b, less))) if less == _MINUS_ONE and a.sort == b.sort == "i":  # of tril
                return self.proposition(a < b)
            case "le" | "lt", (a, b) if a.op == "number":
                return self.form("g" + term.op[1], self.show(b), self.show(a)), RELATION
            case "not", (Term(op="eq" | "le" | "lt") as inner,):
                return self.call({"eq": "ne", "le": "gt", "lt": "ge"}[inner.op], *inner.args)[0], RELATION
            case "not", (a,):
                return self.form("not", self.show(a, ATOM)), RELATION
            case "and", (a, b) if a.op in COMPARISONS and b.op in COMPARISONS and a.args[1] == b.args[0]:
                return self.form(b.op, self.call(a.op, *a.args)[0], self.show(b.args[1])), RELATION
            case "and", (a, b):
                return self.form("and", self.show(a, AND), self.show(b, AND)), AND
            case "or", (a, b):
                return self.form("or", self.show(a, RELATION), self.show(b, RELATION)), OR
        return self.call(term.op, *term.args)[0], RELATION

    def binder(self, name: str, term: Term) -> Piece:
        elsewhere = (symbol for symbol in self.names if self.as_latex and symbol.domain == "index")
        index = _primed(term.hint, {symbol.name for symbol in (*term.symbols, *elsewhere)})
        label = index.value.name
        body = term.args[2] if term.loose else term.body_at(index)
        low, high = (self.show(bound) for bound in term.args[:2])
        from_zero = term.args[0] == _ZERO and name != "forall"
        span = f"{label} < {high}" if from_zero else rf"{low} \le {label} < {high}"
        if (
            self.as_latex and name not in ("sum", "prod") and index.value not in subscripts(body)
        ):  # or it could be any real
            span += rf",\, {label} \in \mathbb{{Z}}"
        needed = BIG if self.as_latex and name != "forall" else AND if body.op == "or" else FORALL
        holds = FORALL if name == "forall" else BIG if self.as_latex else ATOM
        return self.form(name, self.show(index), low, high, self.show(body, needed), span), holds
