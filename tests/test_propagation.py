"""The published method, labels and priors, and inputs that trouble other tools."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_digits, make_blobs
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.semi_supervised import LabelPropagation

from embedtrust import EmbedTrustWarning
from embedtrust import PriorWeightedLabelPropagation as Propagation

seeded = settings(max_examples=40, derandomize=True, deadline=None, database=None)
X, TRUTH = make_blobs(150, centers=[[0, 0], [3.5, 0], [0, 3.5]], random_state=0)
Y = np.where(np.arange(150) < 15, TRUTH, -1)
NAMES = np.array(["a", "b", "c"], dtype=object)
PRIORS = np.array([0.6, 0.3, 0.1])


def probabilities(X, y, *args, **kwargs):
    return Propagation(*args, **kwargs).fit(X, y).label_distributions_


def test_published_method_equals_scikit_learn_followed_by_the_two_steps():
    oracle = LabelPropagation(gamma=1.5, tol=1e-12, max_iter=100_000).fit(X, Y)
    mass = oracle.label_distributions_.sum(axis=0)

    def two_steps(propagated):
        weighted = propagated * PRIORS / mass
        return weighted / weighted.sum(axis=1, keepdims=True)

    model = Propagation(PRIORS, kernel="rbf", gamma=1.5, calibrate=False).fit(X, Y)
    assert_allclose(model.propagated_, oracle.label_distributions_, atol=1e-9)
    assert_allclose(model.class_mass_, mass)
    assert_allclose(model.label_distributions_, two_steps(oracle.label_distributions_), atol=1e-9)
    assert_allclose(
        model.predict_proba(X + 0.05), two_steps(oracle.predict_proba(X + 0.05)), atol=1e-9
    )


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("calibrate", [True, False])
def test_precomputed_affinities_equal_the_rbf_kernel(form, calibrate):
    direct = Propagation(kernel="rbf", gamma=0.5, calibrate=calibrate).fit(X, Y)
    affinities = rbf_kernel(X, gamma=0.5)
    model = Propagation(kernel="precomputed", calibrate=calibrate).fit(form(1e9 * affinities), Y)
    assert_allclose(model.propagated_, direct.propagated_, atol=1e-7)
    assert_array_equal(model.transduction_, direct.transduction_)
    assert_array_equal(model.predict_proba(1e9 * affinities), model.label_distributions_)
    new = 1e9 * rbf_kernel([[0.1, 0.1], [12, 12], [1e6, 0]], X, gamma=0.5)
    assert_allclose(
        model.predict_proba(form(new))[0], direct.predict_proba([[0.1, 0.1]])[0], atol=0.01
    )
    assert_array_equal(model.reaches(form(new)), [True, False, False])


@pytest.mark.parametrize("kernel", ["knn", "rbf"])
def test_cluster_without_labels_gets_the_priors_and_one_warning(kernel):
    far, truth = make_blobs(90, centers=[[0, 0], [500, 0], [0, 500]], shuffle=False, random_state=0)
    y = np.where(np.isin(np.arange(90), [0, 1, 30, 31]), truth, -1)
    with pytest.warns(EmbedTrustWarning, match="30 of 90 rows") as caught:
        model = Propagation([3, 1], kernel=kernel).fit(far, y)
    assert len(caught) == 1
    assert_array_equal(model.reached_, truth < 2)
    assert_array_equal(model.transduction_[:60], truth[:60])
    assert_allclose(model.label_distributions_[60:], [[0.75, 0.25]] * 30)
    assert_array_equal(model.reaches([[0, 0], [0, 500]]), [True, False])
    assert_allclose(model.summary()["most_probable_share"], [1 / 3] * 3)
    assert model.summary().index[-1] == "(unreached)"


@pytest.mark.parametrize("kernel", ["knn", "rbf"])
@pytest.mark.parametrize("calibrate", [True, False])
def test_far_new_row_gets_the_priors(kernel, calibrate):
    model = Propagation(PRIORS, kernel=kernel, calibrate=calibrate).fit(X, Y)
    far = [[1e6, 0], [-1e300, 1e300]]
    assert_allclose(model.predict_proba(far), [PRIORS] * 2)
    assert not model.reaches(far).any()
    with pytest.warns(EmbedTrustWarning, match="reaches 2 of 3 rows .the first is row 1"):
        model.predict([X[0], *far])


@pytest.mark.parametrize("kernel", ["knn", "rbf"])
@pytest.mark.parametrize(("factor", "offset"), [(1e3, 0), (1e-3, 0), (1e-20, 0), (1, 1e7)])
def test_units_do_not_matter(kernel, factor, offset):
    expected = probabilities(X, Y, kernel=kernel)
    assert_allclose(probabilities(X * factor + offset, Y, kernel=kernel), expected, atol=1e-5)


def test_units_do_not_matter_where_distances_tie():
    digits, truth = load_digits(return_X_y=True)
    y = np.where(np.arange(len(truth)) < 30, truth, -1)
    assert_allclose(probabilities(digits * 0.001, y), probabilities(digits, y), atol=1e-5)


@pytest.mark.parametrize("marker", [-1, "-1", None, np.nan, pd.NA, ""])
@pytest.mark.parametrize(
    "container",
    [
        list,
        lambda y: np.array(y, dtype=object),
        pd.Series,
        pd.Categorical,
        lambda y: pd.array(y, "string"),
    ],
)
def test_no_marker_becomes_a_class(marker, container):
    model = Propagation().fit(X, container([NAMES[code] if code >= 0 else marker for code in Y]))
    assert model.classes_.tolist() == ["a", "b", "c"]
    assert_array_equal(model.label_distributions_, probabilities(X, Y))


@pytest.mark.parametrize("dtype", ["Int64", "Float64", "float64", "category"])
def test_numeric_labels_may_be_missing(dtype):
    model = Propagation({0: 6, 1: 3, 2: 1}).fit(X, pd.Series(Y).where(Y >= 0).astype(dtype))
    assert model.classes_.tolist() == [0, 1, 2]
    assert_allclose(model.label_distributions_, probabilities(X, Y, PRIORS))


def test_labelled_outlier_still_spreads():
    model = Propagation().fit(np.vstack([X, [[1e4, 0]]]), np.append(Y, 3))
    assert model.propagated_[:-1, 3].max() > 1e-3


def test_long_chain_converges():
    chain = sparse.diags_array([np.ones(499)] * 2, offsets=[-1, 1])
    y = [0, *[-1] * 498, 1]
    line = np.linspace(0, 1, 500)
    assert_allclose(
        Propagation(kernel="precomputed").fit(chain, y).propagated_[:, 1], line, atol=1e-8
    )
    assert_allclose(Propagation().fit(line[:, None], y).propagated_[:, 1], line, atol=0.02)


def test_dense_kernel_is_refused_at_once_and_the_default_stays_sparse():
    rng = np.random.default_rng(0)
    with pytest.raises(ValueError, match="at most 10,000 rows, got 700,000"):
        Propagation(kernel="rbf").fit(np.zeros((700_000, 15), np.float32), np.arange(700_000) % 2)
    # A dense graph of these rows would take 29 GB.
    large, y = rng.uniform(size=(60_000, 2)), np.full(60_000, -1)
    y[:40] = large[:40, 0] > 0.5
    assert np.mean(Propagation().fit(large, y).transduction_ == (large[:, 0] > 0.5)) > 0.85


@pytest.mark.parametrize(
    "settings", [{}, {"kernel": "rbf"}, {"metric": "cosine"}, {"metric": "manhattan"}]
)
def test_dense_and_csr_agree(settings):
    rows = np.maximum(np.hstack([X, np.random.default_rng(0).normal(1, 1, size=(150, 4))]), 0)
    dense = Propagation(**settings).fit(rows, Y)
    model = Propagation(**settings).fit(sparse.csr_array(rows), Y)
    assert_allclose(model.label_distributions_, dense.label_distributions_, atol=1e-6)
    assert_allclose(
        model.predict_proba(rows * 1.01),
        dense.predict_proba(sparse.csr_matrix(rows * 1.01)),
        atol=1e-6,
    )
    assert_array_equal(model.predict_proba(sparse.csr_array(rows)), model.label_distributions_)


def test_many_copies_of_a_row_are_reached_and_agree():
    model = Propagation().fit(np.vstack([X, np.tile(X[20], (40, 1))]), np.append(Y, [-1] * 40))
    assert model.reached_.all()
    assert_allclose(
        model.propagated_[150:], [Propagation().fit(X, Y).propagated_[20]] * 40, atol=1e-6
    )
    assert_allclose(
        model.label_distributions_[150:], [model.label_distributions_[20]] * 40, atol=1e-6
    )


@pytest.mark.parametrize(
    ("y", "priors", "message"),
    [
        ([None] * 6, None, "None of the 6 rows has a label"),
        (["a", "a", *[None] * 4], None, "only one class, 'a'"),
        ("ababab", {"a": 1, "b": 1, "c": 1}, "prior for 'c' but no labelled example"),
        ("abcabc", {"a": 1, "b": 1}, "no prior for 'c'"),
        ("ababab", {"a": 1, "b": -1}, "prior of 'b' must be a positive number, got -1"),
        ("ababab", [np.nan, 1], "prior of 'a'"),
        ("ababab", [0, 1], "prior of 'a'"),
        ("ababab", [1, 2, 3], "one prior for each of"),
        (["a", 1] * 3, None, "all text or all whole numbers"),
        ([0.5, 1] * 3, None, "continuous"),
        ("abab", None, "4 entries; expected one for each of 6"),
    ],
)
def test_bad_labels_and_priors_are_named(y, priors, message):
    with pytest.raises(ValueError, match=message):
        Propagation(priors).fit(X[:6], list(y))


@pytest.mark.parametrize(
    ("rows", "settings", "message"),
    [
        (X, {"kernel": "gauss"}, "'gauss'"),
        (X, {"prior_mode": "hard"}, "'hard'"),
        (X, {"calibrate": "no"}, "'no'"),
        (X, {"gamma": -1}, "got -1"),
        (X, {"n_neighbors": 0}, "n_neighbors"),
        (X, {"kernel": "precomputed"}, "square"),
        (X @ X.T, {"kernel": "precomputed"}, "Negative values"),
        (np.ones_like(X), {}, "identical"),
    ],
)
def test_bad_settings_are_named(rows, settings, message):
    with pytest.raises(ValueError, match=message):
        Propagation(**settings).fit(rows, Y)


def test_default_priors_are_smoothed_label_counts():
    assert_allclose(Propagation().fit(X[:8], [0, 0, 0, 1, -1, -1, -1, -1]).priors_, [4 / 6, 2 / 6])


def test_summary_counts_rows():
    model = Propagation(PRIORS).fit(X, Y)
    table = model.summary(threshold=0.8)
    assert_array_equal(table["labelled"], np.bincount(Y[:15]))
    assert_allclose(table["prior"], PRIORS)
    assert_allclose(table["most_probable_share"], np.bincount(model.transduction_) / 150)
    assert_allclose(table["confident_share"], (model.label_distributions_[15:] > 0.8).mean(axis=0))
    assert "prior_from" not in table
    assert set(Propagation().fit(X, Y).summary()["prior_from"]) == {"label counts"}


@pytest.mark.filterwarnings("ignore::embedtrust.EmbedTrustWarning")
@settings(seeded, max_examples=150)
@given(
    rows=arrays(
        float, st.tuples(st.integers(2, 30), st.just(2)), elements=st.floats(-1e6, 1e6, width=32)
    ),
    data=st.data(),
    kernel=st.sampled_from(["knn", "rbf"]),
    calibrate=st.booleans(),
    prior_mode=st.sampled_from(["soft", "match"]),
    n_neighbors=st.integers(1, 12),
)
def test_probabilities_are_finite_and_sum_to_one(rows, data, **parameters):
    rows[1, 0] = rows[0, 0] + 1
    y = data.draw(arrays(int, len(rows), elements=st.integers(-1, 2)))
    y[:2] = 0, 1
    model = Propagation(**parameters).fit(rows, y)
    for values in (model.label_distributions_, model.predict_proba(rows + 0.3)):
        assert (values >= 0).all()
        assert_allclose(values.sum(axis=1), 1)


shares = arrays(float, 3, elements=st.floats(1e-3, 1))


@seeded
@given(shares, st.floats(1e-100, 1e100), st.permutations(range(3)), st.booleans())
def test_priors_scale_and_class_names_do_not_matter(priors, scale, order, calibrate):
    names = NAMES[order]
    renamed = probabilities(
        X,
        np.where(Y >= 0, names[Y], None),
        dict(zip(names, priors * scale, strict=True)),
        calibrate=calibrate,
    )
    assert_allclose(renamed[:, order], probabilities(X, Y, priors, calibrate=calibrate), atol=1e-5)


@seeded
@given(shares, st.integers(0, 2), st.floats(1, 100))
def test_raising_a_prior_never_lowers_its_class_under_the_published_method(priors, code, factor):
    raised = priors * np.where(np.arange(3) == code, factor, 1)
    before, after = (probabilities(X, Y, p, calibrate=False)[:, code] for p in (priors, raised))
    assert (after >= before - 1e-12).all()
