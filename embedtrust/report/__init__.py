"""One offline page that gives the verdict on a map and explains it row by row."""

from embedtrust.model_selection import describe_methods
from embedtrust.report._write import write_report

__all__ = ["describe_methods", "write_report"]
