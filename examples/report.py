"""One HTML page that needs no other file. All text is escaped, and figures are embedded."""

import base64
import io
from html import escape
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from distreg import Fit

STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c2430; max-width: 58rem; margin: 2rem auto;
       padding: 0 1rem; }
h2 { margin-top: 2.5rem; border-bottom: 1px solid #c9d1db; }
table { border-collapse: collapse; font-size: 0.875rem; font-variant-numeric: tabular-nums; }
th, td { padding: 0.15rem 0.6rem; text-align: right; }
thead { border-bottom: 1px solid #c9d1db; }
tbody tr:nth-child(even) { background: #f3f6f9; }
img { max-width: 100%; }
.wide { overflow-x: auto; }
.alert { background: #fff3d6; border-left: 4px solid #e69f00; padding: 0.6rem 1rem; overflow-wrap: anywhere; }
"""


class Report:
    """Collects a page, and prints its text and tables as they come."""

    def __init__(self, title: str) -> None:
        self.title = title
        self.parts = [f"<h1>{escape(title)}</h1>"]

    def _add(self, text: str, html: str) -> None:
        print(text, end="\n\n", flush=True)
        self.parts.append(html)

    def heading(self, text: str) -> None:
        self._add(f"{text}\n{'=' * len(text)}", f"<h2>{escape(text)}</h2>")

    def text(self, text: str) -> None:
        self._add(text, f"<p>{escape(text)}</p>")

    def alert(self, text: str) -> None:
        self._add(f"*** {text} ***", f'<p class="alert">{escape(text)}</p>')

    def table(self, table: pd.DataFrame) -> None:
        html = table.to_html(border=0, float_format="{:.1f}".format, escape=True)
        self._add(table.to_string(float_format="{:.1f}".format), f'<div class="wide">{html}</div>')

    def summary(self, fit: Fit) -> None:
        summary = fit.summary()
        self._add(str(summary), f'<div class="wide">{summary._repr_html_()}</div>')

    def caption(self, text: str) -> None:
        """Text about figures, which only the page shows."""
        self.parts.append(f"<p><strong>{escape(text)}</strong></p>")

    def figure(self, figure: Figure, description: str) -> None:
        image = io.BytesIO()
        figure.savefig(image, format="png", dpi=140)
        source = f"data:image/png;base64,{base64.b64encode(image.getvalue()).decode()}"
        width = round(88 * figure.get_figwidth())
        self.parts.append(f'<img src="{source}" width="{width}" alt="{escape(description)}">')

    def write(self, path: Path) -> None:
        head = [
            '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f"<title>{escape(self.title)}</title>\n<style>{STYLE}</style>",
        ]
        path.write_text("\n".join([*head, *self.parts, "</html>\n"]), encoding="utf-8")
