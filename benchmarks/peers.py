"""The peers in Python, each on its fastest path: nutpie. Importing the peer itself is off the clock."""

import os
from typing import Any

from benchmarks.jobs import Result
from benchmarks.worker import Task, clock


def start(task: Task) -> Result:
    with clock() as result:
        import bambi  # noqa: F401
    return result


def fit(task: Task) -> Result:
    tool, data = os.environ["DISTREG_BENCH_TOOL"], task.frame()
    __import__(tool)
    with clock() as result:
        tree = {"bambi": _bambi, "hssm": _hssm, "pymc": _pymc}[tool](task, data)[1]
    return result | _diagnostics(tree)


scaling = fit


def loo(task: Task) -> Result:
    import arviz

    model, tree = _bambi(task, task.frame())
    with clock() as result:
        model.compute_log_likelihood(tree)
        arviz.loo(tree, pointwise=True)
    return result


def _settings(task: Task) -> dict[str, Any]:
    draws = task.draws or 1000
    return {"chains": task.chains, "draws": draws, "tune": draws, "cores": task.cores}


def _bambi(task: Task, data: Any) -> tuple[Any, Any]:
    import bambi

    study = task.study
    model = bambi.Model(bambi.Formula(*study.formulas), data, study.family, link=study.links.get("link"))
    return model, model.fit(inference_method="nutpie", random_seed=1, progressbar=False, **_settings(task))


def _hssm(task: Task, data: Any) -> tuple[Any, Any]:
    import hssm

    sides = [formula.split("~")[1] for formula in task.study.formulas]
    model = hssm.HSSM(
        data.assign(rt=data["time"], response=2 * data["resp"] - 1),
        include=[{"name": name, "formula": f"{name} ~{side}"} for name, side in zip("vat", sides, strict=True)],
        z=task.study.fixed["bias"],
        p_outlier=None,
        lapse=None,
        link_settings="log_logit",
    )
    options = {"idata_kwargs": {"log_likelihood": False}, "random_seed": 1, "progressbar": False}
    return model, model.sample(sampler="nutpie", **options, **_settings(task))


def _pymc(task: Task, data: Any) -> tuple[Any, Any]:
    """The two trees, as they are written by hand: non-centred, with priors like distreg's defaults."""
    import nutpie
    import pymc as pm
    import pytensor.tensor as pt

    with pm.Model() as model:
        if task.study.data == "aphasia":
            subj = data["subj"].cat.codes.to_numpy(int)
            effects = pm.HalfNormal("sd", 1) * pm.Normal("subj_offset", shape=len(set(subj)))
            a = pt.sigmoid(pm.Normal("a", 0, 1.5) + effects[subj])
            f = pt.sigmoid(pm.Normal("f", 0, 1.5) + pm.Normal("slope") * data["complexity"].to_numpy())
            t, c = pm.Beta("t", 2, 2), pm.Beta("c", 2, 2)
        else:
            eta = pm.Normal("intercepts", 0, 1.5, shape=4)
            for group in ("person", "item"):
                codes = data[group].cat.codes.to_numpy(int)
                sd = pm.HalfNormal.dist(1, shape=4)
                packed = pm.LKJCholeskyCov(group, n=4, eta=1, sd_dist=sd, compute_corr=False)
                z = pm.Normal(f"{group}_offset", shape=(len(set(codes)), 4))
                eta = eta + (z @ pm.expand_packed_triangular(4, packed).T)[codes]
            a, t, f, c = (pt.sigmoid(eta[:, k]) for k in range(4))
        shares = {
            "NR": 1 - a,
            "Neologism": a * (1 - f) * (1 - c),
            "Formal": a * (1 - f) * c,
            "Mixed": a * (1 - t) * f,
            "Correct": a * t * f,
        }
        answers = data["answer"].map(list(shares).index).to_numpy()
        pm.Categorical("answer", pt.stack(list(shares.values()), axis=1), observed=answers)
    return model, nutpie.sample(nutpie.compile_pymc_model(model), seed=1, progress_bar=False, **_settings(task))


def _diagnostics(tree: Any) -> Result:
    """distreg's criteria, on all but the group effects."""
    import arviz

    posterior = tree["posterior"].to_dataset()
    names = [
        name
        for name, draws in posterior.items()
        if not name.endswith(("_offset", "__"))
        and not any(dim.endswith(("__factor_dim", "__obs__")) for dim in draws.dims)
    ]
    summary = arviz.summary(tree, var_names=names, kind="diagnostics", round_to="none")
    bulk, tail = (float(summary[f"ess_{kind}"].min()) for kind in ("bulk", "tail"))
    divergences, rhat = int(tree["sample_stats"]["diverging"].sum()), float(summary["r_hat"].max())
    return {"ess": bulk, "converged": not divergences and rhat <= 1.01 and min(bulk, tail) >= 400}
