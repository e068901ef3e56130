"""MkDocs's hook: it gives each page with exercises or theorems a script, and the site a folder `runtime/`."""

import json
import posixpath
import re
import shutil
import sys
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import paper2kernel
from paper2kernel import workspace
from paper2kernel.exercise import catalogue
from paper2kernel.exercise.rechecking import passage
from paper2kernel.site.in_page import runtime

_FOLDER = "runtime"
_STATIC = Path(__file__).with_name("static")
_ENGINE = (
    "__init__.py",
    "workspace/__init__.py",
    "layout/*.py",
    "exercise/**/*.py",
    "proof/**/*.py",
    "simulator/**/*.py",
)
_WORKSPACE = ("exercises/**/*.py", "derivations/**/*.py", "impl/**/*.py")

_wanted_by: set[str] = set()


def on_pre_build(config: Any) -> None:
    _wanted_by.clear()


def _exercise(name: str) -> dict[str, str]:
    exercise = catalogue.find(name)
    return {"kind": exercise.task.kind, "start": catalogue.without_statement(exercise.start)}


def on_post_page(output: str, page: Any, config: Any) -> str:
    names = re.findall(r'data-exercise="(\w+)"', output)
    ids = re.findall(r'class="p2k-box" id="(\w+\.[^"]+)"', output)
    theorems = {id: found._asdict() for id in ids if (found := passage(id))}
    if not (names or theorems or "data-answers" in output):
        return output
    _wanted_by.add(page.url)
    if not runtime.folder().is_dir():
        return output
    here = "./" + posixpath.relpath(_FOLDER, posixpath.dirname(page.url) or ".")
    modules = sorted(
        file.relative_to(runtime.folder() / "modules") for file in runtime.folder().glob("modules/**/*.js")
    )
    imports = {file.as_posix().removesuffix(".js"): f"{here}/modules/{file.as_posix()}" for file in modules}
    data = {"exercises": {name: _exercise(name) for name in names}, "theorems": theorems}
    head = (
        f'<script type="importmap">{_json({"imports": imports})}</script>'
        f'<script type="application/json" id="p2k-in-page">{_json(data)}</script>'
        f'<link rel="stylesheet" href="{here}/page.css"><script defer src="{here}/page.js"></script>'
    )
    return output.replace("</head>", f"{head}</head>", 1)


def _json(data: object) -> str:
    return json.dumps(data).replace("<", r"\u003c")  # or a `</script>` in someone's source would end the element


def on_post_build(config: Any) -> None:
    if not _wanted_by:
        return
    if not runtime.folder().is_dir():
        print(
            "warning: exercises and theorems will not run in these pages, which point to the command line instead. "
            f"They need the runtime that `paper2kernel runtime` fetches, and {runtime.why_missing()}",
            file=sys.stderr,
        )
        return
    out = Path(config["site_dir"], _FOLDER)
    for source in (runtime.folder(), _STATIC):
        shutil.copytree(source, out, dirs_exist_ok=True)
    with zipfile.ZipFile(out / "project.zip", "w") as archive:
        for file, name in sorted(_sources()):
            archive.writestr(zipfile.ZipInfo(name), file.read_bytes(), zipfile.ZIP_DEFLATED)  # with no date
    fetched = [*out.glob("pyodide/*"), *out.glob("wheels/*"), out / "project.zip"]
    sizes = {file.relative_to(out).as_posix(): file.stat().st_size for file in sorted(fetched)}
    (out / "sizes.json").write_text(json.dumps(sizes), encoding="utf-8")


def _sources() -> Iterator[tuple[Path, str]]:
    """The engine and the workspace, laid out as in a checkout."""
    engine = Path(paper2kernel.__file__).parent
    for root, patterns, prefix in ((engine, _ENGINE, "paper2kernel/"), (workspace.root(), _WORKSPACE, "")):
        for file in (file for pattern in patterns for file in root.glob(pattern)):
            yield file, prefix + file.relative_to(root).as_posix()
