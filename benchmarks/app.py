"""What a user waits for in the app, timed in Chromium. Run `python -m benchmarks.app --help`."""

import shutil
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from urllib.parse import urlencode
from urllib.request import urlopen

import cyclopts
from playwright.sync_api import Page, sync_playwright

import reid_engine as reid
from benchmarks.harness import seconds
from reid_engine.analysis.queries import browsable
from reid_engine.retrieval.embeddings import embed_records
from reid_engine.retrieval.evaluation import tested_images

PAGES = (
    "Scores",
    "Feature space",
    "Normalisation",
    "Activation",
    "Adaptation",
    "Train",
    "Library",
    "Notebook",
    "Retrieval",
)
_REID = [sys.executable, "-m", "reid_engine"]
_IDLE = "document.querySelector('[data-test-script-state=notRunning]')"
_SHOWN = """[...document.querySelectorAll('*')]
    .map(each => each.shadowRoot?.querySelector('.reid-strips')?.innerHTML).find(Boolean)"""


@contextmanager
def _server() -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with subprocess.Popen([*_REID, "app", "--headless", "--port", str(port)], stdout=subprocess.DEVNULL) as process:
        try:
            while process.poll() is None:
                with suppress(OSError), urlopen(f"http://127.0.0.1:{port}/_stcore/health"):
                    break
                time.sleep(0.05)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.kill()


def _settle(page: Page) -> None:
    page.wait_for_timeout(400)
    page.wait_for_function(_IDLE)
    page.wait_for_timeout(400)


def _until_lists_change(page: Page, action: Callable[[], object]) -> float:
    _settle(page)
    page.evaluate(f"window.before = {_SHOWN}")
    return seconds(action, partial(page.wait_for_function, f"![undefined, window.before].includes({_SHOWN})"))


def _open(page: Page, title: str) -> float:
    _settle(page)
    link = page.get_by_test_id("stSidebarNav").get_by_role("link", name=title)
    drawn = f"{_IDLE} && document.querySelector('h1')?.innerText == '{title}'"
    return seconds(partial(link.dispatch_event, "click"), partial(page.wait_for_function, drawn))


def main(model_a: str = "demo-baseline", model_b: str = "demo-mixnorm", dataset: str = "demo-target") -> None:
    """Times the app on names from your library, with the embeddings cached first."""
    opened = reid.open_dataset(dataset)
    for name in (model_a, model_b):
        embed_records(reid.load_model(name), opened, tested_images(opened))
    ask_help = partial(subprocess.run, [*_REID, "--help"], capture_output=True, check=True)
    waits = {"reid --help": [seconds(ask_help) for _ in range(5)]}
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_viewport_size({"width": 1400, "height": 1100})
        page.set_default_timeout(120_000)
        began = time.perf_counter()
        with _server() as address:
            page.goto(f"{address}/?{urlencode({'model_a': model_a, 'model_b': model_b, 'dataset': dataset})}")
            page.wait_for_function(_SHOWN)
            waits["First results, from starting the server"] = [time.perf_counter() - began]
            step = partial(page.get_by_role("button", name="Next").dispatch_event, "click")
            waits["Another query"] = [_until_lists_change(page, step) for _ in range(9)]
            send = page.locator("input[type=file]").set_input_files
            uploads = [_until_lists_change(page, partial(send, record.path)) for record in browsable(opened)[20:26]]
            waits["The first upload"], waits["Another upload"] = uploads[:1], uploads[1:]
            page.get_by_role("button", name="Close upload").click()
            first = {title: _open(page, title) for title in PAGES}
            for title in PAGES * 3:
                waits.setdefault(f"{title}, visited before (first visit {first[title]:.1f} s)", []).append(
                    _open(page, title)
                )
    print("| Wait | Median |\n|---|---|")
    for name, times in waits.items():
        print(f"| {name} | {statistics.median(times):.2f} s |")


cyclopts.run(main)
