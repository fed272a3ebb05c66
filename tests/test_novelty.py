"""Rows and groups that fit no known class."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_digits, make_blobs
from sklearn.exceptions import NotFittedError
from sklearn.metrics import roc_auc_score
from sklearn.metrics.pairwise import rbf_kernel

from embedtrust import PriorWeightedLabelPropagation as Propagation
from embedtrust.datasets import GRB_PRIORS, make_grb_like
from embedtrust.model_selection import suggest_labels

pytestmark = pytest.mark.filterwarnings("ignore:No label reaches:embedtrust.EmbedTrustWarning")

X, TRUTH = make_blobs([500, 400, 100], centers=5.5 * np.eye(3, 8), random_state=0)


def labels(truth, each, without=None):
    y = np.full(len(truth), -1)
    for code in set(truth) - {without}:
        y[np.flatnonzero(truth == code)[:each]] = code
    return y


Y = labels(TRUTH, 4, without=2)


def test_an_unlabelled_digit_is_the_novel_one():
    digits, truth = load_digits(return_X_y=True)
    model, scores = Propagation().fit(digits, truth), []
    for code in range(10):
        y = labels(truth, 5, without=code)
        scores.append(roc_auc_score(truth[y < 0] == code, model.with_labels(y).novelty_[y < 0]))
    assert np.mean(scores) > 0.92


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"calibrate": False},
        {"metric": "manhattan"},
        {"kernel": "rbf"},
        {"kernel": "precomputed"},
    ],
)
def test_fitted_and_new_rows_of_an_unlabelled_cluster_stand_out(settings):
    new, kinds = make_blobs([50] * 3, centers=5.5 * np.eye(3, 8), random_state=1)
    fitted = X
    if settings.get("kernel") == "precomputed":
        fitted, new = rbf_kernel(X, gamma=0.5), rbf_kernel(new, X, gamma=0.5)
    model = Propagation(**settings).fit(fitted, Y)
    for novelty, truth in [(model.novelty_, TRUTH), (model.novelty(new), kinds)]:
        assert novelty.min() >= 0
        assert novelty.max() <= 1
        assert np.median(novelty[truth < 2]) < 0.2
        assert np.median(novelty[truth == 2]) > 0.8
    assert not model.novelty_[Y >= 0].any()
    assert_array_equal(model.novelty(fitted), model.novelty_)
    assert_allclose(model.novelty(new[:1]), model.novelty(new)[:1])


def test_the_group_is_named_until_it_has_a_label():
    table = pd.DataFrame(X, index=[f"cell{i}" for i in range(len(X))])
    model = Propagation().fit(table, Y)
    assert np.mean((model.novel_groups_ == 0) == (TRUTH == 2)) > 0.995
    (group,) = model.novel_groups().itertuples()
    assert TRUTH[table.index.get_loc(group.typical_row)] == 2
    assert f"{group.rows} rows around row {group.typical_row}" in model.describe_novelty()
    labelled = model.with_labels(np.where(table.index == group.typical_row, 2, Y))
    assert labelled.describe_novelty() is None
    assert labelled.novel_groups().empty
    assert np.median(labelled.novelty_[TRUTH == 2]) < 0.2
    assert model.describe_novelty() is not None


@pytest.mark.parametrize("n_features", [2, 5, 30])
@pytest.mark.parametrize("each", [3, 10, 100])
def test_labelled_gaussians_raise_no_alarm(n_features, each):
    centres = 7 * np.eye(3, n_features)
    points, truth = make_blobs([700, 400, 200], centers=centres, random_state=each)
    model = Propagation().fit(points, labels(truth, each))
    assert model.describe_novelty() is None
    assert np.mean(model.novelty_ > 0.5) < 0.15


@pytest.mark.parametrize("n_rows", [300, 500, 1000])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"metric": "manhattan"},
        {"kernel": "rbf"},
        {"kernel": "rbf", "gamma": 20, "calibrate": False},
        {"kernel": "precomputed"},
    ],
)
def test_simulated_bursts_have_a_group_only_where_a_class_has_no_label(settings, n_rows):
    for seed in range(10 if n_rows == 500 else 2):
        bursts = make_grb_like(n_rows, random_state=seed)
        is_precomputed = settings.get("kernel") == "precomputed"
        fitted = rbf_kernel(bursts.data, gamma=20) if is_precomputed else bursts.data
        model = Propagation(**settings).fit(fitted, bursts.target)
        assert model.describe_novelty() is None
        groups = model.with_labels(bursts.target.where(bursts.target != "LM")).novel_groups_
        assert np.mean((groups == 0) == (bursts.truth == "LM")) > 0.97


@pytest.mark.parametrize("gamma", ["auto", 20, 1e4])
@pytest.mark.parametrize("calibrate", [True, False])
def test_the_findings_of_an_rbf_fit_are_those_of_the_neighbour_graph(gamma, calibrate):
    bursts = make_grb_like(300)
    expected = Propagation(GRB_PRIORS).fit(bursts.data, bursts.target)
    model = Propagation(GRB_PRIORS, kernel="rbf", gamma=gamma, calibrate=calibrate)
    first = suggest_labels(Propagation(kernel="rbf", gamma=gamma), bursts.data)
    pd.testing.assert_frame_equal(first, suggest_labels(Propagation(), bursts.data))
    model.fit(bursts.data, bursts.target)
    assert_array_equal(model.novelty_, expected.novelty_)
    pd.testing.assert_frame_equal(suggest_labels(model), suggest_labels(expected))
    columns = ["share", "share_low", "share_high"]
    assert_array_equal(model.summary()[columns][:4], expected.summary()[columns])
    low, high = model.summary().loc["LM", ["share_low", "share_high"]]
    assert 0.15 < low < np.mean(bursts.truth == "LM") < high < 0.25


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_the_width_of_precomputed_affinities_changes_no_group_and_hardly_a_share(form):
    wide, narrow = (
        Propagation(kernel="precomputed").fit(form(rbf_kernel(X, gamma=gamma)), Y)
        for gamma in (0.05, 5)
    )
    assert np.mean((narrow.novel_groups_ == 0) == (TRUTH == 2)) > 0.99
    assert_array_equal(wide.novel_groups_, narrow.novel_groups_)
    # The narrow kernel finds a few rows untypical, which may move a bound by one row.
    highs = (model.summary()["share_high"] * len(X) for model in (wide, narrow))
    assert_allclose(*highs, rtol=0, atol=1.01)
    assert np.mean(narrow.novelty_[TRUTH < 2] > 0.9) < 0.01


def test_a_group_is_called_unreached_only_if_the_classifier_does_not_reach_it():
    model = Propagation(kernel="rbf").fit(X + 4 * (TRUTH[:, None] == 2), Y)
    assert model.reached_.all()
    assert "100 rows around row" in model.describe_novelty()
    assert "(unreached)" not in model.describe_novelty()


@pytest.mark.parametrize("n_features", [5, 30])
def test_a_class_with_one_label_among_classes_with_many_is_no_group(n_features):
    for seed in range(5):
        points, truth = make_blobs([600] * 3, centers=7 * np.eye(3, n_features), random_state=seed)
        y = labels(truth, 20, without=2)
        y[np.argmax(truth == 2)] = 2
        assert Propagation().fit(points, y).describe_novelty() is None


@pytest.mark.parametrize("n_features", [2, 5, 30])
def test_an_unlabelled_class_of_half_the_rows_is_a_group(n_features):
    centres = 6 * np.eye(3, n_features, k=-1)
    points, truth = make_blobs([200, 200, 400], centers=centres, random_state=1)
    model = Propagation().fit(points, labels(truth, 5, without=2))
    assert np.mean((model.novel_groups_ == 0) == (truth == 2)) > 0.98


def test_ten_rows_beyond_one_end_of_a_class_are_marked_whether_fitted_or_new():
    points, truth = make_blobs([2000, 500], centers=[[0, 0, 0, 0], [-4, 0, 0, 0]], random_state=0)
    extreme = np.random.default_rng(0).normal([6.5, 0, 0, 0], [0.01, 0.7, 0.7, 0.7], (10, 4))
    y = labels(truth, 8)
    assert Propagation().fit(points, y).novelty(extreme).min() > 0.9
    model = Propagation().fit(np.vstack([points, extreme]), np.append(y, [-1] * 10))
    assert model.novelty_[-10:].min() > 0.9
    assert_array_equal(np.flatnonzero(model.novel_groups_ >= 0), np.arange(2500, 2510))


@pytest.mark.parametrize("n_extreme", [12, 300])
def test_a_loose_or_a_large_group_does_not_hide_itself(n_extreme):
    points, truth = make_blobs([2000, 500], centers=[[0, 0, 0, 0], [-4, 0, 0, 0]], random_state=0)
    extreme = np.random.default_rng(0).normal([6.5, 0, 0, 0], [0.05, 1, 1, 1], (n_extreme, 4))
    y = np.append(labels(truth, 5), [-1] * n_extreme)
    model = Propagation().fit(np.vstack([points, extreme]), y)
    assert np.median(model.novelty_[2500:]) > 0.9
    assert np.mean(model.novel_groups_[2500:] >= 0) > 0.8
    assert (suggest_labels(model)["row"] >= 2500).any()


def test_a_label_that_is_probably_wrong_covers_nothing():
    guess = np.arange(len(X)) == np.flatnonzero(TRUTH == 2)[0]
    model = Propagation().fit(X, np.where(guess, 2, Y), np.where(guess, 0.1, 1))
    assert_allclose(model.novelty_, Propagation().fit(X, Y).novelty_, atol=1e-6)


def test_one_wild_row_is_novel_and_an_unreached_cluster_wholly_so():
    points = np.vstack([X + 100 * (TRUTH[:, None] == 2), np.full(8, -1e9)])
    model = Propagation().fit(points, np.append(Y, -1))
    assert_allclose(model.novelty_[np.append(TRUTH == 2, True)], 1)
    assert "100 rows around row" in model.describe_novelty()
    assert "(unreached)" in model.describe_novelty()
    assert_allclose(model.novelty(np.full((1, 8), 1e30)), 1)


def test_priors_units_and_row_order_change_nothing():
    order, expected = np.random.default_rng(0).permutation(len(X)), Propagation().fit(X, Y)
    model = Propagation([1, 99], prior_mode="soft").fit(1e-8 * X[order], Y[order])
    assert_allclose(model.novelty_, expected.novelty_[order], atol=1e-5)
    assert_array_equal(model.novel_groups_, expected.novel_groups_[order])


def test_a_wholly_labelled_table_still_knows_a_stranger():
    model = Propagation().fit(X, TRUTH)
    assert not model.novelty_.any()
    assert np.median(model.novelty(X + 0.3)) < 0.1
    assert np.median(model.novelty(X - 8 * np.eye(8)[7])) > 0.5
    with pytest.raises(NotFittedError):
        Propagation().novelty(X)
    assert not hasattr(Propagation(), "novelty_")
