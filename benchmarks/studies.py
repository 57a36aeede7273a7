"""The models that are timed, as plain records that every tool can read."""

from dataclasses import dataclass, field, replace

NAMING = {
    "NR": "1 - a",
    "Neologism": "a*(1-t)*(1-f)*(1-c) + a*t*(1-f)*(1-c)",
    "Formal": "a*(1-t)*(1-f)*c + a*t*(1-f)*c",
    "Mixed": "a*(1-t)*f",
    "Correct": "a*t*f",
}


@dataclass(frozen=True)
class Study:
    """`data` names a function in ``frames.py``. `priors` are the arguments of ``prior()``."""

    data: str
    formulas: list[str]
    family: str
    links: dict[str, str] = field(default_factory=dict)
    fixed: dict[str, float] = field(default_factory=dict)
    nl: bool = False
    priors: list[dict[str, str]] = field(default_factory=list)


def _diffusion(data: str, left: str, right: str, link: str = "identity") -> Study:
    links = {"link": link, "link_bs": "log", "link_ndt": "log"}
    return Study(data, [f"{par} ~ {right}" for par in (left, "bs", "ndt")], "wiener", links, {"bias": 0.5})


_CROSSED = "rotate + (1 | person) + (1 | item)"

PRIMER = Study("everyday", ["real ~ x + binary + (1 | g) + (1 | category)"], "gaussian")
"""What has been fitted before, on a used cache."""

ROTATION = {
    "binary1": Study("rotation", [f"resp ~ {_CROSSED}"], "bernoulli"),
    "binary2": Study(
        "rotation",
        [
            "resp ~ exp(logalpha) * eta",
            "eta ~ rotate + (1 | i | item) + (1 | person)",
            "logalpha ~ rotate + (1 | i | item)",
        ],
        "bernoulli",
        nl=True,
        priors=[
            {"text": "normal(0, 5)", "nlpar": "eta"},
            {"text": "normal(0, 1)", "nlpar": "logalpha"},
            {"text": "constant(1)", "class_": "sd", "group": "person", "nlpar": "eta"},
            {"text": "normal(0, 3)", "class_": "sd", "group": "item", "nlpar": "eta"},
            {"text": "normal(0, 1)", "class_": "sd", "group": "item", "nlpar": "logalpha"},
        ],
    ),
    "time1": Study("timed", [f"time ~ {_CROSSED}"], "exgaussian"),
    "time2": Study("timed", [f"{par} ~ {_CROSSED}" for par in ("time", "sigma", "beta")], "exgaussian"),
    "drift1": _diffusion("timed", "time | dec(resp)", "rotate + (1 | p | person) + (1 | i | item)", "log"),
}

WIENER_ROTATION = _diffusion("timed", "time | dec(resp)", _CROSSED)
WIENER_DOTS = _diffusion("some_dots", "time | dec(resp)", "1 + (1 | person)")
WIENER_ALL_DOTS = _diffusion("dots", "time | dec(resp)", "1 + (1 | p | person)")

APHASIA = Study(
    "aphasia",
    ["answer ~ 1", "a ~ 1 + (1 | subj)", "f ~ complexity"],
    "naming",
    priors=[{"text": "beta(2, 2)", "class_": name} for name in "tc"],
)
CROSSED_TREE = Study("crossed", ["answer ~ 1 + (1 | p | person) + (1 | i | item)"], "naming")

RASCH = Study("rasch_100k", ["resp ~ 1 + (1 | person) + (1 | item)"], "bernoulli")
BIG_RASCH = replace(RASCH, data="rasch_1m")

_FAMILIES = {
    # Our name: the left-hand side, and Bambi's name if it has the family.
    "gaussian": ("real", "gaussian"),
    "student": ("heavy", "t"),
    "exgaussian": ("skewed", "exgaussian"),
    "skew_normal": ("skewed", None),
    "lognormal": ("positive", "lognormal"),
    "shifted_lognormal": ("shifted", None),
    "gamma": ("positive", "gamma"),
    "weibull": ("positive", "weibull"),
    "exponential": ("positive", "exponential"),
    "inverse.gaussian": ("positive", "wald"),
    "von_mises": ("angle", "vonmises"),
    "beta": ("share", "beta"),
    "bernoulli": ("binary", "bernoulli"),
    "binomial": ("hits | trials(n)", "binomial"),
    "beta_binomial": ("loose_hits | trials(n)", "beta_binomial"),
    "poisson": ("count", "poisson"),
    "negbinomial": ("loose_count", "negativebinomial"),
    "cumulative": ("rating", "cumulative"),
    "sratio": ("rating", "sratio"),
    "cratio": ("rating", None),
    "acat": ("rating", None),
    "categorical": ("category", "categorical"),
    "multinomial": ("cbind(k1, k2, k3) | trials(n)", "multinomial"),
    "zero_inflated_poisson": ("count0", "zero_inflated_poisson"),
    "zero_inflated_negbinomial": ("loose_count0", "zero_inflated_negativebinomial"),
    "zero_inflated_binomial": ("hits0 | trials(n)", "zero_inflated_binomial"),
    "zero_inflated_beta_binomial": ("loose_hits0 | trials(n)", None),
    "zero_inflated_beta": ("share0", None),
    "zero_one_inflated_beta": ("share01", None),
    "hurdle_poisson": ("count0", "hurdle_poisson"),
    "hurdle_negbinomial": ("loose_count0", "hurdle_negativebinomial"),
    "hurdle_gamma": ("positive0", "hurdle_gamma"),
    "hurdle_lognormal": ("positive0", "hurdle_lognormal"),
    "mixture": ("bimodal", None),
    "wiener": ("shifted | dec(binary)", None),
}


def _pair(name: str, left: str, theirs: str | None) -> tuple[Study, Study | None]:
    links = {"link": "log"} if name in ("gamma", "inverse.gaussian") else {}
    ours = Study("everyday", [f"{left} ~ x + (1 | g)"], name, links)
    response, *trials = left.split(" | trials")
    if trials:
        left = response.replace("cbind", "counts") if name == "multinomial" else f"p({response}, n)"
    return ours, theirs and replace(ours, formulas=[f"{left} ~ x + (1 | g)"], family=theirs)


FAMILIES = {name: _pair(name, *case) for name, case in _FAMILIES.items()}
"""One model for each family, and the same in Bambi's words if it can express it."""
