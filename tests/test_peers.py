import numpy as np
import pandas as pd
import pytest

from dowhy_balancing import BalanceError, BalancingWeights
from tests import datasets
from tests.peer_figures import BINARY, CBPS, ENERGY


def tolerance_mapping(case, X, t):
    """The peer's bounds, restated as SMDs."""
    columns = pd.get_dummies(X).astype(float)
    binary = columns.nunique() == 2
    arms = [columns[t == arm] for arm in ((1,) if case.target == "att" else (0, 1))]
    ours = np.sqrt(sum(arm.var(ddof=0).where(binary, arm.var()) for arm in arms) / len(arms))
    if case.scale in ("ddof0", "ddof1"):
        # These peers bound each arm's distance from the target, where we bound that between the arms.
        theirs = (arms[0] if case.target == "att" else columns).std(ddof=int(case.scale[-1])) * len(arms)
    else:
        theirs = ours if case.scale == "smd" else ours.where(~binary, 1.0)
    mapping = (case.tolerance * theirs / ours).to_dict()
    if case.scale == "weightit":
        for name in X.select_dtypes(exclude="number"):
            mapping[f"{name}_{max(X[name].astype(str))}"] = np.inf
    return mapping


@pytest.mark.parametrize("case", BINARY + CBPS, ids=lambda case: "-".join(map(str, case[:3] + case[6:])))
def test_matches_the_peers(case):
    X, t, y = getattr(datasets, case.data)()
    tolerance = tolerance_mapping(case, X, t) if case.tolerance else None
    fit = BalancingWeights(case.method, case.target, tolerance=tolerance)
    fit.fit(X, t, sample_weight=datasets.survey_weights(X) if case.surveyed else None)
    effect = fit.effect(y, variance="sandwich")

    controls = fit.weights_[t == 0]
    assert effect.value == pytest.approx(case.estimate, rel=1e-6)
    assert controls.sum() ** 2 / (controls**2).sum() == pytest.approx(case.control_size, rel=1e-6)
    if case.std_error:
        assert effect.std_error == pytest.approx(case.std_error, rel=1e-6)


@pytest.mark.parametrize(
    ("method", "target"), [("entropy", "ate"), ("entropy", "atc"), ("calibrated", "ate")]
)
def test_what_the_peers_cannot_solve_is_refused(method, target):
    X, t, _ = datasets.nsw_cps()
    with pytest.raises(BalanceError, match="The ATT can be estimated"):
        BalancingWeights(method, target).fit(X, t)


@pytest.mark.parametrize(("case", "tolerance"), ENERGY)
def test_energy_matches_weightit(case, tolerance):
    X, t, y = getattr(datasets, case.data)()
    fit = BalancingWeights("energy", case.target, tolerance=tolerance).fit(X, t)
    effect, controls = fit.effect(y, variance="sandwich"), fit.weights_[t == 0]
    # WeightIt keeps every weight above 1e-8, and its own two solver settings differ by 1e-5 of this error.
    assert effect.value == pytest.approx(case.estimate, abs=1e-5 * effect.std_error)
    assert controls.sum() ** 2 / (controls**2).sum() == pytest.approx(case.control_size, rel=1e-5)
    if case.std_error:
        assert effect.std_error == pytest.approx(case.std_error, rel=1e-5)
