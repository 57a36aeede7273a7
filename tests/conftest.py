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
