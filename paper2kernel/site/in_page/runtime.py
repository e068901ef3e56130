"""The third-party part of what runs in the page. It is fetched once into the user's cache, and copied into each site.

pyodide/    Python, compiled to WebAssembly
wheels/     numpy and the proof checker's libraries, each beside its bytecode
modules/    JavaScript: for each package, NAME.js and its licence
"""

import hashlib
import json
import shutil
import subprocess
import sys
import tarfile
import tempfile
import tomllib
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

PINS = Path(__file__).with_name("pins.toml")

_BYTECODE = Path(__file__).with_name("bytecode.mjs")
_OF_PYODIDE = ("pyodide.mjs", "pyodide.asm.mjs", "pyodide.asm.wasm", "python_stdlib.zip", "pyodide-lock.json")
_SECONDS = 600
_SILENCE = 15  # seconds without a byte after which a client gives up, so that `make` goes on soon when offline


class FetchError(Exception):
    """The message names the cause."""


def folder() -> Path:
    """Where the runtime is, once it is whole."""
    recipe = hashlib.sha256(PINS.read_bytes() + _BYTECODE.read_bytes())
    return user_cache_path("paper2kernel") / "runtime" / recipe.hexdigest()[:12]


def why_missing() -> str:
    try:
        return f"it could not be fetched: {folder().with_suffix('.failed').read_text(encoding='utf-8')}"
    except OSError:
        return "it has not been fetched"


def fetch() -> Path:
    """Fetch it unless it is there, and return its folder. A failure leaves nothing but its cause."""
    target = folder()
    if target.is_dir():
        return target
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
            fresh = _download(Path(scratch))
            if not target.is_dir():  # another command may have been quicker
                fresh.rename(target)
    except (FetchError, OSError) as error:
        with suppress(OSError):
            target.with_suffix(".failed").write_text(str(error), encoding="utf-8")
        raise FetchError(str(error)) from None
    target.with_suffix(".failed").unlink(missing_ok=True)
    return target


def _download(scratch: Path) -> Path:
    pins, fresh = tomllib.loads(PINS.read_text(encoding="utf-8")), scratch / "runtime"
    if not (npm := shutil.which("npm")):
        raise FetchError("npm is not installed. It comes with Node.js")
    commands = {
        "pip": [
            *(sys.executable, "-m", "pip", "download", "--quiet", "--disable-pip-version-check", "--no-deps"),
            *("--only-binary=:all:", f"--python-version={pins['python']}", f"--platform={pins['platform']}"),
            *("--retries=0", f"--timeout={_SILENCE}", f"--dest={fresh / 'wheels'}", *pins["wheels"]),
        ],
        "npm": [
            *(npm, "pack", "--loglevel=error", "--ignore-scripts", "--prefer-offline", "--no-update-notifier"),
            *("--fetch-retries=0", f"--fetch-timeout={_SILENCE * 1000}", *pins["npm"]),
        ],
    }
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda client: _run(client, commands[client], scratch), commands))
    for pin, digest in pins["wheels"].items():
        _verified(next(fresh.glob(f"wheels/{pin.replace('==', '-')}-*.whl"), fresh / pin), digest)
    for pin, digest in pins["npm"].items():
        name, _, version = pin.rpartition("@")
        _unpack(_verified(scratch / f"{name.lstrip('@').replace('/', '-')}-{version}.tgz", digest), name, fresh)
    _run("node", ["node", str(_BYTECODE), str(fresh)], scratch)
    return fresh


def _run(client: str, command: list[str], scratch: Path) -> None:
    try:
        done = subprocess.run(command, cwd=scratch, capture_output=True, text=True, errors="replace", timeout=_SECONDS)
    except subprocess.TimeoutExpired:
        raise FetchError(f"{client} had not finished after {_SECONDS} seconds") from None
    if done.returncode:
        raise FetchError(f"{client} failed:\n{done.stderr.strip()[:1000]}")


def _verified(file: Path, digest: str) -> Path:
    if hashlib.sha256(file.read_bytes()).hexdigest() != digest:
        raise FetchError(f"{file.name} is not the file that is pinned: its SHA-256 differs")
    return file


def _unpack(archive: Path, name: str, fresh: Path) -> None:
    with tarfile.open(archive) as package:

        def read(member: str) -> bytes:
            file = package.extractfile(f"package/{member.removeprefix('./')}")
            assert file
            return file.read()

        if name == "pyodide":
            files = {f"pyodide/{member}": member for member in (*_OF_PYODIDE, "package.json")}
        else:
            about = json.loads(read("package.json"))
            entry = about.get("module") or about["exports"]["import"]
            files = {f"modules/{name}.js": entry, f"modules/{name}.LICENSE.txt": "LICENSE"}
        for path, member in files.items():
            (fresh / path).parent.mkdir(parents=True, exist_ok=True)
            (fresh / path).write_bytes(read(member))
