"""``estimate.interpret(method_name="love_plot")``, and the other plots and the report."""

from typing import Any, ClassVar

import pandas as pd
from dowhy.interpreters.visual_interpreter import VisualInterpreter

from .. import plots
from .answer import ours


class _Plot(VisualInterpreter):
    """Keywords go to the plot. DoWhy discards the Axes that is returned, so pass `ax` to keep hold of it."""

    PLOT: ClassVar[str]

    def __init__(self, instance: Any, **options: Any) -> None:
        super().__init__(ours(instance, self.PLOT))
        self.options = options

    def interpret(self, data: pd.DataFrame | None = None) -> Any:
        return getattr(plots, self.PLOT)(self.estimate.balancing, **self.options)


class LovePlot(_Plot):
    PLOT = "love_plot"


class WeightPlot(_Plot):
    PLOT = "weight_plot"


class DistributionPlot(_Plot):
    PLOT = "distribution_plot"


class BalancingReport(VisualInterpreter):
    """Writes the effect's `report`, which takes the keywords."""

    def __init__(self, instance: Any, path: Any = "analysis.html", **options: Any) -> None:
        super().__init__(ours(instance, "balancing_report"))
        self.path, self.options = path, options

    def interpret(self, data: pd.DataFrame | None = None) -> Any:
        return self.estimate.effect.report(self.path, **self.options)
