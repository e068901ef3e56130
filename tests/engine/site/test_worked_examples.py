"""The chapters that run a kernel on their worked example print what it returns."""

import pytest

from paper2kernel.workspace.tests.engine.site.test_foundations import DOCS, run_sessions


@pytest.mark.parametrize(
    "page",
    [
        "online_softmax/kernel.md",
        "online_softmax/backward.md",
        "memory_efficient_attention/kernel.md",
        "linear_attention/kernel.md",
        "gated_delta_rule/kernel.md",
    ],
)
def test_the_kernel_answers_as_the_page_says(page):
    pytest.importorskip("triton")
    run_sessions(DOCS / "papers" / page)
