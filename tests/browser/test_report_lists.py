"""Lists of rows, and the files that they give."""

import csv
import io
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from matplotlib.path import Path as Loop
from playwright.sync_api import expect
from probes import downloaded, find, layer, listed, painted, position

from embedtrust import EmbeddingReliability, PriorWeightedLabelPropagation
from embedtrust._io.tables import write_csv
from embedtrust._results import result_table
from embedtrust.datasets import make_grb_like
from embedtrust.plot.palette import NOVELTY_COLORMAP
from embedtrust.report import write_report

TEXTS = [
    *("=1+1", "+cmd", " @sum", "-x", "-1.5e3", "\tTab", "'=kept", "007", "1e5", "NA", "é ☃ 星 🔭"),
    *(
        'say "hi"',
        "a,b",
        "two\nlines",
        "crlf\r\nline",
        "cr\r=1+1",
        'x",0\n"',
        ",0",
        " padded ",
        "__proto__",
    ),
]
NUMBERS = [0, -0.0, 1, 1e-4, 9.9e-5, -1e-7, 5e-324, 1e15, 1e16, 1.5e22, np.inf, -np.inf, np.nan]


@pytest.fixture(scope="module")
def catalogue(tmp_path_factory):
    """A report of results as the command line has them, with dropped, filled and new rows."""
    bursts, folder = make_grb_like(400), tmp_path_factory.mktemp("catalogue")
    X, new = bursts.data.to_numpy(), make_grb_like(60, random_state=1).data.to_numpy()[:2]
    y = bursts.target.map({"MS": "MS", "NSM": "=NSM", "MGF": 'M,"GF', "LM": "01"})
    audit = EmbeddingReliability("pca", n_permutations=1, random_state=0).fit(X)
    model = PriorWeightedLabelPropagation().fit(X, y)

    dropped = [0, 30, 402]
    kept = np.delete(np.arange(405), dropped)
    results = result_table(audit, model, new).drop(columns=["null_percentile", "far"])
    results = results.set_axis(kept).reindex(range(405))
    results = results.astype({"island": "Int64", "cluster": "Int64", "broken": "boolean"})
    names = [*TEXTS, *(f"GRB{170000000 + 7919 * i}" for i in range(405 - len(TEXTS)))]
    results.insert(0, "=name", names)
    results["label"] = pd.Series(y.to_numpy(), kept[:400])
    results = results.assign(status="ok", problem="", extra=np.resize(NUMBERS, 405))
    results.loc[dropped, ["status", "problem"]] = "dropped", "t90 is missing"
    results.loc[40, ["status", "problem"]] = "filled", "=flux is <b>negative"
    results.loc[402:, "status"] = "new;dropped", "new", "new;missing:t90,fluence"
    name = results["predicted"][403]
    results.loc[403, [f"low_{name}", f"high_{name}", "class_stability"]] = 0.25, 0.875, 0.75
    results.loc[404, ["x", "y", "predicted"]] = np.nan
    write_csv(results, folder / "results.csv")
    groups = np.resize(np.array([1, 2, None]), 400)
    suggestions = pd.DataFrame({"row": [90, 50], "reason": ["<b>far", "between MS and 01"]})
    path = write_report(
        folder / "report.html",
        audit,
        model,
        results=results,
        X_new=new,
        groups=groups,
        suggestions=suggestions,
    )
    return SimpleNamespace(
        path=path,
        audit=audit,
        results=results,
        fitted=results.loc[kept[:400]].assign(group=groups),
        text=(folder / "results.csv").read_bytes().decode(),
    )


def lines(text):
    return list(csv.reader(io.StringIO(text, newline="")))


def check_list(page, catalogue, wanted):
    """The panel counts and lists these rows, and its file has their lines of results.csv."""
    expect(page.locator("#inspector h3")).to_contain_text(f"{len(wanted)} row")
    shown = listed(page)
    while len(shown) < len(wanted) and page.locator("#page").is_visible():
        page.click("#inspector >> text=Next")
        shown += listed(page)
    assert sorted(shown) == sorted(wanted["=name"])
    heading, *every = lines(catalogue.text)
    by_name = dict(zip(catalogue.results["=name"], every, strict=True))
    assert lines(downloaded(page)) == [heading, *(by_name[name] for name in shown)]


def test_all_rows_in_table_order_are_results_csv_byte_for_byte(visit, catalogue):
    page = visit(catalogue.path)
    page.click("text=List all 405 rows")
    page.select_option("#order", "table order")
    assert downloaded(page) == catalogue.text
    assert listed(page)[: len(TEXTS)] == TEXTS


def test_a_flag_class_group_island_status_or_search_is_listed_whole(visit, catalogue):
    page, fitted, results = visit(catalogue.path), catalogue.fitted, catalogue.results
    trusted = fitted[fitted["flag"] == "trustworthy"]
    assert len(trusted) > 250
    for button, wanted in {
        "#legend button >> text=trustworthy": trusted,
        "#classes button >> text==NSM": fitted[fitted["predicted"] == "=NSM"],
        "#groups button >> text=2": fitted[fitted["group"] == 2],
        "#groups button >> text=no group": fitted[fitted["group"].isna()],
        "#islands button >> text=1": fitted[fitted["island"] == 1],
        "#legend button >> text=dropped": results.loc[[0, 30, 402]],
    }.items():
        page.click(button)
        check_list(page, catalogue, wanted)
    page.fill("#search", "grb171")
    check_list(page, catalogue, results[results["=name"].str.startswith("GRB171")])


def test_a_lasso_takes_the_rows_inside_it(visit, catalogue):
    page, results = visit(catalogue.path), catalogue.results
    points = results[["x", "y"]].to_numpy()
    page.click("#lasso")
    page.locator("#map").scroll_into_view_if_needed()
    box = page.locator("#map").bounding_box()
    corners = np.array([[5, 60], [box["width"] - 5, 60], [300, 300], [500, box["height"] - 5]])
    corners = np.vstack([corners, [5, box["height"] - 5]]) + np.array([box["x"], box["y"]])
    corners = corners.round()
    page.mouse.move(*corners[0])
    page.mouse.down()
    for corner in corners[1:]:
        page.mouse.move(*corner, steps=2)
    page.mouse.up()
    expect(page.locator("#inspector h3")).to_contain_text("In the lasso")
    expect(page.locator("#lasso")).to_have_attribute("aria-pressed", "false")

    spots = position(page, points.T)
    pixels = np.column_stack([spots["x"] + box["x"], spots["y"] + box["y"]])
    loop = Loop([*corners, corners[0]], closed=True)
    surely, maybe = sorted((loop.contains_points(pixels, radius=r) for r in (-6, 6)), key=sum)
    taken = results["y"].isin(pd.read_csv(io.StringIO(downloaded(page)), dtype=str)["y"].map(float))
    assert 20 < surely.sum() <= maybe.sum() < 380
    assert taken[surely].all()
    assert not taken[~maybe].any()


def test_every_input_row_is_found_with_its_status_and_problem(visit, catalogue):
    page, names = visit(catalogue.path), catalogue.results["=name"]
    text = find(page, names[30]).inner_text()
    assert "Status: dropped. Problem: t90 is missing." in text
    assert "Most probably" not in text
    expect(find(page, names[40])).to_contain_text("Status: filled. Problem: =flux is <b>negative.")
    expect(find(page, names[403])).to_contain_text("from 25.0% to 87.5%, and wins 75% of the draws")
    text = find(page, names[404]).inner_text()
    assert "Status: new; missing: t90, fluence." in text
    assert "No class" in text
    assert "not on the map" in text
    assert "NaN" not in page.inner_text("main")
    expect(page.locator("#verdict")).to_contain_text(
        "3 of the 405 input rows had bad or missing values"
    )

    # Dropped rows come between the fitted ones, and must shift no neighbour.
    find(page, catalogue.fitted["=name"].iloc[100])
    neighbors = catalogue.audit.neighbors_[100]
    assert listed(page) == list(catalogue.fitted["=name"].iloc[neighbors])
    np.testing.assert_array_equal(layer(page, "lit"), catalogue.audit.embedding_[neighbors])


def test_a_search_with_no_match_offers_near_ids_and_takes_none(visit, catalogue):
    page = visit(catalogue.path)
    for typed in ("bn170791900", "GRB 170791", "grb_170791900A", "GRB170791800"):
        expect(find(page, typed).locator("h3")).to_have_text("0 rows match")
        assert listed(page) == ["GRB170791900"], typed
        assert len(layer(page, "chosen")) == 0
    expect(find(page, "andromeda")).to_contain_text("No id comes near")
    assert listed(page) == []


def test_the_rows_to_label_next_are_marked_and_listed_best_first(visit, catalogue):
    page, names = visit(catalogue.path), list(catalogue.fitted["=name"].iloc[[90, 50]])
    np.testing.assert_array_equal(layer(page, "boxes"), catalogue.audit.embedding_[[50, 90]])
    expect(page.locator("#label-next tbody th")).to_have_text(names)
    page.click("#legend button >> text=label next")
    assert listed(page) == names
    page.locator("#inspector li button").first.click()
    expect(page.locator("#inspector")).to_contain_text("Label next: <b>far")


def test_a_group_far_from_every_label_is_told_and_listed(visit, tmp_path):
    X = np.random.default_rng(0).normal(size=(330, 4))
    X[150:300, 0] += 5
    X[300:, 1] += 6
    y = np.where(np.arange(330) % 30 == 5, np.repeat([0, 1, -1], [150, 150, 30]), -1)
    scored = EmbeddingReliability("pca", n_permutations=0).fit(X)
    model = PriorWeightedLabelPropagation().fit(X, y)
    ids = np.array([f"star {row}" for row in range(330)])
    page = visit(write_report(tmp_path / "report.html", scored, model, ids=ids))
    warning = page.locator("#verdict .warns")
    expect(warning).to_contain_text(model.describe_novelty(ids))

    page.select_option("#colour", "novelty")
    top = model.novelty_.argmax()
    shown = painted(page, scored.embedding_[top])
    np.testing.assert_allclose(shown, NOVELTY_COLORMAP(model.novelty_[top])[:3], atol=0.05)

    warning.locator("button").click()
    assert set(listed(page)) == set(ids[model.novel_groups_ >= 0])
    page.locator("#inspector li button").first.click()
    expect(page.locator("#inspector .warns")).to_contain_text("far from every label")
    assert f"Novelty\n{model.novelty_[top]:.3f}" in page.inner_text("#inspector")


def test_a_search_finds_a_group_that_the_legend_has_no_room_for(visit, tmp_path):
    X = np.random.default_rng(0).normal(size=(500, 3))
    audit = EmbeddingReliability("pca", n_permutations=0).fit(X)
    groups = [f"batch {row // 2:03}" for row in range(500)]
    page = visit(write_report(tmp_path / "report.html", audit, groups=groups))
    expect(find(page, "Batch 24").locator(".found button")).to_have_count(10)
    page.click("#inspector >> text=Group batch 249")
    assert sorted(listed(page)) == ["row 498", "row 499"]
    expect(page.locator("#inspector .found")).to_be_hidden()


def test_a_panel_knows_the_labels_that_the_fit_used(visit, tmp_path):
    bursts = make_grb_like(200)
    X, y = bursts.data.set_index(bursts.ids), bursts.target.set_axis(bursts.ids)
    audit = EmbeddingReliability("pca", n_permutations=0).fit(X)
    model = PriorWeightedLabelPropagation().fit(X, y)
    known, unknown = y.dropna().index[0], y.index[y.isna()][0]
    for labels in (None, bursts.truth):
        page = visit(write_report(tmp_path / f"{labels is None}.html", audit, model, labels=labels))
        expect(find(page, known)).to_contain_text(f"Labelled {y[known]}")
        expect(find(page, unknown)).to_contain_text("Most probably")
