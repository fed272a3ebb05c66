"""Where results may go in an AnnData object."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from anndata import AnnData


def check_key(adata: "AnnData", key: str) -> None:
    """Raise if ``uns[key]`` holds anything but an earlier record of ours."""
    if key in adata.uns and not (
        isinstance(adata.uns[key], Mapping) and "methods" in adata.uns[key]
    ):
        raise ValueError(f"uns[{key!r}] is in use, and would be lost. Choose another key_added.")
