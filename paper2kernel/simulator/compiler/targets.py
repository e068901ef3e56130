"""Compiles a launcher's kernels for a GPU that need not be present, to see what they would cost there."""

import re
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from . import _triton
from .refills import early_refills


@dataclass(frozen=True)
class Compiled:
    """One launch, compiled."""

    kernel: str
    target: str
    shared_memory: int
    """Bytes for each program."""
    assembly: str = field(repr=False)
    """PTX for NVIDIA, AMDGCN for AMD."""
    early_refills: int = 0
    """Pipelined `tl.load`s that may overwrite a tile which a product still reads. Any is a race on Hopper."""

    @property
    def registers(self) -> int:
        """Registers for each thread."""
        return self._figure(r"Used (\d+) registers|\.vgpr_count: +(\d+)")

    @property
    def spills(self) -> int:
        """Bytes that each thread stores because it ran out of registers."""
        return self._figure(r"(\d+) bytes spill stores|\.vgpr_spill_count: +(\d+)") * (1 if self._is_nvidia else 4)

    @property
    def _is_nvidia(self) -> bool:
        return self.target.startswith("sm_")

    def _figure(self, pattern: str) -> int:
        return max(int(nvidia or amd) for nvidia, amd in re.findall(pattern, self.log))

    @cached_property
    def log(self) -> str:
        """What `ptxas -v` says, its warnings included; for AMD, the assembly's own metadata."""
        if not self._is_nvidia:
            return self.assembly.partition(".amdgpu_metadata")[2]
        (name,) = re.findall(r"^\.target (\w+)", self.assembly, re.MULTILINE)
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "kernel.ptx").write_text(self.assembly)
            command = [_triton.ptxas(int(self.target[3:])), "-v", f"--gpu-name={name}", "kernel.ptx"]
            return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stderr


def compile_for(target: str, launcher: Callable[[], object]) -> list[Compiled]:
    """Call `launcher()`, and compile each launch that it makes instead of running it.

    Args:
        target: An NVIDIA architecture such as `"sm_80"` or `"sm_90"`, or an AMD one such as `"gfx942"`.
        launcher: Launches Triton or Gluon kernels on CPU tensors. Their outputs are left as they were.
    """
    if not re.fullmatch(r"sm_\d+|gfx9\w+", target):
        raise ValueError(f"target must look like 'sm_90' or 'gfx942', not {target!r}")
    nvidia = target.startswith("sm_")
    compiled = []

    def compile_launch(launch: _triton.Launch) -> None:
        kernel = launch.compile("cuda", int(target[3:])) if nvidia else launch.compile("hip", target)
        assembly, refills = kernel.asm["ptx" if nvidia else "amdgcn"], early_refills(kernel.asm["ttgir"])
        compiled.append(Compiled(launch.name, target, kernel.metadata.shared, assembly, refills))

    with _triton.intercept(compile_launch):
        launcher()
    return compiled
