"""Notes what the workspace's code reads while it runs: data files, folders' listings, and modules found at run time.

Python's audit events tell of them. `checking/reads.py` then works out which results rest on each.
"""

import importlib
import json
import os
import sys
import sysconfig
import tempfile
import threading
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any

import paper2kernel
from paper2kernel import workspace
from paper2kernel.checking.reads import Read, modified

_EVENTS = frozenset({"open", "exec", "os.listdir", "os.scandir"})
_SYSTEM = ("/proc", "/sys", "/dev", "/etc", "/usr", "/run", "/var")
_STANDARD_LIBRARY = sysconfig.get_path("stdlib")


class Reads:
    """From its making on, it logs a line for each read."""

    def __init__(self, folder: Path) -> None:
        self.log = (folder / f"{os.getpid()}.reads").open("a", encoding="utf-8", buffering=1)
        self.running = ""  # the module that is being collected or tested
        self.seen: set[tuple[object, ...]] = set()
        self.thread = threading.local()
        tempfile.gettempdir()  # its first call opens a file under a lock, which the hook would then wait for
        import_module = importlib.import_module

        def noting_import(name: str, package: str | None = None) -> ModuleType:
            module = import_module(name, package)  # there is no event if it is already loaded
            if isinstance(file := getattr(module, "__dict__", {}).get("__file__"), str):
                self._note("run", file, sys._getframe(1))
            return module

        def hear(event: str, arguments: tuple[Any, ...]) -> None:
            if event in _EVENTS and not getattr(self.thread, "is_noting", False):
                self.thread.is_noting = True
                try:
                    self._hear(event, arguments, sys._getframe().f_back)
                finally:
                    self.thread.is_noting = False

        importlib.import_module = noting_import
        sys.addaudithook(hear)

    def _hear(self, event: str, arguments: tuple[Any, ...], frame: FrameType | None) -> None:
        target = getattr(arguments[0], "co_filename", None) if event == "exec" else arguments[0]
        if not isinstance(target, str | bytes | os.PathLike) or (path := os.fsdecode(target)).startswith("<"):
            return
        if event == "exec":
            self._note("run", path, frame)
        elif event == "open" and arguments[2] & (os.O_WRONLY | os.O_TRUNC | os.O_CREAT):
            self._note("write", path, frame)
        elif (event == "open" and not path.endswith(".py")) or _is_the_workspaces_doing(frame):
            self._note("read", path, frame)

    def _note(self, how: str, path: str, frame: FrameType | None) -> None:
        if (name := _name(os.path.abspath(path))) is None:
            return
        readers = list(dict.fromkeys(filter(None, (_own_code(each.f_code.co_filename) for each in _stack(frame)))))
        if readers and (key := (name, how, self.running, *readers)) not in self.seen:
            self.seen.add(key)
            print(json.dumps(Read(name, how, modified(name), [*readers, self.running])), file=self.log)


def _stack(frame: FrameType | None) -> Iterator[FrameType]:
    while frame:
        yield frame
        frame = frame.f_back


def _is_the_workspaces_doing(frame: FrameType | None) -> bool:
    """Whether its code made this call, directly or through the standard library."""
    for file in (each.f_code.co_filename for each in _stack(frame)):
        is_standard = file.startswith((_STANDARD_LIBRARY, "<frozen ")) and "-packages" not in file
        if "importlib" in file or not is_standard:
            return bool(_own_code(file))
    return False


@cache
def _own_code(file: str) -> str | None:
    name = _name(file) if os.path.isabs(file) else None
    return name if name and not os.path.isabs(name) else None


@cache
def _name(absolute: str) -> str | None:
    """A path of the user's: within the workspace, or else absolute. None for packages, caches and temporary files."""
    path, root = Path(absolute), workspace.root()
    inside = path.is_relative_to(root)
    name = path.relative_to(root) if inside else path
    others = [Path(paper2kernel.__file__).parent, *map(Path, (sys.prefix, sys.base_prefix, tempfile.gettempdir()))]
    others = [folder for folder in (*others, *map(Path, _SYSTEM)) if not (inside and root.is_relative_to(folder))]
    is_hidden = any(part.startswith(".") or part.endswith(("__pycache__", "-packages")) for part in name.parts)
    return None if is_hidden or any(map(path.is_relative_to, others)) else name.as_posix()
