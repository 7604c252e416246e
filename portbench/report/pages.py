"""Writes one document twice: whole as a page that needs no other file, and short as Markdown."""

import base64
import hashlib
import itertools
import re
from collections import Counter
from collections.abc import Callable, Sequence
from importlib import resources
from typing import NamedTuple

import jinja2
from markupsafe import Markup

from portbench.report import colours, folder
from portbench.report.charts import Chart
from portbench.report.content import Detail, Document, Figure, Headline, Item, unwrapped
from portbench.report.drawing import draw
from portbench.report.drawing.svg import Image, side_by_side
from portbench.report.evidence import Evidence
from portbench.report.phrases import pieces, plain

_ADAPTERS_IN_MARKDOWN = 2  # that get a panel of their own in a figure

# What would start markup, a formula or a link. Brackets do so only in pairs with what follows.
_MARKUP = re.compile(
    r"[\\`*|~$#!@]|(?<![^\W_])_|_(?![^\W_])|(?<=\])[(\[:]|:(?=//|\w+:)|(?<=www)\.|^[-+=]"
)
_LIST_NUMBER = re.compile(r"^(\d+)([.)] )")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
_SHORT_WORD = re.compile(r"\S{1,20}")
_SAFE_AS_CODE = re.compile(r"[\w =./-]+")


class _Panel(NamedTuple):
    chart: Chart
    image: Image


class _Figures:
    """Draws each figure once, for the page and the Markdown."""

    def __init__(self, evidence: Evidence) -> None:
        self.files: dict[str, bytes] = {}
        self._styles = colours.styles(evidence.variants.values())
        self._drawn = {platform.name for platform in evidence.drawn}
        self._ids = {platform.name: str(number) for number, platform in enumerate(evidence.ranked)}
        self._chosen = {platform.name for platform in evidence.chosen}
        self._panels: dict[int, list[_Panel]] = {}
        self._numbers = itertools.count()
        self._names: Counter[str] = Counter()

    def panels(self, figure: Figure) -> list[_Panel]:
        if id(figure) not in self._panels:
            charts = figure.charts if figure.pinned else self._limited(figure.charts)
            self._panels[id(figure)] = [
                _Panel(chart, draw(chart, self._styles, str(next(self._numbers))))
                for chart in charts
            ]
        return self._panels[id(figure)]

    def _limited(self, charts: Sequence[Chart]) -> list[Chart]:
        found = [part for chart in charts if (part := chart.of(self._drawn))]
        return found or list(charts[:1])

    def is_pinned(self, figure: Figure) -> bool:
        """One with none of the adapters that start on would otherwise start out empty."""
        adapters = {name for panel in self.panels(figure) for name in panel.chart.adapters}
        return figure.pinned or not adapters & self._chosen

    def choice(self, adapters: Sequence[str]) -> dict[str, str | None]:
        """The attributes of an element that shows while any of the adapters is chosen."""
        if not any(adapters):
            return {}
        return {
            "data-of": " ".join(self._ids[name] for name in adapters),
            "hidden": None if self._chosen.intersection(adapters) else "",
        }

    def inline(self, panel: _Panel, pinned: bool) -> Markup:
        label = ". ".join(filter(None, [panel.chart.title, panel.chart.subtitle]))
        return Markup(panel.image.inline(label, {} if pinned else self._ids))

    def file(self, figure: Figure, name: str) -> str:
        panels = self.panels(figure)
        if not self.is_pinned(figure):
            panels = [panel for panel in panels if self._chosen.intersection(panel.chart.adapters)]
        owners = list(dict.fromkeys(panel.chart.adapter for panel in panels))
        images = [p.image for p in panels if p.chart.adapter in owners[:_ADAPTERS_IN_MARKDOWN]]
        stem = re.sub(r"[^a-z0-9]+", "-", name).strip("-")[:60] or "figure"
        self._names[stem] += 1
        copy = f"_{self._names[stem]}" if self._names[stem] > 1 else ""
        path = f"{folder.FIGURES}/{stem}{copy}.svg"
        self.files[path] = side_by_side(images)
        return path


def _with_kinds(items: Sequence[Item], details: bool) -> list[tuple[str, Item]]:
    kept = (unwrapped(item) for item in items if details or not isinstance(item, Detail))
    return [(type(item).__name__, item) for item in kept if not isinstance(item, Headline)]


def _html(value: object) -> object:
    if isinstance(value, Markup) or not isinstance(value, str):
        return value

    def as_code(piece: str) -> Markup:
        start = '<code class="word">' if _SHORT_WORD.fullmatch(piece) else "<code>"
        return Markup(start) + piece + Markup("</code>")

    return Markup().join(as_code(piece) if is_code else piece for piece, is_code in pieces(value))


def _markdown(value: object) -> str:
    if isinstance(value, Markup):
        return str(value)

    def escaped(piece: str, is_code: bool) -> str:
        if is_code and _SAFE_AS_CODE.fullmatch(piece):
            return f"`{piece}`"
        return _MARKUP.sub(r"\\\g<0>", piece.translate(_ENTITIES))

    text = "".join(itertools.starmap(escaped, pieces(str(value).strip(" "))))
    return _LIST_NUMBER.sub(r"\1\\\2", text.strip())


def _template(name: str, finalize: Callable[[object], object]) -> jinja2.Template:
    """Each escapes every value that it prints, so that none can be forgotten."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "templates"),
        autoescape=name.endswith(".html"),
        finalize=finalize,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"plain": plain, "with_kinds": _with_kinds}
    return environment.get_template(f"{name}.jinja")


def _asset(name: str) -> Markup:
    return Markup(resources.files(__package__).joinpath("templates", name).read_text("utf-8"))


def render(document: Document, evidence: Evidence) -> dict[str, bytes]:
    figures, script = _Figures(evidence), _asset("page.js")
    page = _template("index.html", _html).render(
        document=document,
        figures=figures,
        evidence=evidence,
        css=_asset("page.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        colours=[
            (colours.variable(light), light, dark) for light, dark in colours.IN_THE_DARK.items()
        ],
    )
    markdown = _template("README.md", _markdown).render(document=document, figures=figures)
    return {"index.html": page.encode(), "README.md": markdown.encode(), **figures.files}
