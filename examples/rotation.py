"""The mental-rotation study: five models of accuracy and speed, two comparisons and a report.

    python examples/rotation.py

The models follow Bürkner's case study of Bayesian item response models. The data are those of the R package
diffIRT (Molenaar, Tuerlinckx and van der Maas 2015). The fits are saved, and a second run reuses them.
"""

import argparse
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from report import Report

from distreg import (
    DistregWarning,
    Family,
    FileError,
    Fit,
    Model,
    bf,
    brm,
    brmsfamily,
    datasets,
    loo_compare,
    prior,
)
from distreg.datasets.loading import ROTATION_DEGREES
from distreg.formula import Formula
from distreg.priors import Priors

SIMULATED = "These results are from a SIMULATED study of the same design, not from the real data."


@dataclass(frozen=True)
class Case:
    title: str
    formula: Formula
    family: str | Family
    shown: tuple[str | None, ...] = (None,)
    """What to plot against the rotation: parameters, or None for the expected response."""
    prior: Priors | None = None
    is_timed: bool = True


GROUPS = "(1 | person) + (1 | item)"
CORRELATED = "(1 | p | person) + (1 | i | item)"
DIFFUSION = brmsfamily("wiener", "log", link_bs="log", link_ndt="log")

CASES = {
    "binary1": Case("accuracy, 1PL", bf(f"resp ~ rotate + {GROUPS}"), "bernoulli", is_timed=False),
    "binary2": Case(
        "accuracy, 2PL",
        bf(
            "resp ~ exp(logalpha) * eta",
            "eta ~ rotate + (1 | i | item) + (1 | person)",
            "logalpha ~ rotate + (1 | i | item)",
            nl=True,
        ),
        "bernoulli",
        # Non-linear parameters have no default priors. The people's SD sets the scale of eta.
        prior=prior("normal(0, 5)", nlpar="eta")
        + prior("normal(0, 1)", nlpar="logalpha")
        + prior("constant(1)", class_="sd", group="person", nlpar="eta")
        + prior("normal(0, 3)", class_="sd", group="item", nlpar="eta")
        + prior("normal(0, 1)", class_="sd", group="item", nlpar="logalpha"),
        is_timed=False,
    ),
    "time1": Case("the mean response time", bf(f"time ~ rotate + {GROUPS}"), "exgaussian"),
    "time2": Case(
        "the mean, spread and tail of response times",
        bf(f"time ~ rotate + {GROUPS}", f"sigma + beta ~ rotate + {GROUPS}"),
        "exgaussian",
        shown=(None, "sigma", "beta"),
    ),
    "drift1": Case(
        "accuracy and time together, as a diffusion",
        bf(f"time | dec(resp) ~ rotate + {CORRELATED}", f"bs + ndt ~ rotate + {CORRELATED}", bias=0.5),
        DIFFUSION,
        shown=("mu", "bs", "ndt"),
    ),
}
COMPARISONS = {
    ("binary1", "binary2"): "binary2 behind by 4.5 (SE 1.8).",
    ("time1", "time2"): "time1 behind by 64.1 (SE 12.1), under vague priors with which time2 does not "
    "converge. Converged fits give 40 to 50.",
}
PAIRS = ["b_eta_Intercept", "b_logalpha_Intercept", "sd_item__*", "cor_item__*"]


def simulate(people: int = 121) -> pd.DataFrame:
    """A study of the same design, from a diffusion model whose values are near the real study's."""
    person, item = np.divmod(np.arange(10 * people), 10)
    ids = {"person": person + 1, "item": item + 1, "rotate": np.take(ROTATION_DEGREES, item)}
    # The times and responses here only hold the places of the simulated ones.
    design = pd.DataFrame(ids).astype("category").assign(time=1.0 + item, resp=item % 2)
    truth = {}
    for par, (intercept, at_100, at_150, person_sd, item_sd) in {
        "": (0.0, -0.2, -0.3, 0.4, 0.15),
        "bs_": (1.25, 0.0, 0.0, 0.2, 0.05),
        "ndt_": (0.0, 0.2, 0.3, 0.35, 0.05),
    }.items():
        truth |= {f"b_{par}Intercept": intercept, f"b_{par}rotate100": at_100, f"b_{par}rotate150": at_150}
        truth |= {f"sd_person__{par}Intercept": person_sd, f"sd_item__{par}Intercept": item_sd}
    formula = bf(f"time | dec(resp) ~ rotate + {GROUPS}", f"bs + ndt ~ rotate + {GROUPS}", bias=0.5)
    return Model(formula, design, DIFFUSION).simulate(truth, seed=1)


def figures(name: str, fit: Fit) -> Iterable[tuple[str, str, Figure]]:
    """Each figure of one model, after a name for its file and a description."""
    for par in CASES[name].shown:
        figure = fit.conditional_effects("rotate", dpar=par).plot()
        figure.set_size_inches(3.4, 2.6)
        yield f"{name}-{par or 'mean'}", f"{par or 'The expected response'} at each angle", figure
    if name == "binary2":
        yield "binary2-pairs", "Pairs plot of the intercepts, SDs and correlation", fit.pairs(PAIRS)


def add_model(report: Report, name: str, fit: Fit, pictures: Path | None) -> None:
    report.summary(fit)
    checks = fit.diagnostics
    report.text(
        f"{'Converged' if checks.ok else 'NOT converged'}: {checks.divergences} divergences, "
        f"R-hat at most {checks.max_rhat:.3f}, bulk ESS at least {checks.min_ess_bulk:.0f}."
    )
    report.caption("The effect of rotation, for a typical person and item: medians and 95% intervals.")
    for stem, description, figure in figures(name, fit):
        if stem.endswith("pairs"):
            report.caption(f"{description}. Any divergent draws are red.")
        report.figure(figure, description)
        if pictures:
            figure.savefig(pictures / f"{stem}.png", dpi=70)


def add_comparison(report: Report, fits: dict[str, Fit], published: str | None) -> None:
    report.heading(" against ".join(fits))
    # The page has to show what the comparison warns of, such as rows with a high Pareto k.
    with warnings.catch_warnings(record=True) as notices:
        warnings.simplefilter("always", DistregWarning)
        table = loo_compare(**fits)
    report.table(table[["elpd_diff", "se_diff", "elpd_loo", "se_elpd_loo", "p_loo"]])
    for notice in notices:
        report.alert(str(notice.message))
    if published:
        report.text(f"Published: {published}")


def study(
    data: pd.DataFrame,
    output: Path,
    *,
    why_simulated: str = "",
    names: Iterable[str] = tuple(CASES),
    pictures: Path | None = None,
    **sampler,
) -> dict[str, Fit]:
    """Fit the models, print their summaries and comparisons, and write them to `output` as one page."""
    folder = output / ("simulated-fits" if why_simulated else "fits")
    folder.mkdir(parents=True, exist_ok=True)
    timed = data.dropna(subset="time")

    report = Report("The mental-rotation study")
    if why_simulated:
        report.alert(f"{SIMULATED} {why_simulated}")
    report.text(
        f"{data['person'].nunique()} people judge whether {data['item'].nunique()} rotated figures match. "
        f"Of the {len(data)} trials, {len(timed)} have a response time, in seconds. "
        + ("" if why_simulated else "The data are from the R package diffIRT (GPL-2).")
    )
    fits = {}
    for name in names:
        case = CASES[name]
        report.heading(f"{name}: {case.title}")
        rows, file = timed if case.is_timed else data, folder / f"{name}.nc"
        fits[name] = brm(case.formula, rows, case.family, case.prior, seed=1, file=file, **sampler)
        add_model(report, name, fits[name], pictures)
    for pair, published in COMPARISONS.items():
        if fits.keys() >= set(pair):
            add_comparison(report, {name: fits[name] for name in pair}, None if why_simulated else published)

    page = output / "rotation.html"
    print(f"The report is {page}", end="\n\n")
    if why_simulated:
        report.alert(SIMULATED)
    report.write(page)
    return fits


def main(arguments: list[str] | None = None, **options) -> dict[str, Fit]:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--output", type=Path, default="output", help="the folder for the report and the fits")
    parser.add_argument("--figures", type=Path, help="a folder in which to save each figure as a PNG too")
    chosen = parser.parse_args(arguments)
    if chosen.figures:
        chosen.figures.mkdir(parents=True, exist_ok=True)
    try:
        data, why_simulated = datasets.load("rotation"), ""
    except FileError as error:
        data, why_simulated = simulate(), str(error)
    return study(data, chosen.output, why_simulated=why_simulated, pictures=chosen.figures, **options)


if __name__ == "__main__":
    main()
