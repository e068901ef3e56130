"""Reading a kernel's assignments, branches, loops and calls. Each is read once, whether or not it will run."""

import ast
from collections.abc import Callable, Iterator
from typing import Any

from paper2kernel.simulator import Location, SimulationError, Unsupported

from .blocks import Block, DType, cast, constant, name_of, promoted
from .expressions import Expressions
from .program import current
from .source import Constexpr, Source

_MOST_ROUNDS = 1_000_000


def static_range(*bounds: int) -> range:
    return range(*map(constant, bounds))


def dynamic_range(*bounds: Any, num_stages: int | None = None, loop_unroll_factor: int | None = None) -> None:
    """`tl.range`, which only a `for` can read."""


def each(function: Callable[[Any], Any], value: Any) -> Any:
    """`function` of a value, or of every member of a tuple."""
    return tuple(each(function, item) for item in value) if isinstance(value, tuple) else function(value)


def blocks_in(value: Any) -> list[Block]:
    if isinstance(value, tuple):
        return [block for item in value for block in blocks_in(item)]
    return [value] if isinstance(value, Block) else []


def _stored(value: Any) -> Any:
    """A number that is assigned or returned is a constant no more."""
    return each(lambda x: x if x is None or isinstance(x, DType) else cast(x), value)


def _like(value: Any) -> Any:
    """New variables of the same types."""
    return each(lambda x: Block(current().variable(), x.dtype, x.shape) if isinstance(x, Block) else x, value)


def _copy(target: Any, value: Any) -> None:
    """Assign all at once, as `a, b = b, a` does."""
    program = current()
    held = [program.assign(program.variable(), block.variable) for block in blocks_in(value)]
    for block, variable in zip(blocks_in(target), held, strict=True):
        program.assign(block.variable, variable)


def _steps(start: Any, stop: Any, step: Any, is_constant: bool, where: Location) -> Iterator[Any]:
    if step == 0 or (step < 0 and not is_constant):
        error = SimulationError(f"a loop's step is {step}, but must be positive unless it is a constant")
        error.location = where
        raise error
    return map(start.dtype.type, range(start, stop, step))


def _rounds(where: Location) -> Iterator[int]:
    yield from range(_MOST_ROUNDS)
    error = Unsupported(
        f"a while loop is still running after {_MOST_ROUNDS:,} rounds. "
        "Programs run one after another here, so none can wait for a later one"
    )
    error.location = where
    raise error


class Function(Expressions):
    """A block's `repr` is its type, so two values are of one type when they print alike."""

    def __init__(self, source: Source, scope: dict[str, Any], caller: Location | None = None) -> None:
        super().__init__(source, scope, caller)
        self._results: list[Any] = []
        self._loops = 0

    def read(self) -> Any:
        """Add the body to the program, and return what it returns."""
        self._body(self.source.tree.body)
        return self._results[0] if self._results else None

    def _body(self, statements: list[ast.stmt]) -> bool:
        """Returns whether it ended in a `return`. Each visitor of a statement does the same."""
        return any(self.visit(statement) for statement in statements)

    def visit_Pass(self, node: ast.Pass) -> None:
        pass

    def visit_Expr(self, node: ast.Expr) -> None:
        self.visit(node.value)

    def visit_Assert(self, node: ast.Assert) -> None:
        self.visit(node.test)  # Triton keeps it only when debugging

    def _assign(self, target: ast.expr, value: Any) -> None:
        if isinstance(target, ast.Tuple):
            if not isinstance(value, tuple) or len(value) < len(target.elts):
                raise ValueError(f"cannot unpack {value!r} into {len(target.elts)} names")
            for part, item in zip(target.elts, value, strict=False):
                self._assign(part, item)
        elif isinstance(target, ast.Name):
            self.scope[target.id] = value
        else:
            kind = "__setitem__" if isinstance(target, ast.Subscript) else "Attribute assignment"
            raise SyntaxError(f"{kind} is not supported in triton")

    def visit_Assign(self, node: ast.Assign) -> None:
        if len(node.targets) > 1:
            raise SyntaxError("`a = b = ...` is not supported in triton")
        self._assign(node.targets[0], _stored(self.visit(node.value)))

    def visit_AugAssign(self, node: ast.AugAssign) -> None:
        self._assign(node.target, _stored(self.visit_BinOp(ast.BinOp(node.target, node.op, node.value))))

    def visit_AnnAssign(self, node: ast.AnnAssign) -> None:
        value = node.value and self.visit(node.value)
        is_constant = self.visit(node.annotation) is Constexpr
        if is_constant and ast.unparse(node.target) in self.scope:
            raise ValueError(f"{ast.unparse(node.target)} is already defined. constexpr cannot be reassigned.")
        self._assign(node.target, value if is_constant else _stored(value))

    def visit_Return(self, node: ast.Return) -> bool:
        if self._loops:
            raise SyntaxError("Cannot have `return` statements inside `while` or `for` statements in triton.")
        value = _stored(node.value and self.visit(node.value))
        self._results = self._results or [_like(value)]
        if repr(value) != repr(self._results[0]):
            raise TypeError(f"Inconsistent return types: {self._results[0]} and {value}")
        current().do(f"return [{', '.join(block.variable for block in blocks_in(value))}]")
        return True

    def visit_Call(self, node: ast.Call) -> Any:
        function, program = self.visit(node.func), current()
        arguments, keywords = self.arguments(node)
        if not isinstance(function, Source):
            return function(*arguments, **keywords)
        name = program.variable()
        with program.inside(f"def {name}()"):
            result = Function(function, function.bind(*arguments, **keywords), program.where).read()
        program.do(f"[{', '.join(block.variable for block in blocks_in(result))}] = {name}() or []")
        return result

    def visit_IfExp(self, node: ast.IfExp) -> Any:
        if not isinstance(test := self.visit(node.test), Block):
            return self.visit(node.body if test else node.orelse)
        with current().inside(f"if {self.condition(test)}"):
            result = _like(value := cast(self.visit(node.body)))
            _copy(result, value)
        with current().inside("else"):
            if repr(value := cast(self.visit(node.orelse))) != repr(result):
                raise TypeError(f"Ternary expression with dynamic condition has inconsistent types {result}, {value}")
            _copy(result, value)
        return result

    def visit_If(self, node: ast.If) -> bool:
        if not isinstance(test := self.visit(node.test), Block):
            return self._body(node.body if test else node.orelse)
        program, before, ends = current(), self.scope, []
        for heading, statements in ((f"if {self.condition(test)}", node.body), ("else", node.orelse)):
            self.scope = dict(before)
            with program.inside(heading):
                self._body(statements)
                ends.append((self.scope, program.mark()))
        (then, _), (otherwise, _) = ends
        self.scope = dict(before)
        for name in (name for name in then if name in otherwise and then[name] is not otherwise[name]):
            for value in (then[name], otherwise[name]):
                if repr(value) != repr(first := before.get(name, then[name])):
                    raise TypeError(f"Mismatched type for {name}: it is {first}, and {value} after a branch of `if`")
            self.scope[name] = _like(then[name])
        changed = [name for name in self.scope if self.scope[name] is not before.get(name)]
        for scope, mark in reversed(ends):  # the later first, so that the earlier mark stays in place
            for name in changed:
                for target, block in zip(blocks_in(self.scope[name]), blocks_in(scope[name]), strict=True):
                    program.assign_at(mark, target.variable, block.variable)
        return False

    def visit_For(self, node: ast.For) -> bool:
        kind = self.visit(node.iter.func) if isinstance(node.iter, ast.Call) else None
        if not isinstance(node.iter, ast.Call) or kind not in (range, dynamic_range, static_range):
            raise SyntaxError("Only `range` and `static_range` iterators are currently supported")
        if kind is static_range:
            for number in self.visit(node.iter):
                self._assign(node.target, number)
                self._body(node.body)
            return False
        bounds, options = self.arguments(node.iter)
        dynamic_range(*bounds, **options)
        start, stop, step = (0, *bounds, 1) if len(bounds) == 1 else (*bounds, 1)[:3]
        blocks = promoted(*map(cast, (start, stop, step)))
        if blocks[0].dtype.is_floating() or any(block.shape for block in blocks):
            raise TypeError(f"For loop bounds and step must all be ints, are {tuple(map(cast, (start, stop, step)))}")
        self._assign(node.target, cast(0, blocks[0].dtype))
        steps = ", ".join(map(name_of, (*blocks, not isinstance(step, Block), current().where)))
        number = _like(blocks[0])
        self._loop(
            node, f"for {number.variable} in {name_of(_steps)}({steps})", lambda: self._assign(node.target, number)
        )
        return False

    def visit_While(self, node: ast.While) -> None:
        def test() -> None:
            if not isinstance(condition := self.visit(node.test), Block):
                raise TypeError("the condition of a `while` must be a comparison of tensors, not a constant")
            current().do(f"if not {self.condition(condition)}: break")

        self._loop(node, f"for _ in {name_of(_rounds)}({name_of(current().where)})", test)

    def _loop(self, node: ast.For | ast.While, heading: str, begin: Callable[[], None]) -> None:
        """What the body assigns to is carried from one pass to the next. What it makes does not outlive it."""
        if node.orelse:
            raise SyntaxError("a loop cannot have an `else` in triton")
        names = (part for statement in node.body for part in ast.walk(statement) if isinstance(part, ast.Name))
        assigned = {name.id for name in names if isinstance(name.ctx, ast.Store)}
        carried = {name: _like(value) for name, value in self.scope.items() if name in assigned}
        _copy(tuple(carried.values()), tuple(self.scope[name] for name in carried))
        outside = self.scope | carried
        self.scope = dict(outside)
        self._loops += 1
        with current().inside(heading):
            begin()
            self._body(node.body)
            for name, value in carried.items():
                if repr(self.scope[name]) != repr(value):
                    raise TypeError(
                        f"Loop-carried variable {name} has initial type {value} but is re-assigned to "
                        f"{self.scope[name]} in loop! Please make sure that the type stays consistent."
                    )
            _copy(tuple(carried.values()), tuple(self.scope[name] for name in carried))
        self._loops -= 1
        self.scope = outside
