import functools
import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data_file():
    """Find one of the data files that the project cannot ship, or skip (in CI: fail)."""

    def find(name):
        path = Path(os.environ.get("DISTREG_DATA", ""), name)
        if not path.is_file():
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not in DISTREG_DATA")
        return path

    return find


@pytest.fixture(scope="session")
def rotation(data_file):
    from distreg import datasets

    data_file("rotation.rda")
    return datasets.load("rotation")


@pytest.fixture(scope="session")
def rotation_fit(rotation):
    """Fit one of the rotation models under the reference's priors, once for all tests."""
    from distreg import brm
    from tests.rotation import arguments

    @functools.cache
    def fit(name):
        data = rotation if name.startswith("binary") else rotation.dropna()
        return brm(data=data, seed=1, **arguments(name))

    return fit
