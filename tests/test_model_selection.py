import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.datasets import load_digits, make_blobs
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import FeatureUnion, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from toy_reducers import Projection

from embedtrust import EmbeddingReliability, PriorWeightedLabelPropagation
from embedtrust.model_selection import (
    LabeledKFold,
    WholeData,
    dubious_scorer,
    trustworthy_scorer,
    tune,
)


def audit(reducer="pca", **settings):
    return EmbeddingReliability(reducer, **{"n_permutations": 2, "random_state": 0, **settings})


class NumberedFlags(EmbeddingReliability):
    """Lets the checks that subtract predictions run in full."""

    def predict(self, X):
        return np.searchsorted(["dubious", "intermediate", "trustworthy"], super().predict(X))


def expected_failures(estimator):
    checks = ["estimators_pickle", "fit_idempotent"]
    checks += ["methods_sample_order_invariance", "methods_subset_invariance"]
    reason = "It subtracts predictions, and flags are strings. NumberedFlags passes it."
    return {} if isinstance(estimator, NumberedFlags) else {f"check_{c}": reason for c in checks}


@parametrize_with_checks(
    [audit(), NumberedFlags(**audit().get_params())],
    expected_failed_checks=expected_failures,
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_a_union_gives_the_map_beside_the_probabilities():
    X, truth = make_blobs(200, 4, centers=2, random_state=0)
    X = pd.DataFrame(X, columns=list("abcd"), index=np.arange(200) + 1000)
    y = np.where(np.arange(200) < 10, truth, -1)
    union = FeatureUnion([("map", audit()), ("class", PriorWeightedLabelPropagation())])
    table = union.set_output(transform="pandas").fit_transform(X, y)
    assert table.index.equals(X.index)
    assert table.columns[0] == "map__embeddingreliability0"
    np.testing.assert_array_equal(table.iloc[:, :2], audit().fit(X).embedding_)
    expected = PriorWeightedLabelPropagation().fit_transform(X, y)
    np.testing.assert_allclose(table.iloc[:, 2:], expected)
    with pytest.raises(ValueError, match="feature names"):
        union.transform(X[list("dcba")])


@pytest.mark.parametrize(
    "first",
    [StandardScaler(), PCA(4, svd_solver="full"), PCA(20, svd_solver="randomized", random_state=0)],
)
def test_under_whole_data_the_score_is_the_mean_of_the_scores(first):
    blobs = load_digits().data[:600]
    pipeline = make_pipeline(first, audit(Projection(), n_permutations=0))
    (score,) = cross_val_score(pipeline, blobs, cv=WholeData())
    assert score == pytest.approx(pipeline.fit(blobs)[-1].scores_.mean(), abs=1e-12)


def test_grid_search_and_tune_reject_a_broken_umap():
    X, grid = load_digits().data[:360], {"reducer__n_neighbors": [2, 15]}
    pipeline = make_pipeline(PCA(20), audit("umap", n_permutations=0))
    nested = {f"embeddingreliability__{name}": values for name, values in grid.items()}
    assert list(GridSearchCV(pipeline, nested, cv=3).fit(X).best_params_.values()) == [15]
    assert tune(audit("umap"), X, grid).best_params_ == {"reducer__n_neighbors": 15}


def test_a_grid_across_reducers_with_the_flag_scorers(blobs):
    grid = [{"reducer": [Projection(30)]}, {"reducer": ["pca"], "reducer__whiten": [False]}]
    scoring = {"dubious": dubious_scorer, "trustworthy": trustworthy_scorer}
    search = GridSearchCV(audit(None), grid, cv=WholeData(), scoring=scoring, refit="trustworthy")
    results = search.fit(blobs).cv_results_
    assert search.best_index_ == 1
    noisy = audit(Projection(30)).fit(blobs).summary().iloc[0]
    assert results["mean_test_dubious"][0] == -noisy.dubious_share < 0
    assert results["mean_test_trustworthy"][0] == noisy.trustworthy_share


def test_tune_fits_clear_losers_once_and_gives_the_winner_its_null(blobs, tmp_path):
    estimator = audit(Projection(), random_state=np.random.default_rng(0))
    folders = [tmp_path / name for name in "abc"]
    grid = []
    for folder, noise in zip(folders, [8, 0.1, 4], strict=True):
        folder.mkdir()
        grid.append({"reducer__folder": [folder], "reducer__noise": [noise]})
    result = tune(estimator, blobs, grid, embedding=blobs[:, :2])
    assert [len(list(folder.iterdir())) for folder in folders] == [1, 3 + 2, 1]  # seeds, shuffles
    table, best = result.cv_results_, result.best_estimator_
    assert table["rank"].tolist() == [3, 1, 2, pd.NA]
    assert table.baseline.tolist() == [False, False, False, True]
    assert table.n_seeds.tolist() == [1, 3, 1, 1]
    assert result.best_score_ == table.mean_score[1] == pytest.approx(best.scores_.mean(), abs=0.01)
    assert table.mean_score[3] == audit().fit(blobs, embedding=blobs[:, :2]).scores_.mean()
    assert best.n_permutations_ == 2
    assert estimator.reducer.folder is None


def test_tune_takes_a_pipeline_and_a_default_grid(blobs):
    result = tune(make_pipeline(StandardScaler(), audit()), blobs)
    assert list(result.best_params_) == ["embeddingreliability__reducer__whiten"]
    assert result.best_estimator_.score(blobs) == pytest.approx(result.best_score_, abs=1e-12)


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ({"neighborhood": [0.1, 0.5]}, "compare"),
        ({"metric": ["cosine"]}, "compare"),
        ({"preprocessor": [None, PCA(3)]}, "compare"),
        ({"reducer": ["pca"], "reducer__n_components": [2, 3]}, "compare"),
        ({"reducer__nosie": [1]}, "'nosie'.*'noise'"),
        ([{"reducer__noise": [1]}, {"reducer": ["umpa"]}], "'umpa'.*umap"),
        ([{"reducer__noise": [1]}, {"reducer": ["umap"], "reducer__n_neighbors": [1]}], "== 1"),
        (None, "no default grid"),
    ],
)
def test_tune_refuses_a_bad_grid_before_any_fit(blobs, tmp_path, grid, message):
    with pytest.raises(ValueError, match=message):
        tune(audit(Projection(folder=tmp_path)), blobs, grid)
    assert not list(tmp_path.iterdir())


def test_nested_parameters_of_a_named_reducer():
    estimator = EmbeddingReliability().set_params(reducer__n_neighbors=7)
    assert clone(estimator).get_params()["reducer__n_neighbors"] == 7


@pytest.mark.parametrize("shuffle", [False, True])
def test_labeled_k_fold_tests_each_label_once_and_always_trains_every_class(shuffle):
    y = np.array(["a"] * 6 + ["b"] * 3 + ["lone"] + [None] * 90)
    splits = list(LabeledKFold(3, shuffle=shuffle, random_state=0).split(np.zeros((100, 1)), y))
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(9))
    for train, test in splits:
        assert sorted(y[test]) == ["a", "a", "b"]
        assert sorted([*train, *test]) == list(range(100))
    with pytest.raises(ValueError, match="only 9 labelled rows"):
        next(LabeledKFold(10).split(y, y))
