"""The ``reducers`` command."""

from embedtrust.reducers import available_reducers


def list_reducers() -> None:
    """Print each reducer's name and where it comes from, without importing any."""
    sources = available_reducers()
    width = max(map(len, sources))
    for name, source in sources.items():
        print(f"{name:<{width}}  {source}")
