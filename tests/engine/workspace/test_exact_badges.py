"""An "exact" badge says what `verify` found, whatever the test made of it."""

import pytest

from paper2kernel import workspace
from paper2kernel.checking import results

pytest.importorskip("triton")

HEAD = """
import numpy as np, pytest, torch, triton, triton.language as tl
from paper2kernel.simulator import verify

@triton.jit
def kernel(X, Y, N: tl.constexpr):
    e = tl.exp(tl.load(X + tl.arange(0, N)))
    tl.store(Y + tl.arange(0, N), e / tl.sum(e, axis=0))

@triton.jit
def doubling(X, Y, N: tl.constexpr):
    tl.store(Y + tl.arange(0, N), 2 * tl.load(X + tl.arange(0, N)))

def launch(x, kernel=doubling):
    y = torch.empty_like(x)
    kernel[(1,)](x, y, x.numel())
    return y

def double(*shape, factor=2, **options):
    return verify(launch, lambda x: factor * x, torch.ones(shape), **options)

def unstable():
    return verify(lambda x: launch(x, kernel), lambda x: np.exp(x) / np.exp(x).sum(), torch.ones(2))

@pytest.fixture(scope="module")
def report():
    return double(8)
"""
EXACT = "exact at these shapes"
CASES = {  # claim: the test's body, and its badge's label and shapes
    "required": ("double(2, 2).require(); double(4).require()", EXACT, ("2×2", "4")),
    "forgotten": ("double(2, factor=3)", "kernel failed", ()),
    "one_of_two": ("double(2); double(4, factor=3)", "kernel not run", ()),
    "no_verifier": ("assert launch", "kernel not run", ()),
    "waived": ('assert unstable().verdicts["equal"].status == "passed"', f"{EXACT}, stable waived", ("2",)),
    "field": ('double(4, mode="field").require()', "tested", ("4",)),
    "both": ('double(8, mode="field").require(); double(2).require()', EXACT, ("2",)),
    "fixture": ("report.require()", EXACT, ("8",)),
    "fixture_again": ("report.require()", EXACT, ("8",)),
}


@pytest.fixture(scope="module")
def checked(make_folder):
    folder = make_folder()
    folder.paper("demo", *CASES)
    tests = (
        f'\n@pytest.mark.claim("demo.{claim}", kind="kernel")\n'
        f"def test_{claim}({'report' * claim.startswith('fixture')}):\n    {body}\n"
        for claim, (body, _, _) in CASES.items()
    )
    folder.write("tests/demo/test_it.py", HEAD + "".join(tests))
    done = folder.run("check")
    with pytest.MonkeyPatch.context() as patches:
        patches.setattr(workspace, "__path__", [str(folder.root)])
        return done, {claim.id: claim.badges for claim in results.load()[0].claims}


@pytest.mark.parametrize("claim", CASES)
def test_the_badge_follows_the_reports(checked, claim):
    (badge,) = checked[1][f"demo.{claim}"]
    assert badge.label == CASES[claim][1]
    assert badge.shapes == CASES[claim][2]


def test_the_summary_gives_the_shapes_and_the_verdict_that_was_let_go(checked):
    done = checked[0]
    assert done.returncode == 1
    assert f"{EXACT} (2×2; 4)" in done.stdout
    assert "`verify` at 2 says: equal failed" in done.stdout and "End the call with `.require()`" in done.stdout
