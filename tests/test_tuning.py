import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.random_projection import GaussianRandomProjection
from toy_reducers import LosesRows, Projection

from embedtrust import EmbeddingReliability, EmbedTrustWarning
from embedtrust.model_selection import tune
from embedtrust.model_selection._contest import Contest, Trial
from embedtrust.plot import TuningDisplay


def audit(reducer, **settings):
    quick = {"n_permutations": 0, "check_islands": False, "random_state": 0}
    return EmbeddingReliability(reducer, **quick | settings)


@pytest.fixture(scope="module")
def cloud():
    """Simulated: two wide directions, which PCA keeps, and narrow ones that decide neighbours."""
    return np.random.default_rng(0).normal(size=(500, 6)) * [2, 2, 1, 1, 1, 1]


@pytest.fixture(scope="module")
def across_reducers(cloud):
    return tune(audit(None), cloud, {"reducer": ["pca", "umap"]})


def simulated_contest(rng, means, noise, existing=None):
    def draw(mean):
        return Trial(rng.normal(mean, noise), 0, 0.5, 0, 2)

    contest = Contest([*map(draw, means)], [0] * len(means), existing and draw(existing), 0.75)
    while contenders := contest.next_round():
        for i in contenders:
            contest.trials[i].append(draw(means[i]))
    return contest.standings()


def test_noise_is_seldom_called_a_win_and_a_bad_setting_always_loses():
    rng = np.random.default_rng(0)
    tables = [simulated_contest(rng, [0.5] * 5 + [0.4], 0.008, 0.5) for _ in range(40)]
    assert sum(not table.tied_with_best[:5].all() for table in tables) <= 4
    assert sum(not table.tied_with_best[6] for table in tables) <= 2
    assert not any(table.tied_with_best[5] or table.n_seeds[5] > 1 for table in tables)
    assert max(table.n_seeds[:6].sum() for table in tables) <= 6 + 8 + 2


def test_errors_and_means_are_those_of_the_maps_that_were_made(blobs, tmp_path):
    grid = {"reducer__noise": [1.0]}
    result = tune(audit(Projection(folder=tmp_path)), blobs, grid)
    seeds = [int(path.stem) for path in tmp_path.iterdir()]
    maps = [Projection(1.0, random_state=seed).fit_transform(blobs) for seed in seeds]
    scores = [audit(None).fit(blobs, embedding=Y).scores_.mean() for Y in maps]
    row = result.cv_results_.iloc[0]
    assert row.n_seeds == len(scores) == 3
    assert row.mean_score == result.best_score_ == pytest.approx(np.mean(scores))
    assert row.score_error == pytest.approx(np.std(scores, ddof=1) / np.sqrt(3))
    alone = audit(Projection(1.0)).fit(blobs)
    np.testing.assert_array_equal(result.best_estimator_.embedding_, alone.embedding_)
    assert f"That one map scores {alone.scores_.mean():.3f}." in result.describe()


def test_close_settings_tie_and_workers_change_nothing(blobs):
    grid = {"reducer__noise": [1.0, 1.01, 0.99, 9]}
    one, two = (tune(audit(Projection(), n_jobs=n), blobs, grid) for n in (1, 2))
    pd.testing.assert_frame_equal(*(r.cv_results_.drop(columns="fit_time") for r in (one, two)))
    assert one.cv_results_.tied_with_best.tolist() == [True, True, True, False]
    assert one.cv_results_.n_seeds[:3].min() >= 3
    assert "Tied with it, too close to call: noise=" in one.describe()
    assert one.beats_existing_ is None
    assert "your" not in repr(one)


def test_repeats_keep_the_preprocessor_s_seed(blobs):
    estimator = audit("pca", preprocessor=GaussianRandomProjection(3))
    result = tune(estimator, blobs, {"reducer__whiten": [False]})
    assert result.cv_results_.score_error[0] == 0
    assert result.best_score_ == pytest.approx(estimator.fit(blobs).scores_.mean())


@pytest.mark.parametrize(("local", "k"), [(30, 10), (7, 7)])
def test_recall_is_the_overlap_of_neighbours_and_rows_off_the_map_keep_none(blobs, local, k):
    def nearest(points):
        distances = np.nan_to_num(cdist(points, points), nan=np.inf)
        distances[:, :4] = distances[np.diag_indices(len(points))] = np.inf
        return distances.argsort(axis=1)[4:, :k]

    with pytest.warns(EmbedTrustWarning, match="no finite"):
        result = tune(audit(LosesRows(0), local_neighborhood=local), blobs, {})
    pairs = zip(nearest(blobs), nearest(result.best_estimator_.embedding_), strict=True)
    shared = sum(len(set(a) & set(b)) for a, b in pairs)
    assert result.cv_results_.neighbor_recall[0] == pytest.approx(shared / (200 * k))
    assert f"row's {k} nearest" in result.describe()


def test_pca_wins_only_where_it_keeps_the_neighbours(across_reducers, cloud):
    table = across_reducers.cv_results_
    assert table.mean_score[0] > table.mean_score[1]
    assert across_reducers.best_params_ == {"reducer": "umap"}
    assert table["rank"].tolist() == [2, 1]
    assert table.ruled_out.tolist() == [True, False]
    assert table.tied_with_best.tolist() == [False, True]
    assert "poor neighbour recall" in across_reducers.describe()
    assert f"though it scores {table.mean_score[0]:.3f}" in across_reducers.describe()

    grid = {"reducer": ["umap", "pca"]}
    assert tune(audit(None), load_iris().data, grid).best_params_ == {"reducer": "pca"}
    by_score = tune(audit(None), cloud, grid, min_recall_ratio=0)
    assert by_score.best_params_ == {"reducer": "pca"}
    with pytest.raises(ValueError, match="min_recall_ratio"):
        tune(audit(None), cloud, grid, min_recall_ratio=75)


@pytest.mark.parametrize(
    ("yours", "candidate", "beaten", "words"),
    [
        (1.0, 1.0, False, "too close to call"),
        (0.9, 1.3, False, "it scores lower"),
        (1.3, 0.8, True, "a clear gain"),
        (9.0, 0.2, True, "far more neighbours"),
    ],
)
def test_the_verdict_on_an_existing_map(blobs, yours, candidate, beaten, words):
    Y = Projection(yours, random_state=1).fit_transform(blobs)
    pipeline = make_pipeline("passthrough", audit(Projection()))
    grid = {"embeddingreliability__reducer__noise": [candidate]}
    result = tune(pipeline, blobs, grid, embedding=Y)
    first, *_, last = result.describe().splitlines()
    assert result.beats_existing_ is beaten
    assert words in first
    assert ("no better than your map" in first) is not beaten
    assert f"not yours, but a new one by the best candidate (noise={candidate})" in last
    assert ("no better" in result.best_estimator_[-1].origin_["tuning"]) is not beaten
    assert result.cv_results_.score_error.iloc[-1] >= 0.005


def test_a_gain_in_score_at_the_cost_of_recall_or_the_reverse_is_no_win(across_reducers, cloud):
    by_umap = across_reducers.best_estimator_
    result = tune(clone(by_umap), cloud, {"reducer": ["pca"]}, embedding=by_umap.embedding_)
    assert result.best_score_ > result.cv_results_.mean_score[1]
    assert result.beats_existing_ is False
    assert "no better than your map: it keeps far fewer neighbours" in result.describe()

    by_pca = result.best_estimator_.embedding_
    result = tune(clone(by_umap), cloud, {"reducer__n_neighbors": [4]}, embedding=by_pca)
    assert result.beats_existing_ is False
    assert "But it keeps far more neighbours" in result.describe()


def test_the_figure_shows_the_trade_off(across_reducers, blobs):
    table = across_reducers.cv_results_
    display = TuningDisplay.from_estimator(across_reducers, ax=Figure().add_subplot())
    for ax, column in zip(display.axes_, ["mean_score", "neighbor_recall"], strict=True):
        assert ax.collections[0].get_offsets().tolist() == [[table[column][1], 1]]
        (cross,) = (line for line in ax.lines if line.get_marker() == "x")
        assert cross.get_xydata().tolist() == [[table[column][0], 0]]
    low, high = display.ax_.lines[-1].get_xdata()[3:5]
    assert high - low == pytest.approx(2 * table.score_error[1])

    pipeline = make_pipeline(StandardScaler(), audit(Projection()))
    result = tune(pipeline, blobs, {"embeddingreliability__reducer__noise": [3, 0.2, 0.201]})
    ax = TuningDisplay.from_estimator(result, ax=Figure().subplots(2)).ax_
    (tied,) = (line for line in ax.lines if line.get_markerfacecolor() == "none")
    assert ax.get_xlabel() == "noise"
    assert {*tied.get_xdata(), *result.best_params_.values()} == {0.2, 0.201}
