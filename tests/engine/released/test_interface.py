"""Every documented name, argument, import path, command, flag and directive of each release is still there."""

import json
from pathlib import Path

import pytest

from paper2kernel.workspace.tests.engine.released.interface import commands, parameters, resolve

pytest.importorskip("triton")
releases = pytest.mark.parametrize(
    "release",
    [pytest.param(json.loads(path.read_bytes()), id=path.stem) for path in Path(__file__).parent.glob("*.json")],
)


def breaks(old, new):
    """How a call that fitted the old parameters could fail, or change its meaning, with the new."""
    if old is None:
        return []
    if new is None:
        return ["it is no longer callable"]
    now = {name: (place, kind, default) for place, (name, kind, default) in enumerate(new)}
    found = []
    for place, (name, kind, default) in enumerate(old):
        if name not in now:
            found.append(f"{name} is gone")
        elif kind != now[name][1] and now[name][1] != "POSITIONAL_OR_KEYWORD":
            found.append(f"{name} is passed in another way")
        elif kind.startswith("POSITIONAL") and place != now[name][0]:
            found.append(f"{name} has moved")
        elif default is not None and default != now[name][2]:
            found.append(f"{name} has another default")
    known = {name for name, _, _ in old}
    required = (name for name, kind, default in new if default is None and not kind.startswith("VAR"))
    return found + [f"{name} is new and required" for name in required if name not in known]


@releases
def test_names_and_arguments(release):
    problems = {path: breaks(old, parameters(resolve(path))) for path, old in release["names"].items()}
    assert {path: found for path, found in problems.items() if found} == {}


@releases
def test_commands_and_flags(release):
    now = commands()
    assert [
        (name, flag) for name, flags in release["commands"].items() for flag in flags if flag not in now[name]
    ] == []
    assert release["commands"].keys() <= now.keys()


@releases
def test_directives(release):
    now = resolve("site.extension:DIRECTIVES")
    assert [name for name, old in release["directives"].items() if breaks(old, parameters(now[name]))] == []


@pytest.mark.parametrize(
    ("new", "expected"),
    [
        (lambda a, b=1, *, c=2, d=3: None, []),
        (lambda a, *, c=2: None, ["b is gone"]),
        (lambda a, *, b=1, c=2: None, ["b is passed in another way"]),
        (lambda a, d=0, b=1, *, c=2: None, ["b has moved"]),
        (lambda a, b=1, *, c=3: None, ["c has another default"]),
        (lambda a, b=1, *, c=2, d: None, ["d is new and required"]),
    ],
)
def test_the_comparison_sees_each_kind_of_break(new, expected):
    assert breaks(parameters(lambda a, b=1, *, c=2: None), parameters(new)) == expected
