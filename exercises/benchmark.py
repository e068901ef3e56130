"""How long a learner waits for a verdict in the page: `python -m paper2kernel.workspace.exercises.benchmark SITE`.

It serves a built site on this computer, and solves every exercise in Chromium. It needs playwright.
"""

import os
import shutil
import statistics
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from paper2kernel.exercise.catalogue import Exercise, without_statement

from .path import CHAPTERS

_PATIENCE = 300_000  # milliseconds


class _Quiet(SimpleHTTPRequestHandler):
    def log_message(self, format: str, *arguments: Any) -> None:
        pass


@contextmanager
def serving(site: Path) -> Iterator[str]:
    """The address of a folder, served as `python -m http.server` does."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_Quiet, directory=str(site))) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def write(bench: Any, text: str) -> None:
    """Paste over all that is in the editor of this part of a page."""
    bench.get_by_role("textbox").press("ControlOrMeta+a")
    bench.page.keyboard.insert_text(text)


def verdict(bench: Any) -> tuple[str, str]:
    """Wait for the finding and the report."""
    return bench.locator("[data-finding]").inner_text(timeout=_PATIENCE), bench.locator(".p2k-report").text_content()


def solve(tab: Any, exercise: Exercise) -> float:
    """The seconds from pressing Check on the solution to reading that it passed."""
    bench = tab.locator(f"[data-exercise={exercise.name}]")
    bench.get_by_role("button", name="Solve it here").click()
    write(bench, without_statement(exercise.solution))
    start = time.perf_counter()
    bench.get_by_role("button", name="Check").click()
    finding, report = verdict(bench)
    if finding != "passed":
        raise RuntimeError(f"the solution of {exercise.name} got '{finding}': {report}")
    return time.perf_counter() - start


def _measure(browser: Any, address: str) -> None:
    """A first verdict has an empty cache. A later one may still be the first of its page, which starts Python anew."""
    seen, later = set(), []
    for name, chapter in CHAPTERS.items():
        for exercise in chapter.exercises:
            if exercise.task.kind not in seen:
                seen.add(exercise.task.kind)
                with browser.new_context() as newcomer:
                    tab = newcomer.new_page()
                    tab.goto(f"{address}/exercises/{name}.html")
                    print(f"first verdict, {exercise.task.kind}: {solve(tab, exercise):.1f} s", flush=True)
    tab = browser.new_page()
    for name, chapter in CHAPTERS.items():
        tab.goto(f"{address}/exercises/{name}.html")
        for exercise in chapter.exercises:
            later.append(solve(tab, exercise))
            print(f"  {exercise.name}: {later[-1]:.1f} s", flush=True)
    print(f"all {len(later)} solutions pass: median {statistics.median(later):.1f} s, slowest {max(later):.1f} s")


def main(site: Path) -> None:
    from playwright.sync_api import sync_playwright

    if not (site / "runtime").is_dir():
        sys.exit(f"error: {site} has no runtime/: run `paper2kernel runtime`, then `paper2kernel site`")
    size = sum(file.stat().st_size for file in site.rglob("*") if file.is_file())
    with serving(site) as address, sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        print(f"Chromium {browser.version}, {os.cpu_count()} cores; the site takes {size / 1e6:.1f} MB")
        _measure(browser, address)


if __name__ == "__main__":
    main(Path(sys.argv[1] if sys.argv[1:] else "site"))
