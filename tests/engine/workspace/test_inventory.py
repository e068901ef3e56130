import pytest

from paper2kernel import layout, workspace
from paper2kernel.checking import inventory
from paper2kernel.workspace import WorkspaceError

FILE = "papers/demo/paper.toml"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_an_inventory_reads_the_same_however_it_was_saved(folder, encoding, line_end):
    folder.paper("demo", "one", "two")
    folder.edit(FILE, '"A title"', '"""O(n²)\n<b>memory</b>"""')
    folder.write(FILE, (folder.root / FILE).read_text().replace("\n", line_end).encode(encoding))
    paper = inventory.read("demo")
    assert paper.title == "O(n²)\n<b>memory</b>"
    assert [(claim.id, claim.place) for claim in paper.claims] == [("one", "§1"), ("two", "§1")]


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("1805.02867", "1805.02867"),
        (" 1805.02867v2 ", "1805.02867v2"),
        ("arXiv:1805.02867v2 [cs.PF]", "1805.02867v2"),
        ("https://arxiv.org/abs/1805.02867v2", "1805.02867v2"),
        ("http://www.arxiv.org/pdf/1805.02867v2.pdf#page=3", "1805.02867v2"),
        ("arxiv.org/abs/1805.02867/", "1805.02867"),
        ("https://doi.org/10.48550/arXiv.1805.02867", "1805.02867"),
        ("https://arxiv.org/abs/math.NA/0309136v1", "math.NA/0309136v1"),
    ],
)
def test_an_arxiv_id_may_be_typed_in_any_usual_form(folder, typed, meant):
    folder.paper("demo", extra=f'arxiv = "{typed}"\n')
    assert inventory.read("demo").link == f"https://arxiv.org/abs/{meant}"


@pytest.mark.parametrize(
    ("old", "new", "line", "cure"),
    [
        ("title =", "titel =", 2, "did you mean 'title'"),
        ("format = 1", "format = 2\nnovelty = 1", 1, "upgrade paper2kernel"),
        ("format = 1\n", "", 1, "add format = 1"),
        ('["An Author"]', '"An Author"', 3, 'write authors = ["'),
        ("year = 2020", "year = 20", 4, "write year = 2018"),
        ("year = 2020", "year = 2020\narxiv = 1805.02860", 5, "in quotes"),
        ("year = 2020", 'year = 2020\narxiv = "softmax"', 5, "not an arXiv id"),
        ("year = 2020", 'year = 2020\nurl = "javascript:alert(1)"', 5, "begin it with https://"),
        ("year = 2020", 'year = 2020\nbuilds_on = ["otter"]', 5, "did you mean 'other'"),
        ("year = 2020", 'year = 2020\nbuilds_on = ["demo"]', 5, "cannot build on itself"),
        ('"two"', '"one"', 12, "already used on line 7"),
        ('"two"', '"Theorem 2"', 12, "lower-case letters"),
        ('"two"', '"demo.two"', 12, "leave out the paper's slug"),
        ('"two"', '"two"\nsorce = "x"', 13, "did you mean 'source'"),
        ('"two"', '"two"\narxiv = "1805.02867"', 13, "move it above"),
        ('id = "two"\n', "", 11, "this claim has no id"),
        ('"A title"', '""', 2, 'write title = "'),
        ("year = ", "year =\N{NO-BREAK SPACE}", 4, "no-break spaces"),
        ('"A title"', "“A title”", 2, "straight quotes"),
        ('"A title"', r'"\sum"', 2, "'single quotes'"),
    ],
)
def test_a_mistake_is_reported_with_its_line_and_cure(folder, old, new, line, cure):
    folder.paper("other")
    folder.paper("demo", "one", "two")
    folder.edit(FILE, old, new)
    with pytest.raises(WorkspaceError) as raised:
        inventory.read("demo")
    assert any(text.startswith(f"{FILE}:{line}: ") and cure in text for text in str(raised.value).splitlines())


def test_broken_papers_do_not_hide_a_sound_one(folder):
    for slug in ("sound", "Bad-Slug", "engine"):
        folder.paper(slug)
    folder.paper("hen", extra='builds_on = ["egg"]\n')
    folder.paper("egg", extra='builds_on = ["hen"]\n')
    folder.write("papers/latin/paper.toml", 'format = 1\ntitle = "é"'.encode("latin-1"))
    folder.write("papers/empty/notes.txt", "")
    papers, problems = inventory.survey()
    assert [paper.slug for paper in papers] == ["sound"]
    assert "as in 'bad_slug'" in problems["Bad-Slug"]
    assert "reserved" in problems["engine"]
    assert "circle" in problems["hen"]
    assert "paper.toml:2: this is not UTF-8" in problems["latin"]
    assert "is missing" in problems["empty"]
    with pytest.raises(WorkspaceError, match="circle"):
        inventory.papers()


def test_a_paper_comes_after_those_it_builds_on(folder):
    folder.paper("a", extra='builds_on = ["c"]\n')
    folder.paper("b")
    folder.paper("c")
    folder.edit("papers/c/paper.toml", "2020", "2024")
    assert [paper.slug for paper in inventory.papers()] == ["b", "c", "a"]


def test_an_unknown_claim_gets_a_suggestion(folder):
    folder.paper("demo", "merge")
    assert layout.claim_problem("demo.merge") is None
    assert "did you mean 'merge'" in layout.claim_problem("demo.merg")
    assert "did you mean 'demo'" in layout.claim_problem("deno.merge")
    assert "not a full claim id" in layout.claim_problem("merge")


def test_a_workspace_is_found_from_below_but_a_folder_of_pdfs_is_none(folder, tmp_path):
    assert workspace.find(folder.root / "impl") == folder.root
    (tmp_path / "papers" / "to read").mkdir(parents=True)
    assert workspace.find(tmp_path / "papers") is None
