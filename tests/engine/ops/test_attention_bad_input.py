"""Bad input is refused before any launch, with the argument's name and what would be right."""

import math

import pytest
import torch
from torch.nn.attention.bias import causal_lower_right

from paper2kernel import ops
from paper2kernel.simulator import trace

Q, K = torch.zeros(2, 4, 5, 8), torch.zeros(2, 4, 7, 8)
MASK = torch.ones(5, 7, dtype=torch.bool)

SHARED = [
    ({"query": Q.numpy()}, TypeError, "query must be a torch.Tensor"),
    ({"query": Q.double(), "key": K.double(), "value": K.double()}, TypeError, "query must be float32, float16 or bf"),
    ({"value": K.long()}, TypeError, "value must be float32, float16 or bfloat16"),
    ({"key": K.half()}, TypeError, "key must have query's dtype, torch.float32"),
    ({"key": K.to("meta")}, ValueError, "key must be on query's device, cpu"),
    ({"key": K.to_sparse()}, TypeError, "key must be an ordinary dense tensor"),
    ({"query": Q[0, 0, 0]}, ValueError, "query must have at least two axes"),
    ({"key": K[..., :4]}, ValueError, "key must be as wide as query, 8"),
    ({"value": K[..., :6, :]}, ValueError, "value must be as long as key, 7"),
    ({"query": torch.zeros(5, 257), "key": torch.zeros(7, 257)}, ValueError, "query must be at most 256 wide"),
    ({"value": torch.zeros(7, 257)}, ValueError, "value must be at most 256 wide"),
    ({"key": torch.zeros(3, 4, 7, 8)}, ValueError, "key and value must have leading axes that broadcast"),
    ({"key": K[:, :2], "value": K[:, :2]}, ValueError, "pass enable_gqa=True"),
    ({"key": K[:, :3], "value": K[:, :3], "enable_gqa": True}, ValueError, "key's number of heads must divide .* 4"),
    ({"attn_mask": MASK, "is_causal": True}, ValueError, "attn_mask must be None when is_causal"),
    ({"attn_mask": MASK.T}, ValueError, r"attn_mask must broadcast to \(2, 4, 5, 7\)"),
    ({"attn_mask": MASK.expand(3, 2, 4, 5, 7)}, ValueError, "attn_mask must broadcast to"),
    ({"attn_mask": MASK.long()}, TypeError, "attn_mask must be bool, float32"),
    ({"attn_mask": MASK.double()}, TypeError, "attn_mask must be bool, float32"),
    ({"attn_mask": MASK.tolist()}, TypeError, "attn_mask must be a torch.Tensor"),
    ({"attn_mask": MASK.to("meta")}, ValueError, "attn_mask must be on query's device"),
    ({"attn_mask": MASK.to_sparse()}, TypeError, "attn_mask must be an ordinary dense tensor"),
    ({"attn_mask": causal_lower_right(5, 9)}, ValueError, r"causal bias for the lengths \(5, 7\), not \(5, 9\)"),
    ({"attn_mask": causal_lower_right(5, 7), "is_causal": True}, ValueError, "takes the place of is_causal"),
    ({"dropout_p": -0.1}, ValueError, "dropout_p must be between 0 and 1"),
    ({"dropout_p": 1.1}, ValueError, "dropout_p must be between 0 and 1"),
    ({"dropout_p": math.nan}, ValueError, "dropout_p must be between 0 and 1"),
    ({"dropout_p": None}, TypeError, "dropout_p must be a Python number"),
    ({"scale": math.inf}, ValueError, "scale must be finite"),
    ({"scale": math.nan}, ValueError, "scale must be finite"),
    ({"scale": torch.ones(())}, TypeError, "scale must be a Python number"),
    ({"is_causal": MASK}, TypeError, "is_causal must be True or False"),
]
FLASH = [
    ({"kernel": "fastest"}, ValueError, "kernel must be one of .*'portable'"),
    ({"kernel": "hopper"}, ValueError, "kernel='hopper' cannot run this call.*'portable'"),
    ({"is_causal": True, "causal_alignment": "left"}, ValueError, "causal_alignment must be one of .*'bottom_right'"),
    ({"causal_alignment": "bottom_right"}, ValueError, "causal_alignment.* needs is_causal=True"),
    ({"attn_mask": causal_lower_right(5, 7), "key_lengths": torch.tensor([7, 6])}, ValueError, "with key_lengths"),
    ({"key_lengths": torch.tensor([7, 6]).to_sparse()}, TypeError, "key_lengths must be an ordinary dense tensor"),
    ({"block_mask": causal_lower_right(1, 1)}, TypeError, "block_mask must be an ordinary dense tensor"),
    ({"block_mask": MASK}, ValueError, r"block_mask must broadcast to \(2, 4, 1, 1\)"),
    ({"block_mask": torch.ones(1, 1)}, TypeError, "block_mask must be bool"),
    ({"block_mask": MASK[:1, :1], "block_size": (16, 24)}, ValueError, "block_size must be .* multiples of 16"),
    ({"block_mask": MASK[:1, :1], "block_size": 16}, ValueError, r"block_size must be \(queries, keys\)"),
]
VARIANTS = [  # of `flash_attention` and `flash_attention_packed`
    ({"window": 3}, TypeError, r"window must be \(left, right\)"),
    ({"window": (3,)}, TypeError, r"window must be \(left, right\)"),
    ({"window": (3, 0, 0)}, TypeError, r"window must be \(left, right\)"),
    ({"window": torch.tensor([3, 0])}, TypeError, r"window must be \(left, right\)"),
    ({"window": (-1, -1)}, ValueError, r"window \(None lifts one\) must be at least 0, not -1"),
    ({"window": (None, -2)}, ValueError, "window .* must be at least 0, not -2"),
    ({"window": (3.0, 0)}, TypeError, "window .* must be an int, not float"),
    ({"window": (math.inf, 0)}, TypeError, r"window \(None lifts one\) must be an int"),
    ({"window": (True, 0)}, TypeError, "window .* must be an int, not bool"),
    ({"window": (3, 0), "causal_alignment": "left"}, ValueError, "causal_alignment must be one of"),
    ({"softcap": 0.0}, ValueError, "softcap must be from .* or None for no cap, not 0.0"),
    ({"softcap": -50.0}, ValueError, "softcap must be from 1e-18 to 1e18"),
    ({"softcap": math.inf}, ValueError, "softcap must be from 1e-18 to 1e18"),
    ({"softcap": math.nan}, ValueError, "softcap must be from 1e-18 to 1e18"),
    ({"softcap": "50"}, TypeError, "softcap must be a Python number, not str"),
    ({"softcap": torch.tensor(50.0)}, TypeError, "softcap must be a Python number, not Tensor"),
    ({"sinks": [0.0] * 4}, TypeError, "sinks must be a float32, float16 or bfloat16 tensor"),
    ({"sinks": torch.zeros(4).long()}, TypeError, "sinks must be a float32, .* not torch.int64"),
    ({"sinks": torch.zeros(4).double()}, TypeError, "sinks must be a float32, .* not torch.float64"),
    ({"sinks": torch.zeros(4, device="meta")}, ValueError, "sinks must be on query's device"),
    ({"sinks": torch.zeros(4).to_sparse()}, TypeError, "sinks must be an ordinary dense tensor"),
    ({"sinks": torch.zeros(())}, ValueError, r"sinks must have a logit for each query head, \(4,\), not \(\)"),
    ({"sinks": torch.zeros(2)}, ValueError, r"sinks must have a logit for each query head, \(4,\), not \(2,\)"),
    ({"sinks": torch.zeros(2, 4)}, ValueError, r"sinks must have a logit for each query head, \(4,\), not \(2, 4\)"),
]
CHUNKED = [
    ({"query_chunk_size": 0}, ValueError, "query_chunk_size must be at least 1"),
    ({"key_chunk_size": -4}, ValueError, "key_chunk_size must be at least 1"),
    ({"key_chunk_size": 16.0}, TypeError, "key_chunk_size must be an int"),
]
PACKED = [
    ({"query": Q}, ValueError, "query must have three axes"),
    ({"query_offsets": [0, 2, 5]}, TypeError, "query_offsets must be an int32 or int64 tensor"),
    ({"key_offsets": torch.tensor([0.0, 3, 7])}, TypeError, "key_offsets must be an int32 or int64 tensor"),
    ({"key_offsets": torch.tensor([0, 3, 7]).to_sparse()}, TypeError, "key_offsets must be an ordinary dense tensor"),
    ({"key_offsets": torch.tensor([[0, 3, 7]])}, ValueError, "key_offsets must have one axis"),
    ({"key_offsets": torch.tensor([0, 7])}, ValueError, "key_offsets must be as long as query_offsets, 3"),
    ({"key_offsets": torch.tensor([0, 3, 7], device="meta")}, ValueError, "key_offsets must be on query's device"),
    ({"query_offsets": torch.tensor([1, 2, 5])}, ValueError, "query_offsets must rise from 0 to .* 5"),
    ({"query_offsets": torch.tensor([0, 2, 4])}, ValueError, "query_offsets must rise from 0 to .* 5"),
    ({"key_offsets": torch.tensor([0, 3, 9])}, ValueError, "key_offsets must rise from 0 to .* 7"),
    ({"key_offsets": torch.tensor([0, 9, 7])}, ValueError, "key_offsets must rise from 0 to .* 7"),
    ({"max_query_length": 2}, ValueError, "max_query_length must be at least 3"),
    ({"max_key_length": torch.tensor(4)}, TypeError, "max_key_length must be an int"),
]


def each(table):
    return pytest.mark.parametrize(("changes", "error", "message"), table, ids=[", ".join(row[0]) for row in table])


def assert_refused(function, arguments, error, message):
    def call():
        with pytest.raises(error, match=message):
            function(**arguments)

    assert trace(call).launches == []


@each(SHARED + FLASH + VARIANTS)
def test_flash_attention(changes, error, message):
    for function in (ops.flash_attention, ops.attention_kernel):
        assert_refused(function, {"query": Q, "key": K, "value": K} | changes, error, message)


@each(SHARED + CHUNKED)
def test_memory_efficient_attention(changes, error, message):
    assert_refused(ops.memory_efficient_attention, {"query": Q, "key": K, "value": K} | changes, error, message)


@each(PACKED + VARIANTS)
def test_flash_attention_packed(changes, error, message):
    tensors = {"query": torch.zeros(5, 4, 8), "key": torch.zeros(7, 4, 8), "value": torch.zeros(7, 4, 8)}
    offsets = {"query_offsets": torch.tensor([0, 2, 5]), "key_offsets": torch.tensor([0, 3, 7])}
    good = tensors | offsets | {"max_query_length": 3, "max_key_length": 4}
    assert_refused(ops.flash_attention_packed, good | changes, error, message)
