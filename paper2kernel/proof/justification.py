"""Turning one step and its `by` into calls to the core's rules. Nothing here is trusted."""

from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial, reduce

from .core import rules
from .core.rules import Sequent
from .core.solver import entails
from .core.terms import COMPARISONS, Context, ProofError, Symbol, Term, apply, fresh
from .declarations import Instance, Theorem
from .differences import Gap
from .errors import TooLarge, Unproved
from .matching import match
from .script import Ground, Rule
from .sharing import by_letters


@dataclass(frozen=True)
class _Schema:
    """Something proved, and the symbols in it that may be fitted to a step."""

    sequent: Sequent
    variables: frozenset[Symbol]

    def pieces(self) -> Iterator["_Schema"]:
        """Its conjuncts, with each `ForAll` opened."""
        claim = self.sequent.claim
        if claim.op == "and":
            for part in claim.args:
                yield from _Schema(follows(part, self.sequent), self.variables).pieces()
        elif claim.op == "forall":
            index = fresh(claim.hint)
            yield from _Schema(rules.specialize(self.sequent, index[()]), self.variables | {index}).pieces()
        else:
            yield self

    def fitted(self, pattern: Term, target: Term, context: Context) -> Sequent | None:
        changes = match(pattern, target, self.variables)
        if changes is None:
            return None
        in_scope = {index.name: index for known in context for index in known.indices}
        for index in self.variables - changes.keys():  # a ForAll's index that the match left open is its namesake here
            if index.serial and index.name in in_scope:
                changes[index] = ((), in_scope[index.name][()])
        return discharged(rules.instantiate(self.sequent, changes), context)


def follows(goal: Term, *premises: Sequent, context: Context = ()) -> Sequent:
    return reduce(rules.cut, premises, rules.arithmetic((*context, *(p.claim for p in premises)), goal))


def discharged(sequent: Sequent, context: Context) -> Sequent:
    """The same claim, with each hypothesis that is not in the context proved from it."""
    for hypothesis in sequent.hypotheses:
        if hypothesis not in context:
            sequent = rules.cut(sequent, _Justification(()).prove(context, hypothesis))
    return sequent


@cache
def _law(premises: tuple[str, ...]) -> tuple[Sequent, tuple[Symbol, ...]]:
    """Transitivity for two relations, or symmetry for one, proved once for plain variables."""
    a, b, c = symbols = tuple(fresh(name, "real") for name in "abc")
    if len(premises) == 1:
        return rules.arithmetic((apply("eq", a[()], b[()]),), apply("eq", b[()], a[()])), symbols
    given = (apply(premises[0], a[()], b[()]), apply(premises[1], b[()], c[()]))
    return rules.arithmetic(given, apply(max(premises, key=COMPARISONS.index), a[()], c[()])), symbols


def chained(*links: Sequent) -> Sequent:
    """a < c from a = b and b < c, and the like. Given one equation, its mirror image."""
    law, symbols = _law(tuple(link.claim.op for link in links))
    terms = (*links[0].claim.args, links[-1].claim.args[1])
    instance = rules.instantiate(law, {symbol: ((), term) for symbol, term in zip(symbols, terms, strict=True)})
    return reduce(rules.cut, links, instance)


def justify(
    context: Context,
    goal: Term,
    by: Sequence[Ground],
    before_solver: Callable[[], None],
    excused: Set[int] = frozenset(),
) -> Sequent:
    """Prove the goal from the context. `before_solver` may raise, to save a slow search for a proof of a falsehood.

    Each of `by` must be of use, but for those at the positions that are `excused`.
    """
    if goal.size > 1000:
        before_solver()

    def attempt(general: Mapping[Term, Term]) -> Sequent:
        grounds = [general[ground] if isinstance(ground, Term) else ground for ground in by]
        return _justify(tuple(general[known] for known in context), general[goal], grounds, lambda: None, excused)

    found = by_letters((*context, *(ground for ground in by if isinstance(ground, Term))), goal, attempt)
    return discharged(found, context) if found else _justify(context, goal, by, before_solver, excused)


def _justify(
    context: Context, goal: Term, by: Sequence[Ground], before_solver: Callable[[], None], excused: Set[int]
) -> Sequent:
    stated = []
    for ground in by:
        if isinstance(ground, Term) and ground.sort == "p" and ground not in context:
            stated.append(_Justification(()).prove(context, ground))
            context = (*context, ground)
    justification = _Justification(by, before_solver)
    try:
        result = justification.prove(context, goal)
    except ProofError:
        justification.complain(only_if_blocked=True)
        raise
    justification.used |= excused
    justification.complain()
    return reduce(rules.cut, reversed(stated), result)


def _schema(ground: Ground) -> _Schema | None:
    if isinstance(ground, Term) and ground.sort == "p":
        return _Schema(rules.arithmetic((ground,), ground), frozenset())
    if not isinstance(ground, Theorem | Instance):
        return None
    theorem, changes = (ground, {}) if isinstance(ground, Theorem) else (ground.theorem, ground.changes)
    sequent = rules.instantiate(theorem.sequent(), changes)
    whole = (sequent.claim, *sequent.hypotheses)
    pinned = rules.fixed_symbols(*whole).union(*(body.symbols for _, body in changes.values()))
    return _Schema(sequent, frozenset().union(*(p.symbols for p in whole)) - pinned)


class _Justification:
    def __init__(self, by: Sequence[Ground], before_solver: Callable[[], None] = lambda: None) -> None:
        self.by, self.before_solver = by, before_solver
        self.schemas = [_schema(ground) for ground in by]
        self.pieces = [list(schema.pieces()) if schema else [] for schema in self.schemas]
        self.used: set[int] = set()
        self.obstacles: dict[int, ProofError] = {}

    def complain(self, only_if_blocked: bool = False) -> None:
        for n, ground in enumerate(self.by):
            name = ground.name if isinstance(ground, Symbol) else str(ground)
            if n not in self.used and n in self.obstacles:
                raise ProofError(f"{name} does not apply: {self.obstacles[n]}") from self.obstacles[n]
            if n not in self.used and not only_if_blocked:
                raise ProofError(f"{name} matches nothing on either side")

    def attempt(self, n: int, action: Callable[[], Sequent | None]) -> Sequent | None:
        try:
            result = action()
        except ProofError as error:
            self.obstacles.setdefault(n, error)
            return None
        if result:
            self.used.add(n)
        return result

    def prove(self, context: Context, goal: Term) -> Sequent:
        if not self.by and goal in context:
            return rules.arithmetic(context, goal)
        if len(self.by) == 1 and (schema := self.schemas[0]):  # the step may be the lemma itself
            for piece in (schema, *self.pieces[0]):
                if direct := self.attempt(0, partial(piece.fitted, piece.sequent.claim, goal, context)):
                    return direct
        if goal.op == "and":
            parts = list(goal.args)
            while parts[0].op == "and" and goal.size > 1000:  # all at once, or each level would repeat those below
                parts[:1] = parts[0].args
            return follows(goal, *(self.prove(context, part) for part in parts))
        if goal.op == "forall":
            own = Symbol(goal.hint, "index")
            index = (fresh(goal.hint) if any(own in p.symbols for p in (goal, *context)) else own)[()]
            return rules.generalize(self.prove((*context, *goal.covers(index)), goal.body_at(index)), goal, index)
        facts = list(self.background(context, goal))
        context = (*context, *(fact.claim for fact in facts))
        result = self.compare(context, goal) if goal.op in COMPARISONS else rules.arithmetic(context, goal)
        return reduce(rules.cut, facts, result)

    def background(self, context: Context, goal: Term) -> Iterator[Sequent]:
        """The lemmas that are not equations: fitted to the parts of the goal that they speak of, or as they stand."""
        parts = [part for part in dict.fromkeys(goal.walk()) if not part.loose]
        for n, pieces in enumerate(self.pieces):
            for piece in pieces:
                claim = piece.sequent.claim
                if claim.op == "eq":
                    continue
                if isinstance(self.by[n], Term):  # it is in the context already
                    self.used.add(n)
                    continue
                sides = [side for side in claim.args if side.args and side.value not in piece.variables]
                fits = (partial(piece.fitted, side, part, context) for side in sides for part in parts)
                found = [fact for fit in fits if (fact := self.attempt(n, fit))]
                yield from found or filter(None, [self.attempt(n, partial(discharged, piece.sequent, context))])

    def compare(self, context: Context, goal: Term) -> Sequent:
        """Rewrite both sides, or only one, and close the gap that is left."""
        a, b = goal.args
        lefts, rights = self.rewritten(context, a), self.rewritten(context, b)
        pairs = [(left, right) for left in lefts for right in rights]
        pairs.sort(key=lambda pair: pair[0].claim.args[1] != pair[1].claim.args[1])
        rewritten = goal.rebuilt([lefts[0].claim.args[1], rights[0].claim.args[1]])
        failures: list[ProofError] = []
        for method in ("algebra", "arithmetic") if goal.op == "eq" else ("arithmetic",):
            try:
                if failures:
                    self.before_solver()
            except ProofError as refuted:
                raise type(refuted)(f"{refuted}{Gap(refuted, context, rewritten, goal).explained()}") from None
            for left, right in pairs:
                gap = goal.rebuilt([left.claim.args[1], right.claim.args[1]])
                try:
                    if gap.op == "eq" and gap.args[0] == gap.args[1]:
                        return chained(left, chained(right))
                    return chained(chained(left, _closed(method, context, gap, gap != goal)), chained(right))
                except ProofError as error:
                    failures.append(error)
        telling = (e for e in failures if isinstance(e, TooLarge) or (isinstance(e, Unproved) and e.purpose))
        if (blocked := next(telling, None)) is None and (whole := self.by_laws(context, lefts[0], rights[0], goal)):
            return whole
        raise blocked or Gap(failures[0], context, rewritten, goal)

    def by_laws(self, context: Context, left: Sequent, right: Sequent, goal: Term) -> Sequent | None:
        """The last resort: take apart the log of each product and quotient."""
        ends = [chained(side, rules.rewrite(context, side.claim.args[1], _log_apart)) for side in (left, right)]
        gap = goal.rebuilt(end.claim.args[1] for end in ends)
        if gap.args != (left.claim.args[1], right.claim.args[1]):
            with suppress(ProofError):
                closed = _closed("algebra" if goal.op == "eq" else "arithmetic", context, gap, True)
                return chained(chained(ends[0], closed), chained(ends[1]))
        return None

    def rewritten(self, context: Context, term: Term) -> list[Sequent]:
        """The term's equation with its rewritten self, if there is one, and with itself."""
        unchanged = result = rules.rewrite(context, term, lambda *_: None)
        for n in range(len(self.by)):
            step = rules.rewrite(context, result.claim.args[1], partial(self.propose, n))
            result = chained(result, step)
        return [unchanged] if result.claim == unchanged.claim else [result, unchanged]

    def propose(self, n: int, context: Context, term: Term) -> Sequent | None:
        ground = self.by[n]
        if isinstance(ground, Rule):
            return self.attempt(n, partial(_by_rule, ground, context, term))
        return self.replacement(n, context, term) or self.attempt(n, partial(self.under_derivative, n, context, term))

    def under_derivative(self, n: int, context: Context, term: Term) -> Sequent | None:
        """The chain rule cannot see through a loop, so there an equation that holds all around the point may help."""
        if term.op != "diff":
            return None
        of, varied = term.args
        if not any(loop.definition and varied.value in loop.definition.reach for loop in of.loops):
            return None
        used, around = set(self.used), tuple(p for p in context if varied.value not in p.reach)
        inside = rules.rewrite(around, of, partial(self.propose, n))
        self.used = used  # until the core has taken it
        return None if inside.claim.args[1] == of else rules.differentiate_both(inside, varied)

    def replacement(self, n: int, context: Context, term: Term) -> Sequent | None:
        ground = self.by[n]
        if self.schemas[n] is None:
            return self.attempt(n, partial(rules.unfold, context, term)) if _names(ground, term) else None
        for piece in self.pieces[n]:
            if piece.sequent.claim.op != "eq":
                continue
            for target in (term, term.rebuilt(term.args[::-1])) if term.op == "mul" else (term,):
                if found := self.attempt(n, partial(piece.fitted, piece.sequent.claim.args[0], target, context)):
                    return found if target is term else chained(_commuted(term), found)
        return None


def _closed(method: str, context: Context, gap: Term, is_rewritten: bool) -> Sequent:
    """Rewriting may have brought large shared parts into the gap."""

    def close(known: Context, claim: Term) -> Sequent:
        return rules.algebra(known, *claim.args) if method == "algebra" else rules.arithmetic(known, claim)

    def attempt(general: Mapping[Term, Term]) -> Sequent:
        return close(tuple(general[known] for known in context), general[gap])

    found = by_letters(context, gap, attempt) if is_rewritten and gap.size > 1000 else None
    return discharged(found, context) if found else close(context, gap)


@cache
def _log_law(op: str) -> tuple[Sequent, Symbol, Symbol]:
    """log(a b) = log a + log b, or the same for a quotient. Algebra knows it of exponentials, which a and b are."""
    symbols = fresh("a", "positive"), fresh("b", "positive")
    a, b = (symbol[()] for symbol in symbols)
    whole, logs = apply(op, a, b), apply("add" if op == "mul" else "sub", apply("log", a), apply("log", b))
    same = rules.algebra((), apply("exp", logs), whole)
    return follows(apply("eq", apply("log", whole), logs), same), *symbols


def _log_apart(context: Context, term: Term) -> Sequent | None:
    if term.op == "log" and term.args[0].op in ("mul", "div"):
        law, *symbols = _log_law(term.args[0].op)
        with suppress(ProofError):
            changes = {symbol: ((), part) for symbol, part in zip(symbols, term.args[0].args, strict=True)}
            apart = discharged(rules.instantiate(law, changes), context)
            return chained(apart, rules.rewrite(context, apart.claim.args[1], _log_apart))
    return None


def _commuted(product: Term) -> Sequent:
    a, b = fresh("a", "real"), fresh("b", "real")
    law = rules.algebra((), a[()] * b[()], b[()] * a[()])
    return rules.instantiate(law, {a: ((), product.args[0]), b: ((), product.args[1])})


def _names(ground: Ground, term: Term) -> bool:
    """Whether to unfold this entry. A loop's name stands for the passes written as a number or as n + 1."""
    if term.op != "entry" or term.value != ground:
        return term == ground
    return not term.value.is_loop or term.args[0].op in ("number", "add")


def _by_rule(rule: Rule, context: Context, term: Term) -> Sequent | None:
    if rule.name == "differentiate" and term.op == "diff":
        of = term.args[0]
        return rules.differentiate(context, term, one_pass=of.value in of.loops and _names(of.value, of))
    if rule.at is not None and term.op in ("sum", "prod", "bigmax") and rule.at not in term.args[:2]:
        return discharged(rules.split(term, rule.at), context)
    if rule.name == "decide" and term.op in ("where", "max"):
        a, b = term.args[-2:]
        for condition, branch in (
            ((term.args[0], a), (~term.args[0], b)) if term.op == "where" else ((a >= b, a), (b >= a, b))
        ):
            if entails(context, condition):
                return discharged(rules.arithmetic((condition,), apply("eq", term, branch)), context)
    return None
