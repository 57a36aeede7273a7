"""A checked model: formula, family, designs, priors and training data. Nothing here compiles."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from distreg.design import (
    DesignSpec,
    as_frame,
    check_contrasts,
    is_missing,
    learn_design,
    select,
    unknown_column,
)
from distreg.errors import ArgumentError, DataError, DistregError, FormulaError, listing
from distreg.families import Family, Response, as_family, bind
from distreg.formula import Formula, Name, as_formula, variables
from distreg.model.defaults import resolve_priors
from distreg.model.layout import Layout, lay_out
from distreg.model.nonlinear import Functions
from distreg.model.rows import Rows, read_covariates, read_response
from distreg.model.rowwise import Rowwise, log_density
from distreg.model.specification import Specification, addition_variables, predictor_variables
from distreg.priors import Priors, PriorsLike, Resolved, as_priors

type Groups = Mapping[str, Collection[int]]
"""For each linear predictor, the positions of the group terms to keep."""


@dataclass(frozen=True, eq=False)
class Structure:
    """`priors` runs parallel to ``layout.sites``, and `data` to `rows`.

    `data` has all the columns of the user's frame. `state` is what the response and the non-linear
    covariates learned from it, such as the mean in ``scale(y)``.
    """

    spec: Specification
    designs: Mapping[str, DesignSpec]
    layout: Layout
    priors: tuple[Resolved, ...]
    user_priors: Priors
    contrasts: Mapping[str, Any]
    state: Mapping[str, Any]
    data: pd.DataFrame
    rows: Rows

    @property
    def family(self) -> Family:
        return self.spec.family

    def take(self, positions: np.ndarray) -> Structure:
        """The model of some of the rows, with the same parameters, priors and designs."""
        return replace(self, data=self.data.iloc[positions], rows=self.rows.take(positions))

    def response(self, data: Any = None) -> Response:
        """The left-hand side in the user's own coding, on the training data or on other data."""
        frame = self.data if data is None else as_frame(data)
        return read_response(
            self.spec.full, _select_known(frame, _left_variables(self.spec.full)), dict(self.state)
        )

    def read(self, data: Any, *, outcome: bool, groups: Groups | None = None) -> Rows:
        """Replay the designs on new data; with `outcome`, read what was observed too."""
        return read_rows(self.spec, self.designs, self.state, as_frame(data), outcome=outcome, groups=groups)

    def require_outcome(self) -> None:
        if not self.rows.has_outcome:
            missing = [name.name for name in _left_variables(self.spec.full) if name.name not in self.data]
            raise DataError(
                f"The data have no column {listing(missing)}, so the model can simulate but has nothing to fit. "
                "Build it on data that hold the response, such as the result of simulate()."
            )

    def require_spread(self) -> None:
        """Refuse one value in every row: its likelihood grows without bound as the spread shrinks."""
        spec, y = self.spec, self.rows.columns.get("y", np.zeros(1))
        if (
            spec.family.kind != "continuous"
            or y.size < 2
            or np.ptp(y)
            or {"se", "cens"} & {*spec.full.additions}
        ):
            return
        held = {p.target.class_ for p in self.priors if p.distribution.is_constant or p.lower > 0}
        for name in sorted({"sigma", "shape", "phi", "kappa"} & {*spec.dpars} - {*spec.fixed, *held}):
            raise DataError(
                f"The response is {y[0]:g} in all {y.size} rows, so {name} has no posterior. "
                f"Check the column, or fix {name}, as in bf(..., {name}=1)."
            )


def build_structure(
    formula: str | Formula,
    data: Any,
    family: str | Family = "gaussian",
    prior: PriorsLike = None,
    contrasts: Mapping[str, Any] | None = None,
    functions: Functions | None = None,
    *,
    strict: bool = True,
) -> Structure:
    """Check a model against its data. Without `strict`, priors that the user must give may be missing."""
    formula, family, priors, data = as_formula(formula), as_family(family), as_priors(prior), as_frame(data)
    functions = _checked_functions(functions)
    if formula.response is None or formula.main is None:
        raise FormulaError(
            'The model has no response. Its first formula needs a left-hand side, as in "y ~ x".'
        )
    full = family.rewrite(formula)
    observed = variables(full.response, *addition_variables(full, outcome=True))
    absent = [name for name in variables(full.response) if name.name not in data]
    names = [
        *(name for name in observed if name.name in data or not absent),
        *addition_variables(full, outcome=False),
        *predictor_variables(full, family, set(data.columns)),
    ]
    frame, data = _complete_rows(data, names, _upper_ends(full))
    if contrasts is not None:
        check_contrasts(contrasts, frame)

    try:
        state: dict[str, Any] = {}
        response = read_response(full, frame, state)
        spec = Specification(formula, bind(family, response, full, priors.classes), functions)
        spec.check()
        has_thresholds = any(vector.kind != "simplex" for vector in spec.family.vectors)
        designs = {
            par: learn_design(rhs, frame, contrasts, thresholds=has_thresholds and par == "mu")
            for par, rhs in spec.linear.items()
        }
        layout = lay_out(spec, designs)
        rows = _rows(spec, designs, state, frame, response, outcome=not absent)
        resolved = resolve_priors(spec, layout, rows, priors, strict=strict)
    except DistregError as error:
        if absent:
            raise _no_response(data, absent, f"To simulate without it: {error}") from None
        raise
    if absent and (not priors or any(p.distribution is None for p in resolved)):
        lacking = dict.fromkeys(
            p.target.key.widening()[-1].call() for p in resolved if p.distribution is None
        )
        advice = "To simulate without it, give the priors, whose defaults come from the response:"
        raise _no_response(data, absent, "\n  ".join([advice, *lacking]))

    structure = Structure(spec, designs, layout, resolved, priors, contrasts or {}, state, data, rows)
    if not absent:
        _check_likelihood(structure)
    return structure


def read_rows(
    spec: Specification,
    designs: Mapping[str, DesignSpec],
    state: Mapping[str, Any],
    data: pd.DataFrame,
    *,
    outcome: bool,
    groups: Groups | None = None,
) -> Rows:
    """Rows for a model that has learned its designs already. No row is dropped."""
    needed, grouping = list(variables(*spec.covariates.values())), []
    for par, rhs in spec.linear.items():
        kept = [term for i, term in enumerate(rhs.groups) if groups is None or i in groups[par]]
        needed += replace(rhs, groups=()).variables()
        needed += [name for term in kept for name in term.effects.variables()]
        grouping += [name for term in kept for name in term.variables()]
    needed += _left_variables(spec.full) if outcome else addition_variables(spec.full, outcome=False)
    optional = {name.name for name in grouping} - {name.name for name in needed} | _upper_ends(spec.full)
    if not outcome and spec.family.kind == "multinomial":  # A count table's totals come from its counts.
        needed += _known(data, variables(spec.full.response))
    frame = select(data, [*needed, *grouping], drop_missing=False, optional=optional)
    known = dict(state)
    left = (
        frame
        if outcome
        else frame.drop(columns=[name for name in optional if name in frame and frame[name].hasnans])
    )
    return _rows(
        spec, designs, known, frame, read_response(spec.full, left, known), outcome=outcome, groups=groups
    )


def _rows(
    spec: Specification,
    designs: Mapping[str, DesignSpec],
    state: dict[str, Any],
    frame: pd.DataFrame,
    response: Response,
    *,
    outcome: bool,
    groups: Groups | None = None,
) -> Rows:
    columns = (spec.family.outcome(response) if outcome else {}) | spec.family.covariates(response)
    built = {par: design.build(frame, groups=groups and groups[par]) for par, design in designs.items()}
    return Rows(frame.index, built, read_covariates(spec, frame, state), columns, outcome)


def _complete_rows(
    data: pd.DataFrame, names: list[Name], optional: set[str]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The used columns of the rows that have them all, and every column of those rows."""
    frame = select(data, names, optional=optional)
    if len(frame) == len(data):
        return frame, data.copy()  # The frame may be a view of arrays that the user goes on to change.
    return frame, data[
        ~np.logical_or.reduce([is_missing(data[name]) for name in frame if name not in optional])
    ]


def _upper_ends(formula: Formula) -> set[str]:
    """The column that holds the upper ends of censoring intervals, which the other rows may leave empty."""
    end = formula.additions.get("cens", {}).get("y2")
    others = variables(
        formula.response,
        *(name for rhs in (formula.main, *formula.parts.values()) for name in rhs.variables()),
    )
    return {end.name} if isinstance(end, Name) and end not in others else set()


def _left_variables(formula: Formula) -> tuple[Name, ...]:
    additions = (name for outcome in (True, False) for name in addition_variables(formula, outcome=outcome))
    return variables(formula.response, *additions)


def _known(data: pd.DataFrame, names: Collection[Name]) -> list[Name]:
    return [name for name in names if name.name in data and not data[name.name].hasnans]


def _select_known(data: pd.DataFrame, names: Collection[Name]) -> pd.DataFrame:
    return select(data, _known(data, names), drop_missing=False)


def _no_response(data: pd.DataFrame, absent: list[Name], advice: str) -> DistregError:
    """The usual error for an unknown column, with advice for those who left it out on purpose."""
    error = unknown_column(absent[0], data)
    return type(error)(f"{error}\n{advice}")


def _checked_functions(functions: Functions | None) -> Functions:
    if functions is None:
        return {}
    if not isinstance(functions, Mapping) or not all(
        isinstance(k, str) and callable(f) for k, f in functions.items()
    ):
        raise ArgumentError(f'functions must map names to functions, as in {{"f": f}}, not {functions!r}.')
    return dict(functions)


def _check_likelihood(structure: Structure) -> None:
    """Find now what would otherwise fail while compiling or sampling."""
    spec, rows = structure.spec, structure.rows
    if spec.functions:
        Rowwise.of(structure.spec, structure.layout, rows.take(slice(1)), log_density).trace()
    for par, ceiling in spec.family.ceilings(rows.columns).items():
        prior = next((p for p in structure.priors if p.target.class_ == par), None)
        least = spec.fixed.get(par, -np.inf)
        if prior is not None and par in structure.layout.plain:
            least = prior.median if prior.distribution.is_constant else prior.lower
        if (blocked := ceiling <= least).any():
            raise DataError(
                f"{par} is at least {least:g}, but the response is no larger in rows {listing(rows.index[blocked])}, "
                f"which therefore have density 0. Lower {par}, or remove those rows."
            )
    if not spec.nlpars:
        spec.family.base.check(free_designs(structure), rows.columns)


def free_designs(structure: Structure) -> dict[str, np.ndarray]:
    """For each parameter, the columns of its population-level coefficients that no prior holds constant.

    A plain parameter has a column of ones. A smooth or a monotonic term counts with its linear part.
    """
    rows, layout = structure.rows, structure.layout
    pairs = zip(layout.sites, structure.priors, strict=True)
    held = [site for site, prior in pairs if prior.distribution.is_constant]
    natural = {site.par for site in held if site.role == "natural"}
    designs = {par: np.ones((len(rows), 1)) for par in layout.plain if par not in natural}
    for par, design in rows.designs.items():
        own = (site for site in held if site.par == par)
        constant = [site.column or 0 for site in own if site.role == "intercept" or site.column is not None]
        parts = [
            np.delete(design.matrix, constant, axis=1) if constant else design.matrix,
            *(smooth.linear for smooth in design.smooths),
            *(term.codes * (1.0 if term.weight is None else term.weight) for term in design.monotonic),
        ]
        designs[par] = np.column_stack(parts) if len(parts) > 1 else parts[0]
    return designs
