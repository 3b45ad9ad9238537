"""The local average treatment effect: a ratio of two effects of an instrument."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from .effect import Effect


@dataclass(frozen=True, repr=False, eq=False)
class ComplierEffect(Effect):
    """The interval inverts the test that y − θt is unmoved by the instrument (Anderson and Rubin).

    That keeps its coverage however weak the instrument is. `std_error` is the delta method's, and does not.
    """

    reduced_form: Effect = field(kw_only=True)
    first_stage: Effect = field(kw_only=True)

    @classmethod
    def of(cls, value: float, reduced_form: Effect, first_stage: Effect, title: str) -> "ComplierEffect":
        yy, yt, tt = _second_moments(reduced_form, first_stage)
        uncertainty = replace(
            reduced_form.uncertainty,
            influence=(reduced_form.influence - value * first_stage.influence) / first_stage.value,
            variance=max(yy - 2 * value * yt + value**2 * tt, 0.0) / first_stage.value**2,
            dof=min(reduced_form.dof, first_stage.dof),
            bias=0.0,
        )
        strength = f"F = {first_stage.value**2 / tt:,.1f}" if tt > 1e-20 else "exact"
        details = {"First stage": f"{first_stage.value:.3g} ({strength})", **reduced_form.details}
        details["Instrument"] = details.pop("Treatment")
        return cls(value, uncertainty, title, details, reduced_form=reduced_form, first_stage=first_stage)

    def _robustness(self) -> Any:
        raise ValueError("A complier effect is a ratio. Run this analysis on its `reduced_form` instead.")

    def balance_test(self, features: Any = None) -> Any:
        """Of the instrument's arms. The bias that it reports is the reduced form's."""
        return self.reduced_form.balance_test(features)

    def corrected_value(self, test: Any) -> float:
        return self.reduced_form.corrected_value(test) / self.first_stage.value

    @property
    def p_value(self) -> float:
        return self._tail(abs(self.reduced_form.value) / self.reduced_form.std_error * self.std_error, 0.0)

    def conf_set(self, level: float = 0.95) -> list[tuple[float, float]]:
        """The effects that the test accepts: an interval, two rays, or the whole line."""
        critical = self._critical(level) ** 2
        yy, yt, tt = _second_moments(self.reduced_form, self.first_stage)
        y, t = self.reduced_form.value, self.first_stage.value
        a, b, c = t * t - critical * tt, y * t - critical * yt, y * y - critical * yy
        if a <= 0 and (a == 0 or b * b <= a * c):
            return [(-np.inf, np.inf)]
        low, high = sorted(float((b + sign * np.sqrt(max(b * b - a * c, 0.0))) / a) for sign in (-1, 1))
        return [(low, high)] if a > 0 else [(-np.inf, low), (high, np.inf)]

    def conf_int(self, level: float = 0.95) -> tuple[float, float]:
        """The shortest interval that holds `conf_set`. It is unbounded when the instrument is too weak."""
        pieces = self.conf_set(level)
        return pieces[0][0], pieces[-1][1]


def _second_moments(one: Effect, other: Effect) -> tuple[float, float, float]:
    """Of the two estimates' errors, their biases included."""
    return (
        one.std_error**2,
        one.uncertainty.covariance(other.uncertainty) + one.bias * other.bias,
        other.std_error**2,
    )
