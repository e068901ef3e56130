"""Replaying a written proof through the core, and saying where it fails."""

from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial, reduce
from pathlib import Path

from .core import rules
from .core.rules import Sequent
from .core.solver import entails
from .core.terms import Context, ProofError, Symbol, Term, assign, require
from .declarations import theorems_among
from .differences import Gap
from .errors import TooLarge
from .hints import hints
from .induction import Induction
from .justification import chained, discharged, justify
from .limits import room
from .passes import unshown, without_value
from .persistence import justify_persistently, persisting
from .script import Block, Proof, Step
from .search import Counterexample, Draw, try_out


class _Reported(ProofError):
    """It already says where."""


class _Scope:
    """What is known at some point of a proof: assumptions, and facts that were proved from them alone.

    A counterexample must meet all that was `supposed` on the way here, though an induction forgets some of it.
    """

    def __init__(self, assumed: Context, supposed: Context) -> None:
        self.assumed, self.supposed = assumed, supposed
        self.facts: dict[Term, Sequent] = {}

    @property
    def context(self) -> Context:
        return (*self.assumed, *self.facts)

    @property
    def hint(self) -> str:
        lost = ", ".join(str(p) for p in self.supposed if not _follows(self.context, p))
        return lost and f"\n  This part lets an index vary, so what was supposed of it is not known here: {lost}"

    def grounded(self, sequent: Sequent) -> Sequent:
        return reduce(rules.cut, [self.facts[h] for h in sequent.hypotheses if h in self.facts], sequent)

    def learn(self, sequent: Sequent) -> None:
        if sequent.claim not in self.context:
            self.facts[sequent.claim] = self.grounded(sequent)


@dataclass
class Checker:
    name: str
    draw: Draw | None = None
    number: int = 0  # of the step being checked
    granted: dict[Symbol, ProofError] = field(default_factory=dict)  # loops not shown to have a value, and why not

    @room()
    def theorem(self, given: Context, statement: Term, proof: Proof) -> Sequent:
        scope = _Scope(given, given)
        sequent = self.proof(proof, scope, "")
        require(sequent.claim == statement, "{}: the proof shows {}, not {}", self.name, sequent.claim, statement)
        loops = statement.loops.union(*(hypothesis.loops for hypothesis in given))
        facts: list[Sequent] = []

        def meaningful(more: list[Sequent]) -> Sequent:
            facts[:] = [*scope.facts.values(), *map(scope.grounded, more)]
            return rules.certify(given, statement, sequent, facts, loops)

        try:
            persisting(scope.context, meaningful)
        except ProofError as error:
            raise ProofError(
                f"{self.name}: the statement may have no meaning: {error}{hints(error, statement)}"
            ) from None
        certify = partial(rules.certify, given, statement, sequent, facts)
        self.granted = unshown(loops, certify)
        for loop, obstacle in self.granted.items():
            if found := without_value(given, statement, obstacle):
                where = f"a pass of the loop {loop.name} may have no value: {obstacle}"
                raise ProofError(f"{self.name}: {where}\n  The statement is {found}")
        return certify(frozenset(self.granted))

    def counterexample(self, scope: _Scope, claim: Term, per_scale: int = 4) -> Counterexample | None:
        return try_out(scope.supposed, claim, self.draw, per_scale=per_scale).counterexample

    def proof(self, proof: Proof, scope: _Scope, place: str) -> Sequent:
        require(bool(proof.items), "{}: the proof{} has no steps. The goal is {}", self.name, place, proof.goal)
        chain = None
        for item in proof.items:
            if isinstance(item, Block):
                scope.learn(self.block(item, scope))
                continue
            sequent = scope.grounded(self.step(item, scope, place))
            if item.relation:
                chain = sequent = _joined(chain, sequent, item) if item.continues and chain else sequent
            scope.learn(sequent)
        try:
            return scope.grounded(rules.arithmetic(scope.context, proof.goal))
        except ProofError:
            reached = f"It has reached {list(scope.facts)[-1]}" if scope.facts else "It has shown nothing new"
            found = self.counterexample(scope, proof.goal)
            verdict = f"\n  The goal is {found}" if found else scope.hint
            message = f"{self.name}: the proof{place} stops short of its goal, {proof.goal}\n  {reached}{verdict}"
            raise ProofError(message) from None

    def step(self, step: Step, scope: _Scope, place: str) -> Sequent:
        self.number += 1
        file, line = step.location

        def failure(why: str) -> ProofError:
            where = f"{self.name}, step {self.number}{place}, at {Path(file).name}:{line}"
            return _Reported(f'{where} ("{step.reason}")\n  {step.claim}\n  {why}')

        def refute_early() -> None:
            if (found := self.counterexample(scope, step.claim, per_scale=1)) and not found.undefined:
                raise failure(f"is {found}")

        for lemma in theorems_among(step.by):  # a lemma that fails is reported as itself
            lemma.sequent()
        try:
            return justify(scope.context, step.claim, step.by, refute_early)
        except _Reported:
            raise
        except ProofError as error:
            if found := self.counterexample(scope, step.claim, per_scale=8):
                why = f"\n  {error}{hints(error, step.claim)}" if found.undefined else _sides(error)
                raise failure(f"is {found}{why}") from None
            with suppress(ProofError):
                return justify_persistently(scope.context, step.claim, step.by)
            why = f"{error}{_sides(error)}{hints(error, step.claim, step.by)}{scope.hint}"
            raise failure(f"is not justified, though no counterexample was found: {why}") from None

    def block(self, block: Block, scope: _Scope) -> Sequent:
        context, claim = scope.context, block.claim

        def part(n: int, known: Context, *new: Term, supposed: Context = ()) -> Sequent:
            proof, supposed = block.parts[n], tuple(dict.fromkeys((*(supposed or scope.supposed), *new)))
            inner = _Scope((*known, *new), supposed)
            return self.proof(proof, inner, f" ({proof.heading(as_latex=False)})")

        def supposed_at(index: Term, value: Term) -> Context:
            return tuple(assign(p, [index.value], [value]) for p in scope.supposed)

        if block.method == "show":
            return part(0, context)
        if block.method == "cases":
            (condition,) = block.terms
            return rules.cases(condition, part(0, context, condition), part(1, context, ~condition))
        index = block.terms[0]
        others = tuple(p for p in context if index.value not in p.symbols)
        if block.method == "arbitrary":
            return rules.generalize(part(0, others, *claim.covers(index)), claim, index)
        start = block.terms[1]
        induction = Induction(claim, index, start, others, tuple(p for p in scope.context if p not in others))
        base = part(0, (*others, *induction.kept_at(start)), supposed=supposed_at(index, start))
        known = (*others, *induction.kept, *induction.kept_at(index + 1))
        assumed = dict.fromkeys((index >= start, claim, block.parts[1].hypothesis))
        step = part(1, known, *assumed, supposed=scope.supposed + supposed_at(index, index + 1))
        result = induction.joined(base, step)
        try:
            return discharged(result, context)
        except ProofError as error:
            raise ProofError(f"{self.name}: the induction does not cover every case: {error}") from None


def _sides(error: ProofError) -> str:
    return error.explained() if isinstance(error, Gap) else ""


def _follows(context: Context, proposition: Term) -> bool:
    with suppress(TooLarge):
        return entails(context, proposition)
    return False


def _joined(chain: Sequent, link: Sequent, step: Step) -> Sequent:
    """Extend a chain by a link. A chain that goes down is stored as `last <= first`."""
    last = link.claim.args[step.relation == ">="]
    down = chain.claim.op != "eq" and chain.claim.args[1] != last
    if step.relation == ">=":
        return chained(link, chained(chain) if chain.claim.op == "eq" else chain)
    return chained(chained(link), chain) if down else chained(chain, link)
