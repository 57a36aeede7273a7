"""Everyday models on public data, and brms's posteriors for them under its own default priors."""

import json
from pathlib import Path

import pandas as pd

from distreg import bf
from tests.sampling.assorted import public

REFERENCE = json.loads((Path(__file__).parent / "reference/everyday.json").read_text())["models"]


def arguments(name):
    case = REFERENCE[name]
    data = public(case["data"])
    for column, levels in case.get("levels", {}).items():
        data[column] = pd.Categorical(data[column], levels, ordered=column in case.get("ordered", ()))
    return bf(*case["formulas"]), data, case["family"]["family"]
