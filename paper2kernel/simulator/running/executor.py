"""Runs one program of a kernel: functions, branches, loops, reductions and scans, over any number domain.

Each operation is decoded once into a step. A running function keeps its values in a dictionary, by their IR names.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np

from ..errors import Location, SimulationError, Unsupported
from ..numbers.domain import Domain
from .deferral import deferrable
from .integers import expand
from .ir import Array, Block, Operation, Type, types_in, values_in
from .memory import Memory
from .operations import FLOAT_OPERATIONS, NO_EFFECT, ON_MEMORY, decode, decode_deferred

Values = dict[str, Any]
Step = Callable[[Values], None]
Region = Callable[[Values, Sequence[Array]], Sequence[Array]]
"""Runs with the given parameters, and returns what its last operation yields."""

_MEMORY = "memory"
_RETURNS = {"tt.return", "scf.yield", "scf.condition", "tt.reduce.return", "tt.scan.return"}
_BRANCHES = {"cf.br", "cf.cond_br"}
_SPIN_LIMIT = 1_000_000


class Executable:
    """A module of IR, decoded for one domain."""

    def __init__(self, functions: list[Operation], domain: Domain) -> None:
        self._domain = domain
        self._deferred = {op for function in functions for op in deferrable(function)} if domain.defers else set()
        self._functions: dict[str, Region] = {}
        for function in functions:
            self._functions[_callee(function)] = self._region(function.regions[0], function.operands)
        kernel = next(function for function in functions if function.text.startswith("public"))
        self._kernel = self._functions[_callee(kernel)]
        self.parameter_types: list[Type] = [types_in(text)[0] for text in re.findall(r"%\S+: ([^ ,)]+)", kernel.text)]
        self.order_dependent = [where for function in functions for where in _order_dependent(function)]

    def run(self, memory: Memory, arguments: Sequence[Array]) -> None:
        """Run the program that `memory.program` names."""
        self._kernel({_MEMORY: memory}, arguments)

    def _region(self, blocks: list[Block], parameters: list[str] | None = None) -> Region:
        decoded = {block.label: self._block(block) for block in blocks}
        entry = decoded[blocks[0].label]
        names = blocks[0].parameters if parameters is None else parameters
        parameters_of = {block.label: block.parameters for block in blocks}

        def run(values: Values, arguments: Sequence[Array]) -> Sequence[Array]:
            values.update(zip(names, arguments, strict=True))
            steps, branch, exits = entry
            while True:
                for step, location in steps:
                    try:
                        step(values)
                    except SimulationError as error:
                        error.location = error.location or location
                        raise
                label, passed = exits[0 if branch is None or _holds(branch, values) else 1]
                arguments = [values[name] for name in passed]
                if label is None:
                    return arguments
                values.update(zip(parameters_of[label], arguments, strict=True))
                steps, branch, exits = decoded[label]

        return run

    def _block(
        self, block: Block
    ) -> tuple[list[tuple[Step, Location | None]], Operation | None, list[tuple[str | None, list[str]]]]:
        """A block's steps, the branch that chooses its exit, and each exit's label and values."""
        steps: list[tuple[Step, Location | None]] = []
        for op in block.operations:
            if op.name in _RETURNS:
                return steps, None, [(None, op.operands)]
            if op.name in _BRANCHES:
                targets = re.findall(r"(\^\w+)([^^]*)", op.text)
                branch = op if op.name == "cf.cond_br" else None
                return steps, branch, [(label, values_in(passed)) for label, passed in targets]
            if op.name not in NO_EFFECT:
                try:
                    steps.append((self._step(op), op.location))
                except SimulationError as error:
                    error.location = error.location or op.location
                    raise
            if op.hints and len(op.results) == 1:
                steps.append((partial(_check_hints, op), op.location))
        return steps, None, [(None, [])]

    def _step(self, op: Operation) -> Step:
        structured = {
            "scf.for": self._for,
            "scf.if": self._if,
            "scf.while": self._while,
            "tt.call": self._call,
            "tt.reduce": self._reduce,
            "tt.scan": self._scan,
        }
        results = op.results
        if op.name in structured:
            run = structured[op.name](op)
            return lambda values: values.update(zip(results, run(values), strict=True))
        function = (decode_deferred if id(op) in self._deferred else decode)(op, self._domain)
        operands = [_MEMORY, *op.operands] if op.name in ON_MEMORY else op.operands
        if len(results) > 1:
            return lambda values: values.update(zip(results, function(*map(values.get, operands)), strict=True))
        result = results[0] if results else ""
        if len(operands) < 2:
            return lambda values: values.__setitem__(result, function(*map(values.get, operands)))
        fetch = itemgetter(*operands)
        return lambda values: values.__setitem__(result, function(*fetch(values)))

    def _for(self, op: Operation) -> Callable[[Values], Sequence[Array]]:
        index, start, stop, step, *carried = op.operands
        body = self._region(op.regions[0], [index, *carried[::2]])
        if op.text.startswith("unsigned"):
            raise Unsupported("the simulator cannot run a loop with unsigned bounds")

        def run(values: Values) -> Sequence[Array]:
            state: Sequence[Array] = [values[name] for name in carried[1::2]]
            integer = values[start].dtype.type
            if values[step] <= 0:
                raise SimulationError(f"a loop's step is {values[step]}, but must be positive unless it is a constant")
            passes = range(int(values[start]), int(values[stop]), int(values[step]))
            values[_MEMORY].begin_loop(len(passes))
            for i in passes:
                state = body(values, [integer(i), *state])
            return state

        return run

    def _if(self, op: Operation) -> Callable[[Values], Sequence[Array]]:
        then, otherwise = (self._region(blocks) for blocks in [*op.regions, [Block()]][:2])
        return lambda values: (then if _holds(op, values) else otherwise)(values, [])

    def _while(self, op: Operation) -> Callable[[Values], Sequence[Array]]:
        test, body = self._region(op.regions[0], op.operands[::2]), self._region(op.regions[1])
        initial = op.operands[1::2]

        def run(values: Values) -> Sequence[Array]:
            state: Sequence[Array] = [values[name] for name in initial]
            for _ in range(_SPIN_LIMIT):
                proceed, *passed = test(values, state)
                if not proceed:
                    return passed
                state = body(values, passed)
            raise Unsupported(
                f"a while loop is still running after {_SPIN_LIMIT:,} rounds. "
                "Programs run one after another here, so none can wait for a later one"
            )

        return run

    def _call(self, op: Operation) -> Callable[[Values], Sequence[Array]]:
        callee, operands = _callee(op), op.operands
        return lambda values: self._functions[callee]({_MEMORY: values[_MEMORY]}, [values[name] for name in operands])

    def _reduce(self, op: Operation) -> Callable[[Values], Sequence[Array]]:
        axis, shape, operands = int(op.attribute("axis")), op.types[0].shape, op.operands
        (block,) = op.regions[0][:1]
        first, *rest = block.operations
        name = FLOAT_OPERATIONS.get(first.name)
        is_plain = len(rest) == 1 and sorted(first.operands) == sorted(block.parameters)
        if is_plain and name in ("add", "max", "maximum") and op.types[0].dtype.itemsize >= 4:
            fold = self._domain.reduction(name, op.location)
            return lambda values: [fold(expand(values[operands[0]], shape), axis)]
        combine = self._region(op.regions[0])

        def run(values: Values) -> Sequence[Array]:
            xs = [np.moveaxis(expand(values[name], shape), axis, 0) for name in operands]
            while len(xs[0]) > 1:  # every length is a power of two
                left, right = [x[0::2] for x in xs], [x[1::2] for x in xs]
                xs = [expand(x, left[0].shape) for x in combine(values, left + right)]
            return [x[0, ...] for x in xs]

        return run

    def _scan(self, op: Operation) -> Callable[[Values], Sequence[Array]]:
        axis, shape, operands = int(op.attribute("axis")), op.types[0].shape, op.operands
        order = slice(None, None, -1 if op.attribute("reverse") == "true" else 1)
        combine = self._region(op.regions[0])

        def run(values: Values) -> Sequence[Array]:
            xs = [np.moveaxis(expand(values[name], shape), axis, 0)[order].copy() for name in operands]
            for reach in (1 << level for level in range(shape[axis].bit_length() - 1)):
                combined = combine(values, [x[:-reach].copy() for x in xs] + [x[reach:].copy() for x in xs])
                for x, new in zip(xs, combined, strict=True):
                    x[reach:] = new
            return [np.moveaxis(x[order], 0, axis) for x in xs]

        return run


def _order_dependent(function: Operation) -> Iterator[Location | None]:
    """Atomics commute, unless they exchange values or their result is used."""
    for region in (region for parent in function.walk() for region in parent.regions):
        operations = [op for block in region for op in block.operations]
        for position, op in enumerate(operations):
            if op.name.startswith("tt.atomic"):
                used = any(op.results[0] in inner.operands for later in operations[position:] for inner in later.walk())
                if used or op.name == "tt.atomic_cas" or op.text.startswith("exch"):
                    yield op.location


def _callee(op: Operation) -> str:
    return re.findall(r'@("[^"]*"|[^(]+)', op.text)[0]


def _holds(branch: Operation, values: Values) -> bool:
    condition = values[branch.operands[0]]
    if condition.size != 1:
        raise Unsupported("the simulator cannot run an `if` in the function that a reduction combines with")
    if audit := values[_MEMORY].audit:
        audit.branches[branch.location].add(bool(condition))
    return bool(condition)


def _check_hints(op: Operation, values: Values) -> None:
    memory, value = values[_MEMORY], values[op.results[0]]
    if memory.audit is None or value.dtype.kind not in "ib" or (op.regions and value.ndim):  # its type is not printed
        return
    kind = Type((), "i64", False) if op.regions or not op.types else op.types[0 if op.name == "tt.addptr" else -1]
    value = expand(value, kind.shape)
    if kind.is_pointer and op.name != "tt.load":
        memory.audit.hints.check(op.hints, memory.as_aligned(value), kind.dtype.itemsize, op.location)
    else:
        memory.audit.hints.check(op.hints, value, None, op.location)
