"""Which page shows each theorem and each benchmark, so that proofs, claims and the graph can link to it."""

from collections import Counter
from contextlib import suppress
from html import escape

from paper2kernel.checking.evidence import Evidence

from .page import Build, Page, SiteError
from .syntax import Directive, split

_SHOWING = ("theorem", "erratum", "theorems")


def _directives(build: Build) -> list[tuple[str, str, list[str]]]:
    """The page, the name and the arguments of every directive. A paper's own pages come first."""
    pages = [file.relative_to(build.docs).as_posix() for file in build.docs.rglob("*.md")]
    found = []
    for path in sorted(pages, key=lambda path: (not path.startswith("papers/"), path)):
        for item in split((build.docs / path).read_text(encoding="utf-8", errors="replace").splitlines()):
            if isinstance(item, Directive):
                with suppress(SiteError):  # reported when that page is built
                    found.append((path, *item.parse()[:2]))
    return found


def _scan(build: Build) -> dict[str, str]:
    """The page of each argument of the directives that show theorems."""
    directives = reversed(build.once(_directives))
    return {argument: path for path, name, arguments in directives if name in _SHOWING for argument in arguments}


def suite_shown(target: str, *arguments: str) -> str:
    """The suite whose record `@@ call` shows with these arguments, or ""."""
    return arguments[0] if target.startswith("benchmarks.") and arguments else ""


def plot(page: Page, suite: str) -> str | None:
    """Where a suite's record is shown: on the page that does so most often."""
    calls = ((path, arguments) for path, name, arguments in page.build.once(_directives) if name == "call")
    pages = Counter(path for path, arguments in calls if arguments and suite_shown(*arguments) == suite)
    return page.url(pages.most_common(1)[0][0], f"record-{suite}") if pages else None


def short(id: str) -> str:
    """A theorem's id without its module."""
    return f"{id.partition('.')[0]}.{id.rpartition('.')[2]}"


def id_of(evidence: Evidence) -> str:
    """The id of the theorem that gave this evidence."""
    module = evidence.file.removeprefix("derivations/").removesuffix(".py").removesuffix("/__init__")
    return f"{module.replace('/', '.')}.{evidence.name}"


def page_naming(build: Build, id: str) -> str | None:
    places = build.once(_scan)
    return places.get(id) or places.get(short(id))


def address(page: Page, id: str) -> str | None:
    """Where the theorem is shown: by name, or else among the rest of its paper's."""
    path = page_naming(page.build, id) or page.build.once(_scan).get(id.partition(".")[0])
    return path and page.url(path, id)


def link(page: Page, id: str, *, with_module: bool = False) -> str:
    name, target = escape(id.partition(".")[2] if with_module else id.rpartition(".")[2]), address(page, id)
    return f'<a href="{escape(target)}">{name}</a>' if target else name
