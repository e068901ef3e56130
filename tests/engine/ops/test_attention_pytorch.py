"""The attention functions follow PyTorch's conventions for operators."""

from dataclasses import replace
from functools import partial

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.checkpoint import checkpoint

from paper2kernel import ops
from paper2kernel.testing import assert_matches, device
from paper2kernel.workspace.oracles.attention import Attention
from paper2kernel.workspace.oracles.attention_cases import AttentionCase, run_attention
from paper2kernel.workspace.tests.engine.ops.attention_variants import FUNCTIONS, each_function

PLAIN = AttentionCase(L=37, S=75, batch=(2,), heads=3, pattern="normal")
FAST = replace(PLAIN, L=75, E=64, dtype=torch.bfloat16, causal="top_left", layout="heads_last")  # Hopper takes it
LOADED = replace(PLAIN, group=2, Ev=8, mask="learned", mask_shape="matrix", logsumexp=True, layout="heads_last")
DROPOUT = replace(PLAIN, dropout_p=0.3)
CALLS = {"fast": ("auto", FAST), "loaded": ("auto", LOADED), "chunked": ("chunked", PLAIN)}


def each_call(**more):
    calls = CALLS | more
    return pytest.mark.parametrize(("attention", "case"), [(FUNCTIONS[f], c) for f, c in calls.values()], ids=calls)


def forward_and_backward(attention, problem, **arguments):
    """Like `run_attention`, with nothing patched for a compiler or a graph to capture."""
    leaves = {f"d{name}": getattr(problem, name).detach().requires_grad_() for name in "QKV"}
    returned = attention(*leaves.values(), **arguments)
    outputs = returned if isinstance(returned, tuple) else (returned,)
    if problem.B is not None:
        leaves["dB"] = problem.B
    gradients = torch.autograd.grad(outputs, list(leaves.values()), (problem.dO, problem.dL)[: len(outputs)])
    return dict(zip([*"OL"[: len(outputs)], *leaves], [*outputs, *gradients], strict=True))


def packed_call():
    """Two sequences of 30 and 45 tokens: the function, and a problem with a token on each row."""
    torch.manual_seed(0)
    offsets = torch.tensor([0, 30, 75], device=device())
    problem = Attention(*(torch.randn(75, 3, 16, device=device()) for _ in range(4)))
    return lambda Q, K, V: ops.flash_attention_packed(Q, K, V, offsets, offsets, 45, 45, is_causal=True), problem


class OurCalls(TorchDispatchMode):
    """Collects the calls of our registered operators."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        if operator.namespace == "paper2kernel":
            self.calls.append((operator, args))
        return operator(*args, **(kwargs or {}))


def opcheck_both_passes(attention, problem, **arguments):
    with OurCalls() as seen:
        forward_and_backward(attention, problem, **arguments)
    assert len(seen.calls) == 2
    for (operator, args), differentiable in zip(seen.calls, (True, False), strict=True):
        args = [
            X.detach().requires_grad_(differentiable and X.is_floating_point()) if torch.is_tensor(X) else X
            for X in args
        ]
        torch.library.opcheck(operator, tuple(args))


@each_call(sparse=("printed", replace(DROPOUT, block_size=(16, 32))))
def test_opcheck(attention, case):
    problem, arguments = replace(case, batch=(1,)).build() if device() == "cpu" else case.build()
    opcheck_both_passes(attention, problem, **arguments)


def test_opcheck_of_packed_sequences():
    opcheck_both_passes(*packed_call())


def compiled(function, **options):
    """On the CPU, Inductor would need a C++ compiler; everything before it still runs."""
    torch.compiler.reset()
    return torch.compile(function, fullgraph=True, backend="inductor" if device() == "cuda" else "aot_eager", **options)


@each_call()
def test_compiles_to_one_graph(attention, case):
    problem, arguments = case.build()
    problem.assert_within_bounds(forward_and_backward(compiled(attention), problem, **arguments))


def test_compiles_once_for_every_length():
    attention = compiled(lambda Q, K, V: ops.flash_attention(Q, K, V), dynamic=True)
    with torch._dynamo.config.patch(error_on_recompile=True):
        for L, S in [(37, 75), (53, 43)]:
            problem, _ = replace(PLAIN, L=L, S=S).build()
            problem.assert_within_bounds(forward_and_backward(attention, problem))


def test_packed_sequences_compile_to_one_graph():
    attention, problem = packed_call()
    results, eager = (forward_and_backward(function, problem) for function in (compiled(attention), attention))
    assert_matches(tuple(results.values()), tuple(eager.values()))


def assert_one_mask_in_both_passes(problem, results):
    """Σ dO ∘ O and Σ dV ∘ V are both Σ dOᵀ (P ∘ Z) V, the first with the forward Z and the second the backward's."""
    terms = problem.dO.double() * results["O"]
    assert_matches((results["dV"].double() * problem.V).sum(), terms.sum(), terms.abs().sum() * 2**-23)


def test_compiled_dropout_is_fresh_on_each_call_and_replayed_in_backward():
    problem, _ = DROPOUT.build()
    attention = compiled(lambda Q, K, V: ops.flash_attention(Q, K, V, dropout_p=0.3))
    first, second = (forward_and_backward(attention, problem) for _ in range(2))
    assert not torch.equal(first["O"], second["O"])
    assert_one_mask_in_both_passes(problem, second)


@each_function("auto", "chunked")
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_autocast_computes_in_its_dtype_and_returns_gradients_in_the_inputs(attention, dtype):
    problem, _ = replace(PLAIN, dtype=dtype).build()
    mixed = replace(problem, Q=problem.Q.float(), K=problem.K.float())
    results = forward_and_backward(torch.autocast(device(), dtype)(attention), mixed)
    assert [X.dtype for X in results.values()] == [dtype, torch.float32, torch.float32, dtype]
    problem.assert_within_bounds(results)


@each_function("auto", "chunked")
@pytest.mark.parametrize("reentrant", [False, True])
def test_checkpointing_recomputes_with_the_same_dropout(attention, reentrant):
    problem, _ = DROPOUT.build()

    def gradients(function):
        torch.manual_seed(0)
        leaves = [X.detach().requires_grad_() for X in (problem.Q, problem.K, problem.V)]
        function(*leaves).backward(problem.dO)
        return tuple(X.grad for X in leaves)

    layer = partial(attention, dropout_p=0.3)
    assert_matches(gradients(partial(checkpoint, layer, use_reentrant=reentrant)), gradients(layer))


def captured(step):
    """A CUDA graph of `step`, and the tensors that each replay overwrites."""
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        step()  # compiles the kernels
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=side):
        results = step()
    return graph, results


@pytest.mark.gpu
@each_call()
def test_a_cuda_graph_replays_both_passes_on_new_values(attention, case):
    problem, arguments = case.build()
    graph, results = captured(partial(forward_and_backward, attention, problem, **arguments))
    for _ in range(2):
        for X in (problem.Q, problem.K, problem.V, problem.dO):
            X.normal_()
        graph.replay()
        problem.assert_within_bounds(results)


@pytest.mark.gpu
def test_each_replay_of_a_cuda_graph_draws_a_new_dropout_mask():
    problem, arguments = DROPOUT.build()
    graph, results = captured(partial(forward_and_backward, ops.flash_attention, problem, **arguments))
    graph.replay()
    first = results["O"].clone()
    graph.replay()
    assert not torch.equal(first, results["O"])
    assert_one_mask_in_both_passes(problem, results)


@pytest.mark.gpu
def test_a_cuda_graph_of_packed_sequences():
    attention, problem = packed_call()
    graph, results = captured(partial(forward_and_backward, attention, problem))
    problem.Q.normal_()
    graph.replay()
    assert_matches(tuple(results.values()), tuple(forward_and_backward(attention, problem).values()))


@each_function("auto", "chunked")
def test_double_backward_is_a_clear_error(attention):
    problem, _ = PLAIN.build()
    Q = problem.Q.requires_grad_()
    (dQ,) = torch.autograd.grad(attention(Q, problem.K, problem.V), Q, problem.dO, create_graph=True)
    with pytest.raises(RuntimeError, match="does not support double backward"):
        (dQ.square().sum() + Q.sum()).backward()


def test_an_input_changed_before_the_backward_pass_is_an_error():
    problem, _ = PLAIN.build()
    O = ops.flash_attention(problem.Q.requires_grad_(), problem.K, problem.V)
    problem.K.add_(1)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        O.backward(problem.dO)


@each_function("auto", "chunked")
def test_inference_mode_and_meta_tensors(attention):
    with torch.inference_mode():
        problem, _ = PLAIN.build()
        O = attention(problem.Q, problem.K, problem.V)
    assert torch.equal(O, run_attention(attention, PLAIN.build()[0])["O"])
    meta = attention(*(X.to("meta") for X in (problem.Q, problem.K, problem.V)))
    assert (meta.shape, meta.dtype, meta.device.type) == (O.shape, O.dtype, "meta")
