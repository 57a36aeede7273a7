"""A processing tree as a family."""

from collections.abc import Mapping
from html import escape
from os import PathLike
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from pytensor.tensor import TensorVariable

from distreg.errors import DataError, FamilyError, FormulaError, listing, warn
from distreg.families import outcomes, scales
from distreg.families.base import Columns, Family, Parameter, Response, Scale, Values
from distreg.families.mpt.files import read_rows
from distreg.families.mpt.identification import Identification, identify
from distreg.families.mpt.layouts import Table, Trials, learn_layout
from distreg.families.mpt.likelihood import LogTree
from distreg.families.mpt.restrictions import RestrictionSpec, as_texts
from distreg.families.mpt.tree import Forest, Naming, as_rows, grow
from distreg.formula import Formula, Linear, Nonlinear
from distreg.markup import NO_MATH

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# On the logit scale, normal(0, 1.5) is close to uniform on the probability. The tails are normal because
# a parameter deep in a tree has little data, and its likelihood goes flat as it nears 0 or 1.
_WIDTHS = {"logit": (1.5, 1.0, 1.0), "probit": (1.0, 0.6, 0.6)}


class Mpt(Family):
    """A multinomial processing tree. `mpt` and `read_mpt` make one, and describe the arguments.

    Attributes
    ----------
    trees : tuple of str
    categories : tuple of str
        Tree by tree. A name that several trees share is written ``<tree>_<category>``.
    category_trees : tuple of str
        The tree of each category.
    tree_parameters : tuple of str
        All the parameters that the branches name. `parameters` has only the free ones.
    aliases : mapping of str to str
        For a parameter that is restricted to equal others, the name that stands for them all: the
        one that the formula uses, or else the first in the restriction.
    """

    name = "mpt"
    additions = ("tree", "trials")
    layout: Trials | Table

    def __init__(
        self,
        tree: Any,
        restrictions: RestrictionSpec = None,
        link: str | None = None,
        categories: Naming = None,
        trees: Naming = None,
    ) -> None:
        earlier = tree.options() if isinstance(tree, Mpt) else {"tree": tree}
        self._link = earlier.get("link", "logit") if link is None else link
        if not isinstance(self._link, str) or self._link not in _WIDTHS:
            raise FamilyError(f"{link!r} is not a link for a processing tree. Choose from: {listing(_WIDTHS)}.")
        self._rows = as_rows(earlier["tree"])
        categories = earlier.get("categories") if categories is None else categories
        trees = earlier.get("trees") if trees is None else trees
        self._named = categories is not None
        texts = (*earlier.get("restrictions", ()), *as_texts(restrictions))
        self._plant(grow(self._rows, texts, categories, trees))

    def _plant(self, forest: Forest) -> None:
        self.forest = forest
        self.trees = forest.trees
        self.categories = tuple(category.label for category in forest.categories)
        self.category_trees = tuple(forest.trees[category.tree] for category in forest.categories)
        self.tree_parameters = forest.parameters
        self.aliases = forest.restrictions.aliases
        self.parameters = tuple(Parameter.probability(name, self._link) for name in forest.restrictions.free)

    def options(self) -> dict[str, Any]:
        return {
            "tree": [list(row) for row in self._rows],
            "restrictions": list(self.forest.restrictions.texts),
            "link": self._link,
            "categories": [category.name for category in self.forest.categories] if self._named else None,
            "trees": list(self.trees),
        }

    def learn(self, response: Response, formula: Formula, prior_classes: frozenset[str]) -> dict[str, Any]:
        named = [*formula.parts, *formula.fixed]
        self._check_names(named)
        if "weights" in formula.additions and "weights" in self.tree_parameters:
            raise FormulaError("The tree has a parameter 'weights', so weights() cannot be used. Rename it.")
        own = {self.aliases.get(name, name) for name in named}
        if not outcomes.is_plain(formula.main) and all(p.name in own for p in self.parameters):
            warn(
                f"Every parameter has its own formula or value, so '~ {formula.main.text}' applies "
                f"to none. Write '{response.label} ~ 1', and add its terms to the formulas that need them."
            )
        by_position = not self._named and all(category is None for _, category, _ in self._rows)
        layout = learn_layout(self.forest, response, formula, by_position)
        return {"layout": layout, "named": named, "fixed": dict(formula.fixed)}

    def _check_names(self, named: list[str]) -> None:
        restrictions = self.forest.restrictions
        orders = {order.name: order for order in restrictions.orders}
        seen: dict[str, str] = {}
        for name in named:
            shared = self.aliases.get(name, name)
            if name in restrictions.constants:
                raise FormulaError(
                    f"A restriction fixes {name} at {restrictions.constants[name]:g}, so it takes no formula "
                    "or value. Drop one of the two."
                )
            if shared in orders:
                raise FormulaError(
                    f"An order makes {orders[shared]}, so {name} takes no formula or value. "
                    f"Give it to {orders[shared].share}, which is the free parameter."
                )
            if seen.setdefault(shared, name) != name:
                raise FormulaError(
                    f"A restriction makes {seen[shared]} and {name} one parameter. Give a formula or a value "
                    "to either, but not to both."
                )

    def bound(self, learned: Mapping[str, Any]) -> Self:
        family = super().bound(learned)
        family._plant(self.forest.preferring(learned["named"]))
        table = "columns" in learned["layout"]
        family.layout = (Table if table else Trials)(family.forest, **learned["layout"])
        family.kind = "multinomial" if table else "categorical"
        family.outcome_names = family.layout.outcome_names
        return family

    def predictors(self, formula: Formula) -> dict[str, Linear | Nonlinear]:
        names = [p.name for p in self.parameters if p.name not in formula.fixed]
        inherited = [name for name in names if name in formula.parts or not outcomes.is_plain(formula.main)]
        return dict.fromkeys(inherited, formula.main) | {**formula.parts}

    def covariates(self, response: Response) -> Columns:
        return self.layout.covariates(response)

    def outcome(self, response: Response) -> Columns:
        columns = self.layout.outcome(response)
        values = {p.name: self.learned["fixed"].get(p.name, 0.5) for p in self.parameters}
        shares, counts = self.forest.probabilities(values), self.layout.counts(columns).sum(axis=0)
        if never := [c for c, p, n in zip(self.categories, shares, counts, strict=True) if n and p == 0]:
            raise DataError(
                f"The data hold answers in {listing(never)}, which the restrictions and fixed values make "
                "impossible. Free a parameter that is fixed at 0 or 1, or remove those answers."
            )
        return columns

    def restore(self, columns: Columns, response: Response) -> Response:
        return self.layout.restore(columns, response)

    def scales(self, columns: Columns) -> dict[str, Scale]:
        return {p.name: scales.probability(p.link, widths=_WIDTHS[self._link], df=np.inf) for p in self.parameters}

    def log_density(self, x: Values) -> TensorVariable:
        return self.layout.log_density(x)

    def mean(self, x: Values) -> list[TensorVariable]:
        """Per category: its expected count in a table, or its probability, 0 outside the row's tree."""
        return self.layout.mean(x)

    def derived(self, x: Values) -> dict[str, TensorVariable]:
        """Each of `tree_parameters` that is not free."""
        tree, free = LogTree(self.forest, x), self.forest.restrictions.free
        return {name: tree.parameter(name) for name in self.tree_parameters if name not in free}

    def sample(self, rng: np.random.Generator, x: Values, shape: tuple[int, ...]) -> Columns:
        return self.layout.sample(rng, x, shape)

    def identification(self, designs: Mapping[str, np.ndarray], columns: Columns) -> Identification:
        """Find the coefficients that the data cannot determine, and count the degrees of freedom.

        Parameters
        ----------
        designs
            The population-level matrix, rows by coefficients, of each parameter that is free and not
            fixed; a column of ones where it has no predictor.
        columns
            What `covariates` returns for the same rows. A tree counts only in the rows that observe it.
        """
        designs = {p.name: designs[p.name] for p in self.parameters if p.name in designs}
        n = next(map(len, [*designs.values(), *columns.values()]), 1)
        return identify(self.forest, designs, self.learned["fixed"], self.layout.observed(columns, n))

    def check(self, designs: Mapping[str, np.ndarray], columns: Columns) -> None:
        """Warn if the model is not identified. The arguments are those of `identification`."""
        found = self.identification(designs, columns)
        if found.unidentified:
            warn(
                f"The tree is not identified: other values of {listing(found.unidentified, 50)} fit the data "
                f"equally well, so their estimates rest on the priors. The model has {found.n_coefficients} "
                f"coefficients, and the {found.n_independent} independent category frequencies determine "
                f"only {found.rank}. Add restrictions that make parameters equal or constant, or a predictor "
                "that affects only some of them."
            )

    def branches(self) -> pd.DataFrame:
        """One row per branch, as written: its `tree`, `category` and `branch`."""
        rows = [
            (self.trees[category.tree], category.label, str(branch))
            for category in self.forest.categories
            for branch in category.written
        ]
        return pd.DataFrame(rows, columns=["tree", "category", "branch"])

    def plot(self) -> Figure:
        """Draw each tree as a diagram, from its root to its categories."""
        from distreg.plots.tree import plot_tree  # Matplotlib is slow to import.

        return plot_tree(self)

    def _notes(self) -> list[str]:
        restrictions = self.forest.restrictions
        notes = [f"Free parameters ({self._link} link): {', '.join(restrictions.free) or 'none'}"]
        if restrictions.texts:
            notes.append(f"Restrictions: {'; '.join(restrictions.texts)}")
        return notes + [f"  {order}" for order in restrictions.orders]

    def _table(self) -> pd.DataFrame:
        return self.branches().drop(columns=[] if len(self.trees) > 1 else ["tree"])

    def __repr__(self) -> str:
        cells = [[str(name), *column] for name, column in self._table().items()]
        padded = [[text.ljust(max(map(len, column))) for text in column] for column in cells]
        lines = ["  ".join(row).rstrip() for row in zip(*padded, strict=True)]
        return "\n".join([*lines, "", *self._notes()])

    def _repr_html_(self) -> str:
        with pd.option_context("display.max_colwidth", None):
            table = self._table().to_html(index=False, justify="left")
        notes = "".join(f"<p>{escape(note)}</p>" for note in self._notes())
        return f'<div class="{NO_MATH}">{table}{notes}</div>'


def mpt(
    tree: Any,
    restrictions: RestrictionSpec = None,
    link: str | None = None,
    categories: Naming = None,
    trees: Naming = None,
) -> Mpt:
    """A multinomial processing tree, for ``family=``.

    A category's probability is a sum of branches, each a product of parameters and their complements.
    The response is one answer per row (``answer ~ ...``, or ``answer | tree(item_type) ~ ...`` with several
    trees) or a table of counts (``cbind(Hit, Miss, FA, CR) ~ ...``). The main right-hand side applies to
    each parameter that has no formula; where it is ``1``, that parameter is a plain probability.

    Parameters
    ----------
    tree
        ``{category: expression}``, ``{tree: {category: expression}}``, or what `read_mpt` returns, whose
        restrictions and other options carry over.
    restrictions
        Strings such as ``"D1 = D2 = D3"``, ``"g = 0.5"`` and ``"Do < Dn"``, or a dict such as
        ``{"g": 0.5, "a": "g"}``. Under ``Do < Dn`` the free parameter is the ratio ``Do_over_Dn``. Where
        a ratio cannot serve, as in ``g > 0.5``, it is ``g_above_0.5``, the share of the way from there to 1.
    link : {"logit", "probit"}, default "logit"
    categories
        What the data call the categories, where that differs: ``{category: answer or column}``, or a list
        in the order of the categories. A dict whose keys are not all categories is read the other way round.
    trees
        The same for the values in the ``tree()`` column.

    Examples
    --------
    >>> family = mpt(
    ...     {
    ...         "old": {"Hit": "Do + (1 - Do) * g", "Miss": "(1 - Do) * (1 - g)"},
    ...         "new": {"FA": "(1 - Dn) * g", "CR": "Dn + (1 - Dn) * (1 - g)"},
    ...     },
    ...     restrictions=["Do = Dn"],
    ... )
    >>> [parameter.name for parameter in family.parameters]
    ['Do', 'g']
    """
    return Mpt(tree, restrictions, link, categories, trees)


def read_mpt(
    path: str | PathLike[str],
    restrictions: RestrictionSpec = None,
    link: str | None = None,
    categories: Naming = None,
    trees: Naming = None,
) -> Mpt:
    """Read a processing tree from a UTF-8 file, for ``family=``.

    An EQN file has ``tree category expression`` on each line, after an optional count or title. MPTinR's
    "easy" format has one line per category and a blank line between trees; its trees and categories are
    numbered from 1, and the columns of ``cbind()`` go with the lines in order. In both formats,
    ``#`` starts a comment.

    The other arguments are those of `mpt`.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "guess.eqn")
    ...     _ = path.write_text("old Hit D\\nold Hit (1-D)*g\\nold Miss (1-D)*(1-g)")
    ...     read_mpt(path, restrictions=["g = 0.5"]).categories
    ('Hit', 'Miss')
    """
    return Mpt(read_rows(path), restrictions, link, categories, trees)
