"""`paper2kernel trace`: run a launcher in the simulator, and show what it does to memory."""

import importlib
import importlib.util
import inspect
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from paper2kernel import layout, workspace
from paper2kernel.layout.fingerprint import module_name


def trace(
    example: Annotated[
        str | None, typer.Argument(metavar="[EXAMPLE]", help="SLUG.NAME, or FILE.py:FUNCTION. Lists them by default.")
    ] = None,
    settings: Annotated[list[str] | None, typer.Argument(metavar="[NAME=VALUE]...", help="Its parameters.")] = None,
) -> None:
    """Count a kernel's loads and stores, and draw the tiles that it touches."""
    if importlib.util.find_spec("triton") is None:
        raise workspace.WorkspaceError("trace needs triton, which is not installed (it exists for Linux only)")
    if example is None:
        for name, function in _examples().items():
            defaults = " ".join(f"{key}={value}" for key, value in _defaults(function).items())
            print(f"{name} {defaults}\n    {(inspect.getdoc(function) or '').partition(chr(10))[0]}")
        return
    launcher = _find(example)
    arguments = _parse(settings or [], _defaults(launcher))

    from rich.console import Console
    from triton import CompilationError

    from paper2kernel import simulator
    from paper2kernel.simulator.traces import drawing

    try:
        result = simulator.trace(lambda: launcher(**arguments))
    except (simulator.SimulationError, CompilationError, ValueError) as error:
        causes = [error, *filter(None, [error.__cause__])]
        print("error:", *causes, file=sys.stderr)
        raise typer.Exit(2 if isinstance(error, ValueError) else 1) from None
    if not result.launches:
        raise typer.BadParameter(f"{example} launched no Triton kernel")
    Console(markup=False).print(drawing.counts(result))
    print(f"\n{drawing.LEGEND}")
    for launch in result.launches:
        print("", *drawing.tiles(launch), sep="\n")


def _examples() -> dict[str, Callable[..., object]]:
    """The public functions of each paper's traced.py."""
    found: dict[str, Callable[..., object]] = {}
    for slug in layout.slugs():
        if file := layout.examples_file(slug):
            module = importlib.import_module(module_name(file))
            for name, function in vars(module).items():
                if inspect.isfunction(function) and function.__module__ == module.__name__ and name[0] != "_":
                    found[f"{slug}.{name}"] = function
    return found


def _find(example: str) -> Callable[..., object]:
    file, _, name = example.rpartition(":")
    if not file:
        examples = _examples()
        if example not in examples:
            raise typer.BadParameter(
                f"there is no example {example!r}. Give FILE.py:FUNCTION or one of: {', '.join(examples)}"
            )
        return examples[example]
    specification = importlib.util.spec_from_file_location(Path(file).stem, file)
    if not (Path(file).is_file() and specification and specification.loader):
        raise typer.BadParameter(f"{file} is not a Python file")
    module = importlib.util.module_from_spec(specification)
    sys.path.insert(0, str(Path(file).resolve().parent))  # as `python FILE` does
    specification.loader.exec_module(module)
    if not inspect.isfunction(function := getattr(module, name, None)):
        raise typer.BadParameter(f"{file} has no function {name!r} (name the launcher, not the kernel)")
    return function


def _defaults(function: Callable[..., object]) -> dict[str, Any]:
    defaults = {name: parameter.default for name, parameter in inspect.signature(function).parameters.items()}
    if missing := [name for name, default in defaults.items() if default is inspect.Parameter.empty]:
        raise typer.BadParameter(f"{function.__name__} must make its own tensors, but has no default for {missing[0]}")
    return defaults


def _parse(settings: list[str], defaults: dict[str, Any]) -> dict[str, Any]:
    """Each value takes the type of its parameter's default."""
    readers: dict[type, Callable[[str], Any]] = {bool: lambda text: {"true": True, "false": False}[text.lower()]}
    readers |= {int: int, float: float}
    arguments = {}
    for setting in settings:
        name, equals, text = setting.partition("=")
        if not equals or name not in defaults:
            raise typer.BadParameter(f"{setting!r} is not NAME=VALUE with a NAME among: {', '.join(defaults)}")
        try:
            arguments[name] = readers.get(type(defaults[name]), str)(text)
        except (KeyError, ValueError):
            raise typer.BadParameter(f"{name} takes a value like {defaults[name]}, not {text!r}") from None
    return arguments
