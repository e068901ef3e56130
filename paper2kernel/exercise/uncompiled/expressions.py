"""Reading a kernel's expressions. Each gives a `Block`, a constant, or a tuple of these."""

import ast
import operator
from collections.abc import Callable
from functools import partial, reduce
from pathlib import Path
from types import ModuleType
from typing import Any

from paper2kernel.simulator import Location

from ..verdict import Rejected, quote
from . import language
from .blocks import BOOL, Block, DType, binary, cast, constant, unary
from .program import CompileError, current, lacking
from .source import Constexpr, Source

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.LShift: operator.lshift,
    ast.RShift: operator.rshift,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Is: operator.is_,
    ast.IsNot: operator.is_not,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Not: operator.not_,
    ast.Invert: operator.invert,
}
_METHODS = str.split("""
    abs argmax argmin atomic_add atomic_max atomic_min broadcast_to cast cdiv ceil cos cumsum erf exp exp2 expand_dims
    floor log log2 max min permute ravel reshape rsqrt sigmoid sin softmax sqrt store sum trans
""")
_OTHER_METHODS = str.split("""
    advance associative_scan atomic_and atomic_cas atomic_or atomic_xchg atomic_xor cumprod flip gather histogram item
    logical_and logical_or reduce reduce_or sort split sqrt_rn type view xor_sum
""")


def _extreme(of_constants: Callable[..., Any], of_blocks: Callable[..., Any], *values: Any) -> Any:
    if len(values) < 2:
        raise ValueError(f"{of_constants.__name__} requires at least 2 values")
    return reduce(of_blocks, values) if any(isinstance(x, Block) for x in values) else of_constants(values)


def _length(x: Any) -> int:
    if isinstance(x, Block):
        raise TypeError("object of type 'tensor' has no len()")
    return len(x)


_BUILTINS = {
    "range": range,
    "float": float,
    "int": int,
    "isinstance": isinstance,
    "len": _length,
    "min": partial(_extreme, min, language.minimum),
    "max": partial(_extreme, max, language.maximum),
    "print": language.device_print,
}


def _is_ours(value: Any) -> bool:
    return getattr(getattr(value, "func", value), "__module__", "").startswith(__package__)


def _referenced(value: Any, name: str) -> Any:
    if callable(value) and not isinstance(value, type) and not _is_ours(value):
        raise RuntimeError(f"Unsupported function referenced: {name}")
    return value.value if isinstance(value, Constexpr) else value


def _member(x: Block, name: str) -> Any:
    if name in ("dtype", "shape"):
        return getattr(x, name)
    if name in ("T", "numel"):
        return language.permute(x, 1, 0) if name == "T" else reduce(operator.mul, x.shape, 1)
    if name in (*_METHODS, "to"):
        return partial(language.FUNCTIONS["cast" if name == "to" else name], x)
    if name in _OTHER_METHODS:
        raise lacking(f"a tensor's `.{name}`")
    raise AttributeError(f"'tensor' object has no attribute {name!r}")


class Expressions(ast.NodeVisitor):
    """One call of a `@triton.jit` function. `scope` holds its variables."""

    def __init__(self, source: Source, scope: dict[str, Any], caller: Location | None) -> None:
        self.source, self.scope, self.caller = source, scope, caller

    def visit(self, node: Any) -> Any:
        program = current()
        outer, program.where = program.where, Location(self.source.file, node.lineno, self.caller)
        try:
            return super().visit(node)
        except CompileError:
            raise
        except Rejected as rejection:
            rejection.evidence = rejection.evidence or [quote(Path(self.source.file), node.lineno)]
            raise
        except Exception as error:
            raise CompileError(str(error), program.where) from None
        finally:
            program.where = outer

    def generic_visit(self, node: ast.AST) -> None:
        if isinstance(node, ast.With | ast.ListComp | ast.JoinedStr):
            raise lacking("this construct in a kernel")
        raise SyntaxError(f"unsupported AST node type: {type(node).__name__}")

    def visit_Constant(self, node: ast.Constant) -> Any:
        return node.value

    def visit_Name(self, node: ast.Name) -> Any:
        if node.id in self.scope:
            return self.scope[node.id]
        if node.id in self.source.enclosed:
            value = self.source.enclosed[node.id].cell_contents
        elif node.id in self.source.globals:
            value = self.source.globals[node.id]
        elif node.id in _BUILTINS:
            return _BUILTINS[node.id]
        else:
            raise NameError(f"{node.id} is not defined")
        if not callable(value) and not isinstance(value, ModuleType | Constexpr | DType):
            raise NameError(
                f"Cannot access global variable {node.id} from within @jit'ed function. "
                f"Pass it as an argument, or write `{node.id} = tl.constexpr(...)`"
            )
        return _referenced(value, node.id)

    def visit_Attribute(self, node: ast.Attribute) -> Any:
        owner = self.visit(node.value)
        if isinstance(owner, Block):
            return _member(owner, node.attr)
        value = getattr(owner, node.attr)
        is_module = isinstance(owner, ModuleType) and owner.__name__ != "math"
        if is_module and owner.__name__ == "torch" and callable(value):
            raise RuntimeError(f"Unsupported function referenced: {ast.unparse(node)}")
        return _referenced(value, ast.unparse(node)) if is_module else value

    def _items(self, nodes: list[ast.expr]) -> tuple[Any, ...]:
        groups = (self.visit(node.value) if isinstance(node, ast.Starred) else [self.visit(node)] for node in nodes)
        return tuple(item for group in groups for item in group)

    def visit_Tuple(self, node: ast.Tuple | ast.List) -> tuple[Any, ...]:
        return self._items(node.elts)

    visit_List = visit_Tuple

    def visit_Slice(self, node: ast.Slice) -> slice:
        return slice(*(part and self.visit(part) for part in (node.lower, node.upper, node.step)))

    def visit_Subscript(self, node: ast.Subscript) -> Any:
        owner, index = self.visit(node.value), self.visit(node.slice)
        return language.index(owner, index) if isinstance(owner, Block) else owner[constant(index)]

    def _operator(self, node: ast.AST) -> Callable[..., Any]:
        if type(node) not in _OPERATORS:
            raise SyntaxError(f"the operator {type(node).__name__} is not implemented")
        return _OPERATORS[type(node)]

    def visit_BinOp(self, node: ast.BinOp) -> Any:
        return binary(self._operator(node.op), self.visit(node.left), self.visit(node.right))

    def visit_UnaryOp(self, node: ast.UnaryOp) -> Any:
        return unary(self._operator(node.op), self.visit(node.operand))

    def visit_Compare(self, node: ast.Compare) -> Any:
        if len(node.ops) > 1:
            raise SyntaxError("simultaneous multiple comparison is not supported")
        function, a, b = self._operator(node.ops[0]), self.visit(node.left), self.visit(node.comparators[0])
        return function(a, b) if function in (operator.is_, operator.is_not) else binary(function, a, b)

    def visit_BoolOp(self, node: ast.BoolOp) -> Any:
        is_or, blocks = isinstance(node.op, ast.Or), []
        for operand in node.values:
            if isinstance(value := self.visit(operand), Block):
                blocks.append(value)
            elif bool(value) == is_or:
                return value
        if len(blocks) > 1 and any(block.dtype != BOOL for block in blocks):
            raise TypeError("`and` and `or` take the results of comparisons")
        return reduce(partial(binary, operator.or_ if is_or else operator.and_), blocks) if blocks else value

    def arguments(self, node: ast.Call) -> tuple[tuple[Any, ...], dict[Any, Any]]:
        return self._items(node.args), {keyword.arg: self.visit(keyword.value) for keyword in node.keywords}

    def condition(self, test: Block) -> str:
        if any(size > 1 for size in test.shape):
            raise ValueError("Boolean value of Tensor with more than one value is ambiguous")
        return cast(test, BOOL).variable
