"""It works wherever it is installed, and however scikit-learn is configured."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn import config_context
from sklearn.linear_model import LinearRegression, RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

import dowhy_balancing
from dowhy_balancing import BalancingWeights, DeconfoundingScore
from dowhy_balancing.econml import BalancingPropensity, DeconfoundedDML, DeconfoundedDRLearner, RieszDML
from tests import datasets

SCRIPT = """
import numpy as np, dowhy_balancing as db
from dowhy_balancing.features import loops
print(db.__file__, loops.pair_sums(np.ones((2, 3)), np.array([[0], [1]]), np.ones(3)))
"""


def test_no_folder_need_be_writable(tmp_path):
    # A file in a folder's place blocks even root, whom permissions do not.
    copy = shutil.copytree(
        Path(dowhy_balancing.__file__).parent,
        tmp_path / "dowhy_balancing",
        ignore=shutil.ignore_patterns("__pycache__"),
    )
    for blocker in (tmp_path / "home", *(path.parent / "__pycache__" for path in copy.rglob("__init__.py"))):
        blocker.touch()
    home = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(tmp_path / "home"))
    run = subprocess.run(
        [sys.executable, "-c", SCRIPT], cwd=tmp_path, env=os.environ | home, capture_output=True, text=True
    )
    assert run.stdout.strip() == f"{copy / '__init__.py'} [3.]", run.stderr


def linear():
    return make_pipeline(StandardScaler(), LinearRegression())


USES = {
    "features": lambda X, t, y, w: BalancingWeights(features=PolynomialFeatures()).fit(X, t).effect(y).value,
    "outcome model": lambda X, t, y, w: [
        BalancingWeights().fit(X, t, w).effect(y, each).value for each in (linear(), RidgeCV(cv=3), "auto")
    ],
    "riesz": lambda X, t, y, w: (
        RieszDML(linear(), featurizer=PolynomialFeatures(include_bias=False))
        .fit(y, t, X=X[:, :1], W=X[:, 1:], sample_weight=w)
        .effect_interval(X[:3, :1])
    ),
    "propensity": lambda X, t, y, w: [
        BalancingPropensity(use=use).fit(X, t, w).predict_proba(X[:3]) for use in ("weights", "mean")
    ],
    "score": lambda X, t, y, w: DeconfoundingScore(outcome_model=RidgeCV()).fit(X, t, y).transform(X[:3]),
    "on scores": lambda X, t, y, w: [
        each().fit(y, t, X=X[:, :1], W=X[:, 1:]).effect(X[:3, :1])
        for each in (DeconfoundedDML, DeconfoundedDRLearner)
    ],
}


@pytest.mark.parametrize("setting", [{"enable_metadata_routing": True}, {"transform_output": "pandas"}])
@pytest.mark.parametrize("use", USES)
def test_scikit_learns_settings_change_nothing(use, setting):
    data = *datasets.normal(n=300), np.linspace(1, 2, 300)
    expected = USES[use](*data)
    with config_context(**setting):
        np.testing.assert_allclose(USES[use](*data), expected, rtol=1e-6)
