"""How large and how deeply nested a file may be. One past a limit is refused before a parser sees it."""

import itertools
import json
import re
import stat
from pathlib import Path
from typing import Any

MIB = 2**20
DEPTH = 32

# A string that is never closed runs to the end, so that no text is scanned twice.
_TEXT = re.compile(
    r'''"""(?:\\.|[^\\])*?(?:"{3,5}|\\?\Z)|\'\'\'.*?(?:\'{3,5}|\Z)|"(?:\\.|[^"\\\n])*+"?|\'[^\'\n]*\'?|#[^\n]*''',
    re.DOTALL,
)


class PastLimit(ValueError):
    """The message says which limit, and goes after the file's name."""


def read(path: Path, most: int) -> bytes:
    """The content of an ordinary file of at most `most` bytes. A pipe or a device might never end."""
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise PastLimit("is not an ordinary file")
    if status.st_size > most:
        raise PastLimit(f"has {status.st_size:,} bytes, and the limit is {most // MIB} MiB")
    return path.read_bytes()


def require_shallow(text: str) -> None:
    """Refuse TOML or JSON whose brackets, or whose dotted keys, go more than `DEPTH` deep."""
    bare = _TEXT.sub("", text)
    depths = itertools.accumulate(1 if bracket in "[{" else -1 for bracket in re.findall(r"[][{}]", bare))
    if any(depth > DEPTH for depth in depths) or any(key.count(".") > DEPTH for key in re.split("[\n,=]", bare)):
        raise PastLimit(f"is nested more than {DEPTH} levels deep, which is the limit")


def read_json(path: Path, most: int = 64 * MIB) -> Any:
    """Raises `OSError`, or `ValueError` for a file that is past a limit or is not JSON."""
    return parse_json(read(path, most))


def parse_json(data: bytes) -> Any:
    text = data.decode(json.detect_encoding(data))
    require_shallow(text)
    return json.loads(text)
