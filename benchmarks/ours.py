"""distreg's side of each action. All that ``import distreg`` leaves for later is on the clock."""

import io
import time
import timeit
from pathlib import Path
from typing import Any

from benchmarks.jobs import Result
from benchmarks.studies import NAMING, ROTATION, Study
from benchmarks.worker import Task, clock


def start(task: Task) -> Result:
    with clock() as result:
        import distreg  # noqa: F401
    return result


def check(task: Task) -> Result:
    data = _prepare(task)
    with clock() as result:
        _model(task.study, data)
    return result


def fit(task: Task) -> Result:
    return _timed_fit(task)[0]


def fit_and_loo(task: Task) -> Result:
    data = _prepare(task)
    with clock() as result:
        fitted = _fit(task, task.study, data)
        middle = time.perf_counter()
        fitted.loo()
        result["note"] = f"LOO {time.perf_counter() - middle:.1f} s of it"
    return result | _diagnostics(fitted)


def loo(task: Task) -> Result:
    fitted = _model(task.study, _prepare(task)).fit(draws=task.draws or 1000, seed=1, progress=False)
    with clock() as result:
        fitted.log_lik()
        fitted.loo()
    return result


def scaling(task: Task) -> Result:
    result, fitted = _timed_fit(task)
    from distreg.sampling.tuning import Tuner  # No public call evaluates a single gradient.

    tuned = Tuner(fitted.structure).from_draws(fitted.values)
    seconds = min(timeit.repeat(lambda: tuned.density.compiled.gradient(tuned.center), number=10)) / 10
    return result | {"gradient": seconds, "note": f"{1000 * seconds:.2f} ms a gradient"}


def reports(task: Task) -> Result:
    """Every table and plot of the five rotation models. The slowest counts."""
    result, binary1 = _timed_fit(task)
    import distreg

    fits = {"binary1": binary1}
    for name, study in list(ROTATION.items())[1:]:
        file = _file(task, name)
        fits[name] = distreg.load(file) if file.exists() else _fit(task, study, task.frame(study))
    calls = {f"{name}: {what}": call for name, one in fits.items() for what, call in _reports(one).items()}
    for names in (("binary1", "binary2"), ("time1", "time2")):
        pair = {name: fits[name] for name in names}
        calls[f"{names[1]}: loo_compare"] = lambda pair=pair: distreg.loo_compare(**pair)
        calls[f"{names[1]}: plot_compare"] = lambda pair=pair: distreg.plot_compare(distreg.loo_compare(**pair))
    times = {name: timeit.timeit(lambda call=call: _show(call()), number=1) for name, call in calls.items()}
    slowest = max(times, key=times.__getitem__)
    note = f"the slowest of {len(times)} is {slowest}"
    return {"seconds": times[slowest], "fit": result["seconds"], "note": note, "times": times}


def _reports(fit: Any) -> dict[str, Any]:
    import distreg

    plain = (
        *("summary", "posterior_summary", "draws", "fixef", "ranef", "coef", "VarCorr", "loo"),
        *(
            "conditional_effects",
            "plot",
            "pairs",
            "plot_ranef",
            "plot_prior_posterior",
            "pp_check",
        ),
    )
    plain += ("pp_table",) if fit.family.kind == "binary" else ()
    slope = next(name for name in fit.fixef().index if "rotate" in name)
    return {name: getattr(fit, name) for name in plain} | {
        "idata": lambda: fit.idata,
        "bayes_R2": fit.bayes_R2,
        "hypothesis": lambda: fit.hypothesis(f"{slope} > 0"),
        "average_effects": lambda: fit.average_effects("rotate"),
        "conditional_effects().plot": lambda: fit.conditional_effects().plot(),
        "plot_pareto_k": lambda: distreg.plot_pareto_k(fit.loo()),
    }


def _show(value: Any) -> None:
    if hasattr(value, "savefig"):
        value.savefig(io.BytesIO(), format="png")
    else:
        str(value)


def _prepare(task: Task) -> Any:
    import distreg  # noqa: F401

    return task.frame()


def _model(study: Study, data: Any) -> Any:
    import distreg

    match study.family:
        case "naming":
            family = distreg.mpt(NAMING)
        case "mixture":
            family = distreg.mixture("gaussian", "gaussian")
        case name:
            family = distreg.brmsfamily(name, **study.links)
    priors = [distreg.prior(**arguments) for arguments in study.priors]
    return distreg.Model(distreg.bf(*study.formulas, nl=study.nl, **study.fixed), data, family, priors)


def _fit(task: Task, study: Study, data: Any) -> Any:
    return _model(study, data).fit(
        chains=task.chains, draws=task.draws, warmup=task.draws, cores=task.cores, seed=1, progress=False
    )


def _timed_fit(task: Task) -> tuple[Result, Any]:
    data = _prepare(task)
    with clock() as result:
        fitted = _fit(task, task.study, data)
    for name, study in ROTATION.items():
        if study == task.study and task.name != "primer":  # So that `reports` need not fit it again.
            fitted.save(_file(task, name))
    return result | _diagnostics(fitted), fitted


def _file(task: Task, name: str) -> Path:
    return Path(task.folder, f"{name}.nc")


def _diagnostics(fit: Any) -> Result:
    return {"ess": fit.diagnostics.min_ess_bulk, "converged": fit.diagnostics.ok}
