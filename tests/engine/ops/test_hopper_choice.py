"""Which inputs FlashAttention-3 accepts, on a pretended Hopper GPU."""

import pytest
import torch
import triton

from paper2kernel.workspace.impl.attention.options import Options
from paper2kernel.workspace.impl.flash_attention_3 import calls
from paper2kernel.workspace.impl.hardware import SIMULATED


@pytest.fixture(autouse=True)
def hopper(monkeypatch):
    monkeypatch.setattr(calls, "hardware", lambda device: SIMULATED._replace(capability=90))
    monkeypatch.setattr(calls, "triton_obstacle", calls.triton_obstacle.__wrapped__)
    monkeypatch.setattr(triton, "__version__", "3.6.0")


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
    ("change", "reason"),
    [
        ({"q": tensor(dtype=torch.float32)}, "float16 or bfloat16"),
        ({"q": tensor(2, 3, 5, 96), "v": tensor(2, 3, 5, 96)}, "width"),
        ({"v": tensor(2, 3, 5, 128)}, "width"),
        ({"k": tensor(2, 3, 0, 64)}, "at least one"),
        ({"q": torch.empty(2**12, 2**11, 5, 64, dtype=torch.bfloat16, device="meta")}, "fewer than"),
        ({"dropout_p": 0.1}, "takes no dropout_p"),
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


def test_other_cards_and_triton_releases_are_refused(monkeypatch):
    x = tensor()
    monkeypatch.setattr(triton, "__version__", "3.60.0")
    assert "Triton 3.6, not 3.60.0" in obstacle(x, x, x, 0.1)
    monkeypatch.setattr(calls, "hardware", lambda device: SIMULATED._replace(capability=100))
    assert "Hopper" in obstacle(x, x, x, 0.1)
