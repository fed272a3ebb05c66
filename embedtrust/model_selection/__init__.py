"""Tuning, splitting and held-out evaluation."""

from embedtrust.model_selection._held_out import HeldOutResult, leave_one_out
from embedtrust.model_selection._scorers import dubious_scorer, log_loss_scorer, trustworthy_scorer
from embedtrust.model_selection._sensitivity import SensitivityResult, prior_sensitivity
from embedtrust.model_selection._splits import LabeledKFold, WholeData
from embedtrust.model_selection._tuning import TuningResult, tune

__all__ = [
    "HeldOutResult",
    "LabeledKFold",
    "SensitivityResult",
    "TuningResult",
    "WholeData",
    "dubious_scorer",
    "leave_one_out",
    "log_loss_scorer",
    "prior_sensitivity",
    "trustworthy_scorer",
    "tune",
]
