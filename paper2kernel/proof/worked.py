"""A counterexample in the symbols that its formula is written in, for a reader to check by hand."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from math import inf
from typing import Any, NamedTuple

from .core.terms import BINDERS, COMPARISONS, Interval, Symbol, Term, lift
from .declarations import Declared, Erratum
from .domains import samples
from .evaluation import Evaluator, Undefined
from .limits import room
from .matrices.printing import shown
from .matrices.terms import MatrixTerm, conjuncts, matrix_of
from .printing import latex

_MOST_SYMBOLS, _MOST_ENTRIES = 24, 64  # that are worth showing, in all and in one matrix
_NOISE = 1e-25  # what a central difference may leave of a zero


class Worked(NamedTuple):
    """LaTeX. `sides` is empty unless one comparison fails, and `corrected` unless the correction covers this case."""

    values: list[str]
    sides: list[str]
    corrected: str


@room()
def worked(erratum: Erratum) -> Worked:
    instance, fix = _Instance(erratum), erratum.correction
    failing = next(part for part in conjuncts(_formula(erratum)) if not instance(part.term))
    sides, ranges = _sides(failing), _formula(erratum).ranges
    parts = [failing, *(p for p in erratum.given if p not in ranges)]

    results, corrected = [], ""
    with suppress(Undefined):  # at an entry that the counterexample does not need
        results = [instance.written(side) for side in sides]
        if len(set(results)) < len(results):
            results = [instance.written(side, digits=16) for side in sides]
        is_same_case = instance.knows(fix.statement) and all(map(instance, fix.given))
        if is_same_case and fix.statement.op == "eq" and _sides(_formula(fix)):
            corrected = instance.written(_sides(_formula(fix))[1]).removeprefix("= ")
            parts.append(_formula(fix))
    labels = (shown(side) if side.term.op == "entry" else "" for side in sides)
    labelled = [f"{label} {result}".removeprefix(" = ").strip() for label, result in zip(labels, results, strict=False)]

    symbols = islice((symbol for part in parts for symbol in instance.symbols_in(part)), 100 * _MOST_SYMBOLS)
    named = {name: symbol for symbol in symbols if (name := shown(symbol)) not in map(shown, sides)}
    if all(symbol.term.sort == "i" for symbol in named.values()):  # then only the inputs can explain the sides
        named |= {latex(entry): matrix_of(entry) for entry in erratum.counterexample.values}
    values = []
    for name in sorted(named, key=lambda name: named[name].term.sort != "i")[:_MOST_SYMBOLS]:
        with suppress(Undefined):
            values.append(f"{name} {instance.written(named[name])}")
    return Worked(values, labelled, corrected)


def _formula(item: Declared) -> MatrixTerm:
    return matrix_of(item.statement, is_proposition=True) if item.matrices is None else item.matrices


def _sides(formula: MatrixTerm) -> list[MatrixTerm]:
    """Of a comparison, in the order in which they are printed: 1 <= x is printed as x >= 1."""
    if formula.term.op not in COMPARISONS or formula.op not in ("map", "scalar"):
        return []
    a, b = map(matrix_of, formula.args or formula.value.args)
    is_turned = a.op == "scalar" and (formula.op == "map" or a.term.op == "number")
    return [b, a] if is_turned and formula.term.op != "eq" else [a, b]


class _Instance(Evaluator):
    """The counterexample, with the simplest value for each entry that it did not need."""

    def __init__(self, erratum: Erratum) -> None:
        super().__init__({})
        entries = erratum.counterexample.values.items()
        self.known = {(entry.value, tuple(int(arg.value) for arg in entry.args)): value for entry, value in entries}

    def knows(self, term: Term) -> bool:
        """Whether it is about nothing but the counterexample's own inputs."""
        inputs = {symbol for symbol in term.reach if not symbol.definition}
        return inputs <= {symbol for symbol, _ in self.known}

    def read(self, symbol: Symbol, position: tuple[int, ...]) -> Any:
        if (symbol, position) in self.known:
            return self.known[symbol, position]
        if symbol.domain == "edges" and position[0]:
            step = 1 if position[0] > 0 else -1
            return self.read(symbol, (position[0] - step,)) + step
        if isinstance(symbol.domain, Interval):
            return samples(symbol.domain)[0]
        return int(symbol.domain in ("size", "positive"))

    def symbols_in(self, part: Term, summed: bool = False) -> Iterator[MatrixTerm]:
        """Each name that is written in it. Inside a sum, each of the entries that the sum reads."""
        if not isinstance(part, MatrixTerm):
            if part.op in BINDERS:
                yield from (symbol for end in part.args[:2] for symbol in self.symbols_in(end, summed))
                for k in range(*map(self, part.args[:2])):
                    yield from self.symbols_in(part.body_at(lift(k)), True)
            elif part.op == "diff":
                yield matrix_of(part)
            else:
                yield from (symbol for arg in part.args for symbol in self.symbols_in(arg, summed))
                if part.op == "entry":
                    yield matrix_of(self.settled(part) if summed else part)
        elif part.op == "scalar":
            yield from self.symbols_in(part.value, summed)
        elif part.op == "binder":
            span = part.value[1]
            yield from (symbol for end in (span.low, span.high) for symbol in self.symbols_in(end, summed))
            for k in range(self(span.low), self(span.high)):
                yield from self.symbols_in(part.args[0].assigned((span.index.value,), (lift(k),)), True)
        elif part.op in ("name", "gradient") or (part.op == "part" and part.args[0].op == "name"):
            if part.op == "name":
                yield from (symbol for arg in part.args for symbol in self.symbols_in(arg, summed))
            yield self.settled(part) if summed else part
        else:
            yield from (symbol for arg in part.args for symbol in self.symbols_in(arg, summed))

    def settled(self, name: Any) -> Any:
        """The same entry or matrix, with numbers for its indices."""
        if not isinstance(name, MatrixTerm):
            return name.rebuilt(lift(self(index)) for index in name.args)
        if name.op == "name":
            return MatrixTerm("name", name.axes, *(matrix_of(self(arg.term)) for arg in name.args), value=name.value)
        if name.op == "part":
            picks = tuple(lift(self(pick)) if isinstance(pick, Term) else pick for pick in name.value)
            return MatrixTerm("part", name.axes, self.settled(name.args[0]), value=picks)
        return name

    def written(self, matrix: MatrixTerm, digits: int = 4) -> str:
        """Its value, after = or ≈."""
        rows, columns = (range(self(axis.low), self(axis.high)) if axis else range(1) for axis in matrix.axes)
        if not 0 < len(rows) * len(columns) <= _MOST_ENTRIES:
            raise Undefined("it is not of a size to show")
        table = [[_number(self(matrix.entry(lift(i), lift(j))), digits) for j in columns] for i in rows]
        body = r" \\ ".join(" & ".join(text for text, _ in row) for row in table)
        sign = "=" if all(is_exact for row in table for _, is_exact in row) else r"\approx"
        return (
            f"{sign} {body}" if len(rows) * len(columns) == 1 else rf"{sign} \begin{{pmatrix}} {body} \end{{pmatrix}}"
        )


def _number(value: Any, digits: int) -> tuple[str, bool]:
    """LaTeX, and whether nothing was rounded away."""
    if isinstance(value, int):
        return f"{value:,}".replace(",", r"\," if abs(value) > 9999 else ""), True
    number = 0.0 if abs(value) < _NOISE else float(value)
    if abs(number) == inf:
        return "-" * (number < 0) + r"\infty", value == number
    mantissa, _, exponent = (text := f"{number:.{digits}g}").partition("e")
    return rf"{mantissa} \cdot 10^{{{int(exponent)}}}" if exponent else text, float(text) == number
