"""The method name resolves with no import of ours. `.ci/run` repeats this for each way to install."""

import importlib.metadata
import pickle
import subprocess
import sys
from pathlib import Path

import pytest

import _dowhy_balancing_finder as finder
from tests.dowhy.helpers import METHOD, modelled


def run(code, folder, *flags):
    done = subprocess.run([sys.executable, *flags, "-c", code], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_start_up_loads_the_finder_and_nothing_else(tmp_path):
    loaded = run("import sys; print(*sys.modules)", tmp_path).split()
    assert "_dowhy_balancing_finder" in loaded
    assert not {"dowhy_balancing", "dowhy", "numpy", "importlib.metadata"} & set(loaded)


def test_a_new_process_resolves_the_name_and_unpickles_an_estimate(tmp_path):
    model, estimand = modelled()
    estimate = model.estimate_effect(estimand, METHOD)
    (tmp_path / "estimate.pickle").write_bytes(pickle.dumps(estimate))
    code = """
import pickle
from dowhy.causal_estimators import get_class_object
estimator = get_class_object("balancing_weights_estimator")
estimate = pickle.load(open("estimate.pickle", "rb"))
assert isinstance(estimate.estimator, estimator)
print(estimate.get_standard_error())
"""
    assert float(run(code, tmp_path)) == pytest.approx(estimate.get_standard_error())


def test_importing_the_package_installs_the_finder_where_pth_files_never_run(tmp_path):
    paths = [str(Path(finder.__file__).parent), *sys.path]
    code = (
        f"import sys; sys.path[:0] = {paths}; import dowhy_balancing; print(type(sys.meta_path[-1]).__name__)"
    )
    assert run(code, tmp_path, "-S") == "EntryPointFinder"


def test_installing_twice_is_harmless():
    finder.install()
    finder.install()
    assert sum(isinstance(each, finder.EntryPointFinder) for each in sys.meta_path) == 1


def test_an_unknown_name_keeps_dowhys_error():
    model, estimand = modelled()
    with pytest.raises(ImportError, match="not an existing causal estimator"):
        model.estimate_effect(estimand, "backdoor.no_such")


def test_a_plugin_that_fails_to_load_shows_why(monkeypatch):
    broken = importlib.metadata.EntryPoint(
        "broken_estimator", "no_such_module:Broken", "dowhy.causal_estimators"
    )
    monkeypatch.setattr(importlib.metadata, "entry_points", lambda **_: [broken])
    model, estimand = modelled()
    with pytest.raises(RuntimeError, match="No module named 'no_such_module'"):
        model.estimate_effect(estimand, "backdoor.broken")
