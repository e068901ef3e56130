"""Each bad argument of the recurrences gets an error that names it."""

import pytest
import torch

from paper2kernel import ops

Z = torch.zeros
GOOD = {
    "query": Z(1, 5, 2, 8),
    "key": Z(1, 5, 2, 8),
    "value": Z(1, 5, 4, 6),
    "log_decay": Z(1, 5, 4),
    "beta": Z(1, 5, 4),
}
BAD = [
    ({"query": [1.0]}, TypeError, "query must be a torch.Tensor"),
    ({"query": Z(1, 5, 2, 8).double()}, TypeError, "query must be float32, float16 or bfloat16"),
    ({"query": Z(5, 2, 8)}, ValueError, r"query must have four axes, \(batch, length, heads, width\)"),
    ({"query": Z(1, 5, 2, 257)}, ValueError, "query must be from 1 to 256 wide"),
    ({"value": Z(1, 5, 4, 0)}, ValueError, "value must be from 1 to 256 wide"),
    ({"key": Z(1, 5, 2, 8).half()}, TypeError, "key must have query's dtype"),
    ({"key": Z(1, 5, 1, 8)}, ValueError, "key must have query's shape"),
    ({"key": Z(1, 5, 2, 8, device="meta")}, ValueError, "key must be on"),
    ({"value": Z(1, 4, 5, 6)}, ValueError, "value must have key's batch and length"),
    ({"value": Z(1, 5, 3, 6)}, ValueError, "value's number of heads must be a multiple of key's, 2, not 3"),
    ({"value": Z(1, 5, 0, 6)}, ValueError, "value's number of heads must be a multiple of key's, 2, not 0"),
    ({"log_decay": None}, TypeError, "log_decay must be a torch.Tensor"),
    (
        {"log_decay": Z(1, 5, 4, 8)},
        ValueError,
        r"log_decay must have the shape \(batch, length, heads\), here \(1, 5, 4\)",
    ),
    ({"beta": None}, TypeError, "beta must be a torch.Tensor"),
    ({"beta": Z(1, 5, 2)}, ValueError, "beta must have the shape"),
    ({"initial_state": Z(1, 4, 6, 8)}, ValueError, r"initial_state must have the shape \(batch, heads, K, V\)"),
    ({"initial_state": Z(1, 4, 8, 6, device="meta")}, ValueError, "initial_state must be on"),
    ({"scale": Z(())}, TypeError, "scale must be None or a number"),
    ({"scale": float("nan")}, ValueError, "scale must be finite"),
    ({"return_state": "yes"}, TypeError, "return_state must be True or False"),
]


@pytest.mark.parametrize(("change", "error", "message"), BAD, ids=[message for *_, message in BAD])
def test_the_error_names_the_argument(change, error, message):
    with pytest.raises(error, match=message):
        ops.gated_delta_rule(**GOOD | change)
