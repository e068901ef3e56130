"""Applies a rule to a seeded sample of enumerated cases."""

from random import Random

import pytest

from paper2kernel.proof import (
    ProofError,
)
from paper2kernel.workspace.tests.engine.proof.enumeration import check


@pytest.fixture
def sweep(request):
    factor = 25 if request.config.getoption("--hypothesis-profile") == "deep" else 1

    def run(rule, cases, count):
        cases, accepted = list(cases), 0
        for case in Random(0).sample(cases, min(count * factor, len(cases))):
            try:
                sequent = rule(*case)
            except ProofError:
                continue
            check(sequent)
            accepted += 1
        assert accepted >= 20, "too few cases were accepted for this to test the rule"

    return run
