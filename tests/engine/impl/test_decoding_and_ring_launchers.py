"""What the launchers of Flash-Decoding and Ring Attention decide on the host."""

import pytest
import torch

from paper2kernel.simulator import simulate, trace
from paper2kernel.testing import nan_filled_buffers
from paper2kernel.workspace.impl.attention.options import Options, Result
from paper2kernel.workspace.impl.attention.tiles import Tiles
from paper2kernel.workspace.impl.flash_decoding import kernel
from paper2kernel.workspace.impl.ring_attention import merge, passes, ring


@pytest.mark.parametrize("option", ["block_mask", "query_offsets"])
def test_decoding_refuses_what_it_would_ignore(option):
    x = torch.ones(1, 1, 1, 16)
    with pytest.raises(ValueError, match=f"takes no {option}"):
        kernel.forward(x, x, x, Options(1.0, **{option: x}))


def test_decoding_has_a_program_for_every_query_of_a_group():
    q, kv = torch.ones(1, 3, 5, 2), torch.ones(1, 1, 1, 2)
    with simulate(), nan_filled_buffers():
        assert torch.equal(kernel.forward(q, kv, kv, Options(1.0), Tiles(4, 2)).o, q)


def test_decodings_tile_does_not_grow_with_the_queries():
    q, kv = torch.ones(1, 1, 129, 2), torch.ones(1, 1, 1, 2)
    assert trace(lambda: kernel.forward(q, kv, kv, Options(1.0), splits=1)).launches[0].grid[0] > 1


def test_the_merge_covers_wide_values():
    o, logsumexp = torch.zeros(1, 1, 1, 40), torch.zeros(1, 1, 1)
    with simulate():
        merge.merge_into(o, logsumexp, Result(torch.ones_like(o), logsumexp.clone()))
    assert (o == 0.5).all()


@pytest.mark.parametrize(("L", "S"), [(0, 2), (2, 0)])
def test_the_ring_launches_nothing_for_an_empty_block(L, S):
    def launch(*arguments):
        pytest.fail("a kernel was launched")

    q, kv, alone = torch.ones(1, 1, L, 16), torch.ones(1, 1, S, 16), ring.Ring(0, [S])
    result = passes.forward(q, kv, kv, 1.0, None, alone, launch)
    assert torch.equal(result.logsumexp, torch.full((1, 1, L), -torch.inf))
    assert not any(x.any() for x in (result.o, *passes.backward(q, q, kv, kv, result, 1.0, None, alone, launch)))
