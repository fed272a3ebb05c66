"""Which candidate leads, which cannot be told from it, and which need another seed."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

_NEGLIGIBLE = 0.01  # a smaller difference in mean score is a tie, however steady it is
_LEVEL = 0.05  # the chance that any of several equal candidates is called worse than the best
# A few seeds bound the noise so loosely that even a broken map would tie. So a gap this large is
# real once it is this many standard errors.
_CLEAR_GAP, _CLEAR_ERRORS = 0.05, 5
_LEADER_SEEDS, _MOST_SEEDS = 3, 4
_ROUND, _BUDGET = 4, 8  # extra fits: at once, and in all
_USUAL_NOISE = 0.005  # of UMAP's mean score over seeds, on pbmc3k and digits
_ROUNDING = 1e-9


class Trial(NamedTuple):
    """One map, measured."""

    mean_score: float
    mean_local_score: float
    neighbor_recall: float
    fit_time: float
    n_axes: int


class Contest:
    """The trials of each candidate so far.

    ``kinds`` says which candidates run the same algorithm. Those pool what their seeds show of its
    noise, so that few need repeating.
    """

    def __init__(
        self, first: list[Trial], kinds: list[int], existing: Trial | None, min_recall_ratio: float
    ) -> None:
        self.trials = [[trial] for trial in first]
        self._kinds, self._existing, self._ratio = kinds, existing, min_recall_ratio

    def next_round(self) -> list[int]:
        """The candidates to fit with one more seed; none once the contest is over."""
        table = self.standings()
        ranked = table[~table["baseline"]].sort_values("rank", kind="stable")
        is_open = ranked["tied_with_best"] & (ranked["score_error"] != 0)
        spare = len(ranked) + _BUDGET - ranked["n_seeds"].sum()
        if spare > 0 and table["tied_with_best"].sum() > 1:
            wanted = ranked[is_open & (ranked["n_seeds"] < _MOST_SEEDS)][: min(spare, _ROUND)]
        else:
            wanted = ranked[:1][is_open[:1] & (ranked["n_seeds"][:1] < _LEADER_SEEDS)]
        return wanted.index.tolist()

    def standings(self) -> pd.DataFrame:
        """One row a candidate, and a last one for any existing map."""
        table = pd.DataFrame([np.mean(trials, axis=0) for trials in self.trials])
        table.columns = Trial._fields
        table["n_seeds"] = [len(trials) for trials in self.trials]
        spread, table["freedom"] = self._seed_noise()
        table["score_error"] = spread / np.sqrt(table["n_seeds"])
        recall = table["neighbor_recall"]
        table["ruled_out"] = recall < self._ratio * recall.max()
        # Scores lie between -1 and 1, so this ranks the ruled-out below all others.
        merit = table["mean_score"] - 3 * table["ruled_out"]
        table["rank"] = merit.rank(ascending=False, method="min").astype("Int64")
        best = table.loc[merit.idxmax()]
        # The best is picked after the fact, so any pair might have been the one compared.
        n_pairs = max(1, len(table) * (len(table) - 1) // 2)
        table["tied_with_best"] = ~table["ruled_out"] & _is_tie(best, table, n_pairs)
        table["baseline"] = False
        if self._existing is not None:
            table = pd.concat([table, self._baseline(self._existing, best, spread)])
        return table.reset_index(drop=True).drop(columns=["freedom", "n_axes"])

    def _seed_noise(self) -> tuple[pd.Series, pd.Series]:
        """Each candidate's standard deviation over seeds, and its degrees of freedom."""
        scores = [np.array([trial.mean_score for trial in trials]) for trials in self.trials]
        own = pd.Series([s.var(ddof=1) if len(s) > 1 else np.nan for s in scores])
        is_fixed = own < _ROUNDING**2  # it ignores its seed, which says nothing of the others
        freedom = pd.Series([len(s) - 1.0 for s in scores]).mask(is_fixed, 0)
        pooled_freedom = freedom.groupby(self._kinds).transform("sum")
        pooled = (own * freedom).groupby(self._kinds).transform("sum") / pooled_freedom
        # Some settings are much less steady than the rest, so the pool only ever raises an error.
        spread = np.sqrt(np.fmax(own, pooled.where(pooled_freedom > 0)))
        # And the contenders may be the steady ones, so a borrowed error is at least the usual.
        spread = spread.mask(own.isna() & (spread < _USUAL_NOISE), _USUAL_NOISE)
        return spread.mask(is_fixed, 0), pooled_freedom.mask(is_fixed, np.inf)

    def _baseline(self, existing: Trial, best: pd.Series, spread: pd.Series) -> pd.DataFrame:
        """The existing map is one draw, and at least as noisy as one of the best candidate's."""
        row = pd.DataFrame([existing]).assign(n_seeds=1, baseline=True, freedom=best["freedom"])
        row["score_error"] = np.fmax(spread[best.name], _USUAL_NOISE)
        recalls = existing.neighbor_recall, best["neighbor_recall"]
        row["ruled_out"] = recalls[0] < self._ratio * recalls[1]
        # The winner's map is its first, which must not fall short of what its mean promises.
        first_falls_short = (
            self.trials[best.name][0].mean_score <= existing.mean_score < best["mean_score"]
        )
        is_tie = _is_tie(best, row, len(self.trials)) | first_falls_short
        row["tied_with_best"] = is_tie & (min(recalls) >= self._ratio * max(recalls))
        return row


def _is_tie(best: pd.Series, others: pd.DataFrame, n_comparisons: int) -> pd.Series:
    """Whether a two-sided t-test, with Bonferroni's correction, fails to tell each from `best`."""
    error = np.hypot(best["score_error"], others["score_error"])
    freedom = np.minimum(best["freedom"], others["freedom"])
    margin = stats.t.isf(_LEVEL / 2 / n_comparisons, freedom) * error
    # Where the noise is not known yet, the margin is NaN, and only a clear gap decides.
    margin = np.fmin(margin, np.fmax(_CLEAR_GAP, _CLEAR_ERRORS * error))
    return (best["mean_score"] - others["mean_score"]).abs() <= np.maximum(margin, _NEGLIGIBLE)
