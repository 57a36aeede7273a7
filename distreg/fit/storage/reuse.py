"""Whether a saved fit is the one that is being asked for."""

import json
import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from distreg.design.columns import values_of
from distreg.errors import FileError, warn
from distreg.fit.posterior import Posterior
from distreg.fit.storage import container
from distreg.fit.storage.fits import model_record, passes_probe, reading, settings_record, with_draws
from distreg.fit.storage.frames import Unpacker
from distreg.formula import variables
from distreg.model.specification import addition_variables, predictor_variables
from distreg.model.structure import Structure
from distreg.sampling.settings import Settings


def saved_fit[F: Posterior](kind: type[F], path: Path, structure: Structure, settings: Settings) -> F | None:
    """The file's draws under this structure, or None if a new fit is needed and may replace the file."""
    try:
        if (contents := _existing(path)) is None:
            return None
        with reading(path):
            manifest = contents.manifest
            if manifest["is_prior"] or not (
                _same(manifest["model"], model_record(structure))
                and _same(manifest["settings"], settings_record(settings))
                and _same_data(Unpacker(contents.buffer).frame(manifest["data"]), structure)
            ):
                return None
            fit = replace(with_draws(kind, structure, contents), settings=settings)
            return fit if passes_probe(fit, contents) else None
    except container.DamagedFileError:
        warn(f"The fit in {path} is damaged, so the model is fitted again.")
        return None


def check_replaceable(path: Path) -> None:
    """Refuse a path that holds anything but a fit in a format that is known here."""
    with suppress(container.DamagedFileError):
        _existing(path)


def _existing(path: Path) -> container.Contents | None:
    try:
        return container.read(path) if os.path.exists(path) else None
    except container.DamagedFileError:
        raise
    except FileError as error:
        raise FileError(f"{error} It is not overwritten: remove it, or choose another file=.") from error


def _same(stored: Any, current: Any) -> bool:
    """Compared as text, in which a tuple is a list and NaN equals itself."""
    return json.dumps(stored, sort_keys=True) == json.dumps(json.loads(json.dumps(current)), sort_keys=True)


def _same_data(stored: pd.DataFrame, structure: Structure) -> bool:
    full, data = structure.spec.full, structure.data
    names = (
        *variables(full.left, *addition_variables(full, outcome=True)),
        *addition_variables(full, outcome=False),
        *predictor_variables(full, structure.family, set(data.columns)),
    )
    # A name in neither frame is one of R's constants.
    used = {name.name for name in names if name.name in data or name.name in stored}
    return all(name in stored and name in data and _same_values(stored[name], data[name]) for name in used)


def _same_values(first: pd.Series, second: pd.Series) -> bool:
    a, b = values_of(first), values_of(second)
    if isinstance(a, np.ndarray) or isinstance(b, np.ndarray):
        return isinstance(a, np.ndarray) and isinstance(b, np.ndarray) and np.array_equal(a, b)
    return (a.levels, a.ordered) == (b.levels, b.ordered) and np.array_equal(a.codes, b.codes)
