"""What an author writes: a proof is a record of steps. Writing it checks nothing, so showing it needs no solver."""

from __future__ import annotations

import inspect
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeAlias

from .core.terms import COMPARISONS, Operand, ProofError, Symbol, Term, apply, assign, bind, index_symbol, lift, require
from .matrices.named import Matrices
from .matrices.reading import Forms, forms_of
from .matrices.terms import MatrixTerm, plain
from .notation import Eq
from .printing import latex, text

if TYPE_CHECKING:
    from .declarations import Instance, Theorem


@dataclass(frozen=True)
class Rule:
    """A way to rewrite that is not an equation: `split(at)`, `differentiate` or `decide`."""

    name: str
    at: Term | None = None

    def __str__(self) -> str:
        return self.name if self.at is None else f"{self.name}({self.at})"


def split(at: Operand) -> Rule:
    """Cut in two each outermost sum, product or maximum whose range has `at` inside it."""
    return Rule("split", lift(at))


differentiate = Rule("differentiate")
"""Work out each derivative, through every definition."""

decide = Rule("decide")
"""Replace each `where`, indicator or `Max` by one branch, if what is known settles its condition."""

Ground: TypeAlias = "Theorem | Instance | Symbol | Term | Rule"
Grounds: TypeAlias = "Ground | Sequence[Ground]"


@dataclass(frozen=True)
class Step:
    claim: Term
    reason: str
    by: tuple[Ground, ...]
    location: tuple[str, int]
    relation: str = ""  # in a chain: "=", "<=" or ">="
    continues: bool = False  # the chain's earlier steps
    matrices: MatrixTerm | None = None  # the formula that generates the claim, if there is one


@dataclass(frozen=True)
class Block:
    """A proposition that is shown by proofs of its own."""

    method: str  # "show", "induction", "cases" or "arbitrary"
    claim: Term
    terms: tuple[Term, ...]
    parts: tuple[Proof, ...]


@dataclass(eq=False)
class Proof:
    """A proof of `goal`, being written. Each step has a reason for the reader, and `by` for the checker.

    `by` is one of these, or a list of them that is applied in order to both sides. Algebra then does the rest.

    - A defined symbol, or one entry of it: put in its definition.
    - A theorem, `theorem.at({...})`, or a proposition that is known or is plain arithmetic: rewrite with it if it is
      an equation, and otherwise keep it in mind.
    - `split(at)`, `differentiate` or `decide`.

    Wherever a step takes a term it takes a matrix too, which stands for the entry that the proof is about.
    """

    goal: Term
    title: tuple[str, Term | None] = ("", None)
    items: list[Step | Block] = field(default_factory=list)
    _assumption: Term | None = None
    _chain: tuple[Term, Term, str] | None = None  # first, last, and how they compare ("" before the first step)
    forms: Forms = field(default_factory=dict, kw_only=True)

    @property
    def hypothesis(self) -> Term:
        """What this part may assume: the induction hypothesis, or its case."""
        require(self._assumption is not None, "only an inductive step or a case has a hypothesis of its own")
        return self._assumption  # type: ignore[return-value]

    def start(self, term: Operand) -> None:
        """Begin a chain of steps at `term`. The first chain begins at the goal's left side unless told otherwise."""
        first = lift(self._entry(term))
        self._chain = (first, first, "")

    def equals(self, term: Operand, reason: str, by: Grounds = ()) -> Term:
        """Continue the chain with `= term`. Returns what the chain has shown so far, for use in a later `by`."""
        return self._extend("=", lift(term), reason, by)

    def at_most(self, term: Operand, reason: str, by: Grounds = ()) -> Term:
        """Continue the chain with `<= term`."""
        return self._extend("<=", lift(term), reason, by)

    def at_least(self, term: Operand, reason: str, by: Grounds = ()) -> Term:
        """Continue the chain with `>= term`."""
        return self._extend(">=", lift(term), reason, by)

    def have(self, proposition: Term, reason: str, by: Grounds = ()) -> Term:
        """Show a proposition in one step. It is known from here on, and is returned for use in a later `by`."""
        claim = proposition_of(self._entry(proposition))
        self.items.append(Step(claim, _reason(reason), _grounds(by), caller(), matrices=self.forms.get(claim)))
        return claim

    def recall(self, theorem: Theorem | Instance, reason: str) -> Term:
        """Make a theorem's statement known here. Its hypotheses must hold."""
        self.forms |= theorem.forms
        return self.have(theorem.statement, reason, by=theorem)

    def conclude(self, reason: str, by: Grounds = ()) -> None:
        """Reach the goal in one step: from the end of the chain, if it began at the goal's left side."""
        relation = {"eq": "=", "le": "<="}.get(self.goal.op)
        if relation and self._chain and self._chain[0] == self.goal.args[0] and self._chain[2] in ("", "=", relation):
            self._extend(relation, self.goal.args[1], reason, by)
        else:
            self.have(self.goal, reason, by)

    def show(self, proposition: Term) -> Proof:
        """Open a proof of a side statement, which is known after it."""
        proposition = proposition_of(self._entry(proposition))
        part = Proof(proposition, ("First", proposition), forms=self.forms)
        self.items.append(Block("show", proposition, (), (part,)))
        return part

    def induction(self, n: Term, start: Operand = 0, *, strong: bool = False) -> tuple[Proof, Proof]:
        """Show the goal for all n >= start. Returns the base case and the step from n to n + 1.

        The step's hypothesis is the goal at n, or if `strong`, at every index from the start up to n. Of what else was
        known about n they keep what passes down to smaller n, such as n <= N or a fact about all i < n.
        """
        symbol, start = index_symbol(n), lift(start)
        base = Proof(assign(self.goal, [symbol], [start]), ("Base case", apply("eq", n, start)))
        assumed = bind("forall", n, start, n + 1, self.goal) if strong else self.goal
        step = Proof(assign(self.goal, [symbol], [n + 1]), ("Inductive step", n >= start), _assumption=assumed)
        base.forms, step.forms = self._forms_at(symbol, start), self._forms_at(symbol, n + 1)
        self.items.append(Block("induction", self.goal, (n, start), (base, step)))
        return base, step

    def cases(self, condition: Term) -> tuple[Proof, Proof]:
        """Show the goal twice: when the condition holds, and when it does not."""
        conditions = proposition_of(condition), ~condition
        yes, no = (Proof(self.goal, ("Case", c), _assumption=c, forms=self.forms) for c in conditions)
        self.items.append(Block("cases", self.goal, (condition,), (yes, no)))
        return yes, no

    def arbitrary(self, index: Term) -> Proof:
        """Show a `ForAll` goal, for an index of which nothing is known but its range."""
        require(self.goal.op == "forall", "the goal {} is not a ForAll", self.goal)
        low, high = self.goal.covers(index_symbol(index)[()])
        part = Proof(self.goal.body_at(index), ("Take any", low & high), forms=self.forms)
        self.items.append(Block("arbitrary", self.goal, (index,), (part,)))
        return part

    def _extend(self, relation: str, term: Term, reason: str, by: Grounds) -> Term:
        if self._chain is None:
            require(
                self.goal.op in COMPARISONS, "say where the chain begins, with start(...): the goal is {}", self.goal
            )
            self._chain = (self.goal.args[0], self.goal.args[0], "")
        first, last, so_far = self._chain
        require({so_far, relation} != {"<=", ">="}, "one chain cannot go both up and down")
        if isinstance(term, MatrixTerm) and first in self.forms:
            _compare(self.forms[first], relation, term)  # their shapes must agree
            term = term.indexed_like(self.forms[first])
        term = self._entry(term)
        claim, matrices = _compare(last, relation, term), self._in_matrices(last, relation, term)
        self.items.append(Step(claim, _reason(reason), _grounds(by), caller(), relation, bool(so_far), matrices))
        self._chain = (first, term, so_far if relation == "=" and so_far else relation)
        return _compare(first, self._chain[2], term)

    def _entry(self, formula: Operand) -> Term:
        self.forms |= forms_of(formula)
        return plain(formula)

    def _forms_at(self, symbol: Symbol, value: Term) -> Forms:
        goal = self.forms.get(self.goal)
        return self.forms | forms_of(None if goal is None else goal.assigned((symbol,), (value,)))

    def _in_matrices(self, a: Term, relation: str, b: Term) -> MatrixTerm | None:
        with suppress(ProofError):  # an entry of one matrix may equal an entry of one with another shape
            formula = _compare(self.forms.get(a, a), relation, self.forms.get(b, b))
            if isinstance(formula, MatrixTerm) and formula.term == _compare(a, relation, b):
                return formula
        return None

    def steps(self, path: tuple[Proof, ...] = ()) -> Iterator[tuple[Step, tuple[Proof, ...]]]:
        """Every step in reading order, with the parts that it is inside."""
        for item in self.items:
            if isinstance(item, Step):
                yield item, path
            else:
                for part in item.parts:
                    yield from part.steps((*path, part))

    def heading(self, as_latex: bool) -> str:
        words, term = self.title
        if term is None:
            return words
        return rf"\text{{{words}:}}\; {latex(term)}" if as_latex else f"{words.lower()}: {text(term)}"


def _compare(a: Term, relation: str, b: Term) -> Term:
    return Eq(a, b) if relation == "=" else a <= b if relation == "<=" else a >= b


def proposition_of(value: object) -> Term:
    require(not isinstance(value, bool), "write an equation as Eq(a, b): == only compares how two terms are written")
    require(not isinstance(value, MatrixTerm), "{} is about matrices: here only one about numbers will do", value)
    require(isinstance(value, Term) and value.sort == "p", "{} is not a proposition", value)
    return value  # type: ignore[return-value]


def _reason(reason: str) -> str:
    require(isinstance(reason, str) and bool(reason.strip()), "a step needs a reason in words, before `by`")
    return reason


def _grounds(by: Grounds) -> tuple[Ground, ...]:
    from .declarations import Instance, Theorem

    listed = by if isinstance(by, list | tuple) else (by,)
    grounds = tuple(ground.array if isinstance(ground, Matrices) else plain(ground) for ground in listed)
    for ground in grounds:
        if isinstance(ground, Symbol) or (isinstance(ground, Term) and ground.sort != "p"):
            symbol = ground if isinstance(ground, Symbol) else ground.value
            require(isinstance(symbol, Symbol) and bool(symbol.definition), "{} has no definition to put in", ground)
        elif not isinstance(ground, Theorem | Instance | Rule):
            proposition_of(ground)
    return grounds


def caller() -> tuple[str, int]:
    """The author's file and line: the nearest frame outside this module and `declarations`."""
    frame = inspect.currentframe()
    while frame and frame.f_back and frame.f_globals.get("__name__") in (__name__, f"{__package__}.declarations"):
        frame = frame.f_back
    return (frame.f_code.co_filename, frame.f_lineno) if frame else ("", 0)
