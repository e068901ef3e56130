"""Evaluates a derivation's terms on a formula's arrays, so that `verify` compares with the term that was proved."""

import math
import operator
from collections.abc import Mapping
from functools import reduce
from typing import Any

import numpy as np

from paper2kernel.proof import Symbol, Term
from paper2kernel.proof.core.functions import PRIMITIVES
from paper2kernel.proof.evaluation import step_of
from paper2kernel.proof.functions import numpy_name, recognised
from paper2kernel.proof.limits import room

from ..errors import Unsupported
from .reals import Reals

_FUNCTIONS: dict[str, Any] = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "floordiv", "eq", "le", "lt")},
    "and": operator.and_,
    "or": operator.or_,
    "not": np.invert,
    "max": np.maximum,
}
_STRIDE = 16  # go through a loop's passes in these, to keep the recursion shallow
Spans = tuple[range, ...]


class Terms:
    """The values of terms, given those of their free symbols: `Terms({x: X, V: len(X)})(y[i], {i: len(X)})`.

    It is `paper2kernel.proof.evaluate` for the arrays that `verify` hands to a formula. Whole arrays are computed at
    once: an index is an integer array, and each sum or maximum adds an axis in front for its own index. A loop is
    computed pass by pass. A value given for a defined symbol takes the place of its definition.
    """

    def __init__(self, values: Mapping[Term | Symbol, Any]) -> None:
        self._values = {key.value if isinstance(key, Term) else key: value for key, value in values.items()}
        domains = [value.domain for value in values.values() if isinstance(value, Reals)]
        if not domains:
            raise ValueError("at least one value must be an array that `verify` gave to the formula")
        self._domain = domains[0]
        self._tables: dict[tuple[Symbol, Spans], Any] = {}
        self._passes: dict[tuple[Symbol, int], list[tuple[Spans, Any]]] = {}

    @room()
    def __call__(self, term: Term, over: Mapping[Term, int] | None = None) -> Any:
        """The term as an array, with an axis for each index in `over`, running from 0 to the size given."""
        return self._table(term, {index.value: range(size) for index, size in (over or {}).items()})

    def _table(self, term: Term, spans: dict[Symbol, range]) -> Any:
        if not all(spans.values()):
            return self._real(np.zeros(tuple(map(len, spans.values()))))
        indices = dict(zip(spans, np.ix_(*spans.values()), strict=True))
        return np.broadcast_to(self._value(term, indices, (), np.True_), tuple(map(len, spans.values())))

    def _value(self, term: Term, indices: dict[Symbol, Any], bound: tuple[Any, ...], live: Any) -> Any:
        """`live` is where every bound index is in its own range. Elsewhere the value is of no account."""
        if term.op in ("sum", "prod", "bigmax"):
            return self._fold(term, indices, bound, live)
        if term.op == "where":
            return self._choice(term, indices, bound, live)
        # a shorthand that numpy lacks is computed from its parts
        call = recognised(term) if term.sort == "r" else None
        if call and call[0] not in PRIMITIVES and (function := getattr(np, numpy_name(call[0]), None)):
            return function(self._real(self._value(call[1], indices, bound, live)))
        args = [self._value(arg, indices, bound, live) for arg in term.args]
        match term.op:
            case "number":
                return (
                    np.asarray(int(term.value))
                    if term.sort == "i"
                    else self._real(term.value.numerator) / self._real(term.value.denominator)
                )
            case "bound":
                return bound[-1 - term.value]
            case "entry":
                return indices[term.value] if term.value in indices else self._entry(term.value, _in_use(args, live))
            case "log" if term.args[0].op == "number" and term.args[0].value == 2:
                return Reals.of(self._domain, math.log(2))
            case op if op in PRIMITIVES:
                return self._real(args[0]).apply(op)
            case "div":
                return self._real(args[0]) / self._real(args[1])
            case op if op in _FUNCTIONS:
                return _FUNCTIONS[op](*args)
        raise Unsupported(f"a formula cannot hold a term with `{term.op}`")

    def _choice(self, term: Term, indices: dict[Symbol, Any], bound: tuple[Any, ...], live: Any) -> Any:
        """A branch reads only where it is taken, so a condition may keep an index inside its array."""
        test = np.asarray(self._value(term.args[0], indices, bound, live))
        if test.dtype == object:  # it depends on unknowns, so both branches count
            yes, no = (self._real(self._value(part, indices, bound, live)) for part in term.args[1:])
            return yes.choose(test, yes, no)
        branches = zip(term.args[1:], (live & test, live & np.logical_not(test)), strict=True)
        return np.where(test, *(self._value(part, indices, bound, on) if on.any() else 0 for part, on in branches))

    def _real(self, x: Any) -> Reals:
        return x if isinstance(x, Reals) else Reals(self._domain, self._domain.numbers(np.asarray(x, float)))

    def _entry(self, symbol: Symbol, position: list[Any]) -> Any:
        if symbol.definition is None or symbol in self._values:
            if any(index.min() < 0 for index in position):
                raise IndexError(f"{symbol} is read at a negative index")
            value = self._values[symbol]
            return (value if isinstance(value, Reals) else np.asarray(value) + 0)[tuple(position)]
        if symbol.is_loop:
            return self._state(symbol, *position)
        spans = tuple(range(index.min(), index.max() + 1) for index in position)
        if (symbol, spans) not in self._tables:
            parameters = dict(zip(symbol.definition.parameters, spans, strict=True))
            self._tables[symbol, spans] = self._table(symbol.definition.body, parameters)
        return self._tables[symbol, spans][
            tuple(index - span.start for index, span in zip(position, spans, strict=True))
        ]

    def _state(self, loop: Symbol, count: Any, *others: Any) -> Any:
        """Entries of a loop, which may belong to several of its passes."""
        state: Any = None
        for n in np.unique(count).tolist():
            position = _in_use(list(others), count == n)
            spans, table = self._pass(loop, n, tuple(range(index.min(), index.max() + 1) for index in position))
            part = table[tuple(index - span.start for index, span in zip(position, spans, strict=True))]
            state = part if state is None else np.where(count == n, part, state)
        return state

    def _pass(self, loop: Symbol, n: int, wanted: Spans) -> tuple[Spans, Any]:
        """A table of the state after n passes that covers these spans."""
        assert loop.definition
        if n < 0:
            raise IndexError(f"the loop {loop.name} is read before its start, or at a pass that is still to come")
        for spans, table in (tables := self._passes.setdefault((loop, n), [])):
            if all(a.start <= b.start and b.stop <= a.stop for a, b in zip(spans, wanted, strict=True)):
                return spans, table
        counter, *others = loop.definition.parameters
        axes, start = dict(zip(others, wanted, strict=True)), loop.definition.start
        if n == 0:
            table = np.full(tuple(map(len, wanted)), -np.inf) if start is None else self._table(start, axes)
        else:
            for earlier in range(_STRIDE, n, _STRIDE) if n > _STRIDE and (loop, n - 1) not in self._passes else ():
                self._pass(loop, earlier, wanted)
            table = self._table(step_of(loop), {counter: range(n - 1, n), **axes})[0]
        tables.append((wanted, self._real(table)))
        return tables[-1]

    def _fold(self, term: Term, indices: dict[Symbol, Any], bound: tuple[Any, ...], live: Any) -> Any:
        (low, high), body = (self._value(end, indices, bound, live) for end in term.args[:2]), term.args[2]
        rank = len(indices) + len(bound)
        index = np.arange(low.min(), high.max()).reshape(-1, *[1] * rank)
        inside, bound = (low <= index) & (index < high), (*bound, index)
        neutral = {"sum": 0, "prod": 1, "bigmax": -np.inf}[term.op]
        if not (live := live if inside.all() and index.size else live & inside).any():
            return self._real(neutral)

        def along_index(part: Term) -> Reals:
            value = self._real(self._value(part, indices, bound, live))
            return np.broadcast_to(value, np.broadcast_shapes(value.shape, index.shape))  # type: ignore[return-value]

        if term.op == "sum" and body.op == "mul" and inside.all():
            return _contract(*map(along_index, body.args))
        values: Any = np.where(inside, along_index(body), neutral)
        if term.op == "prod":
            return reduce(operator.mul, (values[n] for n in range(len(values))))
        return values.sum(0) if term.op == "sum" else values.max(0)


def _in_use(position: list[Any], live: Any) -> list[Any]:
    """The indices, each kept to the values that it takes where `live`."""
    if live.all():
        return position
    used = (np.broadcast_arrays(index, live) for index in position)
    return [np.clip(index, i[on].min(), i[on].max()) for index, (i, on) in zip(position, used, strict=True)]


def _contract(a: Reals, b: Reals) -> Any:
    """(a * b).sum(0), as a matrix product if the two share no other axis."""
    left, right = a.shape[1:], b.shape[1:]
    if any(m > 1 and n > 1 for m, n in zip(left, right, strict=True)):
        return (a * b).sum(0)
    product = (a.reshape(len(a), -1).T @ b.reshape(len(b), -1)).reshape(left + right)
    paired = [axis + side for axis in range(len(left)) for side in (0, len(left))]
    return np.transpose(product, paired).reshape(np.broadcast_shapes(left, right))
