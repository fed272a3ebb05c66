"""The shortcuts of a large table, taken here on small ones by lowering the limits."""

import numpy as np
import pytest
from sklearn.datasets import make_blobs
from sklearn.preprocessing import scale
from toy_reducers import LosesRows

from embedtrust import EmbeddingReliability, EmbedTrustWarning
from embedtrust.reducers._pca import PCA
from embedtrust.reliability import _flags, _procedure, _scored_map


@pytest.fixture
def X(monkeypatch):
    monkeypatch.setattr(_scored_map, "EXACT_ROWS", 1000)
    monkeypatch.setattr(_flags, "_TAIL_ROWS", 25)
    return make_blobs(1500, 10, centers=6, cluster_std=4, shuffle=False, random_state=0)[0]


class Quick(PCA):
    """As quick as PCA, but it does not say that it is a projection, and so may stop early."""

    linear = False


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


@pytest.mark.usefixtures("X")
@pytest.mark.parametrize(
    ("spread", "gap", "fewest", "most"), [(4, 0, 6, 100), (4, 30, 2, 4), (1, 30, 1, 1)]
)
def test_the_flags_are_nearly_those_of_the_full_computation(spread, gap, fewest, most):
    X = make_blobs(1500, 10, centers=6, cluster_std=spread, shuffle=False, random_state=0)[0]
    X[:500] += gap  # which lifts the scores clear of the thresholds
    quick = audit(Quick()).fit(X)
    full = audit(Quick(), max_reference=None, n_permutations=20).fit(X)
    assert fewest <= quick.n_permutations_ <= most
    assert np.mean(quick.flags_ == full.flags_) >= 0.99
    gaps = np.abs(np.subtract(quick.thresholds_, full.thresholds_))
    assert (gaps < 4 * np.array(quick.threshold_errors_)).all()


@pytest.mark.parametrize(("n_shuffles", "settled"), [(1, False), (4, False), (5, True)])
def test_a_few_shuffles_are_not_trusted_because_they_agree(n_shuffles, settled):
    null_scores = np.tile(np.linspace(0, 1, 10_001), (n_shuffles, 1))
    needed = _flags.shuffles_needed(np.full(10, 0.95 + 0.03), null_scores, 0.05, 0.95)
    assert (needed <= n_shuffles) == settled


def test_one_shuffle_is_enough_only_well_clear_of_the_thresholds():
    null_scores = np.linspace(0, 1, 10_001)[None]
    assert _flags.cautious_errors(null_scores, 0.05, 0.95) == pytest.approx((0.0675, 0.0675))
    for score, needed in [(0.95 + 0.14, False), (0.95 + 0.13, True), (0.5, False), (0.18, True)]:
        assert (_flags.shuffles_needed(np.full(10, score), null_scores, 0.05, 0.95) > 1) == needed


@pytest.mark.usefixtures("X")
@pytest.mark.parametrize("seed", range(6))
def test_shuffles_that_map_in_several_ways_do_not_stop_early(seed):
    # Once shuffled, these columns have no leading direction, and PCA takes another pair each time.
    rng = np.random.default_rng(21)
    columns = rng.normal(size=(1500, 1)) + 0.1 * rng.normal(size=(1500, 4))
    columns[:, 2:] = columns[:, 2:] > 1.5
    fitted = audit("pca", permute="columns").set_params(random_state=seed).fit(scale(columns))
    assert fitted.n_permutations_ >= 40


@pytest.mark.usefixtures("X")
def test_a_projection_or_a_neighbourhood_too_wide_for_small_copies_gets_the_usual_shuffles(
    monkeypatch,
):
    X = make_blobs(1500, 10, centers=6, shuffle=False, random_state=0)[0]
    X[:500] += 30
    assert audit(Quick(), neighborhood=700).fit(X).n_permutations_ == 1
    assert audit("pca", neighborhood=700).fit(X).n_permutations_ == 5
    monkeypatch.setattr(_procedure, "_SMALL_ROWS", 600)
    assert audit(Quick(), neighborhood=700).fit(X).n_permutations_ == 5


def test_a_number_of_shuffles_that_the_user_chose_has_no_assumed_error(X):
    assert np.isnan(audit("pca", n_permutations=1).fit(X).threshold_errors_).all()


@pytest.mark.parametrize(("low", "n_scored"), [(0.05, 500), (0.025, 1000), (0.0, 1500)])
def test_a_rarer_quantile_gets_more_rows(X, low, n_scored):
    assert audit("pca", n_permutations=1, dubious_quantile=low).fit(X).null_scores_.size == n_scored


def test_rows_that_were_not_sampled_are_not_said_to_be_off_the_map(X):
    with pytest.warns(EmbedTrustWarning, match=r"; \d{1,2} rows of the shuffled maps"):
        fitted = audit(LosesRows(), n_permutations=4, permute="columns").fit(X)
    assert np.isfinite(fitted.null_scores_).all()
