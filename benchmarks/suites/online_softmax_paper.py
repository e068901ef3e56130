"""The online normalizer paper's Figures 1 to 4: safe against online softmax, alone and with top-k, in fp32."""

from collections.abc import Iterator
from functools import partial

from paper2kernel import ops
from paper2kernel.bench.case import Case

from .. import softmax

CLAIMS = ["online_softmax.speed_online", "online_softmax.speed_topk"]


def cases() -> Iterator[Case]:
    safe, online = partial(ops.softmax, kernel="safe"), partial(ops.softmax, kernel="online")
    top = {"ours, fused": partial(ops.softmax_topk, k=5), "ours, safe, then topk": lambda x: safe(x).topk(5)}
    for rows in (4000, 10):
        for V in (100, 1000, 4000, 10_000, 25_000, 100_000):
            shape = {"dtype": "fp32", "rows": rows, "V": V}
            yield softmax.case({"function": "softmax", **shape}, {"ours, online": online, "ours, safe": safe})
            yield softmax.case({"function": "top-k", **shape, "k": 5}, top)
