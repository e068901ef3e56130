"""Python that is typed into a page, as a fenced block. What it imports of ours is linked, as in any listing."""

import re
import textwrap

from .page import Page
from .scopes import File
from .source import listing

_FENCED = re.compile(r"(?ms)^(?P<indent> *)(?P<fence>`{3,}|~{3,})(?P<info>[^`\n]*)\n(?P<code>.*?)^ *(?P=fence)[`~]* *$")
_IMPORTS_OURS = re.compile(r"(?m)^ *(from|import) paper2kernel\b")


def link_names(page: Page, text: str) -> str:
    """Other blocks are left to the generator. An example may use names that it does not define, so none is an error."""

    def shown(block: re.Match[str]) -> str:
        if block["info"].strip() != "python" or not _IMPORTS_OURS.search(block["code"]):
            return block[0]
        file = File("", "__main__", textwrap.dedent(block["code"]))
        if file.error:
            return block[0]
        return f"\n{block['indent']}{page.raw(listing(page, file, range(1, len(file.lines) + 1), strict=False))}\n"

    return _FENCED.sub(shown, text)
