"""Models side by side: differences in elpd, and weights for averaging their predictions."""

from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np
import pandas as pd
from scipy import optimize
from scipy.special import softmax

from distreg.arguments import check_choice
from distreg.compare.loo import estimate_loo
from distreg.compare.observed import match_rows, same_partition
from distreg.compare.results import CrossValidation, Kfold, Loo, total_se
from distreg.errors import ArgumentError, ConvergenceWarning, DataError, listing, warn
from distreg.fit.evaluation import generator
from distreg.fit.posterior import Posterior, require_posterior

type Comparable = Posterior | CrossValidation

_BOOTSTRAPS = 1000


def loo_compare(*models: Comparable, **named: Comparable) -> pd.DataFrame:
    """Rank models of the same data by their expected log predictive density.

    With ``d`` a model's pointwise elpd less the best model's, ``elpd_diff = sum(d)`` and
    ``se_diff = sqrt(N) * sd(d)``. Fits that do not predict the same thing are an error.

    Parameters
    ----------
    *models, **named : Fit, Loo or Kfold
        Two or more. A fit stands for its `loo`. Those with no name are called model1, model2, ...

    Returns
    -------
    pandas.DataFrame
        Best first: ``elpd_diff, se_diff, elpd_loo, se_elpd_loo, p_loo, se_p_loo, looic, se_looic``, with
        "kfold" for "loo" in K-fold estimates. If an estimate is unreliable, a column ``warning`` says why.

    Examples
    --------
    >>> from distreg import brm
    >>> data = {"y": [0, 0, 0, 1, 1, 1, 1, 0] * 8, "x": [0, 0, 0, 0, 1, 1, 1, 1] * 8}
    >>> flat, sloped = (brm(f, data, family="bernoulli", seed=1) for f in ("y ~ 1", "y ~ x"))
    >>> list(loo_compare(flat=flat, sloped=sloped).index)
    ['sloped', 'flat']
    """
    results, pointwise = _gather("loo_compare", models, named)
    best, rows = pointwise[pointwise.sum().idxmax()], {}
    for name, result in results.items():
        difference = (pointwise[name] - best).mask(pointwise[name] == best, 0.0)
        rows[name] = {"elpd_diff": difference.sum(skipna=False), "se_diff": total_se(difference)}
        for label, estimate, se in result.estimates.itertuples():
            rows[name] |= {label: estimate, f"se_{label}": se}
    table = pd.DataFrame.from_dict(rows, orient="index")
    if any(flags := [_flag(result) for result in results.values()]):
        table["warning"] = flags
    return table.loc[pointwise.sum().sort_values(ascending=False, kind="stable").index]


def loo_model_weights(
    *models: Comparable,
    method: Literal["stacking", "pseudobma"] = "stacking",
    seed: int | None = None,
    **named: Comparable,
) -> pd.Series:
    """Weights for averaging the predictions of models (Yao, Vehtari, Simpson and Gelman 2018).

    Stacking maximises ``sum_i log sum_m w_m p_m(y_i | y_-i)``. Pseudo-BMA weights are proportional to
    ``exp(elpd)``, averaged over a Bayesian bootstrap of the rows, which takes the `seed`. The models are
    given as in `loo_compare`, and the weights come in their order.

    Examples
    --------
    >>> from distreg import brm
    >>> data = {"y": [0, 0, 0, 1, 1, 1, 1, 0] * 8, "x": [0, 0, 0, 0, 1, 1, 1, 1] * 8}
    >>> flat, sloped = (brm(f, data, family="bernoulli", seed=1) for f in ("y ~ 1", "y ~ x"))
    >>> loo_model_weights(flat=flat, sloped=sloped).idxmax()
    'sloped'
    """
    check_choice("method", method, ("stacking", "pseudobma"))
    rng = generator(seed)
    _, pointwise = _gather("loo_model_weights", models, named)
    elpd = pointwise.to_numpy()
    is_possible = np.isfinite(elpd)
    if not (is_possible.any(axis=1).all() if method == "stacking" else is_possible.all(axis=0).any()):
        raise DataError(
            f"The models give probability 0 to {listing(pointwise.index[~is_possible.all(axis=1)])}, "
            "so every "
            "weighting scores -inf. Add a model that allows these rows."
        )
    if method == "stacking":
        weights = _stack(softmax(elpd, axis=1))
    else:
        totals = [rng.dirichlet(np.ones(len(elpd))) @ elpd * len(elpd) for _ in range(_BOOTSTRAPS)]
        weights = softmax(totals, axis=1).mean(axis=0)
    return pd.Series(weights, pointwise.columns, name=method)


def _stack(densities: np.ndarray) -> np.ndarray:
    """The objective less the weights' sum peaks where they add up to 1, which leaves only bounds."""

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        mixed = densities @ weights
        return weights.sum() - np.log(mixed).mean(), 1 - (1 / mixed) @ densities / len(mixed)

    count = densities.shape[1]
    found = optimize.minimize(
        loss,
        np.full(count, 1 / count),
        jac=True,
        method="L-BFGS-B",
        bounds=[(1e-12, 1)] * count,
        options={"ftol": 1e-15, "gtol": 1e-10},
    )
    return found.x / found.x.sum()


def _gather(
    function: str, models: Sequence[Comparable], named: Mapping[str, Comparable]
) -> tuple[dict[str, CrossValidation], pd.DataFrame]:
    """Each model's estimate, and their pointwise elpd as columns, once they are known to be comparable."""
    given = {f"model{i + 1}": model for i, model in enumerate(models)}
    if clashing := given.keys() & named.keys():
        raise ArgumentError(f"Two models would be called {listing(clashing)}. Give every model a name.")
    given |= named
    for name, model in given.items():
        if not isinstance(model, Posterior | CrossValidation):
            raise ArgumentError(
                f"{function}() takes fits, or results of loo() or kfold(), "
                f"but {name} is a {type(model).__name__}. "
                "Unpack a list with * and a dict with **, and give options such as moment_match to loo()."
            )
        if isinstance(model, Posterior):
            require_posterior(model, function)
    if len(given) < 2:
        raise ArgumentError(f"{function}() needs two or more models, as in {function}(a=fit1, b=fit2).")
    results = {name: estimate_loo(m) if isinstance(m, Posterior) else m for name, m in given.items()}
    (first, reference), *_ = results.items()
    columns = {name: _aligned(reference, result, (first, name)) for name, result in results.items()}
    for name, result in results.items():
        for problem in result.problems:
            warn(f"{name}: {problem}", ConvergenceWarning)
        if isinstance(result, Loo) and result.advice:
            warn(f"{name}: {result.advice}")
    return results, pd.DataFrame(columns, reference.units.index)


def _aligned(a: CrossValidation, b: CrossValidation, names: tuple[str, str]) -> np.ndarray:
    """The pointwise elpd of `b`, in the order of that of `a`."""
    order, problem = match_rows(a.observed, b.observed, names), ""
    if a.method != b.method:
        problem = f"one is scored by {a.method} and the other by {b.method}. Use one function for both."
    elif isinstance(a, Kfold) and isinstance(b, Kfold):
        if not same_partition(a.members, b.members[order]):
            held = ["single rows" if one.group is None else f"levels of {one.group}" for one in (a, b)]
            problem = f"they hold out different groups ({held[0]} against {held[1]}). Give both the same group=."
        elif not same_partition(a.folds, b.folds.iloc[order]):
            problem = (
                f"they were split into different folds ({a.folds.max()} and {b.folds.max()} of them). "
                "Pass the "
                "first result's .folds to the second kfold() as folds=."
            )
        order = b.members[order][np.unique(a.members, return_index=True)[1]]
    if problem:
        raise DataError(f"{names[0]} and {names[1]} cannot be compared: {problem}")
    return b.pointwise.to_numpy()[order]


def _flag(result: CrossValidation) -> str:
    flags = ["unreliable draws"] if result.problems else []
    if any("not converged" in problem for problem in result.problems):
        flags = ["not converged"]
    if isinstance(result, Loo) and len(result.unreliable):
        flags.append(f"{len(result.unreliable)} high Pareto k")
    return ", ".join(flags)
