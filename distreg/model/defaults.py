"""Default priors, from the scale that the family gives each parameter."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from distreg.design import Design
from distreg.errors import PriorError
from distreg.families import Scale
from distreg.model.layout import Layout, Site
from distreg.model.rows import Rows
from distreg.model.specification import Specification
from distreg.priors import Distribution, Prior, Priors, Resolved, Target, parse_distribution, resolve


def resolve_priors(
    spec: Specification, layout: Layout, rows: Rows, priors: Priors, *, strict: bool = True
) -> tuple[Resolved, ...]:
    """The prior of each of the layout's sites."""
    priors = Priors(tuple(canonical_prior(spec, row) for row in priors))
    scales = site_scales(spec, layout, rows) if rows.has_outcome else [None] * len(layout.sites)
    implied = {
        i: parse_distribution(rule.text)
        for i, site in enumerate(layout.sites)
        for rule in spec.family.default_priors()
        if (rule.class_, "" if rule.dpar == "mu" else rule.dpar) == (site.target.class_, site.target.dpar)
        and not site.target.nlpar
        and rule.group in ("", site.target.group)
        and rule.coef in ("", site.target.coef)
    }
    targets = [
        replace(site.target, default=implied.get(i) or _default(site, scale, priors))
        for i, (site, scale) in enumerate(zip(layout.sites, scales, strict=True))
    ]
    resolved = list(resolve(targets, priors, strict=strict and rows.has_outcome))
    stated = {row.key for row in priors}
    for i, distribution in implied.items():
        # An SD that fixes the model's scale yields only to a prior that names its group.
        if distribution.is_constant and not stated & set(targets[i].key.widening()[:-1]):
            resolved[i] = resolve([targets[i]])[0]
    return tuple(resolved)


def site_scales(spec: Specification, layout: Layout, rows: Rows) -> list[Scale | None]:
    """Each site's own centre and width (`center`, `spread`), where its parameter has a scale."""
    scales = spec.family.scales(rows.columns)
    levels = {par: _level_columns(layout, par, rows.designs[par]) for par in layout.predictors}
    return [
        _own_scale(site, scales[site.par], layout, rows, levels) if site.par in scales else None
        for site in layout.sites
    ]


def _own_scale(site: Site, scale: Scale, layout: Layout, rows: Rows, levels: Mapping[str, range]) -> Scale:
    if site.role in ("natural", "simplex"):
        return scale
    if site.role == "sd":
        return replace(scale, center=0.0, start=None, spread=scale.group / site.unit * _lever(site, layout, rows))
    offset = rows.designs[site.par].offset if site.par in rows.designs else None
    shift = 0.0 if offset is None else float(offset.mean())
    if site.role == "threshold":
        return replace(scale, center=scale.center + shift, start=None)
    start = scale.start if scale.start is None or offset is None else scale.start - float(offset.max())
    if site.role == "intercept":
        return replace(scale, center=scale.center - shift, start=start)
    predictor = layout.predictors[site.par]
    design = predictor.design
    if site.column is not None and site.column in levels[site.par]:
        # This level holds where the other columns are 0, which may be far from the data.
        others = [j for j in range(len(design.columns)) if not design.indicator[j]]
        reach = np.linalg.norm(design.means[others] / design.sds[others])
        spread = math.hypot(scale.spread, scale.effect * reach)
        return replace(scale, center=scale.center - shift, start=start, spread=spread)
    if site.column is not None and not predictor.centered.size and not levels[site.par]:
        # With no intercept of any kind, the slopes have to carry the parameter's level too.
        size = math.hypot(design.means[site.column], site.unit)
        spread = max(scale.effect / (site.unit or size), math.hypot(scale.spread, scale.center) / size)
        return replace(scale, center=0.0, start=None, spread=spread)
    return replace(scale, center=0.0, start=None, spread=scale.effect / site.unit)


def level_columns(design: Design, indicator: np.ndarray) -> range:
    """The first run of 0/1 columns that puts each row in exactly one cell, as those of ``0 + f`` do."""
    counts = np.where(indicator, design.matrix.sum(axis=0), np.inf)
    for first in np.flatnonzero(indicator):
        ends = first + 1 + np.flatnonzero(np.cumsum(counts[first:]) == len(design.matrix))
        if ends.size and (design.matrix[:, first : ends[0]].sum(axis=1) == 1).all():
            return range(first, ends[0])
    return range(0)


def _level_columns(layout: Layout, par: str, design: Design) -> range:
    predictor = layout.predictors[par]
    return range(0) if predictor.centered.size else level_columns(design, predictor.design.indicator)


def _lever(site: Site, layout: Layout, rows: Rows) -> float:
    """How much further group intercepts spread at 0 than at the means of the slopes' columns."""
    if site.target.class_ != "sd" or site.target.coef != "Intercept":
        return 1.0
    terms = zip(layout.predictors[site.par].design.groups, rows.designs[site.par].groups, strict=True)
    reach = [
        column.mean() / sd
        for term, built in terms
        if term.name == site.target.group and built is not None
        for column, sd in zip(built.matrix.T, term.sds, strict=True)
        if sd and not np.isin(column, (0, 1)).all()
    ]
    return max(1.0, math.hypot(*reach) / 3)


def _default(site: Site, scale: Scale | None, priors: Priors) -> Distribution | None:
    if site.role in ("simplex", "correlation"):
        return Distribution("dirichlet" if site.role == "simplex" else "lkj", (1,))
    if site.target.nlpar and site.role == "sd":
        return Distribution("student_t", (3, 0, _nlpar_width(site.target, priors) / site.unit))
    if scale is None:
        return None
    if site.role == "natural":
        return parse_distribution(scale.natural)
    if math.isinf(scale.df):
        return Distribution("normal", (scale.center, scale.spread))
    return Distribution("student_t", (scale.df, scale.center, scale.spread))


def _nlpar_width(target: Target, priors: Priors) -> float:
    """A non-linear parameter's only scale is the prior on its coefficients; with none, brms's 2.5."""
    intercept = Target("b", "Intercept", nlpar=target.nlpar)
    keys = intercept.key.widening()
    rows = Priors(tuple(row for row in priors if row.key in keys and row.text))
    for row in sorted(rows, key=lambda row: keys.index(row.key)):
        try:
            width = resolve([intercept], Priors((row,)))[0].width
        except PriorError:  # The full resolution reports it.
            continue
        if 0 < width < math.inf:
            return width
    return 2.5


def canonical_prior(spec: Specification, row: Prior) -> Prior:
    """A row under the names that the model samples, where a restriction gives a parameter two."""
    class_, dpar = row.class_, row.dpar
    is_parameter = not (dpar or row.coef or row.group)
    return replace(row, class_=spec.canonical(class_) if is_parameter else class_, dpar=spec.canonical(dpar))
