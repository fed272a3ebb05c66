import os
import pickle

import numpy as np
import pytest
from sklearn import config_context
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.random_projection import GaussianRandomProjection
from toy_reducers import ChangesInput, IgnoresSeed, Projection, WrongShape, remembering

from embedtrust import EmbeddingReliability, reliability_scores
from embedtrust.reducers import _registry, available_reducers, make_reducer, register_reducer
from embedtrust.testing import check_reducer

BUILT_IN = ["umap", "tsne", "pacmap", "pca"]


def audit(reducer, **settings):
    return EmbeddingReliability(reducer, **{"n_permutations": 1, "random_state": 0, **settings})


@pytest.fixture(autouse=True)
def _empty_registry(monkeypatch):
    monkeypatch.setattr(_registry, "_registered", {})


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Put a real distribution, with one entry point, on the path."""
    monkeypatch.syspath_prepend(tmp_path)

    def install(package, name, source):
        (tmp_path / f"{package}.py").write_text(source)
        info = tmp_path / f"{package}-1.0.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(f"[embedtrust.reducers]\n{name} = {package}:PCA\n")
        os.utime(tmp_path, ns=(0, len(list(tmp_path.iterdir()))))  # the listing is cached by time

    return install


@pytest.mark.parametrize("name", [*BUILT_IN, "phate", "trimap"])
def test_the_contract_holds(name):
    check_reducer(name)


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (IgnoresSeed, "ignores its seed"),
        (remembering, "remembers its data"),
        (WrongShape, r"shape \(149, 2\)"),
        (ChangesInput, "changed its input"),
    ],
)
def test_a_faulty_reducer_fails_the_contract(make, reason):
    with pytest.raises(AssertionError, match=reason):
        check_reducer(make())


def test_spellings_of_a_name():
    assert repr(make_reducer("UMAP")) == "UMAP()"
    assert repr(make_reducer("t-SNE")) == "TSNE()"
    with pytest.raises(ValueError, match=r"'n_neighbours'.*'n_neighbors'"):
        make_reducer("umap", n_neighbours=5)


def test_listing_and_importing_load_nothing_heavy(run_python):
    printed = run_python("""
        import sys
        from embedtrust import EmbeddingReliability, PriorWeightedLabelPropagation
        from embedtrust.reducers import available_reducers
        print(*available_reducers())
        heavy = "umap openTSNE pacmap faiss phate trimap embedtrust_phate matplotlib bokeh dask"
        assert not set(heavy.split()) & set(sys.modules)
    """)
    assert printed.split() == ["pacmap", "pca", "phate", "trimap", "tsne", "umap"]


def test_a_broken_plugin_spoils_only_its_name(install):
    install("cracked", "cracked", "import no_such_library")
    assert available_reducers()["cracked"] == "cracked 1.0"
    assert repr(make_reducer("pca")) == "PCA()"
    with pytest.raises(ValueError, match=r"cracked 1.0 is broken.*no_such_library"):
        make_reducer("cracked")


def test_two_plugins_with_one_name_are_an_error_when_it_is_used(install):
    install("first_one", "twin", "from sklearn.decomposition import PCA")
    assert isinstance(make_reducer("twin"), PCA)
    install("second_one", "Twin", "from sklearn.decomposition import PCA")
    assert repr(make_reducer("pca")) == "PCA()"
    with pytest.raises(ValueError, match=r"claimed by \w+_one 1.0 and \w+_one 1.0"):
        make_reducer("twin")


def test_an_unpickled_audit_knows_registered_names_without_registering_them(blobs, monkeypatch):
    register_reducer("mine", lambda: PCA(2))
    sent = pickle.dumps(audit("pca"))
    monkeypatch.setattr(_registry, "_registered", {})
    received = clone(pickle.loads(sent)).set_params(reducer="mine", reducer__n_components=3)
    assert received.fit_transform(blobs).shape == (200, 3)
    with pytest.raises(ValueError, match="Unknown reducer"):
        make_reducer("mine")


def test_an_adapter_counts_as_compiled_only_once_a_fit_has_finished(blobs, tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))  # as on a new machine
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with pytest.raises(ValueError, match="identical"):
        make_reducer("pca").fit(0 * blobs)
    assert not make_reducer("pca").is_compiled()
    make_reducer("pca").fit(blobs)
    assert make_reducer("pca").is_compiled()
    assert not make_reducer("umap").is_compiled()


def test_a_reducer_registered_at_run_time_works_in_workers(blobs):
    register_reducer("mine", lambda: PCA(2))
    with pytest.raises(ValueError, match="overwrite=True"):
        register_reducer("Mine", PCA)
    expected = audit(PCA(2), n_permutations=2).fit(blobs).null_scores_
    found = audit("mine", n_permutations=2, n_jobs=2).fit(blobs).null_scores_
    np.testing.assert_array_equal(found, expected)
    search = GridSearchCV(audit("pca"), {"reducer": ["mine", "pca"]}, cv=2, n_jobs=2)
    mine, pca = search.fit(blobs).cv_results_["mean_test_score"]
    assert mine == pytest.approx(pca, abs=1e-6)


@pytest.mark.parametrize("name", BUILT_IN)
def test_labels_and_pandas_output_do_not_reach_the_reducer(blobs, name):
    plain = audit(name, n_permutations=0).fit_transform(blobs[:60])
    with config_context(transform_output="pandas"):
        pipeline = make_pipeline(audit(make_reducer(name), n_permutations=0))
        np.testing.assert_array_equal(pipeline.fit_transform(blobs[:60], np.arange(60) % 3), plain)


def test_a_pickle_predicts_the_same_in_a_new_process(blobs, tmp_path, run_python):
    fits = [audit(name).fit(blobs[:60]) for name in BUILT_IN]
    (tmp_path / "fits").write_bytes(pickle.dumps((blobs, fits, [f.place(blobs) for f in fits])))
    code = """
        import pathlib, pickle
        X, fits, expected = pickle.loads(pathlib.Path("fits").read_bytes())
        print(*(fit.place(X).equals(table) for fit, table in zip(fits, expected)))
    """
    assert run_python(code, cwd=tmp_path).split() == ["True"] * 4


@pytest.mark.parametrize("name", BUILT_IN)
def test_offsets_tiny_units_and_tiny_tables_still_give_a_map(blobs, name, caplog):
    for X in (blobs[:80] + 1e9, blobs[:80] * 1e-30):
        assert (
            reliability_scores(X, make_reducer(name, random_state=0).fit_transform(X)).mean() > 0.6
        )
    assert np.isfinite(audit(name).fit(blobs[:8]).embedding_).all()
    assert not caplog.records


@pytest.mark.parametrize("name", BUILT_IN[:3])
def test_adapters_inherit_the_metric(blobs, name):
    X = np.abs(blobs[:80])
    lengths = np.random.default_rng(0).uniform(1, 30, size=(80, 1))
    fitted = audit(name, metric="cosine", n_permutations=0).fit(X * lengths)
    own = audit(make_reducer(name, metric="euclidean"), metric="cosine", n_permutations=0)
    assert fitted.reducer_.metric == "cosine"
    assert fitted.scores_.mean() > own.fit(X * lengths).scores_.mean() + 0.2


def test_nested_seeds_are_set_and_differ_between_shuffles(blobs, tmp_path):
    nested = make_pipeline(GaussianRandomProjection(4), Projection(folder=tmp_path))
    first, second = (audit(nested, n_permutations=3).fit(blobs) for _ in range(2))
    np.testing.assert_array_equal(first.null_scores_, second.null_scores_)
    assert len(list(tmp_path.iterdir())) == 4


def test_a_fitted_pacmap_gives_the_null_of_an_unfitted_one(blobs):
    import pacmap

    used = pacmap.PaCMAP()
    used.fit(blobs)
    expected = audit(pacmap.PaCMAP()).fit(blobs).null_scores_
    np.testing.assert_array_equal(audit(used).fit(blobs).null_scores_, expected)


def test_pacmap_leaves_faiss_its_threads(run_python):
    printed = run_python("""
        import faiss, numpy as np
        from embedtrust.reducers import make_reducer
        faiss.omp_set_num_threads(3)
        make_reducer("pacmap").fit(np.random.default_rng(0).normal(size=(60, 4)))
        print(faiss.omp_get_max_threads())
    """)
    assert printed.split() == ["3"]


def test_settings_that_carry_the_data_are_refused(blobs):
    import umap

    graph = np.zeros((200, 15), int), np.zeros((200, 15))
    for reducer in (umap.UMAP(precomputed_knn=graph), make_reducer("umap", init=blobs[:, :2])):
        with pytest.raises(ValueError, match=r"remembers its data through (precomputed_knn|init)"):
            audit(reducer).fit(blobs)


@pytest.mark.parametrize("permute", ["columns", "rows"])
def test_a_reducer_that_remembers_gives_no_flags(blobs, permute):
    with pytest.raises(ValueError, match="remembers its data"):
        audit(remembering(), permute=permute).fit(blobs)


def test_tsne_takes_three_dimensions_and_refuses_four(blobs):
    assert make_reducer("tsne", n_components=3).fit_transform(blobs[:40]).shape == (40, 3)
    with pytest.raises(ValueError, match="n_components == 4"):
        make_reducer("tsne", n_components=4).fit(blobs)
