"""What a call costs the host: a tiny one, and a process's first, when Triton has compiled nothing yet."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial

import torch

from paper2kernel import ops, workspace
from paper2kernel.bench.case import Case

from .. import attention, softmax

CLAIMS: list[str] = []

FIRST_CALL = """
import pathlib, sys, time, torch
from paper2kernel import workspace
workspace.activate(pathlib.Path(sys.argv[1]))
from paper2kernel import ops
x = torch.randn(1, 1, 256, 64, dtype=torch.bfloat16, device="cuda")
torch.cuda.synchronize()
start = time.perf_counter()
{call}
torch.cuda.synchronize()
print(time.perf_counter() - start)
"""


def first_call(call: str) -> float:
    with tempfile.TemporaryDirectory() as cache:
        command = [sys.executable, "-c", FIRST_CALL.format(call=call), str(workspace.root())]
        return float(subprocess.check_output(command, env=os.environ | {"TRITON_CACHE_DIR": cache}))


def cases() -> Iterator[Case]:
    functions = {"ours": ops.softmax, "torch.softmax": partial(torch.softmax, dim=-1)}
    tiny = {"call": "tiny", "function": "softmax", "dtype": "bf16", "rows": 8, "V": 64}
    yield softmax.case(tiny, functions, unit="host_seconds")

    contestants = attention.pick("ours", "ours, portable", "cuDNN", "flash backend")
    tiny = {"call": "tiny", "function": "attention", "pass": "forward"}
    yield attention.case(tiny, attention.normal_inputs(1, 1, 256, 64), contestants, unit="host_seconds")

    calls = {
        "softmax": {"ours": "ops.softmax(x)", "torch.softmax": "torch.softmax(x, -1)"},
        "attention": {
            "ours": "ops.flash_attention(x, x, x)",
            "SDPA": "torch.nn.functional.scaled_dot_product_attention(x, x, x)",
        },
    }
    for function, sources in calls.items():  # the tiny cases have checked these results
        timers = {name: partial(first_call, source) for name, source in sources.items()}
        shape = {"call": "first", "function": function}
        yield Case(shape, unit="host_seconds", unchecked=timers, meter=lambda timer: timer(), rounds=1)
