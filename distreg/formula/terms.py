"""What the right-hand side of a formula holds, once it is expanded."""

from dataclasses import dataclass, field
from functools import cached_property

from distreg.formula.deparse import deparse
from distreg.formula.expr import Call, Expr, Name, variables


@dataclass(frozen=True)
class Term:
    """A population-level term: one variable, or the interaction of several.

    Attributes
    ----------
    factors : tuple of Expr
        Names, or calls such as `log(x)` and `I(x^2)`, in the order in which they first appear in
        the sorted terms, as in brms. Which functions exist is for the design to check.
    """

    factors: tuple[Expr, ...]

    @property
    def label(self) -> str:
        """R's term label, such as `a:log(x)`."""
        return ":".join(map(deparse, self.factors))


@dataclass(frozen=True)
class GroupTerm:
    """`(effects | id | gr(factors, by=by))`. `a/b` and `a + b` have become one term each.

    Attributes
    ----------
    effects : Linear
        What varies by group. It has only `intercept`, `center` and `terms`.
    factors : tuple of Name
        The grouping columns: two for `a:b`. `factor(g)` has become `g`.
    correlated : bool
        False for `||` and `gr(cor=FALSE)`.
    id : str or None
        The label shared by terms that are correlated across formulas.
    by : Name or None
        The column whose levels each get their own SDs and correlations.
    expr : Expr
        The term as written, for `error_at`.
    """

    effects: Linear
    factors: tuple[Name, ...]
    correlated: bool
    id: str | None
    by: Name | None
    expr: Expr = field(compare=False, repr=False)

    @property
    def name(self) -> str:
        """brms's name for the grouping, such as `g` or `a:b`."""
        return ":".join(factor.name for factor in self.factors)

    def variables(self) -> tuple[Name, ...]:
        """The columns that the term reads."""
        return variables(*self.effects.variables(), *self.factors, *filter(None, [self.by]))


@dataclass(frozen=True)
class SmoothTerm:
    """`s(*covariates, by=by, k=k, bs=basis)`.

    Attributes
    ----------
    covariates : tuple of Expr
        One or two; only the "tp" basis has two.
    by : Expr or None
    k : int or None
        The size of the basis, at least 3; None asks for the default.
    basis : {"tp", "cr", "cc"}
    expr : Call
        The term as written, for `error_at`.
    """

    covariates: tuple[Expr, ...]
    by: Expr | None
    k: int | None
    basis: str
    expr: Call = field(compare=False, repr=False)

    @property
    def label(self) -> str:
        """The term as brms names it in a prior's `coef`, such as `s(x, by = f)`."""
        return deparse(self.expr)


@dataclass(frozen=True)
class MonotonicTerm:
    """`mo(covariate)`, alone or in an interaction.

    Attributes
    ----------
    covariate : Expr
        The argument of `mo`.
    others : tuple of Expr
        What it interacts with: `(z,)` for `mo(x):z`. None of these is monotonic.
    term : Term
        All its factors in R's order, the call to `mo` among them; its label gives brms's name.
    expr : Call
        The call to `mo`, for `error_at`.
    """

    covariate: Expr
    others: tuple[Expr, ...]
    term: Term
    expr: Call = field(compare=False, repr=False)

    @property
    def label(self) -> str:
        """R's term label, such as `mo(x):z`."""
        return self.term.label


@dataclass(frozen=True)
class Linear:
    """A linear predictor.

    Attributes
    ----------
    text : str
        The right-hand side, as R prints it. `parse_linear(text, center=center)` gives this record again.
    intercept : bool
        True for `0 + Intercept` too, where factors keep their contrasts; `Intercept` is then
        not among the terms.
    center : bool
        False for `0 + Intercept` and `center=False`: the intercept is an ordinary coefficient.
    terms : tuple of Term
        The population-level terms in R's order: by degree, then as written. Offsets and group,
        smooth and monotonic terms are not among them.
    offsets : tuple of Expr
        The argument of each `offset()`.
    groups : tuple of GroupTerm
    smooths : tuple of SmoothTerm
    monotonic : tuple of MonotonicTerm
    """

    text: str = field(compare=False)
    intercept: bool = True
    center: bool = True
    terms: tuple[Term, ...] = ()
    offsets: tuple[Expr, ...] = ()
    groups: tuple[GroupTerm, ...] = ()
    smooths: tuple[SmoothTerm, ...] = ()
    monotonic: tuple[MonotonicTerm, ...] = ()

    @property
    def is_constant(self) -> bool:
        """Whether there is an intercept and nothing else."""
        return self.intercept and not (self.terms or self.offsets or self.groups or self.smooths or self.monotonic)

    def variables(self) -> tuple[Name, ...]:
        """The columns that the predictor reads, each once."""
        return variables(
            *(factor for term in self.terms for factor in term.factors),
            *self.offsets,
            *(factor for mono in self.monotonic for factor in (mono.covariate, *mono.others)),
            *(expr for smooth in self.smooths for expr in (*smooth.covariates, smooth.by) if expr),
            *(name for group in self.groups for name in group.variables()),
        )


@dataclass(frozen=True)
class Nonlinear:
    """A predictor that is an arithmetic expression of parameters and columns."""

    text: str = field(compare=False)
    expr: Expr

    def variables(self) -> tuple[Name, ...]:
        """The parameters and columns in the expression, each once."""
        return self._variables

    @cached_property
    def _variables(self) -> tuple[Name, ...]:
        return variables(self.expr)
