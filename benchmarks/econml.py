"""RieszDML beside EconML's own learners and DoubleML."""

import sys
import warnings
from functools import partial
from types import SimpleNamespace

import numpy as np
from econml.dml import LinearDML
from econml.dr import LinearDRLearner
from scipy import special
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from dowhy_balancing.econml import BalancingPropensity, RieszDML
from dowhy_balancing.estimands import AverageDerivative

from . import designs
from .accuracy import double_ml
from .harness import seconds, show, simulate

LEARNERS = {
    "RieszDML": RieszDML,
    "LinearDRLearner, logistic": lambda: LinearDRLearner(
        model_propensity=make_pipeline(StandardScaler(), LogisticRegression()), random_state=0
    ),
    "LinearDRLearner, balancing": lambda: LinearDRLearner(
        model_propensity=BalancingPropensity(), random_state=0
    ),
    "LinearDRLearner": lambda: LinearDRLearner(random_state=0),
    "LinearDML": lambda: LinearDML(discrete_treatment=True, random_state=0),
    "DoubleML": None,
}


def interval(value, ends):
    return SimpleNamespace(value=np.ravel(value)[0], conf_int=lambda level: np.ravel(ends))


def average_effect(name, draw):
    warnings.simplefilter("ignore")
    if LEARNERS[name] is None:
        return double_ml(draw, "ATE")
    learner = LEARNERS[name]().fit(draw.y, draw.t, W=draw.X)
    return interval(learner.ate(), learner.ate_interval())


def accuracy_trial(name, design, seed):
    draw = design(seed)
    return average_effect(name, draw), draw.ate, draw.unit


def accuracy(runs=20):
    cases = [
        ("Kang-Schafer", designs.kang_schafer, runs),
        ("IHDP", designs.ihdp, runs),
        ("ACIC", designs.acic, 10),
        ("poor overlap", designs.poor_overlap, runs),
    ]
    for label, design, count in cases:
        rows = [
            {"learner": name, **simulate(partial(accuracy_trial, name, design), count)}
            | {"seconds": seconds(partial(average_effect, name, design(0)), budget=0.5)[0]}
            for name in LEARNERS
        ]
        show(f"The ATE on {label}", rows)


def coverage_trial(quantity, clustered, seed):
    """1,000 rows. With clusters there are 100, which share shocks to the covariates, outcome and effect."""
    rng = np.random.default_rng(seed)
    groups = np.arange(1000) // 10 if clustered else np.arange(1000)

    def draw(*shape):
        return (rng.normal(size=(1000, *shape))[groups] + rng.normal(size=(1000, *shape))) / np.sqrt(2)

    W = draw(3)
    t = (
        0.4 * W[:, 0] + draw()
        if quantity == "derivative"
        else (rng.random(1000) < special.expit(0.8 * W[:, 0] + draw())).astype(int)
    )
    y = W.sum(axis=1) + W[:, 2] ** 2 / 2 + t * (1 + W[:, 1] + draw() / 2) + draw()
    target = {"att": "att", "derivative": AverageDerivative()}.get(quantity, "ate")
    learner = RieszDML(target=target).fit(
        y, t, X=W[:, 1:2], W=W[:, ::2], groups=groups if clustered else None
    )
    if quantity == "coefficient":
        return interval(learner.coef_, learner.coef__interval()), 1.0, 1.0
    X = W[:, 1:2] if quantity == "ate" else None
    return interval(learner.ate(X), learner.ate_interval(X)), 1.0, 1.0


def coverage(runs=300):
    rows = [
        {
            "quantity": quantity,
            "clusters": clustered,
            **simulate(partial(coverage_trial, quantity, clustered), runs),
        }
        for clustered in (False, True)
        for quantity in ("ate", "att", "derivative", "coefficient")
    ]
    show("Coverage of RieszDML", rows)


if __name__ == "__main__":
    for part in sys.argv[1:] or ["accuracy", "coverage"]:
        {"accuracy": accuracy, "coverage": coverage}[part]()
