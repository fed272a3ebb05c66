import pickle
import random

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_digits, make_blobs, make_swiss_roll
from sklearn.decomposition import PCA
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import StandardScaler
from textbook import textbook_flags, textbook_scores
from toy_reducers import LosesRows, Projection

from embedtrust import EmbeddingReliability, EmbedTrustWarning, PriorWeightedLabelPropagation
from embedtrust.model_selection import leave_one_out
from embedtrust.reliability import _flags as null
from embedtrust.reliability._shuffles import shuffle


def audit(reducer="pca", **settings):
    return EmbeddingReliability(reducer, **{"random_state": 0, **settings})


@pytest.mark.parametrize("permute", ["columns", "rows"])
def test_the_whole_audit_equals_the_papers_steps(blobs, permute, tmp_path):
    fitted = audit(Projection(0, tmp_path), permute=permute, n_permutations=3).fit(blobs)
    seen = [np.load(path) for path in tmp_path.iterdir()]
    shuffled = [X for X in seen if not np.array_equal(X, blobs)]
    assert (len(seen), len({X.tobytes() for X in shuffled})) == (4, 3)
    axis = ["columns", "rows"].index(permute)
    for X in shuffled:
        np.testing.assert_array_equal(np.sort(X, axis), np.sort(blobs, axis))

    null_scores = np.concatenate([textbook_scores(X, PCA(2).fit_transform(X)) for X in shuffled])
    scores = textbook_scores(blobs, fitted.embedding_)
    np.testing.assert_allclose(np.sort(fitted.null_scores_), np.sort(null_scores), atol=1e-6)
    np.testing.assert_allclose(fitted.scores_, scores, atol=1e-6)
    local = textbook_scores(blobs, fitted.embedding_, 30)
    np.testing.assert_allclose(fitted.local_scores_, local, atol=1e-6)
    np.testing.assert_allclose(
        fitted.thresholds_, np.quantile(null_scores, [0.05, 0.95]), atol=1e-6
    )
    assert fitted.flags_.tolist() == textbook_flags(scores, null_scores).tolist()
    below = 100 * (null_scores < scores[:, None]).mean(axis=1)
    np.testing.assert_allclose(fitted.null_percentiles_, below, atol=0.2)
    assert (fitted.permute_, fitted.n_permutations_) == (permute, 3)


@pytest.mark.parametrize("reducer", ["umap", "tsne", "pacmap"])
def test_pure_noise_puts_about_five_percent_in_each_tail(reducer):
    X = np.random.default_rng(0).normal(size=(400, 10))
    shares = audit(reducer, n_permutations=3).fit(X).summary().iloc[0]
    assert 0.01 < shares.trustworthy_share < 0.11
    assert 0.01 < shares.dubious_share < 0.11


def test_components_get_the_flags_of_shuffling_before_pca():
    X = load_digits().data[:900]
    components = PCA(20, svd_solver="full").fit_transform(X)
    alone = audit("umap", n_permutations=3).fit(components)
    before = audit("umap", preprocessor=PCA(20), n_permutations=3).fit(
        X, embedding=alone.embedding_
    )
    assert (alone.permute_, before.permute_) == ("centred-rows", "columns")
    assert (alone.flags_ == before.flags_).mean() >= 0.95


def test_trimming_stored_components_with_a_preprocessor_keeps_the_row_shuffle():
    components = PCA(30, svd_solver="full").fit_transform(load_digits().data[:400]).round(4)
    trimmed = audit(preprocessor=PCA(20)).fit(components)
    assert trimmed.permute_ == "centred-rows"
    assert (trimmed.flags_ == "trustworthy").mean() > 0.8


def test_labels_and_groups_in_another_order_are_refused(blobs):
    X, y = pd.DataFrame(blobs), pd.Series(np.arange(200) % 2)
    model = PriorWeightedLabelPropagation()
    for use in (
        audit().fit(X).summary,
        lambda y: model.fit(X, y),
        lambda y: model.fit(X, y.sort_index()).score(X, y),
        lambda y: leave_one_out(model, X, y),
    ):
        with pytest.raises(ValueError, match="different orders"):
            use(y[::-1])


def test_features_that_move_together_get_the_column_shuffle():
    rng = np.random.default_rng(0)
    fitted = audit().fit(5 * rng.normal(size=(300, 1)) + rng.normal(size=(300, 12)))
    assert fitted.permute_ == "columns"
    assert (fitted.flags_ == "trustworthy").mean() > 0.9


def test_offsets_do_not_change_the_automatic_row_shuffle():
    X = PCA(10, svd_solver="full").fit_transform(load_digits().data[:400])
    plain, shifted = (audit().fit(Z) for Z in (X, X + 1000 * np.arange(10)))
    assert shifted.permute_ == "centred-rows"
    np.testing.assert_allclose(shifted.thresholds_, plain.thresholds_, atol=1e-6)


def test_auto_stops_early_with_nearly_the_flags_of_a_hundred_shuffles():
    X, _ = make_blobs(600, 10, centers=6, cluster_std=4, random_state=0)
    auto, full = (audit(Projection(3), n_permutations=n).fit(X) for n in ("auto", 100))
    assert auto.n_permutations_ < full.n_permutations_
    assert auto.null_scores_.size == 600 * auto.n_permutations_
    assert (auto.flags_ == full.flags_).mean() >= 0.99


def test_auto_runs_on_while_many_scores_lie_near_a_threshold():
    rng = np.random.default_rng(0)
    null_scores = rng.normal(size=(5, 1000))
    assert null.shuffles_needed(np.full(1000, 5.0), null_scores, 0.05, 0.95) <= 5
    near = np.where(np.arange(1000) < 60, np.quantile(null_scores, 0.95), 5.0)
    assert null.shuffles_needed(near, null_scores, 0.05, 0.95) > 5


@pytest.mark.parametrize(("permute", "axis"), [("columns", 0), ("rows", 1)])
def test_a_large_sparse_matrix_is_shuffled_along_the_right_axis(permute, axis, monkeypatch):
    monkeypatch.setattr("embedtrust._neighbors._distances._DENSE_LIMIT", 0)
    X = sparse.random_array((50, 30), density=0.1, format="csr", rng=0)
    before, after = X.toarray(), shuffle(X, permute, 0).toarray()
    np.testing.assert_array_equal(np.sort(after, axis), np.sort(before, axis))
    assert (after != before).any()
    np.testing.assert_array_equal(X.toarray(), before)


def test_threshold_errors_match_the_scatter_between_seeds():
    X = np.random.default_rng(0).normal(size=(100, 5))
    fits = [audit(n_permutations=8, random_state=seed).fit(X) for seed in range(20)]
    scatter = np.std([fit.thresholds_ for fit in fits], axis=0, ddof=1)
    claimed = np.mean([fit.threshold_errors_ for fit in fits], axis=0)
    np.testing.assert_allclose(claimed, scatter, rtol=0.5)


def test_a_score_on_a_threshold_is_intermediate_and_an_undefined_one_never_trustworthy():
    flags = null.flag(np.array([-0.5, -0.2, 0.0, -0.6, 0.1]), (-0.5, -0.2))
    assert flags.tolist() == ["intermediate"] * 3 + ["dubious", "trustworthy"]


@given(arrays(float, 20, elements=st.floats(-1, 1)), arrays(float, 20, elements=st.floats(-1, 1)))
def test_flags_partition_the_rows_in_order_of_score(scores, null_scores):
    flags = null.flag(scores, null.thresholds(null_scores, 0.05, 0.95))
    assert set(flags) <= set(null.FLAGS)
    levels = [null.FLAGS.index(flag) for flag in flags[np.argsort(-scores)][np.sort(-scores) != 0]]
    assert levels == sorted(levels)


def test_the_local_score_finds_a_tear_that_the_flag_misses():
    X, turn = make_swiss_roll(1500, noise=0.05, random_state=0)
    side = turn > np.median(turn)
    Y = np.column_stack([turn**2 / 2 + 60 * side, X[:, 1]])
    fitted = audit(n_permutations=2).fit(X, embedding=Y)
    across = (side[fitted.neighbors_] != side[:, None]).mean(axis=1)
    assert roc_auc_score(across > 0, -fitted.local_scores_) >= 0.95
    assert fitted.describe_islands().endswith("the data has one continuous group.")

    Y[side, 0] += 200
    published = audit(n_permutations=2, check_islands=False).fit(X, embedding=Y)
    across = (side[fitted.neighbors_[:, :10]] != side[:, None]).mean(axis=1)
    np.testing.assert_array_equal(published.broken_, across >= 0.5)
    np.testing.assert_array_equal(
        audit(n_permutations=0).fit(X, embedding=Y).broken_, across >= 0.4
    )
    expected = np.sum((across >= 0.5) & (published.flags_ == "trustworthy"))
    assert published.summary().trustworthy_broken.item() == expected


def test_flag_stability_is_the_share_of_repeats_that_agree(blobs):
    assert (audit(Projection(0), n_repeats=3).fit(blobs).flag_stability_ == 1).all()
    once, noisy = (audit(Projection(4), n_repeats=n).fit(blobs) for n in (1, 4))
    assert set(noisy.flag_stability_) == {0.25, 0.5, 0.75, 1}
    np.testing.assert_array_equal(noisy.flags_, once.flags_)


def test_summary_by_group_puts_the_worst_first_and_shows_zeros(blobs):
    Y = PCA(2).fit_transform(blobs)
    Y[:20] = Y[20:40]
    groups = np.array(["moved"] * 20 + ["kept"] * 170 + [None] * 10)
    fitted = audit().fit(blobs, embedding=Y)
    table = fitted.summary(groups)
    assert table.index[0] == "moved"
    assert table.n.sum() == table[list(null.FLAGS)].sum().sum() == 200
    assert table.loc["moved", "dubious"] == np.sum(fitted.flags_[:20] == "dubious")
    assert table.loc["kept", "dubious"] == 0
    with pytest.raises(ValueError, match="one entry a row"):
        fitted.summary(groups[:5])


def test_rows_off_the_map_are_dubious_and_the_rest_stays_finite(blobs):
    with pytest.warns(EmbedTrustWarning, match="4 rows of the map.*8 rows of the shuffled"):
        fitted = audit(LosesRows(), n_permutations=2).fit(blobs)
    assert (fitted.flags_[:4] == "dubious").all()
    for name in ["scores_", "local_scores_", "null_scores_", "thresholds_", "null_percentiles_"]:
        assert np.isfinite(getattr(fitted, name)).all()
    expected = textbook_scores(blobs[4:], fitted.embedding_[4:])
    np.testing.assert_allclose(fitted.scores_[4:], expected, atol=1e-6)
    np.testing.assert_array_equal(fitted.predict(blobs), fitted.flags_)
    assert np.isfinite(fitted.transform(blobs[:4] + 0.1)).all()


def test_copies_of_rows_work(blobs):
    X = blobs[:50].copy()
    X[40:] = X[0]
    fitted = audit("umap", n_permutations=2).fit(X)
    np.testing.assert_allclose(fitted.scores_, textbook_scores(X, fitted.embedding_), atol=1e-6)
    assert (fitted.neighbors_ != np.arange(50)[:, None]).all()


def test_sampling_is_reported_and_local_scores_stay_exact(blobs):
    exact, sampled = (audit(max_reference=m).fit(blobs) for m in ("auto", 100))
    assert (exact.sampled_, sampled.sampled_, sampled.n_reference_) == (False, True, 100)
    np.testing.assert_allclose(sampled.local_scores_, exact.local_scores_, atol=1e-6)
    np.testing.assert_array_equal(sampled.neighbors_, exact.neighbors_)


def test_sparse_and_dense_agree():
    X = np.random.default_rng(0).poisson(0.5, size=(80, 20)).astype(float)
    dense, csr = (audit().fit(form) for form in (X, sparse.csr_array(X)))
    np.testing.assert_array_equal(csr.null_scores_, dense.null_scores_)
    np.testing.assert_array_equal(csr.predict(sparse.csr_array(X + 1)), dense.predict(X + 1))


@pytest.mark.parametrize("reducer", ["pca", "umap"])
def test_a_matrix_that_stays_sparse(reducer, monkeypatch):
    monkeypatch.setattr("embedtrust._neighbors._distances._DENSE_LIMIT", 0)
    rng = np.random.default_rng(0)
    X = rng.poisson(np.kron(np.eye(6), np.full((20, 10), 2.0))).astype(float)
    fitted = audit(reducer, n_permutations=2).fit(sparse.csr_array(X))
    np.testing.assert_allclose(fitted.scores_, textbook_scores(X, fitted.embedding_), atol=1e-6)
    assert fitted.null_scores_[:120].tolist() != fitted.null_scores_[120:].tolist()


def test_a_preprocessor_can_pick_columns_by_name(blobs):
    frame = pd.DataFrame(blobs, columns=list("abcdef"))
    picker = make_column_transformer((StandardScaler(), ["a", "c", "f"]))
    fitted = audit(preprocessor=picker).fit(frame)
    expected = textbook_scores(picker.fit_transform(frame), fitted.embedding_)
    np.testing.assert_allclose(fitted.score_samples(frame), expected, atol=1e-6)


@pytest.mark.parametrize("seed", [0, None])
def test_inputs_and_global_random_state_are_left_alone(blobs, seed):
    def state():
        return pickle.dumps((np.random.get_state(), random.getstate(), blobs))  # noqa: NPY002

    before = state()
    scaler = StandardScaler(copy=False)
    audit("pacmap", preprocessor=scaler, n_permutations=1, random_state=seed).fit(blobs).place(
        blobs
    )
    assert state() == before


def test_without_a_null_whatever_needs_flags_names_n_permutations(blobs):
    fitted = audit().fit(blobs).set_params(n_permutations=0).fit(blobs)
    for use in (lambda: fitted.flags_, lambda: fitted.predict(blobs), fitted.summary):
        with pytest.raises((ValueError, AttributeError), match="n_permutations"):
            use()
    assert fitted.score(blobs) == fitted.scores_.mean()


@pytest.mark.parametrize(
    ("settings", "change", "message"),
    [
        ({}, lambda X: {"X": X[:, :1]}, "Shuffling changes nothing"),
        ({}, lambda X: {"X": X * [1, 0, 0, 0, 0, 0]}, "Shuffling changes nothing"),
        ({"permute": "rows"}, lambda X: {"X": X[:, [0, 0]]}, "Shuffling changes nothing"),
        ({}, lambda X: {"X": X * 0}, "identical"),
        ({}, lambda X: {"X": X * np.nan}, "NaN"),
        ({}, lambda X: {"X": X[:4]}, "n_samples=4"),
        ({}, lambda X: {"X": np.zeros((5_000_001, 1), np.float32)}, "limit is 5,000,000"),
        ({}, lambda X: {"embedding": X[1:, :2]}, "199 rows, but X has 200"),
        ({"reducer": None}, lambda X: {"embedding": X[:, :2]}, "need reducer="),
        ({"reducer": "umap"}, lambda X: {"embedding": X[:, :3]}, "n_components=3"),
        ({"reducer": "umpa"}, dict, "'umpa'; choose from.*tsne.*umap"),
        ({"reducer": "pca", "metric": "cosine"}, dict, "cannot use metric='cosine'"),
        ({"reducer": PCA}, dict, "name or an estimator"),
        ({"permute": "cols"}, dict, "got 'cols'"),
        ({"n_permutations": -1}, dict, "got -1"),
        ({"n_permutations": 2.5}, dict, "got 2.5"),
        ({"dubious_quantile": 0.99}, dict, "trustworthy_quantile"),
        ({"local_neighborhood": 1}, dict, "local_neighborhood.*got 1"),
        ({"n_repeats": 0}, dict, "n_repeats"),
    ],
)
def test_bad_input_is_named_before_any_fit(blobs, tmp_path, settings, change, message):
    estimator = audit(**{"reducer": Projection(folder=tmp_path), **settings})
    with pytest.raises((ValueError, TypeError), match=message):
        estimator.fit(**{"X": blobs, **({} if change is dict else change(blobs))})
    assert not list(tmp_path.iterdir())
