"""Naming and placing every parameter, as brms does."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from distreg import limits
from distreg.design import DesignSpec, GroupSpec, MonotonicSpec, SmoothSpec
from distreg.errors import FormulaError, LimitError, listing
from distreg.model.layout import (
    Block,
    Entry,
    Layout,
    Population,
    Predictor,
    Role,
    Section,
    Site,
    effects_name,
)
from distreg.model.specification import Specification
from distreg.priors import Target


def lay_out(spec: Specification, designs: Mapping[str, DesignSpec]) -> Layout:
    """Name and place every parameter, in brms's order."""
    return _Builder(spec, designs).build()


class _Builder:
    def __init__(self, spec: Specification, designs: Mapping[str, DesignSpec]) -> None:
        self.spec, self.designs = spec, designs
        self.names: list[str] = []
        self.entries: list[Entry] = []
        self.sites: list[Site] = []
        self.orders: list[tuple[int, ...]] = []
        self.thresholds = next((v for v in spec.family.vectors if v.kind != "simplex"), None)

    def build(self) -> Layout:
        designs, vectors = self.designs, {}
        if thresholds := self.thresholds:
            vectors[thresholds.name] = tuple(
                self.add([f"Intercept[{label}]" for label in labels], "coefficient", "b_")
                for labels in thresholds.labels
            )
        intercepts = {
            par: self.add([_prefix(par) + "Intercept"] * self.has_intercept(par), "coefficient", "b_")
            for par in designs
        }
        slopes = {par: self.slopes(par) for par in designs}
        unpenalized = {par: [self.unpenalized(par, smooth) for smooth in d.smooths] for par, d in designs.items()}
        effects = {par: [self.monotonic(par, term) for term in d.monotonic] for par, d in designs.items()}
        members, places = _merge_groups(designs)
        spreads = [self.covariance(terms) for terms in members]
        smoothness = {par: [self.smoothness(par, smooth) for smooth in d.smooths] for par, d in designs.items()}
        simplexes = {par: [self.steps(par, term) for term in d.monotonic] for par, d in designs.items()}
        plain = {}
        for p in self.spec.plain:
            slots = self.add([p.name], "family")
            self.sites.append(Site(Target(p.name, lower=p.lower, upper=p.upper), "natural", slots, p.name))
            plain[p.name] = int(slots[0])
        for vector in self.spec.family.vectors:
            if vector.kind == "simplex":
                vectors[vector.name] = tuple(self.add(labels, "family") for labels in vector.labels)
                for slots in vectors[vector.name]:
                    self.sites.append(Site(Target(vector.name, kind="simplex", size=slots.size), "simplex", slots))
        centered = self.centered(vectors[thresholds.name] if thresholds else ())

        blocks = [self.block(terms) for terms in members]
        populations = [
            Population(blocks[b].slots[levels], sd, cor, b, levels, stratum)
            for b, strata in enumerate(spreads)
            for stratum, (levels, sd, cor) in enumerate(strata)
        ]
        predictors = {}
        for par, design in designs.items():
            weights = [
                self.hide([f"s_{_prefix(par)}{smooth.label}_1[{k + 1}]" for k in range(smooth.n_penalized)])
                for smooth in design.smooths
            ]
            populations += [Population(w[:, None], sd) for w, sd in zip(weights, smoothness[par], strict=True)]
            replaced = thresholds is not None and par == "mu"
            predictors[par] = Predictor(
                design,
                np.concatenate([intercepts[par], slopes[par]]),
                centered[par],
                np.concatenate(vectors[thresholds.name]) if thresholds and replaced else intercepts[par],
                -1 if replaced else 1,
                places[par],
                tuple(zip(unpenalized[par], weights, strict=True)),
                tuple(zip(effects[par], simplexes[par], strict=True)),
            )
        if repeated := [name for name, count in Counter(self.names).items() if count > 1]:
            raise FormulaError(
                f"Two parameters would both be called {listing(repeated)}. If a term stands twice, remove one; "
                "otherwise rename the column or the level that causes this."
            )
        populations.sort(key=lambda population: len(population.slots))  # Coarse ones are shaped first.
        return Layout(
            names=tuple(self.names),
            entries=tuple(self.entries),
            sites=tuple(self.sites),
            orders=tuple(self.orders),
            predictors=predictors,
            plain=plain,
            vectors=vectors,
            blocks=tuple(blocks),
            populations=tuple(populations),
        )

    def hide(self, names: Sequence[str]) -> np.ndarray:
        self.names += names
        return np.arange(len(self.names) - len(names), len(self.names))

    def add(self, labels: Sequence[str], section: Section, prefix: str = "") -> np.ndarray:
        self.entries += [Entry(prefix + label, section, label) for label in labels]
        return self.hide([prefix + label for label in labels])

    def number(self, entry: Entry, target: Target, role: Role, par: str, unit: float, column: int | None = None) -> int:
        self.entries.append(entry)
        slots = self.hide([entry.name])
        self.sites.append(Site(target, role, slots, par, float(unit), column))
        return int(slots[0])

    def target(self, par: str, class_: str, coef: str = "", group: str = "", **more: Any) -> Target:
        scope: dict[str, Any] = {"nlpar": par} if par in self.spec.nlpars else {"dpar": "" if par == "mu" else par}
        return Target(class_, coef, group, **scope, **more)

    def has_intercept(self, par: str) -> bool:
        return self.designs[par].centered and not (self.thresholds and par == "mu")

    def coefficient(self, par: str, kind: str, coef: str, unit: float, column: int | None = None) -> int:
        label = _prefix(par) + coef
        entry = Entry(f"{kind}_{label}", "coefficient", label)
        return self.number(entry, self.target(par, "b", coef), "slope", par, unit, column)

    def slopes(self, par: str) -> np.ndarray:
        design = self.designs[par]
        columns = range(self.has_intercept(par), len(design.columns))
        return np.array([self.coefficient(par, "b", design.columns[j], design.sds[j], j) for j in columns], int)

    def unpenalized(self, par: str, smooth: SmoothSpec) -> np.ndarray:
        # These trade off against the penalised weights, so they range further than the curve itself.
        units = zip(smooth.linear_names, np.asarray(smooth.linear_sds) / 3, strict=True)
        return np.array([self.coefficient(par, "bs", name, unit) for name, unit in units], int)

    def monotonic(self, par: str, term: MonotonicSpec) -> int:
        return self.coefficient(par, "bsp", term.label, term.steps / 3)

    def steps(self, par: str, term: MonotonicSpec) -> np.ndarray:
        slots = self.add([f"{_prefix(par)}{term.label}1[{i + 1}]" for i in range(term.steps)], "simplex", "simo_")
        target = self.target(par, "simo", f"{term.label}1", kind="simplex", size=term.steps)
        self.sites.append(Site(target, "simplex", slots, par))
        return slots

    def smoothness(self, par: str, smooth: SmoothSpec) -> np.ndarray:
        label = f"{_prefix(par)}{smooth.label}_1"
        target = self.target(par, "sds", smooth.term, lower=0.0)
        entry = Entry(f"sds_{label}", "smooth", f"sds({label})")
        # The smoothest weights dominate the prior's curves, so a curve with finer detail needs a larger SD.
        return np.array([self.number(entry, target, "sd", par, smooth.penalized_sd / 4)])

    def covariance(self, terms: list[tuple[str, GroupSpec]]) -> list[tuple[np.ndarray, np.ndarray, int | None]]:
        """Each stratum's levels, SDs and correlation site."""
        group, strata = terms[0][1], []
        coefs = [(par, coef, sd) for par, term in terms for coef, sd in zip(term.coefs, term.sds, strict=True)]
        for code, suffix in enumerate([f":{group.by}{level}" for level in group.by_levels] if group.by else [""]):
            labels = [_prefix(par) + coef + suffix for par, coef, _ in coefs]
            sds = [
                self.number(
                    Entry(f"sd_{group.name}__{label}", "group", f"sd({label})", group.name),
                    self.target(par, "sd", coef, group.name, lower=0.0),
                    "sd",
                    par,
                    unit or 1.0,
                )
                for label, (par, coef, unit) in zip(labels, coefs, strict=True)
            ]
            cor = None
            if len(coefs) > 1 and all(term.correlated or len(term.coefs) == 1 for _, term in terms):
                if len(coefs) > limits.MAX_CORRELATED:
                    raise LimitError(
                        f"{len(coefs):,} coefficients of '{group.name}' would be correlated, and the "
                        f"limit is {limits.MAX_CORRELATED}. For a factor with many levels, write "
                        f"(1 | {group.name}:factor); to drop the correlations, write || for |."
                    )
                pairs = [(a, b) for i, b in enumerate(labels) for a in labels[:i]]
                entries = [Entry(f"cor_{group.name}__{a}__{b}", "group", f"cor({a},{b})", group.name) for a, b in pairs]
                self.entries += entries
                target = Target("cor", group=group.name, kind="correlation", size=len(coefs))
                cor = len(self.sites)
                self.sites.append(Site(target, "correlation", self.hide([entry.name for entry in entries])))
            levels = np.flatnonzero(np.asarray(group.by_codes) == code) if group.by else np.arange(len(group.levels))
            strata.append((levels, np.array(sds), cor))
        return strata

    def centered(self, thresholds: tuple[np.ndarray, ...]) -> dict[str, np.ndarray]:
        slots: dict[str, list[int]] = {par: [] for par in (*self.designs, "mu")}
        if vector := self.thresholds:
            for labels in vector.labels:
                first = len(self.sites)
                for label in labels:
                    group, _, coef = label.rpartition(",")
                    entry = Entry(f"Intercept[{label}]", "centered", label)
                    slots["mu"].append(self.number(entry, Target("Intercept", coef, group), "threshold", "mu", 1))
                if vector.kind == "ordered":
                    self.orders.append(tuple(range(first, len(self.sites))))
        sites = {}
        for par in filter(self.has_intercept, self.designs):
            name = "Intercept" if par == "mu" else f"Intercept_{par}"
            sites[par] = len(self.sites)
            slots[par].append(
                self.number(Entry(name, "centered", name), self.target(par, "Intercept"), "intercept", par, 1)
            )
        if (ordered := self.spec.family.ordered_intercepts) and all(par in sites for par in ordered):
            self.orders.append(tuple(sites[par] for par in ordered))
        return {par: np.array(found, dtype=int) for par, found in slots.items()}

    def block(self, terms: list[tuple[str, GroupSpec]]) -> Block:
        group = terms[0][1]
        coefs = tuple((par, coef) for par, term in terms for coef in term.coefs)
        levels = [re.sub(r"\s", ".", level) for level in group.levels]
        if len(set(levels)) < len(levels):
            levels = list(group.levels)
        names = [f"{effects_name(group.name, par)}[{level},{coef}]" for par, coef in coefs for level in levels]
        return Block(group, coefs, self.hide(names).reshape(len(coefs), len(levels)).T)


def _prefix(par: str) -> str:
    return "" if par == "mu" else f"{par}_"


def _merge_groups(
    designs: Mapping[str, DesignSpec],
) -> tuple[list[list[tuple[str, GroupSpec]]], dict[str, tuple[tuple[int, slice], ...]]]:
    """Gather the terms that share an ID into blocks, and say where each predictor's terms went."""
    blocks: dict[object, list[tuple[str, GroupSpec]]] = {}
    found: dict[str, list[tuple[object, slice]]] = {par: [] for par in designs}
    for par, design in designs.items():
        for i, term in enumerate(design.groups):
            key = term.id if term.id is not None else (par, i)
            terms = blocks.setdefault(key, [])
            if terms and (terms[0][1].name, terms[0][1].by) != (term.name, term.by):
                raise FormulaError(
                    f"The ID '{term.id}' joins terms that group differently ({terms[0][1].name} and "
                    f"{term.name}). Give each grouping factor, with its by=, an ID of its own."
                )
            start = sum(len(other.coefs) for _, other in terms)
            terms.append((par, term))
            found[par].append((key, slice(start, start + len(term.coefs))))
    keys = sorted(blocks, key=lambda key: blocks[key][0][1].name.casefold())
    places = {par: tuple((keys.index(key), span) for key, span in terms) for par, terms in found.items()}
    return [blocks[key] for key in keys], places
