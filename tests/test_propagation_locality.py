"""A class is predicted only where its own labels support it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits, make_blobs, make_moons

from embedtrust import PriorWeightedLabelPropagation as Propagation
from embedtrust.model_selection import leave_one_out

pytestmark = pytest.mark.filterwarnings("ignore:The predicted shares")
SEEDS = range(6)


def labelled_at(X, *spots_by_class):
    """Label the row nearest to each spot, in the first two features."""
    y = np.full(len(X), -1)
    for code, spots in enumerate(spots_by_class):
        y[cdist(spots, X[:, :2]).argmin(axis=1)] = code
    return y


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("end", [-1, 1])
@pytest.mark.parametrize("n_features", [2, 4])
def test_a_class_labelled_at_one_end_gets_no_band_along_the_others_border(seed, end, n_features):
    X = np.random.default_rng(seed).normal(size=(2000, n_features))
    X[:, 2:] /= 2
    left, right = [[-1, -1], [-1, 0], [-1, 1]], [[1, -1], [1, 0], [1, 1], [0.5, 0], [2, 0]]
    y = labelled_at(X, left, right, [[0, 2.6 * end], [0.3, 2.4 * end]])
    third = Propagation([20, 60, 20]).fit(X, y).transduction_ == 2
    assert third.sum() > 5
    assert (X[third, 1] * end > 0).all()


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("prior_mode", ["soft", "match"])
@pytest.mark.parametrize("kernel", ["knn", "rbf"])
def test_a_huge_prior_does_not_push_a_class_across_anothers_labels(seed, prior_mode, kernel):
    X = np.random.default_rng(seed).uniform([0, 0], [10, 2], size=(800, 2))
    y = labelled_at(X, [[1, 0.5], [1, 1.5], [2, 1]], [[5, 0.5], [5, 1.5]], [[9, 1]])
    model = Propagation([98, 1, 1], prior_mode=prior_mode, kernel=kernel).fit(X, y)
    assert not (model.transduction_[X[:, 0] > 5.5] == 0).any()
    assert not (model.predict(X + 0.01)[X[:, 0] > 5.5] == 0).any()
    even = model.with_priors([1, 1, 1])
    assert np.sum(model.transduction_ == 0) > np.sum(even.transduction_ == 0)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(("gap", "prior_mode"), [(3, "soft"), (5, "match")])
def test_nor_does_it_jump_a_class_in_many_dimensions(seed, gap, prior_mode):
    centers = np.outer([0, gap, 2 * gap], np.eye(30)[0])
    X, truth = make_blobs(900, centers=centers, shuffle=False, random_state=seed)
    y = np.where(np.arange(900) % 300 < 2, truth, -1)
    found = Propagation([90, 5, 5], prior_mode=prior_mode).fit(X, y).transduction_
    assert np.mean(found[truth == 2] == 0) < 0.05


@pytest.mark.parametrize("seed", SEEDS)
def test_nor_does_it_jump_between_the_turns_of_a_spiral(seed):
    rng = np.random.default_rng(seed)
    turn = np.linspace(3, 18, 1200)
    X = np.column_stack([turn * np.cos(turn), turn * np.sin(turn)]) + rng.normal(0, 0.3, (1200, 2))
    y = np.full(1200, -1)
    y[[50, 100, 400, 450, 1000, 1050]] = 0, 0, 1, 1, 2, 2
    assert not (Propagation([98, 1, 1]).fit(X, y).transduction_[480:] == 0).any()


def test_a_class_that_wins_few_rows_is_improbable_far_from_its_labels():
    X = np.random.default_rng(0).normal(size=(2000, 2))
    y = labelled_at(X, [[-1, 0], [0, -1], [1, 0], [0, 2.3], [0.5, 2.6]], [[0, 2.6], [0.4, 2.3]])
    assert Propagation([8, 2]).fit(X, y).label_distributions_[X[:, 1] < 0, 1].mean() < 0.3


def test_a_fitted_outlier_is_not_handed_to_the_largest_prior():
    X, truth = make_blobs(200, centers=[[0, 0], [6, 0]], random_state=0)
    y = np.where(np.arange(200) < 10, truth, -1)
    model = Propagation([995, 5]).fit(np.vstack([X, [[100, 0]]]), np.append(y, -1))
    assert model.transduction_[-1] == 1
    assert_allclose(model.label_distributions_[-1], 0.5, atol=1e-6)


@pytest.mark.parametrize("n_features", [2, 10])
def test_a_wrong_prior_leaves_a_clear_cluster_its_class(n_features):
    right = []
    for seed in SEEDS:
        X, truth = make_blobs(600, centers=np.eye(2, n_features) * 4.2, random_state=seed)
        y = np.where(np.arange(600) < 12, truth, -1)
        right.append(np.mean(Propagation([99, 1]).fit(X, y).transduction_ == truth))
    assert np.mean(right) > 0.98
    assert min(right) > 0.9


def test_straight_lines_do_not_cut_a_curved_class():
    right = []
    for seed in SEEDS:
        X, truth = make_moons(600, noise=0.08, random_state=seed)
        y = labelled_at(X, [[-1, 0]], [[0, 0.5]])
        right.append(np.mean(Propagation([1, 1]).fit(X, y).transduction_ == truth))
    assert np.median(right) > 0.99


@pytest.mark.parametrize("name", ["digits", "overlapping"])
def test_adding_a_label_does_not_lower_its_class_nearby(name):
    X, truth = load_digits(return_X_y=True)
    if name == "overlapping":
        X, truth = make_blobs(900, centers=[[0, 0], [2.5, 0], [0, 2.5]], random_state=0)
    y = np.where(np.arange(len(X)) < (20 if name == "digits" else 9), truth, -1)
    before, rng = Propagation(np.bincount(truth)).fit(X, y), np.random.default_rng(0)
    for row in rng.choice(np.flatnonzero(y < 0), 40):
        code = truth[row] if rng.random() < 0.7 else rng.choice(truth)
        after = before.with_labels(np.where(np.arange(len(X)) == row, code, y))
        near = cdist(X[[row]], X)[0].argsort()[1:11]
        gain = (after.label_distributions_ - before.label_distributions_)[near, code]
        assert gain.mean() > -0.01, (row, code)


@pytest.mark.filterwarnings("ignore:No label reaches")
@pytest.mark.parametrize("n_features", [2, 10])
def test_a_cluster_that_nobody_labelled_is_not_confident(n_features):
    stray, known = [], []
    for seed in SEEDS:
        centers = np.pad([[0, 0], [6, 0], [12, 0]], [(0, 0), (0, n_features - 2)])
        X, truth = make_blobs(900, centers=centers, random_state=seed)
        y = np.where((np.arange(900) < 15) & (truth < 2), truth, -1)
        sure = Propagation([1, 1]).fit(X, y).label_distributions_.max(axis=1) > 0.9
        stray.append(sure[truth == 2].mean())
        known.append(sure[truth < 2].mean())
    assert np.mean(stray) < 0.1
    assert np.mean(known) > 0.6


class TestLabelConfidence:
    X, truth = make_blobs(400, centers=[[0, 0], [4, 0]], random_state=0)
    y = labelled_at(X, [[0, 0], [0, 1], [5, 0]], [[4, 1], [4, -1]])  # the third is wrong
    wrong = np.arange(400) == cdist([[5, 0]], X).argmin()

    def fit(self, chance, **settings):
        confidence = np.where(self.wrong, chance, np.nan)
        return Propagation([1, 1], **settings).fit(self.X, self.y, confidence)

    @pytest.mark.parametrize("settings", [{}, {"calibrate": False}, {"kernel": "rbf"}])
    def test_runs_from_a_plain_label_to_none(self, settings):
        fits = [self.fit(chance, **settings) for chance in (1, 0.6, 0.2, 0.02, 0)]
        plain, without = (
            Propagation([1, 1], **settings).fit(self.X, y)
            for y in (self.y, np.where(self.wrong, -1, self.y))
        )
        assert_array_equal(fits[0].label_distributions_, plain.label_distributions_)
        assert_array_equal(fits[-1].label_distributions_, without.label_distributions_)
        near = cdist([[5, 0]], self.X)[0] < 0.7
        assert (np.diff([fit.label_distributions_[near, 0].mean() for fit in fits]) < 0).all()
        assert fits[3].transduction_[self.wrong] == 1

    def test_doubtful_labels_give_no_certain_rows(self):
        X, truth = make_blobs(100, centers=[[0, 0], [50, 0]], random_state=0)
        model = Propagation().fit(
            X, np.where(np.arange(100) < 20, truth, -1), np.where(truth, 0.7, 1)
        )
        assert model.label_distributions_[20:][truth[20:] == 1, 1].max() < 0.86
        assert np.median(model.label_distributions_[truth == 0, 0]) > 0.95

    def test_is_kept_when_another_label_is_hidden(self):
        rows = leave_one_out(self.fit(0.4)).rows
        for row in rows.index:
            y = np.where(np.arange(400) == row, -1, self.y)
            refit = Propagation([1, 1]).fit(self.X, y, np.where(self.wrong, 0.4, 1))
            assert_allclose(
                rows.p_label[row], refit.label_distributions_[row, self.y[row]], atol=1e-5
            )

    @pytest.mark.parametrize(
        ("confidence", "message"), [([80] * 400, "got 80"), ([1], "1 entries")]
    )
    def test_bad_values_are_named(self, confidence, message):
        with pytest.raises(ValueError, match=message):
            Propagation().fit(self.X, self.y, confidence)


@pytest.mark.parametrize("n_labels", [12, 200])
@pytest.mark.parametrize("calibrate", [True, False])
def test_row_order_does_not_matter_among_duplicates(n_labels, calibrate):
    rng = np.random.default_rng(0)
    truth = rng.integers(3, size=600)
    bits = rng.random((600, 8)) < rng.uniform(0.1, 0.9, (3, 8))[truth]
    y, order = np.where(np.arange(600) < n_labels, truth, -1), rng.permutation(600)
    first, second = (
        Propagation(calibrate=calibrate).fit(*xy) for xy in [(bits, y), (bits[order], y[order])]
    )
    assert_allclose(second.label_distributions_, first.label_distributions_[order], atol=1e-5)


def test_the_limit_on_hiding_labels_singly_counts_the_classes():
    X = np.random.default_rng(0).normal(size=(3000, 5))
    folds = [
        leave_one_out(
            Propagation(), X, np.where(np.arange(3000) < 120, np.arange(3000) % k, -1)
        ).n_folds
        for k in (2, 60)
    ]
    assert folds == [None, 10]
