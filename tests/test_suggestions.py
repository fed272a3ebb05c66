"""What to label next."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.datasets import load_digits, make_blobs
from sklearn.decomposition import PCA
from sklearn.neighbors import kneighbors_graph
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale

from embedtrust import PriorWeightedLabelPropagation as Propagation
from embedtrust.model_selection import suggest_labels

pytestmark = pytest.mark.filterwarnings("ignore:No label reaches:embedtrust.EmbedTrustWarning")

X, TRUTH = make_blobs([400, 300, 154, 40], centers=9 * np.eye(4, 6), random_state=0)
NAMES = np.array(["MS", "NSM", "LM", "MGF"], dtype=object)
TABLE = pd.DataFrame(X, index=[f"row{i}" for i in range(len(X))])


def labels_of(*classes, each=3, truth=TRUTH):
    y = np.full(len(truth), None)
    for code in classes:
        y[np.flatnonzero(truth == code)[:each]] = NAMES[code]
    return y


def test_suggested_labels_beat_random_ones_on_digits():
    digits, truth = load_digits(return_X_y=True)
    rng, model, errors = np.random.default_rng(0), Propagation().fit(digits, truth), np.zeros(2)
    for _ in range(3):
        start = [rng.choice(np.flatnonzero(truth == code)) for code in range(10)]
        chosen = np.where(np.isin(np.arange(len(truth)), start), truth, -1)
        random = chosen.copy()
        for _ in range(4):
            rows = suggest_labels(model.with_labels(chosen))["row"]
            chosen[rows] = truth[rows]
        rows = rng.choice(np.flatnonzero(random < 0), 40, replace=False)
        random[rows] = truth[rows]
        errors += [np.mean(model.with_labels(y).transduction_ != truth) for y in (chosen, random)]
    assert errors[0] < 0.6 * errors[1]


@pytest.mark.parametrize("settings", [{}, {"kernel": "rbf"}, {"calibrate": False}])
def test_unlabelled_clusters_come_first_and_are_counted(settings):
    found = suggest_labels(Propagation(**settings), TABLE, labels_of(0, 1), n=4)
    assert list(found) == ["row", "reason"]
    assert_array_equal(found.index, TABLE.index[found["row"]])
    assert TRUTH[found["row"].iloc[0]] == 2
    assert found["reason"].iloc[0] == "an unlabelled cluster of 154 rows"
    assert "an unlabelled cluster of 40 rows" in set(found["reason"])


def test_one_doubtful_cluster_does_not_take_the_whole_batch():
    points, truth = make_blobs(400, centers=6 * np.eye(4, 10), random_state=0)
    rows = suggest_labels(Propagation(), points, labels_of(0, 1, 2, truth=truth))["row"]
    assert truth[rows.iloc[0]] == 3
    assert np.sum(truth[rows] == 3) <= 5


def test_a_border_is_named_by_its_two_classes():
    points, truth = make_blobs(600, centers=[[0, 0], [2.5, 0]], random_state=0)
    model = Propagation().fit(points, labels_of(0, 1, each=10, truth=truth))
    found = suggest_labels(model)
    between = found[found["reason"].isin(["between MS and NSM", "between NSM and MS"])]
    assert len(between) >= 3
    assert np.abs(points[between["row"], 0] - 1.25).mean() < 0.8


@pytest.mark.parametrize("y", [None, np.full(len(X), -1), labels_of()])
def test_a_project_starts_with_a_row_of_every_cluster(y):
    found = suggest_labels(Propagation({"MS": 1, "NSM": 1}), X, y, n=4)
    assert_array_equal(TRUTH[found["row"]], [0, 1, 2, 3])
    assert_array_equal(found["reason"].str.extract(r"(\d+)")[0].astype(int), np.bincount(TRUTH))


def test_one_labelled_class_or_priors_ahead_of_their_labels_are_no_obstacle():
    model = Propagation({"MS": 45, "NSM": 34, "LM": 17, "MGF": 4})
    assert_array_equal(TRUTH[suggest_labels(model, X, labels_of(0), n=3)["row"]], [1, 2, 3])
    assert TRUTH[suggest_labels(model, X, labels_of(0, 1), n=1)["row"]] == [2]
    assert not hasattr(model, "classes_")
    with pytest.raises(ValueError, match="no prior for 'NSM'"):
        suggest_labels(Propagation({"MS": 1, "NMS": 1}), X, labels_of(0, 1))


def test_a_pipeline_a_fitted_model_and_a_shorter_batch_all_agree():
    y, stretched = labels_of(0, 1, 2), TABLE * [1, 1e3, 1, 1, 1e-3, 1]
    expected = suggest_labels(Propagation(), scale(stretched), y)["row"]
    pipeline = make_pipeline(StandardScaler(), Propagation())
    assert_array_equal(suggest_labels(pipeline, stretched, y).index, TABLE.index[expected])
    pipeline.fit(stretched, y)
    assert_array_equal(suggest_labels(pipeline, stretched).index, TABLE.index[expected])
    assert_array_equal(suggest_labels(pipeline, stretched, n=3)["row"], expected[:3])
    with pytest.raises(ValueError, match="does not keep the rows' names"):
        suggest_labels(pipeline)
    for other in (stretched[:100], stretched[::-1].reset_index(drop=True)):
        with pytest.raises(ValueError, match="not the table that the estimator was fitted on"):
            suggest_labels(pipeline, other)
    pca = PCA(4, svd_solver="randomized", random_state=0)
    assert len(suggest_labels(make_pipeline(pca, Propagation()).fit(TABLE, y), TABLE)) == 10


def test_a_reordered_table_is_refused_even_if_most_probabilities_are_zero_in_both():
    points, truth = make_blobs(600, centers=30 * np.eye(10), random_state=0)
    model = Propagation().fit(points, truth)
    with pytest.raises(ValueError, match="not the table that the estimator was fitted on"):
        suggest_labels(model, points[::-1])


def test_row_order_and_units_change_nothing():
    y, order = labels_of(0, 1, 2, 3), np.random.default_rng(0).permutation(len(X))
    expected = suggest_labels(Propagation(), TABLE, y)
    found = suggest_labels(Propagation(), 1e6 * TABLE.iloc[order], y[order])
    pd.testing.assert_series_equal(found["reason"], expected["reason"])


def test_candidates_as_a_mask_as_names_and_as_positions():
    y, mask = labels_of(0, 1), np.arange(len(X)) % 7 == 0
    expected = suggest_labels(Propagation(), TABLE, y, candidates=mask)["row"]
    assert mask[expected].all()
    assert TRUTH[expected.iloc[0]] == 2
    for table, candidates in [(TABLE, set(TABLE.index[mask])), (X, np.flatnonzero(mask))]:
        found = suggest_labels(Propagation(), table, y, candidates=candidates)
        assert_array_equal(found["row"], expected)
    assert len(suggest_labels(Propagation(), X, y, candidates=[800, 801])) == 2
    assert suggest_labels(Propagation(), X, y, candidates=[]).empty


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"n": 0}, "n == 0"),
        ({"n": 1001}, "must be <= 1000"),
        ({"candidates": [True, False]}, "2 entries for 894 rows"),
        ({"candidates": ["row1", "rowx"]}, "got 'rowx'"),
        ({"candidates": np.arange(894) % 2}, "only 0 and 1"),
        ({"candidates": pd.Series(True, TABLE.index[::-1])}, "different orders"),
        ({"y": [0, 1]}, "y has 2 entries"),
        ({"y": ["Unknown"] * 894}, "looks like a placeholder"),
        ({"X": None}, "needs X"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        suggest_labels(Propagation(), **({"X": TABLE} | arguments))


@pytest.mark.parametrize("kernel", ["knn", "rbf"])
def test_no_row_is_suggested_twice_nor_one_that_has_a_label(kernel):
    points = np.tile(np.random.default_rng(0).normal(size=(30, 3)), (3, 1))
    y = np.full(90, -1)
    y[[30, 61]] = 0, 1
    rows = suggest_labels(Propagation(kernel=kernel), points, y, n=50)["row"]
    assert sorted(rows % 30) == list(range(2, 30))
    assert suggest_labels(Propagation(kernel=kernel), points, np.arange(90) % 2).empty


def test_a_graph_of_equal_edges_and_more_loose_rows_than_regions():
    edges = kneighbors_graph(X, 8)
    graph = sparse.block_diag([edges + edges.T > 0, sparse.csr_array((600, 600))], "csr", float)
    y = np.append(labels_of(0, 1), [None] * 600)
    rows = suggest_labels(Propagation(kernel="precomputed"), graph, y, n=100)["row"]
    assert rows.nunique() == 100
    assert TRUTH[rows.iloc[0]] == 2


def test_a_rare_cluster_survives_the_coarse_graph_of_a_large_table():
    points, truth = make_blobs([12_000, 8_000, 150], centers=7 * np.eye(3, 5), random_state=0)
    found = suggest_labels(Propagation(), points, labels_of(0, 1, each=10, truth=truth), n=5)
    assert 2 in truth[found["row"]]
