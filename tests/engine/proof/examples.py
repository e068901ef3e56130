"""The code of docs/reference/short-proofs.md."""

import re

from paper2kernel import workspace

PAGE = (workspace.root() / "docs" / "reference" / "short-proofs.md").read_text()
BLOCKS = re.findall(r"```python\n(.*?)```", PAGE, flags=re.DOTALL)


def theorems():
    """Declared, and not yet checked."""
    names = {"__name__": "short_proofs"}
    exec(re.sub(r"(?m)^\w+\.check\(\)$", "", "\n".join(block for block in BLOCKS if "triton" not in block)), names)
    return [item for item in names.values() if getattr(item, "module", None) == "short_proofs"]
