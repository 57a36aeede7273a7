"""Tables of an item response model's people and items."""

import numpy as np
import pandas as pd

from distreg.fit.cells import ordered_index
from distreg.fit.items.split import Split
from distreg.fit.posterior import Posterior, warn_if_unconverged
from distreg.fit.tables import labelled_table

_LABELS = {"alpha": "discrimination", "guess": "guess", "lapse": "lapse"}


def person_table(fit: Posterior, *, prob: float = 0.95, robust: bool = False, summary: bool = True) -> pd.DataFrame:
    """Each person's ability in an item response model.

    The ability is the part of mu that is the same in all of a person's rows and differs between people:
    their own intercept, plus terms such as age or school. Any other effect that a person has on mu, such as
    a slope or one of several dimensions, is listed under its coefficient's name.

    Parameters
    ----------
    prob, robust
        The mass of the interval, and whether to give the median and the MAD.
    summary : bool
        False gives the draws, with a column for each row of the summary.

    Returns
    -------
    pandas.DataFrame
        Indexed by ``parameter`` and the person's column: ``fit.person_table().loc["ability"]``.
    """
    split = Split.of(fit, "person_table")
    layout, parts = fit.structure.layout, {"ability": split.abilities()}
    terms = zip(layout.predictors["mu"].groups, fit.structure.rows.designs["mu"].groups, strict=True)
    for (b, span), term in terms:
        block = layout.blocks[b]
        if term is not None and block.group.name == split.family.person:
            slots = block.slots[term.codes[split.people.first], span].T
            for (_, coef), own, column in zip(block.coefs[span], slots, term.matrix.T, strict=True):
                if not split.people.is_constant(column):
                    parts[coef] = fit.values[..., own]
    if len(parts) > 1 and not parts["ability"].any():
        del parts["ability"]
    warn_if_unconverged(fit)
    index = ordered_index({"parameter": list(parts)}, split.people.labels)
    return labelled_table(np.concatenate(list(parts.values()), axis=-1), index, prob, robust, summary)


def item_table(fit: Posterior, *, prob: float = 0.95, robust: bool = False, summary: bool = True) -> pd.DataFrame:
    """Each item's parameters in an item response model, on their natural scales.

    mu is ability + ``easiness``, and ``difficulty`` is minus the easiness: the ability at which the curve
    is halfway between its asymptotes. ``discrimination`` is alpha; it, ``guess`` and ``lapse`` are listed
    unless the model lacks them. A graded or partial-credit item has ``threshold 1``, ``threshold 2``, ...
    on the scale of ability, and their mean as its difficulty.

    Each parameter includes the intercept and all terms that are constant within an item. A term that
    varies within an item enters with its mean there, unless it is part of the ability. The people's own
    effects are 0. The arguments are as in `person_table`.

    Returns
    -------
    pandas.DataFrame
        Indexed by ``parameter`` and the item's column: ``fit.item_table().loc["difficulty"]``.
    """
    split = Split.of(fit, "item_table")
    x, spec = split.item_values(), fit.structure.spec
    thresholds = {f"threshold {k + 1}": value - x["mu"] for k, value in enumerate(x.get("thres", ()))}
    counts = x.get("thres_count", np.full(len(split.items.labels), len(thresholds)))
    present = {name: k < counts for k, name in enumerate(thresholds)}
    easiness = -sum(thresholds[name] * present[name] for name in thresholds) / counts if thresholds else x["mu"]
    parts = {"easiness": easiness, "difficulty": -easiness}
    for name, label in _LABELS.items():
        if name in spec.dpars and (name not in spec.fixed or spec.fixed[name] != spec.dpars[name].fixed):
            parts[label] = x[name]
    parts |= thresholds
    kept = np.concatenate([present.get(name, np.ones(len(counts), bool)) for name in parts])
    draws = np.concatenate(list(parts.values()), axis=-1)[..., kept]
    warn_if_unconverged(fit)
    index = ordered_index({"parameter": list(parts)}, split.items.labels)[kept]
    return labelled_table(draws, index, prob, robust, summary)
