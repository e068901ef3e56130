"""Code written for a GPU runs unmodified, its faults are reported with their lines, and nothing stays patched."""

import math

import pytest
import torch
import triton
import triton.language as tl
import triton.testing

from paper2kernel.simulator import OutOfBounds, Unsupported, simulated_gpu

pytestmark = pytest.mark.skipif(torch.cuda.is_available(), reason="a real GPU would hide a query that is not answered")


@pytest.fixture
def gpu():
    with simulated_gpu() as findings:
        yield findings


@triton.jit
def run(X, Y, n, BODY: tl.constexpr):
    BODY(X, Y, n, tl.program_id(0), tl.arange(0, 8))


@triton.jit
def copy(X, Y, n, pid, i):
    tl.store(Y + pid * 8 + i, tl.load(X + pid * 8 + i, mask=pid * 8 + i < n), mask=pid * 8 + i < n)


@triton.jit
def unmasked(X, Y, n, pid, i):
    tl.store(Y + i, tl.load(X + i), mask=i < n)


@triton.jit
def masked_sum(X, Y, n, pid, i):
    x = tl.load(X + i, mask=i < n)
    tl.store(Y, tl.sum(x))


@triton.jit
def masked_maximum(X, Y, n, pid, i):
    x = tl.load(X + i, mask=i < n)
    tl.store(Y, tl.max(x))


@triton.jit
def masked_index(X, Y, n, pid, i):
    j = tl.load(X.to(tl.pointer_type(tl.int32)) + i, mask=i < 0)
    tl.store(Y + j, 1.0, mask=i == 0)


@triton.jit
def masked_and_discarded(X, Y, n, pid, i):
    tl.store(Y, tl.sum(tl.where(i < n, tl.load(X + i, mask=i < n), 0)))


@triton.jit
def accumulate(X, Y, n, pid, i):
    tl.atomic_add(Y + i, tl.load(X + i, mask=i < n), mask=i < n)


@triton.jit
def read_and_discard(X, Y, n, pid, i):
    old = tl.load(Y + i, mask=i < n, other=0)
    tl.store(Y + i, tl.where(i < n, 1.0, old), mask=i < n)


@triton.jit
def increment(X, Y, n, pid, i):
    tl.store(Y, tl.load(Y) + 1)


@triton.jit
def own_number(X, Y, n, pid, i):
    tl.store(Y, pid)


@triton.jit
def same_number(X, Y, n, pid, i):
    tl.store(Y, 1.0)


@triton.jit
def neighbour(X, Y, n, pid, i):
    tl.store(Y + pid + 1, tl.load(X + pid) + 1)


@triton.jit
def colliding(X, Y, n, pid, i):
    tl.store(Y + i // 2, i)


@triton.jit
def locked(X, Y, n, pid, i):
    lock = X.to(tl.pointer_type(tl.int32))
    while tl.atomic_cas(lock, 0, 1) == 1:
        pass
    tl.store(Y, tl.load(Y) + 1)
    tl.atomic_xchg(lock, 0)


@triton.jit
def assuming(X, Y, n, pid, i):
    tl.assume(n > 5)
    tl.store(Y, n)


@triton.jit
def looping(X, Y, n, pid, i):
    for _ in range(n):
        tl.store(Y, 1.0)


@pytest.mark.parametrize(
    ("body", "programs", "make", "kind", "line"),
    [
        (masked_sum, 1, torch.zeros, "masked lanes", "x = tl.load"),
        (masked_maximum, 1, torch.zeros, "masked lanes", "x = tl.load"),
        (masked_index, 1, torch.zeros, "masked lanes", "j = tl.load"),
        (accumulate, 2, torch.empty, "unwritten memory", "tl.atomic_add"),
        (increment, 1, torch.empty, "unwritten memory", "tl.load(Y)"),
        (increment, 2, torch.zeros, "race", "tl.load(Y)"),
        (own_number, 2, torch.zeros, "race", "tl.store(Y, pid)"),
        (colliding, 1, torch.zeros, "race", "i // 2"),
        (assuming, 1, torch.zeros, "false hint", "tl.assume"),
        (copy, 1, torch.empty, None, None),
        (masked_and_discarded, 1, torch.empty, None, None),
        (read_and_discard, 1, torch.empty, None, None),
        (accumulate, 2, torch.zeros, None, None),
        (same_number, 2, torch.zeros, None, None),
    ],
    ids=lambda x: getattr(x, "__name__", None),
)
def test_a_fault_is_reported_with_its_line_and_what_does_no_harm_is_not(gpu, body, programs, make, kind, line):
    run[(programs,)](torch.ones(5, device="cuda"), make(5, device="cuda"), 5, body)
    assert [fault.kind for fault in gpu.faults] == [kind] * bool(kind)
    assert all(line in fault.location.text and line in str(gpu) for fault in gpu.faults)


def test_looking_for_faults_leaves_the_results_of_one_run(gpu):
    y = torch.ones(5, device="cuda")
    run[(3,)](torch.arange(5.0, device="cuda"), y, 5, accumulate)
    assert y.tolist() == [1, 4, 7, 10, 13]


def test_an_access_out_of_bounds_is_reported_even_if_the_script_catches_it(gpu):
    with pytest.raises(OutOfBounds):
        run[(1,)](torch.ones(5).cuda(), torch.ones(5).to("cuda"), 5, unmasked)
    assert [(fault.kind, fault.location.text[:8]) for fault in gpu.faults] == [("out of bounds", "tl.store")]


def test_a_race_is_found_between_two_arguments_that_share_memory(gpu):
    x = torch.zeros(5, device="cuda")
    run[(2,)](x[1:], x, 5, neighbour)
    assert not gpu.faults
    run[(2,)](x, x, 5, neighbour)
    assert [fault.kind for fault in gpu.faults] == ["race"]


def test_a_lock_is_no_race_but_gets_a_note(gpu):
    y = torch.zeros(1, device="cuda")
    run[(3,)](torch.zeros(1, device="cuda"), y, 1, locked)
    assert y.item() == 3 and not gpu.faults and "only one order" in gpu.notes[0]


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.int64])
def test_pytorch_reading_what_a_kernel_left_out_is_reported_at_the_scripts_line(gpu, dtype):
    x = torch.ones(12, dtype=dtype, device="cuda")
    y = torch.empty_like(x)
    run[(1,)](x, y, 12, copy)
    assert y[:8].sum() == 8 and not gpu.faults
    y.sum()
    (fault,) = gpu.faults
    assert fault.location.text == "y.sum()" and "element [8] of Y of run" in fault.message


@pytest.mark.parametrize(("programs", "n", "body"), [(2**31 - 1, 1, copy), (400_000, 2**22, copy), (1, 2**30, looping)])
def test_a_launch_that_is_too_large_is_refused_with_the_limit(gpu, programs, n, body):
    y = torch.zeros(2**22, device="cuda")
    with pytest.raises(Unsupported, match=r"too large.*limit is 2,147,483,648"):
        run[(programs,)](torch.ones(2**22, device="cuda"), y, n, body)
    assert y.sum() <= 8  # no more than the first program ran


def test_queries_get_a_gpus_answers(gpu):
    device = triton.runtime.driver.active.get_active_torch_device()
    x = torch.randn(3, device=device, generator=torch.Generator(device="cuda").manual_seed(0))
    assert x.is_cuda and x.device == device == torch.device("cuda:0") and torch.nn.Linear(2, 2).cuda().weight.is_cuda
    card = triton.runtime.driver.active.utils.get_device_properties(0)
    assert card["multiprocessor_count"] == torch.cuda.get_device_properties(x.device).multi_processor_count
    with torch.cuda.device(x.device), torch.cuda.stream(torch.cuda.Stream()), torch.autocast("cuda"):
        assert (x[None] @ x[:, None]).dtype == torch.float16
    assert torch.compile(lambda x: x + 1, fullgraph=True)(x).equal(x + 1)


def test_a_move_between_host_and_gpu_is_a_copy(gpu):
    host = torch.ones(5)
    there = host.cuda()
    before = there.to("cpu")
    run[(1,)](there, there, 5, accumulate)
    assert host.tolist() == before.tolist() == [1] * 5 and there.cpu().tolist() == [2] * 5
    assert there.to(there.device) is there.cuda() is there and host.cpu() is host


def test_a_training_loop_runs_with_the_gpu_as_the_default_device(gpu):
    with torch.device("cuda"):
        model, x = torch.nn.Linear(2, 1), torch.tensor([[1.0, 2.0]])
    optimizer, before = torch.optim.AdamW(model.parameters()), model(x).item()
    model(x).sum().backward()
    optimizer.step()
    torch.accelerator.synchronize()
    assert model(x).item() < before


def test_backward_passes_and_operators_for_the_gpu_only_run_too(gpu):
    @torch.library.custom_op("simulated::copy", mutates_args=(), device_types="cuda")
    def copied(x: torch.Tensor) -> torch.Tensor:
        y = torch.empty(len(x), device=x.device)
        run[(1,)](x, y, len(x), copy)
        return y

    copied.register_autograd(lambda _, gradient: copied(gradient * torch.tensor(2.0, device=gradient.device)))
    x = torch.ones(3, device="cuda", requires_grad=True)
    copied(x).sum().backward()
    assert x.grad.tolist() == [2, 2, 2] and gpu.launches == 2


def test_sums_of_16_bit_numbers_are_as_accurate_as_on_a_gpu(gpu):
    x, dy = (torch.randn(2000, 8, generator=torch.Generator().manual_seed(seed)).half() for seed in (0, 1))
    bias = torch.zeros(8, dtype=torch.float16, requires_grad=True)
    torch.nn.functional.layer_norm(x, (8,), torch.ones_like(bias), bias).backward(dy)
    assert torch.allclose(bias.grad.double(), dy.double().sum(0), rtol=1e-3)


def test_warmup_gives_a_kernel_that_knows_its_cost_and_can_be_launched(gpu):
    x, y = torch.ones(5, device="cuda"), torch.zeros(5, device="cuda")
    kernel = run.warmup(x, y, 5, BODY=copy, num_warps=2, grid=(1,))
    kernel._init_handles()
    assert not y.any() and kernel.n_regs > 0 and kernel.metadata.num_warps == 2 and ".entry run" in kernel.asm["ptx"]
    kernel[(1, 1, 1)](x, y, 3, copy)
    assert y.tolist() == [1, 1, 1, 0, 0]


def test_an_autotuned_kernel_runs_once_and_has_a_best_configuration(gpu):
    tuned = triton.autotune([triton.Config({}, num_warps=warps) for warps in (2, 4)], key=["n"])(run)
    y = torch.zeros(5, device="cuda")
    tuned[(1,)](torch.ones(5, device="cuda"), y, 5, accumulate)
    assert y.tolist() == [1] * 5 and tuned.best_config.num_warps == 2


def test_timing_says_that_there_is_no_speed(gpu):
    calls = []
    with pytest.warns(UserWarning, match="the simulator has no speed"):
        assert all(map(math.isnan, triton.testing.do_bench(lambda: calls.append(1), quantiles=[0.5, 0.2])))
    with pytest.warns(UserWarning, match="the simulator has no speed"):
        assert math.isnan(torch.cuda.Event(enable_timing=True).elapsed_time(torch.cuda.Event()))
    with pytest.warns(UserWarning, match="the simulator has no speed"):
        triton.testing.perf_report([])(calls.append).run()
    assert calls == [1]


def test_nothing_stays_patched_even_after_an_error():
    def state():
        owners = torch, torch.cuda, torch.Tensor, torch.autograd, torch.autocast, triton.testing, triton.testing.Mark
        owners += triton.JITFunction, triton.runtime.Autotuner, triton.runtime.driver
        modes = torch._C._len_torch_dispatch_stack(), torch._C._len_torch_function_stack()
        return [dict(vars(owner)) for owner in owners], modes, torch.get_autocast_dtype("cpu")

    import torch._dynamo  # it patches torch by itself

    before = state()
    with pytest.raises(ZeroDivisionError), simulated_gpu(), simulated_gpu():
        assert torch.cuda.is_available() and state() != before
        raise ZeroDivisionError
    assert state() == before and not torch.ones(1).is_cuda
