"""Inert terms. Nothing evaluates when it is built, so `y / y` keeps its side condition.

A bound index is stored as a de Bruijn number, the count of binders between it and its own. So renaming an index changes
nothing, and substitution cannot capture one.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from itertools import count
from typing import Any, TypeAlias, TypeVar
from weakref import WeakValueDictionary

from ..errors import ProofError
from ..limits import DEPTH, VISITS, at_most, room
from ..spelling import NO_INDEX, SpelledSymbol, SpelledTerm, advice, misfit

Result = TypeVar("Result")


def require(condition: bool, message: str, *shown: object) -> None:
    if not condition:
        raise ProofError(message.format(*shown))


def once(visit: Callable[..., Result]) -> Callable[..., Result]:
    """Make a recursion visit a shared part only once. It goes by identity, so each binder keeps its index's name."""
    seen: dict[tuple[Any, ...], tuple[Any, Result]] = {}

    def remembered(term: Any, *rest: Any) -> Result:
        if (key := (id(term), *rest)) not in seen:
            at_most(len(seen), VISITS, "parts in one term")
            seen[key] = term, visit(term, *rest)  # holding the term keeps its id its own
        return seen[key][1]

    return remembered


# "edges" is a strictly increasing sequence of integers through b[0] = 0: any split into blocks.
INTEGER_DOMAINS = ("index", "integer", "size", "edges")
REAL_DOMAINS = ("real", "positive", "bit")
_DOMAINS = INTEGER_DOMAINS + REAL_DOMAINS
_RANKS: dict[object, int] = {"index": 0, "edges": 1}
BINDERS = ("sum", "prod", "bigmax", "forall")  # (low, high, body), over low <= i < high
COMPARISONS = ("eq", "le", "lt")

# An operation's arguments and result: i is an integer, r any number, p a proposition, and * an integer if all are.
SIGNATURES = {  # `functions` adds its own
    **dict.fromkeys(("add", "sub", "mul", "max"), ("rr", "*")),
    **dict.fromkeys(("div", "diff"), ("rr", "r")),
    **dict.fromkeys(("sum", "prod", "bigmax"), ("iir", "r")),
    **dict.fromkeys(COMPARISONS, ("rr", "p")),
    **dict.fromkeys(("and", "or"), ("pp", "p")),
    "floordiv": ("ii", "i"),
    "where": ("prr", "r"),
    "forall": ("iip", "p"),
    "not": ("p", "p"),
    "bound": ("", "i"),
}


class _Shape:
    """Shared by all terms that are written alike, so that `==` takes one step."""


@dataclass(frozen=True)
class Interval:
    """A domain of reals. None is no end, and `ends` are brackets, as in (0, 1]."""

    low: Fraction | None
    high: Fraction | None
    ends: str

    def __post_init__(self) -> None:
        require(self.low is None or self.high is None or self.low < self.high, "an interval must end above its start")


@dataclass(frozen=True, repr=False)
class Symbol(SpelledSymbol):
    """An array with `rank` integer indices. It is free to take any value in its domain, unless it has a definition."""

    name: str
    domain: str | Interval
    rank: int = 0
    definition: Definition | None = None
    serial: int = 0  # tells a fresh symbol from every other

    def __post_init__(self) -> None:
        require(type(self.domain) is Interval or self.domain in _DOMAINS, "unknown domain {!r}", self.domain)
        require(self.rank == _RANKS.get(self.domain, self.rank), "wrong rank for {}", self.name)
        if self.definition:
            expected = (self.definition.domain, len(self.definition.parameters))
            require((self.domain, self.rank) == expected, "{} does not fit its definition", self.name)

    def __hash__(self) -> int:
        return hash((self.name, self.serial, self.definition and self.definition.depth))

    @property
    def is_loop(self) -> bool:
        return self.definition is not None and self.definition.itself is not None

    def bounds(self, x: Term) -> Context:
        """What puts x in its domain, if inequalities can."""
        if not isinstance(span := self.domain, Interval):
            return (x > 0,) if span in ("size", "positive") else ()
        above = () if span.low is None else (x >= span.low if span.ends[0] == "[" else x > span.low,)
        return above if span.high is None else (*above, x <= span.high if span.ends[1] == "]" else x < span.high)

    def __getitem__(self, indices: Operand | tuple[Operand, ...]) -> Term:
        return Term("entry", tuple(map(lift, indices if isinstance(indices, tuple) else (indices,))), self)


@dataclass(frozen=True)
class Definition:
    """`f[parameters] = body`, or a loop: `f[0, ...] = start` and `f[n + 1, ...] = body`, with n the first parameter.

    A loop's body calls the loop `itself`. It is unfolded only where it reads no pass after n, so none is an axiom.
    """

    parameters: tuple[Symbol, ...]
    body: Term
    itself: Symbol | None = None
    start: Term | None = None  # None in a loop is minus infinity, which is not a term
    depth: int = field(init=False, compare=False)
    reach: frozenset[Symbol] = field(init=False, compare=False)  # every symbol that it depends on

    def __post_init__(self) -> None:
        parameters = set(self.parameters)
        distinct = len(parameters) == len(self.parameters) and all(p.domain == "index" for p in parameters)
        require(distinct, "a definition's parameters must be distinct indices")
        start = lift(0) if self.start is None else self.start
        for part, allowed in ((self.body, parameters), (start, set(self.parameters[1:]))):
            require(part.sort != "p" and not part.loose, "only a number can be defined")
            require(part.indices <= allowed, "the index {} is not a parameter", set(part.indices - allowed))
        reach = (self.body.reach | start.reach) - {*parameters, self.itself}
        vars(self).update(depth=max(self.body.depth, start.depth), reach=reach)
        if self.itself:
            own = self.itself
            require((own.domain, own.rank, own.definition) == ("real", len(parameters), None), "malformed loop")
            require(own not in self.body.hidden | start.reach, "a loop may read itself only in its own step")

    @property
    def domain(self) -> str:
        return "integer" if self.body.sort == "i" and not self.itself else "real"


@dataclass(frozen=True, repr=False, eq=False)
class Term(SpelledTerm):
    """A number or a proposition. `==` compares how two terms are written; `Eq` states an equation."""

    op: str
    args: tuple[Term, ...] = ()
    value: Any = None  # a number's Fraction, an entry's Symbol, a bound index's de Bruijn number
    hint: str = ""  # the name that the author gave a binder's index; `==` ignores it
    sort: str = field(init=False)
    symbols: frozenset[Symbol] = field(init=False)  # those that are written in it
    loose: int = field(init=False)  # how many binders are missing around it: none, but for a body out of its binder
    size: int = field(init=False)  # written out, with each shared part repeated
    depth: int = field(init=False)
    shape: _Shape = field(init=False)

    def __post_init__(self) -> None:
        if self.op == "number":
            wanted, sort = "", "i" if self.value.denominator == 1 else "r"
        elif self.op == "entry":
            wanted, sort = "i" * self.value.rank, "i" if self.value.domain in INTEGER_DOMAINS else "r"
        else:
            wanted, sort = SIGNATURES[self.op]
        require(len(wanted) == len(self.args), "{} takes {} indices or arguments", self.value or self.op, len(wanted))
        for want, arg in zip(wanted, self.args, strict=True):
            require(arg.sort == want or want + arg.sort == "ri", misfit(want, arg.sort), arg)
        if self.op == "diff":
            varied = self.args[1]
            require(varied.op == "entry" and varied.sort == "r" and not varied.value.is_loop, "cannot vary {}", varied)
        if sort == "*":
            sort = "i" if all(arg.sort == "i" for arg in self.args) else "r"
        symbols = frozenset([self.value] if self.op == "entry" else [])
        loose, size = self.value + 1 if self.op == "bound" else 0, 1
        depth = self.value.definition.depth if self.op == "entry" and self.value.definition else 0
        for n, arg in enumerate(self.args):
            symbols, size, depth = symbols | arg.symbols, size + arg.size, max(depth, arg.depth)
            loose = max(loose, arg.loose - (self.op in BINDERS and n == 2))
        at_most(depth + 1, DEPTH, "operations inside each other")
        shape = _shapes.setdefault((self.op, self.value, *[arg.shape for arg in self.args]), _Shape())
        vars(self).update(sort=sort, symbols=symbols, loose=loose, size=size, depth=depth + 1, shape=shape)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Term) and self.shape is other.shape

    def __hash__(self) -> int:
        return id(self.shape)

    @cached_property
    def hidden(self) -> frozenset[Symbol]:
        """The symbols behind its definitions. No index is ever among them."""
        return frozenset().union(*(s.definition.reach for s in self.symbols if s.definition))

    @property
    def reach(self) -> frozenset[Symbol]:
        return self.symbols | self.hidden

    @property
    def indices(self) -> frozenset[Symbol]:
        return frozenset(s for s in self.symbols if s.domain == "index")

    @cached_property
    def loops(self) -> frozenset[Symbol]:
        return frozenset(s for s in self.reach if s.is_loop)

    def walk(self) -> Iterator[Term]:
        """Each distinct part once, in reading order."""
        waiting, seen = [self], set()
        while waiting:
            if (term := waiting.pop()).shape not in seen:
                seen.add(term.shape)
                yield term
                waiting += reversed(term.args)

    def rebuilt(self, args: Iterable[Term]) -> Term:
        return Term(self.op, tuple(args), self.value, self.hint)

    @room()
    def body_at(self, index: Term) -> Term:
        """A binder's body, at one value of its index."""

        @once
        def fill(term: Term, depth: int) -> Term:
            if term.loose <= depth:
                return term
            if term.op == "bound":
                return index
            return term.rebuilt(fill(a, depth + (term.op in BINDERS and n == 2)) for n, a in enumerate(term.args))

        require(self.op in BINDERS and index.sort == "i" and not self.loose + index.loose, "cannot open {}", self.op)
        return fill(self.args[2], 0)

    def opened(self) -> tuple[Term, Term]:
        """A fresh index, and the binder's body at it."""
        index = fresh(self.hint)[()]
        return index, self.body_at(index)

    def covers(self, index: Term) -> tuple[Term, Term]:
        """The two conditions for `index` to lie in a binder's range."""
        return self.args[0] <= index, index < self.args[1]

    # fmt: off
    def __add__(self, other: Operand) -> Term: return apply("add", self, other)
    def __sub__(self, other: Operand) -> Term: return apply("sub", self, other)
    def __mul__(self, other: Operand) -> Term: return apply("mul", self, other)
    def __truediv__(self, other: Operand) -> Term: return apply("div", self, other)
    def __floordiv__(self, other: Operand) -> Term: return apply("floordiv", self, other)
    def __radd__(self, other: Operand) -> Term: return apply("add", other, self)
    def __rsub__(self, other: Operand) -> Term: return apply("sub", other, self)
    def __rmul__(self, other: Operand) -> Term: return apply("mul", other, self)
    def __rtruediv__(self, other: Operand) -> Term: return apply("div", other, self)
    def __neg__(self) -> Term: return apply("sub", 0, self)
    def __le__(self, other: Operand) -> Term: return apply("le", self, other)
    def __lt__(self, other: Operand) -> Term: return apply("lt", self, other)
    def __ge__(self, other: Operand) -> Term: return apply("le", other, self)
    def __gt__(self, other: Operand) -> Term: return apply("lt", other, self)
    def __and__(self, other: Term) -> Term: return apply("and", self, other)
    def __or__(self, other: Term) -> Term: return apply("or", self, other)
    def __invert__(self) -> Term: return apply("not", self)
    # fmt: on


Operand: TypeAlias = Term | int | Fraction
Context: TypeAlias = tuple[Term, ...]
Substitution: TypeAlias = Mapping[Symbol, tuple[tuple[Symbol, ...], Term]]  # symbol -> (parameters, body)

_serials = count(1)
_shapes: WeakValueDictionary[tuple[Any, ...], _Shape] = WeakValueDictionary()


def fresh(name: str, domain: str = "index", rank: int = 0) -> Symbol:
    return Symbol(name, domain, rank, serial=next(_serials))


def lift(value: Operand) -> Term:
    if isinstance(value, Term):
        return value
    if type(value) not in (int, Fraction):
        raise ProofError(f"{value!r} is not a term, an int or a Fraction{advice(value)}")
    return Term("number", value=Fraction(value))


def apply(op: str, *args: Operand) -> Term:
    return Term(op, tuple(map(lift, args)))


def index_symbol(index: Term) -> Symbol:
    require(isinstance(index, Term) and index.op == "entry" and index.value.domain == "index", NO_INDEX, index)
    return index.value


@room()
def bind(op: str, index: Term, low: Operand, high: Operand, body: Operand) -> Term:
    symbol, body = index_symbol(index), lift(body)

    @once
    def close(term: Term, depth: int) -> Term:
        if symbol not in term.symbols:
            return term
        if term == index:
            return Term("bound", value=depth)
        return term.rebuilt(close(a, depth + (term.op in BINDERS and n == 2)) for n, a in enumerate(term.args))

    require(not body.loose, "a body taken out of its binder cannot be bound again")
    return Term(op, (lift(low), lift(high), close(body, 0)), hint=symbol.name)


@room()
def substitute(whole: Term, changes: Substitution) -> Term:
    """Replace symbols, all at once. Definitions are not entered."""

    @once
    def put(term: Term) -> Term:
        if term.symbols.isdisjoint(changes):
            return term
        if term.op in BINDERS:
            index, body = term.opened()
            return bind(term.op, index, *map(put, (*term.args[:2], body)))
        args = [put(arg) for arg in term.args]
        if term.op == "entry" and term.value in changes:
            parameters, body = changes[term.value]
            return assign(body, parameters, args)
        if term.op == "add" and args[0].op == args[1].op == "number":  # m[j + 1] at j = 0 is m[1]
            return lift(args[0].value + args[1].value)
        return term.rebuilt(args)

    return put(whole)


def assign(term: Term, parameters: Iterable[Symbol], values: Iterable[Term]) -> Term:
    return substitute(term, {parameter: ((), value) for parameter, value in zip(parameters, values, strict=True)})
