"""The do-sampler behind ``df.causal.do(..., method="balancing")``."""

from typing import Any

import numpy as np
import pandas as pd
from dowhy.do_sampler import DoSampler

from ..errors import check_names
from ..estimands import TreatmentMean
from ..weights import BalancingWeights


class BalancingSampler(DoSampler):
    """Draws as many rows as there are, with replacement and in proportion to their balancing weights.

    `params` takes `random_state` and the keywords of `BalancingWeights`.
    """

    def __init__(self, *arguments: Any, params: dict[str, Any] | None = None, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self.options = dict(params or {})
        check_names("keyword in params", self.options, [*BalancingWeights().get_params(), "random_state"])
        self.rng = np.random.default_rng(self.options.pop("random_state", None))
        if len(self._treatment_names) != 1:
            raise ValueError(f"This sampler takes one treatment, not {self._treatment_names}.")

    def do_sample(self, x: dict[str, Any]) -> pd.DataFrame:
        data, (name,) = self._data, self._treatment_names
        options = self.options
        if not self.keep_original_treatment:
            options = {**options, "target": TreatmentMean(x[name])}
        elif data[name].nunique() <= 10:
            arms = data[name].dropna().unique()
            if not {"treatment_value", "control_value"} & options.keys():
                options = {"treatment_value": arms[-1], "control_value": arms[0], **options}
        covariates = [each for each in data.columns if each in self._target_estimand.get_adjustment_set()]
        weights = np.asarray(BalancingWeights(**options).fit(data[covariates], data[name]).weights_)
        if (weights < 0).any():
            raise ValueError(
                "Rows cannot be drawn with negative weights, which this method or a single dose gives. For a "
                "dose, use model.do, or pass the treatment's name alone to keep each row's own dose."
            )
        rows = self.rng.choice(len(data), size=len(data), p=weights / weights.sum())
        return data.iloc[rows].reset_index(drop=True)
