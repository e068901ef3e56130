"""What docs/reference/ops.md predicts of offsets and of hidden NaNs is what a user sees."""

import pytest
import torch

from paper2kernel import ops
from paper2kernel.testing import device
from paper2kernel.workspace.tests.engine.ops.test_transforms import normal, plain_attention


def both_passes(attention, q, k, v, do, **arguments):
    leaves = [x.detach().requires_grad_() for x in (q, k, v)]
    o = attention(*leaves, **arguments)
    return dict(zip(["O", "dQ", "dK", "dV"], [o, *torch.autograd.grad(o, leaves, do)], strict=True))


def errors(attention, dtype, a, b):
    """Relative RMS errors in units of the dtype's rounding, when keys and values have offsets of a and b."""
    q, k, v, do = normal(4, 1, 1, 64, 64)
    inputs = [x.to(dtype) for x in (q, k + a * normal(64, seed=1), v + b * normal(64, seed=2), do)]
    found, exact = both_passes(attention, *inputs), both_passes(plain_attention, *[x.double() for x in inputs])
    return {name: (found[name] - x).norm() / x.norm() / (torch.finfo(dtype).eps / 2) for name, x in exact.items()}


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16], ids=str)
@pytest.mark.parametrize(("a", "b"), [(0, 0), (50, 0), (0, 50), (10, 10)])
def test_offsets_magnify_the_error_of_16_bit_gradients(dtype, a, b):
    predicted = {"O": 1, "dQ": (1 + a) * (1 + b), "dK": 1 + b, "dV": 1}
    for name, error in errors(ops.flash_attention, dtype, a, b).items():
        assert predicted[name] / 4 < error < predicted[name] * 4, name


def test_subtracting_the_keys_mean_removes_their_share():
    def centred(q, k, v):
        return ops.flash_attention(q, k - k.mean(-2, keepdim=True).detach(), v)

    assert max(errors(centred, torch.bfloat16, 50, 0).values()) < 1


def hiding_key_20(way):
    visible = torch.arange(40, device=device())[None] < 16
    return {
        "bool": {"attn_mask": visible},
        "float": {"attn_mask": visible.float().log()},
        "lengths": {"key_lengths": visible.sum(-1)},
        "blocks": {"block_mask": visible[:, ::16], "block_size": (16, 16)},
        "causal": {"is_causal": True},
    }[way]


@pytest.mark.parametrize("bad", [torch.nan, torch.inf])
@pytest.mark.parametrize(
    ("way", "from_key", "from_value"),
    [
        ("bool", "dQ", "O dQ dK"),
        ("causal", "dQ", "O dQ dK"),
        ("float", "O dQ dK dV", "O dQ dK"),
        ("lengths", "", ""),
        ("blocks", "", ""),
    ],
)
def test_where_a_hidden_nan_goes(way, from_key, from_value, bad):
    for index, reached in enumerate([from_key, from_value]):
        (q, do), kv = normal(2, 1, 1, 20, 8), normal(2, 1, 1, 40, 8, seed=1)
        kv[index, 0, 0, 20, 2] = bad
        results = both_passes(ops.flash_attention, q, *kv, do, **hiding_key_20(way))
        found = {name for name, x in results.items() if x.isnan().any()}
        if (way, index) == ("causal", 0):  # the rows that pad a tile of queries may see the key, and spoil dK and dV
            found -= {"dK", "dV"}
        assert found == set(reached.split())
