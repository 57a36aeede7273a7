"""A fit to the contents of its file, and back."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from distreg.design import DesignSpec
from distreg.errors import ArgumentError, FamilyError, listing
from distreg.families import Family, family_from_dict, family_to_dict
from distreg.fit.posterior import Posterior
from distreg.fit.storage import container, user_code
from distreg.fit.storage.container import Contents, PathLike
from distreg.fit.storage.frames import Packer, Unpacker
from distreg.formula import Formula
from distreg.model.layout import Layout
from distreg.model.nonlinear import Functions
from distreg.model.placing import lay_out
from distreg.model.reading import read_rows
from distreg.model.specification import Specification
from distreg.model.structure import Structure
from distreg.priors import Priors, resolved_from_dict, resolved_to_dict
from distreg.sampling.diagnostics import Diagnostics
from distreg.sampling.settings import Settings


def save(fit: Posterior, path: PathLike) -> None:
    """Write the fit, with its model and all its data, to one netCDF file, which `load` reads.

    A file of that name is replaced in one step, so a save that is interrupted leaves it as it was.
    """
    target, structure, packer = container.as_path(path), fit.structure, Packer()
    model = model_record(structure)
    manifest = {
        "model": model,
        "user_priors": structure.user_priors.to_dict(),
        "contrasts": {
            name: choice if isinstance(choice, str) else packer.frame(pd.DataFrame(choice))
            for name, choice in structure.contrasts.items()
        },
        "data": packer.frame(structure.data),
        "diagnostics": asdict(fit.diagnostics),
        "settings": settings_record(fit.settings),
        "warmup": fit.warmup,
        "is_prior": fit.is_prior,
        "has_outcome": structure.rows.has_outcome,
        "probe": None,
    }
    if any(model["own"].values()) and structure.rows.has_outcome:
        size = user_code.probe_size(structure)
        manifest["probe"] = {"size": size, "sums": packer.array(user_code.probe(structure, fit.values, size))}
    contents = Contents(manifest, bytes(packer.buffer), structure.layout.names, fit.values, fit.stats)
    container.write(target, contents)


def restore[F: Posterior](
    kind: type[F], path: PathLike, functions: Functions | None, families: Mapping[str, Family] | None
) -> F:
    """Read a fit, given the user's code that it needs."""
    source = container.as_path(path)
    contents = container.read(source)
    with reading(source):
        own = contents.manifest["model"]["own"]
        formula = Formula.from_dict(contents.manifest["model"]["formula"])
        needed = {"functions": list(own["functions"]), "families": list(own["families"])}
    functions = _supplied("functions", functions, needed["functions"])
    families = _supplied("families", families, needed["families"])
    # A function that the fit did not use must not take the place of a built-in one that it did.
    built_in = user_code.calls(formula) - set(needed["functions"])
    functions = {name: function for name, function in functions.items() if name not in built_in}
    with reading(source, through=(FamilyError,) if needed["families"] else ()):
        fit = with_draws(kind, _structure(contents, formula, functions, families), contents)
    if not passes_probe(fit, contents):
        passed = listing(map(repr, needed["functions"] + needed["families"]))
        raise ArgumentError(
            f"With the {passed} that you passed, the log likelihood is not that of the fit in {source}. "
            "Pass the code that it was fitted with, or fit again."
        )
    return fit


def model_record(structure: Structure) -> dict[str, Any]:
    """All that decides the posterior, but for the data and the user's code, as JSON values."""
    spec = structure.spec
    priors = resolved_to_dict(structure.priors)["priors"]
    return {
        "formula": spec.formula.to_dict(),
        "family": family_to_dict(spec.family),
        "own": user_code.own_names(spec),
        "designs": {par: design.to_dict() for par, design in structure.designs.items()},
        "state": dict(structure.state),
        "priors": dict(zip(_site_names(structure.layout), priors, strict=True)),
    }


def settings_record(settings: Settings) -> dict[str, Any]:
    """The settings that shape the draws. `cores` and `progress` belong to the machine."""
    accept, init = settings.target_accept, settings.init
    return {name: getattr(settings, name) for name in ("chains", "draws", "warmup", "seed")} | {
        "target_accept": accept and float(accept),
        "init": {name: float(value) for name, value in init.items()} if init else None,
    }


def with_draws[F: Posterior](kind: type[F], structure: Structure, contents: Contents) -> F:
    """The stored draws under a structure, matched to its layout by name."""
    names, manifest, values = structure.layout.names, contents.manifest, contents.values
    if sorted(names) != sorted(contents.names) or values.shape[2:] != (len(names),):
        odd = sorted(set(names) ^ set(contents.names))
        raise ValueError(f"its draws and its model differ in {listing(odd) or 'size'}")
    if names != contents.names:
        places = {name: i for i, name in enumerate(contents.names)}
        values = np.ascontiguousarray(values[..., [places[name] for name in names]])
    stored = manifest["diagnostics"]
    diagnostics = Diagnostics(**stored | {"notes": tuple(stored["notes"])})
    settings = Settings(**manifest["settings"])
    warmup, is_prior = manifest["warmup"], manifest["is_prior"]
    return kind(structure, values, dict(contents.stats), diagnostics, settings, warmup, is_prior=is_prior)


def passes_probe(fit: Posterior, contents: Contents) -> bool:
    """Whether the user's code, if there is any, gives the log likelihood that it gave at saving."""
    if (probe := contents.manifest["probe"]) is None:
        return True
    stored = Unpacker(contents.buffer).array(probe["sums"])
    return user_code.agree(user_code.probe(fit.structure, fit.values, probe["size"]), stored)


@contextmanager
def reading(path: Path, through: tuple[type[Exception], ...] = ()) -> Iterator[None]:
    """Blame the file for contents that make no model, but for the errors that are let `through`."""
    try:
        yield
    except through:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError) as error:
        raise container.damaged(path, error) from error


def _structure(contents: Contents, formula: Formula, functions: Functions, families: Mapping[str, Family]) -> Structure:
    manifest, unpacker = contents.manifest, Unpacker(contents.buffer)
    model, data = manifest["model"], unpacker.frame(manifest["data"])
    spec = Specification(formula, family_from_dict(model["family"], families), functions)
    spec.check()
    designs = {par: DesignSpec.from_dict(model["designs"][par]) for par in spec.linear}
    layout = lay_out(spec, designs)
    return Structure(
        spec=spec,
        designs=designs,
        layout=layout,
        priors=resolved_from_dict({"priors": [model["priors"][name] for name in _site_names(layout)]}),
        user_priors=Priors.from_dict(manifest["user_priors"]),
        contrasts={
            name: choice if isinstance(choice, str) else unpacker.frame(choice)
            for name, choice in manifest["contrasts"].items()
        },
        state=model["state"],
        data=data,
        rows=read_rows(spec, designs, model["state"], data, outcome=manifest["has_outcome"]),
    )


def _site_names(layout: Layout) -> list[str]:
    """Each prior goes by the first value that it covers."""
    return [layout.names[site.slots[0]] for site in layout.sites]


def _supplied[T](argument: str, given: Mapping[str, T] | None, needed: list[str]) -> dict[str, T]:
    example = ", ".join(f"{name!r}: ..." for name in needed or ["name"])
    if given is not None and not isinstance(given, Mapping):
        raise ArgumentError(f"{argument} must be a mapping, as in {argument}={{{example}}}, not {given!r:.80}.")
    given = dict(given or {})
    is_usable = callable if argument == "functions" else lambda value: isinstance(value, Family)
    if missing := [name for name in needed if not is_usable(given.get(name))]:
        what = "function" if argument == "functions" else "instance of the family"
        raise ArgumentError(
            f"The fit uses your own {listing(map(repr, missing))}, and a file holds no code. "
            f"Pass each {what} again: load(path, {argument}={{{example}}})."
        )
    return given
