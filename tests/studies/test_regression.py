"""Weighted regression, and rates."""

import numpy as np
import pytest
from pytest import approx

from dowhy_balancing import BalancingWeights, DataError
from tests import datasets
from tests.studies import figures

DATA = datasets.nhefs_table().astype({"sex": int, "race": int})
DATA = DATA.assign(years=(DATA["yrdth"] - 82).fillna(10), state=DATA["birthplace"].fillna(0))
X = datasets.nhefs()[0]
FIT = BalancingWeights("entropy").fit(X, DATA["qsmk"])
MODELS = {
    "lm": ("wt82_71 ~ qsmk * sex + age + wt71", "gaussian", None),
    "logit": ("death ~ qsmk + age + wt71", "binomial", None),
    "poisson": ("death ~ qsmk + age + wt71", "poisson", "years"),
    "three": ("wt82_71 ~ 0 + exercise", "gaussian", None),
}


@pytest.mark.parametrize(("model", "target"), figures.REGRESSION)
def test_coefficients_and_errors_match_weightit(model, target):
    formula, family, exposure = MODELS[model]
    rows = (X.drop(columns=["exercise", "active"]), X["exercise"]) if model == "three" else (X, DATA["qsmk"])
    fit, (values, *errors) = BalancingWeights("entropy", target).fit(*rows), figures.REGRESSION[model, target]
    for cluster, expected in zip((None, "state"), errors, strict=True):
        found = fit.regression(
            formula, DATA, family, exposure=exposure, cluster=cluster, variance="sandwich"
        ).to_frame()
        assert approx(np.array([values, expected]), rel=1e-6) == found[["estimate", "std_error"]].to_numpy().T


def test_a_model_of_the_treatment_alone_is_the_effect():
    pairs = [
        (FIT.regression("wt82_71 ~ qsmk", DATA), FIT.effect(DATA["wt82_71"])),
        (
            FIT.regression("death ~ qsmk", DATA, "binomial", exponentiate=True),
            FIT.effect(DATA["death"], scale="odds_ratio"),
        ),
        (
            FIT.regression("death ~ qsmk", DATA, "poisson", exposure="years", exponentiate=True),
            FIT.effect(DATA["death"], exposure=DATA["years"], scale="rate_ratio"),
        ),
    ]
    for terms, effect in pairs:
        assert terms["qsmk"].value == approx(effect.value) and terms["qsmk"].std_error == approx(
            effect.std_error, rel=0.1
        )


def test_a_rate_is_the_quotient_of_two_means():
    rates = FIT.effect(DATA["death"], exposure=DATA["years"], variance="sandwich").arms
    deaths, years = (FIT.effect(DATA[name], variance="sandwich").arms[1] for name in ("death", "years"))
    assert (rates[1].value, rates[1].std_error) == approx(
        ((deaths / years).value, (deaths / years).std_error)
    )
    assert rates[1].events == DATA.query("qsmk == 1")["death"].sum()


def test_an_arm_with_no_events_has_an_interval_and_no_ratio():
    events = DATA["death"] * (1 - DATA["qsmk"])
    assert (
        FIT.effect(events, exposure=DATA["years"]).arms[1].conf_int()[1]
        > 2 / DATA.query("qsmk == 1")["years"].sum()
    )
    with pytest.raises(DataError, match="no rate ratio"):
        FIT.effect(events, exposure=DATA["years"], scale="rate_ratio")


def test_a_term_that_rests_on_three_rows_has_few_degrees_of_freedom():
    terms = FIT.regression("wt82_71 ~ qsmk + rare", DATA.assign(rare=DATA.index < 3))
    assert terms["rare"].dof < 3 < 50 < terms["qsmk"].dof


def test_gaps_in_any_variable_follow_the_fit():
    gappy, kept = DATA.assign(school=DATA["school"].mask(DATA.index % 7 == 0)), DATA.index % 7 > 0
    with pytest.raises(DataError, match="is missing in 224"):
        FIT.regression("wt82_71 ~ qsmk + I(school > 12) + center(age)", gappy)
    dropped = (
        BalancingWeights("entropy", missing="drop")
        .fit(X, DATA["qsmk"])
        .regression("wt82_71 ~ qsmk + school", gappy, variance="sandwich")
    )
    complete = (
        BalancingWeights("entropy")
        .fit(X[kept], DATA["qsmk"][kept])
        .regression("wt82_71 ~ qsmk + school", DATA[kept], variance="sandwich")
    )
    assert (
        dropped.to_frame().to_numpy() == approx(complete.to_frame().to_numpy())
        and "complete rows" in dropped.title
    )


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (
            lambda: FIT.regression(
                "death ~ qsmk + spared", DATA.eval("spared = death == 0 and age < 30"), "binomial"
            ),
            "separated by spared",
        ),
        (
            lambda: FIT.regression(
                "death ~ qsmk + spared", DATA.eval("spared = death == 0 and age < 30"), "poisson"
            ),
            "separated by spared",
        ),
        (lambda: FIT.regression("death ~ qsmk + age + I(2 * age)", DATA), "is a combination"),
        (lambda: FIT.regression("wt82_71 ~ qsmk", DATA, "binomial"), "outcome from 0 to 1"),
        (lambda: FIT.regression("death ~ qsmok", DATA), "qsmok"),
        (lambda: FIT.regression("death ~ qsmk", DATA[::-1]), "another index"),
        (lambda: FIT.regression("death ~ qsmk", DATA, exposure="years"), "needs family"),
        (lambda: FIT.effect(DATA["death"], exposure=0 * DATA["years"]), "'years' is zero in"),
        (lambda: FIT.effect(DATA["death"], scale="rate_ratio"), "needs each row's `exposure`"),
    ],
)
def test_a_model_that_cannot_be_fitted_is_refused(ask, message):
    with pytest.raises(ValueError, match=message):
        ask()
