import numpy as np
import pytest
from scipy.linalg import expm
from sklearn.datasets import load_digits
from sklearn.decomposition import NMF, PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from embedtrust import EmbeddingReliability


def audit(reducer="pca", **settings):
    return EmbeddingReliability(reducer, **{"random_state": 0, "n_permutations": 3, **settings})


def trusted(fitted):
    return np.mean(fitted.flags_ == "trustworthy")


@pytest.fixture(scope="module")
def components():
    """Simulated clusters, which lie along the first three of twenty principal components."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 20))
    X[:, :3] += rng.integers(2, size=(400, 3)) * [12, 9, 6]
    return PCA(svd_solver="full").fit_transform(X)


@pytest.mark.parametrize("preprocessor", [None, PCA(10)])
def test_flags_change_gradually_as_components_are_rotated(components, preprocessor):
    turn = np.random.default_rng(1).normal(size=(20, 20))
    angles = [0, 1e-4, 5e-4, 1e-3, *np.linspace(0.01, 0.3, 12)]
    fits = [
        audit(preprocessor=preprocessor).fit(components @ expm(a * (turn - turn.T))) for a in angles
    ]
    assert min(map(trusted, fits)) > 0.9
    assert {fit.permute_ for fit in fits} == {"centred-rows", "columns"}
    assert trusted(audit(preprocessor=preprocessor, permute="columns").fit(components)) < 0.3


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_components_that_hold_only_rounding_change_no_flags(dtype):
    rng = np.random.default_rng(0)
    axes = np.linalg.qr(rng.normal(size=(24, 4)))[0]
    X = PCA(svd_solver="full").fit_transform((rng.normal(size=(300, 4)) @ axes.T).astype(dtype))
    assert np.mean(audit().fit(X).flags_ == audit().fit(X[:, :4]).flags_) > 0.9


def test_one_row_less_gives_the_same_flags(components):
    whole, less = (audit(preprocessor=PCA(10)).fit(X) for X in (components, components[:-1]))
    assert np.mean(whole.flags_[:-1] == less.flags_) > 0.97


@pytest.mark.parametrize("n_permutations", [1, "auto"])
@pytest.mark.parametrize("offset", [0, 50])
def test_the_reported_shuffle_reproduces_the_run(components, offset, n_permutations):
    for X in (components + offset * np.arange(20), load_digits().data[:200]):
        first = audit(n_permutations=n_permutations).fit(X)
        again = audit(permute=first.permute_, n_permutations=first.n_permutations_).fit(X)
        np.testing.assert_array_equal(again.null_scores_, first.null_scores_)
        np.testing.assert_array_equal(again.flags_, first.flags_)


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, shape: rng.standard_t(3, shape),
        lambda rng, shape: rng.exponential(size=shape),
        lambda rng, shape: rng.poisson(1, shape),
        lambda rng, shape: rng.random(shape) < 0.3,
    ],
)
def test_independent_noise_of_any_distribution_has_five_percent_in_each_tail(draw):
    flags = [
        audit(random_state=seed).fit(draw(np.random.default_rng(seed), (300, 15))).flags_
        for seed in range(8)
    ]
    for flag in ("trustworthy", "dubious"):
        assert 0.025 < np.mean(np.equal(flags, flag)) < 0.08


@pytest.mark.parametrize("reducer", ["pca", "umap"])
def test_standardised_noise_of_several_distributions_keeps_the_column_shuffle(reducer):
    for seed in range(3):
        noise = np.random.default_rng(seed).exponential(size=(400, 10)) * np.tile([1, -5], 5)
        fitted = audit(reducer, preprocessor=StandardScaler(), n_permutations=1).fit(noise)
        assert fitted.permute_ == "columns"


def test_genes_behind_a_preprocessor_keep_the_shuffle_of_scdeed():
    rng = np.random.default_rng(0)
    state = 2 * np.eye(4)[rng.integers(4, size=300)] + rng.normal(scale=0.4, size=(300, 4))
    genes = np.log1p(rng.poisson(np.exp(state @ rng.normal(scale=0.4, size=(4, 200)))))
    assert audit("umap", preprocessor=PCA(10), n_permutations=1).fit(genes).permute_ == "columns"


@pytest.mark.parametrize(
    "settings",
    [
        {"preprocessor": make_pipeline(FunctionTransformer(np.sqrt), PCA(5))},
        {"reducer": NMF(2, max_iter=5000)},
        {"reducer": PCA(2), "metric": "jaccard"},
    ],
)
def test_counts_are_not_centred_for_a_step_that_needs_counts(settings):
    counts = np.random.default_rng(0).poisson(np.geomspace(0.2, 30, 12), size=(150, 12))
    assert audit(**settings).fit(counts).permute_ == "columns"


def test_centred_rows_that_were_asked_for_pass_on_a_refusal():
    counts = np.random.default_rng(0).poisson(3, size=(60, 6))
    with pytest.raises(ValueError, match="Negative values"):
        audit(NMF(2, max_iter=5000), permute="centred-rows").fit(counts)
