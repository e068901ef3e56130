"""What an author could try next, when a step is not justified and is not seen to be false."""

from collections.abc import Iterator, Sequence

from .core.terms import BINDERS, Symbol, Term
from .differences import Gap
from .errors import Unproved
from .script import Ground, Rule


def hints(error: BaseException, claim: Term, by: Sequence[Ground] = ()) -> str:
    """A line for each, to follow the error's own message."""
    obstacle = error.__cause__ or error
    found = [*_about_powers(obstacle, claim), *(_about_gap(obstacle, by) if isinstance(obstacle, Gap) else ())]
    return "".join(f"\n  {hint}" for hint in dict.fromkeys(found))


def _about_powers(obstacle: BaseException, claim: Term) -> Iterator[str]:
    if isinstance(obstacle, Unproved) and obstacle.purpose == "to take its log":
        base = obstacle.fact.args[1]
        exponents = (part.args[0] for part in claim.walk() if part.op == "exp" and part.args[0].op == "mul")
        if any(exponent.args[0].op == "log" and exponent.args[0].args == (base,) for exponent in exponents):
            yield f"A symbolic power needs a positive base. For any other, write Prod(i, 0, n, {base})."


def _about_gap(gap: Gap, by: Sequence[Ground]) -> Iterator[str]:
    parts = list((gap.gap if gap.difference is None else gap.difference).walk())
    entries = [part for part in parts if part.op == "entry" and part.value.definition]
    if names := dict.fromkeys(entry.value.name for entry in entries if not entry.value.is_loop):
        yield f"Not put in: {', '.join(names)}. In `by`, a symbol must follow those whose definitions bring it in."
    rules = [ground.name for ground in by if isinstance(ground, Rule)]
    if not any(part.op == "entry" and part.value.is_loop and part.args[0].op == "add" for part in gap.before.walk()):
        for entry in (e for e in entries if e.value.is_loop and not e.loose and e in set(gap.before.walk())):
            if "differentiate" in rules or any(isinstance(g, Symbol) and g == entry.value for g in by):
                yield f"Only a pass written as a number or as n + 1 is put in unasked. Name {entry} itself in `by`."
                break
    ranged = [part for part in parts if part.op in BINDERS]
    if "split" in rules and any(inner.op in BINDERS for part in ranged for inner in part.args[2].walk()):
        yield "split cuts only the outermost ranges. Name it twice to cut those inside them too."
    if any(part.op in ("max", "where") for part in parts):
        yield "To settle a Max, an Abs or a where, take `cases`, and put `decide` in `by`."
    if ranged and not by:
        yield "A sum or a product may need `split`, an induction, or one of paper2kernel.proof.lemmas."
