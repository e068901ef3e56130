"""What the grader makes of answers that go wrong in every other way, and of right answers unlike ours."""

import os
import re
import sys
import textwrap

import pytest

from paper2kernel import workspace
from paper2kernel.exercise.child import grade_in_child
from paper2kernel.exercise.verdict import Finding

SOFTMAX = "m = x.max(axis=1, keepdims=True)"
LAUNCH = "kernel[(rows,)](x, y, V, BLOCK=block)"
FINISHED = "paper2kernel.workspace.exercises.solutions"

REJECTED = {
    "unclosed bracket": ("safe_softmax", SOFTMAX, "m = x.max(", Finding.SYNTAX, "safe_softmax.py:16: m = x.max("),
    "stray return": ("safe_softmax", "import numpy as np", "return 1", Finding.SYNTAX, "outside function"),
    "misspelt name": ("safe_softmax", SOFTMAX, "m = X.max()", Finding.CRASH, "safe_softmax.py:16: m = X.max()"),
    "missing import": ("safe_softmax", "import numpy", "import nunpy", Finding.CRASH, "No module named 'nunpy'"),
    "exit": ("safe_softmax", SOFTMAX, "raise SystemExit(0)", Finding.CRASH, "SystemExit"),
    "recursion": ("safe_softmax", SOFTMAX, "m = safe_softmax(x)", Finding.CRASH, "RecursionError"),
    "renamed": ("safe_softmax", "def safe_softmax", "def softmax", Finding.RULE, "looks for `safe_softmax`"),
    "no return": ("safe_softmax", "return e /", "e /", Finding.WRONG, "should give y, but gave None"),
    "not numbers": ("safe_softmax", SOFTMAX, "return 'y'", Finding.WRONG, "should be numbers"),
    "too few results": ("merge_states", "return m, d", "return (d,)", Finding.WRONG, "should give m, d"),
    "print": ("safe_softmax", SOFTMAX, "print('got', x.shape); return x", Finding.WRONG, "printed:\n  got (1, 1)"),
    "too few states": ("online_normalizer", "        yield", "    yield", Finding.WRONG, "once a block"),
    "endless states": ("online_normalizer", "yield m, d", "while True: yield m, d", Finding.WRONG, "not more"),
    "unknown in a kernel": ("scaled_add", "a * x", "b * x", Finding.COMPILE, "b is not defined\n  scaled_add.py:19:"),
    "numpy in a kernel": (
        "row_dots",
        "tl.sum(a * b, axis=0)",
        "(a @ b)",
        Finding.COMPILE,
        "row_dots.py:26: total += (a @ b)\n\nTriton has no `a @ b`: write tl.dot(a, b)",
    ),
    "a power in a kernel": ("scaled_add", "a * x", "x**2", Finding.COMPILE, "write x * x"),
    "a length of 1": ("row_dots", "i * columns", "i * columns.to(tl.int64)", Finding.COMPILE, "argument that is 1"),
    "print in a kernel": ("row_dots", "total += ", 'tl.device_print("k", k); ', Finding.WRONG, "[0 1 2 3]"),
    "a range of any length": ("scaled_add", "arange(0, BLOCK)", "arange(0, N)", Finding.COMPILE, "constexpr"),
    "no grid": ("online_softmax", "kernel[(rows,)]", "kernel", Finding.CRASH, "online_softmax.py:33:"),
    "too few programs": ("row_dots", "[(rows,)]", "[(1,)]", Finding.WRONG, "No program stores D[1]"),
    "in place": ("scaled_add", "torch.empty_like(x)", "x", Finding.WRONG, "writes into its input x"),
    "a whole row": ("online_softmax", "BLOCK=block", "BLOCK=16", Finding.BUDGET, "may hold only 2"),
    "softmax as a method": ("online_softmax", LAUNCH, "y = x.softmax(1)", Finding.RULE, "`softmax`"),
    "softmax as an operator": ("online_softmax", LAUNCH, "y = torch.ops.aten._softmax(x, 1, False)", Finding.RULE, ""),
    "softmax before a kernel": ("online_softmax", "(x, y, V,", "(x.log_softmax(1), y, V,", Finding.RULE, "softmax"),
    "through numpy": ("online_softmax", LAUNCH, "y.numpy()[:] = x.numpy()", Finding.RULE, "`numpy`"),
    "through lists": ("online_softmax", LAUNCH, "x.tolist()", Finding.RULE, "`tolist`"),
    "our kernel": (
        "online_softmax",
        LAUNCH,
        f"from {FINISHED}.online_softmax import kernel; {LAUNCH}",
        Finding.RULE,
        "another file",
    ),
    "a trivial statement": (
        "lazy_division",
        "Eq(Sum(i, 0, n, p[i] * v[i]),",
        "Eq(v_star / s_star,",
        Finding.STATEMENT,
        "asked",
    ),
    "a narrower domain": ("lazy_division", 'Array("v")', 'Array("v", domain="bit")', Finding.STATEMENT, ""),
    "no theorem": ("lazy_division", "@theorem(", "(", Finding.RULE, "no longer a theorem"),
    "citing the solution": (
        "shift_invariance",
        "    proof.equals(exp(-c)",
        f"    from {FINISHED}.shift_invariance import shift_invariance as done\n"
        "    return proof.conclude('It is known.', by=done)\n    proof.equals(exp(-c)",
        Finding.RULE,
        "proved elsewhere",
    ),
}


@pytest.mark.parametrize(("name", "old", "new", "finding", "says"), REJECTED.values(), ids=REJECTED)
def test_a_bad_answer_gets_its_own_message(name, old, new, finding, says, graded):
    verdict = graded(name, (old, new))
    assert verdict.finding == finding, verdict.report
    assert says in verdict.report


def test_a_file_in_another_encoding_is_named_as_such(graded):
    for source in ('"""Σ"""'.encode("utf-16"), '"""é"""'.encode("latin-1")):
        assert "save it as UTF-8" in graded("safe_softmax", source=source).report


def test_an_error_in_a_helper_is_shown_with_its_caller(graded):
    helper = "@triton.jit\ndef scale(a, x):\n    return a * missing\n\n\n@triton.jit\ndef kernel"
    verdict = graded("scaled_add", ("@triton.jit\ndef kernel", helper), ("a * x + y", "scale(a, x) + y"))
    assert verdict.finding == Finding.COMPILE
    assert "tl.store(Z + i, scale(a, x) + y" in verdict.report and "return a * missing" in verdict.report


def test_the_failing_input_is_shrunk_to_one_element_past_a_block(graded):
    report = graded("row_dots", ("total +=", "total =")).report
    assert "A[:, 2:3]" in report and "r r r    r r r    w\n" in report


def test_a_wrong_result_is_reported_before_a_budget(graded):
    edits = ("BLOCK=block", "BLOCK=16"), ('m, d = -float("inf"), 0.0', "m, d = 0.0, 0.0")
    assert graded("online_softmax", *edits).finding == Finding.WRONG


TRIANGLE = """from paper2kernel.proof import triangles
of_nothing = triangles.inverse_is_triangular.at({triangles.a: 0, triangles.n: 0})"""
INVERSE = """from paper2kernel.proof import Matrix, identity, inverse, inverse_laws, tril
right, left = inverse_laws(inverse("T", identity(N) + tril(Matrix("A", N, N), -1)))"""
OTHER_RIGHT_ANSWERS = {
    "windows line ends and a byte order mark": ("scaled_add", ("\n", "\r\n"), ('"""Your first', '\ufeff"""Your first')),
    "an expanded square": (
        "squared_distances",
        ("(difference**2).sum(axis=2)", "(Q**2).sum(1)[:, None] + (K**2).sum(1) - 2 * Q @ K.T"),
    ),
    "a gap left in": ("safe_softmax", (SOFTMAX, f"...\n    {SOFTMAX}")),
    "an output with the strides of x": (
        "add_bias",
        ("Y + i * columns + j", "Y + offsets"),
        ("x.new_empty(rows, columns)", "torch.empty_strided(x.shape, x.stride())"),
    ),
    "base 2, forward": (
        "flash_forward",
        ("s = tau *", "s = tau * 1.4426950408889634 *"),
        ("tl.exp(", "tl.exp2("),
        ("m + tl.log(l)", "m * 0.6931471805599453 + tl.log(l)"),
    ),
    "base 2, backward": (
        "flash_backward",
        ("tl.exp(s - logsumexp)", "tl.exp2(s * 1.44269504 - logsumexp * 1.44269504)"),
    ),
    "a general lemma": (
        "row_term",
        ("\nj, c =", "from paper2kernel.proof.lemmas import swap_sums\nj, c ="),
        ('"Swap the sums."', '"Swap the sums.", by=swap_sums'),
    ),
    "a theorem about triangles": (
        "row_term",
        ("\nj, c =", f"{TRIANGLE}\nj, c ="),
        ("    proof.equals(Sum(j", '    proof.recall(of_nothing, "It does no harm.")\n    proof.equals(Sum(j'),
    ),
    "a law of an inverse": (
        "row_term",
        ("\nO =", f"{INVERSE}\nO ="),
        ("    proof.equals(Sum(j", '    proof.recall(right, "It does no harm.")\n    proof.equals(Sum(j'),
    ),
    "a lemma of one's own": (
        "shift_invariance",
        (
            "@theorem(",
            '@theorem("", Eq(exp(-c) * exp(c), 1))\ndef mine(proof):\n    proof.conclude("Algebra.")\n\n\n@theorem(',
        ),
        ("    proof.equals(exp(-c)", '    proof.recall(mine, "From above.")\n    proof.equals(exp(-c)'),
    ),
}


@pytest.mark.parametrize("answer", OTHER_RIGHT_ANSWERS.values(), ids=OTHER_RIGHT_ANSWERS)
def test_a_right_answer_need_not_be_ours(answer, graded):
    verdict = graded(*answer)
    assert verdict.finding == Finding.PASSED, verdict.report


def test_the_report_in_the_manual_is_the_real_one(graded):
    verdict = graded("flash_forward", ("acc * rescale[:, None]", "acc"))
    page = (workspace.root() / "docs/exercises/index.md").read_text(encoding="utf-8")
    report = f"answers/flash_forward.py: {verdict.finding}\n\n{verdict.report}\n"
    last_digits = re.compile(r"(?<=\.\d{3})\d+")  # they depend on the machine's BLAS
    assert last_digits.sub("", report) in last_digits.sub("", page)


@pytest.mark.parametrize(
    ("body", "finding", "says"),
    [
        ("while True: print(m)", Finding.ENDLESS, "online_normalizer.py:18: while True"),
        ("while True:\n    try: sum(range(99))\n    except BaseException: pass", Finding.ENDLESS, "CPU time"),
        ("import itertools; sum(itertools.repeat(0))", Finding.ENDLESS, "CPU time"),
        ("import os; os.abort()", Finding.CRASH, "ended early (Abort"),
        ("input()", Finding.CRASH, "EOFError"),
        pytest.param(
            "bytes(1 << 33)",
            Finding.CRASH,
            "MemoryError",
            marks=pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit on memory"),
        ),
    ],
)
def test_the_child_process_contains_an_answer(body, finding, says, write):
    line = "    m_new = max(m, x.max())\n"
    file = write("online_normalizer", (line, textwrap.indent(body, "    ") + "\n" + line))
    verdict = grade_in_child("online_normalizer", file, seconds=0.5)
    assert verdict.finding == finding, verdict.report
    assert says in verdict.report


def test_a_kernel_is_graded_within_the_limits_of_the_child_process(write):
    pytest.importorskip("triton")
    verdict = grade_in_child("flash_backward", write("flash_backward"))
    assert verdict.finding == Finding.PASSED, verdict.report


def test_without_triton_a_kernel_is_graded_on_numpy_alone(write, tmp_path, monkeypatch):
    missing = "triton=None, torch=None, ml_dtypes=None, pydantic=None, rich=None, sympy=None, z3=None"
    (tmp_path / "sitecustomize.py").write_text(f"import sys\nsys.modules.update({missing})\n")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    verdict = grade_in_child("flash_backward", write("flash_backward"))
    assert verdict.finding == Finding.PASSED and "Not compiled" in verdict.report, verdict.report
