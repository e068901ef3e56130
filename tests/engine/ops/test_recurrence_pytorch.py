"""The two recurrences under autograd, torch.compile, torch.func and autocast."""

from dataclasses import replace
from functools import partial

import pytest
import torch

from paper2kernel import ops
from paper2kernel.testing import device
from paper2kernel.workspace.oracles.recurrence_cases import RecurrenceCase
from paper2kernel.workspace.tests.linear_attention.floats import checked, ours

CASE = RecurrenceCase(T=9, batch=2, group=2, dtype=torch.bfloat16)
same = partial(torch.testing.assert_close, rtol=0, atol=0)


def inputs(case=CASE):
    x = case.build()
    return [t.to(device()) for t in (x.query, x.key, x.value, x.log_decay, x.beta, x.initial_state)]


def rule(q, k, v, log_decay, beta, state):
    return ops.gated_delta_rule(q, k, v, log_decay, beta, initial_state=state, return_state=True)


def loss(*x):
    o, state = rule(*x)
    return o.float().square().sum() + state.sum()


def test_opcheck():
    arguments = *(x.requires_grad_() for x in inputs()), 0.25
    checks = "test_schema", "test_autograd_registration", "test_faketensor"
    torch.library.opcheck(torch.ops.paper2kernel.recurrence, arguments, test_utils=checks)
    o, state = (x.detach() for x in rule(*arguments[:-1]))
    torch.library.opcheck(torch.ops.paper2kernel.recurrence_backward, (o, state, *inputs(), 0.25), test_utils=checks)


@pytest.mark.parametrize("beta", ["random", None])
def test_one_compiled_graph_serves_every_length(beta):
    torch.compiler.reset()
    compiled = torch.compile(ours, backend="aot_eager", fullgraph=True, dynamic=True)
    checked(replace(CASE, beta=beta), compiled)
    with torch.compiler.set_stance("fail_on_recompile"):
        checked(replace(CASE, T=37, beta=beta), compiled)


def test_vmap_and_per_sample_gradients():
    samples = [inputs(replace(CASE, seed=seed)) for seed in (0, 1)]
    state = samples[0][-1]  # shared
    stacked = [torch.stack(x, dim=1) for x in zip(*samples, strict=True)][:-1]
    for function in (rule, torch.func.grad(loss, argnums=tuple(range(6)))):
        each = zip(*(function(*x[:-1], state) for x in samples), strict=True)
        same(torch.vmap(function, in_dims=(1,) * 5 + (None,))(*stacked, state), tuple(map(torch.stack, each)))


@pytest.mark.parametrize("used", [0, 1], ids=["output", "state"])
def test_a_result_that_is_not_used_has_no_gradient(used):
    x = [t.requires_grad_() for t in inputs()]
    results = rule(*x)
    given = [torch.ones_like(result) * (n == used) for n, result in enumerate(results)]
    same(torch.autograd.grad(results[used], x, given[used], retain_graph=True), torch.autograd.grad(results, x, given))


def test_autocast_casts_query_key_and_value_alone():
    q, k, v, *rest = inputs()
    with torch.autocast(device(), torch.bfloat16):
        results = rule(q.float(), k.float(), v, *rest)
    same(results, rule(q, k, v, *rest))


def test_meta_tensors_give_shapes():
    o, state = rule(*(x.to("meta") for x in inputs()))
    assert (o.shape, o.dtype, state.shape, state.dtype) == ((2, 9, 2, 16), CASE.dtype, (2, 2, 16, 16), torch.float32)


def test_second_derivatives_and_forward_mode_are_refused():
    q, *rest = inputs()
    (dq,) = torch.autograd.grad(loss(q.requires_grad_(), *rest), q, create_graph=True)
    with pytest.raises(RuntimeError, match="double backward"):
        dq.sum().backward()
    with pytest.raises(NotImplementedError, match="forward mode"):
        torch.func.jvp(lambda q: rule(q, *rest), (q,), (q,))


@pytest.mark.gpu
def test_a_decoding_step_in_a_cuda_graph():
    *x, state = inputs(replace(CASE, T=1))
    expected = rule(*x, rule(*x, state)[1])
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        o, new = rule(*x, state)
        state.copy_(new)
    graph.replay()
    graph.replay()
    same((o, state), expected)
