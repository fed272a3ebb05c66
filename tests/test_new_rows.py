import numpy as np
import pytest
from sklearn.datasets import make_blobs
from sklearn.decomposition import PCA
from toy_reducers import Projection

from embedtrust import EmbeddingReliability
from embedtrust.reliability._placement import anchored_points


@pytest.fixture(params=["auto", 120])
def fitted(blobs, request):
    return EmbeddingReliability(Projection(), max_reference=request.param, random_state=0).fit(
        blobs
    )


def test_a_fitted_row_gets_its_fitted_values(fitted, blobs):
    rows = [7, 3, 150]
    for X in (blobs[rows], blobs[rows].astype(np.float32)):
        np.testing.assert_array_equal(fitted.transform(X), fitted.embedding_[rows])
        np.testing.assert_array_equal(fitted.score_samples(X), fitted.scores_[rows])
        np.testing.assert_array_equal(fitted.predict(X), fitted.flags_[rows])


def test_a_row_does_not_depend_on_its_batch(fitted, blobs):
    X = blobs + np.random.default_rng(0).normal(size=blobs.shape)
    together = fitted.place(X)
    for i in (0, 77, 199):
        assert fitted.place(X[[i]]).iloc[0].tolist() == together.iloc[i].tolist()
    assert fitted.score(X) == pytest.approx(together.score.mean())
    assert fitted.score(X) != fitted.scores_.mean()


def test_a_new_row_lands_by_its_neighbours(fitted, blobs):
    X = blobs[:20] + 0.02
    assert np.abs(fitted.transform(X) - fitted.embedding_[:20]).max() < 0.1
    assert fitted.kneighbors(X)[:, 0].tolist() == list(range(20))


def test_a_row_with_anchors_on_two_islands_lands_on_one():
    anchors = np.array([[[0, 0.0]] * 7 + [[100, 0]] * 3])
    assert np.linalg.norm(anchored_points(np.ones((1, 10)), anchors)) < 1


@pytest.mark.parametrize("distance", [15, 1e6, 1e200])
def test_a_far_row_is_never_trustworthy(fitted, blobs, distance):
    placed = fitted.place(blobs[:30] + distance)
    assert placed.far.all()
    assert (placed.flag == "dubious").all()
    assert np.isfinite(placed[["x", "y", "score"]]).all().all()


def test_among_copies_the_first_answers_but_the_whole_table_keeps_its_mean(blobs):
    X = np.vstack([blobs, blobs[:50]])
    fitted = EmbeddingReliability(Projection(1), n_permutations=0, random_state=0).fit(X)
    np.testing.assert_array_equal(fitted.transform(X[200:]), fitted.embedding_[:50])
    assert fitted.score(X) == fitted.scores_.mean()


@pytest.mark.parametrize("reducer", [Projection(3), PCA(2)])
def test_held_out_rows_are_flagged_at_the_fitted_rates(reducer):
    # Averaging neighbours takes the noise out of the first map, and blurs the second.
    X, _ = make_blobs(3000, 12, centers=3, cluster_std=6, random_state=0)
    fitted = EmbeddingReliability(reducer, n_permutations=3, random_state=0).fit(X[:1500])
    placed = fitted.place(X[1500:])
    assert placed.score.mean() == pytest.approx(fitted.scores_.mean(), abs=0.02)
    for flag in ("trustworthy", "dubious"):
        assert (placed.flag == flag).mean() == pytest.approx(
            (fitted.flags_ == flag).mean(), abs=0.05
        )
