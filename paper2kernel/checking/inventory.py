"""A paper's citation and claims, read from `papers/<slug>/paper.toml`."""

import itertools
import re
import reprlib
from collections.abc import Iterable, Iterator, Mapping
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StringConstraints, ValidationError

from paper2kernel import layout, workspace
from paper2kernel.workspace import WorkspaceError

FORMAT = 1
_MOST_MISTAKES = 20  # to report at once

_ARXIV = re.compile(
    r"(?:arxiv:\s*|(?:https?://)?(?:www\.|export\.)?arxiv\.org/(?:abs|pdf|html)/"
    r"|(?:(?:https?://)?(?:dx\.)?doi\.org/)?10\.48550/arxiv\.)?"
    r"(?P<id>(?:\d{4}\.\d{4,5}|[a-z-]+(?:\.[a-z]{2})?/\d{7})(?:v\d+)?)(?:\.pdf)?/?(?:[?#].*|\s+\[[\w.-]+\])?",
    re.IGNORECASE,
)


def _arxiv_id(text: str) -> str:
    if not (match := _ARXIV.fullmatch(text)):
        raise ValueError(f'{text!r} is not an arXiv id: write it like "1805.02867", "1805.02867v2" or as its URL')
    return re.sub(r"V(?=\d+$)", "v", match["id"])


def _web_address(text: str) -> str:
    if not re.fullmatch(r"https?://\S+", text, re.IGNORECASE):
        raise ValueError(f"{text!r} is not a web address: begin it with https:// and leave no spaces in it")
    return text


def _claim_id(text: str) -> str:
    if not layout.NAME.fullmatch(text):
        cure = "leave out the paper's slug and the dot" if "." in text.strip(".") else layout.NAME_RULE
        raise ValueError(f"{text!r} cannot be a claim's id: {cure}")
    return text


Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Claim(_Table):
    """Something that a paper says, in our words. `id` is the short id; the full one is `<slug>.<id>`."""

    id: Annotated[Text, AfterValidator(_claim_id)]
    place: Text
    statement: Text
    source: Text | None = None
    unchecked: Text | None = None
    title: Text | None = None


class _Inventory(_Table):
    format: Annotated[int, Field(strict=True, ge=FORMAT, le=FORMAT)]
    title: Text
    authors: Annotated[list[Text], Field(min_length=1)]
    year: Annotated[int, Field(ge=1000, le=9999)]
    arxiv: Annotated[Text, AfterValidator(_arxiv_id)] | None = None
    url: Annotated[Text, AfterValidator(_web_address)] | None = None
    builds_on: list[Text] = []
    claims: list[Claim] = []


class Paper(_Inventory):
    """One `paper.toml`. All of its text is plain text, never markup."""

    slug: str

    @property
    def link(self) -> str | None:
        """Where to read the paper."""
        return f"https://arxiv.org/abs/{self.arxiv}" if self.arxiv else self.url


def papers() -> list[Paper]:
    """Every paper, in reading order. Raises one `WorkspaceError` that lists all the mistakes, if there are any."""
    good, problems = survey()
    if problems:
        raise WorkspaceError("\n".join(problems.values()))
    return good


def survey(slugs: Iterable[str] | None = None) -> tuple[list[Paper], dict[str, str]]:
    """The papers that can be read, in reading order, and what is wrong with each of the others."""
    good, problems = [], {}
    for slug in layout.slugs() if slugs is None else slugs:
        try:
            good.append(read(slug))
        except WorkspaceError as error:
            problems[slug] = str(error)
    ordered, circular = _reading_order(good)
    for paper in circular:
        problems[paper.slug] = (
            f"{layout.inventory_file(paper.slug)}: builds_on leads round in a circle among "
            f"{', '.join(other.slug for other in circular)}: a paper may build only on earlier ones"
        )
    return ordered, problems


def read(slug: str) -> Paper:
    """One paper. Raises a `WorkspaceError` with the file, the line and the cure for each mistake."""
    if problem := layout.slug_problem(slug):
        raise WorkspaceError(f"papers/{slug}: {problem}")
    data, text = layout.read_inventory(slug)
    file = layout.inventory_file(slug)
    if isinstance(data.get("format"), int) and data["format"] > FORMAT:
        raise WorkspaceError(
            f"{file}:{_line(text, ('format',))}: format {data['format']} is newer than this version of paper2kernel, "
            f"which reads format {FORMAT}: upgrade paper2kernel"
        )
    try:
        paper = Paper(slug=slug, **dict(_Inventory.model_validate(data)))
        mistakes = list(itertools.islice(_inconsistencies(paper, text), _MOST_MISTAKES))
    except ValidationError as invalid:
        mistakes = [(error["loc"], _explain(error)) for error in invalid.errors()[:_MOST_MISTAKES]]
    if mistakes:
        located = sorted((_line(text, where), message) for where, message in mistakes)
        raise WorkspaceError("\n".join(f"{file}:{line}: {message}" for line, message in located))
    return paper


_Location = tuple[int | str, ...]

_EXAMPLES = {
    "format": "format = 1",
    "authors": 'authors = ["First Author", "Second Author"]',
    "year": "year = 2018",
    "arxiv": 'arxiv = "1805.02867v2", in quotes',
    "builds_on": 'builds_on = ["an_earlier_slug"]',
    "claims": "[[claims]] above each claim",
}


def _explain(error: Mapping[str, Any]) -> str:
    key = next(part for part in reversed(error["loc"]) if isinstance(part, str))
    in_claim = error["loc"][0] == "claims" and len(error["loc"]) > 2
    example = _EXAMPLES.get(key, f'{key} = "some text"')
    match error["type"]:
        case "value_error":
            return str(error["ctx"]["error"])
        case "missing":
            return f"{'this claim' if in_claim else 'the paper'} has no {key}: add {example}"
        case "extra_forbidden" if in_claim and key in _Inventory.model_fields:
            return f"{key} belongs to the paper: move it above the first [[claims]]"
        case "extra_forbidden":
            keys = list((Claim if in_claim else _Inventory).model_fields)
            return f"unknown key {key!r}{layout.suggestion(key, keys)}: the keys here are {', '.join(keys)}"
    value = "a table" if isinstance(error["input"], dict) else reprlib.repr(error["input"])
    return f"{key} cannot be {value}: write {example}"


def _inconsistencies(paper: Paper, text: str) -> Iterator[tuple[_Location, str]]:
    first: dict[str, int] = {}
    for index, claim in enumerate(paper.claims):
        if first.setdefault(claim.id, index) != index:
            line = _line(text, ("claims", first[claim.id], "id"))
            yield ("claims", index, "id"), f"the id {claim.id!r} is already used on line {line}: rename one of the two"
    for slug in paper.builds_on:
        if slug == paper.slug:
            yield ("builds_on",), f"a paper cannot build on itself: remove {slug!r}"
        elif not layout.NAME.fullmatch(slug) or not (workspace.root() / "papers" / slug).is_dir():
            hint = layout.suggestion(slug, layout.slugs())
            yield ("builds_on",), f"there is no paper {slug!r}{hint}: name a folder of papers/"


def _line(text: str, where: _Location) -> int:
    """The line of the key at `where`, or else of its table's first line. tomllib keeps no positions."""
    lines = text.split("\n")
    headers = [number for number, line in enumerate(lines) if re.match(r"\s*\[\[\s*claims\s*]]", line)]
    start, end = 0, len(lines)
    match where:
        case ("claims", int(index), *rest) if index < len(headers):
            start, end = [*headers, end][index : index + 2]
            where = (*rest, "")
    key = re.compile(rf"""[\s\["']*{re.escape(str(where[0]))}["']?\s*[=\].]""")
    return 1 + next((number for number in range(start, end) if key.match(lines[number])), start)


def _reading_order(unordered: list[Paper]) -> tuple[list[Paper], list[Paper]]:
    """Each paper after those that it builds on and otherwise by year, and the papers that no such order has."""
    waiting = {paper.slug: paper for paper in sorted(unordered, key=lambda paper: (paper.year, paper.slug))}
    ordered = []
    while ready := next((paper for paper in waiting.values() if waiting.keys().isdisjoint(paper.builds_on)), None):
        ordered.append(waiting.pop(ready.slug))
    return ordered, list(waiting.values())
