"""Whatever a workspace declares as evidence is run, or reported."""

import re

import pytest

from paper2kernel.checking.evidence import promised

HEAD = """
from paper2kernel.proof import Eq, Real, erratum, theorem
from .shared import by_algebra, multiple
c = Real("c")
good = multiple("demo.sound", 2)
"""
SHARED = """
from paper2kernel.proof import Eq, Real, theorem

def by_algebra(proof):
    proof.conclude("Algebra.")

def multiple(claim, k):
    return theorem(claim, Eq(Real("c") + Real("c"), k * Real("c")))(by_algebra)
"""
THEOREM = '@theorem("demo.CLAIM", Eq(c + c, {} * c))\ndef twice(proof): by_algebra(proof)\n'
TEST = '@pytest.mark.claim("demo.CLAIM")\ndef {}():\n    assert pytest\n'
ABSOLUTE_HEAD = HEAD.replace(".shared", "paper2kernel.workspace.derivations.demo.shared")
FAILED, PASSED, NOT_RUN = "failed", "passed", "not run"


def indented(text):
    return "".join(f"    {line}\n" for line in text.splitlines())


DERIVATIONS = {  # claim: a module, and the status of each thing that it declares
    "repeated": (THEOREM.format(3) + THEOREM.format(2), [FAILED, PASSED]),
    "looped": ("for k in (3, 2):\n" + indented(THEOREM.format("k")), [FAILED, PASSED]),
    "listed": ('kept = [theorem("demo.CLAIM", Eq(c + c, k * c))(by_algebra) for k in (2, 3)]', [FAILED, PASSED]),
    "made": ('double, triple = multiple("demo.CLAIM", 2), multiple("demo.CLAIM", 3)', [FAILED, PASSED]),
    "reproved": ('multiple("demo.CLAIM", 2).with_proof(lambda proof: None)', [FAILED, PASSED]),
    "nameless": ('erratum("demo.CLAIM", Eq(c, c), correction=good, description="True.")', [FAILED]),
    "never_called": ("def later():\n" + indented(THEOREM.format(3)), [NOT_RUN]),
    "never_proved": ('theorem("demo.CLAIM", Eq(c, 2 * c))', [NOT_RUN]),
    "misplaced_test": ("import pytest\n" + TEST.format("test_it"), [FAILED]),
}
TESTS = {
    "shadowed": (TEST.format("test_it") * 2, [FAILED, PASSED]),
    "misnamed": (TEST.format("check_it"), [FAILED]),
    "in_a_loop": ("for k in range(3):\n" + indented(TEST.format("test_it")), [FAILED, FAILED, PASSED]),
    "in_a_class": ("class Checks:\n" + indented(TEST.format("test_it")), [FAILED]),
    "nested": ("def test_outer():\n" + indented(TEST.format("test_it")), [NOT_RUN]),
    "aliased": (
        'on = pytest.mark.claim("demo.CLAIM")\n@on\ndef test_a(): assert on\n@on\ndef b(): 1',
        [FAILED, PASSED],
    ),
    "no_tests": ('pytestmark = pytest.mark.claim("demo.CLAIM")\ndef check_it(): 1', [NOT_RUN]),
    "deselected": (TEST.format("test_unwanted"), [NOT_RUN]),
    "empty": ('@pytest.mark.claim("demo.CLAIM")\ndef test_it():\n    "To do."\n    ...', [NOT_RUN]),
    "misplaced_theorem": (ABSOLUTE_HEAD + THEOREM.format(3), [NOT_RUN]),
    # These are sound.
    "factory": ("def make():\n" + indented(TEST.format("inner")) + "    return inner\ntest_it = make()", [PASSED]),
    "whole_module": ('pytestmark = pytest.mark.claim("demo.CLAIM")\ndef test_it(): assert pytest', [PASSED]),
    "inherited": ("from paper2kernel.workspace.tests.demo.laws import Laws\nclass TestIt(Laws): ...", [PASSED]),
    "imported": (TEST.format("test_it") + "import paper2kernel.workspace.tests.demo.test_whole_module", [PASSED]),
}
OTHERS = {
    "inherited": ("tests/demo/laws.py", "class Laws:\n" + indented(TEST.format("test_law").replace("()", "(self)"))),
    "misnamed_file": ("tests/demo/kernel_tests.py", TEST.format("test_it")),
    "loose": ("tests/test_loose.py", TEST.format("test_it")),
}
EXPECTED = {claim: statuses for claim, (_, statuses) in (DERIVATIONS | TESTS).items()}
EXPECTED |= {"misnamed_file": [FAILED], "loose": [NOT_RUN]}
CONFTEST = """
def pytest_collection_modifyitems(items):
    items[:] = [item for item in items if item.name != "test_unwanted"]
"""


@pytest.fixture(scope="module")
def declared(make_folder):
    folder = make_folder()
    folder.paper("demo", *EXPECTED, "sound")
    folder.write("conftest.py", CONFTEST)
    folder.write("derivations/demo/shared.py", SHARED)
    for claim, (text, _) in DERIVATIONS.items():
        folder.write(f"derivations/demo/{claim}.py", HEAD + text.replace("CLAIM", claim))
    tests = [(claim, f"tests/demo/test_{claim}.py", text) for claim, (text, _) in TESTS.items()]
    for claim, file, text in tests + [(claim, *other) for claim, other in OTHERS.items()]:
        folder.write(file, "import pytest\n" + text.replace("CLAIM", claim))
    return folder, folder.check()[1]


@pytest.mark.parametrize("claim", EXPECTED)
def test_each_declaration_has_a_result(declared, claim):
    evidence = declared[1][f"demo.{claim}"]
    assert sorted(item["status"] for item in evidence) == EXPECTED[claim], evidence
    assert all(item["reason"] for item in evidence if item["status"] != PASSED)


def test_a_box_shows_the_result_of_its_own_theorem(declared):
    folder = declared[0]
    folder.write("mkdocs.yml", "site_name: demo\nmarkdown_extensions: [paper2kernel.site.extension]\n")
    folder.write("docs/index.md", "# Demo\n\n@@ theorems demo\n")
    built = folder.run("site")
    assert built.returncode == 0, built.stderr
    html = (folder.root / "site/index.html").read_text()
    boxes = re.findall(r'id="demo\.(made|repeated)\.([^"]+)"><header>.*?p2k-badge[^>]*>([^<]+)', html)
    assert boxes == [
        ("made", "by_algebra", "proved"),
        ("made", "by_algebra[2]", "proved"),
        ("made", "by_algebra[3]", "proof failed"),
        ("repeated", "by_algebra", "proved"),
        ("repeated", "twice", "proof failed"),
        ("repeated", "twice[2]", "proved"),
    ]


def test_a_claim_named_by_a_constant_is_promised_before_any_check(folder):
    file = "tests/demo/test_named.py"
    folder.write(
        file,
        'ONE, TWO = "demo.one", "demo.two"\nTHREE: str = "demo.three"\nAGAIN = "demo.four"\nAGAIN = other()\n'
        'HIDDEN = "demo.five"\n'
        'claim(ONE, kind="kernel")\nclaim(TWO, THREE)\nclaim(AGAIN)\ndef mark(HIDDEN): claim(HIDDEN)\n',
    )
    found = [(each.kind, each.status, each.claims) for each in promised(file)]
    assert found == [("kernel", "not run", ("demo.one",)), ("property", "not run", ("demo.two", "demo.three"))]
