"""What the report says, read from the file with no browser."""

import html
import re

import numpy as np
import pytest
from sklearn.datasets import make_blobs
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError

from embedtrust import EmbeddingReliability, EmbedTrustWarning, PriorWeightedLabelPropagation
from embedtrust.datasets import GRB_PRIORS, make_grb_like
from embedtrust.model_selection import leave_one_out, tune
from embedtrust.report import write_report
from embedtrust.report._wording import percent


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
    assert list(sections) == ["verdict", "explorer", "islands", "scores", "settings"]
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
    assert "new 0 no none n/a" in sections["new-rows"]


def test_tables_hold_the_estimators_numbers(read, bursts, audit, model):
    held_out = leave_one_out(model, bursts.data, bursts.target)
    new = make_grb_like(60, random_state=1).data[:2]
    sections = read(
        audit, model, groups=bursts.truth, held_out=held_out, X_new=new, new_ids=["one", "two"]
    )
    for name in model.classes_:
        cells = [GRB_PRIORS[name] / sum(GRB_PRIORS.values()), np.mean(model.transduction_ == name)]
        line = f"{name} {(bursts.target == name).sum()} {' '.join(map(percent, cells))}"
        assert line in sections["classes"]
    right = (held_out.rows["label"] == held_out.rows["predicted"]).sum()
    assert f"{right} of 20 labelled rows got the right class" in sections["verdict"]
    assert "commonest label would get 12." in sections["verdict"]
    assert f"Worst group {audit.summary(bursts.truth).index[0]} (" in sections["verdict"]
    best = percent(model.predict_proba(new)[1].max())
    line = f"two {audit.predict(new)[1]} no {model.predict(new)[1]} {best}"
    assert f"{line} {audit.score_samples(new)[1]:.3f}" in sections["new-rows"]


def test_classes_with_one_example_are_not_testable(read, bursts, audit):
    y = bursts.target.mask(bursts.target.duplicated())
    model = PriorWeightedLabelPropagation().fit(bursts.data, y)
    sections = read(audit, model, held_out=leave_one_out(model, bursts.data, y))
    assert "Nothing could be tested" in sections["verdict"]
    assert "one example only: LM, MGF, MS, NSM." in sections["held-out"]


def test_tuning_and_what_reproduces_the_run_are_listed(read, bursts):
    estimator = EmbeddingReliability("pca", n_permutations=1, random_state=7)
    result = tune(estimator, bursts.data, {"reducer__whiten": [True, False]})
    sections = read(result.best_estimator_, tuning=result, settings={"table": "bursts.csv"})
    assert (
        f"whiten={result.best_params_['reducer__whiten']} {result.best_score_:.3f}"
        in (sections["tuning"])
    )
    for entry in ("table bursts.csv", "random_state 7", f"numpy {np.__version__}"):
        assert entry in sections["settings"]


def test_the_same_fit_gives_the_same_bytes(tmp_path, audit, model):
    first, second = (write_report(tmp_path / name, audit, model) for name in "ab")
    assert first.read_bytes() == second.read_bytes()


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"ids": ["a"]}, ValueError, "ids must have one entry for each of the 200 rows"),
        ({"labels": ["a"]}, ValueError, "labels must have one entry"),
        ({"groups": ["a"]}, ValueError, "groups must have one entry"),
        ({"new_ids": ["a"]}, ValueError, "X_new, which was not given"),
        ({"propagation": PCA()}, TypeError, "PriorWeightedLabelPropagation; got PCA"),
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
