"""Whatever tiles and plans are fastest, each must be one that its kernel can run, within the limits of its GPU."""

from itertools import product
from types import SimpleNamespace

import pytest
import torch

from paper2kernel.workspace.impl import hardware
from paper2kernel.workspace.impl.attention import tiles as attention
from paper2kernel.workspace.impl.attention.options import Options
from paper2kernel.workspace.impl.flash_decoding.kernel import choose_splits
from paper2kernel.workspace.impl.online_softmax import plans
from paper2kernel.workspace.impl.online_softmax.tiles import as_rows
from paper2kernel.workspace.tests.engine.ops.cards import CARDS

REGISTERS = 32_768  # fp32 elements for one program: half of a multiprocessor's registers
LENGTHS = [1, 3, 1000, 4096, 8192, 16_384, 16_385, 32_768, 32_769, 50_257, 65_536, 128_256, 10**6, 2**31 + 1]
MASK = torch.ones(1, 1, 1, 1, dtype=torch.bool)


@pytest.fixture(params=CARDS)
def card(request, monkeypatch):
    monkeypatch.setattr(attention, "hardware", lambda device: CARDS[request.param])
    return CARDS[request.param]


def assert_launchable(card, warps, *sides):
    assert all(n > 0 and n.bit_count() == 1 for n in (warps, *sides))
    assert warps * (32 if card.capability else 64) <= 1024


def every_layout(inners=(1, 2, 3, 20_000)):
    for count, V, inner, step in product([1, 2, 40, 70_000], LENGTHS, inners, [1, 2]):
        dense = V * inner * step
        for stride in dense, dense + (V - dense) % 8:  # the second keeps in step with dense rows, as peeling needs
            x = torch.empty_strided((count, V, inner), (stride, inner * step, 1), dtype=torch.int8, device="meta")
            yield as_rows(x, 1)[1]


def assert_covers(plan, rows, card, tensors=1):
    (count, V, inner), (tiles, parts) = rows.shape, plan.grid(rows)
    assert_launchable(card, plan.warps, plan.block, plan.rows, plan.lanes, plan.run)
    assert plan.lanes * plan.run <= plan.block and tensors * plan.rows * plan.block <= REGISTERS
    assert tiles == len(range(0, count, plan.rows))
    if plan.path == "split":
        assert plan.part % plan.block == 0 and parts == len(range(0, V, plan.part))
        assert 2 * plan.rows * parts <= REGISTERS  # the second kernel holds the states of all the parts
    else:
        assert parts == 1
        assert plan.path != "on_chip" or plan.block >= V
        assert plan.path != "peeled" or plan.rows == inner == 1


def test_softmax_plans(card):
    for rows in every_layout():
        for element_size in 2, 4:
            assert_covers(plans.plan_softmax(rows, element_size, card), rows, card)
        assert_covers(plans.plan_backward(rows, card), rows, card, tensors=2)


def test_topk_plans(card):
    for rows, k in product(every_layout(inners=[1]), [1, 5, 64]):
        plan = plans.plan_topk(rows, k, card)
        assert_covers(plan, rows, card)
        assert plan.rows == 1 and 3 * plan.grid(rows)[1] * k <= REGISTERS  # an fp32 value and an int64 index each


def every_call():
    choices = [Options(1.0), Options(1.0, "top_left"), Options(1.0, mask=MASK)]
    choices += [Options(1.0, window=(3, 0), softcap=50.0), Options(1.0, dropout_p=0.1, seed=torch.tensor([1]))]
    for dtype, widths, options in product([torch.bfloat16, torch.float32], [1, 17, 64, 65, 128, 256], choices):
        narrow, wide = (torch.empty(1, 1, 1, width, dtype=dtype) for width in (1, widths))
        yield from ((narrow, wide, options), (wide, narrow, options))


@pytest.mark.parametrize("which", ["forward", "dq", "dkdv", "decoding"])
def test_attention_tiles(card, which):
    """The tiles alone must fit in shared memory. `test_attention_targets.py` asks the compiler for the whole sum."""
    for q, v, options in every_call():
        Br, Bc, warps, stages = tiles = attention.choose_tiles(which, q, v, options)
        sizes = attention.launch_options(tiles, q, v, options)
        widths = sizes["WIDTH"], sizes["VALUE_WIDTH"]
        assert_launchable(card, warps, Br, Bc, *widths)
        assert min(Br, Bc, *widths) >= 16 and widths[0] >= q.shape[3] and widths[1] >= v.shape[3]
        held, streamed = {"dq": (2 * Br, 2 * Bc), "dkdv": (2 * Bc, 2 * Br)}.get(which, (Br, 2 * Bc))
        masks_ahead = 0 if options.mask is None else (stages - 1) * Br * Bc
        needed = (held + stages * streamed) * max(widths) * q.element_size() + masks_ahead
        assert stages >= 1 and needed <= card.shared_memory
        assert stages == 1 or card.capability or options.mask is None  # AMD's pipeliner fails on a mask


@pytest.mark.parametrize("block_size", [(16, 128), (128, 32), (48, 64), (64, 192), (128, 128)])
def test_no_tile_straddles_two_blocks_or_meets_the_assemblers_bug_on_hopper(card, block_size):
    for q, v, options in every_call():
        options = options._replace(block_mask=MASK, block_size=block_size)
        sizes = attention.launch_options(attention.Tiles(128, 128), q, v, options)
        Br, Bc, *widths = (sizes[name] for name in ("Br", "Bc", "WIDTH", "VALUE_WIDTH"))
        assert_launchable(card, sizes["num_warps"], Br, Bc, *widths)
        assert block_size[0] % Br == block_size[1] % Bc == 0 and min(Br, Bc) >= 16
        if card.capability == 90 and q.element_size() == 2:
            assert min(widths) >= 64 and (min(Br, Bc) >= 64 or max(Br, Bc) < 64)


def test_decoding_has_at_least_one_split_and_no_more_than_one_tile_holds(card):
    for programs, key_tiles in product([0, 1, 8, 10**6], [0, 1, 9, 10**6]):
        assert 1 <= choose_splits(programs, key_tiles, card.multiprocessors) <= min(max(key_tiles, 1), REGISTERS // 256)


@pytest.mark.parametrize(("hip", "expected"), [(None, (101_376, 128, 89)), ("6.4", (49_152, 128, 0))])
def test_the_limits_come_from_the_devices_properties(monkeypatch, hip, expected):
    memory = {"shared_memory_per_block": 49_152, "shared_memory_per_block_optin": 101_376}
    properties = SimpleNamespace(**memory, multi_processor_count=128, major=8, minor=9)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda device: properties)
    monkeypatch.setattr(torch.version, "hip", hip)
    uncached = hardware.hardware.__wrapped__
    assert uncached(torch.device("cuda")) == expected
    assert uncached(torch.device("cpu")) == hardware.SIMULATED
