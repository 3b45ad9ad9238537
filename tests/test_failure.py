import pickle

import numpy as np
import pytest
from sklearn.exceptions import NotFittedError

from dowhy_balancing import BalanceError, BalancingWeights
from tests import datasets


def refusal(X, t, **options):
    with pytest.raises(BalanceError) as caught:
        BalancingWeights(**options).fit(X, t)
    return caught.value


@pytest.mark.parametrize("method", ["auto", "entropy", "stable", "calibrated"])
def test_the_ate_on_nsw_names_the_covariates_and_the_way_out(method):
    error = refusal(*datasets.nsw_cps()[:2], method=method)
    assert {"black", "age"} <= set(error.covariates)
    assert "black" in str(error)
    assert 'The ATT can be estimated: use target="att"' in str(error)
    assert "ATC" not in str(error)


@pytest.mark.parametrize("target", ["ate", "atc"])
@pytest.mark.parametrize("method", ["entropy", "stable", "calibrated"])
def test_the_attainable_tolerance_is_attainable_and_least(method, target):
    X, t, _ = datasets.nsw_cps()
    least = refusal(X, t, method=method, target=target).attainable_tolerance
    table = BalancingWeights(method, target, tolerance=least).fit(X, t).balance_table()
    assert table["smd_after"].abs().max() <= least + 1e-8
    refusal(X, t, method=method, target=target, tolerance=0.98 * least)


@pytest.mark.parametrize("method", ["auto", "entropy", "stable"])
def test_only_the_covariate_without_overlap_is_blamed(method):
    X, t, _ = datasets.simulated()
    X["dose"] = 5 * t + np.random.default_rng(1).random(len(t))
    error = refusal(X, t, method=method, target="att")
    assert error.covariates[0] == "dose"
    assert method == "auto" or error.covariates == ["dose"]
    assert "No other target" in str(error)


def test_a_level_in_one_arm_is_named_as_lack_of_overlap():
    X, t, _ = datasets.simulated()
    X.loc[X.index[t == 1][:30], "region"] = "islands"
    error = refusal(X, t, target="att")
    assert error.covariates[0] == "region"
    assert "no overlap on region_islands" in str(error)
    assert "The ATC can be estimated" in str(error)


def test_the_default_refuses_weights_on_a_handful_of_rows():
    rng = np.random.default_rng(0)
    x = np.r_[rng.normal(6, 0.3, 100), rng.normal(size=300), 5.7, 6.4]
    error = refusal(x, np.arange(len(x)) < 100, target="att")
    assert "effective size" in str(error)
    assert error.covariates == ["x0"]


def test_the_error_survives_pickling():
    error = refusal(*datasets.nsw_cps()[:2], method="entropy")
    copy = pickle.loads(pickle.dumps(error))
    assert (str(copy), copy.covariates, copy.attainable_tolerance) == (
        str(error),
        error.covariates,
        error.attainable_tolerance,
    )


def test_a_failed_fit_leaves_no_earlier_weights():
    X, t, y = datasets.simulated()
    fit = BalancingWeights("entropy").fit(X, t)
    with pytest.raises(BalanceError):
        fit.fit(X.assign(copy=t), t)
    with pytest.raises(NotFittedError):
        fit.effect(y)
