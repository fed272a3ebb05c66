"""A paper must cite the version that gave its numbers."""

import pickle
import re
from pathlib import Path

import pytest

from embedtrust import __version__

ROOT = Path(__file__).parents[1]


def test_the_citation_and_the_changelog_name_this_version():
    assert f"\nversion: {__version__}\n" in (ROOT / "CITATION.cff").read_text("utf-8")
    releases = re.findall(r"^## (\d\S*)", (ROOT / "CHANGELOG.md").read_text("utf-8"), re.M)
    assert releases[0] == __version__


@pytest.mark.parametrize(
    "name", [b"_reliability\nEmbeddingReliability", b"_propagation\nPriorWeightedLabelPropagation"]
)
def test_an_estimator_pickled_by_the_first_release_does_not_load(name):
    with pytest.raises(ModuleNotFoundError):
        pickle.loads(b"cembedtrust." + name + b"\n.")
