"""The kernels' own source equals the derivation's terms, with no tolerance."""

import pytest

from paper2kernel.workspace.tests.flash_attention.exact_cases import (
    EXACT,
    FIELD,
    SINKS,
    SOFT_CAP,
    TILE_LISTS,
    WINDOW,
    cases,
    require,
)


@pytest.mark.claim(
    "flash_attention.algorithm_1", "flash_attention.algorithm_2", "flash_attention.algorithm_5", kind="kernel"
)
def test_the_printed_kernel_for_all_real_inputs(record_property):
    record_property("detail", require(cases(EXACT, "printed")))


@pytest.mark.claim("flash_attention.forward", kind="kernel")
def test_the_portable_kernel_for_all_real_inputs(record_property):
    record_property("detail", require(cases(EXACT, "portable")))


@pytest.mark.claim("flash_attention.backward", kind="kernel")
def test_the_backward_kernels_for_all_real_inputs(record_property):
    record_property("detail", require(cases(EXACT, "portable", gradients=True)))


@pytest.mark.parametrize(
    "pool",
    [
        pytest.param(pool, marks=pytest.mark.claim(f"flash_attention.{claim}", kind="kernel"), id=claim)
        for claim, pool in [("algorithm_5", TILE_LISTS), ("window", WINDOW), ("soft_cap", SOFT_CAP), ("sinks", SINKS)]
    ],
)
def test_both_portable_passes_of_a_variant_for_all_real_inputs(pool, record_property):
    both = cases(pool, "portable") + cases(pool, "portable", gradients=True)
    record_property("detail", f"forward and backward; {require(both)}")


@pytest.mark.claim("flash_attention.algorithm_1")
def test_the_printed_kernel_in_a_finite_field(record_property):
    record_property("detail", require(cases(FIELD, "printed")))


@pytest.mark.claim("flash_attention.forward")
def test_the_portable_kernel_in_a_finite_field(record_property):
    record_property("detail", require(cases(FIELD, "portable")))


@pytest.mark.claim("flash_attention.backward")
def test_the_backward_kernels_in_a_finite_field(record_property):
    record_property("detail", require(cases(FIELD, "portable", gradients=True)))
