"""Plots of estimates, and of how they move with a setting or an assumption."""

from typing import Any

import numpy as np
import pandas as pd

from ..inference.effects import Effects
from ..inference.omitted import OmittedVariable
from .style import COLOURS, GREY, axes, label_rows, legend, plain


def path_plot(path: pd.DataFrame, ax: Any = None) -> Any:
    """Plot effective sample size against the worst imbalance, along a path.

    Parameters
    ----------
    path
        The frame from `BalancingWeights.path`.
    ax
        The matplotlib Axes to draw on. By default, those of a new figure.

    Returns
    -------
    Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import numpy as np
    >>> from dowhy_balancing import BalancingWeights
    >>> from dowhy_balancing.plots import path_plot
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(400, 3))
    >>> t = (X[:, 0] + rng.logistic(size=400) > 0).astype(int)
    >>> path_plot(BalancingWeights("entropy").path(X, t, tolerances=10)).get_ylabel()
    'Effective sample size'
    """
    ax = axes(ax)
    moving = [name for name in ("ess_treated", "ess_control") if np.ptp(path[name]) > 1e-9] or ["ess_control"]
    handles = [
        ax.plot(path["max_smd"], path[name], dash, color=colour, marker=".", markersize=4)[0]
        for name, colour, dash in zip(moving, COLOURS, ("-", "--"), strict=False)
    ]
    ax.set(xlabel="Largest absolute SMD", ylabel="Effective sample size", xlim=(0, None), ylim=(0, None))
    legend(ax, handles, (name.removeprefix("ess_") for name in moving))
    return ax


def dose_response_plot(curve: Effects, ax: Any = None, level: float = 0.95) -> Any:
    """Plot a curve, with its pointwise intervals inside a band that covers all its doses at once.

    Parameters
    ----------
    curve
        The `Effects` from a fit whose target is a `DoseResponse`.
    ax
        The matplotlib Axes to draw on. By default, those of a new figure.
    level
        The coverage of the intervals and of the band.

    Returns
    -------
    Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import numpy as np
    >>> from dowhy_balancing import BalancingWeights
    >>> from dowhy_balancing.estimands import DoseResponse
    >>> from dowhy_balancing.plots import dose_response_plot
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(400, 3))
    >>> dose = 0.3 * X[:, 0] + rng.normal(size=400)
    >>> y = 2 * dose + X[:, 0] + rng.normal(size=400)
    >>> fit = BalancingWeights("regression", DoseResponse([-1, 0, 1])).fit(X, dose)
    >>> dose_response_plot(fit.effect(y, variance="sandwich")).get_xlabel()
    'Dose'
    """
    ax, frame = axes(ax), curve.to_frame(level).sort_index()
    bands = [
        ax.fill_between(each.index, each["lower"], each["upper"], color=COLOURS[0], alpha=alpha, linewidth=0)
        for each, alpha in ((frame, 0.25), (curve.to_frame(level, simultaneous=True).sort_index(), 0.12))
    ]
    legend(ax, bands, ["pointwise", "simultaneous"])
    ax.plot(frame.index, frame["estimate"], color=COLOURS[0], marker="o", markersize=4)
    ax.set(xlabel="Dose", ylabel=f"Mean outcome, with {100 * level:g}% intervals")
    return ax


def event_study_plot(study: Effects, ax: Any = None, level: float = 0.95) -> Any:
    """Plot an event study, with thick pointwise intervals and a thin band that covers them all at once.

    Parameters
    ----------
    study
        From `DifferenceInDifferences.event_study`.
    ax
        A matplotlib Axes, or None for a new one.
    level
        The coverage.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> from dowhy_balancing import DifferenceInDifferences
    >>> from dowhy_balancing.plots import event_study_plot
    >>> unit, year = np.divmod(np.arange(200), 4)
    >>> data = pd.DataFrame({"unit": unit, "year": 1 + year, "first": 3 * (unit % 2)})
    >>> data["y"] = np.sin(unit * year)
    >>> did = DifferenceInDifferences().fit(data, outcome="y", unit="unit", time="year", cohort="first")
    >>> event_study_plot(did.event_study()).get_xlabel()
    'Time since treatment began'
    """
    ax, frame = axes(ax), study.to_frame(level)
    colours = [GREY if time < 0 else COLOURS[0] for time in frame.index]
    bars = [
        ax.vlines(each.index, each["lower"], each["upper"], colours, linewidth=width)
        for each, width in ((frame, 3.0), (study.to_frame(level, simultaneous=True), 1.0))
    ]
    ax.scatter(frame.index, frame["estimate"], 30, "white", edgecolors=colours, zorder=3)
    ax.axhline(0.0, color=GREY, linewidth=0.8)
    ax.locator_params(axis="x", integer=True)
    ax.set(xlabel="Time since treatment began", ylabel=f"Difference, with {100 * level:g}% intervals")
    legend(ax, bars, ["pointwise", "simultaneous"])
    return ax


def subgroup_plot(effects: Effects, ax: Any = None, level: float = 0.95) -> Any:
    """Plot each subgroup's, or each outcome's, estimate and interval.

    Parameters
    ----------
    effects
        Any `Effects`. A label with no estimate is marked as such.
    ax
        The matplotlib Axes to draw on. By default, those of a new figure.
    level
        The coverage of each interval.

    Returns
    -------
    Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import numpy as np
    >>> from dowhy_balancing import BalancingWeights
    >>> from dowhy_balancing.plots import subgroup_plot
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(400, 3))
    >>> t = (X[:, 0] + rng.logistic(size=400) > 0).astype(int)
    >>> y = 2 * t + X[:, 0] + rng.normal(size=400)
    >>> fit = BalancingWeights("entropy").fit(X, t)
    >>> effects = fit.effect_by(y, np.where(X[:, 1] > 0, "high", "low"), variance="sandwich")
    >>> subgroup_plot(effects).get_xlabel()
    'Difference, with 95% interval'
    """
    from matplotlib.ticker import LogLocator, MaxNLocator

    frame = effects.to_frame(level)
    ax, rows = axes(ax, len(frame)), np.arange(len(frame))
    ax.hlines(rows, frame["lower"], frame["upper"], color=COLOURS[0])
    ax.scatter(frame["estimate"], rows, 22, COLOURS[0], zorder=3)
    if not all(each.is_level for each in effects.values()):
        ax.axvline(next(iter(effects.values())).null, color=GREY, linewidth=0.8)
    for row in rows[frame["estimate"].isna()]:
        ax.text(
            0.5,
            row,
            "no estimate",
            transform=ax.get_yaxis_transform(),
            color=GREY,
            fontsize=8,
            va="center",
            ha="center",
        )
    label_rows(ax, frame.index)
    ax.set_ylabel(plain(tuple(effects.names)), parse_math=False)
    if (
        effects.scale.endswith("ratio")
        and not effects.scale.startswith("log")
        and not (frame["lower"] <= 0).any()
    ):
        ax.set_xscale("log")
        low, high = ax.get_xlim()
        steps = (1, 1.25, 1.5, 2, 3, 5, 7.5) if high < 8 * low else (1, 2, 5) if high < 300 * low else (1,)
        ax.xaxis.set_major_locator(LogLocator(subs=steps) if high > 2 * low else MaxNLocator(6))
        ax.xaxis.set_major_formatter("{x:g}")
        ax.minorticks_off()
    ax.set_xlabel(f"{effects.scale.capitalize()}, with {100 * level:g}% interval")
    return ax


def sweep_plot(sweep: pd.DataFrame, ax: Any = None) -> Any:
    """Plot a score's estimate within its bias bound, and its overlap divergence on the right.

    Parameters
    ----------
    sweep
        The frame from `DeconfoundingScore.sweep`.
    ax
        The matplotlib Axes to draw on. By default, those of a new figure.

    Returns
    -------
    Axes
        The left-hand axes, which hold the estimate.

    Examples
    --------
    >>> import numpy as np
    >>> from dowhy_balancing import DeconfoundingScore
    >>> from dowhy_balancing.plots import sweep_plot
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(400, 3))
    >>> t = (X[:, 0] + rng.logistic(size=400) > 0).astype(int)
    >>> y = 2 * t + X[:, 0] + rng.normal(size=400)
    >>> score = DeconfoundingScore().fit(X, t, y)
    >>> sweep_plot(score.sweep([-1, 0, 1])).get_ylabel()
    'Estimate'
    """
    ax = axes(ax)
    position, estimate, bound = sweep["position"], sweep["estimate"], sweep["bias_bound"]
    band = ax.fill_between(
        position, estimate - bound, estimate + bound, color=COLOURS[0], alpha=0.2, linewidth=0
    )
    (line,) = ax.plot(position, estimate, color=COLOURS[0], marker=".")
    right = ax.twinx()
    (divergence,) = right.plot(position, sweep["divergence"], "--", color=COLOURS[1])
    right.set_ylabel("Overlap divergence")
    right.spines["top"].set_visible(False)
    ax.set(xlabel="Position, from prognostic (−1) to balancing (1)", ylabel="Estimate")
    legend(ax, [line, band, divergence], ["estimate", "bias bound", "divergence"])
    return ax


def sensitivity_plot(analysis: OmittedVariable, ax: Any = None) -> Any:
    """Plot contours of the bound nearest the null, over a confounder's strength.

    Parameters
    ----------
    analysis
        The result of `Effect.omitted_variable`. Its benchmarks are marked.
    ax
        The matplotlib Axes to draw on. By default, those of a new figure.

    Returns
    -------
    Axes
        The axes that were drawn on.

    References
    ----------
    Cinelli and Hazlett (2020).

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.linear_model import LinearRegression
    >>> from dowhy_balancing import BalancingWeights
    >>> from dowhy_balancing.plots import sensitivity_plot
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(400, 3))
    >>> t = (X[:, 0] + rng.logistic(size=400) > 0).astype(int)
    >>> y = 2 * t + X[:, 0] + rng.normal(size=400)
    >>> fit = BalancingWeights("entropy").fit(X, t)
    >>> effect = fit.effect(y, LinearRegression(), variance="sandwich")
    >>> sensitivity_plot(effect.omitted_variable()).get_title(loc="left")
    'Lower bound on the effect'
    """
    ax, found, marks = axes(ax), analysis.sensitivity, analysis.benchmarks
    reach = min(0.95, 1.3 * max(0.05, analysis.robustness_value, *marks["cf_y"], *marks["cf_d"]))
    grid = np.linspace(0, reach, 60)
    towards = 1.0 if found.value < analysis.null else -1.0
    bound = np.array([[found.value + towards * found.bias(y, d, analysis.rho) for d in grid] for y in grid])
    if np.ptp(bound) > 0:
        ax.clabel(
            ax.contour(grid, grid, bound, 8, colors=GREY, linewidths=0.8, linestyles="solid"),
            fmt="%.3g",
            fontsize=8,
        )
    if bound.min() < analysis.null < bound.max():
        ax.clabel(
            ax.contour(grid, grid, bound, [analysis.null], colors=COLOURS[1], linestyles="dashed"),
            fmt="%.3g",
            fontsize=8,
        )
    ax.scatter(marks["cf_d"], marks["cf_y"], 28, COLOURS[0], marker="D", zorder=3, clip_on=False)
    # Benchmarks crowd the corner, so their names are fanned out.
    for rank, (name, row) in enumerate(marks.sort_values("cf_y").iterrows()):
        line = {"arrowstyle": "-", "color": COLOURS[0], "linewidth": 0.6}
        box = {"facecolor": "white", "edgecolor": "none", "pad": 1}
        ax.annotate(
            plain(name, 30),
            (row["cf_d"], row["cf_y"]),
            (25, 14 + 13 * rank),
            textcoords="offset points",
            arrowprops=line,
            bbox=box,
            fontsize=8,
            parse_math=False,
        )
    ax.set(
        xlabel="cf_d: strength with the treatment",
        ylabel="cf_y: strength with the outcome",
        xlim=(0, reach),
        ylim=(0, reach),
    )
    ax.set_title(f"{'Upper' if towards > 0 else 'Lower'} bound on the effect", fontsize=10, loc="left")
    return ax
