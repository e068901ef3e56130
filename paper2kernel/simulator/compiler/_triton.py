"""Every use of Triton's private API: catching launches, binding their arguments, and compiling without a GPU."""

import hashlib
import linecache
import operator
import os
import re
import tempfile
import threading
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any

import platformdirs
import triton
from triton._C.libtriton import ir
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource, make_backend
from triton.runtime import driver
from triton.runtime.autotuner import Autotuner
from triton.runtime.jit import JITFunction, compute_cache_key, create_function_from_signature

from ..errors import SimulationError, Unsupported
from ..running.ir import LOCATION
from ._autotuner import Tuned, _configurations
from ._handle import Handle

SIMULATED = GPUTarget("cuda", 89, 32)  # the last with no TMA, so tensor descriptors become plain loads and stores
_CACHE_FORMAT = 2

_backend = cache(make_backend)
_texts: dict[str, str] = {}
_compiled_as_one: defaultdict[Any, set[str]] = defaultdict(set)


@cache
def _binder(kernel: Any, target: Any) -> Any:
    return create_function_from_signature(kernel.signature, kernel.params, _backend(target))


class Launch:
    """One `kernel[grid](*args, **kwargs)`."""

    def __init__(self, kernel: Any, grid: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self._kernel, self._grid, self._args = kernel, grid, args
        self._kwargs = {"debug": bool(kernel.debug), **kwargs}
        self.name: str = kernel.__name__
        self.module: str = kernel.__module__
        self._rivals = _configurations.get()

    def proceed(self) -> None:
        """Launch it on the GPU after all."""
        _originals[JITFunction](self._kernel, *self._args, grid=self._grid, warmup=False, **self._kwargs)

    def again(self, grid: Any, args: tuple[Any, ...]) -> None:
        """Launch as a compiled kernel does: the options and constants are kept, and `args` has all the rest."""
        bound, _, options = _binder(self._kernel, SIMULATED)(*self._args, **self._kwargs)
        names = [p.name for p in self._kernel.params if len(args) == len(bound) or not p.is_constexpr]
        self._kernel[grid](**bound | dict(zip(names, args, strict=True)) | options)

    def lower(self) -> tuple[str, tuple[int, int, int], list[tuple[str, Any]]]:
        """The kernel's TTIR, the grid, and the name and value of each parameter of that IR.

        A real launch compiles a variant for every pattern of arguments that are 1 or divisible by 16. They all mean
        the same, so one general variant runs here. But a kernel can fail to compile when an argument turns into the
        constant 1, so the real variant is compiled too whenever an argument is 1 for the first time.
        """
        kernel = self._kernel
        if kernel.is_gluon():
            raise Unsupported(f"{self.name} is a Gluon kernel, which has no TTIR for the simulator to run")
        bound, specialization, options = _binder(kernel, SIMULATED)(*self._args, **self._kwargs)
        real = [kind for kind, _ in specialization]
        ones: set[str] = set()
        kinds = [
            kind if parameter.is_constexpr else _generalise(name, value, kind, ones)
            for parameter, (name, value), kind in zip(kernel.params, bound.items(), real, strict=True)
        ]
        if not ones <= _compiled_as_one[kernel]:
            self._ttir(bound, real, options)
            _compiled_as_one[kernel] |= ones
        try:
            text = self._ttir(bound, kinds, options)
        except triton.CompilationError:  # it may need the constant, as a tensor descriptor's last stride does
            text, kinds = self._ttir(bound, real, options), real
        parameters = [pair for leaf in _all_leaves(bound, kinds) for pair in _parameters(*leaf)]
        x, y, z = self._programs(bound)
        if min(x, y, z) < 0 or x >= 2**31 or max(y, z) > 65_535:
            raise SimulationError(f"{self.name} has the grid {(x, y, z)}; a GPU's limit is (2147483647, 65535, 65535)")
        return text, (x, y, z), parameters

    def _ttir(self, bound: dict[str, Any], kinds: list[Any], options: dict[str, Any]) -> str:
        kernel = self._kernel
        constants = [value for _, value, kind in _all_leaves(bound, kinds) if kind == "constexpr"]
        variant = compute_cache_key({}, [*kinds, *constants], sorted(options.items()))
        key = f"{_CACHE_FORMAT} {triton.__version__} {kernel.fn.__code__.co_filename} {kernel.cache_key} {variant}"
        key += " on the simulated GPU" * hasattr(driver._active, "is_simulated")  # a kernel can ask for its target
        if key not in _texts:
            _texts[key] = _through_disk(key, lambda: self._make_ttir(bound, kinds, options))
        return _texts[key]

    def _make_ttir(self, bound: dict[str, Any], kinds: list[Any], extra: dict[str, Any]) -> str:
        backend = _backend(SIMULATED)
        options, signature, constants, _ = self._pack(backend, bound, [(kind, None) for kind in kinds], extra)
        # Tiles may be smaller than tensor cores allow, so that exact checks can afford several of them.
        source = ASTSource(self._kernel, signature, constants)
        return _first_stage(source, SIMULATED, options, min_dot_size=lambda a, b: (1, 1, 1))

    def _pack(self, backend: Any, bound: dict[str, Any], specialization: list[Any], extra: dict[str, Any]) -> Any:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "TRITON_DEFAULT_FP_FUSION")
            return self._kernel._pack_args(backend, dict(self._kwargs), bound, specialization, extra)

    def _source(self, target: Any) -> tuple[Any, Any, dict[str, Any], list[Any]]:
        """The source, specialised as a real launch would be; its options; the arguments and their kinds."""
        bound, specialization, extra = _binder(self._kernel, target)(*self._args, **self._kwargs)
        options, signature, constants, attributes = self._pack(_backend(target), bound, specialization, extra)
        source = ASTSource
        if self._kernel.is_gluon():
            from triton.experimental.gluon._runtime import GluonASTSource

            source = GluonASTSource
        return source(self._kernel, signature, constants, attributes), options, bound, list(signature.values())

    def compile(self, backend_name: str, architecture: int | str) -> Any:
        """Triton's `CompiledKernel` for a GPU that need not be present."""
        target = GPUTarget(backend_name, architecture, 32 if backend_name == "cuda" else 64)
        source, options, _, _ = self._source(target)
        return triton.compile(source, target, options.__dict__)

    def meaning(self, architecture: int, salt: str) -> tuple[str, str, list[Any]]:
        """All that an NVIDIA GPU is given: the IR with no name or place in it, the grid and options, and the arguments.

        `salt` joins the key under which the IR is cached.
        """
        target = GPUTarget("cuda", architecture, 32)
        source, options, bound, kinds = self._source(target)
        defaults = self._defaults(target)
        chosen = sorted(item for item in vars(options).items() if item[1] != defaults[item[0]])
        key = f"{_CACHE_FORMAT} {triton.__version__} {target} {salt} {source.hash()} {chosen}"
        if key not in _texts:
            _texts[key] = _nameless(_through_disk(key, lambda: _first_stage(source, target, options)))
        arguments = [value for _, value, kind in _all_leaves(bound, kinds) if kind != "constexpr"]
        return _texts[key], f"{self._programs(bound)} {chosen} {self._rivals}", arguments

    def _defaults(self, target: Any) -> dict[str, Any]:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "TRITON_DEFAULT_FP_FUSION")
            return vars(_backend(target).parse_options({"debug": False}))

    def _programs(self, bound: dict[str, Any]) -> tuple[int, ...]:
        grid = self._grid(bound) if callable(self._grid) else self._grid
        try:
            return (*map(operator.index, grid), 1, 1)[:3]
        except TypeError:  # as a real launch does
            raise TypeError(f"a grid is a tuple of integers, such as (3,), but {self.name} got {grid!r}") from None


def _first_stage(source: Any, target: Any, options: Any, **codegen: Any) -> str:
    """A kernel's IR once its helpers are inlined: TTIR, or for Gluon TTGIR."""
    backend, context = _backend(target), ir.context()
    ir.load_dialects(context)
    backend.load_dialects(context)
    codegen = backend.get_codegen_implementation(options) | codegen
    module = source.make_ir(target, options, codegen, backend.get_module_map(), context)
    stages: dict[str, Any] = {}
    backend.add_stages(stages, options, source.language)
    return str(next(iter(stages.values()))(module, {}))


def _nameless(text: str) -> str:
    """IR without its locations, and with its values and functions numbered."""
    numbers: dict[str, int] = {}
    text = "\n".join(LOCATION.sub("", line) for line in text.splitlines() if not line.startswith("#loc"))
    return re.sub(r'[%@](?:[\w.$-]+|"[^"]*")', lambda name: f"%{numbers.setdefault(name[0], len(numbers))}", text)


def ptxas(architecture: int) -> str:
    """The path of the assembler that Triton uses for an NVIDIA architecture."""
    from triton.backends.nvidia.compiler import get_ptxas

    return get_ptxas(architecture).path


def _members(name: str, value: Any, kinds: tuple[Any, ...]) -> Iterator[tuple[str, Any, Any]]:
    for field, member, kind in zip(getattr(value, "_fields", range(len(value))), value, kinds, strict=True):
        yield f"{name}.{field}", member, kind


def _leaves(name: str, value: Any, kind: Any) -> Iterator[tuple[str, Any, str]]:
    if isinstance(kind, tuple):
        for member in _members(name, value, kind):
            yield from _leaves(*member)
    else:
        yield name, value, kind


def _all_leaves(bound: dict[str, Any], kinds: list[Any]) -> Iterator[tuple[str, Any, str]]:
    """Each argument, or each member of one that is a tuple: its name, value and type."""
    for (name, value), kind in zip(bound.items(), kinds, strict=True):
        yield from _leaves(name, value, kind)


def _generalise(name: str, value: Any, kind: Any, ones: set[str]) -> Any:
    """The type of an argument with each integer 1 left a variable. Their names are added to `ones`."""
    if isinstance(kind, tuple):
        kinds = [_generalise(*member, ones) for member in _members(name, value, kind)]
        return getattr(type(kind), "_make", tuple)(kinds)
    if kind == "constexpr" and type(value) is int:
        ones.add(name)
        return "i32"
    return kind


def _parameters(name: str, value: Any, kind: str) -> list[tuple[str, Any]]:
    if kind.startswith("tensordesc"):
        layout = [*value.shape, *value.strides]
        flags = [value.padding == "nan", *([value.round_f32_to_tf32] if hasattr(value, "round_f32_to_tf32") else [])]
        return [(name, part) for part in (value.base, *layout, *flags, *layout)]
    if kind.startswith("*"):
        return [(name, getattr(value, "base", value))]  # triton.reinterpret wraps a tensor
    return [] if kind == "constexpr" else [(name, value)]


def _through_disk(key: str, make: Callable[[], str]) -> str:
    """`make()`, kept in the user's cache folder, if that can be written, until one of its source files changes."""
    folder = platformdirs.user_cache_path("paper2kernel") / "ttir"
    path = folder / hashlib.sha256(key.encode()).hexdigest()
    with suppress(OSError):
        text, _, digest = path.read_text("utf-8").rpartition("\n")
        if digest == _digest(text):
            return text
    text = make()
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        handle, temporary = tempfile.mkstemp(dir=folder)
        os.close(handle)
        Path(temporary).write_text(f"{text}\n{_digest(text)}", "utf-8")
        os.replace(temporary, path)
    return text


def _digest(text: str) -> str:
    """A hash of IR and of the files that it names. Triton's own key misses some edits, such as a NamedTuple's."""
    files = sorted(set(re.findall(r'loc\("([^"]+)":\d', text)))
    return hashlib.sha256("".join([text, *("".join(linecache.getlines(file)) for file in files)]).encode()).hexdigest()


_handler: ContextVar[Callable[[Launch], None] | None] = ContextVar("handler", default=None)
_chooser: ContextVar[Callable[[Tuned], None] | None] = ContextVar("of configurations", default=None)
_lock = threading.Lock()
_originals: dict[type, Any] = {}
_open_contexts = 0


def _run_kernel(self: Any, *args: Any, grid: Any, warmup: bool, **kwargs: Any) -> Any:
    handler = _handler.get()
    if handler is None:
        return _originals[JITFunction](self, *args, grid=grid, warmup=warmup, **kwargs)
    for (name, _), (then, namespace) in self.used_global_vals.items():  # the IR holds the old value
        if (now := namespace.get(name)) != then:
            raise RuntimeError(
                f"Global variable {name} has changed since we compiled this kernel, from {then} to {now}"
            )
    launch = Launch(self, grid, args, kwargs)
    if not warmup:
        for hook in self.pre_run_hooks:
            hook(*args, **kwargs)
        handler(launch)
    return Handle(launch)


def _run_autotuned(self: Any, *args: Any, **kwargs: Any) -> Any:
    if _handler.get() is None:
        return _originals[Autotuner](self, *args, **kwargs)
    call = Tuned(self, args, kwargs)
    if choose := _chooser.get():
        choose(call)
    else:
        call.launch(call.configurations)
    return call.handle


def intercepting() -> bool:
    """Whether this thread is inside `intercept`."""
    return _handler.get() is not None


@contextmanager
def intercept(handler: Callable[[Launch], None], choose: Callable[[Tuned], None] | None = None) -> Iterator[None]:
    """Send this thread's launches to `handler`. Triton is patched only while some thread is inside.

    Timing needs a GPU, so an autotuned kernel launches once, with its first configuration that can run, unless there is
    a `choose` to launch it.
    """
    global _open_contexts
    with _lock:
        if _open_contexts == 0:
            _originals.update({JITFunction: JITFunction.run, Autotuner: Autotuner.run})
            JITFunction.run, Autotuner.run = _run_kernel, _run_autotuned
        _open_contexts += 1
    handling, choosing = _handler.set(handler), _chooser.set(choose)
    try:
        yield
    finally:
        _handler.reset(handling)
        _chooser.reset(choosing)
        with _lock:
            _open_contexts -= 1
            if _open_contexts == 0:
                JITFunction.run, Autotuner.run = _originals[JITFunction], _originals[Autotuner]
