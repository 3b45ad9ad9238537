"""A report's sections as one HTML page. Every text is escaped, and every picture is inside it."""

import base64
import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

import pandas as pd

from ..inference.summary import Summary


@dataclass(frozen=True)
class Section:
    heading: str
    #: Each is a paragraph, a `Summary`, or one of the kinds below.
    parts: Sequence[Any]


@dataclass(frozen=True)
class Listing:
    """Text that keeps its lines."""

    text: str


@dataclass(frozen=True)
class Numbers:
    table: pd.DataFrame
    style: Callable[[float], str] = str
    #: With a caption, it stays folded until that is clicked.
    caption: str = ""
    names_rows: bool = False

    @property
    def html(self) -> str:
        with pd.option_context("display.max_colwidth", None):
            return self.table.to_html(
                float_format=self.style, na_rep="", border=0, index_names=self.names_rows, escape=True
            )


@dataclass(frozen=True)
class Picture:
    caption: str
    data: str


@dataclass(frozen=True)
class Figure:
    caption: str
    draw: Callable[..., Any]
    #: How many labelled rows it has, if it has any.
    rows: int = 0

    def drawn(self) -> Picture:
        """As pixels, which keep no exact value. It uses no pyplot, so no window opens."""
        from matplotlib import figure

        page, image = figure.Figure((7, max(3.6, 1.3 + 0.2 * self.rows)), layout="constrained"), io.BytesIO()
        self.draw(ax=page.subplots())
        page.savefig(image, format="png", dpi=160, bbox_inches="tight")
        return Picture(self.caption, base64.b64encode(image.getvalue()).decode())


def rendered(title: str, sections: Sequence[Section]) -> str:
    from jinja2 import Template

    def kind(part: Any) -> str:
        return "Summary" if isinstance(part, Summary) else type(part).__name__

    drawn = [
        Section(each.heading, [part.drawn() if isinstance(part, Figure) else part for part in each.parts])
        for each in sections
    ]
    text = files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    return Template(text, autoescape=True, trim_blocks=True).render(title=title, sections=drawn, kind=kind)
