"""The report of an omitted-variable analysis."""

from dataclasses import dataclass

import pandas as pd

from .sensitivity import Sensitivity
from .summary import Report, Summary


@dataclass(frozen=True, repr=False)
class OmittedVariable(Report):
    """Bounds on the effect under a confounder of the strength `cf_y`, `cf_d` and `rho`."""

    sensitivity: Sensitivity
    cf_y: float
    cf_d: float
    rho: float
    level: float
    null: float
    #: For each benchmark, the strength of those covariates, and the bounds under a confounder as strong.
    benchmarks: pd.DataFrame

    @property
    def bounds(self) -> tuple[float, float]:
        return self.sensitivity.bounds(self.cf_y, self.cf_d, self.rho)

    @property
    def confidence_bounds(self) -> tuple[float, float]:
        """Each end holds with probability `level`."""
        return self.sensitivity.bounds(self.cf_y, self.cf_d, self.rho, self.level)

    @property
    def robustness_value(self) -> float:
        """The least cf_y = cf_d at which `bounds` reach the null."""
        return self.sensitivity.robustness_value(self.null, self.rho)

    @property
    def robustness_value_at_level(self) -> float:
        """The least at which `confidence_bounds` do."""
        return self.sensitivity.robustness_value(self.null, self.rho, self.level)

    def to_frame(self) -> pd.DataFrame:
        stated = {
            "cf_y": self.cf_y,
            "cf_d": self.cf_d,
            "rho": self.rho,
            "lower": self.bounds[0],
            "upper": self.bounds[1],
        }
        return pd.DataFrame.from_dict(
            {"stated confounder": stated, **self.benchmarks.to_dict("index")}, "index"
        )

    def summary(self) -> Summary:
        at_level = self.robustness_value_at_level
        level = f"{100 * self.level:g}%"
        lines = {
            "Estimate": f"{self.sensitivity.value:.4g}",
            "Confounder": f"cf_y = {self.cf_y:g}, cf_d = {self.cf_d:g}, rho = {self.rho:g}",
            "Bounds": "{:.4g} to {:.4g}".format(*self.bounds),
            f"{level} bounds": "{:.4g} to {:.4g}".format(*self.confidence_bounds),
            "Robustness value": f"{self.robustness_value:.1%} ({at_level:.1%} at {level})",
        }
        pattern = "cf_y = {cf_y:.2g}, cf_d = {cf_d:.2g}: {lower:.4g} to {upper:.4g}"
        for name, row in self.benchmarks.iterrows():
            lines[f"As strong as {name}"] = pattern.format(**row)
        return Summary.of("Sensitivity to an omitted confounder", lines)
