"""The report's map, and the panel that explains a row."""

import io
from copy import copy

import matplotlib.image
import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_rgb
from playwright.sync_api import expect
from probes import AWKWARD, PLOT, find, layer, listed, next_frame, painted, position, view
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs
from sklearn.decomposition import PCA

from embedtrust import EmbeddingReliability, EmbedTrustWarning, PriorWeightedLabelPropagation
from embedtrust.model_selection import leave_one_out, prior_sensitivity
from embedtrust.plot import color_scale, palette
from embedtrust.report import write_report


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
    side = "higher than" if run.audit.scores_[row] > np.median(null) else "lower than"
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


def test_the_axes_asked_for_and_every_class_are_shown(visit, tmp_path):
    X, truth = make_blobs(200, n_features=8, centers=7, cluster_std=3, random_state=0)
    scored = EmbeddingReliability(PCA(6), n_permutations=0).fit(X)
    model = PriorWeightedLabelPropagation().fit(X, np.where(np.arange(200) < 100, truth, -1))
    page = visit(write_report(tmp_path / "report.html", scored, model, axes=(5, 1)))
    np.testing.assert_array_equal(layer(page, "points"), scored.embedding_[:, [5, 1]])
    expect(page.locator("#across")).to_have_value("6")
    outlines = """() => ["separate", "joined", "undecided"].flatMap(
        verdict => Bokeh.documents[0].get_model_by_name("outlines " + verdict).data.xs)"""
    assert page.evaluate(outlines)
    classes = find(page, "row 199").locator("dl").first.locator("dt")
    expect(classes).to_have_text([str(c) for c in np.argsort(-model.label_distributions_[199])])


def test_a_map_of_one_dimension_is_spread_into_a_band(visit, run, tmp_path):
    scored = EmbeddingReliability(PCA(1), n_permutations=0).fit(run.X)
    points = layer(visit(write_report(tmp_path / "report.html", scored)), "points")
    np.testing.assert_array_equal(np.sort(points[:, 0]), np.sort(scored.embedding_[:, 0]))
    assert len(np.unique(points[:, 1])) == 200


def test_the_map_is_coloured_by_the_users_columns(visit, run, tmp_path):
    row, rng = loneliest(run), np.random.default_rng(0)
    own = pd.DataFrame(
        {
            "score": rng.normal(size=200),  # as one of the page's own colourings is called
            "fluence": 10 ** rng.uniform(-8, -3, size=200),
            AWKWARD[1]: rng.choice(["a", "b", None], size=200),
            "seen": pd.date_range("2020-01-01", periods=200),
        }
    )
    own.loc[row, AWKWARD[1]] = "b"
    page = visit(write_report(tmp_path / "report.html", run.audit, color_by=own))
    expect(page.locator("#colour optgroup option")).to_have_text(list(own))
    first = page.locator("#colour > option").count()
    colors = [
        *(palette.SCORE_COLORMAP(color_scale(own[c])(own[c][row])) for c in ("score", "fluence")),
        palette.CLASS_COLORS[1],
        palette.SCORE_COLORMAP((row - 2) / 195),
    ]
    for offset, color in enumerate(colors):
        page.select_option("#colour", index=first + offset)
        shown = painted(page, run.audit.embedding_[row])
        np.testing.assert_allclose(shown, to_rgb(color), atol=0.05, err_msg=own.columns[offset])
        assert ("log scale" in page.inner_text("#legend")) == (offset == 1)
    expect(page.locator("#legend")).to_contain_text("2020-01-03")

    page.select_option("#colour", index=first + 2)
    page.click("#legend button >> text=no value")
    assert set(listed(page)) == {f"row {i}" for i in own.index[own[AWKWARD[1]].isna()]}
    values = find(page, f"row {row}").locator("dd").all_inner_texts()[-4:]
    assert [float(value) for value in values[:2]] == pytest.approx(list(own.iloc[row, :2]))
    assert values[2:] == ["b", str(own["seen"][row].date())]


def test_a_labelled_row_shows_its_held_out_probability(visit, tmp_path):
    X, truth = make_blobs(150, n_features=4, centers=3, cluster_std=5, random_state=0)
    y = np.where(np.arange(150) < 20, truth, -1)
    y[20] = 3
    scored = EmbeddingReliability("pca", n_permutations=0).fit(X)
    model = PriorWeightedLabelPropagation().fit(X, y)
    held_out, changed = leave_one_out(model), prior_sensitivity(model, {0: (0.02, 0.9)})
    path = tmp_path / "report.html"
    page = visit(write_report(path, scored, model, held_out=held_out, sensitivity=changed))

    tested = held_out.rows[held_out.rows["testable"]]
    right = tested["label"] == tested["predicted"]
    hit, miss = next(tested[right].itertuples()), next(tested[~right].itertuples())
    text = find(page, f"row {hit.position}").inner_text()
    assert f"it is still most probably {hit.label} at {hit.p_label:.1%}." in text
    text = find(page, f"row {miss.position}").inner_text()
    assert f"{miss.predicted} at {miss.probability:.1%}, and {miss.label} at " in text
    assert f" at {miss.p_label:.1%}." in text
    assert ">99.99%" not in text
    expect(find(page, "row 20")).to_contain_text("only example")

    page.click("#verdict [data-list=prior_alternative]")
    assert listed(page) == [f"row {row}" for row in changed.rows.index]
    page.locator("#inspector li button").last.click()
    last = changed.rows.iloc[-1]
    expect(page.locator("#inspector")).to_contain_text(
        f"Other priors make it {last['alternative']:.0f}. Over them, {last['predicted']:.0f} runs "
        f"from {last['p_low']:.1%} to {last['p_high']:.1%}."
    )


def test_every_dubious_row_has_a_reason_that_the_map_bears_out(visit, tmp_path):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 4)) * [3, 3, 0.5, 0.5]
    Y = X[:, :2].copy()
    Y[:30] = Y[:30] / 5 + 14  # an island torn off
    Y[30:120] += rng.normal(size=(90, 2)) * 1.5
    Y[np.abs(X[:, 0] - 5) < 0.1] *= -1  # rows sent across the map
    audit = EmbeddingReliability("pca", n_permutations=1, dubious_quantile=0.1, random_state=0)
    audit.fit(X, embedding=Y)
    page = visit(write_report(tmp_path / "report.html", audit))
    dubious = np.flatnonzero(audit.flags_ == "dubious")
    read = """rows => rows.map(row => {
        const button = document.querySelector("#verdict [data-list]").cloneNode();
        delete button.dataset.list;
        button.dataset.row = row;
        document.body.appendChild(button).click();
        button.remove();
        return document.querySelector("#inspector p").textContent;
    })"""
    kinds = set()
    for row, reason in zip(dubious, page.evaluate(read, dubious.tolist()), strict=True):
        neighbors = audit.neighbors_[row]
        ranks = cdist(Y[[row]], Y)[0].argsort().argsort()[neighbors]
        elsewhere = np.sum(audit.islands_[neighbors[:10]] != audit.islands_[row])
        if row < 30:
            kind, fact = "torn", "tore from island 0"
        elif audit.broken_[row] and elsewhere >= 3:
            kind, fact = "parted", f"{elsewhere} of its 10 closest true neighbours on island 1"
        elif audit.broken_[row]:
            kind, fact = "parted", f"far off, with {np.sort(ranks[:10])[5] - 1} or more rows nearer"
        elif (strays := np.sum(ranks > 60)) >= 3:
            kind, fact = "strays", f"{strays} of its 30 true neighbours are not even among"
        else:
            kind, fact = "patch", "the fault lies farther out among its 200 nearest"
        assert fact in reason
        kinds.add(kind)
    assert kinds == {"torn", "parted", "strays", "patch"}


def test_no_zero_has_a_sign(visit, run, tmp_path):
    audit = copy(run.audit)
    audit.local_scores_ = np.full(len(run.X), -0.0004)
    page = visit(write_report(tmp_path / "report.html", audit))
    page.locator("#inspector li button").first.click()
    assert "Local score\n0.000" in page.inner_text("#inspector")
