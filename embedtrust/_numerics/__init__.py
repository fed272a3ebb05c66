"""Plain functions on arrays. Nothing here knows of estimators."""
