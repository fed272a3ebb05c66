"""Whose methods and which libraries an analysis used."""

import platform
import re
from functools import cache
from importlib import metadata
from typing import Any

import embedtrust
from embedtrust.reducers import Reducer

# fmt: off
_REFERENCES = {
    "Amid & Warmuth 2019":
        "Amid, E. & Warmuth, M. K. (2019). TriMap: Large-scale Dimensionality Reduction Using "
        "Triplets. arXiv:1910.00204.",
    "Cibrario & Negro 2025":
        "Cibrario & Negro (2025). Embedding Reliability for Unsupervised Classification of Gamma "
        "Ray Burst progenitors from Prompt Gamma-ray Emission.",
    "McInnes, Healy & Melville 2018":
        "McInnes, L., Healy, J. & Melville, J. (2018). UMAP: Uniform Manifold Approximation and "
        "Projection for Dimension Reduction. arXiv:1802.03426.",
    "Moon et al. 2019":
        "Moon, K. R., van Dijk, D., Wang, Z. et al. (2019). Visualizing structure and transitions "
        "in high-dimensional biological data. Nature Biotechnology 37, 1482-1492.",
    "Narayan, Berger & Cho 2021":
        "Narayan, A., Berger, B. & Cho, H. (2021). Assessing Single-Cell Transcriptomic "
        "Variability through Density-Preserving Data Visualization. Nature Biotechnology. "
        "doi:10.1038/s41587-020-00801-7.",
    "Poličar, Stražar & Zupan 2024":
        "Poličar, P. G., Stražar, M. & Zupan, B. (2024). openTSNE: A Modular Python Library for "
        "t-SNE Dimensionality Reduction and Embedding. Journal of Statistical Software 109(3), "
        "1-30.",
    "van der Maaten & Hinton 2008":
        "van der Maaten, L. & Hinton, G. (2008). Visualizing data using t-SNE. Journal of Machine "
        "Learning Research 9, 2579-2605.",
    "Wang et al. 2021":
        "Wang, Y., Huang, H., Rudin, C. & Shaposhnik, Y. (2021). Understanding How Dimension "
        "Reduction Tools Work: An Empirical Approach to Deciphering t-SNE, UMAP, TriMap, and "
        "PaCMAP for Data Visualization. Journal of Machine Learning Research 22(201), 1-73.",
    "Xia, Lee & Li 2024":
        "Xia, L., Lee, C. & Li, J. J. (2024). Statistical method scDEED for detecting dubious 2D "
        "single-cell embeddings and optimizing t-SNE and UMAP hyperparameters. Nature "
        "Communications 15, 1753. doi:10.1038/s41467-024-45891-y.",
    "Zhu & Ghahramani 2002":
        "Zhu, X. & Ghahramani, Z. (2002). Learning from labeled and unlabeled data with label "
        "propagation. Technical Report CMU-CALD-02-107, Carnegie Mellon University.",
}
# fmt: on
_PAPERS = {
    "UMAP": "McInnes, Healy & Melville 2018",
    "TSNE": "van der Maaten & Hinton 2008",
    "PaCMAP": "Wang et al. 2021",
    "PHATE": "Moon et al. 2019",
    "TriMap": "Amid & Warmuth 2019",
}
# A class of the same name from any other package may be anything, and gets no citation.
_KNOWN_PACKAGES = (
    *("embedtrust", "embedtrust_phate", "embedtrust_trimap"),
    *("sklearn", "umap", "openTSNE", "pacmap", "phate"),
)
_BEHIND_ADAPTER = {"UMAP": "umap", "TSNE": "openTSNE", "PaCMAP": "pacmap"}
# Looking a package up reads the file list of everything installed. scikit-learn is listed already.
_DISTRIBUTIONS = {
    "umap": ["umap-learn"],
    "openTSNE": ["openTSNE"],
    "pacmap": ["pacmap"],
    "sklearn": [],
}
_installed = cache(metadata.packages_distributions)


class Credits:
    """Collects references and libraries as the sentences that use them are written."""

    def __init__(self) -> None:
        self._cited: set[str] = set()
        self._libraries = ["numpy", "scipy", "scikit-learn", "numba"]

    def cite(self, paper: str) -> str:
        """Add a paper to the references, and return its short form."""
        self._cited.add(_REFERENCES[paper])
        return paper

    def add(self, library: str) -> None:
        """Note a library, by the name under which it is installed."""
        self._libraries.append(library)

    def use(self, estimator: Any) -> list[str]:
        """Note the libraries behind an estimator, and cite its papers, if any are known."""
        name, package = type(estimator).__name__, type(estimator).__module__.partition(".")[0]
        papers = [_PAPERS[name]] if package in _KNOWN_PACKAGES and name in _PAPERS else []
        if package == "embedtrust":
            by_sklearn = getattr(estimator, "backend", None) == "sklearn"
            package = "sklearn" if by_sklearn else _BEHIND_ADAPTER.get(name, "sklearn")
        elif isinstance(estimator, Reducer):
            self._libraries += _plugin_libraries(type(estimator).__module__)
        distributions = _DISTRIBUTIONS if package in _DISTRIBUTIONS else _installed()
        self._libraries += distributions.get(package, [])
        if papers and package == "openTSNE":
            papers.append("Poličar, Stražar & Zupan 2024")
        if papers and getattr(estimator, "densmap", False):
            papers.append("Narayan, Berger & Cho 2021")
        return [self.cite(paper) for paper in papers]

    def versions(self) -> list[str]:
        """embedtrust, Python and each library, with the version that is installed."""
        found = (
            dist for name in self._libraries for dist in [*metadata.distributions(name=name)][:1]
        )
        libraries = {dist.name: f"{dist.name} {dist.version}" for dist in found}
        own = [f"embedtrust {embedtrust.__version__}", f"Python {platform.python_version()}"]
        return own + [text for name, text in libraries.items() if name != "embedtrust"]

    def references(self) -> list[str]:
        """Those that were cited, in alphabetical order."""
        return sorted(self._cited, key=str.lower)


def _plugin_libraries(module: str) -> list[str]:
    """A plugin is a thin adapter: the map depends on the libraries that it requires."""
    return [
        re.split(r"[^\w.-]", line)[0]
        for plugin in metadata.entry_points(group="embedtrust.reducers")
        if plugin.dist and plugin.module.partition(".")[0] == module.partition(".")[0]
        for line in [plugin.dist.name, *(plugin.dist.requires or ())]
        if "extra ==" not in line
    ]
