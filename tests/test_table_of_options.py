"""Every pairing of options gives a finite, consistent result that the option changed, or a refusal."""

from itertools import product

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression

from dowhy_balancing import BalancingWeights, Effects
from dowhy_balancing import estimands as e
from dowhy_balancing.methods import METHODS
from tests import datasets

X, T, Y = datasets.normal(n=240, p=2, strength=0.3)
RNG = np.random.default_rng(0)
Y = Y + X[:, 0] ** 2 / 2 + T * X[:, 1]
DOSE, THREE = X[:, 0] / 4 + RNG.normal(size=240), T + (RNG.random(240) < 0.4)
SURVEY, CLUSTERS, GROUPS = RNG.uniform(0.5, 2, 240), np.arange(240) // 4, np.arange(240) % 2
ESTIMANDS = {
    "ate": ("ate", T),
    "att": ("att", T),
    "ato": ("ato", T),
    "three arms": ("ate", THREE),
    "quantile": (e.QuantileEffect(0.4), T),
    "mean": (e.TreatmentMean(1), T),
    "policy": (e.PolicyValue(lambda X: np.sin(9 * X[:, 0]) > 0), T),
    "frame": (e.TargetPopulation(X[:60] * 0.8), T),
    "means": (e.TargetPopulation(means={"x0": 0.2}), T),
    "point": (e.EffectAt({"x0": 0.2}, 1.0), T),
    "slope": ("ate", DOSE),
    "derivative": (e.AverageDerivative(), DOSE),
}
#: The pairings of an estimand and a method that are refused. Every other must work.
REFUSED = {
    "ato": set(METHODS) - {"auto", "entropy", "calibrated", "cbps", "logistic"},
    **{name: {"cbps"} for name in ("three arms", "mean")},
    **{name: {"cbps", "logistic"} for name in ("policy", "frame", "means", "point")},
    **{
        name: {"calibrated", "cbps", "logistic", "lasso", "energy", "lipschitz"}
        for name in ("slope", "derivative")
    },
}
CELLS = list(
    product([False, True], ["auto", "sandwich", "bootstrap"], [False, True], [False, True], [False, True])
)


def numbers(result):
    found = []
    for effect in result.values() if isinstance(result, Effects) else [result]:
        low, high = effect.conf_int()
        assert np.isfinite([low, high]).all() and low < effect.value < high
        assert (effect.p_value < 0.05) != (low < 0 < high)
        found += [effect.value, effect.std_error]
    assert found
    return found


@pytest.mark.filterwarnings("ignore::dowhy_balancing.BalanceWarning")
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("estimand", ESTIMANDS)
def test_a_row_of_the_table(estimand, method):
    target, t = ESTIMANDS[estimand]
    if method in REFUSED.get(estimand, ()):
        with pytest.raises(ValueError, match=f"method='{method}' .* (not support|supports only)"):
            BalancingWeights(method, target).fit(X, t)
        return
    fits, found = [BalancingWeights(method, target).fit(X, t, each) for each in (None, SURVEY)], {}
    # The slow methods take the cells with at most two options changed.
    is_slow = method in ("lasso", "kernel", "energy", "lipschitz")
    for cell in CELLS:
        weighted, variance, clustered, modelled, grouped = cell
        if is_slow and sum([weighted, variance != "auto", clustered, modelled, grouped]) > 2:
            continue
        options = {"variance": variance, "draws": 3, "folds": 2, "cluster": CLUSTERS if clustered else None}
        options["outcome_model"] = LinearRegression() if modelled else None
        if grouped and estimand in ("frame", "means"):
            with pytest.raises(ValueError, match="not for a TargetPopulation"):
                fits[weighted].effect_by(Y, GROUPS, **options)
            continue
        found[cell] = numbers(
            fits[weighted].effect_by(Y, GROUPS, **options) if grouped else fits[weighted].effect(Y, **options)
        )
    # A model's correction may be too small to move a quantile to the next outcome. The sandwich still shows
    # it.
    distinct = [
        tuple(each)
        for cell, each in found.items()
        if not (estimand == "quantile" and cell[3] and cell[1] != "sandwich")
    ]
    assert len(set(distinct)) == len(distinct)  # No option was ignored.
    for (weighted, _, clustered, modelled, grouped), each in found.items():
        plain = found[weighted, "auto", clustered and modelled, modelled, grouped]
        assert each[::2] == pytest.approx(plain[::2])  # Only the folds let clusters move an estimate.
