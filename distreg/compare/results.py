"""Cross-validation estimates, and how they print."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from distreg.compare.observed import Observed
from distreg.compare.psis import k_threshold
from distreg.errors import listing


def total_se(pointwise: np.ndarray | pd.Series) -> float:
    """The standard error of a sum over exchangeable units; NaN if there is one unit, or an infinite one."""
    x = np.asarray(pointwise)
    return math.sqrt(x.size * x.var(ddof=1)) if x.size > 1 and np.isfinite(x).all() else math.nan


@dataclass(frozen=True, eq=False, repr=False)
class CrossValidation:
    """What `Loo` and `Kfold` share. `units` has a row for each thing that was predicted."""

    units: pd.DataFrame
    observed: Observed
    formula: str
    problems: tuple[str, ...]
    """Why the draws of the fit, or of its refits, cannot be trusted."""

    method = ""

    @property
    def pointwise(self) -> pd.Series:
        return self.units["elpd"].rename(f"elpd_{self.method}")

    @property
    def estimates(self) -> pd.DataFrame:
        """The elpd, the effective number of parameters and the information criterion, with their SEs."""
        elpd, name = self.units["elpd"].to_numpy(), self.method
        with np.errstate(invalid="ignore"):
            parts = {
                f"elpd_{name}": elpd,
                f"p_{name}": self.units["lpd"].to_numpy() - elpd,
                f"{name}ic": -2 * elpd,
            }
        rows = [(x.sum(), total_se(x)) for x in parts.values()]
        return pd.DataFrame(rows, list(parts), ["Estimate", "SE"])

    @property
    def se(self) -> float:
        return total_se(self.units["elpd"])

    @property
    def mcse(self) -> float:
        """The Monte Carlo error of the elpd."""
        return float(np.linalg.norm(self.units["mcse"]))

    def _total(self, row: int) -> float:
        return float(self.estimates["Estimate"].iloc[row])

    def _text(self, heading: str, *notes: str) -> str:
        table = self.estimates.to_string(float_format="{:.1f}".format, na_rep="NA")
        return "\n".join([heading, "", table, "------", *notes, *(f"\nWarning: {p}" for p in self.problems)])


@dataclass(frozen=True, eq=False, repr=False)
class Loo(CrossValidation):
    """A leave-one-out estimate, as `loo` returns it.

    Attributes
    ----------
    elpd_loo, se, p_loo, looic : float
    pointwise, pareto_k : pandas.Series
        Labelled as the rows of the data are. A row that was refitted has k = 0.
    threshold : float
        The largest k that is reliable with this many draws.
    units : pandas.DataFrame
        Each row's ``elpd, lpd, mcse, k, ess, r_eff``, its ``influence_k`` before any remedy, and the
        ``method`` that scored it: "psis", "moment_match" or "refit".
    """

    draws: int
    advice: str
    """What to do about the rows whose k is too high."""

    method = "loo"

    @property
    def elpd_loo(self) -> float:
        return self._total(0)

    @property
    def p_loo(self) -> float:
        return self._total(1)

    @property
    def looic(self) -> float:
        return self._total(2)

    @property
    def pareto_k(self) -> pd.Series:
        return self.units["k"].rename("pareto_k")

    @property
    def threshold(self) -> float:
        return k_threshold(self.draws)

    @property
    def unreliable(self) -> pd.Index:
        """The labels of the rows whose k is above the threshold."""
        return self.units.index[self.units["k"] > self.threshold]

    def __repr__(self) -> str:
        r_eff, limit = self.units["r_eff"], f"{round(self.threshold, 2):g}"
        notes = [
            f"MCSE of elpd_loo is {'NA' if len(self.unreliable) else f'{self.mcse:.1f}'}.",
            f"MCSE and ESS estimates assume MCMC draws (r_eff in [{r_eff.min():.1f}, {r_eff.max():.1f}]).",
        ]
        for method, words in {"moment_match": "Moment matched", "refit": "Refitted"}.items():
            if len(rows := self.units.index[self.units["method"] == method]):
                notes.append(f"{words}: rows {listing(rows)}.")
        if len(self.unreliable):
            notes += ["", "Pareto k diagnostic values:", self._k_table(limit), self.advice]
        else:
            notes += ["", f"All Pareto k estimates are good (k < {limit})."]
        return self._text(f"Computed from {self.draws} by {len(self.units)} log-likelihood matrix.", *notes)

    def _k_table(self, limit: str) -> str:
        bands = np.digitize(self.units["k"], [self.threshold, 1], right=True)
        labels = [(f"(-Inf, {limit}]", "(good)"), (f"({limit}, 1]", "(bad)"), ("(1, Inf)", "(very bad)")]
        lines = [f"{'':<24}{'Count':>6}{'Pct.':>8}{'Min. ESS':>10}"]
        for band, (span, verdict) in enumerate(labels):
            inside = bands == band
            ess = f"{self.units['ess'][inside].min():.0f}" if band == 0 and inside.any() else "<NA>"
            lines.append(f"{span:>12}  {verdict:<10}{inside.sum():>6}{inside.mean():>8.1%}{ess:>10}")
        return "\n".join(lines)


@dataclass(frozen=True, eq=False, repr=False)
class Kfold(CrossValidation):
    """A K-fold estimate, as `kfold` returns it.

    Attributes
    ----------
    elpd_kfold, se, p_kfold, kfoldic : float
    pointwise : pandas.Series
        The score of each row or, with `group`, the joint score of each group's rows.
    folds : pandas.Series
        Each row's fold, from 1. Pass it as ``folds=`` to split another fit in the same way.
    """

    folds: pd.Series
    group: str | None
    members: np.ndarray
    """Each row's position in `units`."""

    method = "kfold"

    @property
    def elpd_kfold(self) -> float:
        return self._total(0)

    @property
    def p_kfold(self) -> float:
        return self._total(1)

    @property
    def kfoldic(self) -> float:
        return self._total(2)

    def __repr__(self) -> str:
        what = "rows" if self.group is None else f"levels of {self.group}, each predicted as a whole"
        heading = f"Based on {self.folds.max()}-fold cross-validation of {len(self.units)} {what}."
        return self._text(heading, f"MCSE of elpd_kfold is {self.mcse:.1f}.")
