"""The rules of inference: the only code that makes a `Sequent`. No rule takes a proposition on trust."""

from collections.abc import Callable, Iterable
from dataclasses import InitVar, dataclass

from . import calculus, normal
from .definitions import Loops, check_defined, expansion
from .solver import entails, need
from .terms import (
    BINDERS,
    INTEGER_DOMAINS,
    Context,
    Substitution,
    Symbol,
    Term,
    apply,
    assign,
    bind,
    index_symbol,
    lift,
    once,
    require,
    substitute,
)

_KEY = object()


@dataclass(frozen=True)
class Sequent:
    """For all values of the free symbols, `claim` holds if every one of `hypotheses` does."""

    key: InitVar[object]
    hypotheses: Context
    claim: Term

    def __post_init__(self, key: object) -> None:
        require(key is _KEY, "only a rule of the core can make a theorem")


def _proved(hypotheses: Iterable[Term], claim: Term, *premises: Sequent) -> Sequent:
    hypotheses = tuple(dict.fromkeys(hypotheses))
    require(all(type(premise) is Sequent for premise in premises), "a premise is not a theorem")
    require(all(type(p) is Term and p.sort == "p" and not p.loose for p in (*hypotheses, claim)), "not a proposition")
    return Sequent(_KEY, hypotheses, claim)


def _without(premise: Sequent, *dropped: Term) -> Context:
    return tuple(hypothesis for hypothesis in premise.hypotheses if hypothesis not in dropped)


def arithmetic(context: Context, goal: Term) -> Sequent:
    need(context, goal)
    return _proved(context, goal)


def algebra(context: Context, a: Term, b: Term) -> Sequent:
    equation = _proved(context, apply("eq", a, b))
    require(normal.equal(context, a, b), "the two sides are not equal by algebra alone")
    return equation


def unfold(context: Context, entry: Term) -> Sequent:
    return _proved(context, apply("eq", entry, expansion(context, entry)))


def differentiate(context: Context, term: Term, one_pass: bool = False) -> Sequent:
    require(term.op == "diff", "{} is not a derivative", term)
    require(not one_pass or term.args[0].value in term.loops, "{} is no loop", term.args[0])
    return _proved(context, apply("eq", term, calculus.derivative(context, term.args[0], term.args[1], one_pass)))


def differentiate_both(premise: Sequent, varied: Term) -> Sequent:
    """An equation that holds whatever a free real is holds of the derivatives too."""
    is_free = varied.op == "entry" and not varied.value.definition and varied.value.domain != "bit"
    require(is_free and all(varied.value not in p.reach for p in premise.hypotheses), "{} is not free to vary", varied)
    require(premise.claim.op == "eq", "{} is not an equation", premise.claim)
    return _proved(premise.hypotheses, apply("eq", *(apply("diff", u, varied) for u in premise.claim.args)), premise)


def split(term: Term, at: Term) -> Sequent:
    """Cut the range of a sum, a product or a maximum in two. Only a part of a maximum may not be empty."""
    require(term.op in ("sum", "prod", "bigmax"), "{} has no range to split", term)
    low, high, body = term.args
    left, right = term.rebuilt([low, at, body]), term.rebuilt([at, high, body])
    if term.op != "bigmax":
        return _proved([low <= at, at <= high], apply("eq", term, left + right if term.op == "sum" else left * right))
    return _proved([low < at, at < high], apply("eq", term, apply("max", left, right)))


def cut(premise: Sequent, lemma: Sequent) -> Sequent:
    """Replace a hypothesis by those from which it was proved."""
    return _proved(_without(premise, lemma.claim) + lemma.hypotheses, premise.claim, premise, lemma)


def cases(condition: Term, yes: Sequent, no: Sequent) -> Sequent:
    require(yes.claim == no.claim, "the two cases prove different things")
    return _proved(_without(yes, condition) + _without(no, ~condition), yes.claim, yes, no)


def generalize(premise: Sequent, goal: Term, index: Term) -> Sequent:
    """What holds for an index of which only its range is known holds for all of that range."""
    require(goal.op == "forall" and premise.claim == goal.body_at(index), "{} was not shown", goal)
    hypotheses = _without(premise, *goal.covers(index))
    require(all(index_symbol(index) not in p.symbols for p in (goal, *hypotheses)), "{} is not arbitrary", index)
    return _proved(hypotheses, goal, premise)


def specialize(premise: Sequent, index: Term) -> Sequent:
    require(premise.claim.op == "forall", "{} is not about a range", premise.claim)
    return _proved(premise.hypotheses + premise.claim.covers(index), premise.claim.body_at(index), premise)


def induction(claim: Term, n: Term, start: Term, base: Sequent, step: Sequent) -> Sequent:
    """The step may assume the claim at n, and at every index from the start up to n."""
    symbol = index_symbol(n)
    require(start.sort == "i" and base.claim == assign(claim, [symbol], [start]), "wrong base case")
    require(step.claim == assign(claim, [symbol], [n + 1]), "wrong inductive step")
    hypotheses = base.hypotheses + _without(step, n >= start, claim, bind("forall", n, start, n + 1, claim))
    require(all(symbol not in p.symbols for p in (start, *hypotheses)), "{} is not free to vary", n)
    return _proved([*hypotheses, n >= start], claim, base, step)


def fixed_symbols(*propositions: Term) -> frozenset[Symbol]:
    """Those that cannot be replaced: they have a definition, stand behind one, or are reals under a derivative."""
    derivatives = [term for p in propositions for term in p.walk() if term.op == "diff"]
    return frozenset().union(
        *(p.hidden | {s for s in p.symbols if s.definition} for p in propositions),
        (s for term in derivatives for s in term.symbols if s.domain not in INTEGER_DOMAINS),
    )


def instantiate(premise: Sequent, changes: Substitution) -> Sequent:
    """Replace free symbols by terms that lie in their domains."""
    fixed = fixed_symbols(premise.claim, *premise.hypotheses)
    conditions: list[Term] = []
    for symbol, (parameters, body) in changes.items():
        require(symbol not in fixed, "{} cannot be replaced: a definition or a derivative depends on it", symbol.name)
        distinct = len({index_symbol(p[()]) for p in parameters}) == len(parameters) == symbol.rank
        sorts = "i" if symbol.domain in INTEGER_DOMAINS else "ir"
        require(distinct and not body.loose and body.sort in sorts, "{} cannot stand for {}", body, symbol.name)
        if (bounds := symbol.bounds(body)) and not parameters:
            conditions += bounds
        elif symbol.domain not in ("index", "integer", "real"):
            require(_in_domain(symbol, parameters, body), "{} may leave the domain of {}", body, symbol.name)
    hypotheses = [substitute(hypothesis, changes) for hypothesis in premise.hypotheses]
    return _proved(hypotheses + conditions, substitute(premise.claim, changes), premise)


def _in_domain(symbol: Symbol, parameters: tuple[Symbol, ...], body: Term) -> bool:
    if body.op == "entry" and body.value.domain == symbol.domain:
        return symbol.domain != "edges" or body.args == (parameters[0][()],)
    if bounds := symbol.bounds(body):
        return all(entails((), bound) for bound in bounds)
    return symbol.domain == "bit" and body.op == "where" and body.args[1:] == (lift(1), lift(0))


def rewrite(context: Context, term: Term, propose: Callable[[Context, Term], Sequent | None]) -> Sequent:
    """Replace parts of a term, outermost first, by what `propose` proves them equal to where they stand.

    Nothing is replaced under a derivative: an equation that holds at a point need not hold around it.
    """

    @once
    def visit(part: Term, known: Context) -> Term:
        equation = None if part.sort == "p" else propose(known, part)
        if equation is not None:
            fits = type(equation) is Sequent and equation.claim.op == "eq" and equation.claim.args[0] == part
            require(fits and set(equation.hypotheses) <= set(known), "that is no equation for {}", part)
            return equation.claim.args[1]
        if part.op == "diff":
            return part
        if part.op in BINDERS:
            index, body = part.opened()
            low, high = (visit(bound, known) for bound in part.args[:2])
            return bind(part.op, index, low, high, visit(body, (*known, *part.covers(index))))
        return part.rebuilt(visit(arg, known) for arg in part.args)

    return _proved(context, apply("eq", term, visit(term, context)))


def certify(
    given: Context, claim: Term, proof: Sequent, facts: Iterable[Sequent] = (), granted: Loops = frozenset()
) -> Sequent:
    """Check that `proof` proves exactly this statement, and that the claim has a meaning, perhaps thanks to `facts`.

    That the passes of the `granted` loops have a value is one more hypothesis, which the caller must show the reader.
    """
    premises = (proof, *facts)
    require(proof.claim == claim, "the proof shows {}, not {}", proof.claim, claim)
    require(all(set(premise.hypotheses) <= set(given) for premise in premises), "the proof assumes more than is given")
    sound = tuple(hypothesis for hypothesis in given if hypothesis.loops <= granted)
    for hypothesis in given:  # one that reads minus infinity could look true, and yet contradict the rules
        if hypothesis not in sound:
            check_defined(sound, hypothesis, granted)
            sound = (*sound, hypothesis)
    check_defined((*given, *(premise.claim for premise in premises[1:])), claim, granted)
    return _proved(given, claim, *premises)
