"""One new token against a long cache: 32 query heads over 8 of keys, width 128."""

import dataclasses
from collections.abc import Iterator
from functools import partial

from paper2kernel.bench.case import Case

from .. import attention

CLAIMS = ["flash_decoding.speed"]


def cases() -> Iterator[Case]:
    peers = attention.pick("ours", "ours, portable", "cuDNN", "flash backend")
    contestants = {name: partial(attend, enable_gqa=True) for name, attend in peers.items()}
    for batch, keys in ((1, 131_072), (16, 8192)):
        q = attention.normal_inputs(batch, 32, 1, 128)[0]
        _, k, v = attention.normal_inputs(batch, 8, keys, 128)
        case = attention.case({"pass": "forward", "batch": batch, "keys": keys}, (q, k, v), contestants)
        yield dataclasses.replace(case, work=k.nbytes + v.nbytes)  # decoding is bound by reading the cache
