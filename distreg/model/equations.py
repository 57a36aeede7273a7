"""A model written out as equations, with its priors."""

import itertools
from collections.abc import Iterator, Sequence
from html import escape
from typing import NamedTuple

from distreg.errors import listing
from distreg.formula import Nonlinear, deparse
from distreg.formula.response import write_left
from distreg.markup import NO_MATH
from distreg.model.layout import Site, effects_name
from distreg.model.structure import Structure
from distreg.priors import Resolved

_MOST_TERMS = 12
_MOST_ALIGNED = 40


class Equation(NamedTuple):
    left: str
    sign: str
    right: str
    remark: str = ""


def as_text(structure: Structure) -> str:
    blocks = []
    for title, equations in sections(structure).items():
        width = max((len(e.left) for e in equations if len(e.left) <= _MOST_ALIGNED), default=0)
        lines = (f"  {e.left:>{width}} {e.sign} {e.right}{e.remark and '  # '}{e.remark}" for e in equations)
        blocks.append("\n".join([f"{title}:", *lines]))
    return "\n\n".join(blocks)


def as_html(structure: Structure) -> str:
    rows = []
    for title, equations in sections(structure).items():
        rows.append(f'<tr><th colspan="4" style="text-align:left">{title}</th></tr>')
        for equation in equations:
            sides = zip(("right", "center", "left", "left"), equation, strict=True)
            cells = (f'<td style="text-align:{side}">{escape(text)}</td>' for side, text in sides)
            rows.append(f"<tr>{''.join(cells)}</tr>")
    return "\n".join([f'<table class="distreg-model {NO_MATH}">', *rows, "</table>"])


def sections(structure: Structure) -> dict[str, list[Equation]]:
    """The parameters are under their draw names, and the columns under those of the design matrix."""
    parts = {
        "Likelihood": [_likelihood(structure), *_predictors(structure)],
        "Effects": list(_populations(structure)),
        "Priors": list(_priors(structure)),
    }
    return {title: equations for title, equations in parts.items() if equations}


def _likelihood(structure: Structure) -> Equation:
    full, family = structure.spec.full, structure.family
    vectors = ("thresholds" if vector.kind != "simplex" else vector.name for vector in family.vectors)
    arguments = listing([*structure.spec.dpars, *vectors], _MOST_TERMS)
    left = write_left(full.left, full.additions)
    return Equation(left, "~", f"{family.name}({arguments})", f"{len(structure.rows)} rows")


def _predictors(structure: Structure) -> Iterator[Equation]:
    spec = structure.spec
    for par, side in spec.predictors.items():
        link = spec.dpars[par].link.name if par in spec.dpars else "identity"
        right = side.text if isinstance(side, Nonlinear) else " + ".join(_terms(structure, par)) or "0"
        yield Equation(par if link == "identity" else f"{link}({par})", "=", right)
    for par, value in spec.fixed.items():
        yield Equation(par, "=", f"{value:.15g}")


def _terms(structure: Structure, par: str) -> Iterator[str]:
    names, predictor = structure.layout.names, structure.layout.predictors[par]
    design = predictor.design
    yield from _shortened([_times(names[s], c) for s, c in zip(predictor.coefs, design.columns, strict=True)])
    for (slot, _), term in zip(predictor.monotonic, design.monotonic, strict=True):
        yield _times(names[slot], term.label)
    yield from _shortened([s.term + (f"[{s.by_level}]" if s.by_level else "") for s in design.smooths])
    for group in design.groups:
        yield from _shortened([_times(_effect(group.name, par, coef), coef) for coef in group.coefs])
    yield from (f"offset({deparse(offset)})" for offset in design.offsets)


def _times(coefficient: str, column: str) -> str:
    return coefficient if column == "Intercept" else f"{coefficient} * {column}"


def _effect(group: str, par: str, coef: str) -> str:
    return f"{effects_name(group, par)}[{group},{coef}]"


def _shortened(terms: Sequence[str]) -> Sequence[str]:
    if len(terms) <= _MOST_TERMS:
        return terms
    return [*terms[:3], f"({len(terms) - 4} more)", terms[-1]]


def _populations(structure: Structure) -> Iterator[Equation]:
    layout = structure.layout
    for population in sorted(layout.populations, key=lambda population: population.sd[0]):
        sds, size = [layout.names[slot] for slot in population.sd], len(population.slots)
        if population.block is None:
            weights = layout.names[population.slots[0, 0]].removesuffix("[1]")
            yield Equation(f"{weights}[k]", "~", f"normal(0, {sds[0]})", f"{size} weights")
            continue
        block = layout.blocks[population.block]
        group = block.group
        effects = [_effect(group.name, *coef) for coef in block.coefs]
        levels = f"{size} levels" + (f" with {group.by} {group.by_levels[population.stratum]}" if group.by else "")
        if population.cor is not None:
            right = f"multi_normal(0, sd = ({listing(sds)}), cor = cor_{group.name})"
            yield Equation(f"({listing(effects)})", "~", right, levels)
        else:
            for effect, sd in zip(effects, sds, strict=True):
                yield Equation(effect, "~", f"normal(0, {sd})", levels)


def _priors(structure: Structure) -> Iterator[Equation]:
    each = (_prior(structure, *pair) for pair in zip(structure.layout.sites, structure.priors, strict=True))
    for rest, run in itertools.groupby(each, key=lambda equation: equation[1:]):
        yield Equation(listing(dict.fromkeys(equation.left for equation in run), 3), *rest)


def _prior(structure: Structure, site: Site, prior: Resolved) -> Equation:
    layout, distribution = structure.layout, prior.distribution
    name = layout.names[site.slots[0]]
    if site.role == "correlation":
        name = f"cor_{site.target.group}"
    elif site.role == "simplex":
        name = f"({listing((layout.names[slot] for slot in site.slots), 4)})"
    remarks = ["default"] * (prior.source == "default")
    predictor = layout.predictors.get(site.par)
    if site.role in ("intercept", "threshold") and predictor and len(predictor.coefs) > (predictor.sign > 0):
        remarks.append("at the means of the columns")
    right = str(distribution) if prior.source == "user" else _rounded(prior)
    if site.target.kind == "real" and not distribution.is_constant:
        first, last = distribution.support
        if prior.lower > first or prior.upper < last:
            right += f" on ({prior.lower:g}, {prior.upper:g})"
    return Equation(name, "~", right, "; ".join(remarks))


def _rounded(prior: Resolved) -> str:
    """A default's arguments come from the data, with more digits than anyone needs to read."""
    distribution = prior.distribution
    return str(type(distribution)(distribution.name, tuple(float(f"{x:.6g}") for x in distribution.args)))
