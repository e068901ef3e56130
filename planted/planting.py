"""Puts an edited source in the place of a module of impl/, in this process only. No file is changed.

As a script it plants one bug of the catalogue, and runs pytest with the remaining arguments.
"""

import importlib
import json
import linecache
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import CodeType
from typing import Any

from paper2kernel import workspace

from .catalogue import BY_NAME, Bug, Look

_IMPL, _TESTS = f"{workspace.__name__}.impl", f"{workspace.__name__}.tests"
_SEVERAL_TILES = {"online_softmax": ("V", 13), "flash_attention": ("S", 9), "linear_attention": ("T", 3)}


class _Edited(SourceFileLoader):
    """Finds and loads the one edited module."""

    def __init__(self, name: str, path: str, source: str) -> None:
        super().__init__(name, path)
        self.source = source

    def find_spec(self, name: str, path: Any, target: object = None) -> ModuleSpec | None:
        if spec := PathFinder.find_spec(name, path) if name == self.name else None:
            spec.loader = self
        return spec

    def get_code(self, fullname: str) -> CodeType:
        return compile(self.source, self.path, "exec")


def _take_modules() -> dict[str, Any]:
    """Unload impl/ and the exact cases, which import it."""
    names = [name for name in sys.modules if name.startswith(f"{_IMPL}.") or name.endswith(".exact_cases")]
    for name in names:
        parent, _, child = name.rpartition(".")
        vars(sys.modules[parent]).pop(child, None)
    return {name: sys.modules.pop(name) for name in names}


@contextmanager
def edited(file: str, source: str) -> Iterator[None]:
    """Within the context, a fresh import of impl/ gets `source` for impl/`file`."""
    path = str(workspace.root() / "impl" / file)
    loader = _Edited(f"{_IMPL}.{file.removesuffix('.py').replace('/', '.')}", path, source)
    originals = _take_modules()
    sys.meta_path.insert(0, loader)
    linecache.cache[path] = (len(source), None, source.splitlines(keepends=True), path)  # Triton reads source from here
    try:
        yield
    finally:
        linecache.cache.pop(path, None)
        sys.meta_path.remove(loader)
        _take_modules()
        sys.modules.update(originals)
        for name, module in originals.items():
            parent, _, child = name.rpartition(".")
            setattr(sys.modules[parent], child, module)


def replaced(file: str, old: str, new: str) -> Any:
    """A context in which impl/`file` has `new` in place of its one `old`."""
    source = (workspace.root() / "impl" / file).read_text(encoding="utf-8")
    count = source.count(old)
    assert count == 1, f"impl/{file} has {old!r} {count} times, not once: update the catalogue's entry"
    return edited(file, source.replace(old, new))


def planted(bug: Bug) -> Any:
    """A context in which impl/ has the bug."""
    return replaced(bug.file, bug.old, bug.new)


def cases_of(look: Look) -> list[Any]:
    """Some of the very cases that the paper's evidence checks."""
    module = importlib.import_module(f"{_TESTS}.{look.family}.exact_cases")
    if look.family == "online_softmax":
        pool = module.exact_cases(look.name)
    elif look.family == "linear_attention":
        pool = module.exact_cases(look.name, delta=look.fields["delta"])
    else:
        pool = module.cases(getattr(module, look.pool), look.name, look.fields["gradients"])
    cases = [case for case in pool if all(getattr(case, name) == value for name, value in look.fields.items())]
    assert cases, f"no exact case is like {look}"
    size, many = _SEVERAL_TILES[look.family]
    return sorted(cases, key=lambda case: getattr(case, size) < many)  # several tiles first


def first_failure(cases: Any) -> tuple[Any, Any]:
    """The first case with a failed verdict and its report, or (None, None)."""
    return next(((case, report) for case in cases if (report := case.verify()).failed), (None, None))


def fails_its_test(bug: Bug) -> bool:
    """Whether the test that the catalogue names fails by an assertion, in a process that has the bug."""
    command = [sys.executable, "-m", f"{__package__}.planting", bug.name, f"tests/{bug.test}"]
    run = subprocess.run(
        [*command, "-xq", "-p", "no:cacheprovider"], cwd=workspace.root(), capture_output=True, text=True
    )
    return run.returncode == 1 and "AssertionError" in run.stdout


def smallest_failure(bug: Bug) -> dict[str, str]:
    """What `smallest.py` finds, in a process that has the bug."""
    command = [sys.executable, "-m", f"{__package__}.smallest", bug.name]
    return json.loads(subprocess.check_output(command, cwd=workspace.root()))


if __name__ == "__main__":
    import pytest

    with planted(BY_NAME[sys.argv[1]]):
        sys.exit(pytest.main(sys.argv[2:]))
