"""Inputs that would give a plausible wrong answer if they were taken as they come."""

import anndata
import numpy as np
import pandas as pd
import pytest
from astropy.table import MaskedColumn
from astropy.utils.masked import Masked
from sklearn.datasets import load_digits, make_blobs
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge
from sklearn.manifold import TSNE, Isomap, trustworthiness
from sklearn.metrics import pairwise_distances
from sklearn.neighbors import KNeighborsTransformer, kneighbors_graph
from sklearn.pipeline import make_pipeline

from embedtrust import EmbeddingReliability, PriorWeightedLabelPropagation, reliability_scores
from embedtrust.model_selection import LabeledKFold
from embedtrust.plot import ClassProbabilityDisplay, ReliabilityDisplay
from embedtrust.reducers import make_reducer
from embedtrust.report import write_report

X, TRUTH = make_blobs(150, 6, centers=3, random_state=0)
KNOWN = np.arange(150) < 12
LABELS = np.where(KNOWN, TRUTH, -1)


def audit(reducer="pca", **settings):
    return EmbeddingReliability(reducer, **{"random_state": 0, "n_permutations": 2, **settings})


def classify(X, y, priors=None, **settings):
    return PriorWeightedLabelPropagation(priors, **settings).fit(X, y)


@pytest.fixture
def joined():
    """Simulated rows whose graph is in one piece, and their labels."""
    rows, truth = make_blobs(150, 6, centers=3, cluster_std=4, random_state=0)
    return rows, np.where(KNOWN, truth, -1)


def test_a_matrix_of_distances_is_not_taken_for_features():
    import umap

    distances = pairwise_distances(np.random.default_rng(0).normal(size=(100, 10)))
    for reducer in (umap.UMAP(metric="precomputed"), make_pipeline(TSNE(metric="precomputed"))):
        with pytest.raises(ValueError, match=r"'precomputed'.*Pass the features"):
            audit(reducer).fit(distances)
    for use in (audit().fit, lambda D: reliability_scores(D, X[:100, :2])):
        with pytest.raises(ValueError, match="matrix of distances"):
            use(distances)


def test_a_reducer_may_compute_its_own_distances(joined):
    steps = make_pipeline(
        KNeighborsTransformer(n_neighbors=30), Isomap(n_neighbors=20, metric="precomputed")
    )
    assert audit(steps).fit(joined[0]).scores_.mean() > 0.5


@pytest.mark.parametrize(
    "rows", [X, load_digits().data[:150], np.random.default_rng(0).random((150, 10))]
)
def test_distances_are_not_taken_for_affinities(rows):
    full, listed = pairwise_distances(rows), kneighbors_graph(rows, 60, mode="distance")
    for distances in (full, full**2, pairwise_distances(rows, metric="cosine"), listed):
        with pytest.raises(ValueError, match="looks like distances"):
            classify(distances, LABELS, kernel="precomputed")

    near = listed.copy()
    near.data = np.exp(-near.data / near.data.mean())
    hollow = [np.exp(-g * (full / full.mean()) ** 2) * (1 - np.eye(150)) for g in (0.1, 20)]
    for affinities in (*hollow, near, near > 0):
        assert classify(affinities, LABELS, kernel="precomputed").reached_.all()


def test_a_list_of_masked_rows_keeps_its_masks():
    rows = list(np.ma.masked_equal(X, X[3, 1]))
    with pytest.raises(ValueError, match="NaN"):
        audit().fit(rows)
    assert len(audit().fit(rows[4:]).flags_) == len(X) - 4


def test_rounding_sets_no_flag():
    fitted = audit(n_permutations="auto").fit(np.random.default_rng(0).normal(size=(200, 2)))
    assert np.ptp(fitted.scores_) < 1e-9
    assert set(fitted.flags_) == {"intermediate"}
    assert set(fitted.null_percentiles_) == {50}


@pytest.mark.parametrize(("metric", "value"), [("cosine", 0), ("correlation", 0.1)])
def test_rows_without_a_direction_are_never_trustworthy(metric, value):
    # The table is sorted along the map, so that row order alone would earn a perfect score.
    angles = np.linspace(0.1, 2, 120)
    rows = np.column_stack([np.cos(angles), np.sin(angles), -np.cos(angles) - np.sin(angles)])
    rows[:3] = value
    fitted = audit(PCA(1), metric=metric).fit(rows, embedding=angles[:, None])
    assert not fitted.scores_[:3].any()
    assert not fitted.local_scores_[:3].any()
    assert "trustworthy" not in [*fitted.flags_[:3], *fitted.predict(rows[:1] * 2)]


@pytest.mark.parametrize("name", ["umap", "tsne", "pacmap"])
def test_wild_rows_do_not_harm_the_map_of_the_others(name):
    rows = make_blobs(200, 10, centers=10, random_state=0)[0]
    wild = rows * np.append([1e9, 1e4], np.ones(198))[:, None]
    clean, spoilt = (make_reducer(name, random_state=0).fit_transform(Z)[2:] for Z in (rows, wild))
    expected = reliability_scores(rows[2:], clean).mean()
    assert reliability_scores(rows[2:], spoilt).mean() > expected - 0.06


def uneven_table(kind):
    rng = np.random.default_rng(0)
    if kind == "far clusters":
        return make_blobs(300, 10, centers=3, center_box=(-1e3, 1e3), random_state=0)[0]
    if kind == "mostly copies":
        return np.vstack([np.zeros((290, 4)), rng.normal(size=(10, 4))])
    if kind == "long tails":
        return rng.standard_t(1, size=(300, 10))
    n_rows = 1100 if kind == "skewed, and coarsened" else 1000  # UMAP coarsens above 1,024
    shapes = rng.integers(5, size=n_rows)
    rows = 1 + 0.15 * rng.normal(size=(5, 20))[shapes] + 0.1 * rng.normal(size=(n_rows, 20))
    return rows * rng.lognormal(sigma=2, size=(n_rows, 1))


@pytest.mark.parametrize(
    "kind", ["skewed", "skewed, and coarsened", "long tails", "far clusters", "mostly copies"]
)
def test_umap_flings_no_rows_far_from_the_rest(kind):
    X = uneven_table(kind)
    Y, older = (
        make_reducer("umap", compatibility_layout=old, random_state=0).fit_transform(X)
        for old in (False, True)
    )
    assert np.ptp(Y, axis=0).max() < 2 * np.ptp(older, axis=0).max()
    assert trustworthiness(X, Y) > trustworthiness(X, older) - 0.03


def test_coordinates_given_as_y_are_refused_but_a_pipeline_may_have_two_targets():
    pixels, nullable = (100 * X[:, :2]).astype(int), pd.DataFrame(X[:, :2], dtype="Float64")
    for coordinates in (X[:, :2], pd.DataFrame(X[:, :3]), pixels, nullable):
        with pytest.raises(ValueError, match="embedding="):
            audit().fit(X, coordinates)
    for targets in (np.eye(150), np.c_[LABELS, LABELS], [[0] * (i % 3) for i in range(150)]):
        audit(n_permutations=0).fit(X, targets)
    assert make_pipeline(audit(), Ridge()).fit(X, X[:, :2]).predict(X).shape == (150, 2)


def test_anndata_is_sent_to_its_own_functions():
    cells = anndata.AnnData(X)
    for use in (audit().fit, lambda A: classify(A, LABELS), lambda A: reliability_scores(A, X)):
        with pytest.raises(TypeError, match="audit_anndata"):
            use(cells)


@pytest.mark.parametrize("masked", [np.ma.array, Masked, MaskedColumn])
def test_masked_is_missing(masked, joined):
    rows, labels = joined
    found = classify(rows, masked(labels.clip(0), mask=~KNOWN))
    np.testing.assert_array_equal(found.transduction_, classify(rows, labels).transduction_)
    gaps = masked(rows, mask=rows == rows.max())
    for use in (audit().fit, found.predict, lambda A: reliability_scores(rows, A)):
        with pytest.raises(ValueError, match="NaN"):
            use(gaps)


def test_labels_as_fits_files_give_them(joined):
    rows, labels = joined
    expected = classify(rows, labels).transduction_
    np.testing.assert_array_equal(
        classify(rows.astype(">f8"), labels.astype(">i2")).transduction_, expected
    )
    names = np.array([b"A ", b"B ", b"CC", b"  "])[labels]
    for priors in ({"A": 1, "B": 1, "CC": 1}, {b"A": 1, b"B": 1, b"CC": 1}):
        assert classify(rows, names, priors).classes_.tolist() == ["A", "B", "CC"]
    assert len(list(LabeledKFold(2).split(rows, names))) == 2


@pytest.mark.parametrize("marker", ["Unknown", "None", " n/a", "?", -999, -99.0, np.uint8(255)])
def test_a_placeholder_is_no_class_unless_the_priors_name_it(marker, joined):
    rows, labels = joined
    y = np.where(KNOWN, labels.astype(type(marker)), marker)
    classes = np.unique(y[KNOWN]).tolist()
    for priors in (None, dict.fromkeys(classes, 1), [1, 1, 1]):
        with pytest.raises(ValueError, match="placeholder"):
            classify(rows, y, priors)
    assert len(classify(rows, y, dict.fromkeys([*classes, marker], 1)).classes_) == 4


def test_a_code_that_the_classes_count_up_to_is_a_class(joined):
    rows, labels = joined
    assert classify(rows, np.where(KNOWN, labels + 97, -1)).classes_.tolist() == [97, 98, 99]


def test_row_order_does_not_decide_among_tied_neighbours():
    rng = np.random.default_rng(0)
    truth = rng.integers(3, size=500)
    bits = rng.random((500, 30)) < rng.uniform(0.25, 0.75, (3, 30))[truth]
    y, order = np.where(np.arange(500) < 12, truth, -1), rng.permutation(500)
    first, second = classify(bits, y), classify(bits[order], y[order])
    np.testing.assert_allclose(
        second.label_distributions_, first.label_distributions_[order], atol=1e-5
    )
    new = rng.random((50, 30)) < 0.5
    np.testing.assert_allclose(second.predict_proba(new), first.predict_proba(new), atol=1e-5)


def test_a_users_seeded_pacmap_is_not_disturbed_by_an_audit():
    import pacmap

    expected = pacmap.PaCMAP(random_state=7).fit_transform(X)
    own = pacmap.PaCMAP(random_state=7)
    for reducer in ("pacmap", own):
        audit(reducer, n_permutations=1).fit(X[:60])
    make_reducer("pacmap").fit(X[:60])
    np.testing.assert_array_equal(own.fit_transform(X), expected)


def test_the_libraries_own_spellings_work():
    import openTSNE
    import pacmap

    for reducer in (
        openTSNE.TSNE(perplexity=10, n_iter=100),
        pacmap.PaCMAP(n_neighbors=None),
        make_reducer("pacmap", n_neighbors=None),
    ):
        assert audit(reducer, n_permutations=1).fit(X[:80]).scores_.mean() > 0.5


def test_rows_in_another_order_are_refused_by_the_report_and_figures(joined, tmp_path):
    table = pd.DataFrame(joined[0], index=[f"row{i}" for i in range(150)])
    y = pd.Series(joined[1], table.index)
    fitted, backwards = audit().fit(table), classify(table[::-1], y[::-1])
    for given in (
        {"labels": y[::-1]},
        {"groups": y[::-1]},
        {"ids": y[::-1]},
        {"ids": table.index[::-1]},
        {"propagation": backwards},
    ):
        with pytest.raises(ValueError, match="different order"):
            write_report(tmp_path / "report.html", fitted, **given)
    with pytest.raises(ValueError, match="different order"):
        ReliabilityDisplay.from_estimator(fitted, labels=y[::-1])
    with pytest.raises(ValueError, match="different order"):
        ClassProbabilityDisplay.from_estimator(backwards, table[[0, 1]])
    assert not list(tmp_path.iterdir())


def test_one_map_makes_no_claim_of_stability():
    assert np.isnan(audit().fit(X).flag_stability_).all()
