"""The smallest counterexamples of the bugs that the exact check passes: their tests' checks, on growing shapes.

As a script it plants one bug and prints the first failure as JSON. It needs a process of its own, in which `ops` and
the tests are first imported after the bug is planted.
"""

import json
import sys
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product

import torch

from .catalogue import BY_NAME, Bug
from .planting import planted

Checks = Iterator[tuple[str, Callable[[], None]]]


def portable_attention() -> Checks:
    from paper2kernel.workspace.oracles.attention_cases import AttentionCase
    from paper2kernel.workspace.tests.flash_attention.test_kernels import assert_equals_reference, forward_only

    def check(case: AttentionCase) -> None:
        assert_equals_reference(*forward_only(case, "portable"))

    for S, d in product(range(1, 9), repeat=2):
        yield f"portable, fp32, L = 1, S = {S}, d = {d}", partial(check, AttentionCase(1, S, d, pattern="normal"))


def online_softmax() -> Checks:
    from paper2kernel.workspace.tests.online_softmax import cases, test_kernels

    check = test_kernels.test_the_online_kernel_equals_the_reference_at_any_block_size.hypothesis.inner_test
    for V in range(1, 9):
        x = torch.arange(V, dtype=torch.float32)[None]
        yield f"online, fp32, x = {x[0].int().tolist()}, block 4", partial(check, cases.Batch(x, x), 4)


def causal_traffic() -> Checks:
    from paper2kernel.simulator import trace
    from paper2kernel.workspace.tests.flash_attention.test_traffic import Bc, Br

    from ..impl.flash_attention import traced

    def check(N: int) -> None:
        needed = sum(min(Bc, N - j) for i in range(0, N, Br) for j in range(0, min(i + Br, N), Bc))
        loaded = trace(lambda: traced.forward(N, 1, Br, Bc, causal=True)).elements("load", "K")
        assert loaded == needed, f"{loaded} elements of K are loaded, but the visible tiles hold {needed}"

    for N in range(1, 97):
        yield f"portable, L = S = {N}, d = 1, {Br} × {Bc} tiles, causal top_left", partial(check, N)


FOR_TEST = {
    "test_the_portable_kernels_equal_the_reference": portable_attention,
    "test_the_online_kernel_equals_the_reference_at_any_block_size": online_softmax,
    "test_a_causal_mask_leaves_hidden_tiles_unread": causal_traffic,
}


def first_failing(bug: Bug) -> dict[str, str]:
    """The first shape that fails, and its report; or nothing."""
    for shape, check in FOR_TEST[str(bug.test).partition("::")[2]]():
        try:
            check()
        except AssertionError as error:
            return {"smallest": shape, "message": str(error)}
    return {}


if __name__ == "__main__":
    with planted(bug := BY_NAME[sys.argv[1]]):
        print(json.dumps(first_failing(bug)))
