"""The kernels as printed make exactly the loads and stores that the derivation counts."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from paper2kernel.proof import evaluate
from paper2kernel.simulator import trace
from paper2kernel.workspace.derivations.online_softmax import accesses
from paper2kernel.workspace.impl.online_softmax import traced

SIZES = {"rows": st.integers(1, 3), "V": st.integers(1, 200), "block": st.sampled_from([16, 64])}


@pytest.mark.claim("online_softmax.memory_accesses")
@pytest.mark.parametrize(
    ("launcher", "count"), [(traced.safe, accesses.safe), (traced.online, accesses.online)], ids=["safe", "online"]
)
@given(**SIZES)
def test_softmax(launcher, count, rows, V, block, record_property):
    counted = trace(lambda: launcher(rows, V, block))
    assert (counted.elements(), counted.elements("store")) == (rows * evaluate(count, {accesses.V: V}), rows * V)
    record_property("detail", "the kernels' loads and stores, counted")


@pytest.mark.claim("online_softmax.memory_accesses")
@given(**SIZES, K=st.integers(1, 8))
def test_fused_topk(rows, V, block, K):
    K = min(K, V)
    counted = trace(lambda: traced.fused_topk(rows, V, block, K))
    assert counted.elements() == rows * evaluate(accesses.fused_topk, {accesses.V: V, accesses.K: K})
    assert counted.elements("load") == rows * V
    assert counted.launches[0].race() is None
