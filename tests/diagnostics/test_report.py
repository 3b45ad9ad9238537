"""The report: whole, self-contained, free of rows, and there for every design."""

import pickle
import re
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from dowhy import CausalModel
from scipy.special import expit
from sklearn.linear_model import Ridge

from dowhy_balancing import (
    BalancingWeights,
    Calibration,
    DeconfoundingScore,
    DifferenceInDifferences,
    SequentialWeights,
    pool,
)
from dowhy_balancing import estimands as e
from dowhy_balancing.features import Means

HOSTILE = ["<script>alert(1)</script>", "$\\frac{a}{$ & 5%_b", '"><img src=x>{{ 7*7 }}']
RNG = np.random.default_rng(0)
N = 500
X = pd.DataFrame({HOSTILE[0]: RNG.normal(size=N), HOSTILE[1]: RNG.choice(["<b>", HOSTILE[2]], N)})
Z = X[HOSTILE[0]].to_numpy()
T = pd.Series(RNG.binomial(1, expit(Z / 2)), name="<i>t")
Y = pd.Series(T + Z + RNG.normal(size=N), name="<u>y")
TIME, EVENT, LATER = RNG.exponential(1 + T), RNG.random(N) < 0.8, RNG.integers(2, size=N)


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data

    def check(self):
        assert not self.tags & {"script", "b", "i", "u", "link"}
        assert all(link.startswith(("#", "data:image/png")) for link in self.links)
        assert any(link.startswith("data:") for link in self.links)
        return self


def fit(*arguments, t=T, **settings):
    return BalancingWeights("entropy", *arguments, **settings).fit(X, t)


def panel():
    start = np.where(T == 1, 2 + LATER, 0)
    periods = [
        X.assign(id=np.arange(N), year=year, start=start, y=Y * year + RNG.normal(size=N))
        for year in range(4)
    ]
    return DifferenceInDifferences("entropy").fit(
        pd.concat(periods), outcome="y", unit="id", time="year", cohort="start", covariates=HOSTILE[:2]
    )


DESIGNS = {
    "Breslow": lambda: fit().survival(TIME, EVENT).hazard_ratio(),
    "arm alone": lambda: fit().survival(TIME, EVENT, "independent").risk(1.0),
    "total exposure": lambda: fit().effect(EVENT, exposure=TIME, scale="rate_ratio"),
    "Odds ratio": lambda: fit(t=T + LATER).contrasts(EVENT, scale="odds_ratio"),
    "generalised linear": lambda: fit().regression("y ~ t", pd.DataFrame({"y": Y, "t": T})),
    "natural direct": lambda: fit().mediation(Y, T / 2 + RNG.normal(size=N)).indirect,
    "Instrument column": lambda: fit().complier_effect(Y, T * EVENT),
    "Viviano": lambda: SequentialWeights("entropy").fit([X, Z**2], [T, LATER]).effect(Y, (1, 1), (0, 0)),
    "Callaway": lambda: panel().effect(),
    "Event study": lambda: panel().event_study(),
    "Särndal": lambda: Calibration({HOSTILE[0]: 0.2}).fit(X).mean(Y),
    "Rubin": lambda: pool([fit().effect(Y + RNG.normal(size=N)) for _ in range(2)]),
    "Clivio": lambda: DeconfoundingScore().fit(X, T, Y).effect(),
    "Correlation": lambda: fit(t=Z / 4 + RNG.normal(size=N)).effect(Y),
    "both signs": lambda: fit(e.AverageDerivative(), t=Z / 4 + RNG.normal(size=N)).effect(Y),
    "furthest from its target": lambda: fit(e.PolicyValue(Z > 0)).effect(Y),
    "no unweighted counterpart": lambda: fit(e.DoseResponse([0, 1]), t=Z / 4 + RNG.normal(size=N)).effect(Y),
    "With an outcome": lambda: fit(missing="reweight").effect(Y.where(EVENT)),
    "has no estimate": lambda: fit().effect_by(Y, np.where((T == 1) & (Z > 1), 2, LATER)),
    "No overlap": lambda: fit(t=T | ((Z > 0.3) & (LATER == 1))).effect_by(Y, LATER),
    "1 covariate by": lambda: fit(features=Means(columns=HOSTILE[:1], tolerance=0.2)).effect(Y),
    "Target": lambda: fit(e.TargetPopulation(X[Z > 0])).effect(Y),
    "within each subgroup": lambda: fit().effect_by(Y, LATER),
}


@pytest.mark.parametrize("sign", DESIGNS)
def test_every_design_has_a_report(sign, tmp_path):
    text = Page(DESIGNS[sign]().report(tmp_path / "a.html")).check().text
    assert sign in text and HOSTILE[0] in text and "The result assumes" in text


def test_it_has_every_section_and_no_rows_value(tmp_path):
    effect = fit().effect(Y)
    text = Page(effect.report(tmp_path / "a.html", "<b>held", title="<b>Title")).check().text
    headings = "Question Estimate Table Overlap Balance Weights Sensitivity Refutations Methods References"
    assert all(text.count(each) >= 2 for each in headings.split()) and "Not available" not in text
    assert all(each in text for each in (*HOSTILE, "<b>held", "<b>Title", "<i>t", "<u>y"))
    assert effect.summary().lines["95% interval"] in text and pd.__version__ in text
    assert len(re.findall(r"\d\.\d", text)) < N / 4


def test_the_methods_follow_the_options(tmp_path):
    plain = Page(fit().effect(Y).report(tmp_path / "a.html")).text
    model = BalancingWeights("stable", "att", tolerance=0.02, max_weight=3).fit(X, T, 1 + LATER)
    effect = model.effect(Y, Ridge(), np.arange(N) // 5, "bootstrap", draws=7, folds=3)
    text = Page(effect.report(tmp_path / "b.html")).text
    said = ["Zubizarreta 2015", "ATT.", "tolerance was 0.02", "weights was 3", "Sampling weights", "(Ridge)"]
    for each in (*said, "3 folds", "100 clusters", "7 bootstrap"):
        assert each in text and each not in plain
    assert "Hainmueller" in plain and "Hainmueller" not in text


def test_a_saved_effect_has_no_report_and_leaves_the_file(tmp_path):
    (path := tmp_path / "a.html").write_text("old")
    with pytest.raises(ValueError, match="before saving"):
        pickle.loads(pickle.dumps(fit().effect(Y))).report(path)
    assert path.read_text() == "old"


def test_through_dowhy_and_printing_fits_no_subgroups(tmp_path):
    data = pd.DataFrame({"z": Z, "m": LATER, "t": T, "y": Y})
    model = CausalModel(data, "t", "y", common_causes=["z"], effect_modifiers=["m"])
    estimand = model.identify_effect()
    estimate = model.estimate_effect(estimand, "backdoor.balancing_weights")
    assert "Conditional" not in str(estimate) and estimate.estimator._answer.subgroups is None
    assert len(estimate.subgroup_effects) == 2 and "Conditional" in str(estimate)
    placebo = model.refute_estimate(estimand, estimate, "placebo_treatment_refuter", num_simulations=2)
    estimate.interpret("balancing_report", path=tmp_path / "a.html", refutations=[placebo])
    assert "Placebo" in Page(tmp_path / "a.html").check().text
