"""What a directive knows: the page it stands on, and what is shared by all pages of one build."""

import posixpath
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from markdown import Markdown
from mkdocs.exceptions import BuildError

T = TypeVar("T")

RUN = str(time.time())
"""mkdocs.yml holds this to empty Zensical's cache, which knows nothing of the files that we read and write."""


class SiteError(BuildError):
    """The site cannot be built. The message names the cause and the cure, and MkDocs prints it without a traceback."""


@dataclass
class Build:
    """One run of the site generator. Whatever concerns the whole workspace is computed once in it."""

    config: object  # the generator makes a new one for each run
    docs: Path
    out: Path | None = None  # the folder that the generator builds into
    started: float = field(default_factory=time.time)
    _memo: dict[object, Any] = field(default_factory=dict)

    def once(self, compute: Callable[..., T], *arguments: str) -> T:
        """`compute(self, *arguments)`, remembered."""
        if (compute, arguments) not in self._memo:
            self._memo[compute, arguments] = compute(self, *arguments)
        return self._memo[compute, arguments]


@dataclass
class Page:
    build: Build
    path: str  # inside docs/
    markdown: Markdown
    body: list[str] = field(default_factory=list)  # the indented lines under the directive being expanded

    def raw(self, html: str) -> str:
        """Markdown that stands for `html`, which is then left untouched."""
        return self.markdown.htmlStash.store(html)

    def url(self, target: str, anchor: str = "") -> str:
        """The address, from this page, of a file inside docs/."""
        return _relative(target, posixpath.dirname(self.path)) + (f"#{anchor}" if anchor else "")

    def locate(self, text: str) -> str:
        """`docs/page.md:line` of the first line that holds `text`. Generators strip front matter, so ask the file."""
        file = self.build.docs / self.path
        lines = file.read_text(encoding="utf-8").splitlines() if file.is_file() else []
        found = [n for n, line in enumerate(lines, 1) if line.strip() == text]
        found = found or [n for n, line in enumerate(lines, 1) if text in line]
        return f"{self.build.docs.name}/{self.path}" + (f":{found[0]}" if found else "")


@cache
def _relative(target: str, folder: str) -> str:
    built = target.removesuffix(".md") + ".html" if target.endswith(".md") else target
    return posixpath.relpath(f"/{built}", f"/{folder}")


def choose(kind: str, name: str, known: dict[str, T]) -> T:
    """`known[name]`, or an error that offers the nearest names."""
    if name in known:
        return known[name]
    nearest = get_close_matches(name, known, n=8, cutoff=0)
    raise SiteError(f"there is no {kind} '{name}'" + (f"; the nearest are: {', '.join(nearest)}" if nearest else ""))
