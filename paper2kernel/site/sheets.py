"""Plain pages that no Markdown file stands behind: source files, and the evidence for each claim.

The extension writes them straight into the built folder, because Zensical has no plugins that could add pages. So they
are in neither the navigation nor the search, and cost no run of the theme.
"""

from dataclasses import replace
from html import escape
from pathlib import Path

from .page import Build, Page

_STYLE = "source/sheet.css"


def at(page: Page, path: str) -> Page:
    """The sheet at `path`, to make addresses from."""
    return replace(page, path=path)


def _put(build: Build, path: str, text: str) -> None:
    if build.out:
        (build.out / path).parent.mkdir(parents=True, exist_ok=True)
        (build.out / path).write_text(text, encoding="utf-8")


def _put_style(build: Build) -> None:
    _put(build, _STYLE, Path(__file__).with_name("sheet.css").read_text(encoding="utf-8"))


def write(sheet: Page, title: str, body: str) -> None:
    sheet.build.once(_put_style)
    home = f'<a href="{sheet.url("index.md")}">Home</a>' if (sheet.build.docs / "index.md").is_file() else ""
    heading = escape(title).replace("/", "/<wbr>")
    _put(
        sheet.build,
        sheet.path,
        '<!doctype html><html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width,initial-scale=1"><link rel="icon" href="data:,">'
        f'<title>{escape(title)}</title><link rel="stylesheet" href="{sheet.url(_STYLE)}">'
        f'<header><button onclick="history.back()">← Back</button><h1>{heading}</h1>{home}</header>'
        f"<main>{body}</main></html>\n",
    )
