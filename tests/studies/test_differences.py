import pickle

import numpy as np
import pandas as pd
import pytest
from causaldata import castle, cps_mixtape, nsw_mixtape
from pytest import approx

from dowhy_balancing import DataError, DifferenceInDifferences
from tests.studies import figures

DATA = castle.load_pandas().data[["sid", "year", "post", "l_homicide", "poverty", "unemployrt"]].astype(float)
DATA["first"] = DATA["year"].where(DATA["post"] == 1).groupby(DATA["sid"]).transform("min").fillna(0)
ROLES = {"outcome": "l_homicide", "unit": "sid", "time": "year", "cohort": "first"}


def fitted(data=DATA, covariates=(), **settings):
    return DifferenceInDifferences(**settings).fit(data, **ROLES, covariates=covariates)


def numbers(result):
    return result.to_frame()[["estimate", "std_error"]].to_numpy()


@pytest.mark.parametrize("case", figures.CASTLE)
def test_cells_and_aggregates_match_did(case):
    names = ["poverty", "unemployrt"][: 0 if "plain" in case else int(case[0])]
    did = fitted(DATA, names, method="entropy", base_period="universal" if "universal" in case else "varying")
    for name, step in (("effect", 1), ("cells", 7), ("event_study", 3), ("by_cohort", 1)):
        assert numbers(getattr(did, name)("sandwich"))[::step] == approx(
            np.array(figures.CASTLE[case][name]), rel=1e-6
        )


def test_two_periods_match_drdid():
    wide = (
        pd.concat(
            [nsw_mixtape.load_pandas().data.query("treat == 1"), cps_mixtape.load_pandas().data],
            ignore_index=True,
        )
        .drop(columns="data_id")
        .astype(float)
    )
    data = pd.concat(
        [
            wide.assign(l_homicide=wide[f"re{year}"], year=year, sid=wide.index, first=78 * wide["treat"])
            for year in (75, 78)
        ]
    )
    did = fitted(data, ["age", "educ", "black", "hisp", "marr", "nodegree", "re74"], method="entropy")
    assert numbers(did.effect("sandwich"))[0] == approx(figures.TWO_PERIODS, rel=1e-6)


def test_later_cohorts_serve_as_controls_until_they_start():
    wide, first = (
        DATA.pivot(index="sid", columns="year", values="l_homicide"),
        DATA.groupby("sid")["first"].first(),
    )
    change = wide[2008] - wide[2006]
    for data, controls in ((DATA, (first == 0) | (first > 2008)), (DATA[DATA["first"] > 0], first > 2008)):
        found = fitted(data[data["year"] < 2009], control="not_yet_treated").cells()[2007, 2008]
        assert found.value == approx(change[first == 2007].mean() - change[controls].mean())


def test_the_coding_of_never_of_time_and_the_order_of_rows_have_no_say():
    expected, never = numbers(fitted().effect()), DATA["first"] == 0
    dates = DATA.assign(
        **{name: pd.to_datetime(DATA[name].replace(0, np.nan), format="%Y") for name in ("year", "first")}
    )
    others = [DATA.assign(first=DATA["first"].mask(never, each)) for each in (np.nan, np.inf, 2050)]
    others += [
        DATA.assign(first=DATA["first"] * (1 + 1e-7)),
        dates.assign(year=dates["year"].dt.tz_localize("Asia/Tokyo")),
    ]
    for data in (
        *others,
        dates,
        DATA.sample(frac=1, random_state=0).assign(sid=lambda d: d["sid"].map("state {:g}".format)),
    ):
        assert numbers(fitted(data).effect()) == approx(expected)
    assert list(fitted(dates).event_study()) == list(range(-9, 5))


def test_a_cohort_of_one_borrows_the_variance_of_the_controls():
    did, wide = (
        pickle.loads(pickle.dumps(fitted())),
        DATA[DATA["first"] == 0].pivot(index="sid", columns="year", values="l_homicide"),
    )
    assert did.cohorts_[2006] == 1
    assert did.cells()[2006, 2006].std_error == approx(
        (wide[2006] - wide[2005]).std() * np.sqrt(1 + 1 / 29), rel=0.03
    )


def test_units_that_are_copies_count_once_in_their_cluster():
    twice = pd.concat([DATA.assign(state=DATA["sid"], sid=DATA["sid"] + shift) for shift in (0, 100)])
    assert numbers(fitted(twice).effect(cluster="state")) == approx(numbers(fitted().effect()), rel=0.02)


def test_a_trend_before_treatment_is_found_unless_a_covariate_explains_it():
    rng, (unit, year) = np.random.default_rng(0), np.divmod(np.arange(3000), 5)
    x = rng.normal(size=600)
    first = 4 * (np.abs(x) + rng.logistic(size=600) > 1)
    data = pd.DataFrame({"sid": unit, "year": year + 1, "first": first[unit], "x": x[unit]})
    data["l_homicide"] = 2 * year * np.abs(x)[unit] + data.eval("0 < first <= year") + rng.normal(size=3000)
    plain, balanced = fitted(data), fitted(data, ["x"])
    assert plain.pretrend_test().p_value < 0.001 < 0.05 < balanced.pretrend_test().p_value
    assert abs(balanced.effect().value - 1) < 2.5 * balanced.effect().std_error < 0.4
    linear = fitted(data, ["x"], method="entropy").effect()
    assert linear.value > 1.5 and linear.value - linear.bias == approx(1, abs=0.3)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (pd.concat([DATA, DATA[:1]]), "such as 1.0 in 2000.0, have more than one row"),
        (DATA[1:], "such as 1.0 in 2000.0, have no outcome"),
        (DATA.assign(first=DATA["post"]), "cohort changes within 21 units"),
        (DATA.assign(first=DATA["first"].replace(2006, 1990)), "treated from the first period"),
        (DATA.assign(first=DATA["first"].replace(2006, 2005.5)), "lies between two periods for 1 units"),
        (DATA[DATA["first"] > 0], "no never-treated units"),
        (
            DATA.assign(year=DATA["year"] - 2005, first=(DATA["first"] - 2005).clip(lower=0)),
            "also a time in the panel",
        ),
        (DATA.assign(year=pd.to_datetime(DATA["year"], format="%Y")), "both be numbers, or both be dates"),
    ],
)
def test_a_panel_that_is_unclear_is_refused_by_name(data, message):
    with pytest.raises(DataError, match=message):
        fitted(data)
