"""Both estimators measure their search, and the command and the methods paragraph tell of it."""

import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import NearestNeighbors

from embedtrust import EmbeddingReliability, PriorWeightedLabelPropagation
from embedtrust._neighbors import NeighborIndex
from embedtrust.cli import main
from embedtrust.model_selection import describe_methods
from embedtrust.reliability import _flags, _scored_map

X = np.random.default_rng(0).normal(size=(2000, 30))
y = np.where(np.arange(len(X)) < 20, X[:, 0] > 0, -1)


@pytest.fixture
def large(monkeypatch):
    """Count these rows as many, and cut their search short so that it misses neighbours."""
    monkeypatch.setattr(_scored_map, "EXACT_ROWS", 1000)
    monkeypatch.setattr(_scored_map, "SAMPLE_ROWS", 1000)
    monkeypatch.setattr(_flags, "_TAIL_ROWS", 25)
    defaults = (*NeighborIndex.__init__.__defaults__[:-2], 1000, 600)
    monkeypatch.setattr(NeighborIndex.__init__, "__defaults__", defaults)


def fitted():
    audit = EmbeddingReliability("pca", n_permutations=1, check_islands=False, random_state=0)
    return audit.fit(X), PriorWeightedLabelPropagation().fit(X, y)


def test_an_exact_search_recalls_all():
    audit, model = fitted()
    assert audit.neighbor_recall_ == model.neighbor_recall_ == 1.0
    assert "sample" not in describe_methods(audit, model)


def test_the_recall_is_that_of_the_neighbours_that_were_used(large):
    audit, model = fitted()
    true = NearestNeighbors().fit(X).kneighbors(n_neighbors=10)[1]
    recall = (audit.neighbors_[:, :10, None] == true[:, None]).any(axis=2).mean()
    assert recall < 0.9
    assert audit.neighbor_recall_ == pytest.approx(recall, abs=0.02)
    assert model.neighbor_recall_ == pytest.approx(recall, abs=0.04)  # its cells are others
    text = describe_methods(audit, model)
    assert all(f"found {each.neighbor_recall_:.1%} of the ten" in text for each in (audit, model))
    assert "scored on a sample of 500 rows" in text


def test_the_command_prints_it(large, tmp_path, capsys):
    table = pd.DataFrame(X).add_prefix("z").assign(kind=np.array(["a", "b", ""])[y])
    table.to_csv(tmp_path / "rows.csv", index=False)
    options = ["--label", "kind", "--reducer", "pca", "--jobs", "1", "--out", str(tmp_path / "out")]
    assert main(["run", str(tmp_path / "rows.csv"), "--permutations", "1", *options]) == 0
    said = capsys.readouterr().out
    assert said.count("% (approximate search, measured on a sample)") == 2
    assert said.count("Search for neighbours in the data: recall ") == 2
    assert "neighbour recall" not in said.lower()  # which is a map's, in tune


def test_a_crowd_of_equal_rows_does_not_hide_what_the_others_lose():
    table = np.vstack([X, np.full((60_000, 30), 3.0)])
    index = NeighborIndex(table, exact_limit=1000)
    found = index.graph(10)[1]
    true = NearestNeighbors().fit(X).kneighbors(n_neighbors=10)[1]
    recall = (found[: len(X), :, None] == true[:, None]).any(axis=2).mean()
    assert recall > 0.95
    assert index.recall(10) == pytest.approx(recall, abs=0.02)
    assert (found[-1] == len(X) + np.arange(10)).all()
