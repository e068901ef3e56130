"""`paper2kernel check` and the plugin under it, on workspaces full of mistakes."""

import os
import subprocess
import sys

import pytest

TESTS = """
import pytest
from hypothesis import given, strategies as st

@pytest.mark.claim("demo.holds")
@given(st.floats())
def test_holds(record_property, x):
    record_property("detail", "any float")

@pytest.mark.claim("demo.false")
@given(st.integers())
def test_false(x):
    assert x < 5

@pytest.mark.claim("demo.hold")
def test_misspelt(): ...

@pytest.mark.claim("demo.wrong_kind", kind="proof")
def test_posing_as_a_proof(): ...

@pytest.mark.claim("demo.skipped", kind="kernel")
def test_skipped():
    pytest.skip("not today")

@pytest.mark.xfail
@pytest.mark.claim("demo.expected_to_fail")
def test_expected_to_fail():
    assert False

@pytest.fixture
def leaky():
    yield
    raise RuntimeError("leak")

@pytest.mark.claim("demo.teardown")
def test_teardown(leaky):
    assert leaky is None

@pytest.mark.claim("demo.late_triton")
def test_late_triton():
    import triton.language
"""

OUTCOMES = {  # claim: status, part of the reason
    "holds": ("passed", ""),
    "false": ("failed", "x=5"),
    "wrong_kind": ("failed", 'kind="kernel"'),
    "skipped": ("not run", "not today"),
    "expected_to_fail": ("not run", "expected to fail"),
    "teardown": ("failed", "RuntimeError: leak"),
    "late_triton": ("not run", "needs triton"),
    "triton": ("not run", "needs triton"),
    "skipped_module": ("not run", "later"),
    "unimportable": ("failed", "tests/demo/test_unimportable.py:2: ModuleNotFoundError"),
    "syntax": ("failed", "tests/demo/test_syntax.py:2: SyntaxError"),
    "raises": ("failed", "derivations/demo/raises.py:1: ZeroDivisionError"),
    "exits": ("failed", "derivations/demo/exits.py:1: SystemExit"),
}


def module(claim, top="", body="assert os.sep"):
    return f'import os, pytest\n{top}\n@pytest.mark.claim("{claim}")\ndef test_it():\n    {body}\n'


@pytest.fixture(scope="module")
def troubled(make_folder):
    folder = make_folder()
    folder.paper("demo", *OUTCOMES, "cited")
    folder.write("tests/conftest.py", "import sys\nsys.modules['triton'] = None\nprint('noise')\n")
    folder.write("tests/demo/test_all.py", TESTS)
    for claim, top in [
        ("triton", "import triton"),
        ("skipped_module", "pytest.skip('later', allow_module_level=True)"),
        ("unimportable", "import no_such_package"),
        ("syntax", "def def"),
    ]:
        folder.write(f"tests/demo/test_{claim}.py", module(f"demo.{claim}", top))
    for claim, top in [("raises", "1 / 0"), ("exits", "raise SystemExit")]:
        folder.write(f"derivations/demo/{claim}.py", f'{top}\n@theorem("demo.{claim}")\ndef it(): ...\n')
    for slug in ("sound", "bad_conftest", "bad_toml"):
        folder.paper(slug, "one")
        folder.write(f"tests/{slug}/test_it.py", module(f"{slug}.one"))
    folder.write("tests/bad_conftest/conftest.py", "1 / 0\n")
    folder.edit("papers/bad_toml/paper.toml", "year", "yaer")
    folder.write("derivations/orphan/lemma.py", '@theorem("orphan.one")\ndef it(): ...\n')
    folder.write("tests/soudn/test_it.py", module("sound.one"))
    return folder


@pytest.fixture(scope="module")
def checked(troubled):
    return troubled.check()


@pytest.mark.parametrize("claim", OUTCOMES)
def test_every_outcome_counts_against_its_claim(checked, claim):
    (evidence,) = checked[1][f"demo.{claim}"]
    status, reason = OUTCOMES[claim]
    assert evidence["status"] == status
    assert reason in evidence["reason"]


def test_a_property_says_what_it_tried(checked):
    (evidence,) = checked[1]["demo.holds"]
    assert [evidence[key] for key in ("kind", "examples", "device", "detail")] == ["property", 25, "CPU", "any float"]
    assert checked[1]["demo.cited"] == []


def test_broken_papers_do_not_hide_the_others(checked):
    done, claims = checked
    assert done.returncode == 2
    assert "papers/bad_toml/paper.toml:4: unknown key 'yaer'" in done.stderr
    assert "tests/soudn belongs to no paper" in done.stderr
    assert "derivations/orphan belongs to no paper" in done.stderr
    assert "tests/bad_conftest/conftest.py:1: ZeroDivisionError" in claims["bad_conftest.one"][0]["reason"]
    assert claims["sound.one"][0]["status"] == "passed"


def test_a_failure_exits_1_and_the_summary_names_claim_and_reason(troubled):
    done = troubled.run("check", "demo")
    assert done.returncode == 1
    assert "FAILED demo.false\n  property test_false at tests/demo/test_all.py:9\n" in done.stdout
    assert "tests/demo/test_all.py:14: unknown claim 'demo.hold' (did you mean 'holds'?)" in done.stdout
    assert "tested (25 examples on CPU)" in done.stdout


def test_the_summary_shows_every_reason_and_each_claims_note(make_folder):
    folder = make_folder()
    folder.paper("demo", "one")
    folder.edit("papers/demo/paper.toml", "place =", 'unchecked = "Only [small] sizes."\nplace =')
    cases = '@pytest.mark.parametrize("x", [0, "text", 0.0, False])\n@pytest.mark.claim("demo.one")\n'
    folder.write("tests/demo/test_it.py", f"import pytest\n{cases}def test_it(x):\n    assert 1 / x\n")
    said = folder.run("check").stdout
    assert "ZeroDivisionError" in said and "TypeError" in said and "more for the same reason" in said
    assert "property failed\n      Note: Only [small] sizes.\n" in said


def test_one_paper_is_checked_alone_whatever_pytest_options_are_set(troubled):
    done, claims = troubled.check("papers/sound/", env={**os.environ, "PYTEST_ADDOPTS": "-k nothing"})
    assert done.returncode == 0
    assert {claim: [item["status"] for item in evidence] for claim, evidence in claims.items()} == {
        "sound.one": ["passed"]
    }


@pytest.mark.parametrize("others", [0, 16], ids=["one process", "workers"])
def test_a_test_that_kills_its_process_has_failed(make_folder, others):
    folder = make_folder()
    folder.paper("demo", "dies", "lives")
    folder.write("tests/demo/test_z.py", module("demo.dies", body="os._exit(0)"))
    for number in range(others):
        folder.write(f"tests/demo/test_{number}.py", module("demo.lives"))
    done, claims = folder.check()
    assert done.returncode == 1
    assert "died" in claims["demo.dies"][0]["reason"]
    assert [evidence["status"] for evidence in claims["demo.lives"]] == ["passed"] * others


def test_a_damaged_record_does_not_hide_the_results(make_folder):
    folder = make_folder()
    folder.paper("demo", "one")
    folder.write("benchmarks/records/cut.json", "{")
    done, claims = folder.check()
    assert (done.returncode, claims) == (2, {"demo.one": []})
    assert "cut.json" in done.stderr


def test_pytest_that_cannot_start_is_an_error(make_folder):
    folder = make_folder()
    folder.paper("demo", "one")
    folder.write("tests/demo/test_it.py", module("demo.one"))
    folder.write("tests/conftest.py", "1 / 0\n")
    done = folder.run("check")
    assert done.returncode == 2
    assert "ZeroDivisionError" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["check", "sond", "--json"], "did you mean 'sound'"),
        (["check", "--jsn"], "--jsn"),
        (["site", "--serve", "--out", "x"], "not both"),
    ],
)
def test_wrong_usage_exits_2(troubled, arguments, message):
    done = troubled.run(*arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr


@pytest.mark.parametrize(
    ("program", "heavy"),
    [
        ("import paper2kernel.cli", ["hypothesis", "mkdocs", "numpy", "pydantic", "pytest", "sympy", "torch"]),
        ("import paper2kernel.testing.plugin", ["mkdocs", "pydantic", "torch", "triton", "z3"]),
    ],
)
def test_starting_up_imports_nothing_heavy(program, heavy):
    done = subprocess.run(
        [sys.executable, "-c", f"{program}, sys; print(*sys.modules)"], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert not set(heavy) & set(done.stdout.split())
