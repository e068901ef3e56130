"""The gated delta rule agrees with the ones that models use."""

import inspect
import sys
from functools import partial

import pytest
import torch

from paper2kernel.testing import assert_rms_matches, device
from paper2kernel.workspace.oracles.recurrence_cases import RecurrenceCase
from paper2kernel.workspace.tests.linear_attention.floats import ours


def as_ours(rule, query, key, value, log_decay, beta, initial_state=None):
    query, key = (x.repeat_interleave(value.shape[2] // x.shape[2], dim=2) for x in (query, key))
    return rule(query, key, value, log_decay, beta, initial_state=initial_state, output_final_state=True)


@pytest.mark.parametrize("name", ["torch_chunk_gated_delta_rule", "torch_recurrent_gated_delta_rule"])
def test_qwen3_next_in_transformers(name, monkeypatch):
    monkeypatch.setitem(sys.modules, "fla", None)  # or the module would bind fla-core's kernels, for later tests too
    modeling = pytest.importorskip("transformers.models.qwen3_next.modeling_qwen3_next")
    rule = inspect.unwrap(getattr(modeling, name))
    x = RecurrenceCase(T=100, K=32, V=16, key_heads=2, group=2).build()
    results = x.run(ours, device())
    for of, theirs in x.run(partial(as_ours, rule), "cpu").items():
        assert (results[of].cpu() - theirs).norm() < 2e-6 * theirs.norm(), of


@pytest.mark.gpu
def test_fla_core():
    rule = pytest.importorskip("fla.ops.gated_delta_rule").chunk_gated_delta_rule
    x = RecurrenceCase(T=200, K=128, V=128, key_heads=32, dtype=torch.bfloat16).build()
    results = x.run(ours, "cuda")
    for of, theirs in x.run(partial(as_ours, rule), "cuda").items():
        assert (results[of].float() - theirs).norm() < 2 * 2**-7 * theirs.float().norm(), of
        assert_rms_matches(results[of], x.exact[of], theirs, name=of)
