"""Plots of balance and of weights. `fit` is any fitted estimator of ours, or an `Effect`."""

from collections.abc import Hashable
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd

from ..errors import unknown_name
from .style import COLOURS, DASHES, GREY, MARKERS, axes, label_rows, legend, plain, rows_that_fit


def love_plot(fit: Any, ax: Any = None, threshold: float = 0.1, most: int = 100) -> Any:
    """Plot each covariate's absolute SMD before and after weighting, worst first.

    Parameters
    ----------
    fit
        A fitted estimator, an `Effect` or a balance table. For a dose, the plot is of correlations.
    ax
        The matplotlib Axes to draw on. By default, those of a new figure.
    threshold
        Where to draw a reference line.
    most
        With more rows than this, or than `ax` has room for, the plot keeps the worst and says so.

    Returns
    -------
    Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import numpy as np
    >>> from dowhy_balancing import BalancingWeights
    >>> from dowhy_balancing.plots import love_plot
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(400, 3))
    >>> t = (X[:, 0] + rng.logistic(size=400) > 0).astype(int)
    >>> fit = BalancingWeights("entropy").fit(X, t)
    >>> love_plot(fit).get_xlabel()
    'Absolute standardised mean difference'
    """
    table = fit if isinstance(fit, pd.DataFrame) else fit.balance_table()
    measure = "smd" if "smd_before" in table else "corr"
    gaps = table[[name for name in table if name.startswith(f"{measure}_")]].abs()
    shown = gaps.iloc[np.argsort(-gaps.max(axis=1).to_numpy(), kind="stable")[: rows_that_fit(ax, most)]]
    ax, rows = axes(ax, len(shown)), np.arange(len(shown))
    handles = [
        ax.scatter(shown.iloc[:, 0], rows, 22, facecolors="white", edgecolors=GREY, zorder=3, clip_on=False)
    ]
    for name, colour, marker in zip(shown.columns[1:], cycle(COLOURS), cycle(MARKERS)):
        handles.append(ax.scatter(shown[name], rows, 22, colour, marker=marker, zorder=4, clip_on=False))
    ax.axvline(threshold, color=GREY, linestyle="--", linewidth=0.8)
    label_rows(ax, shown.index)
    ax.set_xlim(left=0)
    note = f" (worst {len(shown)} of {len(gaps):,})" if len(shown) < len(gaps) else ""
    ax.set_xlabel(
        (
            "Absolute standardised mean difference"
            if measure == "smd"
            else "Absolute correlation with the dose"
        )
        + note
    )
    legend(ax, handles, (name.removeprefix(f"{measure}_") for name in shown))
    return ax


def weight_plot(fit: Any, ax: Any = None) -> Any:
    """Plot a histogram of the weights in each reweighted arm, with counts on a log scale.

    Parameters
    ----------
    fit
        A fitted estimator, or an `Effect`.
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
    >>> from dowhy_balancing.plots import weight_plot
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(400, 3))
    >>> t = (X[:, 0] + rng.logistic(size=400) > 0).astype(int)
    >>> fit = BalancingWeights("entropy").fit(X, t)
    >>> weight_plot(fit).get_xlabel()
    'Weight'
    """
    weighting, ax = fit._single(), axes(ax)
    arms = weighting.reweighted
    edges = np.histogram_bin_edges(np.concatenate([weighting.weights[arm.rows] for arm in arms]).round(9), 50)
    handles = [
        ax.stairs(
            np.histogram(weighting.weights[arm.rows].round(9), edges)[0],
            edges,
            color=colour,
            linestyle=dash,
            linewidth=1.5,
        )
        for arm, colour, dash in zip(arms, cycle(COLOURS), cycle(DASHES))
    ]
    ax.set(yscale="log", ylim=(0.7, None), xlabel="Weight", ylabel="Rows")
    legend(ax, handles, (weighting.sample.describe(arm.arm) for arm in arms))
    return ax


def distribution_plot(fit: Any, covariate: Hashable | None = None, ax: Any = None) -> Any:
    """Plot one covariate in each arm, dotted or hollow before weighting and solid after.

    Parameters
    ----------
    fit
        A fitted estimator, or an `Effect`. A dose is split at its median.
    covariate
        Its name. By default, the one that was furthest out of balance.
    ax
        The matplotlib Axes to draw on. By default, those of a new figure.

    Returns
    -------
    Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> from dowhy_balancing import BalancingWeights
    >>> from dowhy_balancing.plots import distribution_plot
    >>> rng = np.random.default_rng(0)
    >>> X = pd.DataFrame({"age": rng.normal(40, 10, 400), "income": rng.normal(size=400)})
    >>> t = (X["income"] + rng.logistic(size=400) > 0).astype(int)
    >>> distribution_plot(BalancingWeights("entropy").fit(X, t), "age").get_xlabel()
    'age'
    """
    weighting = fit._single()
    sample, covariates = weighting.sample, weighting.sample.covariates
    if not weighting.arms[0].is_normalised or not covariates.width:
        raise ValueError("A distribution plot needs covariates, and weights of one sign.")
    if covariate is None:
        covariate = covariates.sources[np.abs(weighting.gaps(weighted=False)).argmax()]
    if covariate not in covariates.sources:
        raise ValueError(unknown_name("covariate", covariate, dict.fromkeys(covariates.sources)))
    values, doses = covariates.observed(covariate), sample.treatment.doses
    if isinstance(values.dtype, pd.CategoricalDtype):
        values = covariates.decoded()[covariate]  # Its gaps are a level.
    if doses is None:
        groups = {
            sample.treatment.describe(arm.arm): sample.treatment.arms[arm.arm] for arm in weighting.arms
        }
    else:
        high = doses > np.median(doses) if np.median(doses) < doses.max() else doses == doses.max()
        groups = {"high dose": np.flatnonzero(high), "low dose": np.flatnonzero(~high)}

    discrete = isinstance(values.dtype, pd.CategoricalDtype) or values.nunique() <= 2
    levels = values.value_counts().index[: rows_that_fit(ax, 40)] if discrete else None
    ax, handles, labels = axes(ax, None if levels is None else len(levels)), [], []
    for (name, rows), colour, marker in zip(groups.items(), cycle(COLOURS), cycle(MARKERS)):
        for when, weights in (("before", sample.weights), ("after", weighting.weights)):
            shares = pd.Series(weights[rows]).groupby(values.to_numpy()[rows]).sum()
            shares /= shares.sum()
            if levels is None:
                steps = shares.cumsum().iloc[np.unique(np.linspace(0, len(shares) - 1, 2000).astype(int))]
                handles += ax.step(
                    steps.index, steps, where="post", color=colour, linestyle=":" if when == "before" else "-"
                )
            else:
                face = "none" if when == "before" else colour
                handles.append(
                    ax.scatter(
                        shares.reindex(list(levels), fill_value=0),
                        range(len(levels)),
                        60 if when == "before" else 22,
                        facecolors=face,
                        edgecolors=colour,
                        marker=marker,
                    )
                )
            labels.append(f"{name}, {when}")
    if levels is None:
        ax.set_ylabel("Cumulative share")
        ax.set_xlabel(plain(covariate, 80), parse_math=False)
    else:
        label_rows(ax, levels)
        ax.set_xlabel(f"Share at each level of {plain(covariate)}", parse_math=False)
    legend(ax, handles, labels)
    return ax
