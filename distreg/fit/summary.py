"""The printed summary of a fit, in brms's layout."""

import math
import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from html import escape

import pandas as pd

from distreg.fit.describe import describe
from distreg.fit.posterior import Posterior, convergence_message
from distreg.fit.tables import entry_mixing
from distreg.fit.trees.summary import summary_lines
from distreg.markup import NO_MATH

_SECTIONS = {
    "smooth": "Smoothing Spline Hyperparameters",
    "group": "Multilevel Hyperparameters",
    "coefficient": "Regression Coefficients",
    "simplex": "Monotonic Simplex Parameters",
    "family": "Further Distributional Parameters",
}
_WIDTH = 88


@dataclass(frozen=True, eq=False)
class Section:
    """One table of a summary. `group` is the line that names its grouping factor, if it has one."""

    title: str
    group: str
    table: pd.DataFrame


@dataclass(frozen=True, eq=False, repr=False)
class Summary:
    """What ``fit.summary()`` returns. It prints as text, and shows as HTML in a notebook.

    Attributes
    ----------
    header : mapping of str to str
        The family, links, formula, data and draws.
    sections : tuple of Section
        Each has a `title`, and a `table` of unrounded numbers.
    notes : tuple of str
        What the sampler did beyond its first run, and what a processing tree can identify.
    warning : str
        Why the draws cannot be trusted; empty if they have converged.
    """

    header: Mapping[str, str]
    sections: tuple[Section, ...]
    notes: tuple[str, ...]
    warning: str

    def __str__(self) -> str:
        header = (f"{key:>7}: " + text.replace("\n", "\n" + " " * 9) for key, text in self.header.items())
        tables = ("\n".join([*headings, *_aligned(_cells(table))]) for headings, table in self._headed())
        remarks = [*self.notes, *([f"Warning: {self.warning}"] if self.warning else [])]
        filled = (textwrap.fill(text, _WIDTH, break_on_hyphens=False, break_long_words=False) for text in remarks)
        return "\n\n".join(filter(None, ["\n".join(header), *tables, "\n".join(filled)]))

    __repr__ = __str__

    def _repr_html_(self) -> str:
        left = 'style="text-align:left;vertical-align:top;white-space:pre-wrap"'
        parts = ["<table>"]
        parts += (f"<tr><th {left}>{k}</th><td {left}>{escape(v)}</td></tr>" for k, v in self.header.items())
        parts.append("</table>")
        for headings, table in self._headed():
            columns, *rows = _cells(table)
            parts += (f"<p><strong>{escape(heading)}</strong></p>" for heading in headings)
            parts.append(f"<table><thead><tr>{''.join(f'<th>{name}</th>' for name in columns)}</tr></thead><tbody>")
            for label, *numbers in rows:
                cells = "".join(f'<td style="text-align:right">{number}</td>' for number in numbers)
                parts.append(f"<tr><th {left}>{escape(label)}</th>{cells}</tr>")
            parts.append("</tbody></table>")
        parts += (f"<p>{escape(note)}</p>" for note in self.notes)
        if self.warning:
            parts.append(f"<p><strong>Warning:</strong> {escape(self.warning)}</p>")
        return "\n".join([f'<div class="distreg-summary {NO_MATH}">', *parts, "</div>"])

    def _headed(self) -> Iterator[tuple[list[str], pd.DataFrame]]:
        previous = None
        for section in self.sections:
            title = "" if section.title == previous else f"{section.title}:"
            yield list(filter(None, [title, section.group])), section.table
            previous = section.title


def summary(fit: Posterior, *, prob: float = 0.95, robust: bool = False) -> Summary:
    """The model, its population-level parameters and their diagnostics, laid out as in brms.

    Parameters
    ----------
    prob : float
        The mass of the equal-tailed intervals.
    robust : bool
        Make Estimate the median and Est.Error the MAD, in place of the mean and the SD.
    """
    layout = fit.structure.layout
    table = describe(fit.values[..., : len(layout.entries)], prob=prob, robust=robust).join(entry_mixing(fit))
    interval = f"{100 * prob:.10g}% CI"
    columns = ["Estimate", "Est.Error", f"l-{interval}", f"u-{interval}", "Rhat", "Bulk_ESS", "Tail_ESS"]
    table = table.set_axis(columns, axis=1).set_axis([entry.label for entry in layout.entries])

    slots: dict[str, dict[str, list[int]]] = {section: {} for section in _SECTIONS}
    for slot in layout.printed:
        entry = layout.entries[slot]
        slots[entry.section].setdefault(entry.group, []).append(int(slot))
    sizes = {block.group.name: len(block.group.levels) for block in layout.blocks}
    sections = tuple(
        Section(title, group and f"~{group} (Number of levels: {sizes[group]})", table.iloc[rows])
        for section, title in _SECTIONS.items()
        for group, rows in slots[section].items()
    )
    notes = (*summary_lines(fit), *fit.diagnostics.notes)
    return Summary(_header(fit), sections, notes, convergence_message(fit.diagnostics))


def as_text(fit: Posterior) -> str:
    return str(summary(fit))


def as_html(fit: Posterior) -> str:
    return summary(fit)._repr_html_()


def _header(fit: Posterior) -> dict[str, str]:
    spec, (chains, draws) = fit.structure.spec, fit.values.shape[:2]
    links = [f"{name} = {p.link.name}" for name, p in spec.dpars.items() if name in spec.predictors]
    chained = f"{chains} chain{'s' * (chains > 1)}, each with warmup = {fit.warmup}; draws = {draws};\n"
    if fit.is_prior:
        origin = f"{chains * draws} from the prior alone, which knows nothing of the response"
    else:
        origin = f"{chained}total post-warmup draws = {chains * draws}"
    return {
        "Family": fit.family.name,
        "Links": "; ".join(links) or "none, as no parameter has a formula",
        "Formula": str(spec.full),
        "Data": f"(Number of observations: {len(fit.structure.rows)})",
        "Draws": origin,
    }


def _cells(table: pd.DataFrame) -> list[list[str]]:
    rows = [["", *table.columns]]
    for label, (*estimates, rhat, bulk, tail) in zip(table.index, table.to_numpy().tolist(), strict=True):
        mixing = ("NA" if math.isnan(x) else f"{x:.{n}f}" for x, n in ((rhat, 2), (bulk, 0), (tail, 0)))
        rows.append([label, *(_number(x, error=estimates[1]) for x in estimates), *mixing])
    return rows


def _number(value: float, error: float) -> str:
    """Two decimals, or as many as show two digits of an error below 0.01. Only 0 itself prints as 0.00."""
    if not value or not math.isfinite(value):
        return f"{value:z.2f}"
    size = _magnitude(value)
    resolution = _magnitude(error) if 0 < error < math.inf else size
    decimals = 2 if resolution >= -2 else 1 - resolution
    if not round(value, decimals):
        decimals = -size
    if decimals <= 6 and size < 7:
        return f"{value:.{decimals}f}"
    return f"{value:.{min(max(size - resolution + 1, 2), 15)}e}"


def _magnitude(value: float) -> int:
    return math.floor(math.log10(abs(value)))


def _aligned(rows: list[list[str]]) -> list[str]:
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return [" ".join([label.ljust(first), *map(str.rjust, cells, widths, strict=True)]) for label, *cells in rows]
