"""A model's terms as Bambi's.

formulae codes factors and interactions in its own way, so Bambi gets each column ready made, as a term
with a prior of its own.
"""

import math
from itertools import pairwise
from typing import Any

import bambi
import numpy as np
import pandas as pd

from distreg.errors import FamilyError, FormulaError, listing
from distreg.formula import Nonlinear
from distreg.interop import bambi_priors
from distreg.interop.bambi_family import Exported
from distreg.interop.names import Names
from distreg.model.intercepts import with_intercepts
from distreg.model.rowwise import Rowwise, Scope
from distreg.model.structure import Structure
from distreg.sampling.starts import first_guess

_RESERVED = (
    *("Intercept", "common", "group_specific", "name", "observed", "dims", "chain", "draw", "outcome"),
    *("True", "False", "None"),
)
_INSTEAD = "to_pymc() exports every model."


def build(structure: Structure) -> bambi.Model:
    structure.require_outcome()
    _refuse_what_bambi_lacks(structure)
    return _Translation(structure).model()


def _refuse_what_bambi_lacks(structure: Structure) -> None:
    layout, family = structure.layout, structure.family
    for par, rhs in structure.spec.predictors.items():
        if isinstance(rhs, Nonlinear):
            raise FormulaError(f"Bambi has no non-linear formulas, such as {par} ~ {rhs.text}. {_INSTEAD}")
    for design in structure.designs.values():
        if design.smooths:
            raise FormulaError(f"Bambi has no penalised smooths, such as {design.smooths[0].term}. {_INSTEAD}")
        if design.monotonic:
            raise FormulaError(
                f"Bambi has no monotonic terms, such as {design.monotonic[0].label}, from mo(). {_INSTEAD}"
            )
    for population in layout.populations:
        block = layout.blocks[population.block or 0]
        group = block.group
        if group.by:
            raise FormulaError(f"Bambi has one SD for all levels, unlike gr({group.name}, by = {group.by}). {_INSTEAD}")
        prior = None if population.cor is None else structure.priors[population.cor].distribution
        if prior and (not prior.is_constant or any(prior.args)):
            coefs = listing(coef if par == "mu" else f"{par}_{coef}" for par, coef in block.coefs)
            raise FormulaError(
                f"Bambi has no correlated group effects, such as those of {group.name} on {coefs}. "
                f"For independent ones, write (... || {group.name}) with no |ID|. {_INSTEAD}"
            )
    for vector in family.vectors:
        if vector.kind == "simplex":
            raise FamilyError(f"Bambi has no simplex, such as {vector.name} in {family.name}. {_INSTEAD}")
    if any(layout.sites[order[0]].role == "intercept" for order in layout.orders):
        raise FamilyError(
            f"Bambi cannot keep the intercepts of a mixture ({listing(family.ordered_intercepts)}) in order. "
            + _INSTEAD
        )
    if not layout.predictors and not layout.plain:
        raise FamilyError(f"Bambi needs a parameter for its main formula, but all are fixed. {_INSTEAD}")


class _Translation:
    """Collects Bambi's data frame, formulas and priors."""

    def __init__(self, structure: Structure) -> None:
        self.structure, self.layout = structure, structure.layout
        layout = structure.layout
        self.names = Names(_RESERVED)
        self.parameters = {par: self.names.claim(par) for par in (*layout.predictors, *layout.plain)}
        self.frame: dict[str, Any] = {}
        self._labels: dict[str, list[str]] = {}
        self.priors = {int(site.slots[0]): prior for site, prior in zip(layout.sites, structure.priors, strict=True)}
        self.start = with_intercepts(layout, first_guess(structure, np.random.default_rng(0)))
        self.ceilings = structure.family.ceilings(structure.rows.columns)
        # Bambi centres the columns beside every intercept, or beside none.
        self.centers = not any(
            p.design.columns[:1] == ("Intercept",) and len(p.coefs) > 1 and not p.centered.size
            for p in layout.predictors.values()
        )

    def model(self) -> bambi.Model:
        structure, layout = self.structure, self.layout
        family, labels = structure.family, self.family_labels()
        columns = {k: self.column(labels.get(k, k), v) for k, v in structure.rows.columns.items()}
        thresholds, priors = self.thresholds()
        sides = {}
        for par in layout.predictors:
            sides[self.parameters[par]], priors[self.parameters[par]] = self.predictor(par)
        for par, slot in layout.plain.items():
            ceiling = float(np.min(self.ceilings.get(par, math.inf)))
            name, prior = self.parameters[par], self.plain(slot, ceiling=ceiling)
            if sides:
                priors[name] = prior
            else:  # The main formula needs a parameter, so this one is an intercept with no link.
                sides[name] = "1"
                priors[name] = {"Intercept": bambi_priors.constant(prior) if type(prior) is float else prior}
        outcome = [columns[name] for name in family.outcome_names]
        response = outcome[0] if len(outcome) == 1 else f"c({', '.join(outcome)})"
        lefts = [response, *list(sides)[1:]]
        return bambi.Model(
            bambi.Formula(*(f"{left} ~ {right}" for left, right in zip(lefts, sides.values(), strict=True))),
            pd.DataFrame(self.frame).set_axis(structure.rows.index),
            family=Exported(structure, self.parameters, thresholds, columns),
            priors=priors,
            auto_scale=False,
            center_predictors=self.centers,
        )

    def family_labels(self) -> dict[str, str]:
        """The user's names for the outcome's columns."""
        family, response = self.structure.family, self.structure.response()
        if family.kind == "multinomial":
            return dict(zip(family.outcome_names, family.categories, strict=True))
        choices = {name: str(args["x"].name) for name, args in response.additions.items() if "x" in args}
        return {family.outcome_names[0]: response.label} | choices

    def column(self, label: str, values: Any) -> str:
        """Put a column in the frame, unless it is there already, and return its name."""
        known = self._labels.setdefault(label, [])
        for name in known:
            if type(self.frame[name]) is type(values) and np.array_equal(self.frame[name], values):
                return name
        known.append(self.names.claim(label))
        self.frame[known[-1]] = values
        return known[-1]

    def plain(self, slot: int, **options: Any) -> bambi.Prior | float:
        prior = self.priors[slot]
        if prior.distribution.is_constant:
            return prior.distribution.args[0]
        return bambi_priors.scalar(prior, self.start[slot], **options)

    def thresholds(self) -> tuple[dict[int, str], dict[str, Any]]:
        """Their names by reported slot, and their priors. They belong to the centred columns."""
        layout = self.layout
        centered = [int(site.slots[0]) for site in layout.sites if site.role == "threshold"]
        reported = [int(slot) for vectors in layout.vectors.values() for slots in vectors for slot in slots]
        names = {slot: self.names.claim(f"threshold {layout.entries[slot].label}") for slot in centered}
        runs = ([int(layout.sites[i].slots[0]) for i in order] for order in layout.orders)
        after = {high: (names[low], self.start[low]) for run in runs for low, high in pairwise(run)}
        priors = {name: self.plain(slot, after=after.get(slot)) for slot, name in names.items()}
        return dict(zip(reported, names.values(), strict=True)), priors

    def predictor(self, par: str) -> tuple[str, dict[str, Any]]:
        """A right-hand side, and the prior of each of its terms."""
        layout, predictor = self.layout, self.layout.predictors[par]
        spec, design = predictor.design, self.structure.rows.designs[par]
        share = self.room(par) / (len(spec.columns) + sum(len(group.coefs) for group in spec.groups) + 1)
        has_intercept = spec.columns[:1] == ("Intercept",)
        is_centered = bool(predictor.centered.size)
        terms, priors = ["1" if has_intercept or not spec.columns else "0"], {}
        if not spec.columns:
            priors["Intercept"] = bambi_priors.constant(0)
        for j, (label, slot) in enumerate(zip(spec.columns, predictor.coefs, strict=True)):
            values = design.matrix[:, j]
            if has_intercept and not j:
                term, slot = "Intercept", predictor.centered[0] if is_centered else slot
            else:
                term, values = self.column(label, values), values - spec.means[j] * is_centered
                term = f"center({term})" if is_centered and not (has_intercept and self.centers) else term
                terms.append(term)
            reach = share / np.abs(values).max()
            priors[term] = bambi_priors.scalar(self.priors[slot], self.start[slot], reach=reach)
        if design.offset is not None:
            terms.append(f"offset({self.column('known', design.offset)})")

        for (block, span), group, rows in zip(predictor.groups, spec.groups, design.groups, strict=True):
            assert rows is not None
            levels = pd.Categorical.from_codes(rows.codes, pd.Index(group.levels), ordered=True)
            factor = self.column(group.name, levels)
            sds = next(population.sd for population in layout.populations if population.block == block)
            for coef, slot, values in zip(group.coefs, sds[span], rows.matrix.T, strict=True):
                term = "1" if coef == "Intercept" else self.column(coef, values)
                terms.append(f"({term if term == '1' else f'0 + {term}'} | {factor})")
                prior, start = self.priors[slot], self.start[slot]
                # The jitter multiplies an SD by up to e, and moves a standardised effect by up to 1.
                start = min(start, prior.lower + share / (math.e * np.abs(values).max(initial=1e-300)))
                sigma = bambi_priors.scalar(prior, start)
                priors[f"{term}|{factor}"] = bambi.Prior("Normal", mu=0, sigma=sigma)
        return " + ".join(terms), priors

    def room(self, par: str) -> float:
        """How far a predictor may move from its start before a row's density vanishes."""
        structure, parameter = self.structure, self.structure.spec.dpars[par]
        link = parameter.link
        limits: list[Any] = [self.ceilings[par]] if par in self.ceilings else []
        limits += [bound for bound in (parameter.lower, parameter.upper) if link.lower < bound < link.upper]
        if not limits:
            return math.inf

        def quantity(scope: Scope) -> list[Any]:
            return [scope.predictor(par)]

        (eta,) = Rowwise.of(structure.spec, self.layout, structure.rows, quantity).evaluate(self.start)
        return min(float(np.nanmin(np.abs(link.forward(limit) - eta), initial=np.inf)) for limit in limits)
