"""The data of the studies. ``python -m benchmarks.frames FOLDER NAME...`` writes them as CSV files."""

import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

from distreg import DistregError, datasets


def rotation() -> pd.DataFrame:
    return datasets.load("rotation")


def timed() -> pd.DataFrame:
    return rotation().dropna()


def other_rotation() -> pd.DataFrame:
    """Without the last ten people."""
    return rotation().iloc[:-100]


def other_timed() -> pd.DataFrame:
    return other_rotation().dropna()


def dots() -> pd.DataFrame:
    """Dutilh and others (2019), from the R package bcogsci: the trials between 0.25 and 3 seconds."""
    trials = pd.read_csv(Path(os.environ.get("DISTREG_DATA", ""), "dots.csv"))
    frame = pd.DataFrame({"person": trials["subj"], "time": trials["rt"] / 1000, "resp": trials["acc"]})
    return frame[frame["time"].between(0.25, 3)]


def some_dots() -> pd.DataFrame:
    return dots().sample(5000, random_state=1)


def aphasia() -> pd.DataFrame:
    return datasets.load("aphasia")


def crossed() -> pd.DataFrame:
    from benchmarks.designs import crossed_tree

    return crossed_tree(1)[1]


def rasch_100k(people: int = 1000) -> pd.DataFrame:
    rng = np.random.default_rng(1)
    person, item = np.divmod(np.arange(people * 100), 100)
    chance = expit(0.3 + rng.normal(size=people)[person] + rng.normal(size=100)[item])
    return pd.DataFrame({"person": person, "item": item, "resp": rng.binomial(1, chance)})


def rasch_1m() -> pd.DataFrame:
    return rasch_100k(10_000)


def everyday() -> pd.DataFrame:
    """1000 rows in 40 groups, with a response of every kind."""
    rng, size, n = np.random.default_rng(1), 1000, 12
    x, g = rng.normal(size=size), np.arange(size) % 40
    eta = 0.3 + 0.4 * x + rng.normal(0, 0.5, 40)[g]
    p, mean, kept = expit(eta), np.exp(eta + 1), rng.random(size) > 0.25
    shares = softmax(np.column_stack([0 * eta, eta, rng.normal(0, 0.5, 40)[g] - 0.3 * x]), axis=1)
    inflatable = {
        "positive": rng.gamma(3, mean / 3),
        "share": rng.beta(10 * p, 10 * (1 - p)),
        "hits": rng.binomial(n, p),
        "loose_hits": rng.binomial(n, rng.beta(6 * p, 6 * (1 - p))),
        "count": rng.poisson(mean),
        "loose_count": rng.poisson(rng.gamma(3, mean / 3)),
    }
    return pd.DataFrame(
        {
            "x": x,
            "g": g,
            "n": n,
            "real": rng.normal(eta),
            "heavy": eta + rng.standard_t(4, size),
            "skewed": rng.normal(eta, 0.6) + rng.exponential(0.7, size),
            "bimodal": rng.normal(eta + 6 * kept),
            "shifted": 0.3 + rng.lognormal(eta / 2 - 1, 0.6),
            "angle": rng.vonmises(2 * np.arctan(eta / 2), 4),
            "binary": rng.binomial(1, p),
            "rating": 1 + np.digitize(rng.logistic(eta), [-1.5, -0.3, 0.7, 2]),
            "category": np.array(["a", "b", "c"])[rng.multinomial(1, shares).argmax(axis=1)],
            **dict(zip(("k1", "k2", "k3"), rng.multinomial(n, shares).T, strict=True)),
            **inflatable,
            **{f"{name}0": column * kept for name, column in inflatable.items()},
            "share01": np.where(kept, inflatable["share"], rng.binomial(1, 0.4, size)),
        }
    )


if __name__ == "__main__":
    for name in sys.argv[2:]:
        try:
            globals()[name]().to_csv(Path(sys.argv[1], f"{name}.csv"), index=False)
        except (DistregError, FileNotFoundError) as error:
            print(f"No data for {name}: {error}", file=sys.stderr)
