"""Table 1: each arm's characteristics before and after weighting, as text for a paper."""

import re
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._types import Array
from ..data import TreatedSample
from ..data.columns import Categorical, Column, is_two_valued
from ..data.covariates import Covariates
from ..errors import check_names
from ..solver.concentration import effective_size
from ..weighting.weighting import Weighting

_BEFORE, _AFTER = "Before weighting", "After weighting"


class TextFrame(pd.DataFrame):
    """A frame whose exports read no cell or name as markup or as a formula."""

    @property
    def _constructor(self) -> type:
        return TextFrame

    def to_latex(self, buf: Any = None, *, encoding: str = "utf-8", **options: Any) -> str | None:
        defaults = {"escape": True, "multirow": False, "multicolumn_format": "c"}
        # After a row's end, LaTeX would read a bracket or a star as an option.
        text = re.sub(r"(?m)^([\[*])", r"{\1}", super().to_latex(**defaults | options))
        if buf is None:
            return text
        with nullcontext(buf) if hasattr(buf, "write") else open(buf, "w", encoding=encoding) as file:
            file.write(text)
        return None

    def to_excel(self, excel_writer: Any, sheet_name: str = "Table 1", **options: Any) -> None:
        if not isinstance(excel_writer, pd.ExcelWriter):
            with pd.ExcelWriter(excel_writer, options.pop("engine", None) or "openpyxl") as writer:
                return self.to_excel(writer, sheet_name, **options)
        if excel_writer.engine != "openpyxl":
            raise ValueError(
                'Use engine="openpyxl", with which a name such as "=x" is kept from being a formula.'
            )
        book = excel_writer.sheets
        formulas = {
            cell.coordinate for row in book.get(sheet_name, ()) for cell in row if cell.data_type == "f"
        }
        super().to_excel(excel_writer, sheet_name=sheet_name, **options)
        for row in excel_writer.sheets[sheet_name]:
            for cell in row:
                if cell.data_type in "fe" and cell.coordinate not in formulas:
                    cell.data_type = "s"
        return None

    def _repr_html_(self) -> str:
        return f'<div class="tex2jax_ignore mathjax_ignore">{self.to_html()}</div>'


@dataclass(frozen=True)
class _Group:
    """One column of the table."""

    covariates: Covariates
    rows: Array
    #: They add up to the number of rows.
    weights: Array

    def count(self, chosen: Array, among: Array | None = None) -> str:
        count, total = self.weights @ chosen, len(self.rows) if among is None else self.weights @ among
        decimals = 0 if np.ptp(self.weights) < 1e-9 else 1
        return f"{count:,.{decimals}f} ({100 * count / total:.1f}%)" if total > 0 else ""

    def centre(self, values: Array, by_median: bool, decimals: int) -> str:
        seen = ~np.isnan(values) & (self.weights != 0)
        if not self.weights[seen].sum() > 0:
            return ""
        values, shares = values[seen], self.weights[seen] / self.weights[seen].sum()
        if by_median:
            return "{1:,.{d}f} [{0:,.{d}f}, {2:,.{d}f}]".format(*_quartiles(values, shares), d=decimals)
        mean = shares @ values
        variance = shares @ (values - mean) ** 2 / max(1 - shares @ shares, 1e-12)
        return f"{mean:,.{decimals}f} ({np.sqrt(max(variance, 0.0)):,.{decimals}f})"


def _quartiles(values: Array, shares: Array) -> Array:
    """Where a quarter is reached exactly, midway to the next value (Hyndman and Fan's, 1996, second kind)."""
    order = np.argsort(values)
    reached, quarters = np.maximum.accumulate(np.cumsum(shares[order])), np.array([0.25, 0.5, 0.75])
    return np.mean(
        [values[order[np.searchsorted(reached, quarters + slack)]] for slack in (-1e-10, 1e-10)], axis=0
    )


def table_one(
    weighting: Weighting, labels: Mapping[Hashable, str], median: Sequence[Hashable] | bool
) -> pd.DataFrame:
    covariates = weighting.sample.covariates
    if not weighting.arms[0].is_normalised:
        raise ValueError(
            f"The weights for the {weighting.estimand.name} have both signs, so they describe no population."
        )
    sources = dict.fromkeys(covariates.sources)
    median = (
        [median]
        if isinstance(median, str)
        else list(sources) * median
        if isinstance(median, bool)
        else list(median)
    )
    check_names("covariate", median, sources)
    groups, measure = _groups(weighting, labels), "SMD" if weighting.measure == "SMD" else "Correlation"
    rows: list[tuple[tuple[str, str], list[str], int | None]] = [
        (("Rows", ""), [f"{len(each.rows):,}" for each in groups.values()], None),
        (
            ("Effective sample", ""),
            [f"{effective_size(each.weights):,.1f}" for each in groups.values()],
            None,
        ),
    ]
    if weighting.sample.responded is not None:
        counts = [
            each.rows[weighting.sample.responded[each.rows]] if key[0] != "Target" else None
            for key, each in groups.items()
        ]
        rows.insert(
            1, (("With an outcome", ""), ["" if each is None else f"{len(each):,}" for each in counts], None)
        )
    start, tables = 0, {id(each.covariates): each.covariates for each in groups.values()}
    for column in covariates.columns:
        whole = {key: each.observed(column.name) for key, each in tables.items()}
        whole = {
            key: np.asarray(each.cat.codes if isinstance(column, Categorical) else each)
            for key, each in whole.items()
        }
        cells = [(each, whole[id(each.covariates)][each.rows]) for each in groups.values()]
        name = str(labels.get(column.name, column.name))
        lines = _lines(column, np.concatenate(list(whole.values())), cells, column.name in median)
        rows += [((name, line), texts, start + at) for at, (line, texts) in enumerate(lines)]
        start += len(column.names)
    index, texts, places = zip(*rows, strict=True)
    table = dict(zip(groups, zip(*texts, strict=True), strict=True))
    for when in (_BEFORE, _AFTER):
        gaps = weighting.widest_gaps(weighted=when == _AFTER)
        table[when, measure] = tuple("" if at is None else f"{gaps[at]:.3f}" for at in places)
    order = sorted(table, key=lambda key: (key[0] != _BEFORE, key[0] != _AFTER))
    return TextFrame({key: table[key] for key in order}, pd.MultiIndex.from_tuples(index))


def arm_label(sample: TreatedSample, arm: int, labels: Mapping[Hashable, str]) -> str:
    name, value = sample.describe(arm), sample.treatment.labels[arm]
    return str(labels.get(value, labels.get(name, value if name[0] in "'\"" else name)))


def _groups(weighting: Weighting, labels: Mapping[Hashable, str]) -> dict[tuple[str, str], _Group]:
    sample, groups = weighting.sample, {}
    arms = sorted(arm.arm or 0 for arm in weighting.arms)
    names = [arm_label(sample, at, labels) for at in arms]
    if len({*names, "SMD"}) <= len(names):
        raise ValueError("Each arm needs a label of its own, other than 'SMD'.")
    for key in labels.keys() & set(sample.treatment.labels) & set(sample.covariates.sources):
        raise ValueError(
            f"In labels, {key!r} is both a covariate and an arm. Rename the covariate, and fit again."
        )
    for when, weights in ((_BEFORE, sample.weights), (_AFTER, weighting.weights)):
        for name, rows in zip(names, (sample.arms[at] for at in arms), strict=True):
            groups[when, name] = _Group(sample.covariates, rows, weights[rows] / weights[rows].mean())
    targets = {arm_label(sample, arm.arm or 0, labels): arm.population for arm in weighting.arms}
    if weighting.has_other_target or not weighting.compares:
        for name, each in ({"": weighting.arms[0].population} if weighting.compares else targets).items():
            held = each.shares > 0
            groups["Target", name] = _Group(each.covariates, each.rows[held], each.shares[held] * held.sum())
    return groups


def _lines(
    column: Column, whole: Array, cells: list[tuple[_Group, Array]], by_median: bool
) -> Iterator[tuple[str, list[str]]]:
    """One for each of the column's names, in their order."""
    if isinstance(column, Categorical):
        for code, level in [*enumerate(column.levels), *[(-1, "missing")] * column.has_gaps]:
            yield f"{level}, n (%)", [group.count(values == code) for group, values in cells]
        return
    seen = whole[~np.isnan(whole)]
    if is_two_valued(seen) and np.ptp(seen):
        line = "n (%)" if (seen.min(), seen.max()) == (0, 1) else f"{seen.max():g}, n (%)"
        yield line, [group.count(values == seen.max(), ~np.isnan(values)) for group, values in cells]
    else:
        decimals = int(np.clip(2 - np.floor(np.log10(seen.std() or 1.0)), 0, 12))  # Three digits of the SD.
        line = "median [IQR]" if by_median else "mean (SD)"
        yield line, [group.centre(values, by_median, decimals) for group, values in cells]
    if column.has_gaps:
        yield "missing, n (%)", [group.count(np.isnan(values)) for group, values in cells]
