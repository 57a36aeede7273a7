"""MkDocs hooks: the reference from the docstrings, tables as GitHub reads them, and the colours of code."""

import inspect
import re
from collections.abc import Iterator

from mkdocs.structure.files import File
from pygments.formatters import HtmlFormatter

import distreg

STYLE = ".rst-content table.docutils td, .rst-content table.docutils code { white-space: normal; }\n"


def public() -> Iterator[tuple[str, object]]:
    """Each public function and class by the name that a user writes, with the methods of models and fits."""
    for name in distreg.__all__:
        value = getattr(distreg, name)
        if inspect.ismodule(value):
            yield from ((f"{name}.{member}", getattr(value, member)) for member in value.__all__)
            continue
        yield name, value
        if name in ("Model", "Fit"):
            for member, method in vars(value).items():
                function = method.fget if isinstance(method, property) else method
                if inspect.isfunction(function) and not member.startswith("_"):
                    yield f"{name}.{member}", function


def reference() -> Iterator[str]:
    # mkdocstrings reads the source, in which it cannot follow a lazy name or a method bound by assignment.
    names = {}
    for name, value in sorted(public(), key=lambda pair: (pair[0].startswith("Fit"), pair[0].casefold())):
        names.setdefault(f"{value.__module__}.{value.__qualname__}", []).append(name)
    for path, own in names.items():
        yield f"::: {path}\n    options:\n      heading: {', '.join(own)}\n      toc_label: {own[0]}\n"


def on_page_markdown(markdown: str, **_) -> str:
    # In a table's code spans GitHub needs a backslash before a bar, and Python-Markdown would show it.
    markdown = re.sub(r"(?m)^\|.*", lambda row: row[0].replace(r"\|", "|"), markdown)
    return re.sub("<!-- docstrings -->", lambda _: "\n".join(reference()), markdown)


def on_files(files, config):
    colours = HtmlFormatter().get_style_defs(".highlight")
    files.append(File.generated(config, "manual.css", content=STYLE + colours))
    return files
