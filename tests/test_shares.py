"""Class shares with intervals, and labels that are not a random sample."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits, make_blobs

from embedtrust import PriorWeightedLabelPropagation as Propagation
from embedtrust.model_selection import leave_one_out, suggest_labels

COLUMNS = ["share_low", "share", "share_high"]


def drawn(truth, each, rng):
    y = np.full(len(truth), -1)
    for code, n in enumerate(np.broadcast_to(each, truth.max() + 1)):
        y[rng.choice(np.flatnonzero(truth == code), n, replace=False)] = code
    return y


def test_intervals_cover_the_true_shares_and_are_not_idly_wide():
    rng, covered, ratios = np.random.default_rng(0), [], []
    for seed in range(25):
        sizes = rng.permutation([450, 250, 100, 50])
        X, truth = make_blobs(sizes, centers=rng.normal(scale=1.5, size=(4, 5)), random_state=seed)
        model = Propagation(sizes * rng.lognormal(sigma=0.7, size=4)).fit(X, drawn(truth, 5, rng))
        low, share, high = model.summary()[COLUMNS].to_numpy().T
        assert_allclose(share.sum(), 1)
        assert ((low <= share) & (share <= high)).all()
        covered.extend((low <= sizes / 850) & (sizes / 850 <= high))
        ratios.extend(high / low)
    assert np.mean(covered) >= 0.85
    assert np.median(ratios) < 2


def test_a_rare_class_is_not_swelled_by_a_large_one_that_overlaps_it():
    X, truth = make_blobs([5400, 600], centers=[[0, 0, 0, 0], [3, 0, 0, 0]], random_state=0)
    model = Propagation().fit(X, drawn(truth, 100, np.random.default_rng(0)))
    rare = model.summary().loc[1]
    assert rare["most_probable_share"] > 0.14
    assert rare["share_low"] < 0.1 < rare["share_high"]


def test_a_clear_class_ignores_its_prior_and_a_hidden_one_echoes_it():
    X, truth = make_blobs([700, 100, 200], centers=[[0, 0], [0, 0], [7, 0]], random_state=0)
    model = Propagation().fit(X, drawn(truth, [10, 2, 5], np.random.default_rng(0)))
    few, many = (model.with_priors(priors).summary() for priors in ([90, 5, 5], [10, 40, 50]))
    for table in (few, many):
        assert table["echoes_prior"].tolist()[1:] == [True, False]
        assert table.loc[2, "share"] == pytest.approx(0.2, abs=0.02)
    assert many.loc[1, "share"] > 2 * few.loc[1, "share"]
    assert not model.summary()["echoes_prior"].any()


def test_labelled_rows_are_counted_and_unreached_ones_could_be_anything():
    X, truth = make_blobs([300, 100, 100], centers=[[0, 0], [6, 0], [90, 0]], random_state=0)
    counted = Propagation([1, 1, 8]).fit(X, truth).summary()
    assert_allclose(counted[COLUMNS], np.tile([[0.6], [0.2], [0.2]], 3))
    assert not counted["echoes_prior"].any()
    y = drawn(truth, [5, 5, 0], np.random.default_rng(0))
    with pytest.warns(match="No label reaches"):
        table = Propagation().fit(X, y).summary()
    assert (table["share_low"][:2] <= [0.6, 0.2]).all()
    assert (table["share_high"][:2] >= [0.8, 0.4]).all()
    assert table.loc["(unreached)", COLUMNS].isna().all()


@pytest.mark.parametrize("settings", [{"calibrate": False}, {"prior_mode": "match"}])
def test_the_estimate_does_not_rest_on_how_the_priors_are_applied(settings):
    X, truth = make_blobs([300, 100], centers=[[0, 0], [3, 0]], random_state=0)
    y = drawn(truth, 5, np.random.default_rng(0))
    expected = Propagation([3, 1]).fit(X, y).summary()[COLUMNS]
    assert_allclose(Propagation([3, 1], **settings).fit(X, y).summary()[COLUMNS], expected)


def test_without_priors_the_labels_counts_move_no_border():
    X, truth = make_blobs([500, 500], centers=[[0, 0], [3, 0]], random_state=0)
    rng, model = np.random.default_rng(0), Propagation().fit(X, truth)
    shares = [
        [np.mean(m.transduction_) for m in (fitted, fitted.with_priors([3, 41]))]
        for fitted in (model.with_labels(drawn(truth, [2, 40], rng)) for _ in range(5))
    ]
    free, told = np.abs(np.subtract(shares, 0.5)).mean(axis=0)
    assert free < 0.1 < told
    assert_array_equal(model.with_labels(drawn(truth, [2, 40], rng)).priors_ * 44, [3, 41])


def test_gated_labels_flatter_the_held_out_accuracy_but_not_the_probabilities():
    X, truth = make_blobs(2000, centers=[[0] * 5, [1.5] + [0] * 4], random_state=0)
    y, along = np.full(2000, -1), np.argsort(X[:, 0])
    y[along[:20]], y[along[-20:]] = 0, 1
    model = Propagation().fit(X, y)
    result, accuracy = leave_one_out(model), np.mean(model.transduction_ == truth)
    assert result.accuracy > accuracy + 0.15
    assert result.expected_accuracy == pytest.approx(accuracy, abs=0.08)
    assert "easier than the others" in result.caution
    assert (
        leave_one_out(model.with_labels(drawn(truth, 20, np.random.default_rng(0)))).caution is None
    )


def test_suggested_labels_understate_it():
    X, truth = load_digits(return_X_y=True)
    y = drawn(truth, 1, np.random.default_rng(0))
    model = Propagation().fit(X, y)
    for _ in range(4):
        rows = suggest_labels(model)["row"]
        y[rows] = truth[rows]
        model = model.with_labels(y)
    result, accuracy = leave_one_out(model), np.mean(model.transduction_ == truth)
    assert result.accuracy < accuracy - 0.05
    assert result.expected_accuracy == pytest.approx(accuracy, abs=0.04)
    assert "harder than the others" in result.caution
