"""Whether a proposition follows from others, by a quantifier-free query to z3.

Arrays, sums, derivatives, exp and the like reach z3 as unknown functions, with the facts that `Query` lists. Only the
answer "unsat" counts. The limits are counts of z3's own steps, so a busy machine gives the same verdict.
"""

from collections.abc import Iterable
from functools import lru_cache
from itertools import combinations, islice
from typing import Any

import z3

from ..errors import Unproved
from ..limits import DEGREE, FACTS, at_most
from ..strategy import HIGH_DEGREE, LONG, QUICK_STEPS, THOROUGH_STEPS, degree, witnesses
from .functions import PRIMITIVES
from .signs import Sign, sign
from .terms import BINDERS, Context, Interval, Symbol, Term, apply, assign, require

_SORTS = {"i": "Int", "r": "Real", "p": "Bool"}
_OPERATORS = {"add": "+", "sub": "-", "mul": "*", "div": "/", "eq": "=", "le": "<=", "lt": "<"}
_DOMAINS = {"div": lambda a: ~apply("eq", a, 0), "floordiv": lambda a: a > 0}  # of the last argument


def need(context: Context, fact: Term, purpose: str = "") -> None:
    if not entails(context, fact):
        raise Unproved(context, fact, purpose)


def need_a_value(context: Context, term: Term) -> None:
    """Raise unless the outermost operation is within its domain."""
    domain = PRIMITIVES[term.op].domain if term.op in PRIMITIVES else _DOMAINS.get(term.op)
    if domain and not (sign(term.args[-1]) == Sign.POSITIVE and entails((), domain(Symbol("a", "positive")[()]))):
        need(context, domain(term.args[-1]), "to divide" if term.op in _DOMAINS else f"to take its {term.op}")


@lru_cache(maxsize=1 << 14)
def entails(context: Context, goal: Term) -> bool:
    require(all(p.sort == "p" and not p.loose for p in (*context, goal)), "not a proposition")
    if goal in context:
        return True
    # z3 does not count the steps that it spends on polynomials of a high degree. Often their signs are enough.
    if max(map(degree, (goal, *context))) > HIGH_DEGREE and _refuted(Query(context, goal, linear=True).text):
        return True
    at_most(degree(goal), DEGREE, "for the degree of a polynomial")
    context = tuple(p for p in context if degree(p) <= DEGREE)
    # Most goals are about indices. Facts about reals would only slow those down.
    about_integers = tuple(p for p in context if all(term.sort != "r" for term in p.walk()))
    return any(_refuted(Query(facts, goal).text) for facts in dict.fromkeys([about_integers, context]))


@lru_cache(maxsize=1 << 14)
def _refuted(query: str) -> bool:
    solver = z3.SimpleSolver()
    solver.set("rlimit", QUICK_STEPS)
    solver.from_string(query)
    answer = solver.check()
    if answer == z3.unknown:  # in a context of its own, so that earlier queries cannot sway it
        solver = z3.Solver(ctx=z3.Context())
        solver.set("rlimit", THOROUGH_STEPS)
        solver.from_string(query)
        answer = solver.check()
    return bool(answer == z3.unsat)


def _pairs(points: list[Any]) -> Iterable[tuple[Any, Any]]:
    """Every two, or where those are too many, the first with each other."""
    return islice(combinations(points, 2), None if len(points) ** 2 <= FACTS else len(points) - 1)


class Query:
    """The context and the negated goal, in SMT-LIB. If `linear`, products and quotients are unknowns too."""

    def __init__(self, context: Context, goal: Term, linear: bool = False) -> None:
        self.linear = linear
        self.names: dict[object, str] = {}
        self.encoded: dict[Term, str] = {}
        self.declarations: list[str] = []
        self.facts: list[str] = []
        self.exponentials = [("true", "0.0", "1.0")]  # (condition, u, exp(u))
        self.edges: dict[object, list[tuple[str, str]]] = {}  # symbol -> (t, b[t])
        self.witnesses = witnesses(goal)  # to try each "for all" at

        claims = [*map(self.encode, context), f"(not {self.encode(goal)})"]
        for (p, u, eu), (q, v, ev) in _pairs(self.exponentials):  # exp is strictly increasing
            self.facts.append(f"(=> (and {p} {q}) (and (= (< {u} {v}) (< {eu} {ev})) (= (< {v} {u}) (< {ev} {eu}))))")
        for points in self.edges.values():  # so are edges, by at least 1 a step
            for (s, bs), (t, bt) in _pairs(points):
                gap = f"(- (- {bt} {bs}) (- {t} {s}))"
                self.facts.append(f"(and (=> (<= {s} {t}) (>= {gap} 0)) (=> (<= {t} {s}) (<= {gap} 0)))")
        self.text = "\n".join([*self.declarations, *(f"(assert {fact})" for fact in claims + self.facts)])

    def encode(self, term: Term) -> str:
        if term not in self.encoded:
            at_most(len(self.facts), FACTS, "facts in one query to the solver")
            text = self.encoded[term] = self.translate(term)
            if len(text) > LONG:
                name = self.encoded[term] = f"t{len(self.declarations)}"
                self.declarations.append(f"(define-fun {name} () {_SORTS[term.sort]} {text})")
        return self.encoded[term]

    def real(self, term: Term) -> str:
        return f"(to_real {self.encode(term)})" if term.sort == "i" else self.encode(term)

    def unknown(self, key: object, args: tuple[Term, ...], sort: str) -> str:
        """A function that z3 knows nothing about. Its arguments are integers, but for those of `PRIMITIVES`."""
        on_reals = key in PRIMITIVES
        if key not in self.names:
            self.names[key] = f"f{len(self.names)}"
            inputs = " ".join(["Real" if on_reals else "Int"] * len(args))
            self.declarations.append(f"(declare-fun {self.names[key]} ({inputs}) {_SORTS[sort]})")
        values = " ".join(map(self.real if on_reals else self.encode, args))
        return f"({self.names[key]} {values})" if args else self.names[key]

    def translate(self, term: Term) -> str:
        op, args = term.op, term.args
        if op == "number":
            size = abs(term.value)
            digits = str(size) if term.sort == "i" else f"(/ {size.numerator}.0 {size.denominator}.0)"
            return digits if term.value >= 0 else f"(- {digits})"
        is_unknown = self.linear and op in ("mul", "div") and "number" not in (args[1].op, op == "mul" and args[0].op)
        if (op in _OPERATORS and not is_unknown) or op == "max":
            a, b = map(self.encode if op != "div" and args[0].sort == args[1].sort else self.real, args)
            return f"(ite (>= {a} {b}) {a} {b})" if op == "max" else f"({_OPERATORS[op]} {a} {b})"
        if op in ("and", "or", "not"):
            return f"({op} {' '.join(map(self.encode, args))})"
        if op == "where":
            return f"(ite {self.encode(args[0])} {self.real(args[1])} {self.real(args[2])})"
        if op == "diff":  # that of one entry is a function of the indices
            of, by, is_entry = args[0], args[1], args[0].op == "entry"
            return self.unknown((of.value, by.value) if is_entry else term, of.args + by.args if is_entry else (), "r")
        if is_unknown:
            name = self.unknown(term, (), term.sort)
        elif op in BINDERS:
            name = self.unknown((op, args[2]), args[:2], term.sort)
        else:
            name = self.unknown(term.value or op, args, term.sort)
        self.encoded[term] = name
        self.describe(term, name)
        return name

    def describe(self, term: Term, name: str) -> None:
        """Everything that z3 is told about an unknown function's value."""
        op, args, tell = term.op, term.args, self.facts.append
        if sign(term):
            tell(f"({'>' if sign(term) == Sign.POSITIVE else '>='} {name} 0)")
        if op in PRIMITIVES:
            tell(self.encode(PRIMITIVES[op].law(args[0], term)))
        if op in ("mul", "div"):
            tell(self.encode((args[0] <= 0) | (args[1] <= 0) | (term > 0)))
        elif op == "exp":
            self.exponentials.append(("true", self.real(args[0]), name))
        elif op == "log":
            self.exponentials.append((self.encode(args[0] > 0), name, self.real(args[0])))
        elif op == "floordiv":
            a, b = args
            tell(self.encode((b <= 0) | ((b * term <= a) & (a < b * term + b))))
        elif op in ("sum", "prod"):
            nonempty = self.encode(args[0] < args[1])
            tell(f"(or {nonempty} (= {name} {float(op == 'prod')}))")
            if sign(args[2]) == Sign.POSITIVE:
                tell(f"(=> {nonempty} (> {name} 0.0))")
        elif op == "forall":
            for index in self.witnesses:
                low, high = map(self.encode, term.covers(index))
                tell(f"(=> (and {name} {low} {high}) {self.encode(term.body_at(index))})")
        elif op == "entry" and type(term.value.domain) is Interval:
            self.facts += [self.encode(end) for end in term.value.bounds(term)]
        elif op == "entry" and term.value.domain == "bit":
            tell(f"(or (= {name} 0.0) (= {name} 1.0))")
        elif op == "entry" and term.value.domain == "edges":
            point = (self.encode(args[0]), name)
            self.edges.setdefault(term.value, [("0", "0")]).append(point)
        elif op == "entry" and term.sort == "i" and (definition := term.value.definition):
            tell(f"(= {name} {self.encode(assign(definition.body, definition.parameters, args))})")
