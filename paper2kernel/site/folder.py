"""The folder that a site is built into. It may hold the user's files too, so each build lists what it wrote there."""

import json
import os
import shutil
from contextlib import suppress
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from paper2kernel.layout import limits, signals
from paper2kernel.layout.bundle import digest

from .page import SiteError

LISTING = ".paper2kernel-site.json"

_SIGNATURE = ("index.html", "assets/iframe-worker.js", "STIXTwoMath-Regular.ttf")
"""Files by which we know a site of ours that has no listing: the first release's, or one that MkDocs built directly."""


def is_empty_or_ours(out: Path) -> bool:
    """Hidden entries, such as .git, do not count."""
    return (out / LISTING).is_file() or all((out / name).is_file() for name in _SIGNATURE) or not any(out.glob("[!.]*"))


def replace_site(out: Path, fresh: Path) -> None:
    """Move the site in `fresh` into `out`, and delete what is left there of the last. All else stays."""
    new = {path.relative_to(fresh).as_posix(): digest(path.read_bytes()) for path in fresh.rglob("*") if path.is_file()}
    old = _listed(out) if (out / LISTING).exists() else _recognised(out, new)
    gone = [file for file in old if file not in new and _digest_of(out, file) == old[file]]
    if blocked := sorted(filter(None, {_obstacle(out, file, new[file], old, gone) for file in new})):
        raise SiteError(
            f"{out} holds {', '.join(blocked[:5])}, which we did not write, where the site needs a file of its own: "
            "move that away, or choose another folder with --out. Nothing was changed"
        )
    with signals.held_back():
        out.mkdir(parents=True, exist_ok=True)
        _write_listing(out, new | old)  # a full disk may end this halfway
        for file in gone:
            (out / file).unlink()
            for parent in PurePosixPath(file).parents[:-1]:
                with suppress(OSError):
                    (out / parent).rmdir()
        for file in new:
            (out / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(fresh / file, out / file)
        _write_listing(out, new)


def _obstacle(out: Path, file: str, content: str, old: dict[str, str], gone: list[str]) -> str | None:
    """What of the user's stands where `file` must go."""
    for parent in map(str, reversed(PurePosixPath(file).parents[:-1])):
        if (out / parent).is_symlink() or ((out / parent).is_file() and parent not in gone):
            return parent
    found = _digest_of(out, file)
    is_free = not os.path.lexists(out / file) or found == content or (found is not None and file in old)
    return None if is_free else file


def _digest_of(out: Path, file: str) -> str | None:
    """None unless it is an ordinary file, inside `out` and behind no link."""
    path = out / file
    is_plain = path.is_relative_to(out) and path.resolve() == path and path.is_file()
    return digest(path.read_bytes()) if is_plain else None


def _write_listing(out: Path, files: dict[str, str]) -> None:
    draft = out / f"{LISTING}.draft"
    draft.write_text(json.dumps({"format": 1, "files": files}, indent=0, sort_keys=True), encoding="utf-8")
    draft.replace(out / LISTING)


def _listed(out: Path) -> dict[str, str]:
    try:
        return dict(limits.read_json(out / LISTING)["files"])
    except (ValueError, KeyError, TypeError):
        raise SiteError(f"{out / LISTING} is damaged: delete it, and build again") from None


def _recognised(out: Path, new: dict[str, str]) -> dict[str, str]:
    """With no listing, ours are this build's assets, and the generated pages that it or the search index names."""
    pages = set()
    with suppress(OSError, ValueError, KeyError, TypeError):
        index = limits.read_json(out / "search/search_index.json")
        places = (unquote(entry["location"].partition("#")[0]) for entry in index["docs"])
        pages = {place if place.endswith(".html") else f"{place}index.html" for place in places}
    found = {file: content for file in (*pages, *new) if (content := _digest_of(out, file))}
    return {file: content for file, content in found.items() if not file.endswith(".html") or _is_generated(out / file)}


def _is_generated(page: Path) -> bool:
    text = page.read_bytes()
    return any(f'<meta name="generator" content="{name}-'.encode() in text for name in ("mkdocs", "zensical"))
