"""Widths, strides, dtypes and empty axes of the two recurrences, on the tiles that Hopper gets and on the others."""

from dataclasses import fields, replace

import pytest
import torch

from paper2kernel import ops
from paper2kernel.testing import device
from paper2kernel.workspace.impl.hardware import hardware
from paper2kernel.workspace.impl.recurrence import tiles
from paper2kernel.workspace.oracles.recurrence_cases import RecurrenceCase
from paper2kernel.workspace.oracles.recurrences import Recurrence
from paper2kernel.workspace.tests.engine.ops.cards import CARDS
from paper2kernel.workspace.tests.linear_attention.floats import HARD, assert_close_as_a_whole, checked, ours

MODEL = RecurrenceCase(T=200, K=128, V=128, dtype=torch.bfloat16)
CASES = {
    "Qwen3-Next": replace(MODEL, group=2),
    "Mamba-2": replace(MODEL, V=64, group=2, beta=None, state=False),
    "fp16": replace(MODEL, T=130, K=64, V=64, batch=2, dtype=torch.float16, state=False),
    "odd widths": replace(MODEL, T=67, K=100, V=71),
    "many heads": replace(MODEL, T=130, key_heads=3),
    "wide values": replace(MODEL, T=130, V=200, key_heads=3),
    "wide values, no β": replace(MODEL, T=130, K=64, V=256, beta=None),
    "fp32": replace(MODEL, T=70, dtype=torch.float32),
    "widest": replace(MODEL, T=40, K=256, V=256),
    "narrowest": RecurrenceCase(T=33, K=1, V=1),
}


@pytest.fixture
def hoppers_tiles(monkeypatch):
    """Without a GPU, the simulator runs the tiles that Hopper would. Three heads count as enough to fill the card."""
    card = CARDS["sm_90"] if device() == "cpu" else hardware(torch.device(device()))
    monkeypatch.setattr(tiles, "hardware", lambda _: card._replace(multiprocessors=4))


@pytest.mark.parametrize("name", CASES)
def test_widths_and_dtypes(name, hoppers_tiles):
    checked(CASES[name])


@pytest.mark.parametrize("name", HARD)
def test_hard_inputs_at_a_models_widths(name, hoppers_tiles):
    assert_close_as_a_whole(*checked(replace(CASES["Qwen3-Next"], T=130, beta="one", **HARD[name])))


def test_the_initial_states_gradient_is_not_rounded_to_the_inputs_dtype():
    x = replace(MODEL, K=16, V=16, beta=None).build()
    exact = x.exact["initial_state"]
    assert (x.run(ours, device())["initial_state"].cpu() - exact).norm() < 2**-15 * exact.norm()


def test_any_strides_give_the_same_results():
    def time_innermost(x):  # as a convolution over the tokens leaves them
        return x.movedim(1, -1).contiguous().movedim(-1, 1)

    x = RecurrenceCase(T=40, batch=2, key_heads=2, dtype=torch.bfloat16).build()
    moved = Recurrence(*(time_innermost(getattr(x, field.name)) for field in fields(x)))
    x.assert_within_bounds(moved.run(ours, device()))


@pytest.mark.parametrize("sizes", [{"T": 0}, {"batch": 0}, {"key_heads": 0}], ids=str)
def test_with_no_tokens_the_state_passes_through(sizes):
    x = RecurrenceCase(**sizes).build()
    results = x.run(ours, device())
    assert results["output"].shape == x.value.shape
    assert torch.equal(results["state"].cpu(), x.initial_state)
    assert torch.equal(results["initial_state"].cpu(), x.d_state)


def test_no_decay_is_a_log_decay_of_zero_and_the_scale_multiplies_the_output():
    x = RecurrenceCase(T=40, K=16, beta=None, decay="none", state=False).build()
    o = ops.linear_attention(*(t.to(device()) for t in (x.query, x.key, x.value)), scale=-0.5)
    x.assert_within_bounds({"output": o / -2})  # the default scale is 1/4


@pytest.mark.gpu
@pytest.mark.parametrize("name", CASES)
def test_calls_repeat_bit_for_bit(name):
    x = replace(CASES[name], T=4100, batch=4, key_heads=16).build()
    first = x.run(ours, "cuda")
    for _ in range(3):
        torch.testing.assert_close(x.run(ours, "cuda"), first, rtol=0, atol=0)


@pytest.mark.gpu
def test_offsets_past_32_bits():
    if torch.cuda.mem_get_info()[0] < 2**35:
        pytest.skip("needs 32 GiB of GPU memory")
    x = replace(MODEL, T=128, key_heads=32, decay="zero", state=False).build()
    x.log_decay[:, 0] = -torch.inf  # so each repetition starts afresh
    short = [t.cuda() for t in (x.query, x.key, x.value, x.log_decay, x.beta)]
    long = [t.repeat(1, 4100, *[1] * (t.dim() - 2)) for t in short]
    assert long[0].numel() > 2**31
    assert torch.equal(ops.gated_delta_rule(*long)[:, -128:], ops.gated_delta_rule(*short))
