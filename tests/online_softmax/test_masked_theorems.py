"""What was proved of the guarded pass, evaluated, against the reference on inputs with minus infinity."""

import numpy as np
import pytest
from hypothesis import given

from paper2kernel.proof import evaluate
from paper2kernel.testing import assert_matches, logits
from paper2kernel.workspace.derivations.online_softmax import masks
from paper2kernel.workspace.impl.online_softmax import reference


@pytest.mark.claim("online_softmax.masked_inputs")
@given(logits(12).filter(lambda row: np.isfinite(row).any()))
def test_the_proved_output_is_softmax_whatever_stands_in_the_masked_places(row):
    visible = np.isfinite(row)
    values = {masks.x: np.where(visible, row, 1e3), masks.A: visible.astype(int), masks.V: len(row)}
    assert evaluate(masks.m[masks.V], values) == row.max()
    output = masks.masked_softmax.statement.args[0]
    assert_matches(reference.safe_softmax(row), evaluate(output, values, over={masks.k: len(row)}))
