"""Which papers the workspace holds, and where their files are. Needs only the standard library."""

import difflib
import keyword
import re
import tomllib
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import Any

from paper2kernel import workspace
from paper2kernel.workspace import WorkspaceError

from . import limits

NAME = re.compile(r"[a-z][a-z0-9_]*")
"""What a slug, or a claim's id within its paper, looks like."""

NAME_RULE = "use lower-case letters, digits and underscores, and start with a letter"

PAPER_FOLDERS = ("papers", "derivations", "impl", "tests", "docs/papers")
"""Each holds a folder for each paper."""

_MARKING = re.compile(rb"@[\w.]*claim\(")
_RESERVED = {"engine", "conftest", "index"}  # tests/engine/, tests/conftest.py, docs/papers/index.md


def slugs() -> list[str]:
    """The names of the folders in `papers/`, sorted."""
    return subfolders(workspace.root() / "papers")


def subfolders(folder: Path) -> list[str]:
    """The sorted names of the folders in `folder`, less hidden ones and caches."""
    return sorted(path.name for path in folder.glob("[!._]*") if path.is_dir())


def slug_problem(slug: str) -> str | None:
    """Why `slug` cannot name a paper, if it cannot."""
    if not NAME.fullmatch(slug):
        mended = re.sub(r"[^a-z0-9]+", "_", slug.lower()).strip("_")
        return f"{slug!r} cannot be a slug: {NAME_RULE}" + (f", as in {mended!r}" if NAME.fullmatch(mended) else "")
    if keyword.iskeyword(slug) or slug in _RESERVED:
        return f"{slug!r} cannot be a slug: the name is reserved; choose another"
    return None


def inventory_file(slug: str) -> str:
    """The path of a paper's inventory within the workspace."""
    return f"papers/{slug}/paper.toml"


def read_inventory(slug: str) -> tuple[dict[str, Any], str]:
    """A paper's inventory, parsed but not validated, and its text."""
    file = inventory_file(slug)
    try:
        data = limits.read(workspace.root() / file, limits.MIB)
    except FileNotFoundError:
        raise WorkspaceError(f"{file} is missing: write it, or move papers/{slug} out of papers/") from None
    except OSError as error:
        raise WorkspaceError(f"{file} cannot be read: {error.strerror}") from None
    except limits.PastLimit as error:
        raise WorkspaceError(f"{file} {error}") from None
    return _parse_inventory(file, data)


@lru_cache(maxsize=64)  # every test asks whether its claims exist
def _parse_inventory(file: str, data: bytes) -> tuple[dict[str, Any], str]:
    try:
        text = data.decode("utf-16" if data.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise WorkspaceError(f"{file}:{line}: this is not UTF-8 text: save the file as UTF-8") from None
    text = re.sub(r"\r\n?", "\n", text)
    try:
        limits.require_shallow(text)
        return tomllib.loads(text), text
    except tomllib.TOMLDecodeError as error:
        raise WorkspaceError(_syntax_message(file, text, str(error))) from None
    except limits.PastLimit as error:
        raise WorkspaceError(f"{file} {error}") from None
    except ValueError:
        raise WorkspaceError(f"{file} holds a number of thousands of digits: put it in quotes") from None


def _syntax_message(file: str, text: str, error: str) -> str:
    place = re.search(r"at line (\d+)", error)
    lines = text.rstrip().split("\n")
    number = min(int(place[1]), len(lines)) if place else len(lines)
    line = lines[number - 1].strip()
    if "\\" in line:
        cure = "put text that holds a backslash in 'single quotes'"
    elif "\N{NO-BREAK SPACE}" in line:
        cure = "retype the line's no-break spaces as ordinary ones"
    elif line.replace(" ", "") == "[claims]":
        cure = "begin each claim with [[claims]]"
    elif "overwrite" in error:
        cure = "give each key once, and begin each claim with [[claims]]"
    else:
        cure = 'write key = "text", with straight quotes, on one line'
    return f"{file}:{number}: not valid TOML: {error.partition(' (at ')[0]}: {cure}"


def claim_problem(claim: object) -> str | None:
    """Why `claim` is not the full id of a claim, if it is not. A broken inventory is reported elsewhere."""
    if not isinstance(claim, str) or "." not in claim:
        return f'{claim!r} is not a full claim id: write it as "slug.id"'
    slug = claim.partition(".")[0]
    if not NAME.fullmatch(slug) or not (workspace.root() / "papers" / slug).is_dir():
        return f"unknown claim {claim!r}: there is no paper {slug!r} in papers/{suggestion(slug, slugs())}"
    try:
        known = [f"{slug}.{entry['id']}" for entry in read_inventory(slug)[0].get("claims", [])]
    except (WorkspaceError, KeyError, TypeError):
        return None
    if claim in known:
        return None
    hint = suggestion(claim.partition(".")[2], (name.partition(".")[2] for name in known))
    return f"unknown claim {claim!r}{hint}: correct the id, or add the claim to {inventory_file(slug)}"


def suggestion(word: str, known: Iterable[str]) -> str:
    """A hint such as " (did you mean 'title'?)", or nothing if no known word is close."""
    close = difflib.get_close_matches(word[:100].lower(), list(known), n=1)
    return f" (did you mean {close[0]!r}?)" if close else ""


def evidence_files(slug: str) -> list[str]:
    """A paper's derivations, its test modules, and any other module among those that marks a test."""
    root = workspace.root()
    tests = [
        path
        for path in (root / "tests" / slug).rglob("[!.]*.py")
        if is_test_module(path.name) or (path.is_file() and _MARKING.search(path.read_bytes()))
    ]
    paths = [*(root / "derivations" / slug).rglob("[!.]*.py"), *tests]
    return sorted(path.relative_to(root).as_posix() for path in paths)


def is_test_module(file: str) -> bool:
    """Whether pytest looks for tests in a file of this name."""
    name = file.rpartition("/")[2]
    return not file.startswith("derivations/") and (name.startswith("test_") or name.endswith("_test.py"))


def examples_file(slug: str) -> str | None:
    """A paper's examples for `trace`. Papers written for the first release have them among their tests."""
    files = (f"{part}/{slug}/traced.py" for part in ("impl", "tests"))
    return next((file for file in files if (workspace.root() / file).is_file()), None)
