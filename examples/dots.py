"""Speed against accuracy in a random-dot motion task: a diffusion model with lapses.

    python examples/dots.py path/to/dots.csv

The data are those of Dutilh and others (2019), as `df_dots` in the R package bcogsci. Some responses come
after 20 ms. They cannot be decisions, and without the lapse mixture `ndt` would have to lie below them.
With no path, the script simulates a smaller study.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from distreg import Fit, Model, bf, brm
from distreg.formula import update_formula

SIMULATED = "These trials are SIMULATED. Give the path of dots.csv to fit the real ones."
COLUMNS = ["subj", "diff", "emphasis", "bias", "stim", "resp", "rt"]

# The upper boundary is the answer "right". So the drift takes the sign of the stimulus, and the start
# point can follow the cue, which says which direction is the more frequent in a block.
FORMULA = bf(
    'rt | dec(resp == "R") ~ 0 + direction:diff + (0 + direction | subj)',
    "bs ~ emphasis + (1 + emphasis | subj)",
    "ndt ~ 1 + (1 | subj)",
    "bias ~ 0 + cue",
    "lapse ~ 1",
)

# For times in milliseconds, boundaries are sqrt(1000) times those in seconds, and drifts that much smaller.
ROOT = np.sqrt(1000)
TRUTH = {
    "b_direction:diffeasy": 2.4 / ROOT,
    "b_direction:diffhard": 1.4 / ROOT,
    "sd_subj__direction": 0.4 / ROOT,
    "b_bs_Intercept": np.log(1.5 * ROOT),
    "b_bs_emphasisspeed": -0.4,
    "sd_subj__bs_Intercept": 0.15,
    "sd_subj__bs_emphasisspeed": 0.1,
    "cor_subj__bs_Intercept__bs_emphasisspeed": -0.3,
    "b_ndt_Intercept": np.log(300),
    "sd_subj__ndt_Intercept": 0.1,
    "b_bias_cue": 0.2,
    "b_lapse_Intercept": -4,
}


def with_signs(trials: pd.DataFrame) -> pd.DataFrame:
    """Code the stimulus and the cue as -1 for left and 1 for right."""
    return trials.assign(
        direction=trials["stim"].map({"L": -1, "R": 1}),
        cue=trials["bias"].map({"left": -1, "no": 0, "right": 1}),
    )


def within_frames(trials: pd.DataFrame) -> pd.DataFrame:
    """Spread each time over one frame of the 60 Hz display, at whose refreshes the recorded times bunch up.

    The bunches would give each person's `ndt` a separate mode at every frame, between which no chain can move.
    """
    spread = np.random.default_rng(1).uniform(-0.5, 0.5, len(trials)) * 1000 / 60
    return trials.assign(rt=trials["rt"] + spread)


def simulate(people: int = 10, repeats: int = 10) -> pd.DataFrame:
    """Trials from the model itself, in the columns of dots.csv."""
    cells = [range(people), ["easy", "hard"], ["accuracy", "speed"], ["left", "no", "right"], ["L", "R"]]
    design = pd.MultiIndex.from_product(cells, names=COLUMNS[:5]).repeat(repeats).to_frame(index=False)
    # These stand-in times set only the range of the lapses, from 0 to the slowest.
    design = with_signs(design).assign(rt=np.linspace(300, 3000, len(design)), right=design["stim"] == "R")
    formula = update_formula(FORMULA, "rt | dec(right) ~ .")
    trials = Model(formula, design, "wiener").simulate(TRUTH, seed=1)
    return trials.assign(resp=np.where(trials["right"], "R", "L"))[COLUMNS]


def analyse(trials: pd.DataFrame, **sampler) -> Fit:
    fit = brm(FORMULA, with_signs(trials), "wiener", seed=1, **sampler)
    print(fit.summary())

    print("\nThe boundary separation of a typical person, for times in milliseconds")
    boundaries = fit.conditional_effects("emphasis", dpar="bs")["emphasis"].set_index("emphasis")
    boundaries = boundaries[["estimate__", "lower__", "upper__"]]
    print(boundaries.round(1))
    print("\nThe same for times in seconds, as it is usually published")
    print((boundaries / ROOT).round(2))
    print("\nThe effect of emphasis on it, as a ratio, which has no unit")
    print(fit.average_effects("emphasis", dpar="bs", comparison="ratio", re_formula="NA").round(3))
    return fit


def main(arguments: list[str] | None = None, **sampler) -> Fit:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("path", type=Path, nargs="?", help="dots.csv; without it, trials are simulated")
    path = parser.parse_args(arguments).path
    if path is None:
        print(SIMULATED, end="\n\n")
        fit = analyse(simulate(), **sampler)
        print(f"\n{SIMULATED}")
        return fit
    try:
        trials = pd.read_csv(path, usecols=COLUMNS)
    except (OSError, ValueError) as error:
        parser.error(f"{path} cannot be read as dots.csv: {error}")
    print("Each time is moved at random by up to half a frame of the display (8.3 ms).", end="\n\n")
    return analyse(within_frames(trials), **sampler)


if __name__ == "__main__":
    main()
