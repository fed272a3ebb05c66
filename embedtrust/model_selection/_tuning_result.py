"""What a search found, as a table and in words."""

import re
from dataclasses import dataclass
from typing import Any

import pandas as pd
from sklearn.pipeline import Pipeline

from embedtrust._setting_text import setting_text

MIN_RECALL_RATIO = 0.75
_MOST_NAMED = 4


@dataclass(frozen=True, repr=False)
class TuningResult:
    """What `tune` found. It prints as its verdict, `describe`.

    Attributes
    ----------
    best_estimator_ : estimator
        The best candidate, fitted with its null and the estimator's own seed. It always holds a
        new map, even if the existing one is better: see `beats_existing_`.
    best_params_ : dict
    best_score_ : float
        The best candidate's mean score over its seeds. Equal scores go to the first candidate.
    cv_results_ : DataFrame
        One row a candidate, with means over its ``n_seeds`` maps: ``params``, a ``param_<name>``
        column for each setting, ``mean_score``, ``mean_local_score``, ``rank``, ``fit_time``,
        ``baseline``, ``score_error``, ``neighbor_recall``, ``tied_with_best``, ``ruled_out`` and
        ``n_seeds``. ``baseline`` is True on a final row for the existing map, which has no rank
        and cannot win. Where ``n_seeds`` is 1, ``score_error`` is assumed, not measured.
    min_recall_ratio : float
        As given to `tune`.
    reducers_ : tuple
        Each candidate's reducer, unfitted.
    """

    best_estimator_: Any
    best_params_: dict[str, Any]
    best_score_: float
    cv_results_: pd.DataFrame
    min_recall_ratio: float = MIN_RECALL_RATIO
    reducers_: tuple[Any, ...] = ()

    @property
    def best_index_(self) -> int:
        """The best candidate's row of ``cv_results_``."""
        return int(self.cv_results_["rank"].idxmin())

    @property
    def beats_existing_(self) -> bool | None:
        """Whether the best candidate is better than the existing map; None if there was none."""
        return beats_existing(self.cv_results_, self.min_recall_ratio)

    def describe(self) -> str:
        """The verdict in plain words, one statement a line. The last says which map was audited."""
        table = self.cv_results_.assign(name=candidate_names(self.cv_results_))
        best, candidates = table.loc[self.best_index_], table[~table["baseline"]]
        rivals = candidates.drop(self.best_index_).sort_values("rank", kind="stable")
        audit = self.best_estimator_
        audit = audit[-1] if isinstance(audit, Pipeline) else audit

        lines = [
            f"Best of {len(candidates)} candidates: {best['name']}"
            if len(rivals)
            else f"The only candidate: {best['name']}"
        ]
        lines[0] += (
            f", with a mean score of {_with_error(best)}. It keeps "
            f"{best['neighbor_recall']:.1%} of each row's {recall_size(audit)} nearest "
            "neighbours (the neighbour recall)."
        )
        lines += _ties(rivals) + self._ruled_out(best, candidates)
        whose = "a new one"
        if self.beats_existing_ is not None:
            lines.insert(0, self._against_existing(best, table.iloc[-1]))
            whose = "not yours, but a new one"
        lines.append(
            f"The audited map is {whose} by the best candidate ({best['name']}). "
            f"That one map scores {audit.scores_.mean():z.3f}."
        )
        return "\n".join(lines)

    def __repr__(self) -> str:
        return self.describe()

    def _ruled_out(self, best: pd.Series, candidates: pd.DataFrame) -> list[str]:
        entries = []
        for _, row in candidates[candidates["ruled_out"]].sort_values("rank").iterrows():
            though = f", though it scores {row['mean_score']:z.3f}"
            though *= bool(row["mean_score"] > best["mean_score"])
            entries.append(f"{row['name']} ({row['neighbor_recall']:.1%}{though})")
        rule = (
            f"Ruled out for poor neighbour recall, under {100 * self.min_recall_ratio:g}% of the "
            f"highest ({candidates['neighbor_recall'].max():.1%})"
        )
        return [f"{rule}: {_listed(entries)}."] if entries else []

    def _against_existing(self, best: pd.Series, yours: pd.Series) -> str:
        scores = f"{best['mean_score']:z.3f} against your {yours['mean_score']:z.3f}"
        recalls = f"{best['neighbor_recall']:.1%} against your {yours['neighbor_recall']:.1%}"
        if self.beats_existing_:
            return "The best candidate is better than your map: " + (
                f"it keeps far more neighbours, {recalls}, and scores {scores}."
                if yours["ruled_out"]
                else f"it scores {scores}, a clear gain, with a neighbour recall of {recalls}."
            )
        if yours["ruled_out"]:
            return (
                f"The best candidate is no better than your map overall, scoring {scores}. But it "
                f"keeps far more neighbours, {recalls}, so prefer it for local structure, "
                "and yours for the overall layout."
            )
        if yours["tied_with_best"]:
            reason = f"it scores {scores}, which is too close to call"
        elif best["neighbor_recall"] < self.min_recall_ratio * yours["neighbor_recall"]:
            reason = f"it keeps far fewer neighbours, {recalls}, and scores {scores}"
        else:
            reason = f"it scores lower, {scores}"
        return f"Keep your map. The best candidate is no better than your map: {reason}."


def recall_size(audit: Any) -> int:
    """The neighbours behind the recall: the local ones, but on a small table fewer, down to 10.

    Beyond 2% of the rows, a map that keeps only the overall layout recalls them nearly as well.
    """
    n_rows, n_local = audit.neighbors_.shape
    return min(n_local, max(10, n_rows // 50))


def beats_existing(table: pd.DataFrame, min_recall_ratio: float) -> bool | None:
    """Whether the best candidate is clearly ahead in score or recall, and behind in neither."""
    best, existing = table.loc[table["rank"].idxmin()], table.iloc[-1]
    if not existing["baseline"]:
        return None
    gain = best["mean_score"] - existing["mean_score"]
    if existing["ruled_out"]:
        return bool(gain >= -2 * existing["score_error"])
    keeps_enough = best["neighbor_recall"] >= min_recall_ratio * existing["neighbor_recall"]
    return bool(gain > 0 and keeps_enough and not existing["tied_with_best"])


def _ties(rivals: pd.DataFrame) -> list[str]:
    tied, eligible = rivals[rivals["tied_with_best"]], rivals[~rivals["ruled_out"]]
    if len(tied):
        which = "all the others" if len(tied) == len(rivals) > 1 else _listed(list(tied["name"]))
        return [f"Tied with it, too close to call: {which}."]
    if len(eligible):
        second = eligible.iloc[0]
        return [f"It is clearly ahead of the next, {second['name']} ({second['mean_score']:z.3f})."]
    return []


def _with_error(row: pd.Series) -> str:
    if row["score_error"] == 0:
        return f"{row['mean_score']:z.3f}, which the seed does not change"
    error = f"{row['score_error']:.3f}" if row["score_error"] >= 0.0005 else "under 0.001"
    return f"{row['mean_score']:z.3f} (standard error {error}, over {row['n_seeds']} seeds)"


def _listed(entries: list[str]) -> str:
    more = [f"and {len(entries) - _MOST_NAMED} more"] * (len(entries) > _MOST_NAMED)
    return "; ".join(entries[:_MOST_NAMED] + more)


def error_texts(results: pd.DataFrame) -> list[str]:
    """Write each row's standard error. That of a single map is not measured, and says so."""
    return [
        "n/a" if pd.isna(error) else f"{'assumed ' * (n_seeds == 1)}{error:.3f}"
        for error, n_seeds in zip(results["score_error"], results["n_seeds"], strict=True)
    ]


def candidate_names(results: pd.DataFrame) -> list[str]:
    """Name each row of a search by its settings."""
    return [
        "existing map" if baseline else candidate_name(params)
        for params, baseline in zip(results["params"], results["baseline"], strict=True)
    ]


def candidate_name(params: dict[str, Any]) -> str:
    """Name a candidate by its settings, on one line."""
    settings = (f"{setting_name(name)}={setting_text(value)}" for name, value in params.items())
    return ", ".join(settings) or "as given"


def setting_name(name: str) -> str:
    """A grid's key without the path that leads to the reducer."""
    return re.sub(r"^.*reducer__|^.*__(?=reducer$)", "", name)
