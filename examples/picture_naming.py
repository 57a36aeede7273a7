"""Picture naming in aphasia, from plain counts to a hierarchical processing tree.

    python examples/picture_naming.py

The data are simulated, after the chapter on processing trees in Nicenboim, Schad and Vasishth,
Introduction to Bayesian Data Analysis for Cognitive Science. The figures are saved as PNG files.
"""

import argparse
from pathlib import Path

from matplotlib.figure import Figure
from scipy.special import logit

from distreg import Fit, Model, bayes_factor, bf, brm, datasets, kfold, loo_compare, mpt, prior

# A speaker attempts a name (a), selects the right word (t) and retrieves its sounds (f).
# Wrong sounds may still make a real word (c).
NAMING = mpt(
    {
        "NR": "1 - a",
        "Neologism": "a*(1-t)*(1-f)*(1-c) + a*t*(1-f)*(1-c)",
        "Formal": "a*(1-t)*(1-f)*c + a*t*(1-f)*c",
        "Mixed": "a*(1-t)*f",
        "Correct": "a*t*f",
    }
)

# A Bayes factor depends on the priors, so both models state all of theirs.
POOLED_PRIORS = [prior("beta(2, 2)", class_=name) for name in "atfc"]
HIERARCHICAL = bf("answer ~ 1", "a ~ 0 + Intercept + (1 | subj)", "f ~ 0 + Intercept + complexity")
HIERARCHICAL_PRIORS = [
    *(prior("beta(2, 2)", class_=name) for name in "tc"),
    *(prior("normal(0, 1.5)", coef="Intercept", dpar=name) for name in "af"),
    prior("normal(0, 1)", coef="complexity", dpar="f"),
    prior("normal(0, 1)", class_="sd", dpar="a"),
]

TRUTH = {
    "b_a_Intercept": logit(0.75),
    "sd_subj__a_Intercept": 1.1,
    "b_f_Intercept": 0.3,
    "b_f_complexity": -0.3,
    "t": 0.9,
    "c": 0.1,
}
"""The values from which the data were simulated."""


def heading(text: str) -> None:
    print(f"\n{text}\n{'=' * len(text)}")


def save(figure: Figure, path: Path) -> None:
    figure.savefig(path, dpi=70)
    print(f"Figure: {path}")


def check(name: str, fit: Fit, folder: Path) -> float:
    """Set each subject's answers beside those that the fit predicts, and return the predictive p-value."""
    save(fit.pp_check("bars", group="subj", seed=1), folder / f"naming-{name}.png")
    bars = fit.pp_table("subj", seed=1)
    p, missed = bars.attrs["p"], bars["outside"].sum()
    print(f"The bars {'fail' if p < 0.05 else 'pass'}: p = {p:.3f}, with {missed} of {len(bars)} missed")
    print(fit.tree_fit(person="subj", seed=1).round(3).to_string())
    return p


def main(arguments: list[str] | None = None, folds: int = 10) -> dict:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--figures", type=Path, default="output", help="the folder for the figures")
    folder = parser.parse_args(arguments).figures
    folder.mkdir(parents=True, exist_ok=True)
    aphasia = datasets.load("aphasia")

    heading("The share of each answer, with no theory of where they come from")
    shares = brm("answer ~ 1", aphasia, "categorical", prior("dirichlet(2)", class_="theta"), seed=1)
    print(shares.posterior_summary().round(2))

    heading("The tree")
    print(NAMING)

    heading("One set of parameters for everyone fits the means (T1), but not how people differ (T2)")
    pooled = brm("answer ~ 1", aphasia, NAMING, POOLED_PRIORS, seed=1)
    print(pooled.summary())
    checks = {"pooled": check("pooled", pooled, folder)}

    heading("People differ in their attempts, and complex words are harder to retrieve")
    model = Model(HIERARCHICAL, aphasia, NAMING, HIERARCHICAL_PRIORS)
    print("The priors alone allow a wide range of counts for each answer.")
    save(model.sample_prior(seed=1).pp_check("bars", seed=1), folder / "naming-prior.png")
    hierarchical = model.fit(seed=1)
    print(hierarchical.summary())
    checks["hierarchical"] = check("hierarchical", hierarchical, folder)

    heading("The posterior beside the values that made the data")
    recovery = hierarchical.posterior_summary().loc[list(TRUTH), ["mean", "q2.5", "q97.5"]].assign(true=TRUTH)
    print(recovery.round(2))
    save(hierarchical.plot_recovery(TRUTH), folder / "naming-recovery.png")

    heading(f"{folds}-fold cross-validation, and the Bayes factor of hierarchical over pooled")
    ranking = loo_compare(pooled=kfold(pooled, folds), hierarchical=kfold(hierarchical, folds))
    print(ranking.iloc[:, :4].round(1))
    evidence = bayes_factor(hierarchical, pooled)
    print(evidence)

    heading("The change in f when complexity goes from 0 to 1")
    change = hierarchical.average_effects("complexity", [0, 1], dpar="f").iloc[0]
    print(f"Here:      {change['mean']:.3f} [{change['q2.5']:.3f}, {change['q97.5']:.3f}]")
    print("Published: -0.055 [-0.105, -0.007]")
    return {
        "checks": checks,
        "recovery": recovery,
        "ranking": ranking,
        "evidence": evidence,
        "change": change,
    }


if __name__ == "__main__":
    main()
