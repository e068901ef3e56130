"""Triton's view of the simulated GPU: its driver, and the functions that would time a kernel."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import torch
import triton.testing
from triton.runtime import driver

from ._triton import SIMULATED


@contextmanager
def simulated_driver(card: Mapping[str, Any], no_speed: Callable[[str], float]) -> Iterator[None]:
    """Make it the active one. A timing function makes its call once, and returns what `no_speed` does."""

    def timer(name: str) -> Callable[..., Any]:
        def time(fn: Callable[[], object], *_: Any, quantiles: Any = None, return_mode: str = "", **__: Any) -> Any:
            result = no_speed(f"triton.testing.{name} gives NaN")
            fn()
            if quantiles is not None and len(quantiles) > 1:
                return [result] * len(quantiles)
            return [result] if return_mode == "all" else result

        return time

    def skip_report(*_: Any, **__: Any) -> None:
        no_speed("this benchmark is left out")

    properties = {
        "max_shared_mem": card["shared_memory_per_block_optin"],
        "max_num_regs": card["regs_per_multiprocessor"],
        "multiprocessor_count": card["multi_processor_count"],
        "warpSize": card["warp_size"],
        "sm_clock_rate": card["clock_rate"],
        "mem_clock_rate": card["memory_clock_rate"],
        "mem_bus_width": card["memory_bus_width"],
    }
    simulated = SimpleNamespace(
        is_simulated=True,
        utils=SimpleNamespace(get_device_properties=lambda _: dict(properties), set_printf_fifo_size=lambda _: None),
        is_active=lambda: True,
        get_current_target=lambda: SIMULATED,
        get_current_device=lambda: 0,
        set_current_device=lambda _: None,
        get_current_stream=lambda _=None: 0,
        get_active_torch_device=lambda: torch.device("cuda", 0),
        get_device_capability=lambda _=None: (card["major"], card["minor"]),
        get_device_interface=lambda: torch.cuda,
        get_benchmarker=lambda: timer("do_bench"),
    )
    with ExitStack() as stack:
        stack.enter_context(patch.multiple(driver, _active=simulated, _default=simulated))
        stack.enter_context(patch.object(triton.testing.Mark, "run", skip_report))
        for name in [name for name in vars(triton.testing) if name.startswith("do_bench")]:
            stack.enter_context(patch.object(triton.testing, name, timer(name)))
        yield
