"""Leave-one-out cross-validation."""

from concurrent.futures import Executor

import numpy as np
import pandas as pd

from distreg.compare.matching import Matcher
from distreg.compare.observed import Observed
from distreg.compare.psis import k_threshold, psis_loo
from distreg.compare.refitting import fit_problems, generator_for, refit
from distreg.compare.results import Loo
from distreg.compare.scoring import level_codes, make_units, row_log_lik
from distreg.errors import ArgumentError, ConvergenceWarning, listing, warn
from distreg.fit.evaluation import Evaluation, all_draws
from distreg.fit.posterior import Posterior, require_posterior
from distreg.model.rowwise import Rowwise, log_density, row_kinds

_CHUNK = 4_000_000
"""Draws times rows whose log likelihood is held at once."""
_BATCH = 250_000
"""The same for PSIS, whose many passes are quicker while they stay in the processor's cache."""


def loo(
    fit: Posterior,
    moment_match: bool = False,
    reloo: bool = False,
    executor: Executor | None = None,
    *,
    seed: int | None = None,
) -> Loo:
    """Estimate ``elpd_loo = sum_i log p(y_i | y_-i)`` by Pareto-smoothed importance sampling.

    A warning names the rows whose Pareto k is too high for this to be reliable.

    Parameters
    ----------
    moment_match : bool
        For those rows, move the draws towards the posterior without the row. This fits nothing.
    reloo : bool
        Refit the model without each row whose k is still too high.
    executor : concurrent.futures.Executor, optional
        Where the refits run.
    seed : int, optional
        For the refits; by default, the fit's own.

    Returns
    -------
    Loo
        With ``.elpd_loo``, ``.se``, ``.p_loo``, and ``.pointwise`` and ``.pareto_k`` by row.

    Examples
    --------
    >>> from distreg import brm
    >>> fit = brm("y ~ 1", {"y": [0, 1, 1, 1] * 10}, family="bernoulli", seed=1)
    >>> round(loo(fit).elpd_loo)
    -24
    """
    require_posterior(fit, "loo")
    for name, flag in {"moment_match": moment_match, "reloo": reloo}.items():
        if not isinstance(flag, bool | np.bool_):
            raise ArgumentError(
                f"{name} must be True or False, not a {type(flag).__name__}. To compare fits, use loo_compare()."
            )
    result = estimate_loo(fit, moment_match, reloo, executor, seed)
    for problem in result.problems:
        warn(problem, ConvergenceWarning)
    if result.advice:
        warn(result.advice)
    return result


def estimate_loo(
    fit: Posterior,
    moment_match: bool = False,
    reloo: bool = False,
    executor: Executor | None = None,
    seed: int | None = None,
) -> Loo:
    """`loo` without its warnings, which the result holds."""
    structure, draws, rng = fit.structure, len(all_draws(fit.values)), generator_for(fit, seed)
    table, problems = _smooth(fit), fit_problems(fit)
    table["influence_k"], table["method"] = table["k"], "psis"

    def unreliable() -> np.ndarray:
        return np.flatnonzero(table["k"] > k_threshold(draws))

    pinning = _pinning(fit) if unreliable().size else {}
    pinned = [row for rows in pinning.values() for row in rows]
    if moment_match and (movable := np.setdiff1d(unreliable(), pinned)).size:
        matcher, (elpd, k) = Matcher(fit), table[["elpd", "k"]].to_numpy().T
        for row in movable:
            if np.isfinite(elpd[row]) and (found := matcher.match(row, k[row])):
                table.loc[row, list(found)] = list(found.values())
                table.loc[row, "method"] = "moment_match"
    if reloo and (rows := unreliable()).size:
        if len(table) == 1:
            raise ArgumentError("reloo=True needs two or more rows, since it fits the model to the others.")
        units = make_units(structure, np.arange(len(table)))
        labels = [f"row {label}" for label in structure.rows.index[rows]]
        scores, failures = refit(fit, [[units[row]] for row in rows], labels, rng, executor)
        table.loc[rows, ["elpd", "mcse"]] = scores
        table.loc[rows, "k"], table.loc[rows, "ess"], table.loc[rows, "method"] = 0.0, np.nan, "refit"
        problems += failures
    advice = _advice(fit, unreliable(), pinning, moment_match) if unreliable().size else ""
    table.index = structure.rows.index
    if not advice and len(impossible := table.index[np.isneginf(table["elpd"])]):
        advice = (
            f"Rows {listing(impossible)} are impossible in every draw of the fit without them, "
            "so elpd_loo is "
            "-inf. If they are responses faster than ndt, mix in lapses, or remove them."
        )
    return Loo(table, Observed.of(structure), str(fit.formula), problems, draws, advice)


def _smooth(fit: Posterior) -> pd.DataFrame:
    """PSIS for every row. Rows with the same inputs are done once."""
    structure, draws = fit.structure, len(all_draws(fit.values))
    rowwise = Rowwise.of(structure.spec, structure.layout, structure.rows, log_density)
    _, first, kinds = np.unique(row_kinds(rowwise.inputs, rowwise.size), return_index=True, return_inverse=True)
    parts, chunk, batch = [], max(1, _CHUNK // draws), max(1, _BATCH // draws)
    for start in range(0, first.size, chunk):
        log_lik = row_log_lik(structure, structure.rows.take(first[start : start + chunk]), fit.values)
        log_lik = np.moveaxis(log_lik, -1, 0)
        parts += [psis_loo(log_lik[i : i + batch].copy()) for i in range(0, len(log_lik), batch)]
    return pd.DataFrame({name: np.concatenate([part[name] for part in parts])[kinds] for name in parts[0]})


def _pinning(fit: Posterior) -> dict[str, np.ndarray]:
    """For a parameter such as ndt, the rows without which it could rise to where they are impossible.

    No weighting of the fit's draws reaches there. Such a row has the lowest ceiling of all that share its
    value of the parameter, and is nearer to it than most rows are to theirs.
    """
    structure, found = fit.structure, {}
    priors = dict(zip((site.slots[0] for site in structure.layout.sites), structure.priors, strict=True))
    for par, ceiling in structure.family.ceilings(structure.rows.columns).items():
        prior = priors.get(structure.layout.plain.get(par))
        if par in structure.spec.fixed or (prior and prior.distribution.is_constant):
            continue
        value = Evaluation.of(structure, fit.thin(16).values).parameter(par).mean(axis=(0, 1))
        gaps = pd.Series(ceiling - value)[ceiling < (prior.upper if prior else np.inf)]
        ranks = gaps.groupby(value[gaps.index]).rank(method="max")
        found[par] = gaps.index[(ranks == 1) & (gaps <= gaps.median())].to_numpy()
    return found


def _advice(fit: Posterior, rows: np.ndarray, pinning: dict[str, np.ndarray], is_matched: bool) -> str:
    structure, index = fit.structure, fit.structure.rows.index
    sentences = [
        f"Pareto k is above {round(k_threshold(len(all_draws(fit.values))), 2):g} "
        f"in {rows.size} of {len(index)} rows "
        f"({listing(index[rows], 20)}), so their elpd is unreliable."
    ]
    for block, codes in level_codes(structure).items():
        if (np.bincount(codes)[codes[rows]] == 1).mean() > 0.5:
            group = structure.layout.blocks[block].group
            column = group.variables[0] if len(group.variables) == 1 else list(group.variables)
            return (
                f"{sentences[0]} Leaving out such a row leaves its level of {group.name} with no data, which "
                "importance sampling cannot imitate. Use kfold(fit, "
                f"group={column!r}), which integrates over "
                "the effects of a new level."
            )
    movable = rows
    for par, pinned in pinning.items():
        if (pinned := np.intersect1d(rows, pinned)).size:
            movable = np.setdiff1d(movable, pinned)
            sentences.append(
                f"Rows {listing(index[pinned])} pin {par}: without one of them it can be larger than in any "
                "draw, so only a refit can score them."
            )
    if is_matched or movable.size < rows.size:
        options = "moment_match=True, reloo=True" if is_matched or movable.size else "reloo=True"
        sentences.append(f"Use loo(fit, {options}), which refits once for each row that needs it, or kfold(fit).")
    else:
        sentences.append("Use loo(fit, moment_match=True), and add reloo=True to refit for any row that remains.")
    return " ".join(sentences)
