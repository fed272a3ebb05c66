"""Settle which graph and features made a stored map, or stop.

Scanpy records neither the graph that a map came from, nor that a graph was rebuilt since.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from embedtrust._io.scanpy import _records as records
from embedtrust._io.scanpy._graphs import Graph, read_graph, recorded_space
from embedtrust._io.scanpy._imprint import (
    ALL_CELLS,
    FEWEST_CELLS,
    SOME_CELLS,
    Imprints,
    is_positive,
)
from embedtrust._io.scanpy._matrices import Space, is_centred, read_matrix, stored_matrices
from embedtrust._io.scanpy._pca import StoredPCA
from embedtrust._neighbors import METRICS, Matrix, dense
from embedtrust.reducers.fitting import fit_map

if TYPE_CHECKING:
    from anndata import AnnData

_NEIGHBOR_MAPS = re.compile("umap|t_?sne", re.IGNORECASE)
_MAP_NAMES = re.compile("umap|t_?sne|diffmap|draw_graph|phate|mde", re.IGNORECASE)
_LARGEST_GENE_RIVAL = 20_000_000  # values
_SURELY_ITS_OWN = 0.9  # a strength; maps of a few thousand cells have 1 or more
_FAINTEST = 0.2


def option(name: str, value: str) -> str:
    """Spell an option for both Python and the command line."""
    return f"{name}={value!r} (--{name.replace('_', '-')} {value})"


@dataclass(frozen=True)
class Origin:
    """The space that a map came from, and the graph whose record gives its settings."""

    space: Space
    graph: Graph | None


def named_graphs(adata: "AnnData", neighbors_key: str | None) -> list[Graph]:
    """Return every graph, with the named one first."""
    keys = records.graph_keys(adata)
    if neighbors_key not in (None, "neighbors", *keys):
        raise ValueError(f"There is no {neighbors_key!r} in uns; its graphs are {keys}.")
    return [read_graph(adata, key) for key in sorted(keys, key=lambda key: key != neighbors_key)]


def default_origin(adata: "AnnData", graphs: list[Graph]) -> Origin:
    """Return the first graph's space, or else the components, or else what Scanpy would take."""
    if graphs:
        return Origin(graphs[0].space, graphs[0])
    pca = records.default_pca(adata)
    return Origin(recorded_space(adata, {"use_rep": pca} if pca in adata.obsm else {}), None)


class StoredMap:
    """The map at ``obsm[key]``, as a witness to its own origin."""

    def __init__(self, adata: "AnnData", key: str, neighbors_key: str | None) -> None:
        self._adata, self._key, self._neighbors_key = adata, key, neighbors_key
        self._matrices = stored_matrices(adata)
        self._graphs = named_graphs(adata, neighbors_key)
        self.coordinates = np.asarray(adata.obsm[key])
        is_projection = self._is_projection()
        # A record outlives the map that it describes, if other coordinates take that map's key.
        self.layout = {} if is_projection else records.layout_record(adata, key)
        self._placed = np.flatnonzero(np.isfinite(self.coordinates).all(axis=1))
        pca = records.default_pca(adata)
        self._is_subset = any(graph.thinned for graph in self._graphs) or (
            pca in adata.obsm
            and StoredPCA(adata, pca).params.get("zero_center", False)
            and not is_centred(np.asarray(adata.obsm[pca]))
        )
        self._imprints = self._imprints_on(self.coordinates[self._placed])
        # Only a map that was drawn from neighbours bears their mark.
        is_marked = bool(self.layout or _NEIGHBOR_MAPS.search(key)) and not is_projection
        self._can_tell = is_marked and len(self._placed) >= FEWEST_CELLS

    def origin(self, matrix: str | None) -> Origin:
        """Return what made the map. Naming a `matrix` settles any doubt about the features."""
        is_tsne = "perplexity" in self.layout
        claim = self._tsne_claim() if is_tsne else self._graph_claim(matrix)
        if claim.space.source not in self._matrices:
            # Components can be computed again, but a t-SNE leaves nothing to check them by.
            if not matrix and (is_tsne or not StoredPCA(self._adata, claim.space.source).exists):
                raise self._unsettled(f"{claim.space.source!r} is gone from the object")
        elif self._can_tell:
            refined = self._refined(claim)
            shown = self._stronger_rival(refined) or refined
            # Without a graph, nothing recorded the number of columns.
            is_expected = shown == claim.space or (not claim.graph and shown == refined)
            if not (is_expected or matrix):
                raise self._belongs_to(shown, claim)
            if shown != claim.space:
                return Origin(shown, self._graph_on(shown) or claim.graph)
        if claim.graph and claim.graph.orphaned and not matrix:
            raise self._unsettled(
                f"no matrix gives the distances in the graph {claim.graph.key!r}, so "
                f"{claim.space.source!r} has changed since"
            )
        return claim

    def check_is_typical(self, space: Space, reducer: Any) -> None:
        """Raise if the map holds too little of `space`, as when its own features are gone."""
        if not self._can_tell or space.source not in self._matrices:
            return
        strength, X = self._imprints.strength(space), self._read(space)
        if strength.mean() > _SURELY_ITS_OWN:
            return
        if reducer is not None and not self._is_subset and is_centred(X):
            # No cell has left since these features were computed, so a new map is a fair standard.
            fresh = self._imprints_on(fit_map(reducer, X, 0)[1])
            is_faint = fresh.outweighs(fresh.strength(space), strength)
        else:
            is_faint = not self._is_subset and is_positive(_FAINTEST - strength)
        if is_faint:
            raise self._unsettled(
                f"it keeps far fewer of the neighbours in {space.source!r} than a map of them does"
            )

    def _is_projection(self) -> bool:
        """Say whether the map is merely the first columns of a wider matrix."""
        n_axes = self.coordinates.shape[1]
        return any(
            np.array_equal(dense(read_matrix(self._adata, source)[:, :n_axes]), self.coordinates)
            for source, width in self._possible_features().items()
            if width > n_axes
        )

    def _imprints_on(self, Y: np.ndarray) -> Imprints:
        margins = SOME_CELLS if self._is_subset else ALL_CELLS
        return Imprints(Y.astype(np.float64), self._read, margins)

    def _read(self, space: Space) -> Matrix:
        X = space.values(self._adata)[self._placed]
        # Bad values are reported later, by name.
        values = X.data if sparse.issparse(X) else X
        np.nan_to_num(values, copy=False, posinf=0, neginf=0)
        return X

    def _tsne_claim(self) -> Origin:
        """t-SNE finds its own neighbours. Which of two matrices it took depends on ``n_vars``."""
        space = recorded_space(self._adata, self.layout)
        if self._can_tell and not self.layout.get("use_rep") and space.source in self._matrices:
            usual = ("X", records.default_pca(self._adata))
            for rival in self._rivals(space):
                if rival.source in usual and self._imprints.beats(rival, space):
                    return Origin(rival, None)
        return Origin(space, None)

    def _graph_claim(self, matrix: str | None) -> Origin:
        graphs = self._graphs[:1] if self._neighbors_key else self._graphs
        graphs = [graph for graph in graphs if graph.space.source == matrix] or graphs
        if self._can_tell:
            graphs = [graph for graph in graphs if not self._is_beaten(graph, graphs)] or graphs
        nulls = {(g.space, g.params["n_neighbors"], records.is_plain(g.params)) for g in graphs}
        if len(nulls) > 1:
            listed = "; ".join(
                f"{g.key!r} has {g.params['n_neighbors']} neighbours in {g.space}" for g in graphs
            )
            raise ValueError(
                f"Scanpy does not record which graph made the map {self._key!r}, and the data "
                f"cannot tell: {listed}. Name it, as in {option('neighbors_key', graphs[-1].key)}."
            )
        return default_origin(self._adata, graphs)

    def _is_beaten(self, graph: Graph, graphs: list[Graph]) -> bool:
        spaces = {other.space for other in graphs if other.space.source in self._matrices}
        return graph.space in spaces and any(
            self._imprints.beats(space, graph.space) for space in spaces
        )

    def _graph_on(self, space: Space) -> Graph | None:
        """Return the graph built on `space`, unless the user has named one."""
        graphs = [] if self._neighbors_key else self._graphs
        return next((graph for graph in graphs if graph.space == space), None)

    def _refined(self, claim: Origin) -> Space:
        """Return the distance and the number of columns that the map shows."""
        space = self._with_best_width(claim.space, is_recorded=claim.graph is not None)
        may_be_rebuilt = claim.graph and records.is_plain(claim.graph.params)
        if may_be_rebuilt and space.metric in METRICS:
            metric = "cosine" if METRICS[space.metric] == "euclidean" else "euclidean"
            other = self._with_best_width(replace(space, metric=metric))
            if self._imprints.beats(other, space):
                return other
        return space

    def _with_best_width(self, space: Space, *, is_recorded: bool = True) -> Space:
        n_columns = self._matrices[space.source].shape[1]
        if space.source not in self._adata.obsm or n_columns <= 2:
            return space
        return self._imprints.best_width(space, n_columns, is_recorded=is_recorded)

    def _rivals(self, space: Space) -> Iterator[Space]:
        """Yield the other matrices that a map could have been made from."""
        yield from (
            graph.space
            for graph in self._graphs
            if graph.space.source in self._matrices and graph.space.source != space.source
        )
        for source, width in self._possible_features().items():
            if source != space.source and width > 3:
                yield self._with_best_width(Space(source, width, space.metric))

    def _possible_features(self) -> dict[str, int]:
        """Return the width of each matrix that is neither a map nor too large to search."""
        widths = {}
        for source, matrix in self._matrices.items():
            if source not in self._adata.obsm:
                if np.prod(matrix.shape) <= _LARGEST_GENE_RIVAL:
                    widths[source] = matrix.shape[1]
            elif not (_MAP_NAMES.search(source) or records.layout_record(self._adata, source)):
                widths[source] = matrix.shape[1]
        return widths

    def _stronger_rival(self, space: Space) -> Space | None:
        best, rivals = space, dict.fromkeys(self._rivals(space))
        if rivals and _MAP_NAMES.search(space.source):
            # A diffusion map smooths its features, so it also fits a map made from them. Only
            # that map owes them anything more. They are the rival that leaves least unexplained.
            parent = min(rivals, key=lambda rival: self._imprints.debt(space, rival).mean())
            if self._imprints.owes(parent, space):
                return parent
        for rival in rivals:
            if self._imprints.beats(rival, best):
                best = rival
        return None if best == space else best

    def _belongs_to(self, rival: Space, claim: Origin) -> ValueError:
        found = f"The map {self._key!r} fits {rival} far better than {claim.space}"
        for graph in self._graphs if claim.graph else ():
            if graph.space == rival:
                return ValueError(f"{found}. Pass {option('neighbors_key', graph.key)}.")
        cause = f", so the graph {claim.graph.key!r} did not make it" if claim.graph else ""
        return ValueError(
            f"{found}{cause}. Pass {option('matrix', rival.source)} if it was made from that, or "
            "map again."
        )

    def _unsettled(self, reason: str) -> ValueError:
        return ValueError(
            f"The features that made the map {self._key!r} cannot be found: {reason}. Map again, "
            f"or name the features to judge it against with {option('matrix', 'KEY')}, from "
            f"{list(self._matrices)}."
        )
