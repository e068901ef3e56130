"""`verify` runs whatever an autotuner could run on a GPU, and nothing that it could not."""

import pytest
import torch
import triton
import triton.language as tl

from paper2kernel.simulator import simulate, trace, verify
from paper2kernel.workspace.tests.engine.simulator.elementwise import MODES, unpassed

N = 12


def tuned(kernel, *blocks, **options):
    return triton.autotune([triton.Config({"B": B}) for B in blocks], key=["n"], **options)(kernel)


def blocks(meta):
    return (triton.cdiv(N, meta["B"]),)


@triton.jit
def double(X, Y, n, B: tl.constexpr):
    tl.static_assert(B > 1)
    i = tl.program_id(0) * B + tl.arange(0, B)
    tl.store(Y + i, 2 * tl.load(X + i, i < n), i < n)


@triton.jit
def double_unmasked(X, Y, n, B: tl.constexpr):
    i = tl.program_id(0) * B + tl.arange(0, B)
    tl.store(Y + i, 2 * tl.load(X + i))


@triton.jit
def negate(X, Y, n, B: tl.constexpr):
    i = tl.program_id(0) * B + tl.arange(0, B)
    tl.store(Y + i, -tl.load(X + i, i < n), i < n)


@triton.jit
def total(X, Y, n, B: tl.constexpr):
    i = tl.program_id(0) * B + tl.arange(0, B)
    tl.atomic_add(Y, tl.sum(tl.load(X + i, i < n, 0.0)))


@triton.jit
def partial_sums(X, Y, n, B: tl.constexpr):
    i = tl.program_id(0) * B + tl.arange(0, B)
    tl.store(Y + tl.program_id(0), tl.sum(tl.load(X + i, i < n, 0.0)))


def launcher_of(kernel, grid=blocks, output=torch.empty_like):
    def launcher(x):
        kernel[grid](x, y := output(x), N)
        return y

    return launcher


def check(launcher, formula=lambda x: 2 * x, mode="field"):
    return verify(launcher, formula, torch.zeros(N), mode=mode)


@MODES
def test_every_configuration_is_judged(mode):
    assert check(launcher_of(tuned(double, 16, 8, 4)), mode=mode)
    report = check(launcher_of(tuned(double, 16, 8, 4), grid=(2,)), mode=mode)
    assert report.failed == ["equal", "written"] and "chose {'B': 4} for double" in str(report)
    assert len(report.trace.launches) == 1


def test_configurations_that_no_code_can_tell_apart_run_once():
    configs = [triton.Config({"B": B}, num_warps=warps) for B in (4, 8) for warps in (1, 2, 4)]
    assert "2 in all" in str(check(launcher_of(triton.autotune(configs, key=["n"])(double))))


def dividing(configs, arguments, **_):
    return [config for config in configs if arguments["n"] % config.kwargs["B"] == 0]


@MODES
@pytest.mark.parametrize(
    "kernel",
    [
        tuned(double_unmasked, 8, 4, 2, prune_configs_by={"early_config_prune": dividing}),
        tuned(double_unmasked, 8, 4, 2, prune_configs_by={"perf_model": lambda B, **_: B, "top_k": 2}),
        tuned(double, 1, 4),
    ],
    ids=["pruned", "outside the top k", "static_assert"],
)
def test_a_configuration_that_cannot_run_is_left_out(kernel, mode):
    assert check(launcher_of(kernel), mode=mode)
    with simulate():
        assert launcher_of(kernel)(torch.ones(N)).tolist() == [2] * N


def test_pruning_that_needs_a_gpu_leaves_a_failure_undecided():
    def ask_the_gpu(*_, **__):
        raise RuntimeError("no driver")

    pruning = {"prune_configs_by": {"early_config_prune": ask_the_gpu}}
    assert check(launcher_of(tuned(double, 4, 8, **pruning)))
    report = check(launcher_of(tuned(double_unmasked, 4, 8, **pruning)))
    assert not report and not report.failed and "no driver" in str(report)
    assert check(launcher_of(tuned(double_unmasked, 16, 8, **pruning))).failed == ["in_bounds"]


@MODES
@pytest.mark.parametrize(
    ("kernel", "options", "output", "failed"),
    [
        (total, {}, torch.zeros, ["equal"]),
        (total, {"reset_to_zero": ["Y"]}, torch.zeros, []),
        (total, {"restore_value": ["Y"]}, torch.zeros, []),
        (total, {"reset_to_zero": ["Y"]}, torch.empty, ["equal", "written"]),  # later calls do not reset
        (partial_sums, {}, torch.zeros, ["equal"]),  # small blocks leave sums where large ones store none
        (partial_sums, {"reset_to_zero": ["Y"]}, torch.zeros, []),
    ],
)
def test_timing_runs_on_the_callers_tensors(kernel, options, output, failed, mode):
    launcher = launcher_of(tuned(kernel, 4, 8, **options), output=lambda x: output(1 if kernel is total else 3))
    report = check(launcher if kernel is total else lambda x: launcher(x).sum()[None], lambda x: x.sum()[None], mode)
    assert (report.failed, bool(report)) == (failed, not failed), report
    assert ("reset_to_zero" in str(report)) == (failed == ["equal"])


@pytest.mark.parametrize("sizes", [(4, 8), (2, 4, 8)])
@pytest.mark.parametrize(
    ("options", "right"), [({}, False), ({"reset_to_zero": ["Y"]}, False), ({"restore_value": ["Y"]}, True)]
)
def test_work_in_place_needs_restore_value(sizes, options, right):
    report = check(launcher_of(tuned(negate, *sizes, **options), output=lambda x: x), lambda x: -x)
    assert unpassed(report) == ({} if right else {"equal": "failed"})


def test_two_autotuners_choose_independently():
    first, second = tuned(partial_sums, 4, 8, reset_to_zero=["Y"]), tuned(double_unmasked, 4, 2)

    def launcher(x):
        """Right if both take their first configuration, or both their second."""
        first[blocks](x, sums := torch.zeros(4), N)
        second[(1,)](sums, y := torch.zeros(4), N)
        return y.sum()

    report = check(launcher, lambda x: 2 * x.sum())
    assert report.failed == ["equal"] and "{'B': 4} for partial_sums; {'B': 2} for double_unmasked" in str(report)


def test_outside_verify_an_autotuned_kernel_launches_once():
    launcher = launcher_of(tuned(total, 4, 8), output=lambda x: torch.zeros(1))
    assert [launch.grid for launch in trace(lambda: launcher(torch.ones(N))).launches] == [(3, 1, 1)]
