"""The tests that every family inherits. Give them a table of cases in a test file:

class TestMine(FamilySuite):
    cases = (Case("poisson", points=[{"mu": 3}], ys=[0, 7], reference=..., atoms=range(60), bad=[-1]),)
"""

import json
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats

from distreg.errors import DataError
from distreg.families import Family, Response, brmsfamily, family_from_dict, family_to_dict
from distreg.kernels.pointwise import differentiate, evaluate

DRAWS = 40_000
_NEEDS = {"test_bad_responses_are_refused": "bad", "test_scales_follow_the_units": "units"}


def response(y, label="y", **additions):
    """A Response from plain values: response([1, 2], trials=[3, 3], trunc={"lb": [0, 0]})."""
    values = y if isinstance(y, pd.DataFrame) else pd.DataFrame({label: y})
    arguments = {name: a if isinstance(a, dict) else {"x": a} for name, a in additions.items()}
    series = {
        name: {key: pd.Series(value, index=values.index) for key, value in a.items()} for name, a in arguments.items()
    }
    return Response(label, values.index, values, series)


@dataclass
class Case:
    id: str
    points: Sequence[Mapping]
    """Awkward values of the parameters and covariates, all with the same keys. A Vector is a list."""
    ys: Sequence | Callable
    """Outcomes (numbers, or dicts of columns) to compare at, or a function of the point that gives them."""
    reference: Callable
    """An independent log density, called with one outcome and one point as keywords."""
    make: Callable[[], Family] | None = None
    """Makes the family, bound and wrapped if need be. By default, brmsfamily(id)."""
    fixed: Mapping = field(default_factory=dict)
    """Parameters that arrive as Python floats."""
    log_cdf: Callable | None = None
    log_sf: Callable | None = None
    """References, called like `reference`. Give both or neither."""
    atoms: Sequence | Callable = ()
    """All the outcomes that have a mass of their own (numbers, or dicts), or a function of the point."""
    interval: tuple | Callable | None = None
    """The range of the continuous part, or a function of the point. With no atoms, the family's support."""
    kinks: Sequence | Callable = ()
    """Where the density jumps within that range."""
    branches: Sequence[Mapping] = ({},)
    """The discrete columns that go with the continuous part, such as the Wiener's choice."""
    mean: Callable | None = None
    """What the family's mean is the expectation of, given a dict of outcome columns. By default y, or
    for a family with one mean per category, the indicators of the atoms in their order."""
    circular: bool = False
    """Whether the mean is a direction."""
    extremes: Sequence[Mapping] = ()
    """Whole rows, outcome included, that are too far out to integrate or sample."""
    bad: Sequence = ()
    """Responses that must be refused: a Response, or a value that goes into a column alone."""
    units: Mapping[str, float] | None = None
    """The power of the response's unit that each parameter has (0 if left out); None if there is no unit."""
    tolerance: float = 1e-9

    @cached_property
    def family(self):
        return self.make() if self.make else brmsfamily(self.id)

    def rows(self):
        rows = [{**_outcome(y), **point} for point in self.points for y in _at(self.ys, point)]
        return rows + list(self.extremes)

    @cached_property
    def inputs(self):
        return list(_flatten(self.rows()[0]))

    @cached_property
    def free(self):
        names = {part.name for part in (*self.family.parameters, *self.family.vectors)}
        return tuple(name in names for name, _ in self.inputs)

    def values(self, inputs, scalars):
        x = dict(self.fixed)
        for (name, position), scalar in zip(inputs, scalars, strict=True):
            x[name] = scalar if position is None else [*x.get(name, []), scalar]
        return x

    def function(self, method):
        # One function object per method, so that every test uses the same compiled kernel.
        def fn(*scalars):
            return [getattr(self.family, method)(self.values(self.inputs, scalars))]

        return self.__dict__.setdefault(f"_{method}", fn)

    def columns(self, rows):
        flat = [_flatten(row) for row in rows]
        return [np.array([row[key] for row in flat], dtype=float) for key in self.inputs]

    def run(self, method, columns):
        return differentiate(self.function(method), *columns, wrt=self.free)

    def density(self, x):
        flat = _flatten(x)
        return np.exp(self.run("log_density", [np.asarray(flat[key], dtype=float) for key in self.inputs])[0])

    def draw(self, point, seed):
        arrays = {k: [np.array(float(e)) for e in v] if _is_list(v) else np.array(float(v)) for k, v in point.items()}
        return self.family.sample(np.random.default_rng(seed), {**self.fixed, **arrays}, (DRAWS // 4, 4))

    def cells(self, point):
        """A partition of the outcomes, as (outcome, upper end or None for an atom, mass, integral of y)."""
        atoms = [_outcome(atom) for atom in _at(self.atoms, point)]
        cells = [(atom, None, float(self.density({**point, **atom})), None) for atom in atoms]
        if atoms and self.interval is None:
            return cells
        support = self.family.support
        lower, upper = _at(self.interval, point) if self.interval else (support.lower, support.upper)
        pilot = self.draw(point, seed=1)["y"]
        pilot = pilot[(pilot > lower) & (pilot < upper) & ~np.isin(pilot, [atom["y"] for atom in atoms])]
        inner = np.quantile(pilot, [0.001, 0.01, *np.linspace(0.1, 0.9, 9), 0.99, 0.999])
        edges = np.unique([lower, *inner, upper, *_at(self.kinks, point)])
        for branch in self.branches:

            def integrand(y, power, branch=branch):
                inside = (y > lower) & (y < upper)
                y = np.where(inside, y, inner[6])
                return np.where(inside, y**power * self.density({**point, **branch, "y": y}), 0)

            with np.errstate(all="ignore"):
                found = integrate.tanhsinh(integrand, edges[:-1], edges[1:], args=(np.array([[0], [1]]),), minlevel=4)
            cells += [
                ({**branch, "y": a}, b, mass, moment)
                for a, b, mass, moment in zip(edges[:-1], edges[1:], *found.integral, strict=True)
            ]
        return cells

    @cached_property
    def partitions(self):
        return [(point, self.cells(point)) for point in self.points]

    @property
    def methods(self):
        tails = {"log_cdf": self.log_cdf, "log_sf": self.log_sf} if self.log_cdf else {}
        return {"log_density": self.reference, **tails}


def _at(thing, point):
    return thing(**point) if callable(thing) else thing


def _outcome(y):
    return dict(y) if isinstance(y, Mapping) else {"y": y}


def _is_list(value):
    return isinstance(value, list | tuple)


def _flatten(x):
    flat = {}
    for name, value in x.items():
        flat |= {(name, i): v for i, v in enumerate(value)} if _is_list(value) else {(name, None): value}
    return flat


class FamilySuite:
    cases = ()

    def __init_subclass__(cls):
        for test in _NEEDS:
            if not cls.cases_for(test):
                setattr(cls, test, None)  # or pytest would report a skip

    @classmethod
    def cases_for(cls, test):
        return [case for case in cls.cases if getattr(case, _NEEDS.get(test, "id")) not in (None, (), [])]

    def pytest_generate_tests(self, metafunc):
        if "case" in metafunc.fixturenames:
            metafunc.parametrize("case", self.cases_for(metafunc.function.__name__), ids=lambda case: case.id)

    def test_matches_the_reference(self, case):
        rows = case.rows()
        for method, reference in case.methods.items():
            expected = [float(reference(**row, **case.fixed)) for row in rows]
            found, _ = case.run(method, case.columns(rows))
            for row, a, b in zip(rows, found, expected, strict=True):
                assert a == pytest.approx(b, rel=case.tolerance, abs=case.tolerance), (method, row)

    def test_gradient_matches_finite_differences(self, case):
        rows = case.rows()
        columns = case.columns(rows)
        for method in case.methods:
            value, partials = case.run(method, columns)
            for i, partial in zip(np.flatnonzero(case.free), partials, strict=True):
                # No one step suits every row, so each row may agree at any of several.
                size = np.where(columns[i] == 0, 1, np.abs(columns[i]))
                agrees = ~np.isfinite(value)
                for step in size * np.array([[4e-3], [1e-3], [1e-4], [1e-5], [1e-6], [1e-7], [1e-9]]):
                    up, down = (
                        case.run(method, [*columns[:i], columns[i] + s, *columns[i + 1 :]])[0] for s in (step, -step)
                    )
                    with np.errstate(invalid="ignore"):
                        error = np.abs((up - down) / (2 * step) - partial)
                        agrees |= error <= 1e-5 * np.abs(partial) + 1e-9 * (1 + np.abs(value)) / size
                assert agrees.all(), (method, case.inputs[i], rows[agrees.argmin()], partial[agrees.argmin()])

    def test_integrates_to_one(self, case):
        for point, cells in case.partitions:
            assert sum(mass for _, _, mass, _ in cells) == pytest.approx(1, abs=1e-7), point

    def test_mean_matches_the_density(self, case):
        inputs = list(_flatten(case.points[0]))

        def fn(*scalars):
            mean = case.family.mean(case.values(inputs, scalars))
            return mean if _is_list(mean) else [mean]

        for point, cells in case.partitions:
            flat = _flatten(point)
            found = np.ravel(evaluate(fn, *(np.array([float(flat[key])]) for key in inputs)))
            if case.mean:
                expected = sum(mass * np.asarray(case.mean(outcome)) for outcome, _, mass, _ in cells)
            elif case.circular:
                grid = np.linspace(-math.pi, math.pi, 4096, endpoint=False)
                expected = np.angle(case.density({**point, "y": grid}) @ np.exp(1j * grid))
            elif found.size > 1:
                expected = [mass for _, _, mass, _ in cells]
            else:
                expected = sum(o["y"] * mass if moment is None else moment for o, _, mass, moment in cells)
            assert found == pytest.approx(expected, rel=1e-6, abs=1e-8), point

    def test_sampler_matches_the_density(self, case):
        for point, cells in case.partitions:
            draws = case.draw(point, seed=2)
            assert tuple(draws) == tuple(case.family.outcome_names)
            assert all(column.shape == (DRAWS // 4, 4) for column in draws.values())
            left, counts = np.ones((DRAWS // 4, 4), dtype=bool), []
            for outcome, upper, _, _ in cells:
                inside = left.copy()
                for name in outcome.keys() & draws.keys():
                    if name == "y" and upper is not None:
                        inside &= (draws["y"] >= outcome["y"]) & (draws["y"] <= upper)
                    else:
                        inside &= draws[name] == outcome[name]
                counts.append(inside.sum())
                left &= ~inside
            assert not left.any(), point
            masses = np.clip([mass for _, _, mass, _ in cells], 0, 1)
            p = np.minimum(stats.binom.cdf(counts, DRAWS, masses), stats.binom.sf(np.array(counts) - 1, DRAWS, masses))
            assert p.min() > 1e-6, (point, cells[p.argmin()], counts[p.argmin()])

    def test_bad_responses_are_refused(self, case):
        for bad in case.bad:
            with pytest.raises(DataError):
                case.family.outcome(bad if isinstance(bad, Response) else response([bad]))

    def test_scales_follow_the_units(self, case):
        point = case.points[0]
        columns = {name: column[:50].ravel() for name, column in case.draw(point, seed=3).items()}
        for parameter in case.family.parameters:
            power = case.units.get(parameter.name, 0)
            key = "link" if parameter.name == "mu" else f"link_{parameter.name}"
            for link in parameter.links:
                if power and link not in ("log", *_LINK_POWERS):
                    continue  # the link itself depends on the unit
                family = type(case.family)(**{**case.family.options(), key: link}).bound(case.family.learned)
                a, b = (family.scales({**columns, "y": columns["y"] * c})[parameter.name] for c in (1, 1000))
                if power == "log":
                    if link != "identity":
                        continue
                    shift, factor = math.log(1000), 1
                elif link == "log":
                    shift, factor = power * math.log(1000), 1
                else:
                    shift, factor = 0, 1000.0 ** (power * _LINK_POWERS.get(link, 0))
                assert min(a.spread, a.effect, a.group) > 0
                assert (b.center, b.spread, b.effect, b.group, b.df) == pytest.approx(
                    (a.center * factor + shift, a.spread * factor, a.effect * factor, a.group * factor, a.df),
                    rel=1e-9,
                    abs=1e-12 * b.spread,
                ), (parameter.name, link)
                if parameter.name != "mu":
                    expected = _quartiles(a.natural) * 1000.0**power
                    assert _quartiles(b.natural) == pytest.approx(expected, rel=1e-9), parameter.name

    def test_survives_json(self, case):
        saved = json.loads(json.dumps(family_to_dict(case.family)))
        again = family_from_dict(saved, {case.family.name: case.family})
        assert type(again) is type(case.family)
        assert (again.parameters, again.vectors) == (case.family.parameters, case.family.vectors)
        first, second = (
            family.sample(np.random.default_rng(0), {**case.fixed, **case.points[0]}, (5,))
            for family in (case.family, again)
        )
        np.testing.assert_equal(first, second)


_LINK_POWERS = {"identity": 1, "inverse": -1, "sqrt": 0.5, "1/mu^2": -2}

_PRIORS = {
    "normal": stats.norm,
    "student_t": stats.t,
    "lognormal": lambda m, s: stats.lognorm(s, scale=math.exp(m)),
    "gamma": lambda shape, rate: stats.gamma(shape, scale=1 / rate),
    "inv_gamma": lambda shape, scale: stats.invgamma(shape, scale=scale),
    "exponential": lambda rate: stats.expon(scale=1 / rate),
    "beta": stats.beta,
    "uniform": lambda a, b: stats.uniform(a, b - a),
}


def _quartiles(prior):
    name, arguments = prior.removesuffix(")").split("(")
    return _PRIORS[name](*map(float, arguments.split(","))).ppf([0.25, 0.75])
