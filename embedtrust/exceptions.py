"""The warning class of embedtrust."""


class EmbedTrustWarning(UserWarning):
    """A result was computed, but something about it needs the user's attention."""
