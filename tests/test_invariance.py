"""Same data, same answer: to solver precision on means, and within 2% of a standard error otherwise."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dowhy_balancing import BalancingWeights
from tests import datasets


def in_other_units(X, t, y, rng):
    scale = 10.0 ** rng.integers(-9, 13, 3) * rng.choice([-1, 1], 3)
    changed = {
        "age": (X["age"] + 1e6) * scale[0],
        "income": X["income"] * scale[1],
        "urban": (X["urban"] + 1) * scale[2],
    }
    return X.assign(**changed), t, y


def with_rows_shuffled(X, t, y, rng):
    order = rng.permutation(len(X))
    return X.iloc[order], t.iloc[order], y.iloc[order]


def with_columns_shuffled(X, t, y, rng):
    return X[rng.permutation(X.columns)], t, y


def with_levels_renamed(X, t, y, rng):
    return X.assign(region=X["region"].map({"north": "z", "south": "a", "west": "m"})), t, y


def with_copies(X, t, y, rng):
    return X.assign(constant=3.0, months=12 * X["age"], rural=~X["urban"], area=X["region"]), t, y


def with_a_total(X, t, y, rng):
    return X.assign(total=X["age"] / 10 + X["income"] / 12_000), t, y


CHANGES = [in_other_units, with_rows_shuffled, with_columns_shuffled, with_levels_renamed, with_copies]
SEEDS, TARGETS = st.integers(0, 10_000), st.sampled_from(["ate", "att", "atc"])


def assert_same(options, change, seed, allowed):
    data = datasets.simulated(seed, n=400)
    one, other = (
        BalancingWeights(**options).fit(X, t).effect(y)
        for X, t, y in (data, change(*data, np.random.default_rng(seed)))
    )
    assert abs(other.value - one.value) <= allowed * one.std_error
    assert other.std_error == pytest.approx(one.std_error, rel=allowed)


@given(
    SEEDS,
    TARGETS,
    st.sampled_from(["entropy", "stable", "calibrated"]),
    st.sampled_from([*CHANGES, with_a_total]),
)
def test_exact_balance(seed, target, method, change):
    assert_same({"method": method, "target": target}, change, seed, 1e-5)


@given(SEEDS, TARGETS, st.sampled_from([{"tolerance": 0.05}, {"penalty": 5.0}]), st.sampled_from(CHANGES))
def test_approximate_balance(seed, target, options, change):
    assert_same({"method": "stable", "target": target, **options}, change, seed, 1e-5)


@given(SEEDS, TARGETS, st.sampled_from([*CHANGES, with_a_total]))
def test_the_default(seed, target, change):
    assert_same({"target": target}, change, seed, 0.02)


def test_neither_the_frame_nor_the_global_random_state_is_touched():
    X, t, y = datasets.simulated()
    original, state = X.copy(deep=True), np.random.get_state()[1].copy()  # noqa: NPY002
    BalancingWeights().fit(X, t).effect(y)
    pd.testing.assert_frame_equal(X, original)
    np.testing.assert_array_equal(np.random.get_state()[1], state)  # noqa: NPY002
