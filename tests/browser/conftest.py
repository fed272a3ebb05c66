"""A real headless browser with no WebGL: Chromium, or Firefox if EMBEDTRUST_BROWSER=firefox."""

import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from playwright.sync_api import sync_playwright
from probes import AWKWARD, IN_FIREFOX

from embedtrust import EmbeddingReliability, PriorWeightedLabelPropagation
from embedtrust.datasets import make_grb_like
from embedtrust.model_selection import leave_one_out
from embedtrust.report import write_report

FIREFOX_SETTINGS = {
    "webgl.disabled": True,
    "network.dns.disabled": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
}


def on_path(*names):
    return next(filter(None, map(shutil.which, names)), None)


@pytest.fixture(scope="module")
def downloads(tmp_path_factory):
    return tmp_path_factory.mktemp("downloads")


@pytest.fixture(scope="module")
def browser(downloads):
    with sync_playwright() as playwright:
        if IN_FIREFOX:
            yield playwright.firefox.launch(
                channel="moz-firefox",
                executable_path=on_path("firefox-esr", "firefox"),
                downloads_path=downloads,
                firefox_user_prefs=FIREFOX_SETTINGS,
            )
        elif chromium := on_path("chromium", "chromium-browser", "google-chrome"):
            flags = ["--disable-3d-apis", "--disable-background-networking"]
            yield playwright.chromium.launch(
                executable_path=chromium, downloads_path=downloads, args=flags
            )
        else:
            pytest.skip("no Chromium or Chrome on PATH")


@pytest.fixture
def visit(browser, downloads):
    """Open a report; the test fails if the page complains or asks for anything."""
    page = browser.new_page(viewport={"width": 1200, "height": 1500})
    page.downloads = downloads
    faults, opened = [], []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda line: line.type in ("error", "warning") and faults.append(line.text))
    page.on("request", lambda request: request.url in opened or faults.append(request.url))

    def visit(path, ready="#explorer[aria-busy=false]"):
        opened.append(path.as_uri())
        page.goto(path.as_uri())
        page.wait_for_selector(ready)
        return page

    yield visit
    page.close()
    assert faults == []


@pytest.fixture(scope="session")
def run(tmp_path_factory):
    bursts = make_grb_like(200)
    X, new = bursts.data.to_numpy(), make_grb_like(60, random_state=1).data.to_numpy()[:2]
    y = bursts.target.map(dict(zip(["MS", "NSM", "MGF", "LM"], AWKWARD, strict=True)))
    ids = [*AWKWARD, *bursts.ids[4:]]
    audit = EmbeddingReliability("pca", n_permutations=2, n_repeats=2, random_state=0).fit(X)
    model = PriorWeightedLabelPropagation().fit(X, y)
    path = write_report(
        tmp_path_factory.mktemp("report") / "report.html",
        audit,
        model,
        ids=ids,
        labels=y,
        groups=AWKWARD * 50,
        held_out=leave_one_out(model, X, y),
        X_new=new,
        new_ids=["tonight", "tonight 2"],
        settings={AWKWARD[1]: AWKWARD[1]},
        notes=AWKWARD,
        title="</title>" + AWKWARD[1],
    )
    return SimpleNamespace(X=X, new=new, ids=np.array(ids), audit=audit, model=model, path=path)
