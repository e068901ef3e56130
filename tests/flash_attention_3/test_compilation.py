"""Compile the kernels for Hopper, with no GPU, and read what came out.

A variant takes up to twenty seconds. So the quick profile compiles a few that hold each path once, and `deep` the rest.
"""

import re
from collections import Counter
from typing import NamedTuple

import pytest
import torch
import triton
from hypothesis import settings

from paper2kernel.simulator import compile_for
from paper2kernel.workspace.impl.attention.options import NO_LIMIT, Options, Result
from paper2kernel.workspace.impl.flash_attention_3.calls import TRITON_RELEASES, triton_obstacle
from paper2kernel.workspace.planted.planting import replaced
from paper2kernel.workspace.tests.engine.ops.cards import CARDS

if obstacle := triton_obstacle():
    pytest.skip(obstacle, allow_module_level=True)

from paper2kernel.workspace.impl import hardware
from paper2kernel.workspace.impl.flash_attention_3 import launch, reference, softmax

H100 = CARDS["sm_90"]
REGISTERS = 65_536  # the most that one program may use; a thread gets them eight at a time
RELEASE = TRITON_RELEASES.index(triton.__version__.rpartition(".")[0])
DEEP = settings.get_current_profile_name() == "deep"
N, OFFSETS = 512, torch.tensor([0, 100, 512], dtype=torch.int32)

OPTIONS = {
    "fp16": {},
    "causal": {"causal": "top_left"},
    "cached": {"causal": "bottom_right", "key_lengths": torch.tensor([300])},
    "packed": {"query_offsets": OFFSETS, "key_offsets": OFFSETS, "longest": (412, 412)},
    "window": {"window": (100, NO_LIMIT)},
    "cap": {"softcap": 50.0},
    "sinks": {"sinks": torch.zeros(2)},
    "dropout": {"dropout_p": 0.1, "seed": torch.tensor([1])},
}


class Variant(NamedTuple):
    widths: tuple[int, int]  # of keys and of values
    options: str  # names in OPTIONS
    spills: tuple[int, int]  # bytes for each thread, on each of TRITON_RELEASES: ptxas's, up to a multiple of 32
    quick: bool = False

    def inputs(self):
        dtype = torch.float16 if "fp16" in self.options else torch.bfloat16
        q, v = (torch.empty(1, 2, N, width, dtype=dtype) for width in self.widths)
        chosen = {name: value for word in self.options.split() for name, value in OPTIONS[word].items()}
        return q, q, v, Options(0.1, **chosen)


FORWARD = [
    Variant((64, 64), "fp16", (0, 0), quick=True),
    Variant((128, 128), "causal", (32, 544), quick=True),
    Variant((192, 256), "causal packed window cap sinks", (64, 64), quick=True),
    Variant((64, 64), "causal window sinks", (0, 32)),
    Variant((64, 64), "causal dropout", (0, 32)),
    Variant((72, 72), "", (32, 544)),
    Variant((128, 128), "causal packed fp16", (64, 736)),
    Variant((128, 128), "causal dropout", (736, 1056)),
    Variant((128, 32), "cached cap", (0, 64)),
    Variant((192, 128), "cached", (32, 64)),
    Variant((40, 200), "fp16", (64, 192)),
    Variant((256, 256), "causal", (480, 448)),
    Variant((256, 256), "causal packed window cap sinks dropout", (992, 896)),
]
BACKWARD = [
    Variant((128, 128), "causal fp16", (32, 256), quick=True),
    Variant((64, 64), "causal packed window cap dropout", (416, 704), quick=True),
    Variant((192, 256), "causal packed window cap", (64, 96), quick=True),
    Variant((64, 64), "causal", (32, 32)),
    Variant((72, 32), "cached", (32, 224)),
    Variant((128, 128), "causal dropout", (320, 704)),
    Variant((128, 128), "causal packed window cap", (448, 480)),
    Variant((192, 128), "cached", (0, 0)),
    Variant((40, 200), "fp16", (0, 0)),
    Variant((256, 256), "causal", (32, 0)),
]


def each(variants):
    chosen = [variant for variant in variants if variant.quick or DEEP]
    return pytest.mark.parametrize("variant", chosen, ids=[f"{x.widths} {x.options}" for x in chosen])


@pytest.fixture(autouse=True)
def for_an_h100(monkeypatch, record_property):
    record_property("detail", "compiled for sm_90")
    monkeypatch.setattr(hardware, "SIMULATED", H100)
    hardware.hardware.cache_clear()
    yield
    hardware.hardware.cache_clear()


def loads(kernel):
    """For each descriptor, by the register that holds it, how many instructions load through it."""
    return Counter(re.findall(r"cp\.async\.bulk\.tensor\.\dd\.shared\S* \[%r\d+\], \[(%rd\d+)", kernel.assembly))


def assert_asynchronous(kernel, variant):
    assert kernel.shared_memory <= H100.shared_memory
    (threads,) = re.findall(r"\.reqntid (\d+)", kernel.assembly)
    assert -(-kernel.registers // 8) * 8 * int(threads) <= REGISTERS
    assert ("cp.async.bulk.tensor.5d" in kernel.assembly) == bool(re.search("packed|cached", variant.options))
    for instruction in ("global.shared::cta.bulk_group", "cp.async.bulk.wait_group 0", "wgmma.mma_async", "setmaxnreg"):
        assert instruction in kernel.assembly
    assert "Performance Loss" not in kernel.log  # how ptxas says that it serialised wgmma or ignored setmaxnreg
    assert kernel.spills <= variant.spills[RELEASE]


@pytest.mark.claim("flash_attention_3.asynchrony")
@each(FORWARD)
def test_forward(variant):
    *_, kernel = compile_for("sm_90", lambda: launch.forward(*variant.inputs()))
    assert_asynchronous(kernel, variant)
    assert len(loads(kernel)) == 3 and min(loads(kernel).values()) >= 2  # Q, K and V, in each of the two sweeps
    assert "bar.sync 8" in kernel.assembly and "bar.arrive 9" in kernel.assembly  # the compiler kept the ping-pong


@pytest.mark.claim("flash_attention_3.asynchrony")
@each(BACKWARD)
def test_backward(variant):
    q, k, v, options = variant.inputs()
    compiled = compile_for("sm_90", lambda: launch.backward(v, q, k, v, Result(v, torch.empty(1, 2, N)), options))
    assert all(kernel.shared_memory <= H100.shared_memory for kernel in compiled)
    wide = max(variant.widths) > 128
    (kernel,) = [x for x in compiled if x.kernel == ("wide_backward_kernel" if wide else "backward_kernel")]
    assert_asynchronous(kernel, variant)
    assert len(loads(kernel)) == (4 if wide else 5)  # K, V, Q and dO; and the rows' terms
    assert ("cp.reduce.async.bulk.tensor" in kernel.assembly) != wide  # the sums of dQ


@pytest.mark.claim("flash_attention_3.asynchrony")
@pytest.mark.skipif(not DEEP, reason="it checks the check, under the deep profile")
def test_loads_that_the_compiler_dropped_are_missed():
    """With a negative step that is no constexpr, the producer's loop is empty, and the consumers wait for ever."""
    with replaced("flash_attention_3/forward.py", "BC: gl.constexpr = DESIGN.BC  #", "BC = DESIGN.BC  #"):
        from paper2kernel.workspace.impl.flash_attention_3.launch import forward

        (kernel,) = compile_for("sm_90", lambda: forward(*FORWARD[0].inputs()))
    assert len(loads(kernel)) == 1


@pytest.mark.claim("flash_attention_3.guard")
def test_the_kernel_has_the_references_limits():
    assert (softmax.SMALLEST_SUM.value, softmax.LARGEST_SUM.value) == (reference.SMALLEST_SUM, reference.LARGEST_SUM)
