"""Tuning, splitting and held-out evaluation."""

from embedtrust.model_selection._fit_record import check_same_fit
from embedtrust.model_selection._held_out import HeldOutResult, leave_one_out
from embedtrust.model_selection._methods import describe_methods
from embedtrust.model_selection._phrases import counted, listed
from embedtrust.model_selection._scorers import dubious_scorer, log_loss_scorer, trustworthy_scorer
from embedtrust.model_selection._sensitivity import SensitivityResult, prior_sensitivity
from embedtrust.model_selection._splits import LabeledKFold, WholeData
from embedtrust.model_selection._suggestions import suggest_labels
from embedtrust.model_selection._tuning import tune
from embedtrust.model_selection._tuning_result import (
    TuningResult,
    candidate_names,
    error_texts,
    setting_name,
)

__all__ = [
    "HeldOutResult",
    "LabeledKFold",
    "SensitivityResult",
    "TuningResult",
    "WholeData",
    "describe_methods",
    "dubious_scorer",
    "leave_one_out",
    "log_loss_scorer",
    "prior_sensitivity",
    "suggest_labels",
    "trustworthy_scorer",
    "tune",
]
