"""The shortcuts of a large table, taken here on small ones by lowering the limits."""

import numpy as np
import pytest
from sklearn.datasets import make_blobs
from toy_reducers import LosesRows

from embedtrust import EmbeddingReliability, EmbedTrustWarning
from embedtrust.reliability import _flags, _scored_map


@pytest.fixture
def X(monkeypatch):
    monkeypatch.setattr(_scored_map, "EXACT_ROWS", 1000)
    monkeypatch.setattr(_flags, "_TAIL_ROWS", 25)
    return make_blobs(1500, 10, centers=6, cluster_std=4, shuffle=False, random_state=0)[0]


def audit(reducer, **settings):
    return EmbeddingReliability(reducer, check_islands=False, random_state=0, **settings)


@pytest.mark.parametrize("neighborhood", [0.5, 30])
def test_a_shuffles_sampled_scores_are_among_its_full_ones(X, neighborhood):
    settings = {"n_permutations": 2, "permute": "rows", "neighborhood": neighborhood}
    sampled, full = (audit("pca", max_reference=m, **settings).fit(X) for m in ("auto", None))
    assert (sampled.null_scores_.size, full.null_scores_.size) == (2 * 500, 2 * 1500)
    rows = [
        np.flatnonzero(np.isin(every, some))
        for every, some in zip(
            full.null_scores_.reshape(2, -1), sampled.null_scores_.reshape(2, -1), strict=True
        )
    ]
    assert [len(each) for each in rows] == [500, 500]
    # The table is sorted by cluster, so its first rows would not do, nor the same ones each time.
    assert np.mean(rows) == pytest.approx(750, abs=50)
    assert len(np.intersect1d(*rows)) < 250


@pytest.mark.parametrize("gap", [0, 30])
def test_the_flags_are_nearly_those_of_the_full_computation(X, gap):
    X[:500] += gap  # which lifts the scores clear of the thresholds
    quick = audit("pca").fit(X)
    full = audit("pca", max_reference=None, n_permutations=20).fit(X)
    assert quick.n_permutations_ == 3 if gap else quick.n_permutations_ > 5
    assert np.mean(quick.flags_ == full.flags_) >= 0.99
    gaps = np.abs(np.subtract(quick.thresholds_, full.thresholds_))
    assert (gaps < 4 * np.array(quick.threshold_errors_)).all()


def test_fewer_shuffles_must_leave_a_wider_margin():
    null_scores = np.random.default_rng(0).normal(size=(5, 1000))
    for n_shuffles, settled in [(3, False), (5, True)]:
        some = null_scores[:n_shuffles]
        limit, error = (
            f(some, 0.05, 0.95)[1] for f in (_flags.thresholds, _flags.threshold_errors)
        )
        needed = _flags.shuffles_needed(np.full(10, limit + 2.3 * error), some, 0.05, 0.95)
        assert (needed <= n_shuffles) == settled


@pytest.mark.parametrize(("low", "n_scored"), [(0.05, 500), (0.025, 1000), (0.0, 1500)])
def test_a_rarer_quantile_gets_more_rows(X, low, n_scored):
    assert audit("pca", n_permutations=1, dubious_quantile=low).fit(X).null_scores_.size == n_scored


def test_rows_that_were_not_sampled_are_not_said_to_be_off_the_map(X):
    with pytest.warns(EmbedTrustWarning, match=r"; \d{1,2} rows of the shuffled maps"):
        fitted = audit(LosesRows(), n_permutations=4, permute="columns").fit(X)
    assert np.isfinite(fitted.null_scores_).all()
