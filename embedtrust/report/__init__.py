"""One offline page that gives the verdict on a map and explains it row by row."""

from embedtrust.report._write import write_report

__all__ = ["write_report"]
