"""What brms and its relatives have and distreg lacks, so that each is refused by its name."""

from distreg.formula.expr import Call, Expr, error_at

_FEATURES = {
    "t2 te ti": ("tensor-product smooths", "Use s(x, z), with both variables on a like scale."),
    "gp": ("Gaussian processes", "Use a smooth, s(x)."),
    "mi": ("imputed missing values", "Impute before fitting, or let the incomplete rows be dropped."),
    "me": ("measurement error in predictors", "Use the measured values as an ordinary predictor."),
    "cs cse": (
        "category-specific effects",
        "Use an ordinary term, or thres(gr = g) for thresholds by group.",
    ),
    "mm mmc": ("multiple membership", "Use one group term for each grouping column."),
    "re": ("group effects as predictors", "Share an effect through a non-linear formula."),
    "ar ma arma cosy unstr fcor acformula": ("correlated residuals", "Use a group term or a smooth of time."),
    "car sar": ("spatial autocorrelation", "Use a smooth of the coordinates, s(x, z)."),
    "mvbind mvbf set_rescor": ("multivariate models", "Fit one model for each response."),
    "rate": ("rate denominators", "Add offset(log(denominator)) to the right-hand side."),
    "subset": ("subsets within a formula", "Select the rows of the data before fitting."),
    "index": ("row indices for imputation", "Remove it."),
    "vreal vint": ("extra data for custom families", "Pass the column through a non-linear formula."),
    "cat": ("an old spelling of thres", "Write thres(k), with k one less than the number of categories."),
    "bhaz": ("baseline hazards", "Use the weibull family with cens()."),
    "Surv": ("survival objects", "Write time | cens(censored) ~ ..."),
}
_BY_NAME = {name: feature for names, feature in _FEATURES.items() for name in names.split()}

# Arguments of brms's bf(), lf() and nlf(), which must not be taken for parameters to fix.
OPTIONS = {
    "family": "Pass family= to brm() or Model().",
    "prior": "Pass prior= to brm() or Model().",
    "data": "Pass data= to brm() or Model().",
    "flist": "Unpack the list: bf(main, *formulas).",
    "autocor": "Correlated residuals are not supported.",
    "resp": "Multivariate models are not supported.",
    "dpar": "Name the parameter on the left of its formula.",
    "nl": "Use nlf() for a non-linear formula, and lf() for a linear one.",
    "center": "A non-linear formula is never centred.",
    **dict.fromkeys(("loop", "cmc", "sparse", "decomp", "unused"), "Remove it."),
}


def refuse_unsupported(expr: Expr) -> None:
    """Raise an error if this node calls one of the features that distreg lacks."""
    if isinstance(expr, Call) and (feature := _BY_NAME.get(expr.name.removeprefix("resp_"))):
        raise error_at(expr, f"distreg does not support {expr.name}() ({feature[0]}). {feature[1]}")
