"""`paper2kernel site`: build the workspace's site into a folder, or serve it."""

import logging
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import paper2kernel
from paper2kernel import workspace

from . import folder
from .edits import tolerating_links
from .page import SiteError


def _config_file() -> str:
    file = workspace.root() / "mkdocs.yml"
    if not file.is_file():
        raise SiteError(f"the workspace {workspace.root()} has no mkdocs.yml")
    return str(file)


def _refuse_unless_replaceable(out: Path) -> None:
    for kept in (Path(paper2kernel.__file__).resolve().parent, workspace.root() / "docs"):
        if out.is_relative_to(kept):
            raise SiteError(f"{out} is inside {kept}: choose another folder with --out")
    if out.exists() and not out.is_dir():
        raise SiteError(f"{out} is a file: choose a folder with --out")
    if not folder.is_empty_or_ours(out):
        raise SiteError(f"{out} is not empty and is not a site that we built: choose another folder with --out")


@contextmanager
def _mkdocs(*, serving: bool) -> Iterator[None]:
    """Show MkDocs's messages, and turn its failures into ours."""
    from mkdocs.exceptions import MkDocsException

    os.environ.setdefault("NO_MKDOCS_2_WARNING", "1")  # the theme's advice to move to Zensical, on every build
    log, handler = logging.getLogger("mkdocs"), logging.StreamHandler()
    if not serving:  # the error that ends a build is raised, so it need not be logged too
        handler.addFilter(lambda record: (record.name, record.levelno) != ("mkdocs.commands.build", logging.ERROR))
    log.setLevel(logging.INFO if serving else logging.WARNING)
    log.addHandler(handler)
    try:
        with tolerating_links():
            yield
    except RecursionError:
        raise SiteError("mkdocs.yml, a .nav.yml or a page is nested too deeply for Python to read") from None
    except (MkDocsException, OSError) as error:
        cause = error.__context__ if isinstance(error.__context__, SiteError) else error
        raise SiteError(str(cause).strip()) from error
    finally:
        log.removeHandler(handler)


def build(out: Path) -> Path:
    """Build the site into `out`, strictly, and return its home page. A build that fails leaves `out` as it was."""
    from mkdocs.commands.build import build as run
    from mkdocs.config import load_config

    out = Path(out).resolve()
    _refuse_unless_replaceable(out)
    with _mkdocs(serving=False), tempfile.TemporaryDirectory(prefix="paper2kernel-site-") as fresh:
        run(load_config(_config_file(), site_dir=fresh, strict=True))
        folder.replace_site(out, Path(fresh))
    return out / "index.html"


def serve() -> None:
    """Serve the site on this computer until interrupted, and rebuild it when the workspace changes."""
    from mkdocs.commands.serve import serve as run

    with _mkdocs(serving=True):
        run(_config_file(), livereload=True)
