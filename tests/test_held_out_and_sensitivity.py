"""Leave-one-out and prior sensitivity, against plain refits."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale

from embedtrust import PriorWeightedLabelPropagation as Propagation
from embedtrust.model_selection import leave_one_out, prior_sensitivity

X, TRUTH = make_blobs(400, centers=[[0, 0], [2.5, 0], [0, 2.5]], random_state=0)


def first_labels(count):
    return np.where(np.arange(400) < count, TRUTH, -1)


@pytest.mark.parametrize(
    ("count", "settings"),
    [
        (14, {}),
        (14, {"calibrate": False}),
        (14, {"prior_mode": "match", "priors": [1, 1, 1]}),
        (14, {"kernel": "rbf"}),
        (64, {}),
        (178, {}),
    ],
)
def test_each_prediction_is_that_of_a_fit_without_the_label(count, settings):
    model, y = Propagation(**settings), first_labels(count)
    result = leave_one_out(model, X, y)
    assert result.n_folds is None
    assert not hasattr(model, "n_features_in_")
    for row, line in result.rows[:14].iterrows():
        refit = clone(model).fit(X, np.where(np.arange(400) == row, -1, y))
        assert line["predicted"] == refit.transduction_[row]
        assert line["p_label"] == pytest.approx(refit.label_distributions_[row, y[row]], abs=1e-5)
        assert line["probability"] == pytest.approx(refit.label_distributions_[row].max(), abs=1e-5)


def test_figures_summarise_the_rows():
    result = leave_one_out(Propagation(), X, first_labels(40))
    label, predicted = result.rows["label"], result.rows["predicted"].astype(int)
    assert result.accuracy == metrics.accuracy_score(label, predicted) < 1
    assert_allclose(result.balanced_accuracy, metrics.balanced_accuracy_score(label, predicted))
    assert_allclose(result.log_loss, -np.log(result.rows["p_label"]).mean())
    assert_array_equal(result.confusion, metrics.confusion_matrix(label, predicted))
    # Wilson's bounds are the shares from which the accuracy lies 1.96 standard errors.
    bounds = np.array(result.accuracy_interval)
    errors = (result.accuracy - bounds) / np.sqrt(bounds * (1 - bounds) / 40)
    assert_allclose(errors, [1.96, -1.96], atol=1e-3)


def test_class_with_one_example_is_not_testable():
    y = np.full(400, None)
    y[:5] = ["a", "a", "b", "b", "rare"]
    result = leave_one_out(Propagation(), X, y)
    assert result.not_testable == ["rare"]
    assert result.rows["testable"].tolist() == [True] * 4 + [False]
    assert result.rows.loc[4, ["predicted", "probability", "p_label"]].isna().all()
    assert result.confusion.to_numpy().sum() == 4

    y[[0, 2]] = None
    result = leave_one_out(Propagation(), X, y)
    assert result.not_testable == ["a", "b", "rare"]
    assert np.isnan([result.accuracy, result.log_loss, *result.accuracy_interval]).all()


def test_label_that_no_other_reaches_counts_as_wrong():
    far, _ = make_blobs(90, centers=[[0, 0], [500, 0], [0, 500]], shuffle=False, random_state=0)
    y = np.full(90, -1)
    y[[0, 1, 30, 31, 60]] = [0, 0, 1, 1, 0]
    result = leave_one_out(Propagation([3, 1]), far, y)
    assert result.rows.loc[60, "predicted"] is None
    assert result.rows.loc[60, "p_label"] == pytest.approx(0.75)
    assert result.accuracy == 0.8
    assert list(result.rows["probability"].isna()) == list(result.rows["predicted"].isna())


def test_many_labels_are_hidden_in_folds_without_leaking():
    result = leave_one_out(Propagation(), X, TRUTH)
    assert result.n_folds == 10
    assert result.rows["p_label"].notna().all()
    assert 0.75 < result.accuracy < 0.9
    assert (
        leave_one_out(Propagation(), X, np.random.default_rng(0).permutation(TRUTH)).accuracy < 0.42
    )


def test_rows_keep_their_names():
    table = pd.DataFrame(X, index=[f"row{i}" for i in range(400)])[::-1]
    y = first_labels(14)[::-1]
    for model in (Propagation(), make_pipeline(StandardScaler(), Propagation())):
        rows = leave_one_out(model, table, y).rows
        assert rows.index.tolist() == [f"row{i}" for i in range(13, -1, -1)]
        assert rows["position"].tolist() == list(range(386, 400))


def test_pipelines_are_accepted():
    y, pipeline = first_labels(14), make_pipeline(StandardScaler(), Propagation())
    expected = leave_one_out(Propagation(), scale(X), y)
    assert leave_one_out(pipeline, X, y).log_loss == pytest.approx(expected.log_loss)
    assert len(prior_sensitivity(pipeline.fit(X, y), {0: (0.1, 0.6)}).scenarios) == 9
    with pytest.raises(TypeError, match="got StandardScaler"):
        leave_one_out(StandardScaler(), X, y)


@pytest.mark.filterwarnings("ignore:The predicted shares")  # the labels keep more than 5%
@pytest.mark.parametrize("settings", [{}, {"calibrate": False}, {"prior_mode": "match"}])
def test_sensitivity_equals_refits_with_each_prior(settings):
    y = first_labels(14)
    model = Propagation([2, 2, 1], **settings).fit(X, y)
    result = prior_sensitivity(model, {2: (0.05, 0.5)})
    tried = result.scenarios["prior_2"]
    assert_allclose(
        [tried.min(), tried.max(), np.abs(tried - 0.2).min()], [0.05, 0.5, 0], atol=1e-12
    )

    refits = [Propagation([(1 - p) / 2, (1 - p) / 2, p], **settings).fit(X, y) for p in tried]
    shares = [refit.summary()["most_probable_share"] for refit in refits]
    assert_allclose(result.shares["share"], model.summary()["most_probable_share"])
    assert_allclose(result.shares["low"], np.min(shares, axis=0))
    assert_allclose(result.shares["high"], np.max(shares, axis=0))
    estimates = [refit.summary()["share"] for refit in refits]
    assert list(result.shares)[:3] == ["share", "low", "high"]
    assert_allclose(result.shares["estimated_share"], model.summary()["share"])
    assert_allclose(result.shares["estimated_low"], np.min(estimates, axis=0))
    assert_allclose(result.shares["estimated_high"], np.max(estimates, axis=0))
    assert_allclose(result.scenarios.filter(like="estimated_"), estimates)
    changed = np.flatnonzero(
        np.any([r.transduction_ != model.transduction_ for r in refits], axis=0)
    )
    assert len(changed) > 0
    assert_array_equal(result.rows.index, changed)
    kept = [refit.label_distributions_[changed, model.transduction_[changed]] for refit in refits]
    assert_allclose(result.rows["p_low"], np.min(kept, axis=0), atol=1e-6)
    assert_allclose(result.rows["p_high"], np.max(kept, axis=0), atol=1e-6)
    assert (result.rows["alternative"] != result.rows["predicted"]).all()


@pytest.mark.parametrize("settings", [{}, {"calibrate": False}, {"kernel": "rbf"}])
def test_new_labels_or_priors_on_a_fitted_graph_equal_a_new_fit(settings):
    model = Propagation(**settings).fit(X, first_labels(14))
    before, other = model.predict_proba(X + 0.1), np.where(TRUTH < 2, first_labels(40), -1)
    for changed, refit in [
        (model.with_labels(other), Propagation(**settings).fit(X, other)),
        (model.with_priors([1, 2, 5]), Propagation([1, 2, 5], **settings).fit(X, first_labels(14))),
    ]:
        assert changed.get_params() == refit.get_params()
        assert_array_equal(changed.label_distributions_, refit.label_distributions_)
        assert_array_equal(changed.predict_proba(X + 0.1), refit.predict_proba(X + 0.1))
    assert_array_equal(model.predict_proba(X + 0.1), before)
    assert leave_one_out(model).rows.equals(leave_one_out(model, X, first_labels(14)).rows)


def test_several_ranges_are_combined():
    model = Propagation().fit(X, first_labels(14))
    priors = prior_sensitivity(model, {0: (0.1, 0.7), 1: (0.1, 0.7)}).scenarios.filter(like="prior")
    assert 9 < len(priors) < 25
    assert (priors > 0).all(axis=None)
    assert_allclose(priors.sum(axis=1), 1)


@pytest.mark.parametrize(
    ("ranges", "message"),
    [
        ({7: (0.1, 0.2)}, "range for 7"),
        ({0: (5, 50)}, r"fractions.*got \(5, 50\)"),
        ({0: 0.3}, "got 0.3"),
        ({}, "got 0"),
        ({0: (0.6, 0.7), 1: (0.6, 0.7)}, "leave no share"),
    ],
)
def test_bad_ranges_are_named(ranges, message):
    with pytest.raises(ValueError, match=message):
        prior_sensitivity(Propagation().fit(X, first_labels(14)), ranges)
