"""EconML's summaries put names into HTML as they are. These keep them as text."""

import copy
from functools import partial
from html import escape
from typing import Any

from econml.inference._inference import InferenceResults, PopulationSummaryResults
from econml.utilities import Summary


class _Summary(Summary):
    def as_html(self) -> str:
        safe = Summary()
        safe.tables, safe.extra_txt = copy.deepcopy(self.tables), self.extra_txt
        for cell in (
            cell for table in safe.tables for row in table for cell in row if isinstance(cell.data, str)
        ):
            cell.data = escape(cell.data)
        return safe.as_html()


class _PopulationSummary(PopulationSummaryResults):
    def _print(self, **options: Any) -> Any:
        return escaping(super()._print(**options))


def _summarised(summarise: Any, *arguments: Any, **options: Any) -> Any:
    return escaping(summarise(*arguments, **options))


def escaping(result: Any) -> Any:
    """`result`, which is changed in place."""
    if isinstance(result, InferenceResults):
        result.population_summary = partial(_summarised, partial(type(result).population_summary, result))
    elif isinstance(result, Summary | PopulationSummaryResults):
        result.__class__ = _Summary if isinstance(result, Summary) else _PopulationSummary
    return result
