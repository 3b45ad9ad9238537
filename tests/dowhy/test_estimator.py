import networkx as nx
import numpy as np
import pandas as pd
import pytest

from dowhy_balancing import BalanceError, BalancingWeights, DataError
from dowhy_balancing.estimation import estimate as estimates
from dowhy_balancing.weighting import fitting
from tests import datasets
from tests.dowhy.helpers import METHOD, modelled


def count_calls(monkeypatch, module, name):
    calls, original = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *args, **options: calls.append(1) or original(*args, **options))
    return calls


@pytest.mark.parametrize("target", ["ate", "att", "atc"])
def test_it_gives_the_cores_answer_and_inference_from_one_fit(target, monkeypatch):
    X, t, y = datasets.simulated()
    expected = BalancingWeights(target=target).fit(X, t).effect(y)
    model, estimand = modelled()
    fits = count_calls(monkeypatch, fitting, "checked")
    estimate = model.estimate_effect(
        estimand,
        METHOD,
        target_units=target,
        confidence_intervals=True,
        test_significance=True,
        evaluate_effect_strength=True,
    )
    assert estimate.value == estimate.effect.value == pytest.approx(expected.value)
    assert estimate.get_confidence_intervals() == pytest.approx(expected.conf_int(0.95))
    assert estimate.get_confidence_intervals(0.8) == pytest.approx(expected.conf_int(0.8))
    assert estimate.get_standard_error() == pytest.approx(expected.std_error)
    assert estimate.test_stat_significance()["p_value"] == pytest.approx(expected.p_value)
    assert estimate.effect_strength["fraction-effect"] == pytest.approx(
        expected.value / y.groupby(t).mean().diff()[1]
    )
    assert "95.0% confidence interval" in str(estimate)
    assert estimate.balancing.weights_.index.equals(X.index)
    assert len(fits) == 1


def test_inference_waits_until_it_is_asked_for(monkeypatch):
    model, estimand = modelled()
    calls = count_calls(monkeypatch, estimates, "errors_of")
    estimate = model.estimate_effect(estimand, METHOD, confidence_intervals=True)
    model.refute_estimate(estimand, estimate, "data_subset_refuter", num_simulations=3)
    str(estimate)
    assert len(calls) == 1


@pytest.mark.parametrize("nest", [None, "init_params", "fit_params"])
def test_options_reach_the_fit_and_its_refits(nest):
    X, t, y = datasets.simulated()
    survey = datasets.survey_weights(X)
    expected = BalancingWeights("stable", tolerance=0.05).fit(X, t, survey).effect(y, variance="sandwich")
    model, estimand = modelled(X.assign(survey=survey), t, y, common_causes=list(X))
    options = {"method": "stable", "tolerance": 0.05, "sample_weight": "survey", "variance": "sandwich"}
    estimate = model.estimate_effect(estimand, METHOD, method_params={nest: options} if nest else options)
    assert estimate.get_standard_error() == pytest.approx(expected.std_error)
    refit = model.refute_estimate(
        estimand, estimate, "data_subset_refuter", subset_fraction=1.0, num_simulations=2
    )
    assert refit.new_effect == pytest.approx(expected.value)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tolerence": 0.1}, "Did you mean 'tolerance'"),
        ({"init_params": {"methd": "stable"}}, "Did you mean 'method'"),
        ({"sample_weight": "survey"}, "Unknown sample_weight column"),
        ({"sample_weight": np.ones(599)}, "599 rows but X has 600"),
        ({"target": "atc"}, "Give only one"),
    ],
)
def test_bad_options_are_refused(options, message):
    model, estimand = modelled()
    with pytest.raises(ValueError, match=message):
        model.estimate_effect(estimand, METHOD, target_units="att", method_params=options)


def test_the_target_may_come_in_method_params():
    model, estimand = modelled()
    one = model.estimate_effect(estimand, METHOD, method_params={"target": "att"})
    assert one.value == model.estimate_effect(estimand, METHOD, target_units="att").value


@pytest.mark.parametrize(
    ("choose", "target"),
    [
        (lambda data: data["age"] > 38, "ate"),
        (lambda data: (data["age"] > 38) & (data["treated"] == 1), "att"),
        (lambda data: (data["age"] > 38) & (data["treated"] == 0), "atc"),
    ],
)
def test_target_units_as_a_function(choose, target):
    X, t, y = datasets.simulated()
    rows = X["age"] > 38
    model, estimand = modelled()
    expected = BalancingWeights(target=target).fit(X[rows], t[rows]).effect(y[rows])
    assert model.estimate_effect(estimand, METHOD, target_units=choose).value == pytest.approx(expected.value)


@pytest.mark.parametrize("choose", [lambda data: data["age"] > 500, lambda data: data["age"]])
def test_a_function_that_chooses_nothing_or_is_no_condition(choose):
    model, estimand = modelled()
    with pytest.raises(DataError, match="target_units"):
        model.estimate_effect(estimand, METHOD, target_units=choose)


def test_dowhys_default_target_on_nsw_says_what_to_do():
    model, estimand = modelled(*datasets.nsw_cps())
    with pytest.raises(BalanceError, match='(?s)black.*target_units="att"'):
        model.estimate_effect(estimand, METHOD)


def test_an_earlier_estimate_keeps_its_results():
    model, estimand = modelled()
    options = {"method_params": {"method": "entropy", "num_simulations": 30}}
    first = model.estimate_effect(estimand, METHOD, target_units="att", **options)
    before = first.get_confidence_intervals(), first.get_standard_error("bootstrap")
    second = model.estimate_effect(estimand, METHOD, target_units="atc", fit_estimator=False, **options)
    estimand.set_identifier_method("iv")
    assert second.value != first.value
    assert second.get_standard_error("bootstrap") != before[1]
    assert (first.get_confidence_intervals(), first.get_standard_error("bootstrap")) == before
    assert first.balancing.target == "att"
    assert "Estimand name: backdoor" in str(first)


def test_dowhys_bootstrap_test_keeps_the_named_arms():
    X, t, y = datasets.simulated()
    model, estimand = modelled(X, t.map({0: "usual", 1: "new"}), y)
    estimate = model.estimate_effect(
        estimand,
        METHOD,
        control_value="usual",
        treatment_value="new",
        test_significance="bootstrap",
        method_params={"method": "entropy", "num_null_simulations": 10},
    )
    assert estimate.test_stat_significance()["p_value"] == (0, 0.1)


def test_an_instrument_prefix_is_refused():
    X, t, y = datasets.simulated()
    model, estimand = modelled(X, t, y, common_causes=["age"], instruments=["urban"])
    with pytest.raises(ValueError, match="needs the 'backdoor' estimand"):
        model.estimate_effect(estimand, "iv.balancing_weights")


def test_general_adjustment_uses_its_own_set():
    model, estimand = modelled()
    general = model.estimate_effect(estimand, "general_adjustment.balancing_weights")
    assert general.value == pytest.approx(model.estimate_effect(estimand, METHOD).value)


def test_an_empty_adjustment_set():
    X, t, y = datasets.simulated()
    model, estimand = modelled(X[[]], t, y, graph=nx.DiGraph([("treated", "outcome")]))
    assert model.estimate_effect(estimand, METHOD).value == pytest.approx(y.groupby(t).mean().diff()[1])


def test_effect_modifiers_leave_the_frame_alone():
    X, t, y = datasets.simulated()
    model, estimand = modelled(X, t, y, common_causes=["age", "urban"], effect_modifiers=["region", "income"])
    original = model._data.copy()
    estimate = model.estimate_effect(estimand, METHOD)
    assert set(estimate.estimator._effect_modifier_names) == {"region", "income"}
    pd.testing.assert_frame_equal(model._data, original)


def test_the_text_interpreter_works(capsys):
    model, estimand = modelled()
    estimate = model.estimate_effect(estimand, METHOD)
    estimate.interpret()
    assert str(estimate.value) in capsys.readouterr().out
