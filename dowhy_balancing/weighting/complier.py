"""The local average treatment effect, from weights that balance the arms of an instrument."""

from dataclasses import dataclass

from ..errors import DataError
from ..estimands import QuantileEffect
from ..inference.instrument import ComplierEffect
from .estimate import Estimate
from .report import of_whom
from .result import effect_of


@dataclass(frozen=True)
class ComplierEstimate:
    reduced_form: Estimate
    first_stage: Estimate

    def __post_init__(self) -> None:
        weighting, analysis = self.reduced_form.weighting, self.reduced_form.analysis
        if not weighting.compares_arms or isinstance(weighting.estimand, QuantileEffect):
            raise ValueError(f"A complier effect needs an average effect, not the {weighting.estimand.name}.")
        if analysis.scale != "difference" or analysis.variance == "bootstrap":
            raise ValueError(
                "A complier effect is a difference, and a bootstrap fails for a weak instrument. Leave out "
                'scale and variance="bootstrap".'
            )

    @property
    def value(self) -> float:
        if abs(self.first_stage.value) <= 1e-12 * abs(self.first_stage.outcome).max():
            raise DataError("The instrument does not move the treatment at all, so it identifies no effect.")
        return self.reduced_form.value / self.first_stage.value

    null = 0.0

    @property
    def unadjusted(self) -> float:
        return self.reduced_form.unadjusted / self.first_stage.unadjusted

    def effect(self) -> ComplierEffect:
        title = (
            f"Effect on compliers{of_whom(self.reduced_form.weighting)} by a balanced instrument "
            f"(method={self.reduced_form.weighting.recipe.name!r})"
        )
        return ComplierEffect.of(self.value, effect_of(self.reduced_form), effect_of(self.first_stage), title)
