"""Every portable attention kernel compiles for four GPUs, none of them present, within each one's shared memory.

A compilation takes seconds. So each GPU gets the calls that come closest to its limit, and the `deep` profile the rest.
"""

from itertools import product

import pytest
import torch
from hypothesis import settings

from paper2kernel import ops
from paper2kernel.simulator import compile_for
from paper2kernel.workspace.impl.attention.options import Options, Result
from paper2kernel.workspace.impl.attention.problem import describe
from paper2kernel.workspace.impl.attention.visits import with_visits
from paper2kernel.workspace.impl.flash_attention.gradients import sinks_gradient
from paper2kernel.workspace.impl.ring_attention.merge import merge_into
from paper2kernel.workspace.oracles.attention import Attention
from paper2kernel.workspace.oracles.attention_cases import run_attention
from paper2kernel.workspace.tests.engine.ops.attention_variants import FUNCTIONS
from paper2kernel.workspace.tests.engine.ops.cards import CARDS

KERNELS = {"forward", "dq", "dkdv", "algorithm_1", "logsumexp", "summarize", "merge", "split", "combine"}
FOR_OPTIONS = {"bias": {"classify", "list"}, "dropout": {"classify", "list"}, "variants": {"sinks"}}
N = 256  # aligned lengths allow pipelining, which takes the most shared memory

OPTIONS = {
    "plain": dict,
    "causal": lambda: {"is_causal": True},
    "bias": lambda: {"attn_mask": torch.zeros(N, N, requires_grad=True)},
    "dropout": lambda: {"attn_mask": torch.ones(N, N, dtype=torch.bool), "dropout_p": 0.1},
    "variants": lambda: {"window": (100, 0), "softcap": 50.0, "sinks": torch.zeros(2, requires_grad=True)},
}
TIGHTEST = [
    ("sm_80", "bfloat16", 128, "bias"),
    ("sm_89", "float32", 256, "bias"),
    ("sm_90", "bfloat16", 256, "bias"),
    ("sm_90", "bfloat16", 128, "plain"),  # the largest tiles of the tuned table
    ("gfx942", "bfloat16", 128, "dropout"),  # nothing comes near its limit, but its pipeliner has failed on masks
    ("gfx942", "bfloat16", 64, "variants"),  # tanh comes from another library there
]
EVERY = list(product(CARDS, ["bfloat16", "float32"], [64, 128, 256], OPTIONS))


@pytest.mark.parametrize(
    ("target", "dtype", "width", "options"), EVERY if settings.get_current_profile_name() == "deep" else TIGHTEST
)
def test_every_kernel_compiles_and_fits(card, target, dtype, width, options):
    problem = Attention(*torch.zeros(4, 2, 2, N, width, dtype=getattr(torch, dtype)))

    def launch_everything():
        run_attention(FUNCTIONS["portable"], problem, **OPTIONS[options]())
        FUNCTIONS["printed"](problem.Q, problem.K, problem.V, **OPTIONS[options]())
        if options != "variants":
            FUNCTIONS["chunked"](problem.Q, problem.K, problem.V, **OPTIONS[options](), query_chunk_size=N)
        ops.flash_attention(problem.Q, problem.K, problem.V, **OPTIONS[options](), kernel="decoding")
        block = Result(problem.Q, torch.zeros(2, 2, N))
        merge_into(torch.zeros(problem.Q.shape), torch.zeros(2, 2, N), block)  # the ring's own merge_kernel

    compiled = compile_for(target, launch_everything)
    expected = KERNELS - ({"summarize"} if options == "variants" else set()) | FOR_OPTIONS.get(options, set())
    assert {launch.kernel.removesuffix("_kernel") for launch in compiled} == expected
    assert [launch for launch in compiled if launch.shared_memory > card.shared_memory or launch.early_refills] == []


@pytest.mark.parametrize("target", CARDS)
def test_the_small_kernels_for_masks_and_sinks_compile_and_fit(card, target):
    q, rows, mask = torch.zeros(2, 2, N, 16), torch.zeros(2, 2, N), torch.ones(1, 1, N, N, dtype=torch.bool)
    with_blocks = Options(1.0, mask=mask, block_mask=mask[..., :2, :2], window=(100, 0))

    def launch_everything():
        for options, of_queries in [(with_blocks, False), (Options(1.0, mask=mask.bfloat16()), True)]:
            with_visits(q, describe(q, q, options), options, 64, 64, of_queries)
        sinks_gradient(torch.zeros(2), Result(q, rows, residual=rows), rows)

    compiled = compile_for(target, launch_everything)
    assert [launch.kernel for launch in compiled] == ["classify_kernel", "list_kernel"] * 2 + ["sinks_kernel"]
    assert [launch for launch in compiled if launch.shared_memory > card.shared_memory] == []
