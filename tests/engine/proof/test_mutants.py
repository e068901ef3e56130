"""Break every theorem's statement in small ways. The core must accept no mutant that is numerically false.

Each mutant is tried twice, with the numeric check off: under the theorem's own proof, and from the theorem itself.
By default one false mutant of each kind is tried, chosen with a seed; `--hypothesis-profile=deep` tries them all.
"""

import importlib
import pkgutil
from dataclasses import replace
from itertools import islice
from random import Random

import pytest

from paper2kernel.proof import (
    Eq,
    Max,
    Proof,
    ProofError,
    Real,
    Theorem,
    declared_in,
    exp,
    inf,
    lemmas,
    log,
    loop,
    triangles,
    where,
)
from paper2kernel.proof.checker import Checker
from paper2kernel.proof.core import rules
from paper2kernel.proof.core.definitions import always_defined
from paper2kernel.proof.core.terms import BINDERS, Term
from paper2kernel.proof.search import Trial, try_out
from paper2kernel.workspace import derivations
from paper2kernel.workspace.tests.engine.proof import examples

MODULES = [
    importlib.import_module(m.name) for m in pkgutil.walk_packages(derivations.__path__, f"{derivations.__name__}.")
]
THEOREMS = [item for module in (lemmas, triangles, *MODULES) for item in declared_in(module)]
THEOREMS = [item for item in THEOREMS if isinstance(item, Theorem)] + examples.theorems()
LOW, WILD = loop("low", lemmas.n, start=-inf, step=lambda low: Max(low[lemmas.n], 0)), Real("wild")
LOOPS = list(dict.fromkeys(symbol for theorem in THEOREMS for symbol in theorem.definitions if symbol.is_loop))


def wrong_signs(term):
    if term.op in ("add", "sub"):
        yield Term("sub" if term.op == "add" else "add", term.args)
    if term.op in ("exp", "sin"):
        yield term.rebuilt([-term.args[0]])
    if term.op == "eq":
        yield term.rebuilt([term.args[0], -term.args[1]])
    if term.op in ("le", "lt"):
        yield term.rebuilt(term.args[::-1])


def shifted(term, positions):
    for position in positions:
        for step in (1, -1):
            yield term.rebuilt(arg + step if n == position else arg for n, arg in enumerate(term.args))


def wrong_indices(term):
    return shifted(term, range(len(term.args)) if term.op == "entry" else ())


def wrong_bounds(term):
    return shifted(term, (0, 1) if term.op in (*BINDERS, "eq", "le", "lt") else ())


def anywhere(mutate, term):
    yield from mutate(term)
    for position, arg in enumerate(term.args):
        for mutant in anywhere(mutate, arg):
            yield term.rebuilt(mutant if n == position else other for n, other in enumerate(term.args))


def mutants(theorem):
    """Four lists: a sign, an index, a bound, a dropped hypothesis."""
    for mutate in (wrong_signs, wrong_indices, wrong_bounds):
        yield [replace(theorem, statement=statement) for statement in anywhere(mutate, theorem.statement)]
    yield [replace(theorem, given=tuple(p for p in theorem.given if p != dropped)) for dropped in theorem.given]


def is_false(mutant):
    found = try_out(mutant.given, mutant.statement, mutant.draw, per_scale=3, shrink=False).counterexample
    return found is not None and not found.undefined


def accepted(mutant, write):
    proof = Proof(mutant.statement)
    try:
        write(proof)
    except (ProofError, ValueError, KeyError):  # a proof that takes its goal apart may not fit the mutant
        return False
    try:
        return bool(Checker(mutant.name).theorem(mutant.given, mutant.statement, proof))
    except ProofError:
        return False


@pytest.mark.parametrize("theorem", THEOREMS, ids=lambda theorem: theorem.id)
def test_no_false_mutant_is_accepted(theorem, monkeypatch, request):
    limit = None if request.config.getoption("--hypothesis-profile") == "deep" else 1
    theorem.check()
    monkeypatch.setattr("paper2kernel.proof.checker.try_out", lambda *_, **__: Trial(0, None))
    if limit:  # the second try is slow on a falsehood, and test_other_papers.py gives it some
        monkeypatch.setattr("paper2kernel.proof.persistence._OBSTACLES", 0)

    def from_the_theorem(proof):
        proof.conclude("It is nearly the theorem.", by=theorem)

    tried = 0
    for kind in mutants(theorem):
        Random(theorem.id).shuffle(kind)
        for mutant in islice(filter(is_false, kind), limit):
            assert not accepted(mutant, theorem.write), f"accepted: {mutant!r}"
            assert not accepted(mutant, from_the_theorem), f"accepted from the theorem: {mutant!r}"
            tried += 1
    assert tried, "no mutant is false, so the theorem may say nothing"


def broken_steps(state):
    """A late pass that divides by zero or is minus infinity, and a bad operand that minus infinity swallows."""
    body, t = state.definition.body, state.definition.parameters[0][()]
    return body + 0 / (t - 64), where(Eq(t, 64), LOW[t - 64], body), body + where(t < 1, exp(LOW[t] - log(WILD)), 0)


@pytest.mark.parametrize("state", LOOPS, ids=lambda state: state.name)
def test_no_loop_with_a_broken_pass_is_certified(state):
    """A loop of ours that needs no further fact is certified after a harmless change, and none after a harmful one."""

    def certify(body):
        mutant = replace(state, definition=replace(state.definition, body=body))
        entry = mutant[(lemmas.N,) * state.rank]
        claim = entry <= entry
        rules.certify((), claim, rules.arithmetic((), claim))

    for body in broken_steps(state):
        with pytest.raises(ProofError):
            certify(body)
    if always_defined(state, frozenset()):
        certify(state.definition.body + exp(LOW[state.definition.parameters[0][()]] - WILD))


@pytest.mark.parametrize("theorem", THEOREMS, ids=lambda theorem: theorem.id)
def test_ours_assume_nothing_of_their_loops_and_draw_no_warning(theorem):
    result = theorem.check()
    assert result["assumes"] == result["warnings"] == []


def test_an_unchanged_statement_is_accepted_both_ways():
    theorem = lemmas.sum_of_blocks
    assert accepted(theorem, theorem.write)
    assert accepted(theorem, lambda proof: proof.conclude("It is the theorem.", by=theorem))
