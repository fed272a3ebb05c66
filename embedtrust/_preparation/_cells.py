"""All that new cells are checked against and projected by, of the AnnData that was fitted."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from embedtrust._fields import Fields, Tree


@dataclass(frozen=True)
class GeneScales:
    """How some genes were kept. `scales`, `forms` and `totals` have one entry a matrix."""

    genes: list[str]
    matrices: list[str]
    scales: list[str]  #: such as "counts"
    forms: list[str]  #: "logged" or "unlogged" if every cell has the same total, and else ""
    totals: np.ndarray
    means: np.ndarray | None  #: by which Scanpy scaled the genes
    cell_names: str  #: their checksum

    def fields(self) -> Tree:
        return dict(vars(self))

    @classmethod
    def restore(cls, saved: Fields) -> "GeneScales":
        genes, matrices = saved.values("genes", None, str), saved.values("matrices", None, str)
        return cls(
            genes,
            matrices,
            saved.values("scales", len(matrices), str),
            saved.values("forms", len(matrices), str),
            saved.floats("totals", len(matrices), low=0),
            saved.floats("means", len(genes), finite=False) if saved.has("means") else None,
            saved.text("cell_names"),
        )


@dataclass(frozen=True)
class LatentRule:
    """A regression from genes, through a few of their components, to a latent space."""

    genes: list[str]
    means: np.ndarray
    axes: np.ndarray
    coefficients: np.ndarray
    intercept: np.ndarray
    largest_miss: float  #: of the median cell, if the cells are on the same axes

    def fields(self) -> Tree:
        return dict(vars(self))

    @classmethod
    def restore(cls, saved: Fields, width: int) -> "LatentRule":
        genes = saved.values("genes", None, str)
        axes = saved.floats("axes", len(genes), None)
        return cls(
            genes,
            saved.floats("means", len(genes)),
            axes,
            saved.floats("coefficients", axes.shape[1], width),
            saved.floats("intercept", width),
            saved.number("largest_miss"),
        )

    def miss(self, X: np.ndarray, known: np.ndarray, latent: np.ndarray) -> float:
        """Return how far the median cell is from where its `known` genes `X` put it."""
        scores = (X - self.means[known]) @ np.linalg.pinv(self.axes[known]).T
        misses = latent - scores @ self.coefficients - self.intercept
        return float(np.median(np.linalg.norm(misses, axis=1)))


@dataclass(frozen=True)
class ReferenceCells:
    """The features were genes, or else the matrix of ``obsm`` that has a `width`."""

    matrix: str
    scales: GeneScales | None  #: of the genes that are the features, or that give them
    width: int | None = None
    is_pca: bool = False
    #: By gene. Cells that have the same are parts of one object.
    loadings: pd.DataFrame | None = None
    offsets: np.ndarray | None = None  #: by matrix of `scales`: added to genes times loadings
    #: If genes do not give the features, these two vouch for the axes:
    rule: LatentRule | None = None
    pca_key: str | None = None
    pca_loadings: pd.DataFrame | None = None

    def fields(self) -> Tree:
        return vars(self) | {
            "scales": self.scales and self.scales.fields(),
            "rule": self.rule and self.rule.fields(),
            "loadings": _loadings_fields(self.loadings),
            "pca_loadings": _loadings_fields(self.pca_loadings),
        }

    @classmethod
    def restore(cls, saved: Fields) -> "ReferenceCells":
        matrix, projects = saved.text("matrix"), saved.has("offsets")
        has_genes = projects or not saved.has("width")
        scales = GeneScales.restore(saved.part("scales")) if has_genes else None
        if not saved.has("width"):
            return cls(matrix, scales)
        width, loadings = saved.count("width", 1, 2**31), _loadings(saved, "loadings")
        offsets = saved.floats("offsets", len(scales.matrices), None) if scales else None
        if scales and offsets is not None:
            same_genes = loadings is not None and list(loadings.index) == scales.genes
            if loadings is None or not same_genes or loadings.shape[1] < offsets.shape[1]:
                saved.refuse("loadings", "those of the genes and the offsets")
        return cls(
            matrix,
            scales,
            width,
            saved.choice("is_pca", (True, False)),
            loadings,
            offsets,
            LatentRule.restore(saved.part("rule"), width) if saved.has("rule") else None,
            saved.text("pca_key") if saved.has("pca_key") else None,
            _loadings(saved, "pca_loadings"),
        )


def _loadings_fields(loadings: pd.DataFrame | None) -> Tree | None:
    if loadings is None:
        return None
    return {"genes": list(loadings.index), "weights": loadings.to_numpy(np.float64)}


def _loadings(saved: Fields, name: str) -> pd.DataFrame | None:
    if not saved.has(name):
        return None
    genes = saved.part(name).values("genes", None, str)
    return pd.DataFrame(saved.part(name).floats("weights", len(genes), None), genes)
