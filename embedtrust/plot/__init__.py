"""Figures for papers, in the manner of scikit-learn's displays."""

from embedtrust.plot._class_probability import ClassProbabilityDisplay
from embedtrust.plot._reliability import ReliabilityDisplay
from embedtrust.plot._tuning import TuningDisplay

__all__ = ["ClassProbabilityDisplay", "ReliabilityDisplay", "TuningDisplay"]
