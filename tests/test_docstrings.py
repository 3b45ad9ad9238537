"""Every public name is documented, and every example runs as it is written."""

import doctest
import importlib
import inspect
import pkgutil
import re
from functools import cached_property

import matplotlib
import pytest

import dowhy_balancing
from dowhy_balancing.estimands import ArmMean, Estimand, Evaluation
from dowhy_balancing.features import FeatureBlock

matplotlib.use("Agg")

PACKAGES = ["", ".diagnostics", ".econml", ".estimands", ".features", ".plots", ".scores"]
#: Classes that users receive, or that DoWhy finds by name, and that no `__all__` lists.
RESULTS = {
    ".estimation.projection": ["Projection"],
    ".inference.arithmetic": ["Quotient", "Ratio"],
    ".inference.effects": ["EqualityTest"],
    ".studies.mediation": ["Mediation"],
    ".studies.instruments": ["ComplierEffect"],
}
PLUGINS = {
    ".dowhy.estimators": [
        "AugmentedBalancingEstimator",
        "BalancedInstrumentEstimator",
        "BalancingWeightsEstimator",
    ],
    ".dowhy.riesz_dml": ["RieszDmlEstimator"],
    ".dowhy.score": ["DeconfoundingScoreEstimator"],
}


def load(module):
    return importlib.import_module(f"dowhy_balancing{module}")


def named(modules):
    return {name: getattr(load(module), name) for module, names in modules.items() for name in names}


def members(cls):
    """The public methods and properties that this package defines for a class."""
    for name in dir(cls):
        member = inspect.getattr_static(cls, name)
        function = member.fget if isinstance(member, property) else getattr(member, "func", member)
        is_ours = inspect.isfunction(function) and function.__module__.startswith("dowhy_balancing")
        if is_ours and not name.startswith("_") and not function.__name__.startswith("_"):
            yield name, member


EXPORTED = named({package: load(package).__all__ for package in PACKAGES}) | named(RESULTS)
# The methods of estimands, feature blocks and DoWhy's plug-ins are protocols that users do not call.
MEMBERS = {
    f"{owner}.{name}": member
    for owner, cls in EXPORTED.items()
    if inspect.isclass(cls) and not issubclass(cls, Estimand | FeatureBlock | ArmMean | Evaluation)
    for name, member in members(cls)
}
PROPERTIES = {name: each for name, each in MEMBERS.items() if isinstance(each, property | cached_property)}
PUBLIC = EXPORTED | named(PLUGINS) | {name: each for name, each in MEMBERS.items() if name not in PROPERTIES}
FUNCTIONS = {name: each for name, each in PUBLIC.items() if inspect.isfunction(each)}
EXAMPLES = [
    example
    for module in pkgutil.walk_packages(dowhy_balancing.__path__, "dowhy_balancing.")
    # With no globals, an example has to import whatever it uses.
    for example in doctest.DocTestFinder().find(importlib.import_module(module.name), globs={})
    if example.examples
]


def docstring(public):
    """A class needs its own, but a method may inherit that of the method it overrides."""
    return inspect.cleandoc(public.__doc__ or "") if inspect.isclass(public) else inspect.getdoc(public) or ""


def section(public, title):
    found = re.search(rf"^{title}\n-+\n(.*?)(?=^\w+\n---|\Z)", docstring(public), re.MULTILINE | re.DOTALL)
    return found[1] if found else ""


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.name)
def test_example_runs(example):
    from matplotlib import pyplot

    report = []
    try:
        result = doctest.DocTestRunner(verbose=False).run(example, out=report.append)
    finally:
        pyplot.close("all")
    assert not result.failed, "".join(report)


@pytest.mark.parametrize("name", PUBLIC)
def test_public_name_has_a_summary_and_an_example(name):
    assert docstring(PUBLIC[name]).split("\n")[0].endswith(".")
    assert ">>> " in section(PUBLIC[name], "Examples")


@pytest.mark.parametrize("name", FUNCTIONS)
def test_function_documents_its_parameters_and_what_it_returns(name):
    function = FUNCTIONS[name]
    headings = re.findall(r"^\S.*", section(function, "Parameters"), re.MULTILINE)
    documented = {each.strip(" *") for heading in headings for each in heading.split(" : ")[0].split(",")}
    assert documented == set(inspect.signature(function).parameters) - {"self"}
    assert section(function, "Returns")


@pytest.mark.parametrize("name", PROPERTIES)
def test_property_has_a_docstring(name):
    owner, attribute = name.split(".")
    assert any(vars(cls)[attribute].__doc__ for cls in EXPORTED[owner].__mro__ if attribute in vars(cls))
