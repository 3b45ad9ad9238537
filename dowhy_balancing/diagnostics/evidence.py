"""What a report holds: the sections that a result's weights and options give."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import pandas as pd

from .. import plots
from ..errors import listing
from ..estimation.options import Options
from ..inference.effect import Effect
from ..inference.effects import Effects
from ..inference.summary import Summary
from ..weighting.weighting import Weighting
from .diagnosed import Diagnosed
from .methods_text import methods_paragraph, versions
from .page import Figure, Listing, Numbers, Section, rendered
from .summaries import details, findings
from .table_one import arm_label

#: A report's balance tables and Love plots keep so many of the worst rows.
_MOST_ROWS = 40
_MEASURES = {"smd": "SMD", "corr": "Correlation", "ks": "KS", "variance_ratio": "Variance ratio"}
_WEIGHTS = {
    "rows": "Rows",
    "effective_size": "Effective sample",
    "largest_weight": "Largest weight",
    "share_of_top_1%": "Share of top 1%",
    "zero_or_negative": "Zero or negative",
}
#: The summary's lines that say who was studied.
_POPULATION = (
    "Treatment",
    "Instrument",
    "Mediators",
    "Units",
    "Controls",
    "Rows left out",
    "Left out",
    "No outcome",
    "Scope",
)


@dataclass(frozen=True)
class _Weights(Diagnosed):
    weighting: Weighting

    def _weighting(self) -> Weighting:
        self.weighting.sample.covariates.check_unchanged()
        return self.weighting


@dataclass(frozen=True, eq=False)
class Evidence:
    #: By stage, cohort or subgroup. One that stands alone has the label None.
    weightings: Mapping[Hashable, Weighting]
    options: Options
    #: The keys of what the methods paragraph says of the design.
    designs: tuple[str, ...] = ()
    #: How errors name the outcome and, beside an instrument, the treatment.
    outcome: str | None = None
    received: str | None = None
    #: By caption, functions that take `ax`.
    figures: Mapping[str, Callable[..., Any]] = field(default_factory=dict)

    @classmethod
    def of(cls, weighting: Weighting, options: Options, *designs: str) -> "Evidence":
        return cls({None: weighting}, options, designs)

    def beside(self, parts: Mapping[Hashable, Any]) -> "Evidence":
        """For several results together. Weights that they share appear once."""
        found = {
            id(weighting): (label if stage is None else f"{label}: {stage}", weighting)
            for label, each in parts.items()
            for stage, weighting in each.weightings.items()
        }
        weightings = dict(found.values()) if len(found) > 1 or len(parts) == 1 else self.weightings
        outcome = self.outcome if all(each.outcome == self.outcome for each in parts.values()) else None
        return replace(self, weightings=weightings, outcome=outcome, figures={})

    def page(
        self,
        result: Effect | Effects,
        refutations: Sequence[Any],
        labels: Mapping[Hashable, str],
        median: Any,
        title: str | None,
    ) -> str:
        fits = {label: _Weights(each) for label, each in self.weightings.items()}
        paragraph, references = methods_paragraph(list(self.weightings.values()), self.options, self.designs)
        sections = [
            Section("Question", [self._question(result)]),
            Section("Estimate", list(self._estimate(result, labels))),
            Section("Table 1", self._of_first(fits, partial(_table_one, labels, median))),
            Section("Overlap", [*self._of_first(fits, _overlap), *_warnings(fits)]),
            Section("Balance", _balance(fits, labels)),
            Section("Weights", _available(partial(_weights, fits, labels))),
            Section("Sensitivity", _available(partial(_sensitivity, result))),
            Section("Refutations", [Listing(str(each).strip()) for each in refutations]),
            Section("Methods", [paragraph, versions()]),
            Section("References", references),
        ]
        return rendered(title or result.title, [each for each in sections if each.parts])

    def _question(self, result: Effect | Effects) -> Summary:
        first = next(iter(self.weightings.values()))
        known = (
            result.details
            if isinstance(result, Effect)
            else details(first)
            if None in self.weightings
            else {}
        )
        lines = {"Estimand": result.title, "Scale": result.scale}
        if "calibration" not in self.designs and (
            named := first.sample.treatment.subject.partition("treatment ")[2]
        ):
            lines["Instrument column" if "instrument" in self.designs else "Treatment column"] = named
        if named := (self.received or "").partition("treatment ")[2]:
            lines["Treatment column"] = named
        if named := (self.outcome or "").partition("outcome ")[2]:
            lines["Outcome column"] = named
        if None in self.weightings:
            lines["Rows"] = f"{len(first.sample):,}"
        sources = {name: None for each in self.weightings.values() for name in each.sample.covariates.sources}
        lines |= {name: known[name] for name in _POPULATION if name in known}
        return Summary.of("", {**lines, "Covariates": listing(sources, 60) or "none"})

    def _estimate(self, result: Effect | Effects, labels: Mapping[Hashable, str]) -> Iterator[Any]:
        if isinstance(result, Effect):
            summary = result.summary()
            yield Summary.of(
                "", {name: text for name, text in summary.lines.items() if name not in _POPULATION}
            )
            if "arms" in vars(result) or (result.source and result.source.has_arms and len(result.arms) > 1):
                yield _estimates(result.arms, labels)
        else:
            yield _estimates(result, labels)
            yield from (f"{label} has no estimate. {reason}" for label, reason in result.failures.items())
            plot = plots.dose_response_plot if result.names == ["dose"] else plots.subgroup_plot
            yield Figure("The estimates, with 95% intervals.", partial(plot, result), len(result.index))
        yield from (Figure(caption, draw) for caption, draw in self.figures.items())

    def _of_first(
        self, fits: Mapping[Hashable, _Weights], parts: Callable[[_Weights], list[Any]]
    ) -> list[Any]:
        """A section on the arms, for the first set of weights or the largest cohort."""
        label, fit = next(iter(fits.items()))
        if "differences" in self.designs:
            label, fit = max(fits.items(), key=lambda each: len(each[1].weighting.sample.arms[1]))
        if "calibration" in self.designs:
            return []
        return [f"For {label}."] * (label is not None) + _available(partial(parts, fit))


def _available(parts: Callable[[], list[Any]]) -> list[Any]:
    """Not every diagnostic exists for every estimand, or on Dask. The report then says why."""
    try:
        return [part.drawn() if isinstance(part, Figure) else part for part in parts()]
    except ValueError as error:
        return [f"Not available. {error}"]


def _estimates(effects: Effects, labels: Mapping[Hashable, str]) -> Numbers:
    table = effects.to_frame().drop(columns=["note", "scale"], errors="ignore").rename_axis(columns=None)
    names = {
        "estimate": effects.scale.capitalize(),
        "std_error": "Standard error",
        "lower": "95% from",
        "upper": "to",
        "p_value": "p-value",
        "events": "Events",
    }
    if all(each.is_level for each in effects.values()):
        table = table.drop(columns="p_value")
    is_by_arm = effects.names in (["arm"], ["treatment", "control"])
    return Numbers(
        table.rename(index=labels if is_by_arm else {}, columns=names),
        _four_digits,
        names_rows=effects.names != ["arm"],
    )


def _four_digits(number: float) -> str:
    return f"{number:,.0f}" if 1000 <= abs(number) < 1e15 else f"{number:.4g}"


def _table_one(labels: Mapping[Hashable, str], median: Any, fit: _Weights) -> list[Any]:
    weighting = fit.weighting
    if min(map(len, weighting.sample.arms)) < 2:
        raise ValueError("An arm has a single row, which the table would show.")
    between = (
        "between the two columns that are furthest apart"
        if weighting.compares
        else "of the arm that is furthest from its target"
    )
    return [
        Numbers(fit.table_one(labels, median)),
        "Counts are weighted, to add up to each arm's rows. A number's statistics are of its observed values."
        + f" The SMD is absolute, in SDs from before weighting, and is that {between}." * weighting.by_arm,
    ]


def _overlap(fit: _Weights) -> list[Any]:
    caption = (
        "The marks below show where each arm has rows. Where only one has, nothing supports the comparison."
    )
    return [Figure(caption, partial(plots.overlap_plot, fit))]


def _warnings(fits: Mapping[Hashable, _Weights]) -> list[Summary]:
    """For every set of weights."""
    found = {label: findings(fit.weighting, {}) for label, fit in fits.items()}
    return [
        Summary.of("" if label is None else f"For {label}", lines) for label, lines in found.items() if lines
    ]


def _stacked(tables: Mapping[Hashable, pd.DataFrame]) -> pd.DataFrame:
    if None in tables:
        return tables[None]
    table = pd.concat({str(label): each for label, each in tables.items()})
    table.attrs = next(iter(tables.values())).attrs
    return table


def _balance(fits: Mapping[Hashable, _Weights], labels: Mapping[Hashable, str]) -> list[Any]:
    table = _stacked({label: fit.balance_table() for label, fit in fits.items()})
    if table.empty:
        return []
    if not next(iter(fits.values())).weighting.arms[0].is_normalised:
        worst = table["smd_after"].abs().max()
        return [
            "Weights of both signs have no unweighted counterpart. The largest SMD from their target "
            f"is {worst:.2g}."
        ]
    names = {
        f"{measure}_{when}": f"{name}, {when}"
        for measure, name in _MEASURES.items()
        for when in ("before", "after")
        if f"{measure}_{when}" in table
    }
    sizes = (
        table[[name for name in names if name.endswith("after") and "ratio" not in name]].abs().max(axis=1)
    )
    worst = table.iloc[(-sizes.to_numpy()).argsort(kind="stable")[:_MOST_ROWS]]
    draw = partial(plots.love_plot, table, most=_MOST_ROWS, labels=labels)
    return [
        Figure(
            "The SMD compares means. The KS distance is the largest gap between two distribution functions.",
            draw,
            min(len(table), _MOST_ROWS),
        ),
        Numbers(
            worst[list(names)].rename(index=labels, columns=names).round(3) + 0.0,
            "{:.3f}".format,
            "The numbers, worst first",
        ),
    ]


def _weights(fits: Mapping[Hashable, _Weights], labels: Mapping[Hashable, str]) -> list[Any]:
    def by_arm(fit: _Weights) -> pd.DataFrame:
        sample = fit.weighting.sample
        names = {sample.describe(arm): arm_label(sample, arm, labels) for arm in range(len(sample.arms))}
        return fit.weights_summary().rename(index=names)

    table = _stacked({label: by_arm(fit) for label, fit in fits.items()})
    parts: list[Any] = [Numbers(table[list(_WEIGHTS)].rename(columns=_WEIGHTS), "{:,.2f}".format)]
    if None in fits and fits[None].weighting.reweighted:
        parts.append(Figure("The weights average one in each arm.", partial(plots.weight_plot, fits[None])))
    return parts


def _sensitivity(result: Effect | Effects) -> list[Any]:
    if not isinstance(result, Effect) or result.source is None:
        raise ValueError("The bounds and the E-value are for one comparison under one set of weights.")

    def bounds(effect: Effect) -> list[Any]:
        found = effect.omitted_variable()
        return [
            found.summary(),
            Figure(
                "How far a confounder of each strength could move the estimate.",
                partial(plots.sensitivity_plot, found),
            ),
        ]

    def e_values(effect: Effect) -> list[Any]:
        lines = {
            "For the estimate": f"{effect.e_value():.3g}",
            "For its 95% interval": f"{effect.e_value(0.95):.3g}",
        }
        return [
            Summary.of(
                "E-value: the risk ratio with both treatment and outcome that a confounder would need", lines
            )
        ]

    is_contrast = result._single().compares
    return [
        *_available(partial(bounds, result)),
        *(_available(partial(e_values, result)) if is_contrast else []),
    ]
