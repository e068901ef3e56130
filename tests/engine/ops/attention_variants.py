"""Every option of the attention functions, and a short list of calls in which each pair of options meets."""

import random
from functools import partial
from itertools import combinations, product
from math import prod

import pytest
import torch

from paper2kernel import ops
from paper2kernel.workspace.oracles.attention_cases import LAYOUTS, MASK_SHAPES, AttentionCase

FUNCTIONS = {
    "auto": ops.flash_attention,
    "portable": partial(ops.flash_attention, kernel="portable"),
    "printed": partial(ops.flash_attention, kernel="printed"),
    "chunked": partial(ops.memory_efficient_attention, query_chunk_size=32, key_chunk_size=48),
}


def each_function(*names):
    """Repeat a test for the named functions; by default, for each forward kernel that runs on any device."""
    names = names or ("portable", "printed", "chunked")
    return pytest.mark.parametrize("attention", [FUNCTIONS[name] for name in names], ids=names)


OPTIONS = {
    "function": list(FUNCTIONS),
    "dtype": [torch.bfloat16, torch.float16, torch.float32],
    "lengths": [(70, 139), (139, 70), (37, 37), (64, 96), (1, 139), (70, 1)],
    "width": [32, 5, 64, 80, 128, 256],
    "value_width": [None, 10, 40],
    "batch": [(2,), (), (1,), (2, 2)],
    "shared_keys": [False, True],
    "heads": [(2, 1), (1, 1), (2, 2), (1, 3)],  # of keys, and query heads for each
    "layout": list(LAYOUTS),
    "scale": [None, 1.5, -0.3],
    "hiding": [None, "top_left", "bottom_right", "bool", "bias", "learned"],
    "mask_shape": list(MASK_SHAPES),
    "dropout_p": [0.0, 0.3],
    "block_size": [None, (16, 32), (64, 48)],
    "key_lengths": [False, True],
    "window": [None, (40, None), (9, 20)],
    "softcap": [None, 3.0],
    "sinks": [False, True],
    "logsumexp": [False, True],
    "deterministic": [False, True],
}
MASKS = ("bool", "bias", "learned")
NOT_CHUNKED = ("block_size", "key_lengths", "window", "softcap", "sinks", "logsumexp", "deterministic")


def effective(choice):
    """The part of a choice of options that can be asked for together, and that has an effect."""
    choice = dict(choice)
    if choice.get("hiding", "bool") not in MASKS:
        choice.pop("mask_shape", None)
    if choice.get("batch") in [(), (1,)] and choice.get("shared_keys"):
        del choice["shared_keys"]
    if choice.get("function") == "chunked":
        for name, value in list(choice.items()):
            if value == "bottom_right" or (name in NOT_CHUNKED and value):
                del choice[name]
        if "hiding" not in choice and len(choice) > 2:
            choice.pop("mask_shape", None)
    return choice


def call_for(choice):
    """The function and the case that a choice of options describes."""
    fields = effective(choice)
    function = FUNCTIONS[fields.pop("function")]
    if fields.pop("deterministic", False):
        function = partial(function, deterministic=True)
    hiding = fields.pop("hiding", None)
    fields["mask" if hiding in MASKS else "causal"] = hiding
    fields["L"], fields["S"] = fields.pop("lengths")
    fields["E"], fields["Ev"] = fields.pop("width"), fields.pop("value_width")
    fields["heads"], fields["group"] = fields.pop("heads")
    return function, AttentionCase(**fields)


def pairs_in(choice):
    """The pairs of options that a call tests. With one key the softmax is constant, so few options show."""
    pairs = set(combinations(effective(choice).items(), 2))
    if choice["lengths"][1] == 1:
        return {pair for pair in pairs if "lengths" in dict(pair)}
    return pairs


def possible_pairs():
    """Every pair of values of two options that one call can have."""
    pairs = (((a, x), (b, y)) for a, b in combinations(OPTIONS, 2) for x, y in product(OPTIONS[a], OPTIONS[b]))
    return [pair for pair in pairs if len(effective(pair)) == 2]


def covering_choices():
    """Greedily, and the same on every run: start from a missing pair, then set each other option to add the most.

    Pairs of options with many values go first, because few calls can have them. Dropout, width 256 and fp32 are the
    slowest to compile. They come last in `OPTIONS`, so they lose ties.
    """
    rng, choices = random.Random(0), []
    wanted = sorted(possible_pairs(), key=lambda pair: -prod(len(OPTIONS[name]) for name, _ in pair))
    missing = set(wanted)
    while missing:
        start = dict(next(pair for pair in wanted if pair in missing))
        choice = {name: start.get(name, values[0]) for name, values in OPTIONS.items()}
        free = [name for name in OPTIONS if name not in start]
        for name in rng.sample(free, len(free)) * 2:
            rivals = [choice | {name: value} for value in OPTIONS[name]]
            choice = max(rivals, key=lambda rival: len(pairs_in(rival) & missing))
        missing -= pairs_in(choice)
        choices.append(choice)
    return choices
