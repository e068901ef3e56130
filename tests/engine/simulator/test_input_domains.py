"""`verify` on inputs that take only some values, such as the log of a decay."""

import numpy as np
import pytest
import torch
import triton
import triton.language as tl

from paper2kernel.proof import Array, Min, Prod, Sum, exp, indicator, indices, log, sigmoid, where
from paper2kernel.simulator import Terms, verify, verify_against
from paper2kernel.simulator.verdicts.draws import Draws
from paper2kernel.workspace.tests.engine.simulator.elementwise import MODES, launcher_of

i, j = indices("i j")
x = Array("x")


@triton.jit
def clamped(g, c):
    return tl.exp(tl.minimum(g, 0.0))


@triton.jit
def clamped_too_far(g, c):
    return tl.exp(tl.minimum(g, -0.5))


@triton.jit
def decay_since(g, c):
    """The sum over j <= i of exp(g[j + 1] + ... + g[i]), with each exponent taken as a difference."""
    G, lane = tl.cumsum(g, 0), tl.arange(0, 4)
    return tl.sum(tl.where(lane[None, :] <= lane[:, None], tl.exp(G[:, None] - G[None, :]), 0.0), 1)


@triton.jit
def decay_since_factored(g, c):
    G = tl.cumsum(g, 0)
    return tl.exp(G) * tl.cumsum(tl.exp(-G), 0)


@triton.jit
def gate(g, c):
    return tl.sigmoid(g)


@triton.jit
def power_of_a_decay(a, c):
    return tl.exp(2.5 * tl.log(a))


@triton.jit
def gates_since(z, c):
    """As in gated linear attention: a product of tempered sigmoids, in logs."""
    return tl.exp(tl.cumsum((tl.minimum(z, 0.0) - tl.log(1 + tl.exp(-tl.abs(z)))) / 16, 0))


@triton.jit
def decay_by_softplus(z, c):
    """As in Mamba, where the step is a softplus."""
    return tl.exp(-1.5 * tl.log(1 + tl.exp(tl.minimum(z, 20.0))))


@triton.jit
def growth_by_softplus(z, c):
    return tl.exp(7.5 * tl.log(1 + tl.exp(tl.minimum(z, 20.0))))


@triton.jit
def elu(z, c):
    return tl.where(z > 0, z, tl.exp(tl.minimum(z, 0.0)) - 1)


@triton.jit
def in_a_band(z, c):
    return tl.where((z > 0) & (z <= 1), 1.0, 0.0)


def check(function, term, domain=None, mode="exact"):
    domains = domain and {0: domain}
    formula = lambda g: Terms({x: g})(term, {i: 4})  # noqa: E731
    return verify(launcher_of(function), formula, -torch.rand(4), mode=mode, domains=domains)


@MODES
def test_a_kernel_that_is_right_only_on_its_domain(mode):
    report = check(clamped, exp(x[i]), "nonpositive", mode)
    assert report and "input 0 was kept to (-inf, 0]" in str(report)
    assert check(clamped, exp(x[i]), None, mode).failed == ["equal"]
    assert check(clamped, exp(x[i]), "[-1, 0.25]", mode).failed == ["equal"]
    assert check(clamped_too_far, exp(x[i]), "nonpositive", mode).failed == ["equal"]


def test_decays_are_certified_as_stable_if_they_are_taken_as_differences():
    (k,) = indices("k")
    total = Sum(j, 0, i + 1, Prod(k, j + 1, i + 1, exp(x[k])))
    assert check(decay_since, total, "nonpositive").verdicts["stable"].status == "passed"
    assert check(decay_since, total, "nonpositive")
    assert check(decay_since, total).verdicts["stable"].status != "passed"
    assert check(decay_since_factored, total, "nonpositive").failed == ["stable"]


def test_a_decay_is_certified_as_stable_however_its_log_is_written():
    def stable(*case):
        return check(*case).verdicts["stable"].status == "passed"

    power, rising = exp(5 * log(x[i]) / 2), log(1 + exp(Min(x[i], 20)))
    assert check(power_of_a_decay, power, "(0, 1]") and not stable(power_of_a_decay, power, "positive")
    assert check(decay_by_softplus, exp(-3 * rising / 2)) and not stable(growth_by_softplus, exp(15 * rising / 2))
    assert stable(gates_since, exp(Sum(j, 0, i + 1, log(sigmoid(x[j])) / 16)))


@MODES
def test_a_term_may_choose_by_its_data(mode):
    assert check(elu, where(x[i] > 0, x[i], exp(x[i]) - 1), None, mode)
    assert check(elu, where(x[i] > 1, x[i], exp(x[i]) - 1), None, mode).failed == ["equal"]
    assert check(in_a_band, indicator(~((x[i] <= 0) | (x[i] > 1))), None, mode)


def test_a_pytorch_reference_on_a_domain():
    g, domains = torch.randn(4), {0: "nonpositive"}
    assert verify_against(launcher_of(clamped), torch.exp, g, gradients=False).failed == ["equal"]
    report = verify_against(launcher_of(clamped), torch.exp, g, gradients=False, domains=domains)
    assert report and "input 0 was kept to (-inf, 0]" in str(report)

    report = verify_against(launcher_of(clamped_too_far), torch.exp, g, gradients=False, domains=domains)
    assert report.failed == ["equal"] and "domains={0: 'nonpositive'}" in report.reproduction
    assert (report.verdicts["equal"].inputs[0] <= 0).all()
    with pytest.raises(ValueError, match="input 1 is none"):  # that position is the arriving gradient's
        verify_against(launcher_of(clamped), torch.exp, g, domains={1: "positive"})


def test_a_sigmoid_is_certified_as_stable():
    report = check(gate, sigmoid(x[i]))
    assert report and report.verdicts["stable"].status == "passed"


@pytest.mark.parametrize(
    ("domain", "is_inside"),
    [
        ("not positive", lambda v: v <= 0),
        ("positive", lambda v: v > 0),
        ("(0, 1]", lambda v: (v > 0) & (v <= 1)),
        ("[-3, -2)", lambda v: (v >= -3) & (v < -2)),
    ],
)
def test_every_input_that_is_tried_lies_in_the_domain(domain, is_inside):
    draws = Draws([torch.randn(50)], 0, {0: domain})
    scaled = (family(size) for family in draws.families(level=False) for size in (-1e4, 0, 3))
    with np.errstate(all="ignore"):
        for draw in (*draws.generic(), *draws.hard(), *draws.around(1.0, 0.5), draws.random(3), *scaled):
            assert is_inside(draw.values["input 0"]).all(), draw.name


@pytest.mark.parametrize(
    ("domains", "cause"),
    [({1: "positive"}, "input 1 is none"), ({0: "small"}, "unknown domain"), ({0: "bit"}, "must be an interval")],
)
def test_a_bad_domain_is_refused(domains, cause):
    with pytest.raises(ValueError, match=cause):
        verify(launcher_of(gate), np.exp, torch.zeros(4), domains=domains)
