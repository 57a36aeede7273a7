"""What the ordinal families share: thresholds in place of an intercept, and a discrimination."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from distreg.families import scales
from distreg.families.additions import require
from distreg.families.base import Columns, Family, Parameter, Response, Scale, Values, Vector
from distreg.families.links import Link, get_link
from distreg.families.numeric import numeric
from distreg.families.ordinal import coding
from distreg.families.outcomes import draw_category
from distreg.kernels import special

if TYPE_CHECKING:
    from distreg.formula import Formula

ORDINAL_LINKS = ("logit", "probit", "probit_approx", "cloglog", "cauchit", "softit")
SYMMETRIC_LINKS = ("logit", "probit", "probit_approx", "cauchit")
"""Those for which 1 - F(z) = F(-z)."""


class LatentLink(Link):
    """The identity, under the name of the link that the family applies itself, once for each threshold."""

    @classmethod
    def named(cls, name: str) -> Self:
        """The stand-in for the link of this name."""
        return replace(cls(**vars(get_link("identity"))), name=name)

    def __reduce__(self) -> tuple[Any, ...]:
        return LatentLink.named, (self.name,)


class Ordinal(Family):
    """Ordered categories, counted from 0 in the column `y`.

    mu is the predictor itself, and `cdf` is the link F that compares it with each threshold. With
    ``thres(gr=)``, the column `thres_group` picks each row's vector of thresholds, and where the vectors
    differ in length, `thres_count` says how many of them the row has.
    """

    kind = "ordinal"
    parameters: tuple[Parameter, ...] = (
        Parameter.real("mu", *ORDINAL_LINKS),
        Parameter.positive("disc", fixed=1.0),
    )
    additions = ("thres",)
    threshold_kind: Literal["real", "ordered"] = "real"

    def __init__(self, link: str | None = None, **links: str | None) -> None:
        super().__init__(link, **links)
        mu, *others = self.parameters
        self.cdf = mu.link
        self.parameters = (replace(mu, link=LatentLink.named(self.cdf.name)), *others)

    def learn(self, response: Response, formula: Formula, prior_classes: frozenset[str]) -> dict[str, Any]:
        return coding.learn_coding(response, self.name)

    def bound(self, learned: Mapping[str, Any]) -> Self:
        family = super().bound(learned)
        levels, groups, counts = learned["levels"], learned["groups"], learned["counts"]
        prefixes = [f"{group}," for group in groups] if groups else [""]
        labels = tuple(
            tuple(f"{prefix}{k + 1}" for k in range(count)) for prefix, count in zip(prefixes, counts, strict=True)
        )
        family.vectors = (Vector("thres", self.threshold_kind, labels, "thres_group" if groups else None),)
        family.categories = tuple(str(levels[k] if levels else k + 1) for k in range(max(counts) + 1))
        return family

    def covariates(self, response: Response) -> Columns:
        if self.learned["groups"] is None:
            return {}
        group = coding.group_codes(response, self.learned["groups"])
        counts = np.array(self.learned["counts"], dtype=float)
        return {"thres_group": group.astype(float)} | ({"thres_count": counts[group]} if np.ptp(counts) else {})

    def outcome(self, response: Response) -> Columns:
        y = coding.category_codes(response, self.learned["levels"], self.name)
        counts = np.array(self.learned["counts"])[coding.group_codes(response, self.learned["groups"])]
        rule = f"The category number of '{response.label}' must be at most one more than its thresholds"
        require(y <= counts, y.astype(np.int64) + 1, response, rule, "Give their number with thres(k).")
        return {"y": y}

    def restore(self, columns: Columns, response: Response) -> Response:
        return coding.with_categories(columns["y"], response, self.learned)

    def scales(self, columns: Columns) -> dict[str, Scale]:
        disc = scales.positive(self.link("disc"), 1, (1, 1, 1), natural="lognormal(0, 1)", df=math.inf)
        return {"mu": Scale(0, *scales.WIDE), "disc": disc}

    def threshold_starts(self, columns: Columns) -> list[np.ndarray]:
        """An increasing array for each vector of thresholds, from the frequencies of the categories."""
        counts = self.learned["counts"]
        table = np.full((len(counts), max(counts) + 1), 0.5)  # so that an empty category has some width
        if "y" in columns:
            group = columns.get("thres_group", np.zeros_like(columns["y"]))
            np.add.at(table, (group.astype(int), columns["y"].astype(int)), columns.get("weights", 1))
        shares = [np.cumsum(row[:count]) / row[: count + 1].sum() for row, count in zip(table, counts, strict=True)]
        return [self.cdf.forward(share) for share in shares]

    def log_probabilities(self, x: Values) -> list[TensorVariable]:
        """The log probability of each category; -inf beyond the row's last."""
        raise NotImplementedError

    def mean(self, x: Values) -> list[TensorVariable]:
        return [pt.exp(value) for value in self.log_probabilities(x)]

    def sample(self, rng: np.random.Generator, x: Values, shape: tuple[int, ...]) -> Columns:
        x = {name: x[name] for name in ("mu", "disc", "thres", "thres_count") if name in x}
        return {"y": draw_category(rng, numeric(self.mean, x)(x), shape)}


def count(x: Values) -> Any:
    """The number of thresholds that the row has."""
    return x.get("thres_count", len(x["thres"]))


def discriminated(x: Values, distance: Any) -> TensorVariable:
    """A distance on the latent scale, times disc."""
    disc, distance = x["disc"], special.as_tensor(distance)
    return distance if isinstance(disc, float) and disc == 1 else special.as_tensor(disc) * distance


def if_present(x: Values, k: int, yes: Any, no: Any) -> TensorVariable:
    """`yes` if the row has at least k thresholds, which only vectors of unequal length leave in doubt."""
    if k > len(x["thres"]):
        return special.as_tensor(no)
    if "thres_count" not in x or k <= 1:
        return special.as_tensor(yes)
    return special.where(special.as_tensor(x["thres_count"]) >= k, yes, no)
