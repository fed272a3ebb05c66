import sys

import numpy as np
import pandas as pd
import pytest

from embedtrust import EmbeddingReliability
from embedtrust.cli import main
from embedtrust.model_selection import tune
from embedtrust.reducers import make_reducer

SOURCE = """
import os
from pathlib import Path

import numpy as np
from sklearn.base import BaseEstimator

from lab_noise import jittered


class Plain:
    def __init__(self, noise=0.5, random_state=None):
        self.noise, self.random_state = noise, random_state

    def fit_transform(self, X):
        Path(__file__).with_name(f"{os.getpid()}.pid").touch()
        return jittered(np.asarray(X)[:, :2], self.noise, self.random_state)


class Mine(Plain, BaseEstimator):
    pass


def loud():
    return Mine(3)
"""
SIBLING = """
import numpy as np

def jittered(Y, noise, seed):
    return Y + np.random.default_rng(seed).normal(size=Y.shape) * noise
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """A working directory that, as for the installed command, is not on the path."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry not in ("", ".")])
    (tmp_path / "lab_maps.py").write_text(SOURCE)
    (tmp_path / "lab_noise.py").write_text(SIBLING)
    yield tmp_path
    for name in [name for name in sys.modules if name.startswith("lab_")]:
        del sys.modules[name]


def audit(reducer, **settings):
    return EmbeddingReliability(reducer, **{"n_permutations": 4, "random_state": 0, **settings})


@pytest.mark.parametrize("name", ["lab_maps:Mine", "lab_maps:Plain", "lab_maps:loud"])
def test_it_is_seeded_and_runs_in_workers_that_started_earlier(blobs, folder, name):
    audit("pca", n_jobs=2).fit(blobs)
    here, there = (audit(make_reducer(name, noise=2), n_jobs=n).fit(blobs) for n in (1, 2))
    assert len(list(folder.glob("*.pid"))) > 1
    assert there.reducer_.noise == 2
    np.testing.assert_array_equal(here.null_scores_, there.null_scores_)
    np.testing.assert_array_equal(here.embedding_, there.embedding_)
    assert (audit(here.reducer, random_state=1).fit(blobs).embedding_ != here.embedding_).all()


def test_a_package_in_the_current_directory_runs_in_a_search(blobs, folder):
    (folder / "lab_package").mkdir()
    (folder / "lab_maps.py").rename(folder / "lab_package" / "maps.py")
    grid = {"reducer": ["lab_package.maps:loud", "lab_package.maps:Mine"]}
    result = tune(audit(None, n_jobs=2), blobs, grid)
    assert result.best_params_ == {"reducer": "lab_package.maps:Mine"}
    with pytest.raises(ValueError, match="Plain, which has no set_params"):
        tune(audit("lab_package.maps:Plain"), blobs, {"reducer__noise": [1, 2]})


def test_the_command_takes_it(blobs, folder):
    pd.DataFrame(blobs).add_prefix("f").to_csv("t.csv", index=False)
    grid = "reducer=lab_maps:loud,sklearn.decomposition:KernelPCA"
    assert main(f"tune t.csv --grid {grid} --permutations 2 --jobs 2 --out out".split()) == 0
    assert pd.read_csv("out/tuning.csv")["rank"].tolist() == [2, 1]


def test_the_current_directory_stands_in_for_no_library(folder):
    for name in ("tabnanny", "lab_optional"):
        (folder / f"{name}.py").write_text("raise SystemExit('shadowed')")
    (folder / "lab_maps.py").write_text(f"import tabnanny\n{SOURCE}")
    path = list(sys.path)
    make_reducer("lab_maps:Mine")
    assert sys.path == path
    with pytest.raises(ModuleNotFoundError):
        import lab_optional  # noqa: F401


def test_a_map_has_two_dimensions_unless_more_are_asked_for():
    assert make_reducer("sklearn.decomposition:KernelPCA").n_components == 2
    assert make_reducer("sklearn.decomposition:KernelPCA", n_components=3).n_components == 3


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("lab_mops:Mine", "module 'lab_mops', which is neither installed nor in"),
        ("sklearn.manifld:Isomap", "module 'sklearn.manifld'"),
        ("lab_maps:mine", r"lab_maps.py, has no 'mine'. It has Plain, Mine\."),
        ("lab_maps.py:Mine", "Leave out the .py"),
        ("code/lab_maps:Mine", "any folder"),
        ("lab_maps:", "Expected module:Class"),
        ("lab_maps", "module:Class"),
        ("lab_maps:Path", "not a reducer: it has no fit_transform"),
        ("lab_maps:np", "not a reducer"),
        ("lab_noise:jittered", "Cannot make a reducer of 'lab_noise:jittered'"),
        ("lab_broken:Mine", "failed to import: ModuleNotFoundError.*lab_absent"),
    ],
)
def test_errors_name_the_cause(folder, name, message):
    (folder / "lab_broken.py").write_text("import lab_absent")
    with pytest.raises((ValueError, TypeError), match=message):
        make_reducer(name)
