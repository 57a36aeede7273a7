"""The five models of the rotation study, and brms's posteriors for them."""

import json
from pathlib import Path

from distreg import bf, brmsfamily, prior

REFERENCE = json.loads((Path(__file__).parent / "reference/rotation.json").read_text())["models"]


def arguments(name, *, reference_priors=True):
    """The formula, family and prior of one model. binary2 has no default priors, so it always has its own."""
    case = REFERENCE[name]
    family = dict(case["family"])
    rows = case["priors"] if reference_priors or case.get("nl") else []
    return {
        "formula": bf(*case["formulas"], nl=case.get("nl", False), **case.get("fixed", {})),
        "family": brmsfamily(family.pop("family"), **family),
        "prior": [prior(row["prior"], **{k: v for k, v in row.items() if k != "prior"}) for row in rows],
    }
