"""Which inputs FlashAttention-3 accepts, on a pretended Hopper GPU, and when it warns that it cannot run."""

import warnings

import pytest
import torch
import triton

from paper2kernel import ops
from paper2kernel.workspace.impl.attention.options import Options
from paper2kernel.workspace.impl.flash_attention_3 import calls
from paper2kernel.workspace.impl.hardware import SIMULATED


@pytest.fixture(autouse=True)
def hopper(monkeypatch):
    monkeypatch.setattr(calls, "hardware", lambda device: SIMULATED._replace(capability=90))
    monkeypatch.setattr(calls, "triton_obstacle", calls.triton_obstacle.__wrapped__)
    monkeypatch.setattr(triton, "__version__", "3.6.0")
    remembered = calls.warn_of_an_unsupported_triton, calls._warn
    for function in remembered:
        function.cache_clear()
    yield
    for function in remembered:
        function.cache_clear()


def obstacle(q, k, v, scale, **options):
    return calls.HOPPER.obstacle(q, k, v, Options(scale, **options))


def tensor(*shape, dtype=torch.bfloat16):
    return torch.empty(shape or (2, 3, 5, 64), dtype=dtype)


@pytest.mark.parametrize(
    "x",
    [
        pytest.param(tensor(2, 3, 5, 128, dtype=torch.float16), id="contiguous"),
        pytest.param(tensor(2, 5, 3, 64).transpose(1, 2), id="heads last"),
        pytest.param(tensor(2, 5, 3, 3, 64)[:, :, 1].transpose(1, 2), id="a slice of one projection"),
        pytest.param(tensor().as_strided((1, 1, 5, 64), (3, 0, 64, 1)), id="any stride on an axis of length 1"),
    ],
)
def test_accepted(x):
    assert obstacle(x, x, x, 0.1) is None


@pytest.mark.parametrize(
    ("widths", "arguments"),
    [
        ((8, 8), {}),
        ((96, 96), {}),
        ((64, 128), {}),
        ((192, 128), {"is_causal": True, "causal_alignment": "bottom_right"}),
        ((256, 256), {"window": (3, None), "softcap": 50.0}),
        ((64, 64), {"dropout_p": 0.1}),
        ((64, 64), {"key_lengths": torch.tensor([5, 2]), "sinks": torch.zeros(3)}),
    ],
    ids=str,
)
def test_chosen(widths, arguments):
    """That the results are right is tested in tests/flash_attention_3/test_calls.py."""
    q, v = (tensor(2, 3, 5, width) for width in widths)
    assert ops.attention_kernel(q, q, v, **arguments) == "hopper"


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"q": tensor(dtype=torch.float32)}, "float16 or bfloat16"),
        ({"q": tensor(2, 3, 5, 100)}, "multiples of 8, not 100 and 64"),
        ({"v": tensor(2, 3, 5, 4)}, "multiples of 8, not 64 and 4"),
        ({"v": tensor(2, 3, 5, 0)}, "multiples of 8, not 64 and 0"),
        ({"k": tensor(2, 3, 0, 64)}, "at least one"),
        ({"q": torch.empty(2**12, 2**11, 5, 64, dtype=torch.bfloat16, device="meta")}, "fewer than"),
        ({"query_offsets": torch.empty(2**21, device="meta")}, "fewer than"),  # each sequence may add a tile
        ({"k": tensor(5, 2, 3, 64).permute(1, 2, 0, 3), "key_lengths": torch.tensor([5, 2])}, "whole number of tokens"),
        ({"softcap": 2.0**11}, "soft cap between"),
        ({"softcap": 2.0**-11}, "soft cap between"),
        ({"block_mask": tensor()}, "takes no block_mask"),
        ({"mask": tensor()}, "takes no mask"),
        ({"scale": 0.0}, "positive scale"),
        ({"scale": float("nan")}, "positive scale"),
        ({"q": tensor(2, 3, 64, 64).mT}, "dense rows"),
        ({"k": tensor(2, 3, 5, 72)[..., 1:65]}, "16 bytes"),
        ({"v": tensor(2, 3, 5, 68)[..., :64]}, "16 bytes"),
        ({"k": tensor(1, 3, 5, 64).expand(2, 3, 5, 64)}, "broadcast"),
    ],
)
def test_refused_with_a_reason(change, reason):
    assert reason in obstacle(**{"q": tensor(), "k": tensor(), "v": tensor(), "scale": 0.1} | change)


@pytest.mark.parametrize(("E", "Ev", "taken"), [(128, 128, True), (136, 64, False), (64, 256, False)])
def test_the_backward_pass_takes_dropout_up_to_width_128(E, Ev, taken):
    q, v = tensor(2, 3, 5, E), tensor(2, 3, 5, Ev)
    assert calls.HOPPER_BACKWARD.obstacle(q, q, v, Options(0.1)) is None
    reason = calls.HOPPER_BACKWARD.obstacle(q, q, v, Options(0.1, dropout_p=0.1))
    assert reason == (None if taken else "it takes dropout only up to width 128")


def test_other_cards_and_triton_releases_are_refused(monkeypatch):
    x = tensor()
    monkeypatch.setattr(triton, "__version__", "3.60.0")
    assert "Triton 3.6 and 3.9, not 3.60.0" in obstacle(x, x, x, 0.1)
    monkeypatch.setattr(calls, "hardware", lambda device: SIMULATED._replace(capability=100))
    assert "Hopper" in obstacle(x, x, x, 0.1)


def choices_and_warnings():
    """Of calls with two shapes, in a process with two GPUs."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        chosen = {ops.attention_kernel(x, x, x) for x in (tensor(), tensor(), tensor(1, 1, 9, 128))}
        calls.warn_of_an_unsupported_triton(torch.device("cuda", 1))
    return chosen, [str(warning.message) for warning in caught]


@pytest.mark.parametrize("release", ["3.5.1", "3.7.0", "3.60.0", "4.6.0"])
def test_an_unsupported_triton_gets_one_warning(release, monkeypatch):
    monkeypatch.setattr(triton, "__version__", release)
    chosen, (message,) = choices_and_warnings()
    assert chosen == {"portable"} and "slower" in message and f"Triton 3.6 and 3.9, not {release}" in message
    assert "install one of those releases" in message
    assert choices_and_warnings() == ({"portable"}, [])


@pytest.mark.parametrize("release", ["3.6.0", "3.6.1+git1a2b3c", "3.9.0"])
def test_a_supported_triton_gets_none(release, monkeypatch):
    monkeypatch.setattr(triton, "__version__", release)
    assert choices_and_warnings() == ({"hopper"}, [])


@pytest.mark.parametrize("capability", [0, 80, 89, 100])
def test_no_other_card_gets_the_warning(capability, monkeypatch):
    monkeypatch.setattr(triton, "__version__", "3.7.0")
    monkeypatch.setattr(calls, "hardware", lambda device: SIMULATED._replace(capability=capability))
    assert choices_and_warnings() == ({"portable"}, [])


def test_whoever_asks_for_the_interpreter_or_the_portable_kernel_gets_no_warning(monkeypatch):
    with triton.knobs.runtime.scope():
        triton.knobs.runtime.interpret = True
        assert choices_and_warnings() == ({"portable"}, [])
    calls.warn_of_an_unsupported_triton.cache_clear()
    monkeypatch.setattr(triton, "__version__", "3.7.0")
    with warnings.catch_warnings(action="error"):
        assert ops.attention_kernel(tensor(), tensor(), tensor(), kernel="portable") == "portable"
