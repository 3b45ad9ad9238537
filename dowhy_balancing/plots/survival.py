"""Survival curves, with their bands and the numbers at risk."""

from collections.abc import Hashable
from itertools import cycle
from typing import Any

import numpy as np

from .style import COLOURS, DASHES, arm_name, axes, legend, plain

#: A curve is drawn at so many times.
_RESOLUTION = 1000


def survival_plot(
    study: Any, cause: Hashable | None = None, ax: Any = None, level: float = 0.95, simultaneous: bool = False
) -> Any:
    """Plot each arm's survival or cumulative incidence, with its band and the numbers at risk.

    Parameters
    ----------
    study
        A `Survival`.
    cause, level, simultaneous
        As in `Survival.curves`. The bands are computed at its default times, and joined up between.
    ax
        A matplotlib Axes, or None for a new one.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import numpy as np
    >>> from dowhy_balancing import BalancingWeights
    >>> from dowhy_balancing.plots import survival_plot
    >>> rng = np.random.default_rng(0)
    >>> X, t = rng.normal(size=(300, 2)), rng.integers(2, size=300)
    >>> time = rng.exponential(1 + t)
    >>> study = BalancingWeights("entropy").fit(X, t).survival(time.clip(max=3), time < 3)
    >>> survival_plot(study).get_ylabel()
    'Survival, with 95% intervals'
    """
    ax, bands = axes(ax), study.curves(None, cause, level, simultaneous)
    end, arms = bands.index.get_level_values("time").max(), bands.index.unique("arm")
    ax.set(xlim=(0, end), xlabel="Time")
    ticks = [each for each in ax.get_xticks() if 0 <= each <= end]
    lines, counts = (study.curves(times, cause, None) for times in (np.linspace(0, end, _RESOLUTION), ticks))
    handles = []
    for place, (arm, colour, dash) in enumerate(zip(arms, cycle(COLOURS), cycle(DASHES))):
        line, band = lines.loc[arm, "estimate"], bands.loc[arm]
        handles += ax.step(line.index, line, where="post", color=colour, linestyle=dash)
        ends = (
            line + np.interp(line.index, band.index, band[side] - band["estimate"])
            for side in ("lower", "upper")
        )
        ax.fill_between(
            line.index,
            *(each.clip(0, 1) for each in ends),
            step="post",
            color=colour,
            alpha=0.15,
            linewidth=0,
        )
        row = -56 - 12 * place
        _below(ax, plain(arm_name(arm), 14), 0, (-22, row), color=colour, ha="right")
        for time, count in counts.loc[arm, "at_risk"].items():
            _below(ax, f"{count:,}", time, (0, row), color=colour, ha="center")
    _below(ax, "At risk", 0, (-22, -44), ha="right", weight="bold")
    what = "Survival" if cause is None else f"Incidence of cause {plain(cause, 20)}"
    ax.set_ylabel(
        f"{what}, with {100 * level:g}% {'bands' if simultaneous else 'intervals'}", parse_math=False
    )
    ax.set_ylim(0, 1.01 if cause is None else None)
    legend(ax, handles, map(arm_name, arms))
    return ax


def _below(ax: Any, text: str, time: float, offset: tuple[float, float], **style: Any) -> None:
    ax.annotate(
        text,
        (time, 0),
        offset,
        ("data", "axes fraction"),
        "offset points",
        annotation_clip=False,
        fontsize=8,
        parse_math=False,
        **style,
    )
