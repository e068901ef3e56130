"""Which loops a proof has shown to have a value in every pass, and whether the others might have none."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from fractions import Fraction
from typing import Any

import z3

from .core.definitions import Loops, always_defined
from .core.solver import Query
from .core.terms import Context, ProofError, Symbol, Term
from .errors import Unproved
from .evaluation import Entry
from .search import Counterexample, try_at
from .strategy import HIGH_DEGREE, THOROUGH_STEPS, degree
from .worlds import in_domain


def unshown(loops: Loops, certify: Callable[[Loops], object]) -> dict[Symbol, ProofError]:
    """The loops that the core must be granted, each with what stood in the way."""
    with suppress(ProofError):
        certify(frozenset())
        return {}
    granted, behind = loops, {loop: loop.definition.reach & loops for loop in loops if loop.definition}
    obstacles: dict[Symbol, ProofError] = {}
    for loop in sorted(loops, key=lambda loop: (-len(behind[loop]), loop.name)):  # each before those that it reads
        reader = next((other for other in obstacles if loop in behind[other]), None)
        try:
            certify(granted - {loop})
            if reader and not always_defined(loop, frozenset()):  # the core does not look inside a granted loop
                raise obstacles[reader]
            granted -= {loop}
        except ProofError as error:
            obstacles[loop] = error
    return obstacles


def without_value(given: Context, statement: Term, obstacle: ProofError) -> Counterexample | None:
    """Chance tries only small values. The solver knows where a condition fails, even if that is at pass 65."""
    if not isinstance(obstacle, Unproved):
        return None
    contexts = ((*given, *obstacle.context), obstacle.context)  # it may be a hypothesis that has no value
    return try_at(given, statement, (guess for known in contexts for guess in _models(known, obstacle.fact)))


def _models(context: Context, fact: Term) -> Iterator[dict[Entry, Any]]:
    """Values at which the solver thinks that the fact fails, if it finds some. Its guess is then tried out."""
    query = Query(context, fact, linear=max(map(degree, (fact, *context))) > HIGH_DEGREE)
    entries = [term for term in query.encoded if term.op == "entry" and not term.value.definition]
    parts = list(dict.fromkeys(part for entry in entries for part in (entry, *entry.args)))
    probes = (f"(declare-const v{n} Real) (assert (= v{n} {query.real(part)}))" for n, part in enumerate(parts))
    solver = z3.Solver(ctx=z3.Context())
    solver.set("rlimit", THOROUGH_STEPS)
    solver.from_string("\n".join([query.text, *probes]))
    if solver.check() != z3.sat:
        return
    values = {part: solver.model().eval(z3.Real(f"v{n}", solver.ctx), True) for n, part in enumerate(parts)}
    exact = {part: Fraction(value.as_fraction()) for part, value in values.items() if z3.is_rational_value(value)}
    yield {
        (entry.value, tuple(int(exact[index]) for index in entry.args)): exact[entry]
        for entry in entries
        if entry in exact and entry.value.domain != "edges" and in_domain(entry.value, exact[entry], 0)
    }
