import numpy as np
import pandas as pd
import pytest

from dowhy_balancing import BalanceError, BalancingWeights
from dowhy_balancing.estimands import TargetPopulation
from dowhy_balancing.features import KeepMoments, Means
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


@pytest.mark.parametrize(
    ("data", "method", "target", "arms", "estimate", "std_error"),
    [
        ("nhefs", "entropy", "ate", (1, 0), -0.1980015193, 0.6467116827),
        ("nhefs", "entropy", "ate", (2, 0), 0.08157855459, 0.6667767257),
        ("nhefs", "stable", "ate", (1, 0), 0.03160723071, None),
        ("nhefs", "stable", "ate", (2, 0), 0.4014833609, None),
        ("lalonde", "entropy", "ate", ("hispan", "black"), 348.1025683, 1098.046911),
        ("lalonde", "entropy", "ate", ("white", "black"), 451.8778777, 745.6040925),
        ("lalonde", "entropy", "att", ("hispan", "black"), 1777.348095, 1072.396393),
    ],
)
def test_three_arms(data, method, target, arms, estimate, std_error):
    X, _, y = getattr(datasets, data)()
    name = "exercise" if data == "nhefs" else "race"
    fit = BalancingWeights(method, target, *arms).fit(X.drop(columns=name), X[name])
    effect = fit.effect(y, variance="sandwich")
    assert effect.value == pytest.approx(estimate, rel=1e-6)
    assert std_error is None or effect.std_error == pytest.approx(std_error, rel=1e-6)
    np.testing.assert_allclose(fit.weights_.groupby(X[name], observed=True).mean(), 1)
    assert "3 arms" in effect.summary()


def test_two_arms_compared_in_the_population_of_a_third():
    X, _, y = datasets.lalonde()
    X, race = X.drop(columns="race"), X["race"]
    target = TargetPopulation(X[race == "hispan"])
    fit = BalancingWeights("entropy", target, "white", "black").fit(X, race)
    assert fit.effect(y).value == pytest.approx(1159.727351, rel=1e-6)


@pytest.mark.parametrize(
    ("data", "features", "estimate", "std_error", "size"),
    [
        ("nhefs", None, -0.08215861265, 0.01784737803, 1316.656281),
        ("nhefs", [Means(), KeepMoments()], -0.06858817821, 0.01562732183, 1162.061119),
        ("lalonde", None, 444.83793, 117.9151866, 566.3968242),
    ],
)
def test_continuous(data, features, estimate, std_error, size):
    X, _, y = getattr(datasets, data)()
    dose = datasets.nhefs_table()["smkintensity82_71"] if data == "nhefs" else X["educ"]
    X = X.drop(columns=["educ", "nodegree"], errors="ignore")
    fit = BalancingWeights("entropy", features=features, treatment_value=5, control_value=3).fit(X, dose)
    effect = fit.effect(y, variance="sandwich")
    assert effect.value == pytest.approx(2 * estimate, rel=1e-6)
    assert fit.weights_.sum() ** 2 / (fit.weights_**2).sum() == pytest.approx(size, rel=1e-6)
    assert effect.std_error == pytest.approx(2 * std_error, rel=1e-6)
    assert fit.balance_table()["corr_after"].abs().max() < 1e-8
    assert "continuous" in effect.summary()
