"""Trees that several test files use, and their probabilities written out by hand."""

import numpy as np

from distreg.families import bind
from distreg.formula import as_formula
from distreg.kernels.pointwise import evaluate

NAMING = {
    "NR": "1 - a",
    "Neologism": "a*(1-t)*(1-f)*(1-c) + a*t*(1-f)*(1-c)",
    "Formal": "a*(1-t)*(1-f)*c + a*t*(1-f)*c",
    "Mixed": "a*(1-t)*f",
    "Correct": "a*t*f",
}
THRESHOLD = {
    "Target": {"Hit": "Do + (1-Do)*g", "Miss": "(1-Do)*(1-g)"},
    "Lure": {"FA": "(1-Dn)*g", "CR": "Dn + (1-Dn)*(1-g)"},
}
OLD_NEW = {tree: dict(zip(("old", "new"), sides.values(), strict=True)) for tree, sides in THRESHOLD.items()}


def naming(a, t, f, c):
    return [1 - a, a * (1 - f) * (1 - c), a * (1 - f) * c, a * (1 - t) * f, a * t * f]


def threshold(Do, Dn, g):
    return [Do + (1 - Do) * g, (1 - Do) * (1 - g), (1 - Dn) * g, Dn + (1 - Dn) * (1 - g)]


def bound(family, formula, response, classes=()):
    return bind(family, response, family.rewrite(as_formula(formula)), frozenset(classes))


def run(method, fixed=None, **arrays):
    """A family's method through a compiled kernel, as an array with the outputs first."""

    def fn(*scalars):
        result = method({**(fixed or {}), **dict(zip(arrays, scalars, strict=True))})
        return result if isinstance(result, list) else [result]

    return np.array(evaluate(fn, *arrays.values()))
