"""A call of an autotuned kernel, taken apart into the steps of Triton's own `Autotuner.run`."""

from collections.abc import Hashable
from contextvars import ContextVar
from typing import Any

from triton.compiler.errors import CompileTimeAssertionFailure
from triton.runtime.errors import AutotunerError
from triton.runtime.jit import JITFunction

_configurations: ContextVar[tuple[str, ...]] = ContextVar("of the autotuner that is launching", default=())


class Tuned:
    """One `kernel[grid](*args, **kwargs)` of a kernel under `@triton.autotune`."""

    def __init__(self, tuner: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self._tuner, self._args, self._kwargs = tuner, args, kwargs
        self._named = {**dict(zip(tuner.arg_names, args, strict=False)), **kwargs}
        self.name: str = tuner.base_fn.__name__
        self.is_timed = len(tuner.configs) > 1
        """Whether a GPU would time it, which it does on the first call with each `key`."""
        self.pruning_error: Exception | None = None
        self.handle: Any = None
        """What the last launch returned."""
        self.configurations = self._pruned() if self.is_timed else list(tuner.configs)

    def _pruned(self) -> list[Any]:
        self._tuner.nargs = dict(zip(self._tuner.arg_names, self._args, strict=False))
        try:
            return list(self._tuner.prune_configs(self._kwargs)) or list(self._tuner.configs)
        except AutotunerError:
            raise
        except Exception as error:  # it may ask about a GPU that is not there
            self.pruning_error = error
            return list(self._tuner.configs)

    @property
    def key(self) -> Hashable:
        """Calls with equal keys share one choice of configuration."""
        arguments = {name: value for name, value in self._named.items() if name in self._tuner.arg_names}
        dtypes = {name: str(value.dtype) for name, value in arguments.items() if hasattr(value, "dtype")}
        values = [arguments.get(name) for name in self._tuner.keys if name not in dtypes]
        return self._tuner.base_fn.__code__, *values, *dtypes.values()

    def distinct(self) -> list[Any]:
        """One of each set of configurations that differ only in options, such as `num_warps`, that no code reads."""
        kernel, found = self._tuner.fn, {}  # type: ignore[var-annotated]
        for config in self.configurations:
            is_read = not isinstance(kernel, JITFunction) or "num_threads" in kernel.src  # heuristics see them all
            seen = {k: v for k, v in config.all_kwargs().items() if is_read or k in kernel.src}
            found.setdefault((repr(sorted(seen.items())), config.pre_hook), config)
        return list(found.values())

    @property
    def latest(self) -> Any:
        """The configuration of the last launch."""
        return self._tuner.best_config

    def launch(self, configurations: list[Any]) -> None:
        """Launch once, with the first that `tl.static_assert` allows."""
        *others, last = configurations
        for config in others:
            try:
                return self._launch(config, timed=False)
            except CompileTimeAssertionFailure:
                continue
        return self._launch(last, timed=False)

    def rehearse(self, configurations: list[Any]) -> None:
        """Do what timing does: launch each between the hooks of `reset_to_zero` and `restore_value`."""
        for config in configurations:
            try:
                self._launch(config, timed=True)
            except CompileTimeAssertionFailure as error:
                self._tuner.post_hook(self._named | config.all_kwargs(), exception=error)
        self._tuner.pre_hook(self._named | configurations[0].all_kwargs(), reset_only=True)

    def _launch(self, config: Any, timed: bool) -> None:
        tuner, named = self._tuner, self._named | config.all_kwargs()
        tuner.best_config = config
        if config.pre_hook:
            config.pre_hook(named)
        if timed:
            tuner.pre_hook(named)
        token = _configurations.set(tuple(map(str, tuner.configs)))
        try:
            self.handle = tuner.fn.run(*self._args, **self._kwargs, **config.all_kwargs())
        finally:
            _configurations.reset(token)
        if timed:
            tuner.post_hook(named, exception=None)
