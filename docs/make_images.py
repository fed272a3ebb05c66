"""Draw the manual's pictures from simulated data: ``python docs/make_images.py``.

The screenshot needs ``chromium`` on PATH.
"""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from matplotlib import pyplot as plt
from playwright.sync_api import sync_playwright

from embedtrust import EmbeddingReliability, PriorWeightedLabelPropagation
from embedtrust.datasets import GRB_PRIORS, make_grb_like
from embedtrust.model_selection import leave_one_out, tune
from embedtrust.plot import (
    ClassProbabilityDisplay,
    IslandDisplay,
    ReliabilityDisplay,
    TuningDisplay,
)
from embedtrust.reducers import make_reducer
from embedtrust.report import write_report

IMAGES = Path(__file__).parent / "images"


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


def draw_islands() -> None:
    """A real island beside false ones, both as UMAP draws them."""
    rng = np.random.default_rng(0)
    clusters = rng.normal(size=(840, 20))
    clusters[:40, 0] += 8
    line = np.outer(rng.random(500), np.ones(5)) + rng.normal(scale=0.004, size=(500, 5))
    figure, panels = plt.subplots(1, 2, figsize=(9.6, 5.2), layout="constrained")
    for X, n_neighbors, panel in zip((clusters, line), (15, 5), panels, strict=True):
        reducer = make_reducer("umap", n_neighbors=n_neighbors)
        audit = EmbeddingReliability(reducer, n_permutations=0, random_state=0).fit(X)
        IslandDisplay.from_estimator(audit, ax=panel)
    figure.savefig(IMAGES / "islands.png", dpi=130)


def main() -> None:
    draw_islands()
    bursts = make_grb_like()
    X, y = bursts.data, bursts.target
    audit = EmbeddingReliability("umap", random_state=0).fit(X)
    model = PriorWeightedLabelPropagation(GRB_PRIORS, random_state=0).fit(X, y)
    search = tune(
        EmbeddingReliability("umap", n_permutations=1, random_state=0),
        X,
        {"reducer__n_neighbors": [3, 5, 15, 50, 100]},
    )
    displays = {
        "reliability.png": ReliabilityDisplay.from_estimator(audit, labels=y),
        "classes.png": ClassProbabilityDisplay.from_estimator(
            model, audit.embedding_, dubious=audit.flags_
        ),
        "tuning.png": TuningDisplay.from_estimator(search),
    }
    for name, display in displays.items():
        display.figure_.savefig(IMAGES / name, dpi=150)
    with TemporaryDirectory() as folder:
        report = write_report(
            Path(folder, "report.html"),
            audit,
            model,
            ids=bursts.ids,
            labels=y,
            held_out=leave_one_out(model, X, y),
            title="Simulated gamma-ray bursts",
        )
        (IMAGES / "report.png").write_bytes(screenshot(report))


if __name__ == "__main__":
    main()
