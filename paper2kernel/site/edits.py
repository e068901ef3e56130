"""Building around files that `upgrade` has left at an earlier release, because the user had edited them.

Such a page may cite code or link to pages that have since changed, and our pages may cite such code. That is no
mistake of the user's, so it gets a notice and does not stop the build.
"""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from html import escape

from paper2kernel.layout import bundle

from .page import Page, SiteError


def notice(page: Page, directive: str, error: SiteError) -> str:
    """What stands in for a directive that failed because of such a file. Any other failure is raised again."""
    cited = f"docs/{page.path} {directive} {error}"
    causes = [file for file in bundle.behind() if file in cited or _dotted(file) in cited]
    if not causes:
        raise error
    text = (
        f"This cannot be shown: your edited {causes[0]} is from an earlier release. `paper2kernel upgrade` names ours."
    )
    print(f"warning: {error}\n  {text}", file=sys.stderr)
    return page.raw(f'<div class="admonition warning"><p>{escape(text)}</p><pre>{escape(str(error))}</pre></div>')


def _dotted(file: str) -> str:
    """As `@@ call` and `@@ definition` name a module. Other directives name a derivation by its paper alone."""
    parts = file.removesuffix(".py").split("/")
    return f" {parts[1]}." if parts[0] == "derivations" and len(parts) > 2 else f" {'.'.join(parts)}:"


@contextmanager
def tolerating_links() -> Iterator[None]:
    """Make MkDocs's complaints about links from and to such pages plain warnings, which a strict build survives."""
    pages = [f"'{file.removeprefix('docs/')}'" for file in bundle.behind() if file.startswith("docs/")]

    def counts(record: logging.LogRecord) -> bool:
        excused = record.levelno == logging.WARNING and any(page in record.getMessage() for page in pages)
        if excused:
            print(f"warning: {record.getMessage()}", file=sys.stderr)
        return not excused

    log = logging.getLogger("mkdocs.structure.pages")
    log.addFilter(counts)
    try:
        yield
    finally:
        log.removeFilter(counts)
