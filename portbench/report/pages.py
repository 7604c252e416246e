"""Writes the same content as a self-contained page and as Markdown."""

import base64
import re
from collections.abc import Mapping
from typing import Any

import jinja2

from portbench.report import formats

# What would start markup, a formula or a link. Brackets do so only in pairs with what follows.
_MARKUP = re.compile(
    r"[\\`*|~$#!@]|(?<![^\W_])_|_(?![^\W_])|(?<=\])[(\[:]|:(?=//|\w+:)|(?<=www)\.|^[-+=]"
)
_LIST_NUMBER = re.compile(r"^(\d+)([.)] )")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


def _one_line(value: object) -> object:
    return " ".join(formats.printable(value).split()) if isinstance(value, str) else value


def markdown_text(value: object) -> str:
    text = _MARKUP.sub(r"\\\g<0>", str(_one_line(value)).translate(_ENTITIES))
    return _LIST_NUMBER.sub(r"\1\\\2", text)


def render(context: Mapping[str, Any]) -> dict[str, bytes]:
    """Each template escapes every value that it prints, so none can be forgotten."""
    pages = {}
    for name, finalize in (("index.html", _one_line), ("README.md", markdown_text)):
        environment = jinja2.Environment(
            loader=jinja2.PackageLoader(__package__, "templates"),
            autoescape=name.endswith(".html"),
            finalize=finalize,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            keep_trailing_newline=True,
        )
        environment.filters["base64"] = lambda data: base64.b64encode(data).decode()
        pages[name] = environment.get_template(f"{name}.jinja").render(context).encode()
    return pages
