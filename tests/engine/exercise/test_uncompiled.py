"""The stand-in for Triton, on what a learner may write and our solutions do not.

`graded` compares it with the simulator, here and on every solution, start and mistake of the other test files.
"""

import pytest

from paper2kernel.exercise.catalogue import find
from paper2kernel.exercise.grader import grade
from paper2kernel.exercise.uncompiled.modules import LEFT_OUT, MODULES
from paper2kernel.exercise.verdict import Finding

STORE = "tl.store(Z + i, a * x + y, mask=i < N)"
ALLOCATE = "z = torch.empty_like(x)"
HELPERS = """import math

import numpy as np

SCALE, TWO = 2.0, tl.constexpr(2)


@triton.jit
def both(a, b, SWAP: tl.constexpr = False):
    if SWAP:
        a, b = b, a
    return a, b


@triton.jit
def magnitude(a):
    if a < 0:
        return -a
    return a


@triton.jit
def kernel"""

# Lines before the store, which must leave x and y as they were.
RIGHT = [
    "y = tl.where((i % 2 == 0) | ~(i < 0), y, 0)",
    "y += ((i - 9) // 4 + (9 - i) // 4) + ((i - 9) % 4 + (9 - i) % 4)",  # both round towards zero
    "y += (i << 2 >> 1) - i * TWO + (i ^ i) + (i & 0)",
    "y += i / 2 - 0.5 * i + ((i < 0) + (i < 0))",
    "y, x = both(x, y, SWAP=True)",
    "a = magnitude(a) if a > 0 else -magnitude(a)",
    "if tl.program_id(0) >= tl.num_programs(0):\n    return",
    "if a > 0:\n    b = a\nelif a < -9:\n    b = 0.0\nelse:\n    b = a + 0\na = b",
    "if N > 0 and not a == 0:\n    x, y = y, x\nx, y = y, x",
    "for k in range(4):\n    x, y = y, x",
    "for k in tl.static_range(1, 3):\n    y += tl.sum(tl.zeros((k,), tl.float32))",
    "for k in tl.range(3, 0, -1, num_stages=2):\n    y += k - 2",
    "k = 0\nwhile k < 3:\n    y += k - 1\n    k += 1",
    "HALF: tl.constexpr = BLOCK // 2\ny = y.reshape(2, HALF).T.trans().ravel()",
    "y = tl.sum(tl.where(i[:, None] == i, y[None, :], 0.0), axis=-1)",
    "y = tl.max(tl.broadcast_to(tl.expand_dims(y, 0), (2, BLOCK)), 0, keep_dims=True).min(0)",
    "y += tl.cumsum(i * 0 + 1, 0) - 1 - tl.arange(0, BLOCK) + tl.argmin(i, 0) + tl.argmax(-i, 0)",
    "y += tl.sigmoid(0.0 * i) - 0.5 + tl.sum(tl.softmax(0.0 * i)) - tl.sqrt(tl.abs(-1.0)) + math.log(1)",
    "y += min(N, 0) + max(0, -BLOCK) + tl.clamp(0.0 * i, -1.0, 1.0) + tl.math.exp2(0.0) - 1",
    "y = y.to(tl.float64).to(Z.dtype.element_ty)\nZ += N.to(tl.int64) * 0 if BLOCK < 0 else 0",
    "Z = tl.where(i < 0, Z - 1, Z)",
    "x = tl.load(X + i, mask=i < N) * 0.5 + x * 0.5",  # Triton loads it once
    "unused = tl.load(X + 10000)",  # and this never
    "assert BLOCK > 0\ntl.static_assert(BLOCK % 2 == 0)",
]
REFUSED = [
    "y += tl.sum(tl.arange(0, 3))",
    "y += tl.sum(tl.zeros((BLOCK, 3), tl.float32))",
    "y += tl.sum(tl.zeros((N,), tl.float32))",
    "size = 4\ny += tl.sum(tl.arange(0, size))",
    "y += tl.arange(0, 2 * BLOCK)",
    "y = y[0]",
    "y = y[1:]",
    "y = y[:, None]",
    "y *= SCALE",
    "y = y // 2",
    "y = tl.exp(i)",
    "y = np.exp(y)",
    "y = math.exp(y)",
    "y = abs(y)",
    "y = tl.expp(y)",
    "y = y.mean()",
    "y = tl.sum(y, axis=1)",
    "y = tl.sum(y, dim=0)",
    "y = tl.dot(x, y)",
    "y = tl.trans(y)",
    "y = tl.load(Y + i, other=0.0)",
    "y = tl.load(Y + i / 1, mask=i < N)",
    "y = tl.load(Y * 2)",
    "y = tl.load(X + Y)",
    "y = tl.load(Y + i, mask=i < N & i >= 0)",
    "y = tl.zeros((BLOCK,))",
    "y = float(y)",
    "if N < 0:\n    y = missing",  # a branch that never runs
    "if N < 0:\n    y = 0.0",
    "if N > 0:\n    b = y\ny = b",
    "for k in range(N):\n    b = y\ny = b",
    "for k in range(N):\n    break",
    "for k in range(N):\n    if k > 0:\n        return",
    "for k in range(0):\n    a = y",
    "for k in range(N / 2):\n    pass",
    "for k in i:\n    pass",
    "for k in range(2):\n    BLOCK = 2",
    "tl.static_assert(BLOCK > 4)",
    "y = both(y)",
]
WRONG = {
    "y = (y / 3).to(tl.float16).to(tl.float32) * 3": Finding.WRONG,
    "x = tl.load(X + i - 1, mask=i < N)": Finding.OUT_OF_BOUNDS,
    "tl.store(Z + i * 0, y)": Finding.RACE,
    "tl.atomic_add(Z + i, y, mask=i < N)": Finding.BUDGET,
    "for k in range(0, 2, -N * 2 + tl.program_id(0)):\n    tl.store(Z, 0.0)": Finding.CRASH,
}
LAUNCHERS = {
    "z = torch.zeros(x.size(0), dtype=x.dtype, device=x.device)": Finding.PASSED,
    "z = x.new_ones((1, x.numel(), 2)).transpose(1, 2).permute(2, 0, 1).view(-1)[: len(x)]": Finding.PASSED,
    "z = torch.full_like(x[None].expand(2, -1), 1.0)[1].unsqueeze(0).squeeze(0).to(torch.float32)": Finding.PASSED,
    "z = torch.empty(2 * len(x))[::2]": Finding.OUT_OF_BOUNDS,
    "z = torch.empty_like(x, dtype=torch.int32)": Finding.WRONG,
    "z = torch.empty_like(x); x = x.to(torch.float64)": Finding.RULE,
    "z = torch.empty_like(x); x = x.clone()": Finding.RULE,
    "z = torch.randn(len(x))": Finding.RULE,
    "return torch.add(y, x, alpha=a)": Finding.RULE,
    "return a * x + y": Finding.RULE,
    "z = torch.empty_like(x); z[0] = 1": Finding.RULE,
    "z = torch.empty_like(x); block = 3": Finding.COMPILE,
}


def edits(lines):
    return ("@triton.jit\ndef kernel", HELPERS), (STORE, f"{lines}\n{STORE}".replace("\n", "\n    "))


@pytest.mark.parametrize(
    ("lines", "finding"),
    [*((lines, Finding.PASSED) for lines in RIGHT), *((lines, Finding.COMPILE) for lines in REFUSED), *WRONG.items()],
)
def test_a_kernel_gets_the_verdict_that_it_gets_with_triton(lines, finding, graded):
    verdict = graded("scaled_add", *edits(lines))
    assert verdict.finding == finding, verdict.report


@pytest.mark.parametrize(("line", "finding"), LAUNCHERS.items())
def test_a_launcher_gets_the_verdict_that_it_gets_with_pytorch(line, finding, graded):
    verdict = graded("scaled_add", (ALLOCATE, line))
    assert verdict.finding == finding, verdict.report


@pytest.mark.parametrize(
    ("edit", "says"),
    [
        (edits("y = tl.flip(tl.flip(y))")[1], "`tl.flip`"),
        (edits("y = y.to(tl.bfloat16)")[1], "scaled_add.py:19: y = y.to(tl.bfloat16)"),
        (("import torch", "import torch\nfrom triton.language.extra import libdevice"), "triton.language.extra"),
        (("    return z\n", "    return z\n\ntorch.ones(2) + 1\n"), "PyTorch's `add`"),
    ],
)
def test_what_the_stand_in_lacks_is_not_held_against_the_answer(edit, says, write):
    verdict = grade(find("scaled_add"), write("scaled_add", edit), compiled=False)
    assert verdict.finding == Finding.NOT_RUN and says in verdict.report


def test_an_endless_while_is_stopped(write):
    file = write("scaled_add", *edits("while a != 0:\n    pass"))
    assert grade(find("scaled_add"), file, compiled=False).finding == Finding.ENDLESS


def test_no_name_of_triton_is_taken_for_a_misspelling():
    language = pytest.importorskip("triton.language")
    assert set(language.__all__) <= {*vars(MODULES["triton.language"]), *LEFT_OUT}


def test_the_picture_holds_the_accesses_of_the_smallest_failing_input(graded):
    (launch,) = graded("row_dots", ("i * columns + k", "k")).picture
    assert [tuple(tensor["shape"]) for tensor in launch["tensors"]] == [(2, 1), (2, 1), (2,)]
    second = [(a["kind"], a["tensor"], a["cells"]) for a in launch["accesses"] if a["program"] == (1, 0, 0)]
    assert second == [("load", "A", [(0, 0)]), ("load", "B", [(0, 0)]), ("store", "D", [(0, 1)])]
