"""Draw the manual's pictures, from simulated data and scikit-learn's bundled tables.

``python docs/make_images.py`` draws them all, and ``python docs/make_images.py report classes``
those whose names begin so. The report's screenshot needs ``chromium`` on PATH.
"""

import io
import shutil
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import setting_images
from matplotlib import pyplot as plt
from matplotlib.figure import Figure
from PIL import Image
from playwright.sync_api import sync_playwright

from embedtrust import EmbeddingReliability, PriorWeightedLabelPropagation
from embedtrust.datasets import GRB_PRIORS, make_grb_like
from embedtrust.model_selection import leave_one_out, tune
from embedtrust.plot import (
    ClassProbabilityDisplay,
    ColumnDisplay,
    IslandDisplay,
    ReliabilityDisplay,
    TuningDisplay,
)
from embedtrust.reducers import make_reducer
from embedtrust.report import write_report

IMAGES = Path(__file__).parent / "images"
BURSTS = make_grb_like()
X, Y = BURSTS.data.set_index(BURSTS.ids), BURSTS.target.set_axis(BURSTS.ids)


def screenshot(report: Path) -> bytes:
    """Show the verdict and the map, with the lowest-scoring row picked."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1180, "height": 720})
        page.goto(report.as_uri())
        page.wait_for_selector("#explorer[aria-busy=false]")
        page.locator("#inspector li button").first.click()
        bottom = page.evaluate("document.getElementById('islands').offsetTop") - 20
        return page.screenshot(
            full_page=True, clip={"x": 0, "y": 0, "width": 1180, "height": bottom}
        )


def islands() -> Figure:
    """A real island beside false ones, both as UMAP draws them."""
    rng = np.random.default_rng(0)
    clusters = rng.normal(size=(840, 20))
    clusters[:40, 0] += 8
    line = np.outer(rng.random(500), np.ones(5)) + rng.normal(scale=0.004, size=(500, 5))
    figure, panels = plt.subplots(1, 2, figsize=(9.6, 5.2), layout="constrained")
    for table, n_neighbors, panel in zip((clusters, line), (15, 5), panels, strict=True):
        reducer = make_reducer("umap", n_neighbors=n_neighbors)
        fitted = EmbeddingReliability(reducer, n_permutations=0, random_state=0).fit(table)
        IslandDisplay.from_estimator(fitted, ax=panel)
    return figure


@cache
def audit() -> EmbeddingReliability:
    return EmbeddingReliability("umap", random_state=0).fit(X)


@cache
def model() -> PriorWeightedLabelPropagation:
    return PriorWeightedLabelPropagation(GRB_PRIORS, random_state=0).fit(X, Y)


def reliability() -> Figure:
    return ReliabilityDisplay.from_estimator(audit(), labels=Y).figure_


def classes() -> Figure:
    return ClassProbabilityDisplay.from_estimator(
        model(), audit().embedding_, labels=Y, dubious=audit().flags_
    ).figure_


def columns() -> Figure:
    table = pd.DataFrame({"z1": X["z1"], "true class": BURSTS.truth.to_numpy()})
    return ColumnDisplay.from_estimator(audit(), color_by=table).figure_


def tuning() -> Figure:
    estimator = EmbeddingReliability("umap", n_permutations=1, random_state=0)
    search = tune(estimator, X, {"reducer__n_neighbors": [3, 5, 15, 50, 100]})
    return TuningDisplay.from_estimator(search).figure_


def report() -> bytes:
    with TemporaryDirectory() as folder:
        page = write_report(
            Path(folder, "report.html"),
            audit(),
            model(),
            ids=X.index,
            labels=Y,
            held_out=leave_one_out(model(), X, Y),
            title="Simulated gamma-ray bursts",
        )
        return screenshot(page)


PICTURES: dict[str, Callable[[], Figure | bytes]] = {
    **{draw.__name__: draw for draw in (reliability, classes, columns, islands, tuning, report)},
    **{f"settings/{name}": draw for name, draw in setting_images.PICTURES.items()},
}


def save(picture: Figure | bytes, path: Path) -> None:
    """Write a PNG of 256 colours, which is a third of the size."""
    image = io.BytesIO(picture if isinstance(picture, bytes) else b"")
    if isinstance(picture, Figure):
        picture.savefig(image, dpi=120 if path.parent.name == "settings" else 150)
        plt.close(picture)
    path.parent.mkdir(exist_ok=True)
    Image.open(image).convert("RGB").quantize(
        method=Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE
    ).save(path, optimize=True)


def main(prefixes: list[str]) -> None:
    chosen = [name for name in PICTURES if name.startswith(tuple(prefixes) or "")]
    if not chosen:
        sys.exit(f"The pictures are {', '.join(PICTURES)}.")
    for name in chosen:
        save(PICTURES[name](), IMAGES / f"{name}.png")
        print(name, flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
