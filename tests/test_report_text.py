"""What the report says, read from the file with no browser."""

import html
import json
import pickle
import re
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from embedtrust import EmbeddingReliability, EmbedTrustWarning, PriorWeightedLabelPropagation
from embedtrust.cli import main
from embedtrust.cli._text import table_text
from embedtrust.datasets import GRB_PRIORS, make_grb_like
from embedtrust.model_selection import leave_one_out, prior_sensitivity, suggest_labels, tune
from embedtrust.report import describe_methods, write_report
from embedtrust.report._wording import decimal, percent
from embedtrust.saved import load_model, save_model


@pytest.fixture(scope="module")
def bursts():
    return make_grb_like(200)


@pytest.fixture(scope="module")
def audit(bursts):
    return EmbeddingReliability("pca", n_permutations=2, random_state=7).fit(bursts.data)


@pytest.fixture(scope="module")
def model(bursts):
    return PriorWeightedLabelPropagation(GRB_PRIORS).fit(bursts.data, bursts.target)


@pytest.fixture
def read(tmp_path):
    """Write a report, and return the text of each section by its id."""

    def read(*args, **options):
        page = write_report(tmp_path / "report.html", *args, **options).read_text("utf-8")
        body = page[: page.index("</main>")]
        return {
            name: " ".join(html.unescape(re.sub("<[^>]*>", " ", content)).split())
            for _, name, content in re.findall(
                r'(?s)<(header|section) id="(.*?)".*?>(.*?)</\1>', body
            )
        }

    return read


def test_the_verdict_comes_first_and_counts_the_flags(read, audit):
    sections = read(audit)
    assert list(sections) == ["verdict", "explorer", "islands", "scores", "methods", "settings"]
    for flag in ("trustworthy", "intermediate", "dubious"):
        assert f" {np.sum(audit.flags_ == flag)} {flag} " in sections["verdict"]
    trusted = audit.flags_ == "trustworthy"
    assert f"{percent(trusted.mean())} of the 200 rows are placed better" in sections["verdict"]
    assert f"{audit.broken_.sum()} of the 200 rows are broken" in sections["verdict"]
    assert audit.describe_islands() in sections["verdict"]
    assert "sampled" not in sections["verdict"]


def test_noise_is_not_praised(read):
    noise = np.random.default_rng(0).normal(size=(400, 10))
    audit = EmbeddingReliability("pca", n_permutations=5, random_state=0).fit(noise)
    assert "little sign of beating shuffled data" in read(audit)["verdict"]


def test_without_a_null_nothing_is_called_trustworthy(read, bursts, model):
    scored = EmbeddingReliability("pca", n_permutations=0).fit(bursts.data)
    for sections in (read(scored), read(scored, model, groups=bursts.truth, X_new=bursts.data[:1])):
        assert "no row is flagged" in sections["verdict"]
        assert "no seed was set" in sections.pop("settings")
        assert "trustworthy" not in " ".join(sections.values()).lower()


def test_without_a_null_groups_are_ranked_by_score(read, bursts):
    scored = EmbeddingReliability("pca", n_permutations=0).fit(bursts.data)
    worst = scored.scores_ < np.sort(scored.scores_)[10]
    verdict = read(scored, groups=np.where(worst, None, "rest"))["verdict"]
    assert f"no group (10 rows), with a mean score of {scored.scores_[worst].mean():.3f}" in verdict


def test_sampling_and_repeats_are_reported(read):
    audit = EmbeddingReliability(
        "pca", n_permutations=1, max_reference=200, n_repeats=2, random_state=0
    ).fit(make_grb_like(400).data)
    verdict = read(audit)["verdict"]
    assert "sampled estimates: each row is compared with 200 reference rows" in verdict
    assert "100% of the rows keep their flag in all 2 repeats" in verdict


def test_unreached_rows_are_counted_and_get_no_class(read):
    centers = [[0, 0, 0], [100, 0, 50], [0, 100, 200]]
    X, truth = make_blobs([30, 30, 40], centers=centers, shuffle=False, random_state=0)
    y = np.where((truth < 2) & (np.arange(100) % 10 == 0), truth, -1)
    with pytest.warns(EmbedTrustWarning):
        model = PriorWeightedLabelPropagation().fit(X, y)
    scored = EmbeddingReliability("pca", n_permutations=0).fit(X)
    sections = read(scored, model, X_new=X[-1:] + 0.01)
    assert "40 rows are reached by no label" in sections["verdict"]
    assert "30.0% of the 100 rows are most probably" in sections["verdict"]
    assert "new 0 new; unreached none n/a" in sections["new-rows"]


def test_tables_hold_the_estimators_numbers(read, bursts, audit, model):
    held_out = leave_one_out(model, bursts.data, bursts.target)
    new = make_grb_like(60, random_state=1).data[:2]
    sections = read(
        audit, model, groups=bursts.truth, held_out=held_out, X_new=new, new_ids=["one", "two"]
    )
    summary = model.summary()
    for name in model.classes_:
        share, low, high = map(percent, summary.loc[name, ["share", "share_low", "share_high"]])
        assert f"{name} {share} ({low} to {high})" in sections["verdict"]
        prior = percent(GRB_PRIORS[name] / sum(GRB_PRIORS.values()))
        own = held_out.rows[held_out.rows["label"] == name]
        line = f"{name} {len(own)} {(own['predicted'] == name).sum()} of {len(own)} "
        line += (
            f"{prior} {share} {low} to {high} no {percent(np.mean(model.transduction_ == name))}"
        )
        assert line in sections["classes"]
    right = (held_out.rows["label"] == held_out.rows["predicted"]).sum()
    assert f"got the right class {right} times in 20" in sections["verdict"]
    assert "always guessing MS would get 12." in sections["verdict"]
    assert f"Worst group {audit.summary(bursts.truth).index[0]} (" in sections["verdict"]
    best = percent(model.predict_proba(new)[1].max())
    line = f"two {audit.predict(new)[1]} new {model.predict(new)[1]} {best}"
    line += f" {model.novelty(new)[1]:.3f}"
    assert f"{line} {audit.score_samples(new)[1]:.3f}" in sections["new-rows"]


def test_classes_with_one_example_are_not_testable(read, bursts, audit):
    y = bursts.target.mask(bursts.target.duplicated())
    model = PriorWeightedLabelPropagation().fit(bursts.data, y)
    sections = read(audit, model, held_out=leave_one_out(model, bursts.data, y))
    assert "untested, since no class has two labelled rows" in sections["verdict"]
    assert "one example only: LM, MGF, MS, NSM." in sections["held-out"]


def test_tuning_and_what_reproduces_the_run_are_listed(read, bursts):
    estimator = EmbeddingReliability("pca", n_permutations=1, random_state=7)
    result = tune(estimator, bursts.data, {"reducer__whiten": [True, False]})
    sections = read(result.best_estimator_, tuning=result, settings={"table": "bursts.csv"})
    assert (
        f"whiten={result.best_params_['reducer__whiten']} best {result.best_score_:.3f}"
        in (sections["tuning"])
    )
    for entry in ("table bursts.csv", "random_state 7", f"numpy {np.__version__}"):
        assert entry in sections["settings"]


@pytest.mark.parametrize(
    ("wins", "losses", "verdict"),
    [
        (4, 5, "did no better than guessing"),
        (3, 3, "did no better than guessing"),
        (4, 0, "lead over guessing could be luck"),  # one chance in 16
        (5, 0, "did better than guessing"),  # one in 32
        (8, 3, "lead over guessing could be luck"),
    ],
)
def test_the_classes_are_judged_against_guessing(read, audit, model, wins, losses, verdict):
    held_out = leave_one_out(model)
    rows = held_out.rows.sort_values("label", key=lambda labels: labels == "MS", kind="stable")
    predicted = rows["label"].to_numpy(copy=True)
    predicted[wins:8], predicted[8 : 8 + losses] = "MS", "LM"
    text = read(audit, model, held_out=replace(held_out, rows=rows.assign(predicted=predicted)))
    assert f"{verdict}: " in text["verdict"]
    assert f"the right class {12 + wins - losses} times in 20" in text["verdict"]
    missed = {"LM", "MGF", "NSM"} - set(predicted[:wins])
    assert set(re.findall(r"(\w+) \(0 of", text["verdict"])) == missed


def test_a_caution_on_the_held_out_rows_follows_their_accuracy(read, audit, model):
    held_out = replace(leave_one_out(model), caution="The labelled rows are easier.")
    verdict = read(audit, model, held_out=held_out)["verdict"]
    assert "where guessing gets 25.0%. The labelled rows are easier." in verdict


def test_classes_that_nothing_tested_say_so(read, audit, model):
    assert "The classes are untested" in read(audit, model)["verdict"]


def test_a_share_that_echoes_its_prior_is_a_caution(read, bursts, audit, model):
    noise = np.random.default_rng(0).normal(size=(200, 5))
    blind = PriorWeightedLabelPropagation(GRB_PRIORS).fit(noise, bursts.target)
    echoes = ", ".join(blind.summary().query("echoes_prior").index)
    assert f"mostly echoes its prior for {echoes}." in read(audit, blind)["verdict"]
    assert "echoes" not in read(audit, model)["verdict"]


def test_the_range_of_a_prior_is_shown(read, bursts, audit):
    model = PriorWeightedLabelPropagation(GRB_PRIORS, calibrate=False)
    model.fit(bursts.data.iloc[:, :2], bursts.target)
    changed = prior_sensitivity(model, {"LM": (0.01, 0.9)})
    sections = read(audit, model, sensitivity=changed)
    assert f"In all, {len(changed.rows)} rows change class" in sections["verdict"]
    share, low, high, estimate, least, most = map(percent, changed.shares.loc["LM"])
    assert f"estimated share of LM varies most: {least} to {most}." in sections["verdict"]
    line = f"LM 1.0% to 90.0% {estimate} {least} to {most} {share} {low} to {high}"
    assert line in sections["classes"]


def test_label_counts_are_shown_as_priors_only_where_they_act_as_such(read, bursts, audit):
    for calibrate in (True, False):
        model = PriorWeightedLabelPropagation(calibrate=calibrate).fit(bursts.data, bursts.target)
        headings = read(audit, model)["classes"].partition("Labelled rows")[2]
        assert headings.startswith(" Estimated" if calibrate else " Prior, from label counts")


@pytest.mark.parametrize("part", ["labels", "priors", "settings", "features"])
def test_another_classifiers_results_are_refused(read, bursts, audit, model, part):
    other = PriorWeightedLabelPropagation(
        GRB_PRIORS | {"LM": 0.9} if part == "priors" else GRB_PRIORS,
        n_neighbors=15 if part == "settings" else 10,
    ).fit(
        bursts.data.iloc[:, :2] if part == "features" else bursts.data,
        bursts.truth if part == "labels" else bursts.target,
    )
    with pytest.raises(ValueError, match=f"held_out comes from a classifier with other {part}"):
        read(audit, model, held_out=leave_one_out(other))
    with pytest.raises(ValueError, match=f"sensitivity comes from a classifier with other {part}"):
        read(audit, model, sensitivity=prior_sensitivity(other, {"LM": (0.1, 0.2)}))
    if part != "labels":  # with every row labelled, there are none
        with pytest.raises(ValueError, match=f"suggestions comes from .* other {part}"):
            read(audit, model, suggestions=suggest_labels(other)[:5])


def test_suggestions_from_before_their_labels_came_are_refused(read, bursts, audit, model):
    earlier, y = suggest_labels(model), bursts.target.copy()
    y[earlier["row"]] = bursts.truth[earlier["row"]]
    with pytest.raises(ValueError, match="Call suggest_labels on this one"):
        read(audit, model.with_labels(y), suggestions=earlier)


def test_ids_and_labels_come_from_the_fit(tmp_path, bursts):
    X, y = bursts.data.set_index(bursts.ids), bursts.target.set_axis(bursts.ids)
    audit = EmbeddingReliability("pca", n_permutations=0).fit(X)
    model = PriorWeightedLabelPropagation().fit(X, y)
    new = (X[:1] + 0.1).set_axis(["tonight"])
    named = {"ids": X.index, "labels": y, "new_ids": ["tonight"]}
    by_default = write_report(tmp_path / "a.html", audit, model, X_new=new)
    by_hand = write_report(tmp_path / "b.html", audit, model, X_new=new, **named)
    assert page_data(by_default) == page_data(by_hand)


def test_a_novel_group_without_ids_is_named_as_the_page_names_rows(read):
    X, truth = make_blobs([30, 30, 40], centers=np.diag([100, 100, 100]), random_state=0)
    with pytest.warns(EmbedTrustWarning):
        model = PriorWeightedLabelPropagation().fit(X, np.where(truth < 2, truth, -1))
    verdict = read(EmbeddingReliability("pca", n_permutations=0).fit(X), model)["verdict"]
    assert re.search(r"40 rows around row \d+ ", verdict)


class Started(PCA):
    def __init__(self, n_components=2, init=None):
        super().__init__(n_components)
        self.init = init


def test_no_array_among_the_settings_is_printed(read, bursts):
    a = np.full((200, 2), 0.73191)
    secret = [a, pd.DataFrame(a), a.tolist(), a[:, 0], list(a[:, 0]), {"start": a[:1].tolist()}]
    secret += [partial(np.add, a), Started(2, a)]
    step = FunctionTransformer(lambda X, extra: X, kw_args={"extra": secret})
    audit = EmbeddingReliability(Started(), preprocessor=step, n_permutations=0)
    result = tune(audit, bursts.data, {"reducer__init": [secret]})
    pipeline = make_pipeline(step, result.best_estimator_)
    text = " ".join(read(pipeline, tuning=result, settings={"start": secret}).values())
    assert "Started(init=" in text
    assert "7319" not in text


def test_the_page_says_which_map_it_shows_and_what_won(read, bursts):
    X, grid = bursts.data, {"reducer__whiten": [True]}
    estimator = EmbeddingReliability("pca", n_permutations=0, random_state=0)
    good = PCA(2).fit_transform(X)
    lost, won = (tune(estimator, X, grid, embedding=Y) for Y in (good, good[::-1]))
    for result, shown, said in [
        (lost, lost.best_estimator_, "(whiten=True), not your own map. Keep your map. The best"),
        (won, won.best_estimator_, "not your own map. The best candidate is better than your"),
        (lost, good, "your own map, not the search's best candidate (whiten=True). Keep your map"),
        (lost, good[:, ::-1] ** 3, "does not show the map of the search's best candidate"),
    ]:
        is_winner = shown is result.best_estimator_
        sections = read(shown if is_winner else estimator.fit(X, embedding=shown), tuning=result)
        assert sections["verdict"].index(said) < sections["verdict"].index("The map shows")
        *statements, about_the_audit = result.describe().splitlines()
        assert " ".join(statements) in sections["tuning"]
        assert (about_the_audit in sections["tuning"]) == is_winner


def test_a_trade_off_with_the_users_map_is_told_at_the_top(read, bursts):
    estimator = EmbeddingReliability("pca", n_permutations=0, random_state=0)
    result = tune(estimator, bursts.data, embedding=PCA(2).fit_transform(bursts.data))
    table = result.cv_results_.copy()
    table.loc[table["baseline"], ["mean_score", "neighbor_recall", "ruled_out"]] = 0.99, 0.01, True
    sections = read(result.best_estimator_, tuning=replace(result, cv_results_=table))
    assert "prefer it for local structure, and yours for the overall layout" in sections["verdict"]
    assert "keep your" not in sections["verdict"].lower()
    assert "existing map keeps far fewer neighbours 0.990 assumed 0.005" in sections["tuning"]


def test_a_saved_models_record_holds_no_array(tmp_path, bursts):
    audit = EmbeddingReliability(Started(init=np.full((200, 2), 0.73191)), n_permutations=0)
    save_model(tmp_path / "m.embedtrust", audit.fit(bursts.data))
    record = load_model(tmp_path / "m.embedtrust").record
    assert record["settings"]["map"]["reducer"] == "Started(init=an array of shape (200, 2))"


def test_new_rows_go_through_each_pipelines_own_steps(read, bursts):
    X, new = bursts.data, make_grb_like(60, random_state=1).data[:1] * 1.2
    mapped = make_pipeline(StandardScaler(), EmbeddingReliability("pca", n_permutations=1)).fit(X)
    classified = make_pipeline(PCA(3), PriorWeightedLabelPropagation()).fit(X, bursts.target)
    sections = read(mapped, classified, X_new=new)
    best = percent(classified.predict_proba(new).max())
    assert f" {classified.predict(new)[0]} {best} " in sections["new-rows"]
    assert f" {mapped.score_samples(new)[0]:.3f} " in sections["new-rows"]
    assert "Steps before the map step 1 StandardScaler()" in sections["settings"]
    assert " ".join(describe_methods(mapped, classified).split()) in sections["methods"]


def page_data(path):
    return json.loads(
        re.search('id="data" type="application/json">(.*?)</', path.read_text("utf-8"))[1]
    )


def test_the_page_holds_features_only_when_asked_to(tmp_path, bursts, audit):
    plain = page_data(write_report(tmp_path / "a.html", audit))
    assert set(plain["numbers"]) == {"x", "y", "score", "local_score", "null_percentile"}
    asked = page_data(write_report(tmp_path / "b.html", audit, color_by=bursts.data.iloc[:, 0]))
    assert len(asked["numbers"]) == len(plain["numbers"]) + 1


def test_results_read_back_from_the_command_line_are_taken_if_they_fit(read, bursts, tmp_path):
    table = bursts.data.rename_axis("burst")
    table.iloc[3, 0] = np.nan
    table.to_csv(tmp_path / "t.csv")
    options = "--id burst --reducer pca --permutations 1 --bad-values drop --keep-scale --jobs 1"
    assert main(["audit", f"{tmp_path}/t.csv", *options.split(), "--out", f"{tmp_path}/out"]) == 0
    results = pd.read_csv(tmp_path / "out" / "results.csv")
    audit = EmbeddingReliability("pca", n_permutations=1, random_state=0).fit(table.dropna())
    assert "Dropped 1 of the 200 input rows" in read(audit, results=results)["verdict"]
    for wrong in (results[::-1], results[1:]):
        with pytest.raises(ValueError, match="199 fitted rows, in their order"):
            read(audit, results=wrong)
    with pytest.raises(ValueError, match="has 0 new rows, but X_new has 1"):
        read(audit, results=results, X_new=table[:1])


def test_the_result_is_a_path_that_a_notebook_can_show(tmp_path, audit, monkeypatch):
    path = write_report(str(tmp_path / "report.html"), audit)
    assert isinstance(path, Path)
    assert path == tmp_path / "report.html" == pickle.loads(pickle.dumps(path))
    display = type(path)._repr_html_
    assert html.escape(path.read_text("utf-8")) in display(path)
    assert display(path.parent) is None
    monkeypatch.setattr("embedtrust.report._notebook.MAX_INLINE_CHARACTERS", 1000)
    assert display(path) == f"<p>The report is too large to show here. Open {path}.</p>"


def test_the_same_fit_gives_the_same_bytes(tmp_path, audit, model):
    first, second = (write_report(tmp_path / name, audit, model) for name in "ab")
    assert first.read_bytes() == second.read_bytes()


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"ids": ["a"]}, ValueError, "ids must have one entry for each of the 200 rows"),
        ({"labels": ["a"]}, ValueError, "labels must have one entry"),
        ({"groups": ["a"]}, ValueError, "groups must have one entry"),
        ({"color_by": {"t90": [1]}}, ValueError, "must have one entry for each of the 200 rows"),
        ({"axes": (0, 2)}, ValueError, "axes must be two different dimensions"),
        ({"suggestions": pd.DataFrame({"row": [200], "reason": ""})}, ValueError, "names row 200"),
        ({"results": pd.DataFrame({"id": ["a"]})}, ValueError, "table of results.csv; it lacks"),
        ({"results": pd.DataFrame(), "ids": ["a"]}, ValueError, "already holds the ids"),
        ({"new_ids": ["a"]}, ValueError, "X_new, which was not given"),
        ({"propagation": PCA()}, TypeError, "PriorWeightedLabelPropagation, .* got PCA"),
        ({"propagation": PriorWeightedLabelPropagation()}, NotFittedError, "not fitted"),
    ],
)
def test_bad_input_leaves_the_earlier_report(tmp_path, audit, options, error, message):
    path = tmp_path / "report.html"
    path.write_text("earlier")
    with pytest.raises(error, match=message):
        write_report(path, audit, **options)
    assert [(file, file.read_text()) for file in tmp_path.iterdir()] == [(path, "earlier")]


def test_estimators_fitted_on_different_rows_are_refused(tmp_path, bursts, model):
    scored = EmbeddingReliability("pca", n_permutations=0).fit(bursts.data[:100])
    with pytest.raises(ValueError, match="same rows; they have 100 and 200"):
        write_report(tmp_path / "report.html", scored, model)


@pytest.mark.parametrize(
    ("share", "text"),
    [(0, "0%"), (1e-5, "<0.1%"), (0.125, "12.5%"), (0.99999, ">99.9%"), (1, "100%")],
)
def test_rounding_never_says_none_or_all(share, text):
    assert percent(share) == text


def test_no_zero_has_a_sign():
    assert [decimal(-0.0004), decimal(-0.0006), percent(-0.0)] == ["0.000", "-0.001", "0%"]
    table = pd.DataFrame({"score": [-0.0004], "share": [-0.0]})
    assert table_text(table).split()[2:] == ["0.000", "0.0%"]


def test_the_flags_and_a_single_shuffle_are_told_plainly(read, bursts):
    settings = {"dubious_quantile": 0.1, "trustworthy_quantile": 0.98, "random_state": 0}
    sections = read(EmbeddingReliability("pca", n_permutations=1, **settings).fit(bursts.data))
    assert "in the top 2% of shuffled rows, and it is not broken." in sections["verdict"]
    assert "in the bottom 10% of shuffled rows, or it is broken." in sections["verdict"]
    assert "The null comes from 1 shuffled copy of the data" in sections["scores"]
    assert re.search("came from 1 copy of the data .* The copy was mapped", sections["methods"])
