"""A script for EconML's own learners runs on `RieszDML`, and gets the same kinds of result."""

import pickle
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
from dowhy import CausalModel
from econml.dml import LinearDML
from econml.dr import LinearDRLearner
from econml.inference import BootstrapInference
from econml.policy import PolicyForest, PolicyTree
from pytest import approx
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import KFold
from sklearn.preprocessing import PolynomialFeatures
from sklearn.tree import DecisionTreeRegressor

from dowhy_balancing import BalancingWeights
from dowhy_balancing.econml import DeconfoundedDML, DeconfoundedDRLearner, RieszDML
from dowhy_balancing.estimands import PolicyValue
from tests import datasets

DATA = datasets.modified(n=600)
X, W, Y = DATA[["m", "a"]], DATA[["b"]], DATA["y"]
THREE = (DATA["t"] + (DATA.index % 3 == 0)).rename("t")
SHARED = [
    "effect(X)",
    "effect(X, T0=1, T1=0)",
    "effect_interval(X, alpha=0.1)",
    "effect_inference(X)",
    "effect_inference(X).summary_frame()",
    "effect_inference(X).population_summary()",
    "const_marginal_effect(X)",
    "const_marginal_effect_interval(X)",
    "const_marginal_effect_inference(X)",
    "marginal_effect(1, X)",
    "marginal_effect_interval(1, X)",
    "ate(X)",
    "ate_interval(X)",
    "ate_inference(X)",
    "const_marginal_ate(X)",
    "const_marginal_ate_interval(X)",
    "const_marginal_ate_inference(X)",
    "marginal_ate(1, X)",
    "cate_feature_names()",
    "cate_treatment_names()",
    "cate_output_names()",
    "score(Y, T, X=X, W=W)",
]
BY_ARM = [
    *(f"{name}{kind}(T=1)" for name in ("coef_", "intercept_") for kind in ("", "_interval", "_inference")),
    "coef__inference(1).summary_frame()",
    "summary(T=1)",
    "summary(1, alpha=0.1)",
    "model_cate(T=1).coef_",
    "shap_values(X[:10])",
]
WHOLE = [
    "coef_",
    "intercept_",
    "coef__interval()",
    "intercept__interval()",
    "coef__inference()",
    "intercept__inference()",
    "summary()",
    "summary(0.1)",
]


def outline(result):
    """The types, shapes and names in a result."""
    if isinstance(result, dict):
        return {key: outline(each) for key, each in result.items()}
    if isinstance(result, tuple):
        return tuple(map(outline, result))
    if isinstance(result, pd.DataFrame):
        return list(result.index), list(result.columns)
    if hasattr(result, "tables"):
        return [[row[0].data for row in table] for table in result.tables]
    if hasattr(result, "base_values"):
        return result.values.shape, list(result.feature_names)
    for names in (("mean_point", "stderr_mean"), ("point_estimate", "stderr")):
        if hasattr(result, names[0]):
            return {name: np.shape(getattr(result, name)) for name in names}
    return list(result) if np.asarray(result).dtype.kind in "UO" else np.shape(result)


@pytest.mark.parametrize("inference", ["auto", BootstrapInference(3, n_jobs=1)], ids=["auto", "bootstrap"])
@pytest.mark.parametrize("T", [DATA["t"], THREE], ids=["two arms", "three arms"])
def test_the_same_calls_give_the_same_shapes(T, inference):
    shared = {"featurizer": PolynomialFeatures(include_bias=False), "random_state": 0}
    ours = RieszDML(LinearRegression(), "entropy", discrete_treatment=True, **shared).fit(
        Y, T, X=X, W=W, inference=inference
    )
    peers = [
        (
            LinearDRLearner(
                model_regression=LinearRegression(), model_propensity=LogisticRegression(), **shared
            ),
            SHARED + BY_ARM,
        ),
        (
            LinearDML(
                model_y=LinearRegression(), model_t=LogisticRegression(), discrete_treatment=True, **shared
            ),
            WHOLE,
        ),
    ]
    for peer, calls in peers:
        peer.fit(Y, T, X=X, W=W, inference=inference)
        for call in calls:
            found = [
                outline(eval(f"learner.{call}", {"learner": each, "X": X, "Y": Y, "T": T, "W": W}))
                for each in (ours, peer)
            ]
            assert found[0] == found[1], call
    assert ours.coef_(T=1) == approx(np.reshape(ours.coef_, (-1, 5))[0])
    for average in (ours.ate_interval(), ours.const_marginal_ate_interval(), ours.marginal_ate_interval(1)):
        low, high = (np.ravel(each)[0] for each in average)
        assert (low + high) / 2 == approx(ours.ate()) and low < high


@pytest.mark.parametrize("name", ["linear", "forest", ["linear", LinearRegression()]], ids=str)
def test_econmls_names_for_models(name):
    assert RieszDML(name, "entropy", cv=2).fit(Y, DATA["t"], W=DATA[["a", "b", "m"]]).ate() == approx(
        2, abs=0.3
    )


def test_a_keyword_with_another_name_is_told_it():
    for keyword, name in (
        ("model_y", "model_regression"),
        ("model_propensity", "model_riesz"),
        ("min_propensity", "max_weight"),
    ):
        with pytest.raises(TypeError, match=name):
            RieszDML(**{keyword: "linear"})


def test_labels_in_the_outcome_and_in_x_are_encoded_and_stay_text_in_html():
    table = X.assign(**{"<b>": np.where(DATA["b"] > 0, "<i>high", "<a>low")})
    learner = RieszDML("linear", "entropy", discrete_outcome=True, cv=2).fit(
        np.where(Y > 1, "well", "ill"), THREE.map("<u>{}".format), X=table
    )
    plain = RieszDML("linear", "entropy", discrete_outcome=True, cv=2, discrete_treatment=True).fit(
        1 * (Y > 1), THREE, X=X.assign(high=1.0 * (DATA["b"] > 0))
    )
    assert learner.const_marginal_ate() == approx(plain.const_marginal_ate(), abs=0.01)
    assert learner.const_marginal_effect(table.iloc[:3, ::-1]) == approx(
        learner.const_marginal_effect(table)[:3]
    )
    results = (
        learner.summary(),
        learner.const_marginal_ate_inference(),
        learner.const_marginal_effect_inference(table).population_summary(),
    )
    for html in (each._repr_html_() for each in results):
        assert "&lt;u&gt;" in html and not any(tag in html for tag in ("<b>", "<i>", "<u>"))


def test_each_iteration_takes_a_new_split_from_a_splitter():
    def fitted(count):
        return RieszDML(
            DecisionTreeRegressor(),
            "entropy",
            cv=KFold(2, shuffle=True, random_state=np.random.RandomState(0)),
            mc_iters=count,
        ).fit(Y, DATA["t"], X=X, W=W)

    assert fitted(6).scores_.var() < 0.9 * fitted(1).scores_.var()


def test_how_numbers_are_read_as_a_treatment():
    price = np.log(np.array([0.8, 0.9, 1.0])[DATA.index % 3])
    assert RieszDML().fit(DATA["a"] - 2 * price + DATA["m"] / 10, price, W=DATA[["a"]]).ate() == approx(
        -2, abs=0.15
    )
    with pytest.warns(UserWarning, match="read as arms"):
        RieszDML(model_riesz="entropy").fit(Y, THREE, W=W)
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        RieszDML(model_riesz="entropy", discrete_treatment=False).fit(Y, THREE, W=W)


def test_a_flexible_final_model_finds_a_step_and_a_policy_is_learned_and_valued():
    data = datasets.modified(n=4000)
    step = np.where(data["m"] > 0, 2.0, -1.0)
    y, train, test = data["y"] + data["t"] * (step - 2 - data["m"]), slice(0, 3000), slice(3000, None)
    rows = {"X": data[["m"]][train], "W": data[["a", "b"]][train]}
    forest = pickle.loads(
        pickle.dumps(RieszDML(model_final="forest").fit(y[train], data["t"][train], **rows))
    )
    low, high = forest.effect_interval([[-1.0], [1.0]], alpha=0.01)
    assert (low < [-1, 2]).all() and (high > [-1, 2]).all() and (high - low < 1.5).all()
    assert forest.scores_.mean() == approx(forest.ate()) == np.mean(forest.ate_interval(rows["X"]))
    tree = RieszDML(model_final=DecisionTreeRegressor(max_depth=1)).fit(y[train], data["t"][train], **rows)
    assert tree.effect([[-1.0], [1.0]]) == approx([-1, 2], abs=0.2) and tree.ate_interval() == approx(
        forest.ate_interval()
    )
    with pytest.raises(AttributeError, match="no standard errors"):
        tree.effect_interval([[0.0]])
    for policy in (PolicyTree(max_depth=1, random_state=0), PolicyForest(20, max_depth=1, random_state=0)):
        chosen = policy.fit(rows["X"], np.c_[np.zeros(3000), forest.scores_]).predict(data[["m"]][test])
        value = (
            BalancingWeights(target=PolicyValue(chosen))
            .fit(data[["a", "b", "m"]][test], data["t"][test])
            .effect(y[test])
        )
        assert abs(value.value - 1) < 3 * value.std_error


def test_cate_estimates_has_a_value_for_each_row_of_a_target():
    model = CausalModel(DATA, "t", "y", common_causes=["a", "b"], effect_modifiers=["m"])
    estimate = model.estimate_effect(
        model.identify_effect(),
        "backdoor.riesz_dml",
        target_units=pd.DataFrame({"m": np.linspace(-1, 1, 30)}),
    )
    assert estimate.cate_estimates == approx(2 + np.linspace(-1, 1, 30), abs=0.35)


def test_the_dowhy_wrapper_takes_the_learners_own_arms_and_categories():
    wrapped = RieszDML(model_riesz="entropy").dowhy.fit(
        Y, DATA["t"] + 1, X=X, W=W.assign(side=np.where(W["b"] > 0, "l", "r")), inference="statsmodels"
    )
    assert wrapped.estimate_.value == approx(wrapped.ate(T0=1, T1=2)) and wrapped.coef_(T=2)[0] == approx(
        1, abs=0.3
    )


@pytest.mark.parametrize(
    "learner",
    [DeconfoundedDML(model_t="balancing_propensity"), DeconfoundedDRLearner("deconfounding_score")],
    ids=["dml", "dr"],
)
def test_the_deconfounded_learners_go_through_dowhy_with_registered_names(learner):
    wrapped = learner.dowhy.fit(Y, DATA["t"], X=X, W=W)
    assert wrapped.estimate_.value == approx(2, abs=0.35) and len(wrapped.effect(X)) == 600
    assert wrapped.refute_estimate(method_name="data_subset_refuter", num_simulations=2).new_effect == approx(
        2, abs=0.4
    )


SECOND_PACKAGE = """
import numpy as np

class Logistic:
    def fit(self, X, t):
        from sklearn.linear_model import LogisticRegression
        self.model = LogisticRegression().fit(X, t)
        print("fitted by the second package")

    def predict(self, X, t):
        return (2 * t - 1) / self.model.predict_proba(X)[np.arange(len(t)), t]
"""
SCRIPT = """
import pandas as pd
from dowhy import CausalModel

model = CausalModel(pd.read_csv("data.csv"), "t", "y", common_causes=["a", "b"])
options = {"model_riesz": "second_riesz", "model_regression": "linear"}
print(model.estimate_effect(model.identify_effect(), "backdoor.riesz_dml", method_params=options).value)
"""


def test_another_package_adds_a_representer_that_needs_no_import(tmp_path):
    (folder := tmp_path / "second-1.0.dist-info").mkdir()
    (folder / "METADATA").write_text("Metadata-Version: 2.1\nName: second\nVersion: 1.0\n")
    (folder / "entry_points.txt").write_text("[econml.nuisance_estimators]\nsecond_riesz = second:Logistic\n")
    (tmp_path / "second.py").write_text(SECOND_PACKAGE)
    DATA.to_csv(tmp_path / "data.csv", index=False)
    lines = subprocess.run(
        [sys.executable, "-c", SCRIPT], cwd=tmp_path, capture_output=True, text=True, check=True
    ).stdout.splitlines()
    assert lines[0] == "fitted by the second package" and float(lines[-1]) == approx(2, abs=0.3)
