"""Adding an option to attention touches its declaration, the public signature and the kernels that take it."""

import shutil
import subprocess
import sys

import pytest

from paper2kernel import workspace

pytest.importorskip("triton")

EDITS = {  # `boost` multiplies the output
    "the declaration": [
        (
            "impl/attention/options.py",
            "class Options(",
            "def _boost(call, boost):\n    return boost\n\n\nclass Options(",
        ),
        (
            "impl/attention/options.py",
            "\n    @property",
            "    boost: Annotated[float | None, _boost] = None\n\n    @property",
        ),
    ],
    "the public signature": [
        (
            "ops/attention.py",
            '    kernel: str = "auto",\n',
            '    kernel: str = "auto",\n    boost: float | None = None,\n',
        ),
        ("ops/attention.py", " key_lengths=key_lengths,", " key_lengths=key_lengths, boost=boost,"),
    ],
    "the kernels that take it": [
        ("impl/flash_attention/calls.py", '"portable", {', '"portable", {"boost", '),
        (
            "impl/flash_attention/forward.py",
            "    return result\n",
            "    result.o.mul_(options.boost or 1)\n    return result\n",
        ),
    ],
}
USE = """
import paper2kernel.here
import pytest, torch
from paper2kernel import ops

q, k = torch.randn(1, 1, 1, 16), torch.randn(1, 1, 512, 16)
assert (ops.attention_kernel(q, k, k), ops.attention_kernel(q, k, k, boost=2.0)) == ("decoding", "portable")
for attend in (ops.flash_attention, torch.compile(ops.flash_attention, fullgraph=True, backend="aot_eager")):
    torch.testing.assert_close(attend(q, k, k, boost=2.0), 2 * ops.flash_attention(q, k, k))
for kernel in ("printed", "hopper", "decoding"):
    with pytest.raises(ValueError, match="takes no boost"):
        ops.flash_attention(q, k, k, boost=2.0, kernel=kernel)
with pytest.raises(ValueError, match="portable backward kernel cannot run this call: it takes no boost"):
    ops.flash_attention(q.requires_grad_(), k, k, boost=2.0).sum().backward()
"""


def test_it_works_where_it_is_taken_and_is_refused_elsewhere(tmp_path):
    for part in ("papers", "impl", "ops"):
        shutil.copytree(workspace.BUNDLED / part, tmp_path / part)
    shutil.copy(workspace.BUNDLED / "workspace.json", tmp_path)
    for file, old, new in (edit for edits in EDITS.values() for edit in edits):
        text = (tmp_path / file).read_text()
        assert old in text
        (tmp_path / file).write_text(text.replace(old, new, 1))
    done = subprocess.run([sys.executable, "-P", "-c", USE], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
