"""What one Python file defines, scope by scope, and where it uses each name. Nothing is imported or run."""

import ast
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from importlib.util import resolve_name

Function = ast.FunctionDef | ast.AsyncFunctionDef
Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
Use = ast.Name | ast.Attribute | ast.alias | ast.keyword

EACH = None
"""A step from a collection to any of its items, as a `for` takes. Other steps are positions in a tuple."""


@dataclass(eq=False)
class Scope:
    file: "File"
    node: ast.AST
    parent: "Scope | None" = None
    names: dict[str, list["Definition"]] = field(default_factory=lambda: defaultdict(list))
    outer: set[str] = field(default_factory=set)  # declared `global` or `nonlocal`

    def find(self, name: str, line: int) -> "Definition | None":
        """What `name` means on that line, by Python's rules: a class's names are not seen from inside its methods."""
        scope: Scope | None = self
        while scope:
            if name in scope.names and (scope is self or not isinstance(scope.node, ast.ClassDef)):
                earlier = [each for each in scope.names[name] if each.complete < line]
                return earlier[-1] if earlier else scope.names[name][0]
            scope = scope.parent
        return None


@dataclass(eq=False)
class Definition:
    """A place that gives a name its meaning."""

    name: str
    scope: Scope
    node: ast.AST
    annotation: ast.expr | None = None
    value: ast.expr | None = None
    steps: tuple[int | None, ...] = ()  # from that value to this name's part of it
    value_scope: Scope | None = None  # for `self.x = ...`, the method's
    imported: tuple[str, str] | None = None  # a module, and a name in it or ""
    inner: Scope | None = None  # of a function, a class or a module

    @property
    def file(self) -> "File":
        return self.scope.file

    @property
    def line(self) -> int:
        return getattr(self.node, "lineno", 0)

    @property
    def is_local(self) -> bool:
        """Whether it is a variable or a parameter of a function."""
        return not self.inner and not isinstance(self.scope.node, ast.Module | ast.ClassDef)

    @property
    def complete(self) -> int:
        """The last line on which the name still has its earlier meaning, as in `x = x + 1`."""
        return (self.value.end_lineno or 0) if self.value else self.line - 1


class File:
    """A file's text and names. One that is not Python has no names."""

    def __init__(self, path: str, module: str, text: str) -> None:
        self.path, self.module = path, module
        self.lines = text.removesuffix("\n").split("\n")
        self.error: Exception | None = None
        try:
            self.tree = ast.parse(text, path)
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            self.tree, self.error = ast.Module([], []), error
        self.scope = Scope(self, self.tree)
        self.itself = Definition(module, self.scope, self.tree, inner=self.scope)
        self.stars: list[str] = []  # the modules of `from ... import *`
        self.uses: list[tuple[Use, Scope]] = []
        self.callees: dict[ast.keyword, ast.expr] = {}
        self.aliases: dict[ast.alias, Definition] = {}
        self.comprehensions: dict[Comprehension, Scope] = {}
        self.functions: list[Function] = []
        pending: list[tuple[ast.AST, Scope]] = [(self.tree, self.scope)]
        while pending:  # not by recursion: a sum of 400 written terms is 400 deep
            pending += reversed(list(self._visit(*pending.pop())))

    def _visit(self, node: ast.AST, scope: Scope) -> Iterator[tuple[ast.AST, Scope]]:
        """Note what the node defines or uses, and give its children, each with the scope that it is read in."""
        match node:
            case ast.Name(ctx=ast.Load()) | ast.Attribute():
                self.uses.append((node, scope))
            case ast.Call():
                self.callees |= dict.fromkeys(node.keywords, node.func)
                self.uses += [(keyword, scope) for keyword in node.keywords if keyword.arg]
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.Lambda() | ast.ClassDef():
                yield from self._open(node, scope)
                return
            case ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp():
                scope = self.comprehensions[node] = Scope(self, node, scope)
            case ast.comprehension():
                self._assign(node.target, scope, node.target, node.iter, (EACH,))
                assert isinstance(scope.node, Comprehension) and scope.parent
                yield node.iter, scope.parent if node is scope.node.generators[0] else scope
                yield from ((condition, scope) for condition in node.ifs)
                return
            case ast.Assign():
                for target in node.targets:
                    self._assign(target, scope, node, node.value)
            case ast.AnnAssign():
                self._assign(node.target, scope, node, node.value, annotation=node.annotation)
            case ast.AugAssign(target=ast.Name() as target):
                self.uses.append((target, scope))
            case ast.NamedExpr():
                home = scope
                while isinstance(home.node, Comprehension) and home.parent:
                    home = home.parent
                self._bind(Definition(node.target.id, home, node, value=node.value, value_scope=scope))
            case ast.For() | ast.AsyncFor():
                self._assign(node.target, scope, node.target, node.iter, (EACH,))
            case ast.withitem(optional_vars=ast.expr() as target):
                self._assign(target, scope, target, None)
            case ast.Import() | ast.ImportFrom():
                self._import(node, scope)
            case ast.Global() | ast.Nonlocal():
                scope.outer.update(node.names)
            case ast.ExceptHandler(name=str(name)) | ast.MatchAs(name=str(name)) | ast.MatchStar(name=str(name)):
                self._bind(Definition(name, scope, node))
            case ast.MatchMapping(rest=str(name)):
                self._bind(Definition(name, scope, node))
            case ast.stmt() if isinstance(alias := getattr(node, "name", None), ast.Name):  # `type X = ...`
                self._bind(Definition(alias.id, scope, node))
        yield from ((child, scope) for child in ast.iter_child_nodes(node))

    def _open(self, node: Function | ast.Lambda | ast.ClassDef, scope: Scope) -> Iterator[tuple[ast.AST, Scope]]:
        inner = Scope(self, node, scope)
        outside: list[ast.AST | None] = [*getattr(node, "decorator_list", ()), getattr(node, "returns", None)]
        if not isinstance(node, ast.Lambda):
            self._bind(Definition(node.name, scope, node, inner=inner))
        for parameter in getattr(node, "type_params", ()):
            self._bind(Definition(parameter.name, scope, parameter))
        if isinstance(node, ast.ClassDef):
            outside += [*node.bases, *node.keywords]
        else:
            given = node.args
            for each in (*given.posonlyargs, *given.args, *given.kwonlyargs):
                self._bind(Definition(each.arg, inner, each, each.annotation, value_scope=scope))
            for each in filter(None, (given.vararg, given.kwarg)):
                self._bind(Definition(each.arg, inner, each))
            outside.append(given)
        if isinstance(node, Function):
            self.functions.append(node)
        yield from ((child, scope) for child in outside if child)
        body: Iterable[ast.AST] = [node.body] if isinstance(node, ast.Lambda) else node.body
        yield from ((child, inner) for child in body)

    def _assign(
        self,
        target: ast.expr,
        scope: Scope,
        node: ast.AST,
        value: ast.expr | None,
        steps: tuple[int | None, ...] = (),
        annotation: ast.expr | None = None,
    ) -> None:
        match target:
            case ast.Name():
                self._bind(Definition(target.id, scope, node, annotation, value, steps))
            case ast.Attribute(value=ast.Name(id="self")) if scope.parent and isinstance(
                scope.parent.node, ast.ClassDef
            ):
                self._bind(Definition(target.attr, scope.parent, node, annotation, value, steps, scope))
            case ast.Starred():
                self._assign(target.value, scope, node, None)
            case ast.Tuple() | ast.List():
                starred = any(isinstance(part, ast.Starred) for part in target.elts)
                for position, part in enumerate(target.elts):
                    self._assign(part, scope, node, value, (*steps, EACH if starred else position))

    def _import(self, node: ast.Import | ast.ImportFrom, scope: Scope) -> None:
        for alias in node.names:
            if isinstance(node, ast.Import):
                name = alias.asname or alias.name.partition(".")[0]
                imported = alias.name if alias.asname else name, ""
            else:
                name, imported = alias.asname or alias.name, (self._absolute(node), alias.name)
            if name == "*":
                self.stars.append(imported[0])
            else:
                self.aliases[alias] = self._bind(Definition(name, scope, alias, imported=imported))
                self.uses.append((alias, scope))

    def _absolute(self, node: ast.ImportFrom) -> str:
        package = self.module if self.path.endswith("__init__.py") else self.module.rpartition(".")[0]
        try:
            return resolve_name("." * node.level + (node.module or ""), package)
        except ImportError:  # more dots than there are packages
            return ""

    def _bind(self, definition: Definition) -> Definition:
        name, scope = definition.name, definition.scope
        if name not in scope.outer:
            scope.names[name].append(definition)
        elif not scope.find(name, 0):
            self.scope.names[name].append(definition)
        return definition
