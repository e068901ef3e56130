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
from typing import Any, NamedTuple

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


class Wait(NamedTuple):
    """In seconds. On a busy machine the clock says little, and the CPU time bounds what an idle one would take."""

    clock: float
    cpu: float

    def __str__(self) -> str:
        return f"{self.clock:.1f} s by the clock, {self.cpu:.1f} s of CPU time"


def _cpu_times(browser: Any) -> dict[int, float]:
    processes = browser.new_browser_cdp_session().send("SystemInfo.getProcessInfo")["processInfo"]
    return {process["id"]: process["cpuTime"] for process in processes}


def solve(tab: Any, exercise: Exercise) -> Wait:
    """The time from pressing Check on the solution to reading that it passed."""
    bench = tab.locator(f"[data-exercise={exercise.name}]")
    bench.get_by_role("button", name="Solve it here").click()
    write(bench, without_statement(exercise.solution))
    used, start = _cpu_times(tab.context.browser), time.perf_counter()
    bench.get_by_role("button", name="Check").click()
    finding, report = verdict(bench)
    if finding != "passed":
        raise RuntimeError(f"the solution of {exercise.name} got '{finding}': {report}")
    clock = time.perf_counter() - start
    return Wait(clock, sum(now - used.get(id, 0) for id, now in _cpu_times(tab.context.browser).items()))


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
                    print(f"first verdict, {exercise.task.kind}: {solve(tab, exercise)}", flush=True)
    tab = browser.new_page()
    for name, chapter in CHAPTERS.items():
        tab.goto(f"{address}/exercises/{name}.html")
        for exercise in chapter.exercises:
            later.append(solve(tab, exercise))
            print(f"  {exercise.name}: {later[-1]}", flush=True)
    for label, summary in (("median", statistics.median), ("slowest", max)):
        print(f"{label} of all {len(later)}: {Wait(*(summary(times) for times in zip(*later, strict=True)))}")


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
