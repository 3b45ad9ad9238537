import numpy as np
import pytest
from sklearn.tree import DecisionTreeRegressor

from dowhy_balancing import BalancingWeights
from dowhy_balancing.estimands import DoseResponse


def test_the_steps_of_an_outcome_model_stay_out_of_a_dose_response_curve():
    rng = np.random.default_rng(0)
    X, t = rng.normal(size=(2000, 2)), rng.normal(size=2000)
    y = 3 * t + X[:, 0] + rng.normal(size=2000) / 10
    fit = BalancingWeights(target=DoseResponse([-0.3, 0.3])).fit(X, t)
    curve = fit.effect(y, outcome_model=DecisionTreeRegressor(max_depth=1)).to_frame()
    assert curve["estimate"].to_numpy() == pytest.approx(
        3 * curve.index.to_numpy() + X[:, 0].mean(), abs=0.05
    )
