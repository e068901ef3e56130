"""Formulas in matrices as LaTeX, and as the Python that makes them."""

import re
from collections import Counter
from typing import Any

from ..core.terms import Symbol, Term, lift
from ..names import AND, ATOM, BIG, FORALL, MUL, RELATION, Piece, filled, plain_name, strength
from ..printing import Printer
from .axes import Axis, unlike
from .named import written
from .terms import HOLES, MatrixTerm


def shown(formula: MatrixTerm, as_latex: bool = True) -> str:
    return _MatrixPrinter(formula, as_latex).show(formula)


def definition_latex(symbol: Symbol) -> str | None:
    """The definition of an array that was defined as a matrix."""
    declared = written(symbol)
    if declared is None or declared.formula is None:
        return None
    indices = [p[()] for p in declared.parameters]
    if not symbol.is_loop:
        return f"{shown(declared.member(symbol, *indices))} = {shown(declared.formula)}"
    n, *others = indices
    start = r"-\infty" if declared.start is None else shown(declared.start)
    first, later = (shown(declared.member(symbol, count, *others)) for count in (lift(0), n + 1))
    return rf"{first} = {start}, \qquad {later} = {shown(declared.formula)}"


def shape_latex(symbol: Symbol) -> str | None:
    """How many rows and columns an array has, if it was declared as a matrix."""
    declared = written(symbol)
    if declared is None or not any(declared.axes):
        return None
    matrix = declared.member(symbol, *(p[()] for p in declared.parameters))
    printer = _MatrixPrinter(matrix, as_latex=True)
    lengths = (lift(1) if a is None else a.high if a.low == lift(0) else a.high - a.low for a in declared.axes)
    return rf"{printer.show(matrix)} \;\text{{is}}\; " + r" \times ".join(
        printer.show(length, MUL) for length in lengths
    )


def blocks_latex(formula: MatrixTerm) -> list[str]:
    """What each [t] in the formula stands for."""
    printer = _MatrixPrinter(formula, as_latex=True)
    return [rf"[{printer.show(t)}] = {printer.span(axis)}" for axis, t in printer.blocks.items()]


class _MatrixPrinter(Printer):
    def __init__(self, formula: MatrixTerm, as_latex: bool) -> None:
        super().__init__(0, as_latex)
        self.taken = {symbol.name for symbol in formula.symbols}
        self.operands: dict[Symbol, Piece] = {}
        picks = (pick for part in formula.walk() if part.op == "part" for pick in part.value)
        blocks = {a: a.block_number for a in picks if isinstance(a, Axis) and a.block_number is not None}
        numbers = Counter(blocks.values())  # [t] must not stand for blocks of two splits
        self.blocks: dict[Axis, Any] = {axis: t for axis, t in blocks.items() if numbers[t] == 1}

    def either(self, latex: str, python: str) -> str:
        return latex if self.as_latex else python

    def entry(self, term: Term) -> Piece:
        return self.operands[term.value] if term.value in HOLES else super().entry(term)

    def piece(self, term: Term) -> Piece:
        if not isinstance(term, MatrixTerm):
            return super().piece(term)
        args, value = term.args, term.value
        match term.op:
            case "scalar":
                return self.piece(value)
            case "name" if self.as_latex:
                indices = [self.piece(arg) for arg in args]
                return filled(value.name, indices), ATOM if len(args) > value.name.count("@") else strength(value.name)
            case "name":
                return plain_name(value) + (f"[{', '.join(map(self.show, args))}]" if args else ""), ATOM
            case "map":
                return self.entrywise(term)
            case "transpose":
                return self.either(rf"{self.base(args[0], '^')}^{{\top}}", f"{self.show(args[0], ATOM)}.T"), ATOM
            case "part":
                return self.part(term), ATOM
            case "product":  # a row times a column is set apart, like a sum, from whatever it scales
                is_scaled = args[0].op in ("diag", "inverse") and args[1].op == "product" and not args[1].is_number
                factors = self.show(args[0], MUL), self.show(args[1], MUL if is_scaled else ATOM)
                return self.either(r"\,", " @ ").join(factors), BIG if term.is_number else MUL
            case "identity":
                return self.either(r"\mathbb{I}" if "I" in self.taken else "I", f"identity({term.axes[0]})"), ATOM
            case "inverse":
                inverse = self.function("diag", *args) + self.either("^{-1}", " ** -1")
                return inverse, ATOM if self.as_latex else MUL
            case "solved":
                return self.show(args[0], ATOM) + self.either("^{-1}", " ** -1"), ATOM if self.as_latex else MUL
            case "tril" | "triu" if value != lift(0):
                return self.function(term.op, *args, value), ATOM
            case "gradient":
                return self.form("diff", *(self.show(arg, ATOM) for arg in args)), ATOM
            case "binder":
                return self.over(term)
            case "and":
                return self.form("and", *(self.show(arg, AND) for arg in args)), AND
            case "all":
                return self.piece(args[0])
        return self.function(term.op, *args), ATOM

    def function(self, name: str, *args: Term) -> str:
        return self.either(rf"\mathrm{{{name}}}", name) + self.form("parentheses", ", ".join(map(self.show, args)))

    def base(self, matrix: MatrixTerm, script: str) -> str:
        """A matrix that is about to get a superscript or a subscript."""
        text, holds = self.piece(matrix)
        is_bare = matrix.op in ("name", "part", "identity") and holds == ATOM
        has_one = script in re.sub(r"\{[^{}]*\}", "", text).replace("'", "^")
        return text if is_bare and not has_one else self.form("parentheses", text)

    def entrywise(self, term: MatrixTerm) -> Piece:
        a, b, op = term.args[0], term.args[-1], term.value.op
        is_operator = term.value.args == tuple(hole[()] for hole in HOLES[:2])
        if is_operator and op == "mul" and (a.is_number or b.is_number):
            left, right = self.show(a, MUL), self.show(b, MUL if a.is_number else ATOM)
            return self.form("dot" if re.match(r"\{*\d|\\frac\{\d", right) else "mul", left, right), MUL
        if is_operator and (op == "mul" or (op == "div" and not b.is_number)):  # no reader knows how tightly ∘ binds
            sign = self.either(r" \circ ", " * ") if op == "mul" else " / "
            is_run = op == "mul" and a.op == "map" and a.value == term.value and not any(x.is_number for x in a.args)
            return self.show(a, BIG if is_run else ATOM) + sign + self.show(b, ATOM), BIG
        if is_operator and op in ("le", "lt") and a.op == "scalar":
            return self.call("g" + op[1], b, a)[0], RELATION
        if op == "exp" and term.value.args == (HOLES[0][()],) and any(part.op == "part" for part in a.walk()):
            return self.call("tall_exp", a)  # a slice is too small to read in an exponent
        self.operands = dict(zip(HOLES, [self.piece(arg) for arg in term.args], strict=False))
        return self.piece(term.value)

    def part(self, term: MatrixTerm) -> str:
        (whole,) = term.args
        picks = [self.pick(pick, axis) for pick, axis in zip(term.value, whole.axes, strict=True) if axis]
        picks = picks[:1] if picks[1:] == [":"] else picks
        if self.as_latex:
            return f"{self.base(whole, '_')}_{{" + r",\,".join(picks) + "}"
        return f"{self.show(whole, ATOM)}[{', '.join(picks)}]"

    def pick(self, pick: Axis | Term, whole: Axis) -> str:
        if not isinstance(pick, Axis):
            return self.show(pick)
        if self.as_latex and pick in self.blocks:
            return f"[{self.show(self.blocks[pick])}]"
        return self.span(pick, whole)

    def span(self, axis: Axis, whole: Axis | None = None) -> str:
        low = "" if whole and axis.low == whole.low else self.show(axis.low)
        return f"{low}:{'' if whole and axis.high == whole.high else self.show(axis.high)}"

    def over(self, term: MatrixTerm) -> Piece:
        name, span = term.value
        index = unlike(span.index, term.symbols)
        body = term.args[0].assigned((span.index.value,), (index,))
        label, low, high = map(self.show, (index, span.low, span.high))
        limits = f"{label} < {high}" if span.low == lift(0) and name != "forall" else rf"{low} \le {label} < {high}"
        inside = self.show(body, BIG if self.as_latex and name != "forall" else FORALL)
        holds = FORALL if name == "forall" else BIG if self.as_latex else ATOM
        return self.form(name, label, low, high, inside, limits), holds
