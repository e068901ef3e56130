"""What a launch or a `warmup` returns in the simulator, in place of Triton's `CompiledKernel`."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._triton import Launch
    from .targets import Compiled


class Handle:
    """It launches in the simulator. Asked for its registers, assembly or the like, it has the kernel compiled."""

    def __init__(self, launch: "Launch") -> None:
        self._launch = launch

    def __getitem__(self, grid: Any) -> Callable[..., None]:
        return lambda *args, stream=None: self._launch.again(grid, args)

    def _init_handles(self) -> None:
        """There is no GPU to load it onto."""

    @cached_property
    def _kernel(self) -> Any:
        return self._launch.compile("cuda", 89)

    @cached_property
    def _cost(self) -> "Compiled":
        from .targets import Compiled

        return Compiled(self._launch.name, "sm_89", self._kernel.metadata.shared, self._kernel.asm["ptx"])

    name = property(lambda self: self._launch.name)
    asm = property(lambda self: self._kernel.asm)
    metadata = property(lambda self: self._kernel.metadata)
    n_regs = property(lambda self: self._cost.registers)
    n_spills = property(lambda self: self._cost.spills // 4)
