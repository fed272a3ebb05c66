"""Probabilities that mean what they say, and shares that match."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_digits, make_blobs
from sklearn.metrics import balanced_accuracy_score

from embedtrust import EmbedTrustWarning
from embedtrust import PriorWeightedLabelPropagation as Propagation
from embedtrust.datasets import GRB_PRIORS, load_known_progenitors, make_grb_like

DIGITS, DIGIT = load_digits(return_X_y=True)


def few_labels(truth, per_class, seed):
    rng, y = np.random.default_rng(seed), np.full(len(truth), -1)
    for code in np.unique(truth):
        y[rng.choice(np.flatnonzero(truth == code), per_class, replace=False)] = code
    return y


def outcomes(X, truth, per_class, rough=0.0, **settings):
    """Return the confidence of each unlabelled row over ten draws, and whether it is right."""
    confidence, right = [], []
    for seed in range(10):
        y, shares = few_labels(truth, per_class, seed), np.bincount(truth)
        priors = shares * np.exp(rough * np.random.default_rng(seed).normal(size=len(shares)))
        model = Propagation(priors, **settings).fit(X, y)
        confidence.append(model.label_distributions_[y < 0].max(axis=1))
        right.append((model.transduction_ == truth)[y < 0])
    return np.concatenate(confidence), np.concatenate(right)


@pytest.mark.parametrize("per_class", [2, 5, 30])
def test_digits_are_accurate_and_calibrated_under_rough_priors(per_class):
    confidence, right = outcomes(DIGITS, DIGIT, per_class, rough=0.7)
    bins = np.minimum(confidence * 10, 9).astype(int)
    assert right.mean() > 0.9
    assert np.abs(np.bincount(bins, right - confidence)).sum() / len(right) < 0.05
    assert np.mean(confidence > 0.99) > 0.2
    assert right[confidence > 0.99].mean() > 0.98


def test_one_label_a_class_is_never_near_certain():
    confidence, right = outcomes(DIGITS, DIGIT, 1)
    assert confidence.max() < 0.99
    assert right.mean() > 0.8


@pytest.mark.parametrize("seed", range(5))
def test_meaningless_labels_give_no_confidence(seed):
    y = np.full(len(DIGIT), -1)
    y[np.random.default_rng(seed).choice(len(y), 20, replace=False)] = np.arange(20) % 4
    confidence = Propagation().fit(DIGITS, y).label_distributions_[y < 0].max(axis=1)
    assert confidence.max() < 0.99
    assert confidence.mean() < 0.6


def test_confidence_falls_as_classes_overlap():
    means = []
    for gap in (0.5, 2, 6):
        X, truth = make_blobs(600, centers=[[0, 0], [gap, 0]], random_state=0)
        means.append(outcomes(X, truth, 15)[0].mean())
    assert means[0] < 0.7 < means[1] < 0.9 < means[2]


def test_two_lucky_labels_do_not_make_one_cloud_look_certain():
    X = np.random.default_rng(0).normal(size=(800, 2))
    y = np.full(800, -1)
    y[np.argsort(X[:, 0])[[40, 50, -50, -40]]] = 0, 0, 1, 1
    assert Propagation().fit(X, y).label_distributions_[y < 0].max() < 0.99


def test_classes_that_share_a_cluster_do_not_spoil_a_distinct_one():
    X, truth = make_blobs(900, centers=[[0, 0], [0, 0], [7, 0]], random_state=0)
    y = few_labels(truth, 15, 0)
    probabilities = Propagation().fit(X, y).label_distributions_
    shared = probabilities[(y < 0) & (truth < 2)]
    assert shared.max() < 0.9
    assert shared[:, :2].sum(axis=1).mean() > 0.95
    assert probabilities[(y < 0) & (truth == 2), 2].mean() > 0.9


def test_confidence_fades_with_distance_for_new_and_fitted_rows():
    X, truth = make_blobs(400, centers=[[0, 0], [6, 0]], random_state=0)
    y = few_labels(truth, 5, 0)
    ray = np.column_stack([-np.linspace(1, 12, 100), np.zeros(100)])
    fading = Propagation().fit(X, y).predict_proba(ray)[:, 0]
    assert fading[0] > 0.95
    assert ((fading > 0.6) & (fading < 0.9)).any()
    assert fading[-1] == 0.5
    with_outlier = Propagation().fit(np.vstack([X, [[-1e3, 0]]]), np.append(y, -1))
    assert_allclose(with_outlier.label_distributions_[-1], 0.5)


def test_dominant_class_of_several_clusters_keeps_its_rows():
    kept = (DIGIT < 6) | (np.arange(len(DIGIT)) % 5 < 2)
    _, right = outcomes(DIGITS[kept], np.maximum(DIGIT[kept] - 5, 0), 2)
    assert right.mean() > 0.76


def test_similar_classes_are_told_apart_beside_distant_ones():
    centers = np.pad([[0, 0], [4.5, 0], [0, 8], [4.5, 8]], [(0, 0), (0, 18)])
    confidence, right = outcomes(*make_blobs(900, centers=centers, random_state=0), 3)
    assert right.mean() > 0.98
    assert np.mean(confidence > 0.95) > 0.93


def test_calibrated_class_mass_adds_up_to_the_rows():
    X, truth = make_blobs([400, 60, 140], centers=[[0, 0], [1, 0], [4, 0]], random_state=0)
    assert_allclose(Propagation().fit(X, few_labels(truth, 8, 0)).class_mass_.sum(), 600)


def test_match_counts_the_labelled_rows():
    X, truth = make_blobs(200, centers=[[0, 0], [1, 0]], random_state=0)
    model = Propagation([7, 3], prior_mode="match").fit(X, few_labels(truth, 40, 0))
    assert_allclose(model.summary()["most_probable_share"], [0.7, 0.3], atol=0.011)


def test_rare_class_is_not_starved():
    X, truth = make_blobs([1000, 400, 25], centers=5 * np.eye(3, 10), random_state=0)
    model = Propagation(np.bincount(truth)).fit(X, few_labels(truth, 2, 0))
    assert balanced_accuracy_score(truth, model.transduction_) > 0.95


@pytest.mark.parametrize("calibrate", [True, False])
def test_match_gives_the_priors_as_shares(calibrate):
    priors = np.arange(5, 15) / 95
    model = Propagation(priors, prior_mode="match", calibrate=calibrate)
    model.fit(DIGITS, few_labels(DIGIT, 3, 0))
    assert_allclose(model.summary()["most_probable_share"], priors, atol=0.005)
    assert np.mean(model.predict(DIGITS + 0.1) == model.transduction_) > 0.85


def test_match_keeps_a_boundary_that_lies_in_a_gap():
    X, truth = make_blobs([30, 70], centers=[[0, 0], [9, 0]], random_state=0)
    model = Propagation([3, 7], prior_mode="match").fit(X, few_labels(truth, 2, 0))
    assert (model.transduction_ == truth).all()
    assert model.label_distributions_.max(axis=1).min() > 0.6


def test_match_warns_when_the_graph_cannot_divide_that_way():
    X, truth = make_blobs(100, centers=[[0, 0], [100, 0]], random_state=0)
    with pytest.warns(EmbedTrustWarning, match="cannot match"):
        model = Propagation([6, 4], prior_mode="match").fit(X, few_labels(truth, 2, 0))
    assert (model.transduction_ == truth).all()


def test_a_new_class_needs_only_labels_and_a_prior():
    bursts = make_grb_like(ultra_long=True)
    model = Propagation(GRB_PRIORS | {"UL": 0.03}).fit(bursts.data, bursts.target)
    assert balanced_accuracy_score(bursts.truth, model.transduction_) > 0.95


@pytest.mark.parametrize("n_samples", [60, 2512])
def test_simulated_bursts_have_the_known_bursts_labels(n_samples):
    bursts, known = make_grb_like(n_samples), load_known_progenitors()
    counts = {"MS": 12, "NSM": 3, "MGF": 3, "LM": 2}
    assert bursts.data.shape == (n_samples, 30)
    assert bursts.target.value_counts().to_dict() == counts
    assert bursts.target.dropna().equals(bursts.truth[bursts.target.notna()])
    assert bursts.data.equals(make_grb_like(n_samples).data)
    assert known["progenitor"].value_counts().to_dict() == counts
    assert known.set_index("grb").loc["GRB 170817A", "name"] == "GRB170817529"
