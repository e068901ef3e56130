"""When a term has a value, and what an entry of a defined symbol stands for."""

from collections.abc import Iterator
from functools import lru_cache

from .signs import Sign, sign
from .solver import need, need_a_value
from .terms import BINDERS, Context, ProofError, Symbol, Term, assign, bind, fresh, lift, once, require, substitute

Loops = frozenset[Symbol]
Placed = tuple[Term, Context]  # a term, and what is known where it stands


@lru_cache(maxsize=1 << 14)
def check_defined(context: Context, term: Term, granted: Loops = frozenset()) -> None:
    """Raise unless the term has a value whenever the context holds, if the passes of the `granted` loops have."""
    outermost = tuple(p for p in context if not any(symbol.serial for symbol in p.symbols))  # the same in each pass

    @once
    def visit(part: Term, known: Context, granted: Loops) -> None:
        op, args = part.op, part.args
        if known != context and part.size > 50 and _is_defined(context, part, granted):
            return  # a shared part need not be checked again under each condition around it
        need_a_value(known, part)
        if op == "bigmax":
            need(known, args[0] < args[1], "to take a maximum over that range")
        if op == "entry" and (definition := part.value.definition):
            if definition.itself:
                need(known, args[0] >= int(definition.start is None), f"for the loop {part.value.name} to be a number")
            if part.value not in granted and not always_defined(part.value, granted & definition.reach, outermost):
                for read in reads(known, part):
                    visit(*read, granted | {part.value} if definition.itself else granted)
        for operand in _operands(known, part)[1]:
            visit(*operand, granted)

    visit(term, context, granted)


@lru_cache(maxsize=1 << 14)
def _is_defined(context: Context, term: Term, granted: Loops) -> bool:
    try:
        check_defined(context, term, granted)
    except ProofError:
        return False
    return True


@lru_cache(maxsize=1 << 12)
def always_defined(symbol: Symbol, granted: Loops, context: Context = ()) -> bool:
    """Whether every entry of a defined symbol, or every pass of a loop, has a value."""
    if context and always_defined(symbol, granted):  # most have in any context, and that is found out only once
        return True
    entry = symbol[tuple(fresh("i")[()] for _ in range(symbol.rank))]
    inside = granted | {symbol} if symbol.is_loop else granted
    try:
        return all(_is_defined(known, read, inside) for read, known in reads(context, entry))
    except ProofError:
        return False


def _operands(context: Context, term: Term) -> tuple[Term | None, list[Placed]]:
    """The fresh index of a binder, and the term's operands."""
    index, parts = None, [(arg, context) for arg in term.args]
    if term.op in BINDERS:
        index, body = term.opened()
        parts[2] = (body, (*context, *term.covers(index)))
    elif term.op == "where":
        condition, yes, no = term.args
        parts[1:] = [(yes, (*context, condition)), (no, (*context, ~condition))]
    return index, parts


def reads(context: Context, entry: Term) -> Iterator[Placed]:
    """What must have a value for a defined entry to have one. For a loop this is an induction over its passes: the
    start must have a value, and so must each pass up to this one, if the passes before it have."""
    symbol, definition = entry.value, entry.value.definition
    if not definition.itself:
        yield assign(definition.body, definition.parameters, entry.args), context
        return
    count, *others = entry.args
    own = [term.args[1:] for term in definition.body.walk() if term.value == definition.itself]
    for n, parameter in enumerate(definition.parameters[1:]):
        if any(position[n] != parameter[()] for position in own):  # an earlier pass may be read anywhere on this axis
            others[n] = fresh(parameter.name)[()]
    if (start := _start(symbol[0, *others])) is not None:
        yield start, context
    t = fresh(definition.parameters[0].name)[()]

    def passes(previous: Term, *bounds: Term) -> list[Placed]:
        result, dropped = _pass((*context, *bounds), symbol, previous, others)
        return [*dropped, (result, (*context, *bounds))]

    every = passes(t, t >= 0, t < count)
    if all(_is_defined(known, read, read.loops) for read, known in every):
        yield from every
    else:  # the first may be one that gets rid of minus infinity
        yield from passes(lift(0), count >= 1) + passes(t, t >= 1, t < count)


def expansion(context: Context, entry: Term) -> Term:
    """The right side of the definition that gives this entry. That reads no loop that is minus infinity.

    Like any equation, this one says nothing where a side has no value, and `check_defined` tells when the entry has.
    """
    require(entry.op == "entry" and entry.value.definition is not None, "{} has no definition", entry)
    definition = entry.value.definition
    result: Term | None
    if not definition.itself:
        result = assign(definition.body, definition.parameters, entry.args)
    elif entry.args[0] == lift(0):
        if (result := _start(entry)) is None:
            raise ProofError(f"{entry} is minus infinity, not a number")
    else:
        count, *others = entry.args
        need(context, count >= 1, f"to unfold the loop {entry.value.name}")
        if count.op == "number":
            previous = lift(count.value - 1)
        else:
            previous = count.args[0] if count.op == "add" and count.args[1] == lift(1) else count - 1
        result, _ = _pass(context, entry.value, previous, others)
    check_defined(context, result, result.loops)
    return result


def _start(entry: Term) -> Term | None:
    definition = entry.value.definition
    return None if definition.start is None else assign(definition.start, definition.parameters, entry.args)


def _pass(context: Context, loop: Symbol, previous: Term, others: list[Term]) -> tuple[Term, list[Placed]]:
    """The pass after `previous`, with the start put in for each loop that it reads at 0, and the operands that minus
    infinity swallowed on the way. The pass has a value only if they have."""
    dropped: list[Placed] = []

    @once
    def from_starts(term: Term, known: Context) -> Term | None:
        """None is minus infinity, and these are all its rules."""
        if term.op == "entry" and term.value.is_loop and term.args[0] == lift(0):
            dropped.extend((arg, known) for arg in term.args[1:])  # the start need not use them
            return _start(term)
        if term.value == loop and term.args[0] != previous:
            need(known, term.args[0] <= previous, f"for the loop {loop.name} to read only its earlier passes")
        if term.op == "diff" or not term.loops:
            require(all(t.args[0] == previous for t in term.walk() if t.value == loop), "{} reads an old pass", term)
            return term
        index, operands = _operands(known, term)
        args = [from_starts(*operand) for operand in operands]
        finite = [arg for arg in args if arg is not None]
        if len(finite) == len(args):
            return term.rebuilt(finite) if index is None else bind(term.op, index, *finite)
        dropped.extend((arg, known) for arg in finite)
        match term.op, args:
            case ("max", (None, other)) | ("max", (other, None)):
                return other
            case "sub", (None, Term()):
                return None
            case "mul", _ if finite and sign(finite[0]) == Sign.POSITIVE:
                return None
            case "exp", _:
                return lift(0)
        raise ProofError(f"{term} has no value: it reads a loop that is still minus infinity")

    definition = loop.definition
    assert definition and definition.itself
    itself = (definition.parameters, loop[tuple(p[()] for p in definition.parameters)])
    body = assign(substitute(definition.body, {definition.itself: itself}), definition.parameters, [previous, *others])
    if (result := from_starts(body, context)) is None:
        raise ProofError(f"{loop[previous + 1, *others]} is minus infinity, not a number")
    return result, dropped
