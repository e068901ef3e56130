"""A description of the public interface. To describe a release, run this file with that release installed."""

import importlib
import inspect
import json
import sys

import typer

WHOLE = [  # every public name that these define or export
    *("ops", "proof", "proof.lemmas", "simulator", "testing", "testing.attention", "testing.attention_cases"),
    *("testing.compare", "testing.strategies", "bench.case", "bench.records", "exercise.catalogue", "exercise.verdict"),
    *("workspace", "workspace.impl.online_softmax.reference"),
]
SOME = {
    "cli": ["main"],
    "ops._hopper": ["triton_obstacle"],
    "ops._launch": ["device_of"],
    "site.extension": ["makeExtension"],
    "site.maths": ["FONT_FOLDER"],
    "testing.plugin": [],
    "workspace.derivations.online_softmax.softmax": ["V", "i", "x", "y"],
    "workspace.foundations.attention_scores": [],
    "workspace.foundations.figures": ["figure"],
    "workspace.foundations.pictures": ["roofline"],
    "workspace.foundations.ptx": [],
    "workspace.foundations.traces": [],
    "workspace.foundations.vector_addition": ["add"],
    "workspace.tests.engine.simulator.planted.survey": [],
}


def parameters(value):
    """[name, kind, default] for each. A default that is no plain value is only noted as present."""
    if not (inspect.isclass(value) or inspect.isfunction(inspect.unwrap(value))):
        return None
    try:
        found = inspect.signature(value).parameters.values()
    except ValueError:
        return None
    plain = (int, float, str, tuple, type(None))
    return [
        [
            p.name,
            p.kind.name,
            None if p.default is p.empty else repr(p.default) if type(p.default) in (*plain, bool) else "?",
        ]
        for p in found
    ]


def resolve(path):
    module, _, names = path.partition(":")
    value = importlib.import_module(f"paper2kernel.{module}")
    for name in filter(None, names.split(".")):
        fields = getattr(value, "__dataclass_fields__", {})
        value = None if name in fields and not hasattr(value, name) else getattr(value, name)
    return value


def commands(group=None, prefix=""):
    """Each command's flags."""
    group = group or typer.main.get_command(resolve("cli:app"))
    found = {prefix.strip(): sorted(flag for option in group.params for flag in option.opts if flag.startswith("-"))}
    for name, command in getattr(group, "commands", {}).items():
        found |= commands(command, f"{prefix} {name}")
    return found


def public_names(name):
    module = resolve(name)
    ours = (
        key
        for key, value in vars(module).items()
        if not inspect.ismodule(value) and getattr(value, "__module__", module.__name__).startswith("paper2kernel")
    )
    if hasattr(module, "__all__"):
        return module.__all__
    source = inspect.getsource(module)
    return [key for key in ours if key[0] != "_" and any(f"\n{start}" in source for start in starts(key))]


def starts(name):
    return f"def {name}(", f"class {name}", f"{name} =", f"{name}:"


def describe():
    paths = [*SOME, *(f"{module}:{name}" for module, names in SOME.items() for name in names)]
    for path in (f"{module}:{name}" for module in WHOLE for name in public_names(module)):
        value = resolve(path)
        members = [*vars(value), *getattr(value, "__dataclass_fields__", ())] if inspect.isclass(value) else []
        paths += [path, *(f"{path}.{member}" for member in members if member[0] != "_")]
    directives = resolve("site.extension:DIRECTIVES")
    return {
        "names": {path: parameters(resolve(path)) for path in paths},
        "commands": commands(),
        "directives": {name: parameters(handler) for name, handler in directives.items()},
    }


if __name__ == "__main__":
    parts = (
        f'"{part}": {{\n'
        + ",\n".join(f"{json.dumps(key)}: {json.dumps(value)}" for key, value in table.items())
        + "\n}"
        for part, table in describe().items()
    )
    sys.stdout.write("{" + ",\n".join(parts) + "}\n")
