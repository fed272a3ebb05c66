"""The path of a report, which a notebook shows as the page itself."""

from html import escape
from pathlib import Path

# The page is saved with the notebook, which a much larger one would make slow to open.
MAX_INLINE_CHARACTERS = 30_000_000


class ReportPath(type(Path())):  # type: ignore[misc]
    """A ``pathlib.Path`` in all but its display. Paths derived from it have no ``page``."""

    page: str | None = None

    def _repr_html_(self) -> str | None:
        if self.page is None:
            return None
        if len(self.page) > MAX_INLINE_CHARACTERS:
            return f"<p>The report is too large to show here. Open {escape(str(self))}.</p>"
        # A frame of its own keeps the page's ids, styles and Bokeh apart from the notebook's.
        return (
            f'<iframe title="embedtrust report" srcdoc="{escape(self.page)}" '
            'sandbox="allow-scripts allow-downloads" '
            'style="width: 100%; height: 800px; border: 1px solid #8884; resize: vertical">'
            f"</iframe><p>Saved as {escape(str(self))}.</p>"
        )
