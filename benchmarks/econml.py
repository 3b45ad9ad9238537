"""RieszDML beside EconML's own learners and DoubleML."""

import sys
import warnings
from functools import partial
from types import SimpleNamespace

import numpy as np
import pandas as pd
from econml.dml import CausalForestDML, LinearDML
from econml.dr import ForestDRLearner, LinearDRLearner
from scipy import special
from scipy.stats import rankdata
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from dowhy_balancing.econml import BalancingPropensity, RieszDML
from dowhy_balancing.estimands import AverageDerivative

from . import designs
from .accuracy import double_ml
from .harness import seconds, show, simulate, simulate_each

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
        # On ACIC, EconML's own choice of models takes minutes.
        names = [name for name in LEARNERS if label != "ACIC" or name in ("RieszDML", "DoubleML")]
        rows = [{"learner": name, **simulate(partial(accuracy_trial, name, design), count)} for name in names]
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


def curved(seed, n=4000):
    rng = np.random.default_rng(seed)
    W = rng.normal(size=(n, 4))
    t = (rng.random(n) < special.expit(W[:, 0] + W[:, 1] / 2 + (W[:, 2] ** 2 - 1) / 2)).astype(int)
    return designs.Draw(W, t, 3 * W[:, 0] + 2 * W[:, 1] + 2 * W[:, 2] ** 2 + t + rng.normal(size=n), 1.0, 1.0)


def slot_trial(design, seed):
    """The outcome model is linear, so all that is curved is left to the propensity."""
    warnings.simplefilter("ignore")
    draw, found = design(seed), {}
    for name, model in (
        ("balancing", BalancingPropensity()),
        ("boosted", GradientBoostingClassifier(random_state=0)),
    ):
        learners = {
            "LinearDRLearner": LinearDRLearner(
                model_propensity=model, model_regression=LinearRegression(), random_state=0
            ),
            "LinearDML": LinearDML(
                model_t=model, model_y=LinearRegression(), discrete_treatment=True, random_state=0
            ),
        }
        for slot, learner in learners.items():
            numbers = np.r_[learner.fit(draw.y, draw.t, W=draw.X).ate(), learner.ate_interval()] / draw.unit
            found[f"{slot}, {name}"] = (
                pd.DataFrame([numbers], columns=["estimate", "lower", "upper"]),
                draw.ate / draw.unit,
            )
    return found


def propensity():
    cases = {
        "Kang-Schafer": designs.kang_schafer,
        "curved": curved,
        "quadratic": designs.quadratic,
        "rough": designs.rough,
        "ACIC": designs.acic,
    }
    for label, design in cases.items():
        show(f"The ATE on {label}", simulate_each(partial(slot_trial, design), 10 if label == "ACIC" else 50))


def heterogeneous(name, seed):
    """X, W, t, y and each row's effect. ACIC's sets keep their treatment and untreated outcome, under a
    random effect."""
    rng = np.random.default_rng(seed)
    if name == "steps":
        table = rng.normal(size=(4000, 10))
        t, level = (
            rng.random(4000) < special.expit(table[:, 0] + (table[:, 5] > 0) - 0.5),
            2 * np.abs(table[:, 0]) + table[:, 5] + rng.normal(size=4000),
        )
        effect = 1.0 * (table[:, 0] > 0) + 1.5 * (table[:, 1] > 0.5)
    else:
        draw = designs.acic(seed % 10)
        table, t = draw.X[:, np.argsort([-len(np.unique(each)) for each in draw.X.T], kind="stable")], draw.t
        level, ranks = draw.untreated / draw.unit, 2 * rankdata(table[:, :5], axis=0) / len(t) - 1
        shapes = [lambda x: x, np.abs, lambda x: 1.0 * (x > 0.3), lambda x: np.sin(3 * x)]
        effect = sum(
            rng.normal(0, 0.4) * shapes[rng.integers(4)](ranks[:, each])
            for each in rng.choice(5, 3, replace=False)
        )
    return table[:, :5], table[:, 5:], t * 1, level + t * effect, effect


def flexible(sets=20):
    warnings.simplefilter("ignore")
    learners = {
        'RieszDML(model_final="forest")': lambda: RieszDML(model_final="forest"),
        "ForestDRLearner": lambda: ForestDRLearner(random_state=0),
        "CausalForestDML": lambda: CausalForestDML(discrete_treatment=True, random_state=0),
    }
    for name, count in (("steps", 5), ("ACIC", sets)):
        rows = []
        for X, W, t, y, effect in (heterogeneous(name, seed) for seed in range(count)):
            for label, make in learners.items():
                # Where the arms do not overlap the default would refuse, and the others extrapolate.
                time, learner = seconds(
                    partial(make().fit, y, t, X=X, W=W, **{"relax": True} if "Riesz" in label else {}), 0
                )
                low, high = learner.effect_interval(X)
                error = np.sqrt(np.mean((learner.effect(X) - effect) ** 2))
                rows.append(
                    {
                        "learner": label,
                        "relaxed": "Riesz" in label and learner.balancing_[0].relaxed_,
                        "rmse": error,
                        "coverage": np.mean((low <= effect) & (effect <= high)),
                        "seconds": time,
                    }
                )
        show(f"effect(X) on {name}", pd.DataFrame(rows).groupby("learner", sort=False).mean().reset_index())


if __name__ == "__main__":
    for part in sys.argv[1:] or ["accuracy", "coverage", "propensity", "flexible"]:
        {"accuracy": accuracy, "coverage": coverage, "propensity": propensity, "flexible": flexible}[part]()
