"""The model of a fit, with some things changed and the rest kept."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from distreg.design import as_frame
from distreg.errors import DistregWarning
from distreg.families import Family, as_family, family_from_dict, family_to_dict
from distreg.families.binding import WRAPPED
from distreg.fit.storage.user_code import own_families
from distreg.formula import Formula, update_formula
from distreg.model.building import build_structure
from distreg.model.defaults import canonical_prior
from distreg.model.nonlinear import Functions
from distreg.model.specification import predictor_variables
from distreg.model.structure import Structure
from distreg.priors import Prior, Priors, PriorsLike, as_priors, resolve


def updated(
    old: Structure,
    formula: str | Formula | None,
    newdata: Any,
    family: str | Family | None = None,
    prior: PriorsLike = None,
    contrasts: Mapping[str, Any] | None = None,
    functions: Functions | None = None,
) -> Structure:
    """Levels, centres and default priors are learned anew, as `brm` would learn them."""
    formula = old.spec.formula if formula is None else update_formula(old.spec.formula, formula)
    data = old.data if newdata is None else as_frame(newdata)
    family = _unbound(old.family) if family is None else as_family(family)
    used = {name.name for name in predictor_variables(family.rewrite(formula), family, set(data.columns))}
    contrasts = _merged({name: choice for name, choice in old.contrasts.items() if name in used}, contrasts)
    functions = _merged(old.spec.functions, functions)
    priors, earlier = as_priors(prior), _stated(old)
    if earlier:
        # A prior is what frees a parameter such as the Wiener's `sv`, so the trial needs those too.
        held = {p.name for p in family.parameters if p.fixed is not None} - {*formula.parts, *formula.fixed}
        freeing = {row.key: row for row in (*earlier, *priors) if row.class_ in held}
        with warnings.catch_warnings(action="ignore", category=DistregWarning):  # They come again below.
            trial = build_structure(formula, data, family, list(freeing.values()), contrasts, functions, strict=False)
        free = {key for resolved in trial.priors for key in resolved.target.key.widening()}
        free -= {canonical_prior(trial.spec, row).key for row in priors}
        priors = Priors(tuple(row for row in earlier if canonical_prior(trial.spec, row).key in free)) + priors
    return build_structure(formula, data, family, priors, contrasts, functions)


def _merged(old: Mapping[str, Any], new: Any) -> Any:
    """What is no mapping is passed on, to be refused where it always is."""
    return {**old, **(new or {})} if new is None or isinstance(new, Mapping) else new


def _stated(structure: Structure) -> list[Prior]:
    """The user's priors, less the rows of a table from `get_prior` that only repeat the old defaults."""
    targets = {resolved.target.key: resolved.target for resolved in structure.priors}
    rows = []
    for row in structure.user_priors:
        target = targets.get(row.key) if row.source == "default" and row.text else None
        if not (target and target.default and resolve([target])[0].distribution == row.distribution):
            rows.append(row)
        elif row.is_bounded:
            rows.append(replace(row, text=""))
    return rows


def _unbound(family: Family) -> Family:
    """The family as the user chose it, before it met the data and the response's additions."""
    while family.base is not family and family.registered_as in WRAPPED:
        family = family.options()["inner"]
    return family_from_dict(_forgetting(family_to_dict(family)), own_families(family))


def _forgetting(saved: Any) -> Any:
    if isinstance(saved, list):
        return [_forgetting(item) for item in saved]
    if isinstance(saved, dict):
        is_family = {"name", "options"} <= saved.keys()
        return {key: _forgetting(item) for key, item in saved.items() if not (is_family and key == "learned")}
    return saved
