import numpy as np
import pandas as pd
import pytest

from dowhy_balancing import BalancingWeights, DataError
from dowhy_balancing.data import read_sample
from tests import datasets


def test_moments_match_pandas_and_spot_every_two_valued_column():
    rng = np.random.default_rng(0)
    late = np.arange(5000) > 4990
    X = pd.DataFrame(
        {
            "normal": rng.normal(size=5000),
            "coded": rng.choice([3.0, 7.0], 5000),
            "rare": late,
            "rare_counts": late * rng.integers(1, 4, 5000),
            "three": rng.choice([-1.0, 0.0, 1.0], 5000),
        }
    )
    t = rng.integers(0, 2, 5000)
    moments = read_sample(X, t).moments
    np.testing.assert_allclose(moments.mean, X.groupby(t).mean(), atol=1e-14)
    np.testing.assert_allclose(moments.variance, X.groupby(t).var(ddof=0))
    assert moments.binary.tolist() == [False, True, True, False, False]


@pytest.mark.parametrize(
    ("labels", "options"),
    [
        ((False, True), {}),
        ((0.0, 1.0), {}),
        ((" no", "YES "), {}),
        (("0", "1"), {}),
        (("placebo", "drug"), {"treatment_value": "drug", "control_value": "placebo"}),
        (("placebo", "drug"), {"treatment_value": "Drug"}),
        ((1, 2), {"treatment_value": 2}),
        ((1, 2), {"control_value": 1}),
        ((1, 0), {"treatment_value": 0, "control_value": 1}),
    ],
)
def test_treatment_codings(labels, options):
    X, t, y = datasets.simulated()
    clean = BalancingWeights("entropy", "att").fit(X, t).effect(y).value
    coded = t.map(dict(enumerate(labels)))
    assert BalancingWeights("entropy", "att", **options).fit(X, coded).effect(y).value == pytest.approx(clean)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda X, t, y: (X, t + 1, y), "'treated' has the values 1, 2.*treatment_value=2"),
        (lambda X, t, y: (X, t.map({0: "a", 1: "b"}), y), "Say which arm is which"),
        (lambda X, t, y: (X, 0 * t, y), "'treated' is 0 in every row"),
        (lambda X, t, y: (X, (t.index == 3).astype(int), y), "single row"),
        (lambda X, t, y: (X, t.where(t.index > 2), y), "'treated' is missing in 3 of 600"),
        (lambda X, t, y: (X, t, y.where(y.index > 4)), "'outcome' is missing in 5 of 600"),
        (lambda X, t, y: (X, t, y.astype(str) + " kg"), "'outcome' holds text"),
        (lambda X, t, y: (X, t, y.where(y.index > 0, np.inf)), "'outcome' is infinite in 1"),
        (lambda X, t, y: (X, t[1:], y), "599 rows but X has 600"),
        (lambda X, t, y: (X, t, y[::-1]), "'outcome' has another index"),
        (lambda X, t, y: (X.join(t), t, y), "'treated' is also among the covariates"),
        (lambda X, t, y: (X.join(y), t, y), "'outcome' is also among the covariates"),
        (lambda X, t, y: (X.assign(age=np.inf), t, y), "'age' is infinite"),
        (
            lambda X, t, y: (X.assign(income=X["income"].map("${:,.0f}".format)), t, y),
            "'income' holds numbers as text",
        ),
        (lambda X, t, y: (X.assign(person=[f"p{i}" for i in X.index]), t, y), "'person'.*identifier"),
        (lambda X, t, y: (X.assign(row=X.index), t, y), "'row'.*identifier"),
        (lambda X, t, y: (pd.concat([X, X["age"]], axis=1), t, y), "named 'age'"),
        (lambda X, t, y: (X[:0], t[:0], y[:0]), "no rows"),
    ],
)
def test_bad_input_is_named(spoil, message):
    X, t, y = spoil(*datasets.simulated())
    with pytest.raises(DataError, match=message):
        BalancingWeights("entropy").fit(X, t).effect(y)
