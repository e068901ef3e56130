"""Lets a test stand in for a GPU that is not present."""

import pytest

from paper2kernel.workspace.impl import hardware
from paper2kernel.workspace.tests.engine.ops.cards import CARDS


@pytest.fixture
def card(target, monkeypatch):
    """Launchers choose their tiles for this GPU when they are given CPU tensors."""
    monkeypatch.setattr(hardware, "SIMULATED", CARDS[target])
    hardware.hardware.cache_clear()
    yield CARDS[target]
    hardware.hardware.cache_clear()
