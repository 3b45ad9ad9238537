"""Plots. Each takes a matplotlib Axes, or makes one, and returns it. None calls `show`."""

from .balance import distribution_plot, overlap_plot, weight_plot
from .estimates import (
    dose_response_plot,
    event_study_plot,
    path_plot,
    sensitivity_plot,
    subgroup_plot,
    sweep_plot,
)
from .love import love_plot
from .survival import survival_plot

__all__ = [
    "distribution_plot",
    "dose_response_plot",
    "event_study_plot",
    "love_plot",
    "overlap_plot",
    "path_plot",
    "sensitivity_plot",
    "subgroup_plot",
    "survival_plot",
    "sweep_plot",
    "weight_plot",
]
