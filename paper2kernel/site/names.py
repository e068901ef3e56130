"""Where each name in a file is defined: across imports, and through annotations to a class's fields and methods.

A name is *ours* if the workspace or the engine defines it. Other packages are never read, and need not be installed.
"""

import ast
import builtins
import os
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from paper2kernel import workspace

from .page import Build
from .scopes import Definition, File, Function, Scope, Use

_INSTALLED = Path(__file__).resolve().parents[2]  # the folder that holds the engine
_GIVEN = {*dir(builtins), "__file__", "__path__", "__class__", "__builtins__"}
_OF_NAMED_TUPLES = {*dir(tuple), "_asdict", "_field_defaults", "_fields", "_make", "_replace"}
_COLLECTIONS = {"Collection", "Iterable", "Iterator", "Sequence", "frozenset", "list", "set", "tuple"}
_DYNAMIC = {"exec", "globals", "locals", "setattr", "vars"}
_DEPTH = 40  # names followed from one use; this also ends a cycle


class Nowhere(Exception):
    """A name of ours has no definition."""


@dataclass(frozen=True)
class Instance:
    of: Definition


@dataclass(frozen=True)
class Items:
    each: "Value"
    by_key: bool = False  # a dict's values, which a `for` does not give


Value = Definition | Instance | Items | tuple["Value", ...] | None
"""What is known of an expression: it is this module, class or function; an object of that class; a collection."""


class Link(NamedTuple):
    name: str
    target: Definition | None
    problem: str = ""  # why there is no target


def on_disk(path: str) -> Path:
    """Paths start at the workspace's root, or with `paper2kernel/` for the engine's own files."""
    return (_INSTALLED if path.startswith("paper2kernel/") else workspace.root()) / path


class Names:
    """The files that one build has read."""

    def __init__(self, build: Build) -> None:
        self._files: dict[str, File] = {}
        self._modules: dict[str, Definition | None] = {}
        self._links: dict[File, dict[tuple[int, int], Link]] = {}
        self._values: dict[Definition, Value] = {}

    def file(self, path: str, found: Path | None = None) -> File:
        path = Path(os.path.normpath(path)).as_posix()
        if path not in self._files:
            module = path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
            module = module if path.startswith("paper2kernel/") else f"{workspace.__name__}.{module}"
            self._files[path] = File(path, module, (found or on_disk(path)).read_text("utf-8-sig", errors="replace"))
        return self._files[path]

    def links(self, file: File) -> dict[tuple[int, int], Link]:
        """The names of ours that the file uses, by line (from 1) and column (from 0)."""
        if file not in self._links:
            found = ((use, self._link(use, scope)) for use, scope in file.uses)
            self._links[file] = {_place(file, use): link for use, link in found if link}
        return self._links[file]

    def kind(self, variable: Definition) -> Definition | None:
        """The class of ours that the variable holds, if that is known."""
        value = self._held(variable, 0)
        return value.of if isinstance(value, Instance) else None

    def _link(self, use: Use, scope: Scope) -> Link | None:
        try:
            target = self._meaning(use, scope, 0)
        except Nowhere as error:
            return Link(_spelling(use), None, str(error))
        if not target or not target.file.path:  # another package's, or a folder with no __init__.py
            return None
        return Link(_spelling(use), target)

    def _module(self, name: str) -> Definition | None:
        """None for another package's module."""
        if name.partition(".")[0] != "paper2kernel":
            return None
        if name not in self._modules:
            self._modules[name] = self._read_module(name)
        if not self._modules[name]:
            raise Nowhere(f"there is no module {name}")
        return self._modules[name]

    def _read_module(self, name: str) -> Definition | None:
        stem = name.removeprefix(f"{workspace.__name__}.").replace(".", "/")
        top = stem.partition("/")[0]
        root = _INSTALLED if top == "paper2kernel" else workspace.root()
        if top != "paper2kernel" and not (root / top).is_dir() and (workspace.BUNDLED / top).is_dir():
            root = workspace.BUNDLED  # as `workspace.borrow` does
        for path in (f"{stem}/__init__.py", f"{stem}.py"):
            if (root / path).is_file():
                return self.file(path, root / path).itself
        return File("", name, "").itself if (root / stem).is_dir() else None

    def _meaning(self, node: ast.AST, scope: Scope, depth: int) -> Definition | None:
        match node:
            case ast.Name():
                if found := scope.find(node.id, node.lineno):
                    return self._followed(found, depth)
                return None if node.id in _GIVEN else self._unlisted(scope.file, node.id, depth)
            case ast.alias():
                return self._followed(scope.file.aliases[node], depth)
            case ast.keyword(arg=str(name)):
                callee = self._value(scope.file.callees[node], scope, depth)
                if isinstance(callee, Definition) and isinstance(callee.node, ast.ClassDef):
                    made_by = self._member(callee, "__init__", depth)
                    if not made_by:
                        return self._member(callee, name, depth)
                    callee = made_by
                named = callee.inner.names.get(name, []) if isinstance(callee, Definition) and callee.inner else []
                return next((each for each in named if isinstance(each.node, ast.arg)), None)
            case ast.Attribute():
                owner = self._value(node.value, scope, depth)
                owner = owner.of if isinstance(owner, Instance) else owner
                if not isinstance(owner, Definition):
                    return None
                if isinstance(owner.node, ast.Module):
                    return self._exported(owner.file, node.attr, depth)
                found = self._member(owner, node.attr, depth)
                if not found and node.attr not in _OF_NAMED_TUPLES and _is_declared_tuple(node.value, scope, owner):
                    raise Nowhere(f"{owner.name} in {owner.file.path} has no such field")
                return found
        return None

    def _followed(self, definition: Definition, depth: int) -> Definition | None:
        if not definition.imported:
            return definition
        module, name = self._module(definition.imported[0]), definition.imported[1]
        return self._exported(module.file, name, depth + 1, but=definition) if module and name else module

    def _exported(self, file: File, name: str, depth: int, but: Definition | None = None) -> Definition | None:
        """What `from file import name` gives. `but` is that very import, if a package makes it of itself."""
        if depth > _DEPTH:
            raise Nowhere("its imports go round in a circle")
        if own := [each for each in file.scope.names.get(name, ()) if each is not but]:
            return self._followed(own[-1], depth)
        try:
            return self._module(f"{file.module}.{name}")
        except Nowhere:
            return None if name in _GIVEN else self._unlisted(file, name, depth)

    def _unlisted(self, file: File, name: str, depth: int) -> Definition | None:
        """A name that no statement of the file spells out: it came with `import *`, or is made as the file runs."""
        is_foreign = False
        for star in reversed(file.stars):
            try:
                module = self._module(star)
                if module and (found := self._exported(module.file, name, depth + _DEPTH // 5)):
                    return found
                is_foreign = True
            except Nowhere:
                continue
        if is_foreign:
            return None
        if makers := file.scope.names.get("__getattr__"):
            return makers[-1]
        if any(isinstance(use, ast.Name) and use.id in _DYNAMIC for use, _ in file.uses):
            return file.itself
        raise Nowhere(f"{file.path or file.module} neither defines nor imports it")

    def _member(self, owner: Definition, name: str, depth: int) -> Definition | None:
        if not isinstance(owner.node, ast.ClassDef) or not owner.inner or depth > _DEPTH:
            return None
        if own := owner.inner.names.get(name):
            return own[0]
        for base in owner.node.bases:
            parent = self._value(base.value if isinstance(base, ast.Subscript) else base, owner.scope, depth + 1)
            if isinstance(parent, Definition) and (found := self._member(parent, name, depth + _DEPTH // 8)):
                return found
        return None

    def _value(self, node: ast.expr, scope: Scope, depth: int) -> Value:
        if (depth := depth + 1) > _DEPTH:
            return None
        match node:
            case ast.Name() | ast.Attribute():
                try:
                    found = self._meaning(node, scope, depth)
                except Nowhere:  # said where that name stands
                    return None
                return found and self._held(found, depth)
            case ast.Call(func=ast.Attribute(value=copied, attr="_replace")):
                return self._value(copied, scope, depth)
            case ast.Call():
                callee = self._value(node.func, scope, depth)
                if isinstance(callee, Definition) and isinstance(callee.node, ast.ClassDef):
                    return Instance(callee)
                if isinstance(callee, Definition) and isinstance(callee.node, Function):
                    return self._annotated(callee.node.returns, callee.scope, depth)
            case ast.Tuple() if not any(isinstance(part, ast.Starred) for part in node.elts):
                return tuple(self._value(part, scope, depth) for part in node.elts)
            case ast.Subscript(slice=index) if not isinstance(index, ast.Slice):
                position = index.value if isinstance(index, ast.Constant) and isinstance(index.value, int) else None
                whole = self._value(node.value, scope, depth)
                return whole.each if isinstance(whole, Items) else self._part(whole, position, depth)
            case ast.List(elts=[first, *_]) | ast.Dict(values=[first, *_]):
                return Items(self._value(first, scope, depth), by_key=isinstance(node, ast.Dict))
            case ast.ListComp() | ast.GeneratorExp():
                return Items(self._value(node.elt, scope.file.comprehensions[node], depth))
            case ast.IfExp(body=first, orelse=second) | ast.BoolOp(values=[first, *_, second]):
                return self._value(first, scope, depth) or self._value(second, scope, depth)
        return None

    def _held(self, definition: Definition, depth: int) -> Value:
        if definition not in self._values:
            self._values[definition] = None  # while it is worked out, for `x = x.next`
            self._values[definition] = self._work_out(definition, depth) or self._by_name(definition, depth)
        return self._values[definition]

    def _by_name(self, variable: Definition, depth: int) -> Value:
        """Triton wants `DESIGN: constexpr` where Python would say `Design`, so go by the name of a class in sight."""
        if variable.annotation and ast.unparse(variable.annotation).endswith("constexpr"):
            named = ast.Name(variable.name.title().replace("_", ""), lineno=variable.line)
            return self._annotated(named, variable.file.scope, depth)
        return None

    def _work_out(self, definition: Definition, depth: int) -> Value:
        node, scope = definition.node, definition.value_scope or definition.scope
        if isinstance(node, Function) and any(ast.unparse(each).endswith("property") for each in node.decorator_list):
            return self._annotated(node.returns, scope, depth)
        if definition.inner:
            return definition
        if definition.annotation:
            return self._annotated(definition.annotation, scope, depth)
        if definition.name == "self" and isinstance(scope.node, ast.ClassDef) and scope.parent:
            return next((Instance(each) for each in scope.parent.names[scope.node.name] if each.inner is scope), None)
        value = self._value(definition.value, scope, depth) if definition.value else None
        for step in definition.steps:
            value = self._part(value, step, depth)
        return value

    def _part(self, whole: Value, position: int | None, depth: int) -> Value:
        if isinstance(whole, Instance) and _is_named_tuple(whole.of) and whole.of.inner:
            whole = tuple(self._held(each[0], depth) for each in whole.of.inner.names.values() if each[0].annotation)
        if isinstance(whole, tuple) and position is not None:
            return whole[position] if position < len(whole) else None
        if isinstance(whole, tuple) and len(set(whole)) == 1:
            return whole[0]
        return whole.each if isinstance(whole, Items) and not whole.by_key else None

    def _annotated(self, node: ast.expr | None, scope: Scope, depth: int) -> Value:
        """What an annotation says of the value."""
        if (depth := depth + 1) > _DEPTH:
            return None
        match node:
            case ast.Constant(value=str(name)) if name.isidentifier():
                return self._annotated(ast.copy_location(ast.Name(name), node), scope, depth)
            case ast.Name() | ast.Attribute():
                found = self._value(node, scope, depth)
                return (
                    Instance(found) if isinstance(found, Definition) and isinstance(found.node, ast.ClassDef) else None
                )
            case ast.BinOp():
                return self._annotated(node.left, scope, depth) or self._annotated(node.right, scope, depth)
            case ast.Subscript(value=ast.Name(id=name), slice=inside) if name in _COLLECTIONS:
                parts = inside.elts if isinstance(inside, ast.Tuple) else [inside]
                if name == "tuple" and parts and ast.unparse(parts[-1]) != "...":
                    return tuple(self._annotated(part, scope, depth) for part in parts)
                return Items(self._annotated(parts[0], scope, depth)) if parts else None
        return None


def _is_named_tuple(definition: Definition) -> bool:
    node = definition.node
    return isinstance(node, ast.ClassDef) and any(ast.unparse(base).endswith("NamedTuple") for base in node.bases)


def _is_declared_tuple(node: ast.expr, scope: Scope, kind: Definition) -> bool:
    """Whether the node can only be a named tuple of this kind. Other objects may gain attributes as they run."""
    given = scope.names.get(node.id, []) if isinstance(node, ast.Name) else []
    return len(given) == 1 and isinstance(given[0].annotation, ast.Name) and _is_named_tuple(kind)


def _spelling(use: Use) -> str:
    match use:
        case ast.Name(id=name) | ast.Attribute(attr=name) | ast.keyword(arg=str(name)) | ast.alias(name=name):
            return name.partition(".")[0]
    return ""


def _place(file: File, use: Use) -> tuple[int, int]:
    """`ast` counts columns in bytes."""
    at_end = isinstance(use, ast.Attribute)
    line, offset = (use.end_lineno or 0, use.end_col_offset or 0) if at_end else (use.lineno, use.col_offset)
    column = len(file.lines[line - 1].encode()[:offset].decode(errors="ignore"))
    return line, column - len(_spelling(use)) * at_end
