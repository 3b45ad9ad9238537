"""A titled list of facts, for a terminal or a notebook."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from html import escape


class Summary(str):
    """Text that shows without quotes at a prompt, and as a table in a notebook."""

    heading: str
    lines: Mapping[str, str]

    @classmethod
    def of(cls, heading: str, lines: Mapping[str, str]) -> "Summary":
        width = max(map(len, lines))
        summary = cls("\n".join([heading, *(f"  {label:<{width}}  {text}" for label, text in lines.items())]))
        summary.heading, summary.lines = heading, lines
        return summary

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        left = 'style="text-align: left"'
        rows = "".join(
            f"<tr><th {left}>{escape(k)}</th><td {left}>{escape(v)}</td></tr>" for k, v in self.lines.items()
        )
        # The classes keep MathJax from reading a name with dollar signs as a formula.
        return (
            '<table class="tex2jax_ignore mathjax_ignore"><caption '
            f"{left}>{escape(self.heading)}</caption>{rows}</table>"
        )


class Report(ABC):
    """A result that prints as its summary."""

    @abstractmethod
    def summary(self) -> Summary:
        """The result as text."""

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()
