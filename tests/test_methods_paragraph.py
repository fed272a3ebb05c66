import re
from importlib.metadata import version
from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.manifold import Isomap
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import FeatureUnion, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from toy_reducers import LosesRows, Projection

import embedtrust
from embedtrust import EmbeddingReliability, EmbedTrustWarning, PriorWeightedLabelPropagation
from embedtrust.model_selection import describe_methods, tune
from embedtrust.reducers import make_reducer

AUTHORS = "Xia", "Cibrario", "McInnes", "Maaten", "Poličar", "Wang", "Narayan", "Zhu", "Moon"


def audit(reducer="pca", **settings):
    return EmbeddingReliability(reducer, **{"n_permutations": 1, "random_state": 7, **settings})


def cited(text):
    """The authors cited, having checked that the paragraph and its references agree."""
    paragraph, references = text.split("\n\n")
    assert "\n" not in paragraph
    found = {name for name in AUTHORS if name in paragraph}
    assert found == {name for name in AUTHORS if name in references}
    assert len(references.splitlines()) == len(found)
    return found


@pytest.fixture
def labelled():
    X = np.random.default_rng(0).normal(size=(120, 4))
    order = X[:, 0].argsort()
    y = np.full(120, None)
    y[order[:3]], y[order[-1]] = "low", "high"
    return X, y


@pytest.mark.parametrize(
    ("given", "n_permutations", "permute", "islands"),
    [
        *product([False, True], [0], ["auto"], [False, True]),
        (False, 1, "columns", True),
        (True, 1, "rows", False),
        (True, 3, "centred-rows", True),
        (False, "auto", "auto", False),
    ],
)
def test_the_audit_is_told_as_it_ran(blobs, given, n_permutations, permute, islands):
    fitted = audit(n_permutations=n_permutations, permute=permute, check_islands=islands)
    text = describe_methods(fitted.fit(blobs, embedding=blobs[:, :2] if given else None))
    n = fitted.n_permutations_
    expected = {
        "200 rows and 6 features": True,
        "audited an existing 2-dimensional map": given,
        "We made": not given,
        "PCA": not given or n > 0,
        "rows were not flagged": n == 0,
        f"from {n} cop": n > 0,
        "each feature was shuffled across": fitted.permute_ == "columns",
        "within each row were shuffled": fitted.permute_ in ("rows", "centred-rows"),
        "after centring": fitted.permute_ == "centred-rows",
        "chose the kind of shuffle and the number of copies": n_permutations == "auto",
        "whatever its score": islands and n > 0,
        "islands were not checked": not islands,
        "random sample": False,
        "preprocessed": False,
        "further map": False,
        "seed was 7": True,
        f"embedtrust {embedtrust.__version__}": True,
        f"scikit-learn {version('scikit-learn')}": True,
        "umap": False,
    }
    assert {words: words in text for words in expected} == expected
    assert cited(text) == {"Xia", *["Cibrario"] * (n > 1 or (n > 0 and permute == "rows"))}
    if islands:
        n_islands = len(fitted.island_summary())
        assert (f"found {n_islands} islands" if n_islands > 1 else "in one piece") in text
    if n:
        low, high = fitted.thresholds_
        assert f"0.95 quantile ({high:.3f}) were flagged trustworthy" in text
        assert f"0.05 quantile ({low:.3f}) dubious" in text


def test_other_settings_of_the_audit(blobs):
    settings = {"max_reference": 90, "neighborhood": 0.25, "local_neighborhood": 0.1}
    settings |= {"metric": "l1", "n_repeats": 3, "dubious_quantile": 0.025, "random_state": None}
    text = describe_methods(audit(Projection(0.5), **settings).fit(blobs))
    for words in (
        "nearest 25% of a random sample of 90 rows, in order of Manhattan distance",
        "used its 20 nearest",
        "2 further maps",
        "0.025 quantile",
        "no fixed seed",
        "Projection (noise=0.5)",
    ):
        assert words in text
    with pytest.warns(EmbedTrustWarning):
        text = describe_methods(audit(LosesRows(), neighborhood=40, max_reference=90).fit(blobs))
    assert "to its 40 nearest neighbours," in text
    assert "4 rows without finite coordinates" in text


def test_a_given_map_is_never_said_to_have_been_made_here(blobs):
    origin = {"map": "X_umap", "made by": "a colleague", "date": "May", "preparation": "We cut."}
    for reducer in ("pca", Projection(), Isomap(n_neighbors=70)):
        text = describe_methods(audit(reducer).fit(blobs, embedding=blobs[:, :2], origin=origin))
        assert "an existing 2-dimensional map" in text
        assert "We made" not in text
        assert text.startswith("We cut. The data")
        assert "map (X_umap), made by a colleague. We recorded its date as May." in text
    unflagged = EmbeddingReliability(n_permutations=0).fit(blobs, embedding=blobs[:, :2])
    assert "umap" not in describe_methods(unflagged).splitlines()[0].lower()


@pytest.mark.parametrize(
    ("name", "settings", "words", "authors", "library"),
    [
        ("umap", {"n_neighbors": 99}, "n_neighbors=39, min_dist=0.1", {"McInnes"}, "umap-learn"),
        ("umap", {"a": 1, "b": 0.5}, "n_neighbors=15, a=1, b=0.5", {"McInnes"}, "umap-learn"),
        ("tsne", {}, "perplexity=13,", {"Maaten", "Poličar"}, "openTSNE"),
        ("tsne", {"backend": "sklearn"}, "perplexity=30, backend=sklearn", {"Maaten"}, None),
        ("pacmap", {"n_neighbors": 30}, "n_neighbors=10, FP_ratio=2", {"Wang"}, "pacmap"),
        ("sklearn.manifold:TSNE", {"perplexity": 5}, "2008; perplexity=5)", {"Maaten"}, None),
        ("sklearn.manifold:Isomap", {"n_neighbors": 20}, "Isomap (n_neighbors=20)", set(), None),
    ],
)
def test_a_reducer_has_its_effective_settings_and_its_own_credits(
    blobs, name, settings, words, authors, library
):
    text = describe_methods(audit(make_reducer(name, **settings), n_permutations=0).fit(blobs[:40]))
    assert words in text
    assert ("min_dist" in text) == ("min_dist" in words)
    assert cited(text) == {"Xia", *authors}
    for other in ("umap-learn", "openTSNE", "pacmap"):
        assert (f"{other} {version(other)}" in text) == (other == library)


def test_a_namesake_gets_no_citation(blobs):
    class UMAP(Projection):
        pass

    text = describe_methods(audit(UMAP()).fit(blobs))
    assert cited(text) == {"Xia"}
    assert "umap-learn" not in text


def test_steps_before_the_audit_are_told_apart_from_its_preprocessor(labelled):
    X, y = labelled
    preprocessor = make_pipeline(FunctionTransformer(lambda X: X**3), PCA(3, random_state=1))
    both = FeatureUnion(
        [
            ("map", audit(preprocessor=preprocessor)),
            ("classes", make_pipeline(PCA(2, random_state=5), PriorWeightedLabelPropagation())),
        ]
    )
    pipeline = make_pipeline(StandardScaler(), "passthrough", both).fit(X, y)
    text = describe_methods(pipeline, pipeline)
    assert text.startswith("After StandardScaler, the data for the map had 120 rows and 4 features")
    assert "with FunctionTransformer (func=<lambda>) followed by PCA (n_components=3)," in text
    assert "preprocessed afresh" in text
    assert (
        "After StandardScaler and then PCA (n_components=2, random_state=5), the data for the "
        "classification had 120 rows and 2 components."
    ) in text
    assert "classification" not in describe_methods(pipeline)


@pytest.mark.parametrize("kernel", ["knn", "rbf", "precomputed"])
@pytest.mark.parametrize(("calibrate", "mode"), list(product([True, False], ["soft", "match"])))
@pytest.mark.filterwarnings("ignore:The predicted shares")
def test_the_propagation_is_told_as_it_ran(labelled, kernel, calibrate, mode):
    X, y = labelled
    priors = {"low": 3, "high": 5} if mode == "match" else None
    settings = {"kernel": kernel, "calibrate": calibrate, "prior_mode": mode, "n_neighbors": 12}
    model = PriorWeightedLabelPropagation(priors, gamma=0.7, **settings)
    text = describe_methods(None, model.fit(rbf_kernel(X) if kernel == "precomputed" else X, y))
    expected = {
        "labels of 4 rows (1 high and 3 low)": True,
        "12-nearest-neighbour graph": kernel == "knn",
        "gamma=0.7": kernel == "rbf",
        "found on the graph of each row's nearest neighbours": kernel != "knn",
        "Euclidean": kernel != "precomputed",
        "precomputed affinities": kernel == "precomputed",
        "priors were 62.5% high and 37.5% low": priors is not None,
        "stood in (33.3% high and 66.7% low)": priors is None and not calibrate,
        "towards equal shares": priors is None and calibrate,
        "calibrated rule": calibrate,
        "its prior over its total mass": not calibrate and mode == "soft",
        "matched the priors": mode == "match",
        "no label reached": False,
        "90% interval is empirical": True,
        "in log odds with a rough prior": priors is not None,
        "novelty, a ranking": True,
        "scDEED": False,
    }
    assert {words: words in text for words in expected} == expected
    assert cited(text) == {"Zhu"}


def test_rows_that_no_label_reaches(labelled):
    X, y = labelled
    X[np.flatnonzero(pd.isna(y))[:30]] += 1000
    with pytest.warns(EmbedTrustWarning, match="No label reaches 30"):
        text = describe_methods(None, PriorWeightedLabelPropagation().fit(X, y))
    assert "for unreached rows the labels' counts, plus one each, stood in (33.3% high" in text
    assert "30 rows that no label reached" in text


def test_an_automatic_gamma_and_doubtful_labels(labelled):
    X, y = labelled
    model = PriorWeightedLabelPropagation(kernel="rbf").fit(X, y, np.where(y == "low", 0.8, 1))
    text = describe_methods(None, model)
    radii = np.sort(np.linalg.norm(X[:, None] - X, axis=2))[:, 10]
    assert f"gamma={4 / np.median(radii) ** 2:.6g}, set from" in text
    assert "3 labels a chance of being right of only 0.8." in text
    assert "being right" not in describe_methods(None, model.with_labels(y))
    assert "approximate search" not in text


def test_a_search_credits_every_candidate_and_claims_only_its_own_map(blobs):
    X = blobs[:60]
    grid = {"reducer": ["pca", "pacmap"]}
    result = tune(audit(local_neighborhood=10), X, grid, embedding=PCA(2).fit_transform(X))
    text = describe_methods(None, tuning=result)
    assert text == describe_methods(result.best_estimator_, None, result)
    assert "settings came from a search over 2 candidates (reducer: pca, pacmap)" in text
    assert "no better overall than an existing map" in text
    assert cited(text) == {"Xia", "Wang"}
    assert "no better than the existing map" in describe_methods(result.best_estimator_)
    other = describe_methods(audit().fit(X, embedding=X[:, :2]), tuning=result)
    assert re.search("existing 2-dimensional map. Separately, we ran a search", other)


def test_what_cannot_be_described(blobs):
    with pytest.raises(ValueError, match="nothing to describe"):
        describe_methods(None)
    with pytest.raises(NotFittedError):
        describe_methods(audit())
    with pytest.raises(TypeError, match="propagation must be a fitted PriorWeighted"):
        describe_methods(None, audit().fit(blobs))
    with pytest.raises(TypeError, match="result of tune"):
        describe_methods(None, tuning={})
