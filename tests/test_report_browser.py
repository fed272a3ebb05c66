"""The report, driven in a real headless Chromium that has no WebGL."""

import io
import shutil
from types import SimpleNamespace

import matplotlib.image
import numpy as np
import pytest
from matplotlib.colors import to_rgb
from playwright.sync_api import expect, sync_playwright
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs
from sklearn.decomposition import PCA

from embedtrust import EmbeddingReliability, EmbedTrustWarning, PriorWeightedLabelPropagation
from embedtrust.datasets import make_grb_like
from embedtrust.model_selection import leave_one_out
from embedtrust.plot import palette
from embedtrust.report import write_report

CHROMIUM = (
    shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
)
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="no Chromium or Chrome on PATH")

AWKWARD = ["=1+1", "</script><b>x</b>", r"$\bad$", "_<!--<script>@{x} {{ 1 }} é"]
PLOT = "Bokeh.documents[0].roots()[0]"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-3d-apis"])


@pytest.fixture
def visit(browser):
    """Open a report; the test fails if the page complains or asks for anything."""
    page = browser.new_page(viewport={"width": 1200, "height": 1500})
    faults, opened = [], []
    page.on("pageerror", faults.append)
    page.on("console", lambda line: line.type in ("error", "warning") and faults.append(line.text))
    page.on("request", lambda request: request.url in opened or faults.append(request.url))

    def visit(path):
        opened.append(path.as_uri())
        page.goto(path.as_uri())
        page.wait_for_selector("#explorer[aria-busy=false]")
        return page

    yield visit
    page.close()
    assert faults == []


@pytest.fixture(scope="module")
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


def layer(page, name):
    """The coordinates that one layer of the map draws."""
    return np.transpose(
        page.evaluate(
            """name => ["x", "y"].map(
                axis => [...Bokeh.documents[0].get_model_by_name(name).data[axis]])""",
            name,
        )
    )


def view(page):
    return np.array(page.evaluate(f"[{PLOT}.x_range, {PLOT}.y_range].map(r => [r.start, r.end])"))


def position(page, point):
    """Where a point of the map lies inside its frame, in pixels."""
    (left, right), (bottom, top) = view(page)
    box = page.locator("#map").bounding_box()
    return {
        "x": (point[0] - left) / (right - left) * box["width"],
        "y": (top - point[1]) / (top - bottom) * box["height"],
    }


def next_frame(page):
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")


def painted(page, point):
    """The colour on screen at a point of the map."""
    next_frame(page)
    image = matplotlib.image.imread(io.BytesIO(page.locator("#map").screenshot()))
    pixel = position(page, point)
    return image[int(pixel["y"]), int(pixel["x"]), :3]


def loneliest(run):
    """The fitted row that no other mark can cover."""
    marks = np.vstack([run.audit.embedding_, run.audit.transform(run.new)])
    return np.sort(cdist(run.audit.embedding_, marks), axis=1)[:, 1].argmax()


def test_hover_names_a_row_and_a_click_lights_up_its_true_neighbours(visit, run):
    page, row, embedding = visit(run.path), loneliest(run), run.audit.embedding_
    spot = position(page, embedding[row])
    page.locator("#map").hover(position=spot)
    expect(page.locator("#tooltip strong")).to_have_text(run.ids[row])

    page.locator("#map").click(position=spot)
    expect(page.locator("#inspector h3")).to_have_text(run.ids[row])
    nearest = cdist(run.X[[row]], run.X)[0].argsort()[1:31]
    ranks = cdist(embedding[[row]], embedding)[0].argsort().argsort()[nearest]
    np.testing.assert_array_equal(layer(page, "lit"), embedding[nearest])
    expect(page.locator("#inspector li button")).to_have_text(list(run.ids[nearest]))
    expect(page.locator("#inspector li span")).to_have_text([str(rank) for rank in ranks])
    text = page.inner_text("#inspector")
    assert f"30 true nearest neighbours, {np.sum(ranks <= 30)} " in text
    assert f"Score\n{run.audit.scores_[row]:.3f}" in text
    assert f"Most probably {run.model.transduction_[row]}" in text
    null = run.audit.null_scores_
    side = "above" if run.audit.scores_[row] > np.median(null) else "below"
    assert f"{run.audit.flags_[row].capitalize()}. It scores {side} " in text

    page.keyboard.press("Escape")
    assert len(layer(page, "lit")) == 0
    expect(page.locator("#inspector li button").first).to_have_text(
        run.ids[run.audit.scores_.argmin()]
    )


def test_search_finds_fitted_and_new_rows(visit, run):
    page = visit(run.path)
    heading = page.locator("#inspector h3")
    page.fill("#search", " sim00123 ")
    expect(heading).to_have_text("SIM00123")
    np.testing.assert_array_equal(layer(page, "chosen"), run.audit.embedding_[[122]])
    page.fill("#search", "nobody")
    expect(heading).to_have_text("0 rows match")
    assert len(layer(page, "chosen")) == 0

    page.fill("#search", "tonight")
    expect(heading).to_have_text("2 rows match")
    page.press("#search", "Enter")
    expect(heading).to_have_text("tonight")
    np.testing.assert_array_equal(layer(page, "stars"), run.audit.transform(run.new))
    nearest = cdist(run.new[:1], run.X)[0].argsort()[:30]
    np.testing.assert_array_equal(layer(page, "lit"), run.audit.embedding_[nearest])
    page.click("#new-rows button >> text=tonight 2")
    expect(heading).to_have_text("tonight 2")


def test_recolouring_paints_each_row_by_its_value(visit, run):
    page, row = visit(run.path), loneliest(run)

    def on_scale(scores):
        low = min(0, np.floor(scores.min() * 10) / 10)
        return palette.SCORE_COLORMAP((scores[row] - low) / (1 - low))

    column = run.model.label_distributions_[row].argmax()
    expected = {
        "score": on_scale(run.audit.scores_),
        "local score": on_scale(run.audit.local_scores_),
        "flag stability": palette.SCORE_COLORMAP(1.0),
        "class": palette.CLASS_COLORS[column],
        "flag": palette.FLAG_COLORS[run.audit.flags_[row]],
        "probability": palette.PROBABILITY_COLORMAP(run.model.label_distributions_[row, column]),
    }
    for colouring, color in expected.items():
        page.select_option("#colour", colouring)
        if colouring == "probability":
            page.select_option("#class", index=int(column))
        shown = painted(page, run.audit.embedding_[row])
        np.testing.assert_allclose(shown, to_rgb(color), atol=0.05, err_msg=colouring)

    page.select_option("#colour", "class")
    page.locator("#legend button").nth((column + 1) % 4).click()
    assert painted(page, run.audit.embedding_[row]).min() > 0.85


def test_zooming_and_dragging_keep_one_scale_on_both_axes(visit, run):
    page = visit(run.path)
    whole, box = view(page), page.locator("#map").bounding_box()
    page.click("#zoom-in")
    np.testing.assert_allclose(np.diff(view(page)), np.diff(whole) / 2)
    page.locator("#map").hover()
    page.mouse.down()
    page.mouse.move(box["x"] + 100, box["y"] + 100, steps=4)
    page.mouse.up()
    assert view(page)[0].mean() > whole[0].mean()
    width, height = np.diff(view(page)).ravel()
    assert width / height == pytest.approx(box["width"] / box["height"], rel=0.01)
    page.click("#zoom-all")
    np.testing.assert_allclose(view(page), whole)


def test_the_map_comes_back_after_the_window_collapses(visit, run):
    page = visit(run.path)
    whole, size = view(page), page.viewport_size
    for viewport in ({"width": 1, "height": 1}, size):
        page.set_viewport_size(viewport)
        next_frame(page)
    np.testing.assert_allclose(view(page), whole)


def test_awkward_text_stays_text(visit, run):
    page = visit(run.path)
    assert page.title() == "</title>" + AWKWARD[1]
    page.select_option("#colour", "class")
    for row, name in enumerate(AWKWARD):
        for part in ("#verdict", "#legend", "#classes", "#groups", "#held-out"):
            expect(page.locator(part)).to_contain_text(name)
        page.fill("#search", name)
        expect(page.locator("#inspector h3")).to_have_text(name)
        page.locator("#map").hover(position=position(page, run.audit.embedding_[row]))
        expect(page.locator("#tooltip strong")).to_have_text(name)
        assert page.locator("b", has_text="x").count() == 0


def test_three_dimensions_twenty_classes_and_no_null(visit, tmp_path):
    X, truth = make_blobs(300, n_features=6, centers=20, cluster_std=3, random_state=0)
    scored = EmbeddingReliability(PCA(3), n_permutations=0).fit(X)
    model = PriorWeightedLabelPropagation().fit(X, np.where(np.arange(300) < 150, truth, -1))
    page = visit(write_report(tmp_path / "report.html", scored, model))
    expect(page.locator("#colour")).to_have_value("class")
    assert "flag" not in page.locator("#colour option").all_inner_texts()
    looks = page.locator("#legend path").evaluate_all("paths => paths.map(p => p.outerHTML)")
    assert len(set(looks)) == 20
    page.select_option("#up", "3")
    np.testing.assert_array_equal(layer(page, "points"), scored.embedding_[:, [0, 2]])


def test_rows_without_coordinates_can_be_found_and_are_explained(visit, run, tmp_path):
    embedding = run.audit.embedding_.copy()
    embedding[5] = np.nan
    with pytest.warns(EmbedTrustWarning):
        audit = EmbeddingReliability("pca", n_permutations=1).fit(run.X, embedding=embedding)
    page = visit(write_report(tmp_path / "report.html", audit, ids=run.ids))
    expect(page.locator("#verdict")).to_contain_text("1 row has no coordinates")
    assert len(layer(page, "points")) + len(layer(page, "crosses")) == 199
    page.fill("#search", run.ids[5])
    expect(page.locator("#inspector")).to_contain_text("Dubious. It has no coordinates")
    assert np.isfinite(view(page)).all()
    assert "NaN" not in page.inner_text("main")


def test_a_page_too_large_for_whole_lists_keeps_the_nearest(visit, run, tmp_path, monkeypatch):
    monkeypatch.setattr("embedtrust.report._map_data.MAX_NEIGHBOR_ENTRIES", 200 * 8)
    page = visit(write_report(tmp_path / "report.html", run.audit))
    page.fill("#search", "row 199")
    expect(page.locator("#inspector")).to_contain_text("Of its 8 true nearest neighbours")
    nearest = cdist(run.X[-1:], run.X)[0].argsort()[1:9]
    np.testing.assert_array_equal(layer(page, "lit"), run.audit.embedding_[nearest])


def test_the_islands_are_drawn_and_a_broken_row_is_explained(visit, tmp_path):
    X = np.random.default_rng(0).normal(size=(300, 4)) * [3, 3, 1, 1]
    Y = X[:, :2].copy()
    Y[:30] = Y[:30] / 5 + 25
    audit = EmbeddingReliability("pca", n_permutations=1, random_state=0).fit(X, embedding=Y)
    page = visit(write_report(tmp_path / "report.html", audit))
    data = "name => Bokeh.documents[0].get_model_by_name(name).data"
    ends = audit.gaps_[["first_row", "second_row"]].to_numpy()
    np.testing.assert_allclose(page.evaluate(data, "bridges joined")["xs"], Y[ends, 0])
    assert any(min(loop) > 20 for loop in page.evaluate(data, "outlines joined")["xs"])
    outlined = page.locator("#map").screenshot()
    page.uncheck("#show-islands")
    page.wait_for_timeout(200)
    assert page.locator("#map").screenshot() != outlined
    page.fill("#search", "row 0")
    expect(page.locator("#inspector")).to_contain_text("dubious whatever its score")
    expect(page.locator("#inspector")).to_contain_text("1, joined")


def test_rows_drawn_at_the_edge_leave_no_trace(visit, run):
    page = visit(run.path)
    page.locator("#inspector li button").first.click()
    for viewport in ({"width": 1, "height": 1}, page.viewport_size):  # as a screenshot may do
        page.set_viewport_size(viewport)
        page.wait_for_timeout(300)
    image = matplotlib.image.imread(io.BytesIO(page.locator("#map").screenshot()))
    assert image[:, :3].min() > 0.95


def test_island_numbers_stand_out_from_the_rows_beneath(visit, run):
    numbers = f"{PLOT}.renderers.find(r => r.data_source?.name === 'island numbers').glyph"
    assert visit(run.path).evaluate(f"{numbers}.background_fill_color.value") == "white"
