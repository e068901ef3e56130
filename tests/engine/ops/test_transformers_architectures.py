"""Each architecture gives eager attention's result, with padding and caches, or is refused with the reason.

By default a sample runs, and under `--hypothesis-profile=deep` all of them.
"""

import sys

import pytest
import torch
from hypothesis import settings

from paper2kernel import ops
from paper2kernel.workspace.tests.engine.ops.architectures import ARCHITECTURES, MAY_BE_REFUSED

transformers = pytest.importorskip("transformers")

from paper2kernel.workspace.tests.engine.ops.test_attention_transformers import used_our_kernels  # noqa: E402
from paper2kernel.workspace.tests.engine.ops.tiny_models import RUNS, build, tiny_config, whole  # noqa: E402

SAMPLE = ["mistral", "bloom", "mpnet", "splinter", "t5", "pegasus_x", "vit", "whisper", "falcon", "gpt_oss", "gemma2"]
CHOSEN = [x for x in ARCHITECTURES if x.model_type in SAMPLE or settings.get_current_profile_name() == "deep"]


@pytest.mark.filterwarnings("ignore:.* has attention code of its own")
@pytest.mark.parametrize("architecture", CHOSEN, ids=lambda x: f"{x.model_type}-{x.auto}")
def test_as_eager_or_refused(architecture, record_property, monkeypatch):
    monkeypatch.setitem(sys.modules, "fla", None)  # or Qwen3-Next would take its GPU kernels, on the CPU too
    name, auto = architecture.model_type, getattr(transformers, architecture.auto)
    if name not in transformers.CONFIG_MAPPING:
        pytest.skip(f"transformers {transformers.__version__} has no {name}")
    ops.register_transformers()
    config = tiny_config(name, **architecture.changes)
    try:
        ours = build(auto, config, "paper2kernel")
        output = whole(ours)
    except ValueError as error:
        assert name in MAY_BE_REFUSED and MAY_BE_REFUSED[name] in str(error), error
        record_property("detail", "refused")
        return
    eager = build(auto, config, "eager")
    with torch.no_grad():
        for run in architecture.runs:
            found, expected = RUNS[run](ours), RUNS[run](eager)
            assert (found - expected).abs().max() < 1e-4 * expected.abs().max(), run  # two fp32 models
    assert architecture.own_code or used_our_kernels(output)
    record_property("detail", "right, with our kernels" if used_our_kernels(output) else "right, with its own code")
