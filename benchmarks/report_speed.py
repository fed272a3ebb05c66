"""Size and build time of the report and the figures, and the report's speed in Chromium.

Run with ``python benchmarks/report_speed.py``. The data is simulated.
"""

import argparse
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib.pyplot as plt
from playwright.sync_api import Page, sync_playwright

from embedtrust import EmbeddingReliability, PriorWeightedLabelPropagation
from embedtrust.datasets import GRB_PRIORS, make_grb_like
from embedtrust.plot import ClassProbabilityDisplay, ReliabilityDisplay
from embedtrust.report import write_report

NEXT_FRAME = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"


def seconds(work: Callable[[], object]) -> str:
    start = time.perf_counter()
    work()
    return f"{time.perf_counter() - start:.2f} s"


def built(path: Path, write: Callable[[Path], object]) -> str:
    return f"{seconds(lambda: write(path))}, {path.stat().st_size / 1e6:.2f} MB"


def save(draw: Callable[[], ReliabilityDisplay | ClassProbabilityDisplay], path: Path) -> None:
    figure = draw().figure_
    figure.savefig(path, dpi=300)
    plt.close(figure)


def search(page: Page, text: str) -> None:
    page.fill("#search", text)
    page.press("#search", "Enter")


def download(page: Page) -> None:
    with page.expect_download() as started:
        page.click("#download")
    started.value.path()


def in_browser(path: Path, an_id: str) -> Iterator[tuple[str, str]]:
    """Time each action up to the frame that shows its result."""
    chromium = shutil.which("chromium")
    if chromium is None:
        yield "Report in Chromium", "not run: no chromium on PATH"
        return
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking"]
        page = playwright.chromium.launch(executable_path=chromium, args=flags).new_page()
        actions = {
            "open": lambda: (
                page.goto(path.as_uri()),
                page.wait_for_selector("#explorer[aria-busy=false]"),
            ),
            "recolour": lambda: page.select_option("#colour", "score"),
            "find a row and light its neighbours": partial(search, page, an_id),
            "offer near ids": partial(search, page, f"bn {an_id[3:]}"),
            "list the largest class": lambda: page.click("#classes button >> text=MS"),
            "download that list": partial(download, page),
            "zoom": lambda: page.click("#zoom-in"),
        }
        for name, act in actions.items():
            yield f"Report: {name}", seconds(lambda act=act: (act(), page.evaluate(NEXT_FRAME)))


def measure(n_rows: int, folder: Path) -> Iterator[tuple[str, str]]:
    bursts = make_grb_like(n_rows)
    audit = EmbeddingReliability("pca", n_permutations=1, n_jobs=-1, random_state=0)
    audit.fit(bursts.data)
    model = PriorWeightedLabelPropagation(GRB_PRIORS, n_jobs=-1, random_state=0)
    model.fit(bursts.data, bursts.target)

    report = folder / "report.html"
    write = partial(
        write_report, reliability=audit, propagation=model, ids=bursts.ids, labels=bursts.target
    )
    yield "Report: build", built(report, write)
    yield from in_browser(report, bursts.ids.iloc[-1])

    figures = {
        "Reliability figure": lambda: ReliabilityDisplay.from_estimator(
            audit, labels=bursts.target
        ),
        "Four class maps": lambda: ClassProbabilityDisplay.from_estimator(
            model, audit.embedding_, dubious=audit.flags_
        ),
    }
    for name, draw in figures.items():
        for suffix in ("png", "pdf", "svg"):
            yield (
                f"{name}, {suffix.upper()}",
                built(folder / f"figure.{suffix}", partial(save, draw)),
            )


def main(sizes: Sequence[int] = (2_500, 100_000)) -> None:
    """Print a Markdown table with a column for each number of rows."""
    plt.switch_backend("agg")
    with TemporaryDirectory() as folder:
        columns = [dict(measure(n_rows, Path(folder))) for n_rows in sizes]
    print("| Work | " + " | ".join(f"{n_rows:,} rows" for n_rows in sizes) + " |")
    print("|---" * (len(sizes) + 1) + "|")
    for work in columns[0]:
        print(f"| {work} | " + " | ".join(column[work] for column in columns) + " |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[2_500, 100_000])
    main(parser.parse_args().rows)
