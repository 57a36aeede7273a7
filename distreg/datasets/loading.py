"""Each data set as a frame with one row per trial."""

from importlib import resources

import numpy as np
import pandas as pd

from distreg.datasets.files import RemoteFile
from distreg.errors import ArgumentError, suggestion

ROTATION = RemoteFile(
    "rotation.rda",
    "https://raw.githubusercontent.com/cran/diffIRT/334262ac52fd65cfc62df38fedefbc9cbc5e5132/data/rotation.rda",
    "289b3f14a95536dae69eff48f88dce5e58b7b71f721cb4605f7ec33b65e38ed3",
)
ROTATION_DEGREES = (150, 50, 100, 150, 50, 100, 150, 50, 150, 100)
"""The angle of items 1 to 10."""


def load(name: str) -> pd.DataFrame:
    """Load a data set, with one row per trial and ids as Categoricals.

    ``"rotation"``
        121 people judge whether 10 rotated figures match: `person`, `item`, `time` (seconds; 32 are
        missing), `resp` (1 if correct) and `rotate` (50, 100 or 150 degrees). From the R package diffIRT
        (Molenaar, Tuerlinckx and van der Maas 2015; GPL-2). The file ``rotation.rda`` is read from the
        folder that the environment variable ``DISTREG_DATA`` names; with none, it is downloaded once.
    ``"aphasia"``
        Simulated: 30 people name 20 pictures, in `subj`, `item`, `complexity` and `answer`. It follows the
        chapter on processing trees in Nicenboim, Schad and Vasishth, *Introduction to Bayesian Data
        Analysis for Cognitive Science*, with a = logistic(logit(0.75) + a person effect of SD 1.1),
        t = 0.9, f = logistic(0.3 - 0.3 complexity) and c = 0.1.

    Parameters
    ----------
    name : {"rotation", "aphasia"}

    Returns
    -------
    pandas.DataFrame

    Raises
    ------
    FileError
        If the rotation data cannot be had, or differ from the published file.

    Examples
    --------
    >>> load("aphasia").shape
    (600, 4)
    """
    loaders = {"rotation": _rotation, "aphasia": _aphasia}
    if not isinstance(name, str) or name not in loaders:
        raise ArgumentError(f"There is no data set {name!r}. {suggestion(str(name), loaders)}")
    return loaders[name]()


def _rotation() -> pd.DataFrame:
    import rdata

    correct, time = np.hsplit(np.asarray(rdata.read_rda(ROTATION.fetch())["rotation"]), 2)
    person, item = np.indices(time.shape).reshape(2, -1)
    return pd.DataFrame(
        {
            "person": pd.Categorical(person + 1),
            "item": pd.Categorical(item + 1),
            "time": time.ravel(),
            "resp": correct.ravel().astype(np.int64),
            "rotate": pd.Categorical(np.take(ROTATION_DEGREES, item)),
        }
    )


def _aphasia() -> pd.DataFrame:
    with resources.open_binary("distreg.datasets", "aphasia.csv") as file:
        frame = pd.read_csv(file)
    answers = pd.CategoricalDtype(["NR", "Neologism", "Formal", "Mixed", "Correct"])
    return frame.astype({"subj": "category", "item": "category", "answer": answers})
